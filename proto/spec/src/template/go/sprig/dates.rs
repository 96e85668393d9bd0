//! Dates and durations. A time is the text that Go prints for one, and the local zone is UTC, as in
//! a controller's pod. Where Sprig would take the present moment, these fail.

use std::sync::LazyLock;

use gotmpl::Value;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

use super::Function;
use crate::template::go::arguments::{Arguments, Outcome, text};

pub(super) const FUNCTIONS: &[Function] = &[
    ("toDate", 2, |a| Ok(to_date(a).unwrap_or_else(|_| text("0001-01-01 00:00:00 +0000 UTC")))),
    ("mustToDate", 2, to_date),
    ("date", 2, |a| format(a.text(0)?, a.any(1)?, "UTC")),
    ("dateInZone", 3, |a| format(a.text(0)?, a.any(1)?, a.text(2)?)),
    ("date_in_zone", 3, |a| format(a.text(0)?, a.any(1)?, a.text(2)?)),
    ("htmlDate", 1, |a| format("2006-01-02", a.any(0)?, "UTC")),
    ("htmlDateInZone", 2, |a| format("2006-01-02", a.any(0)?, a.text(1)?)),
    ("dateModify", 2, |a| modify(a).or_else(|_| a.any(1).cloned())),
    ("date_modify", 2, |a| modify(a).or_else(|_| a.any(1).cloned())),
    ("mustDateModify", 2, modify),
    ("must_date_modify", 2, modify),
    ("unixEpoch", 1, |a| Ok(text(moment(a.any(0)?)?.timestamp().as_second().to_string()))),
    ("duration", 1, |a| Ok(text(duration(a.text(0)?.parse().unwrap_or(0))))),
    ("durationRound", 1, |a| Ok(text(rounded(a.text(0)?.parse().unwrap_or_default())))),
];

/// Each part of Go's reference time with its `strftime` twin. A longer one comes before its start.
const PARTS: [(&str, &str); 29] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("002", "%j"),
    (".000000000", "%.9f"),
    (".000000", "%.6f"),
    (".000", "%.3f"),
    (".999999999", "%.f"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("_2", "%e"),
    ("15", "%H"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("%", "%%"),
];

static PART: LazyLock<Regex> = LazyLock::new(|| {
    let parts = PARTS.map(|(part, _)| regex::escape(part)).join("|");
    Regex::new(&format!("Z07:00|Z0700|{parts}")).expect("the pattern is valid")
});

/// Go writes the offset of UTC as `Z` where a layout has `Z07:00`.
fn translate(layout: &str, is_utc: bool) -> String {
    let twin = |found: &Captures| match &found[0] {
        "Z07:00" | "Z0700" if is_utc => "Z",
        "Z07:00" => "%:z",
        "Z0700" => "%z",
        part => PARTS.iter().find(|(known, _)| *known == part).map_or("", |(_, twin)| twin),
    };
    PART.replace_all(layout, twin).into_owned()
}

fn zoned(mut time: BrokenDownTime) -> Result<ZonedDateTime, jiff::Error> {
    time.set_year(time.year().or(Some(0)))?;
    time.set_month(time.month().or(Some(1)))?;
    time.set_day(time.day().or(Some(1)))?;
    time.to_datetime()?.to_zoned_datetime(TimeZone::fixed(time.offset().unwrap_or(Offset::UTC)))
}

fn printed(time: &ZonedDateTime) -> Value {
    let zone = if time.offset().is_zero() { "UTC" } else { "%z" };
    text(time.strftime(&format!("%F %T%.f %z {zone}")).to_string())
}

fn moment(value: &Value) -> Outcome<ZonedDateTime> {
    let read = match value {
        Value::Int(seconds) => {
            Timestamp::from_second(*seconds).ok().map(|it| it.to_zoned_datetime(TimeZone::UTC))
        }
        Value::String(text) => {
            BrokenDownTime::parse_prefix("%F %T%.f %z", &**text).and_then(|it| zoned(it.0)).ok()
        }
        _ => None,
    };
    read.ok_or_else(|| "expected what `toDate` gives, or seconds since 1970 as an integer".into())
}

fn to_date(a: &Arguments) -> Outcome {
    let written = a.text(1)?;
    let parsed = BrokenDownTime::parse(translate(a.text(0)?, written.ends_with('Z')), written);
    parsed
        .and_then(zoned)
        .map(|it| printed(&it))
        .map_err(|_| "the date does not fit the layout".into())
}

fn format(layout: &str, time: &Value, zone: &str) -> Outcome {
    let time = moment(time)?.with_time_zone(TimeZone::get(zone).unwrap_or(TimeZone::UTC));
    let written = jiff::fmt::strtime::format(translate(layout, time.offset().is_zero()), &time);
    written.map(text).map_err(|error| error.to_string())
}

fn modify(a: &Arguments) -> Outcome {
    let change: SignedDuration =
        a.text(0)?.parse().map_err(|_| "expected a duration, such as -1.5h")?;
    moment(a.any(1)?)?.checked_add(change).map(|it| printed(&it)).map_err(|error| error.to_string())
}

fn duration(seconds: i64) -> String {
    let (sign, all) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    match (all / 3600, all / 60 % 60, all % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}

/// In the largest unit that it exceeds.
fn rounded(duration: SignedDuration) -> String {
    const DAY: u64 = 86_400;
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let duration = duration.unsigned_abs();
    let unit = units.into_iter().find(|(size, _)| duration > std::time::Duration::from_secs(*size));
    unit.map_or("0s".into(), |(size, name)| format!("{}{name}", duration.as_secs() / size))
}
