//! The ways in which a call to AWX fails.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;
use windlass_proto::root_cause;

use crate::{
    attempt::{DriverError, Failure},
    http::{self, RequestError},
};

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The task cannot be done as it is written.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "AWX's certificate is not trusted ({0}); put its CA under `ca` in the `towerAuthSecret`"
    )]
    Untrusted(String),
    /// The request was not sent.
    #[error("cannot connect to AWX: {0}")]
    Unreachable(String),
    /// The request may have been carried out.
    #[error("AWX did not answer: {0}")]
    Silent(String),
    #[error("AWX's answer to {call} is not what its API gives: {cause}")]
    Garbled { call: String, cause: String },
    #[error("AWX answered {status} to {call}{}", explain(*status, body))]
    Status { call: String, status: StatusCode, body: Value, retry_after: Option<Duration> },
}

impl ApiError {
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Status { status, .. } => Some(*status),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Silent(_))
            || self.status().is_some_and(http::is_transient)
    }

    /// Whether to ask again about a job that exists. A server under maintenance may redirect, or
    /// answer with a page for people. A proxy that has lost AWX may answer 404, but not in JSON.
    pub fn may_pass(&self) -> bool {
        self.is_transient()
            || matches!(self, Self::Garbled { .. })
            || matches!(self, Self::Status { status: StatusCode::NOT_FOUND, body: Value::Null, .. })
            || self.status().is_some_and(|status| status.is_redirection())
    }

    /// Whether the request is known to have had no effect.
    pub fn did_nothing(&self) -> bool {
        match self {
            Self::Invalid(_) | Self::Untrusted(_) | Self::Unreachable(_) => true,
            Self::Silent(_) | Self::Garbled { .. } => false,
            Self::Status { status, .. } => !status.is_server_error(),
        }
    }
}

/// AWX gives `{"detail": TEXT}`, or a list of messages under the name of each field.
fn explain(status: StatusCode, body: &Value) -> String {
    fn text(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
            other => other.to_string(),
        }
    }
    let field = |(name, value): (&String, &Value)| match name.as_str() {
        "detail" => format!(": {}", text(value)),
        _ => format!("; {name}: {}", text(value)),
    };
    let advice = match status {
        StatusCode::UNAUTHORIZED => " (check the credentials in the `towerAuthSecret`)",
        StatusCode::FORBIDDEN => " (check the user's roles, and that the token has write scope)",
        _ if status.is_redirection() => " (check `host` in the `towerAuthSecret`)",
        _ => "",
    };
    let fields = body.as_object().into_iter().flatten();
    fields.map(field).collect::<String>() + advice
}

impl From<reqwest::Error> for ApiError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = root_cause(&error);
        if error.is_builder() {
            Self::Invalid(format!("the `towerAuthSecret` cannot be sent: {cause}"))
        } else if !error.is_connect() {
            Self::Silent(cause)
        } else if cause.contains("certificate") {
            Self::Untrusted(cause)
        } else {
            Self::Unreachable(cause)
        }
    }
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<ApiError> for DriverError {
    fn from(error: ApiError) -> Self {
        Self::Failed(Failure {
            message: error.to_string(),
            fatal: !error.is_transient(),
            exit_code: None,
            retry_after: error.retry_after(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_404_of_awx_itself_means_that_a_job_is_gone() {
        let status = StatusCode::NOT_FOUND;
        let missing =
            |body| ApiError::Status { call: "GET".into(), status, body, retry_after: None };
        assert!(missing(Value::Null).may_pass());
        assert!(!missing(json!({"detail": "Not found."})).may_pass());
    }
}
