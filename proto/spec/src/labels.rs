//! Labels, and selectors over them in the syntax of Kubernetes.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::limits::NAME_CHARS;

/// Keys with free text for values.
pub type Labels = BTreeMap<String, String>;

/// Refuses a key that a selector could not name.
pub fn check_label_key(key: &str) -> Result<(), String> {
    let part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.len() <= NAME_CHARS
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if key.splitn(2, '/').all(part) {
        return Ok(());
    }
    Err(format!(
        "`{key}` is not a valid key: write NAME or PREFIX/NAME, each of at most {NAME_CHARS} \
         letters, digits, `-`, `_` and `.`, starting with a letter or digit"
    ))
}

/// Requirements on labels, all of which must hold. The default matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    /// `None` asks only that the key exist.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let listed = |value| values.as_ref().is_none_or(|values| values.contains(value));
            labels.get(key).is_some_and(listed) != *negated
        })
    }

    /// Whether it has no requirements, and so matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        });
        let read = |term: &str| {
            requirement(term.trim()).ok_or_else(|| {
                format!(
                    "cannot read `{term}` in the selector: write KEY=VALUE, KEY!=VALUE, \
                     KEY in (A,B), KEY notin (A,B), KEY or !KEY, separated by commas"
                )
            })
        };
        terms.map(read).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, values, negated) = if let Some(key) = term.strip_prefix('!') {
        (key.trim(), None, true)
    } else {
        let end = term.find(|c: char| c.is_whitespace() || "=!".contains(c));
        let (key, rest) = term.split_at(end.unwrap_or(term.len()));
        let rest = rest.trim();
        let one = |value: &str| Some(vec![value.trim().to_owned()]);
        if rest.is_empty() {
            (key, None, false)
        } else if let Some(value) = rest.strip_prefix("!=") {
            (key, one(value), true)
        } else if let Some(value) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
            (key, one(value), false)
        } else {
            let (operator, set) = rest.strip_suffix(')')?.split_once('(')?;
            let negated = match operator.trim() {
                "in" => false,
                "notin" => true,
                _ => return None,
            };
            (key, Some(set.split(',').map(|value| value.trim().to_owned()).collect()), negated)
        }
    };
    check_label_key(key).ok()?;
    Some(Requirement { key: key.to_owned(), values, negated })
}
