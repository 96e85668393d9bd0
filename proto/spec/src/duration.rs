//! Durations as manifests spell them.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// Ten years: any sum of a time and a few durations stays far from overflow.
const LONGEST_MILLIS: f64 = 3650.0 * 86_400_000.0;

/// Reads `500ms`, `90s`, `15m`, `1h30m`, `2d` or a number of seconds, to the millisecond.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let millis = count_millis(text.trim())
        .ok_or("expected a duration such as 90s, 15m, 1h30m, 2d or a number of seconds")?;
    if millis > LONGEST_MILLIS {
        return Err("a duration may be 3650d at most".into());
    }
    Ok(Duration::from_millis(millis.round() as u64))
}

fn count_millis(mut text: &str) -> Option<f64> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    if text.chars().all(numeric) {
        return Some(text.parse::<f64>().ok()? * 1000.0);
    }
    let mut total = 0.0;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c| !numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(numeric).unwrap_or(rest.len()));
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit.trim())?;
        total += number.parse::<f64>().ok()? * *size as f64;
        text = rest;
    }
    Some(total)
}

/// Writes a duration, to the millisecond, as [`parse_duration`] reads it.
pub fn format_duration(duration: Duration) -> String {
    let mut left = duration.as_millis();
    if left == 0 {
        return "0s".into();
    }
    let mut text = String::new();
    for (unit, size) in UNITS {
        let count = left / u128::from(size);
        left %= u128::from(size);
        if count > 0 {
            text += &format!("{count}{unit}");
        }
    }
    text
}

/// A duration that is stored as text, such as `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl Period {
    pub(crate) fn or_seconds(period: Option<Self>, seconds: u64) -> Duration {
        period.map_or(Duration::from_secs(seconds), |period| period.0)
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self)
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        format_duration(period.0)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "90s, 15m, 1h30m, 2d, or a number of seconds.",
            "type": ["string", "number"],
            "x-role": "duration",
        })
    }
}
