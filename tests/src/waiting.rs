//! Waiting on a condition.

use std::{
    thread,
    time::{Duration, Instant},
};

/// How long anything may take. It only bounds a failure, so it suits a very busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `look` finds something, and returns that.
#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, look) {
        Some(found) => found,
        None => panic!("waited {PATIENCE:?} in vain for: {what}"),
    }
}

/// Polls until `holds` is true.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

pub(crate) fn poll<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return Some(found);
        }
        if start.elapsed() > limit {
            return None;
        }
        thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
}
