//! What templates see. A context holds only what its templates name, so that building it costs
//! what they touch, and a secret reaches only the attempt that uses it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use serde_json::{Value, json};
use windlass_spec::{JsonMap, Metadata, Reference, nearest};

use super::{
    Inputs, MASK, OutputTable, Spec,
    outputs::{Output, Outputs},
};
use crate::{Name, Uid, fleet::Secret};

/// A shorter text is masked only in a task that was given it, since others hold it by chance.
pub(crate) const DISTINCTIVE_BYTES: usize = 4;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Context {
    pub values: Value,
    /// The secrets and sensitive outputs among the values.
    pub masked: BTreeSet<String>,
}

/// All that a context may be drawn from.
pub(crate) struct Sources<'a> {
    pub uid: Uid,
    pub metadata: &'a Metadata,
    pub spec: &'a Spec,
    pub inputs: &'a Inputs,
    pub outputs: &'a OutputTable,
    pub secrets: &'a BTreeMap<Name, Secret>,
    pub run: &'a Value,
}

/// Whether `spelled` names `name`: in a template `_` may stand for `-`.
pub(crate) fn spells(spelled: &str, name: &str) -> bool {
    spelled.len() == name.len()
        && spelled.bytes().zip(name.bytes()).all(|(a, b)| a == b || (a, b) == (b'_', b'-'))
}

/// The first name that `spelled` may stand for. All of them lie between it and `spelled`, as `-`
/// sorts before `_`.
fn first_spelling(spelled: &str) -> String {
    spelled.replace('_', "-")
}

/// The Secret that a template calls `spelled`.
pub(crate) fn find_secret<'a>(
    secrets: &'a BTreeMap<Name, Secret>,
    namespace: &str,
    spelled: &str,
) -> Option<&'a Secret> {
    let range = Name::new(namespace, &first_spelling(spelled))..=Name::new(namespace, spelled);
    secrets
        .range(range)
        .rev()
        .find(|(name, _)| spells(spelled, &name.name))
        .map(|(_, secret)| secret)
}

/// `context`, with the Secrets that `references` read.
pub(super) fn secret_context(
    mut context: Context,
    references: &[Reference],
    secrets: &BTreeMap<Name, Secret>,
    namespace: &str,
) -> Result<Context, String> {
    for Reference(path) in references.iter().filter(|reference| super::is_secret(reference)) {
        let [root, name, key @ ..] = &path[..] else {
            continue;
        };
        let secret = find_secret(secrets, namespace, name).ok_or_else(|| {
            format!("there is no Secret `{name}` in namespace `{namespace}`; apply it, then retry")
        })?;
        context.object(&[root, name]);
        let exact = key.first().filter(|key| secret.data.contains_key(*key));
        for (stored, value) in &secret.data {
            if key.first().is_none_or(|key| key == stored || exact.is_none() && spells(key, stored))
            {
                let value = Value::from(value.as_str());
                context.hide(&value);
                context.object(&[root, name]).insert(key.first().unwrap_or(stored).clone(), value);
            }
        }
    }
    Ok(context)
}

impl OutputTable {
    /// `cause`, with what there is instead if it is that an output among `references` is undefined.
    /// A template cannot tell, since its context holds only what it names.
    pub(crate) fn advise(&self, cause: String, references: &[Reference]) -> String {
        let missing = references.iter().find_map(|Reference(path)| match &path[..] {
            [root, key] if root == "outputs" => {
                cause.ends_with(&format!("`outputs.{key}` is undefined")).then_some(key)
            }
            _ => None,
        });
        let Some(missing) = missing else {
            return cause;
        };
        let keys: Vec<&str> = self.all().map(|output| output.key).collect();
        match nearest(missing, keys.iter().copied()) {
            Some(key) => format!("{cause}; did you mean `{key}`?"),
            None if keys.is_empty() => format!("{cause}; no task has given an output yet"),
            None if keys.len() > 20 => cause,
            None => format!("{cause}; the outputs so far are {}", keys.join(", ")),
        }
    }
}

