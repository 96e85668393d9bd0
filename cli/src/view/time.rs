//! Times and durations for people.

use prost_types::Timestamp;

fn instant(time: Option<Timestamp>) -> Option<jiff::Timestamp> {
    time.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok())
}

pub fn rfc3339(time: Option<Timestamp>) -> Option<String> {
    instant(time).map(|time| time.to_string())
}

/// From `start` to `end`, or to now if there is no end yet. Empty if there is no start.
pub fn elapsed(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    let end = instant(end).unwrap_or_else(jiff::Timestamp::now);
    let span = |start: jiff::Timestamp| brief(end.as_millisecond() - start.as_millisecond());
    instant(start).map(span).unwrap_or_default()
}

pub fn ago(time: Option<Timestamp>) -> String {
    time.map(|time| format!("{} ago", elapsed(Some(time), None))).unwrap_or_default()
}

/// From now to `time`.
pub fn until(time: Option<Timestamp>) -> Option<String> {
    let now = jiff::Timestamp::now().as_millisecond();
    instant(time).map(|time| brief(time.as_millisecond() - now))
}

/// Two units at most. Clocks differ between machines, so a negative span reads as none.
fn brief(millis: i64) -> String {
    let seconds = millis / 1000;
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        ..10 => format!("{:.1}s", millis.max(0) as f64 / 1000.0),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m{}s", seconds % 60),
        3600..86_400 => format!("{hours}h{}m", minutes % 60),
        _ => format!("{}d{}h", hours / 24, hours % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_two_units_at_most_and_is_never_negative() {
        let spans = [-5, 1_500, 59_999, 61_000, 3_725_000, 90_000_000].map(brief);
        assert_eq!(spans, ["0.0s", "1.5s", "59s", "1m1s", "1h2m", "1d1h"]);
    }
}
