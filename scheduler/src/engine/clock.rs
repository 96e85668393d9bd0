//! The scheduler's time.

use std::time::{Instant, SystemTime};

use windlass_core::Time;

/// The wall clock as it was at the start, plus the time that has passed since. Setting the wall
/// clock therefore ends no lease and fires no timer.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    wall: Time,
    start: Instant,
}

impl Clock {
    pub fn start() -> Self {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { wall: Time(0) + since_1970, start: Instant::now() }
    }

    pub fn now(self) -> Time {
        self.wall + self.start.elapsed()
    }
}

/// A time in whole seconds since 1970, as the store dates blobs.
pub(crate) fn seconds(time: Time) -> i64 {
    (time.0 / 1_000_000).cast_signed()
}
