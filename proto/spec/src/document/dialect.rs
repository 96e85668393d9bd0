//! What a scalar without quotes means where no schema gives it a type.

use serde::Deserialize;
use serde_json::{Number, Value};

use super::tree::MAX_EXACT_INTEGER;
use crate::kubernetes_yaml;

/// Whose rules a free-form value is read by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Dialect {
    /// Windlass's own: a number is one only if it prints back the same.
    #[default]
    Windlass,
    /// YAML 1.2 as Go reads it, and so Databricks: `yes` and `no` are text.
    Go,
    /// YAML 1.1 as Helm and `kubectl` read it.
    Kubernetes,
    /// YAML 1.1 as PyYAML reads it.
    Ansible,
}

impl Dialect {
    /// The value of a scalar that has no quotes, and is not `null`, `~` or empty.
    pub fn scalar(self, text: &str) -> Value {
        let word = match self {
            Self::Windlass | Self::Go => true_or_false(text),
            Self::Ansible if text.len() == 1 => None,
            Self::Kubernetes | Self::Ansible => yaml_boolean(text),
        };
        match word {
            Some(flag) => flag.into(),
            None if self != Self::Windlass && matches!(text, "Null" | "NULL") => Value::Null,
            None => self.number(text).map_or_else(|| text.into(), Value::Number),
        }
    }

    /// Whether `text` could as well be a boolean as text, so that its writer has to say which.
    pub(super) fn is_ambiguous(self, text: &str) -> bool {
        self == Self::Windlass && yes_or_no(text).is_some()
    }

    fn number(self, text: &str) -> Option<Number> {
        if let Some(number) = text.parse::<Number>().ok().filter(|it| it.to_string() == text) {
            // Python is the only one that prints `3.0` back.
            let whole_float = number.is_f64() && number.as_f64()?.fract() == 0.0;
            if !whole_float || self == Self::Ansible {
                return Some(number).filter(is_exact);
            }
        }
        let is_numeric = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
        let reads = match self {
            Self::Windlass => false,
            Self::Go | Self::Kubernetes => is_numeric,
            Self::Ansible => is_numeric && is_python_number(text),
        };
        let number = reads.then(|| kubernetes_yaml(text).ok())??.as_number()?.clone();
        // As text a zero would count as true.
        Some(number).filter(|it| is_exact(it) && (!is_version(text) || it.as_f64() == Some(0.0)))
    }
}

fn is_exact(number: &Number) -> bool {
    let limit = MAX_EXACT_INTEGER.unsigned_abs();
    match number.as_i64() {
        Some(whole) => whole.unsigned_abs() <= limit,
        None => number.is_f64() && number.as_f64().is_some_and(|it| it.abs() <= limit as f64),
    }
}

/// Such as `1.10`, which as a number would lose a digit.
fn is_version(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.split_once('.').is_some_and(|(major, minor)| digits(major) && digits(minor))
}

/// Of what Go takes for a number, PyYAML leaves out `0o17`, `08`, `1e3` and `1.0e3`.
fn is_python_number(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '+']);
    if unsigned.starts_with("0x") || unsigned.starts_with("0b") {
        return true;
    }
    match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => mantissa.contains('.') && exponent.starts_with(['-', '+']),
        None if unsigned.starts_with('.') => unsigned == text,
        None if unsigned.contains('.') => true,
        None if unsigned.starts_with('0') => unsigned.chars().all(|c| "01234567_".contains(c)),
        None => true,
    }
}

fn true_or_false(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" => Some(true),
        "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

fn yes_or_no(text: &str) -> Option<bool> {
    match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Whether Windlass's reading of `text` depends on the type that is declared for it.
pub(super) fn is_boolean_word(text: &str) -> bool {
    true_or_false(text).or(yes_or_no(text)).is_some() && !matches!(text, "true" | "false")
}

/// Reads every word that is a boolean in YAML 1.1.
pub fn yaml_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" => Some(true),
        "n" | "N" => Some(false),
        _ => true_or_false(text).or(yes_or_no(text)),
    }
}

pub(super) fn ambiguity(text: &str) -> String {
    let meant = yes_or_no(text).unwrap_or_default();
    format!("`{text}` could be a boolean or text: write `{meant}`, or put it in quotes")
}
