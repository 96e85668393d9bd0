//! What a workspace's answers mean.

use std::time::Duration;

use memchr::memmem;
use reqwest::StatusCode;
use serde_json::Value;

use crate::{
    attempt::{DriverError, Failure},
    http,
};

/// An error that holds one of these is transient, whatever its status. The official SDK retries them.
const TRANSIENT_MESSAGES: [&str; 8] = [
    "UnknownWorkerEnvironmentException",
    "does not have any associated worker environments",
    "There is no worker environment with id",
    "Unknown worker environment",
    "ClusterNotReadyException",
    "Unexpected error",
    "Please try again later or try a faster operation.",
    "RPC token bucket limit has been exceeded",
];

pub(super) struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// Whether the same request may succeed later.
    is_transient: bool,
    /// Null if it is not JSON.
    pub body: Value,
}

impl Reply {
    pub(super) fn new(status: StatusCode, retry_after: Option<Duration>, body: &[u8]) -> Self {
        let holds = |message: &&str| memmem::find(body, message.as_bytes()).is_some();
        let is_transient = http::is_transient(status)
            || !status.is_success() && TRANSIENT_MESSAGES.iter().any(holds);
        let body = serde_json::from_slice(body).unwrap_or_default();
        Self { status, retry_after, is_transient, body }
    }

    pub(super) fn is_limited(&self) -> bool {
        matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
    }

    /// The API answers 400 for a cluster that is not there. A bare 404 may be a proxy's.
    pub(super) fn is_missing(&self) -> bool {
        let message = self.body["message"].as_str().unwrap_or_default();
        let code = &self.body["error_code"];
        let says_so = code == "RESOURCE_DOES_NOT_EXIST"
            || code == "INVALID_PARAMETER_VALUE" && message.contains("does not exist");
        says_so && !self.is_transient
    }

    pub(super) fn cause(&self) -> String {
        let fields = ["error_code", "error", "message", "error_description"];
        let told = fields.iter().filter_map(|field| self.body[field].as_str());
        let status = self.status.to_string();
        [status.as_str()].into_iter().chain(told).collect::<Vec<_>>().join(": ")
    }

    pub(super) fn success(self, call: &str) -> Result<Value, DriverError> {
        // Only a read needs a body: a sign-in page that answers 200 must not pass for "no clusters".
        let needs_body = matches!(call, "get" | "list");
        if self.status.is_success() && needs_body && !self.body.is_object() {
            return Err(DriverError::transient(format!(
                "the answer to `{call}` is not JSON: check that `host` is a Databricks workspace"
            )));
        }
        if self.status.is_success() {
            return Ok(self.body);
        }
        Err(DriverError::Failed(Failure {
            message: format!("Databricks answered `{call}` with {}", self.cause()),
            fatal: !self.is_transient,
            exit_code: None,
            retry_after: self.retry_after,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(message: &str) -> Reply {
        let body = json!({"error_code": "INVALID_PARAMETER_VALUE", "message": message});
        Reply::new(StatusCode::BAD_REQUEST, None, body.to_string().as_bytes())
    }

    fn is_fatal(reply: Reply) -> bool {
        matches!(reply.success("edit"), Err(DriverError::Failed(failure)) if failure.fatal)
    }

    #[test]
    fn a_400_is_fatal_unless_its_message_is_one_that_the_sdk_retries() {
        assert!(is_fatal(refusal("Node type m0 is not supported")));
        assert!(!is_fatal(refusal("Unknown worker environment WorkerEnvId(7)")));
        let page = b"<pre>RPC token bucket limit has been exceeded</pre>";
        assert!(!is_fatal(Reply::new(StatusCode::FORBIDDEN, None, page)));
    }

    #[test]
    fn a_transient_error_never_means_that_the_cluster_is_missing() {
        assert!(refusal("Cluster 7 does not exist").is_missing());
        assert!(!refusal("Unexpected error: shard 7 does not exist").is_missing());
    }
}
