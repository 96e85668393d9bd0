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
        Self { wall: wall_clock(), start: Instant::now() }
    }

    pub fn now(self) -> Time {
        self.wall + self.start.elapsed()
    }

    /// The whole seconds by which the wall clock has been set forward since the start, or has run on
    /// while the machine slept. Less than a second is left out, or it would flicker.
    pub fn skew(self) -> i64 {
        (wall_clock().0.cast_signed() - self.now().0.cast_signed()) / 1_000_000
    }

    /// The date and the time of day: for what people read, and for when a token expires.
    pub fn calendar(self) -> Time {
        self.now().shifted(self.skew())
    }
}

fn wall_clock() -> Time {
    Time(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A time in whole seconds since 1970, as the store dates blobs.
pub(crate) fn seconds(time: Time) -> i64 {
    (time.0 / 1_000_000).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_calendar_follows_a_wall_clock_that_was_set_after_the_start() {
        for wrong_by in [-3600, 0, 3600] {
            let clock = Clock { wall: wall_clock().shifted(wrong_by), start: Instant::now() };
            assert!(clock.calendar().0.abs_diff(wall_clock().0) < 5_000_000);
        }
    }
}
