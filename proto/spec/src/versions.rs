//! Ranges of semantic versions, as Flux, Helm and Sprig read them.

use std::{cmp::Ordering, str::FromStr, sync::LazyLock};

use regex::Regex;
use semver::{BuildMetadata, Prerelease, Version};

const VERSION: &str = r"v?([0-9]+|[xX*])(?:\.([0-9]+|[xX*]))?(?:\.([0-9]+|[xX*]))?(?:-([0-9A-Za-z.-]+))?(?:\+([0-9A-Za-z.-]+))?";

static WHOLE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{VERSION}$")));
static SPAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\S+)\s+-\s+(\S+)"));
static BOUND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\s,]*(!=|>=|=>|<=|=<|~>|[=><~^]|)\s*([^\s,]+)[\s,]*"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A version, and how many of its three numbers were written out.
fn partial(text: &str) -> Option<(Version, usize)> {
    let parts = WHOLE.captures(text)?;
    let part = |index| parts.get(index).map_or("", |it| it.as_str());
    let numbers: Vec<u64> = (1..=3).map_while(|index| part(index).parse().ok()).collect();
    let number = |index| numbers.get(index).copied().unwrap_or(0);
    let (pre, build) = (Prerelease::new(part(4)).ok()?, BuildMetadata::new(part(5)).ok()?);
    Some((Version { pre, build, ..Version::new(number(0), number(1), number(2)) }, numbers.len()))
}

/// Reads `1.2.3`, and also `v1.2`.
pub fn parse_version(text: &str) -> Option<Version> {
    let numbers = text.split(['-', '+']).next()?;
    partial(text).filter(|_| !numbers.contains(['x', 'X', '*'])).map(|(version, _)| version)
}

/// Such as `>=1.2 <2 || 3.x`. Only a range that names a prerelease admits prereleases.
#[derive(Debug)]
pub struct VersionRange(Vec<Vec<Bound>>);

#[derive(Debug)]
struct Bound {
    operator: String,
    version: Version,
    /// How many of its numbers are no wildcards.
    given: usize,
}

impl FromStr for VersionRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let alternative = |mut rest: &str| {
            let mut bounds = Vec::new();
            while !rest.is_empty() || bounds.is_empty() {
                let found = BOUND.captures(rest)?;
                let (version, given) = partial(&found[2])?;
                bounds.push(Bound { operator: found[1].into(), version, given });
                rest = &rest[found[0].len()..];
            }
            Some(bounds)
        };
        let spelled_out = SPAN.replace_all(text, ">=$1 <=$2");
        let alternatives: Option<_> = spelled_out.split("||").map(alternative).collect();
        alternatives.map(Self).ok_or("expected a range of versions, such as `>=1.2.0 <2.0.0`")
    }
}

impl VersionRange {
    /// Whether `version` is in the range.
    pub fn admits(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            (version.pre.is_empty() || bounds.iter().any(|it| !it.version.pre.is_empty()))
                && bounds.iter().all(|bound| bound.admits(version))
        })
    }

    /// The tag with the highest version in the range. Tags that are no versions are passed over.
    pub fn highest<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        // A registry's tags have `_` for `+`. A tag such as `1.2` moves, and `2024` is a date.
        let is_whole = |tag: &&str| partial(&tag.replace('_', "+")).is_some_and(|it| it.1 == 3);
        let versions = (tags.into_iter().filter(is_whole))
            .filter_map(|tag| Some((parse_version(&tag.replace('_', "+"))?, tag)));
        versions.filter(|(version, _)| self.admits(version)).max().map(|(_, tag)| tag)
    }
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let numbers = |it: &Version| [it.major, it.minor, it.patch];
        let (own, others) = (numbers(&self.version), numbers(version));
        let shares = |count: usize| own[..count] == others[..count];
        let exact = version.cmp_precedence(&self.version);
        let order =
            if self.given == 3 { exact } else { others[..self.given].cmp(&own[..self.given]) };
        match self.operator.as_str() {
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            "<" => exact.is_lt(),
            ">=" | "=>" => exact.is_ge(),
            "<=" | "=<" => order.is_le(),
            "~" | "~>" => {
                exact.is_ge() && (shares(self.given.min(2)) || own == [0; 3] && self.given == 3)
            }
            "^" => {
                let first_positive = own.iter().position(|it| *it > 0).unwrap_or(2);
                exact.is_ge() && shares(self.given.min(first_positive + 1))
            }
            _ => order == Ordering::Equal && exact.is_ge(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_tag_in_a_range_is_chosen_by_version_and_not_by_spelling() {
        let tags =
            ["latest", "2024", "v1.9.0", "v1.10.0", "1.11", "1.12.0-rc.1", "2.0.0", "2.1.0_b5"];
        for (range, expected) in [
            ("1.x", Some("v1.10.0")),
            (">=1.0.0-0 <2.0.0-0", Some("1.12.0-rc.1")),
            ("~1.9", Some("v1.9.0")),
            ("*", Some("2.1.0_b5")),
            ("1.0 - 2.0", Some("2.0.0")),
            ("^3", None),
        ] {
            assert_eq!(range.parse::<VersionRange>().unwrap().highest(tags), expected, "{range}");
        }
        for wrong in ["", "latest", ">= ", "1.2.3.4", "1 ||"] {
            assert!(wrong.parse::<VersionRange>().is_err(), "{wrong}");
        }
    }
}
