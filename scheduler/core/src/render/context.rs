//! What templates see, and which of it must be masked.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use windlass_spec::Fields;
use windlass_spec::JsonMap;

use crate::model::{MASK, Output, Outputs};

/// A shorter text is masked only in a task that was given it, since others hold it by chance.
pub(crate) const DISTINCTIVE_BYTES: usize = 4;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Context {
    pub values: Value,
    /// The secrets and sensitive outputs among the values.
    pub masked: BTreeSet<String>,
}

impl Context {
    /// `text`, with no sensitive value left in it.
    pub fn mask(&self, text: &str) -> String {
        let mut secrets: Vec<_> = self.masked.iter().collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// The values with the mask in place of each sensitive one. What is rendered from them can be
    /// shown, whatever a template does to them.
    pub fn redacted(&self) -> Value {
        fn redact(value: &mut Value, masked: &BTreeSet<String>) {
            match value {
                Value::Array(items) => items.iter_mut().for_each(|it| redact(it, masked)),
                Value::Object(fields) => fields.values_mut().for_each(|it| redact(it, masked)),
                Value::String(text) if masked.contains(text) => *value = MASK.into(),
                Value::Number(number) if masked.contains(&number.to_string()) => {
                    *value = MASK.into()
                }
                _ => {}
            }
        }
        let mut values = self.values.clone();
        for root in ["secrets", "outputs", "tasks", "deps"] {
            values.get_mut(root).into_iter().for_each(|it| redact(it, &self.masked));
        }
        values
    }

    /// Renders a spec for a runner, and marks as sensitive what its templates have made of
    /// sensitive values. That is whatever comes out otherwise without them.
    pub fn render<E>(
        &mut self,
        render: impl Fn(&Value, Fields) -> Result<Value, E>,
    ) -> Result<Value, E> {
        let spec = render(&self.values, Fields::All)?;
        if !self.masked.is_empty() {
            let mut derived = Vec::new();
            self.find_derived(&spec, &render(&self.redacted(), Fields::Possible)?, &mut derived);
            self.masked.extend(derived);
        }
        Ok(spec)
    }

    fn find_derived(&self, real: &Value, redacted: &Value, derived: &mut Vec<String>) {
        match real {
            _ if real == redacted => {}
            Value::Array(items) => (items.iter().enumerate())
                .for_each(|(at, item)| self.find_derived(item, &redacted[at], derived)),
            Value::Object(fields) => {
                fields.iter().for_each(|(key, it)| self.find_derived(it, &redacted[key], derived));
            }
            Value::String(text) => {
                let (text, open) = (self.mask(text), redacted.as_str().unwrap_or_default());
                let (whole, between) = (difference(&text, open), difference(open, &text));
                let parts = without_literals(whole, between).into_iter().chain([whole]);
                let pieces = parts.flat_map(|it| it.split(MASK)).map(str::trim);
                let is_derived =
                    |piece: &&str| piece.len() >= DISTINCTIVE_BYTES && !open.contains(piece);
                derived.extend(pieces.filter(is_derived).map(String::from));
            }
            _ => {}
        }
    }

    /// An output for a runner, which is to mask it if it is sensitive.
    pub fn reveal(&mut self, output: Output) -> (String, Value) {
        if output.sensitive {
            self.hide(output.value);
        }
        (output.key.to_owned(), output.value.clone())
    }

    pub(super) fn object(&mut self, path: &[&str]) -> &mut JsonMap {
        let value = path.iter().fold(&mut self.values, |value, key| &mut value[*key]);
        if !value.is_object() {
            *value = json!({});
        }
        value.as_object_mut().expect("it was just made an object")
    }

    pub(super) fn put<'a>(&mut self, path: &[&str], outputs: impl IntoIterator<Item = Output<'a>>) {
        self.object(path);
        for Output { key, value, sensitive } in outputs {
            self.object(path).insert(key.to_owned(), value.clone());
            if sensitive {
                self.hide(value);
            }
        }
    }

    /// Adds what `ROOT.NAME.outputs.KEY`, or a shorter `path`, reads of `outputs`.
    pub(super) fn put_of(&mut self, path: &[&str], outputs: Option<&Outputs>) {
        let place = [path[0], path[1], "outputs"];
        match path.get(3) {
            Some(key) => self.put(&place, outputs.and_then(|outputs| outputs.get(key))),
            None => self.put(&place, outputs.into_iter().flat_map(Outputs::all)),
        }
    }

    pub(super) fn hide(&mut self, value: &Value) {
        match value {
            Value::String(text) if !text.is_empty() => drop(self.masked.insert(text.clone())),
            Value::Number(number) => drop(self.masked.insert(number.to_string())),
            Value::Array(items) => items.iter().for_each(|item| self.hide(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.hide(field)),
            _ => {}
        }
    }
}

/// The parts of `text` that stand where `redacted` has a mask.
fn without_literals<'a>(mut text: &'a str, redacted: &str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    for literal in redacted.split(MASK).filter(|it| !it.is_empty()) {
        let Some((part, rest)) = text.split_once(literal) else { break };
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

/// `text` without the start and the end that it shares with `other`.
fn difference<'a>(text: &'a str, other: &str) -> &'a str {
    let shared = |pair: &(char, char)| pair.0 == pair.1;
    let start: usize =
        text.chars().zip(other.chars()).take_while(shared).map(|it| it.0.len_utf8()).sum();
    let (text, other) = (&text[start..], &other[start..]);
    let ends = text.chars().rev().zip(other.chars().rev()).take_while(shared);
    &text[..text.len() - ends.map(|it| it.0.len_utf8()).sum::<usize>()]
}
