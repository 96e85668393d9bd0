//! Calls to a workspace: signing in, and rate limits.

use std::{collections::HashSet, time::Duration};

use reqwest::{Method, RequestBuilder, StatusCode, Url, header::CONTENT_TYPE};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use windlass_proto::root_cause;
use windlass_spec::{DatabricksCredential, JsonMap, format_duration};

use super::reply::Reply;
use crate::{
    attempt::{Context, DriverError, Masks},
    drivers::lifecycle::Answer,
    http::{self, Route},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// How long one call is repeated under a rate limit before the attempt fails.
const LIMIT_TIMEOUT: Duration = Duration::from_secs(300);
const SHORTEST_RETRY_AFTER: Duration = Duration::from_secs(1);
/// A token is renewed this long before it ends.
const TOKEN_MARGIN: Duration = Duration::from_secs(40);
const BODY_BYTES: usize = 32 << 20;

pub(super) struct Api {
    base: Url,
    credential: DatabricksCredential,
    /// A token from OAuth, when it was asked for, and how long it lasts.
    session: Option<(String, Instant, Duration)>,
}

impl Api {
    pub(super) fn new(
        host: &str,
        credential: DatabricksCredential,
        masks: &mut Masks,
    ) -> Result<Self, DriverError> {
        let (DatabricksCredential::Token(secret) | DatabricksCredential::Client { secret, .. }) =
            &credential;
        masks.add(secret);
        // An address that is copied from a browser has a path and a query too.
        let base = Url::parse(host).and_then(|url| url.join("/"));
        Ok(Self {
            base: base.map_err(|_| DriverError::fatal("`host` is not an http or https URL"))?,
            credential,
            session: None,
        })
    }

    pub(super) fn host(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// The cluster, or `None` if there is none of that id.
    pub(super) async fn get(
        &mut self,
        context: &mut Context,
        id: &str,
    ) -> Result<Option<Value>, DriverError> {
        let reply = self.call(context, "get", &[("cluster_id", id)], None).await?;
        if reply.is_missing() {
            return Ok(None);
        }
        reply.success("get").map(Some)
    }

    /// The first of all the workspace's clusters that `wanted` holds for.
    pub(super) async fn find(
        &mut self,
        context: &mut Context,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>, DriverError> {
        let (mut token, mut seen) = (String::new(), HashSet::new());
        loop {
            let query = [("page_size", "100"), ("page_token", &token)];
            let query = &query[..if token.is_empty() { 1 } else { 2 }];
            let page = self.call(context, "list", query, None).await?.success("list")?;
            let mut clusters = page["clusters"].as_array().into_iter().flatten();
            if let Some(found) = clusters.find(|cluster| wanted(cluster)) {
                return Ok(Some(found.clone()));
            }
            token = page["next_page_token"].as_str().unwrap_or_default().into();
            if token.is_empty() {
                return Ok(None);
            }
            if !seen.insert(token.clone()) {
                return Err(DriverError::transient(
                    "Databricks gave the same page of clusters twice",
                ));
            }
        }
    }

    /// The service's answer, or why it is worth another try. It is never sent twice from here:
    /// even an error may follow a cluster that was made, so the caller has to look first.
    pub(super) async fn create(
        &mut self,
        context: &mut Context,
        cluster: JsonMap,
    ) -> Result<Result<Value, String>, DriverError> {
        let request = self.request(context, "create", &[], Some(&cluster)).await?;
        let (stop, grace) = (&context.stop, context.grace_period());
        // Its answer has the id, so a stop gives it the grace period.
        let given_up = stop.overdue(grace);
        if stop.reason().is_some() {
            return Err(DriverError::Stopped);
        }
        let reply = tokio::select! {
            reply = send(request) => reply?,
            () = given_up => return Err(DriverError::Stopped),
        };
        if reply.is_limited() && hold_back(context, &reply, Instant::now()).await? {
            return Ok(Err(reply.cause()));
        }
        reply.success("create").map(Ok)
    }

    /// A call that changes a cluster which was just seen.
    pub(super) async fn command(
        &mut self,
        context: &mut Context,
        call: &str,
        body: JsonMap,
    ) -> Result<Answer, DriverError> {
        let reply = self.call(context, call, &[], Some(&body)).await?;
        // What is missing may also be a pool or a policy that an edit names.
        let names_it = |id: &str| reply.cause().contains(id);
        let gone = reply.is_missing()
            && body.get("cluster_id").and_then(Value::as_str).is_some_and(names_it);
        if gone || reply.body["error_code"] == "INVALID_STATE" {
            return Ok(Answer::NotNow(reply.cause()));
        }
        reply.success(call).map(|_| Answer::Accepted)
    }

    async fn call(
        &mut self,
        context: &mut Context,
        call: &str,
        query: &[(&str, &str)],
        body: Option<&JsonMap>,
    ) -> Result<Reply, DriverError> {
        let (began, mut may_renew) = (Instant::now(), true);
        loop {
            let request = self.request(context, call, query, body).await?;
            let reply = context.stop.unless_requested(send(request)).await??;
            let refused = matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
            if refused && may_renew && self.session.take().is_some() {
                may_renew = false;
            } else if !(reply.is_limited() && hold_back(context, &reply, began).await?) {
                return Ok(reply);
            }
        }
    }

    async fn request(
        &mut self,
        context: &mut Context,
        call: &str,
        query: &[(&str, &str)],
        body: Option<&JsonMap>,
    ) -> Result<RequestBuilder, DriverError> {
        let token = self.token(context).await?;
        let mut url = self.base.clone();
        url.set_path(&format!("/api/2.1/clusters/{call}"));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let clients = &context.services.http;
        let request = clients.request(Route::SystemProxy, method, url.as_str(), None);
        let request = request.await?.bearer_auth(token.trim());
        Ok(match body {
            Some(body) => (request.header(CONTENT_TYPE, "application/json"))
                .body(Value::Object(body.clone()).to_string()),
            None => request,
        })
    }

    async fn token(&mut self, context: &mut Context) -> Result<String, DriverError> {
        let (id, secret) = match (&self.credential, &self.session) {
            (DatabricksCredential::Token(token), _) => return Ok(token.clone()),
            (_, Some((token, asked, life))) if asked.elapsed() + TOKEN_MARGIN < *life => {
                return Ok(token.clone());
            }
            (DatabricksCredential::Client { id, secret }, _) => (id.trim(), secret.trim()),
        };
        let (url, asked) = (format!("{}/oidc/v1/token", self.host()), Instant::now());
        let granted = loop {
            let clients = &context.services.http;
            let request = (clients.request(Route::SystemProxy, Method::POST, &url, None).await?)
                .basic_auth(id, Some(secret))
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body("grant_type=client_credentials&scope=all-apis");
            let reply = context.stop.unless_requested(send(request)).await??;
            if !(reply.is_limited() && hold_back(context, &reply, asked).await?) {
                break reply.success("token")?;
            }
        };
        let token = (granted["access_token"].as_str())
            .ok_or_else(|| DriverError::transient("Databricks answered with no `access_token`"))?;
        context.log.masks.add(token);
        let life = Duration::from_secs(granted["expires_in"].as_u64().unwrap_or_default());
        self.session = Some((token.to_owned(), asked, life));
        Ok(token.to_owned())
    }
}

/// Waits as long as `reply` asks for, unless that would go beyond the timeout of a call.
async fn hold_back(context: &Context, reply: &Reply, began: Instant) -> Result<bool, DriverError> {
    let wait = reply.retry_after.unwrap_or_default().max(SHORTEST_RETRY_AFTER);
    if began.elapsed() + wait > LIMIT_TIMEOUT {
        return Ok(false);
    }
    let (status, time) = (reply.status, format_duration(wait));
    context.progress(&format!("Databricks answered {status}; asking again in {time}"));
    context.stop.unless_requested(sleep(wait)).await.map(|()| true)
}

async fn send(request: RequestBuilder) -> Result<Reply, DriverError> {
    let unanswered = |error: reqwest::Error| {
        if error.is_builder() {
            return DriverError::fatal("the token holds a line break or another control character");
        }
        let cause = root_cause(&error.without_url());
        DriverError::transient(format!("Databricks did not answer: {cause}"))
    };
    let response = request.timeout(REQUEST_TIMEOUT).send().await.map_err(unanswered)?;
    let status = response.status();
    let retry_after = http::retry_after(&response);
    let body = http::body_start(response, BODY_BYTES).await.map_err(unanswered)?;
    Ok(Reply::new(status, retry_after, &body))
}
