//! Asking services whether a plan may be applied, as tofu-controller does.

use std::time::Duration;

use reqwest::{Method, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use windlass_proto::root_cause;
use windlass_spec::{GoDialect, PlanWebhook, TemplateFile, TerraformSpec};

use super::{
    plan::{self, Plan},
    tool::Tool,
};
use crate::{
    attempt::{Context, DriverError},
    http::{self, Route},
    scratch::blocking,
};

const TIMEOUT: Duration = Duration::from_secs(120);
const ANSWER_BYTES: usize = 4 << 20;

/// Fails unless every one of the task's `planWebhooks` lets the plan pass.
pub async fn ask(
    context: &mut Context,
    spec: &TerraformSpec,
    tool: &Tool,
    plan: &Plan,
) -> Result<(), DriverError> {
    let sends_plan = |webhook: &PlanWebhook| webhook.send_plan != Some(false);
    let mut shown = Value::Null;
    if spec.plan_webhooks.iter().any(sends_plan) {
        if plan.unsaved.is_some() {
            return Err(DriverError::fatal(
                "this backend saves no plan that `planWebhooks` could be sent",
            ));
        }
        shown = serde_json::from_slice(&plan::saved_json(context, tool).await?)
            .map_err(|_| DriverError::fatal("`show -json` printed something other than a plan"))?;
    }
    for (index, webhook) in spec.plan_webhooks.iter().enumerate() {
        context.progress("asking a webhook about the plan");
        let mut body = webhook.object.clone().map(Value::Object);
        match &mut body {
            _ if !sends_plan(webhook) => {}
            Some(object) => object["status"] = json!({"tfplan": shown}),
            None => body = Some(shown.clone()),
        }
        let name = format!("planWebhooks[{index}]");
        let answer = post(context, &name, webhook, &body.unwrap_or(json!({}))).await?;
        let webhook = webhook.clone();
        blocking(move || judge(&name, &webhook, &answer)).await?;
    }
    Ok(())
}

async fn post(
    context: &Context,
    name: &str,
    webhook: &PlanWebhook,
    body: &Value,
) -> Result<Value, DriverError> {
    let request = context.services.http.request(
        Route::SystemProxy,
        Method::POST,
        &webhook.url,
        webhook.ca.as_deref(),
    );
    let request = request
        .await?
        .timeout(TIMEOUT)
        .header(CONTENT_TYPE, "application/json")
        .body(body.to_string());
    let exchange = async {
        let response = request.send().await?;
        Ok((response.status(), http::body_start(response, ANSWER_BYTES).await?))
    };
    let (status, answer) =
        context.stop.unless_requested(exchange).await?.map_err(|error: reqwest::Error| {
            DriverError::transient(format!(
                "`{name}` did not answer: {}",
                root_cause(&error.without_url())
            ))
        })?;
    match status {
        StatusCode::OK => serde_json::from_slice(&answer)
            .map_err(|_| DriverError::fatal(format!("`{name}` answered no JSON"))),
        _ if http::is_transient(status) => {
            Err(DriverError::transient(format!("`{name}` answered {status}")))
        }
        _ => Err(DriverError::fatal(format!("`{name}` answered {status}"))),
    }
}

fn judge(name: &str, webhook: &PlanWebhook, answer: &Value) -> Result<(), DriverError> {
    let render = |field: &str, text: &str| {
        let file = TemplateFile { name: &format!("{name}.{field}"), text };
        file.render_go(GoDialect::Dollar, answer).map_err(DriverError::fatal)
    };
    match render("test", &webhook.test)?.trim() {
        "true" | "yes" => Ok(()),
        "false" | "no" => {
            let message =
                render("message", webhook.message.as_deref().unwrap_or("it gave no reason"))?;
            Err(DriverError::fatal(format!("`{name}` refuses the plan: {}", message.trim())))
        }
        other => Err(DriverError::fatal(format!(
            "`{name}.test` gave `{other:.100}`, and not true or false"
        ))),
    }
}
