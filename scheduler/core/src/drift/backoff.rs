//! The pause between corrections that do not last.

use std::time::Duration;

use crate::model::Time;

/// The pause after a first correction. It doubles with each one that does not last.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

/// Corrections in a row, and the time before which there is no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Corrections {
    pub count: u32,
    pub rest_until: Time,
}

impl Corrections {
    pub fn allow_another(self, now: Time) -> bool {
        self.rest_until <= now
    }

    /// With one more, which begins `now`.
    pub fn and_another(self, now: Time) -> Self {
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.count)).min(LONGEST_PAUSE);
        Self { count: self.count + 1, rest_until: now + pause }
    }
}
