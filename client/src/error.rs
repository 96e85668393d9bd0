//! Why a call gives no answer.

use tonic::{Code, Status};
use tonic_types::StatusExt;
use windlass_proto::connection_failure;

/// An answer, or why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call gives no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No scheduler has answered in time.
    #[error("cannot reach a scheduler at {addresses}: {cause}")]
    Unreachable {
        /// Those that were tried.
        addresses: String,
        /// What became of the last try.
        cause: String,
        /// The call was a write, and may have taken effect.
        uncertain: bool,
        /// What to try, if the cause points at TLS.
        tls_advice: Option<&'static str>,
    },
    /// The scheduler has refused the call, or has failed at it.
    #[error("{}", plain_words(.0))]
    Server(Status),
    /// No id can be made.
    #[error("the system gave no random bytes")]
    NoRandomness,
}

impl Error {
    /// Whether the scheduler answered with this code.
    pub fn is(&self, code: Code) -> bool {
        matches!(self, Self::Server(status) if status.code() == code)
    }
}

/// Whether the call failed for want of a scheduler, and not by its verdict.
pub fn is_outage(status: &Status) -> bool {
    connection_failure(status).is_some()
        || matches!(status.code(), Code::Unavailable | Code::Cancelled | Code::Unknown)
}

/// Why a call or a stream failed: the scheduler's message, or what became of the connection.
pub fn plain_words(status: &Status) -> String {
    connection_failure(status).unwrap_or_else(|| status.message().to_owned())
}

/// Each problem that the scheduler has found in the documents of a call.
pub fn violations(status: &Status) -> Vec<String> {
    let found = status.get_details_bad_request().into_iter().flat_map(|it| it.field_violations);
    found.map(|violation| violation.description).collect()
}
