//! Semantic versions.

use gotmpl::Value;
use semver::Version;

use super::Function;
use crate::template::go::arguments::{Outcome, dict, text};
use crate::{VersionRange, parse_version};

pub(super) const FUNCTIONS: &[Function] = &[
    ("semver", 1, |a| {
        let Version { major, minor, patch, pre, build } = version(a.text(0)?)?;
        let numbers = [("Major", major), ("Minor", minor), ("Patch", patch)];
        let texts = [("Prerelease", &*pre), ("Metadata", &*build), ("Original", a.text(0)?)];
        let numbers =
            numbers.map(|(name, it)| (name.into(), Value::Int(it.try_into().unwrap_or(i64::MAX))));
        Ok(dict(numbers.into_iter().chain(texts.map(|(name, it)| (name.into(), text(it))))))
    }),
    ("semverCompare", 2, |a| {
        Ok(Value::Bool(a.text(0)?.parse::<VersionRange>()?.admits(&version(a.text(1)?)?)))
    }),
];

fn version(text: &str) -> Outcome<Version> {
    parse_version(text).ok_or_else(|| "expected a semantic version, such as 1.2.3".into())
}
