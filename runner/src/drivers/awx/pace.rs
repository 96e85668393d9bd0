//! How often AWX is asked.

use std::time::Duration;

use tokio::time::sleep;

use super::error::ApiError;

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(3);
/// Tries of a call that nothing yet depends on. They span about 4 s.
const FEW_TRIES: u32 = 7;

/// Pauses that grow, so that a short job ends soon and a long one costs AWX little.
pub struct Pace(Duration);

impl Pace {
    pub fn new() -> Self {
        Self(FIRST)
    }

    /// Pauses, and at least as long as AWX asked with `error`.
    pub async fn pause(&mut self, error: Option<&ApiError>) {
        let asked = error.and_then(ApiError::retry_after);
        sleep(self.0.max(asked.unwrap_or_default())).await;
        self.0 = LONGEST.min(self.0 * 3 / 2);
    }
}

/// Repeats `call` a few times if it fails in a way that is transient.
pub async fn retry_briefly<T, F>(call: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let mut pace = Pace::new();
    for _ in 1..FEW_TRIES {
        match call().await {
            Err(error) if error.is_transient() => pace.pause(Some(&error)).await,
            answer => return answer,
        }
    }
    call().await
}

/// Repeats `call` through any outage. The attempt's time-out bounds it.
pub async fn retry_through_outage<T, F>(call: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let mut pace = Pace::new();
    loop {
        match call().await {
            Err(error) if error.may_pass() => pace.pause(Some(&error)).await,
            answer => return answer,
        }
    }
}
