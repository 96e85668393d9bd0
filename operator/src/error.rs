//! Why an object is not mirrored.

use tonic::Code;
use windlass_spec::Problem;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object's status tells of it.
    #[error("{}", .0.message())]
    Blocked(Blocker),
    /// The object has changed since it was read, so it is about to be reconciled again.
    #[error("the object has changed")]
    Outdated,
    #[error(transparent)]
    Cluster(kube::Error),
    #[error(transparent)]
    Scheduler(windlass_client::Error),
}

/// What keeps an object from Windlass.
#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    Invalid(Vec<String>),
    /// Something else manages the resource of its name.
    Conflict(String),
    /// A Secret or a Blueprint that it names has yet to come.
    Missing(String),
    DeleteRefused(String),
    /// The scheduler or the API server does not answer, or does not let the operator in.
    Unavailable(String),
}

impl Blocker {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(vec![message.into()])
    }

    pub fn message(&self) -> String {
        match self {
            Self::Invalid(errors) => errors.join("; "),
            Self::Conflict(text)
            | Self::Missing(text)
            | Self::DeleteRefused(text)
            | Self::Unavailable(text) => text.clone(),
        }
    }
}

impl From<Blocker> for Error {
    fn from(blocker: Blocker) -> Self {
        Self::Blocked(blocker)
    }
}

/// Positions would point into JSON that the user never saw.
impl From<Vec<Problem>> for Blocker {
    fn from(problems: Vec<Problem>) -> Self {
        Self::Invalid(
            problems.into_iter().map(|it| Problem { position: None, ..it }.to_string()).collect(),
        )
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => Self::Outdated,
            _ => Self::Cluster(error),
        }
    }
}

impl From<windlass_client::Error> for Error {
    fn from(error: windlass_client::Error) -> Self {
        if error.is(Code::PermissionDenied) || error.is(Code::Unauthenticated) {
            return Blocker::Unavailable(format!(
                "the scheduler refuses the operator's token: {error}"
            ))
            .into();
        }
        Self::Scheduler(error)
    }
}

/// The blocker in a result, for the object's status. Any other failure is just tried again.
pub fn blocker_in<T>(result: Result<T>) -> Result<Result<T, Blocker>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Error::Blocked(blocker)) => Ok(Err(blocker)),
        Err(error) => Err(error),
    }
}
