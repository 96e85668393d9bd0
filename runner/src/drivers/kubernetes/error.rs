//! What goes wrong with a request, and whether another try could help.

use std::time::Duration;

use crate::attempt::{DriverError, Failure};

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("{message}")]
    Throttled { message: String, retry_after: Duration },
    /// It may have expired, and the next attempt asks the plugin again.
    #[error("the cluster does not accept what the kubeconfig's credential plugin gave")]
    CredentialRefused,
    #[error("the cluster does not serve {kind} in {api_version}")]
    NotServed { api_version: String, kind: String },
    #[error("the cluster cannot be reached: {0}")]
    Unreachable(String),
    #[error("the request cannot be made: {0}")]
    Unsendable(String),
    #[error("the task was stopped")]
    Stopped,
}

impl ApiError {
    pub fn has_code(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    /// Whether the same request would get the same answer.
    pub fn is_lasting(&self) -> bool {
        // The server gives these a code that says otherwise.
        const PASSING: [&str; 3] =
            ["is being terminated", "error looking up service account", "is terminating"];
        const LASTING: [&str; 3] = [
            "failed to create typed patch",
            "failed to create manager",
            "unable to convert unstructured object",
        ];
        match self {
            Self::Refused { code: 408 | 409 | 429, .. }
            | Self::Throttled { .. }
            | Self::CredentialRefused
            | Self::Unreachable(_)
            | Self::Stopped => false,
            Self::Refused { code: 500.., message } => LASTING.iter().any(|it| message.contains(it)),
            Self::Refused { message, .. } => !PASSING.iter().any(|it| message.contains(it)),
            Self::NotServed { .. } | Self::Unsendable(_) => true,
        }
    }

    /// The end of an attempt that could not `verb` its `object`.
    pub fn error(self, verb: &str, object: &impl std::fmt::Display) -> DriverError {
        let message = format!("cannot {verb} {object}: {self}");
        match self {
            Self::Stopped => DriverError::Stopped,
            Self::Throttled { retry_after, .. } => DriverError::Failed(Failure {
                message,
                retry_after: Some(retry_after),
                ..Failure::default()
            }),
            _ if self.is_lasting() => DriverError::fatal(message),
            _ => DriverError::transient(message),
        }
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Unsendable(error.to_string())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                Self::Refused { code: status.code, message: status.message }
            }
            kube::Error::BuildRequest(cause) => cause.into(),
            other => Self::Unreachable(windlass_proto::root_cause(&other)),
        }
    }
}
