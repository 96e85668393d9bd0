//! `kind: Webhook`.

use std::time::Duration;

use reqwest::{
    Method, RequestBuilder, StatusCode,
    header::{CONTENT_TYPE, HeaderValue},
};
use serde_json::{Value, json};
use tokio::time::timeout;
use windlass_proto::root_cause;
use windlass_spec::{JsonMap, WebhookSpec};

use crate::{
    attempt::{Applied, Context, Driver, DriverError, Failure},
    http::{self, RequestError, Route},
};

/// How long a gate waits for one answer. Any other request may take the task's whole time-out.
const GATE_TIMEOUT: Duration = Duration::from_secs(30);
/// The status decides, so a body that is slow to come is not waited for.
const BODY_TIMEOUT: Duration = Duration::from_secs(2);
const BODY_BYTES: usize = 16 << 10;

pub struct Webhook;

#[tonic::async_trait]
impl Driver for Webhook {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let spec: WebhookSpec = context.spec()?;
        let request = request(context, &spec).await?;
        let failure = match context.stop.unless_requested(ask(request)).await? {
            Ok(answer) => {
                let line = format!("the webhook answered {}", answer.status);
                if answer.status.is_success() {
                    context.log.line(&line).await;
                    return Ok(Applied::Done(JsonMap::new()));
                }
                let body = answer.body.trim();
                Failure {
                    message: if body.is_empty() { line } else { format!("{line}: {body}") },
                    fatal: !http::is_transient(answer.status),
                    exit_code: None,
                    retry_after: answer.retry_after,
                }
            }
            Err(error) => {
                let message =
                    format!("the webhook did not answer: {}", root_cause(&error.without_url()));
                Failure { message, ..Failure::default() }
            }
        };
        if spec.gate {
            let after = spec.interval.max(failure.retry_after.unwrap_or_default());
            return Ok(Applied::Yielded { after, message: failure.message });
        }
        let line = context.log.masks.message(&failure.message);
        context.log.line(&line).await;
        Err(DriverError::Failed(failure))
    }
}

async fn request(context: &Context, spec: &WebhookSpec) -> Result<RequestBuilder, DriverError> {
    let assignment = &context.assignment;
    let method = Method::from_bytes(spec.method.as_bytes())
        .map_err(|_| DriverError::fatal(format!("`{}` is not an HTTP method", spec.method)))?;
    let body = match &spec.body {
        Some(Value::String(text)) => Some((text.clone(), "text/plain; charset=utf-8")),
        Some(value) => Some((value.to_string(), "application/json")),
        None if matches!(method, Method::GET | Method::HEAD) => None,
        None => {
            let phase = if assignment.section == "posthook" { "Succeeded" } else { "Progressing" };
            let body = json!({
                "name": assignment.resource,
                "namespace": assignment.namespace,
                "phase": phase,
                "checksum": assignment.checksum,
                "metadata": spec.metadata,
            });
            Some((body.to_string(), "application/json"))
        }
    };

    let mut headers = http::header_map(&spec.headers)?;
    let key = HeaderValue::from_str(&assignment.idempotency_key)
        .map_err(|_| RequestError::HeaderValue("Idempotency-Key".into()))?;
    headers.entry("idempotency-key").or_insert(key);
    let clients = &context.services.http;
    let mut request =
        clients.request(Route::SystemProxy, method, &spec.url, spec.ca.as_deref()).await?;
    if let Some((body, content_type)) = body {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        request = request.body(body);
    }
    if spec.gate {
        request = request.timeout(GATE_TIMEOUT);
    }
    Ok(request.headers(headers))
}

struct Answer {
    status: StatusCode,
    retry_after: Option<Duration>,
    /// Empty for a success, whose body may hold credentials that nobody asked to see.
    body: String,
}

async fn ask(request: RequestBuilder) -> reqwest::Result<Answer> {
    let response = request.send().await?;
    let status = response.status();
    let retry_after = http::retry_after(&response);
    let mut body = String::new();
    if !status.is_success()
        && let Ok(Ok(bytes)) = timeout(BODY_TIMEOUT, http::body_start(response, BODY_BYTES)).await
    {
        body = String::from_utf8_lossy(&bytes).into_owned();
    }
    Ok(Answer { status, retry_after, body })
}