impl Sources<'_> {
    /// The context for templates that read `references`. Fails only for a missing Secret: any
    /// other missing name is left for the template to complain of, or to default.
    pub fn context(&self, references: &[Reference]) -> Result<Context, String> {
        let mut context = Context { values: json!({}), masked: BTreeSet::new() };
        for Reference(path) in references {
            let path: Vec<&str> = path.iter().map(String::as_str).collect();
            self.add(&path, &mut context);
        }
        secret_context(context, references, self.secrets, &self.metadata.namespace)
    }

    fn add(&self, path: &[&str], context: &mut Context) {
        let params = &self.spec.resolved.params;
        match *path {
            ["params"] => context.values["params"] = Value::Object(params.clone()),
            ["params", key, ..] => {
                let value = params.get(key).map(|value| (key.to_owned(), value.clone()));
                context.object(&["params"]).extend(value);
            }
            ["outputs"] => context.put(&["outputs"], self.outputs.all()),
            ["outputs", key, ..] => context.put(&["outputs"], self.outputs.get(key)),
            ["tasks"] => {
                context.object(&["tasks"]);
                for (task, (_, outputs)) in self.outputs.by_task() {
                    context.put(&["tasks", task, "outputs"], outputs.all());
                }
            }
            ["tasks", task, ..] => {
                let (tasks, first) = (self.outputs.by_task(), first_spelling(task));
                let mut near =
                    tasks.range::<str, _>((Bound::Included(&*first), Bound::Included(task)));
                let found = near.rfind(|(name, _)| spells(task, name));
                context.put_of(path, found.map(|(_, (_, outputs))| &**outputs));
            }
            ["deps"] => {
                context.object(&["deps"]);
                for (name, outputs) in &self.inputs.deps {
                    context.put(&["deps", name, "outputs"], outputs.all());
                }
            }
            ["deps", spelled, ..] => {
                let name = self.spec.dependency(spelled);
                context.put_of(path, name.and_then(|name| self.inputs.deps.get(name)));
            }
            ["resource", ..] => {
                let Metadata { name, namespace, labels, annotations } = self.metadata;
                context.values["resource"] = json!({
                    "name": name,
                    "namespace": namespace,
                    "labels": labels,
                    "annotations": annotations,
                    "generation": self.spec.generation,
                    "uid": self.uid.to_string(),
                });
            }
            ["run", ..] => context.values["run"] = self.run.clone(),
            _ => {}
        }
    }
}

impl Context {
    /// `text`, with no sensitive value left in it.
    fn mask(&self, text: &str) -> String {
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

    /// Renders a spec for a runner, and marks as sensitive what its templates have made of sensitive
    /// values. That is whatever comes out otherwise without them.
    pub fn render<E>(&mut self, render: impl Fn(&Value) -> Result<Value, E>) -> Result<Value, E> {
        let spec = render(&self.values)?;
        if !self.masked.is_empty()
            && let Ok(redacted) = render(&self.redacted())
        {
            let mut derived = Vec::new();
            self.find_derived(&spec, &redacted, &mut derived);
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
                let pieces = difference(&text, open).split(MASK).map(str::trim);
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

    fn object(&mut self, path: &[&str]) -> &mut JsonMap {
        let value = path.iter().fold(&mut self.values, |value, key| &mut value[*key]);
        if !value.is_object() {
            *value = json!({});
        }
        value.as_object_mut().expect("it was just made an object")
    }

    fn put<'a>(&mut self, path: &[&str], outputs: impl IntoIterator<Item = Output<'a>>) {
        self.object(path);
        for Output { key, value, sensitive } in outputs {
            self.object(path).insert(key.to_owned(), value.clone());
            if sensitive {
                self.hide(value);
            }
        }
    }

    /// Adds what `ROOT.NAME.outputs.KEY`, or a shorter `path`, reads of `outputs`.
    fn put_of(&mut self, path: &[&str], outputs: Option<&Outputs>) {
        let place = [path[0], path[1], "outputs"];
        match path.get(3) {
            Some(key) => self.put(&place, outputs.and_then(|outputs| outputs.get(key))),
            None => self.put(&place, outputs.into_iter().flat_map(Outputs::all)),
        }
    }

    fn hide(&mut self, value: &Value) {
        match value {
            Value::String(text) if !text.is_empty() => drop(self.masked.insert(text.clone())),
            Value::Number(number) => drop(self.masked.insert(number.to_string())),
            Value::Array(items) => items.iter().for_each(|item| self.hide(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.hide(field)),
            _ => {}
        }
    }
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
