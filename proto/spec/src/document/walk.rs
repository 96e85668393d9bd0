//! One walk of a tree against a shape, which gives canonical JSON and every error.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::Value;

use super::dialect::{Dialect, ambiguity};
use super::shape::{Choice, Field, Form, Record, Shape};
use super::tree::{Content, Entry, Node, Spot, boolean, same_word, whole_number};
use super::unquoted::Deferred;
use crate::limits::PROBLEMS;
use crate::suggest::advice;
use crate::template::{Role, is_template};
use crate::{JsonMap, Kind, Position, Problem, format_duration, parse_duration};

/// A problem in an input whose name is not known here.
pub(super) struct Flaw {
    pub spot: Spot,
    pub field: String,
    pub message: String,
}

impl Flaw {
    pub(super) fn within(self, file: &str) -> Problem {
        let Self { spot: Spot { line, column }, field, message } = self;
        Problem { position: Some(Position { file: file.into(), line, column }), field, message }
    }
}

/// The canonical JSON of a tree. A message quotes keys and enum words, and no other value.
pub(super) fn canonical(node: &Node, shape: &Shape) -> Result<Value, Vec<Flaw>> {
    Walk { deferred: Deferred::of(node).fields, ..Walk::default() }.run(node, shape)
}

/// Gives what a template produced the type of its field. The message quotes nothing of it.
pub(crate) fn conform(value: &Value, shape: &Shape) -> Result<Value, String> {
    let walk = Walk { rendered: true, ..Walk::default() };
    walk.run(&Node::from_json(value), shape)
        .map_err(|flaws| flaws.into_iter().take(1).map(|flaw| flaw.message).collect())
}

#[derive(Default)]
struct Walk {
    path: String,
    flaws: Vec<Flaw>,
    /// The tree is a template's result: it holds no templates, and may hold secrets.
    rendered: bool,
    /// See [`Deferred`].
    deferred: HashSet<String>,
}

impl Walk {
    fn run(mut self, node: &Node, shape: &Shape) -> Result<Value, Vec<Flaw>> {
        let value = self.value(node, shape);
        if self.flaws.is_empty() { Ok(value) } else { Err(self.flaws) }
    }

    fn value(&mut self, node: &Node, shape: &Shape) -> Value {
        match (&shape.form, &node.content) {
            _ if self.flaws.len() > PROBLEMS => Value::Null,
            (Form::Any, _) => self.free_form(node, shape.dialect),
            (Form::NameOr(whole), Content::Map(_)) => self.value(node, whole),
            (Form::Hook { task, template }, _) => {
                let is_task = node.field("kind").or(node.field("spec")).is_some();
                self.value(node, if is_task { task } else { template })
            }
            (Form::Record(record), _) if node.is_null() => self.record(node, &[], record),
            (_, Content::Scalar { text, .. }) => match self.scalar(node, text, shape) {
                Ok(value) => value,
                Err(message) => self.refuse(node.spot, message),
            },
            (Form::List { item, .. }, Content::List(nodes)) => {
                let each = |(index, node)| self.at(index, |walk| walk.value(node, item));
                nodes.iter().enumerate().map(each).collect()
            }
            (Form::Map(item), Content::Map(entries)) => {
                let pairs = entries.iter().map(|Entry { key, value, .. }| {
                    (&**key, self.under(key, |walk| walk.value(value, item)))
                });
                pairs.collect()
            }
            (Form::Record(record), Content::Map(entries)) => self.record(node, entries, record),
            (form, Content::List(_)) => self.refuse(node.spot, expected(form) + ", not a list"),
            (form, Content::Map(_)) => self.refuse(node.spot, expected(form) + ", not a map"),
        }
    }

    fn free_form(&mut self, node: &Node, dialect: Dialect) -> Value {
        match &node.content {
            Content::Scalar { text, .. } if self.deferred.contains(&self.path) => (**text).into(),
            Content::Scalar { text, plain: true } if dialect.is_ambiguous(text) => {
                self.refuse(node.spot, ambiguity(text))
            }
            Content::Scalar { .. } => node.free_form(dialect),
            Content::List(items) => (items.iter().enumerate())
                .map(|(at, item)| self.at(at, |walk| walk.free_form(item, dialect)))
                .collect(),
            Content::Map(entries) => (entries.iter())
                .map(|Entry { key, value, .. }| {
                    (&**key, self.under(key, |walk| walk.free_form(value, dialect)))
                })
                .collect(),
        }
    }

    fn scalar(&mut self, node: &Node, text: &str, shape: &Shape) -> Result<Value, String> {
        if shape.templated && !self.rendered && is_template(text) {
            return Ok(text.into());
        }
        let value = match &shape.form {
            Form::Text | Form::NameOr(_) => Some(text.into()),
            Form::List { .. } if shape.role == Some(Role::Command) => Some(text.into()),
            Form::List { item, or_one: true } => Some(vec![self.value(node, item)].into()),
            Form::Boolean => boolean(text).map(Value::from),
            Form::Integer { min, max } => {
                whole_number(text).filter(|whole| (min..=max).contains(&whole)).map(Value::from)
            }
            Form::Duration { positive } => {
                let duration = parse_duration(text)?;
                (!(*positive && duration.is_zero())).then(|| format_duration(duration).into())
            }
            Form::Choice(choice) => self.choose(text, choice)?.map(Value::from),
            _ => None,
        };
        value.ok_or_else(|| expected(&shape.form))
    }

    fn choose<'a>(&self, text: &str, choice: &'a Choice) -> Result<Option<&'a str>, String> {
        let find = |pairs: &'a [(String, String)]| {
            pairs.iter().find(|(word, _)| same_word(word, text)).map(|(_, meaning)| meaning)
        };
        if let Some(reason) = find(&choice.refused) {
            return Err(reason.clone());
        }
        match choice.words.iter().find(|word| same_word(word, text)).or(find(&choice.aliases)) {
            None if !self.rendered => {
                let noun = if self.path.ends_with(".kind") { "kind" } else { "value" };
                Err(format!("unknown {noun} `{text}`{}", advice(text, &choice.words)))
            }
            word => Ok(word.map(String::as_str)),
        }
    }

    fn record(&mut self, node: &Node, entries: &[Entry], record: &Record) -> Value {
        let mut map = JsonMap::new();
        // A field that was misspelt is not reported again as missing.
        let mut meant = Vec::new();
        let mut given = Vec::new();
        for Entry { key, spot, value, merged } in entries {
            let named = |field: &&Field| {
                same_word(&field.name, key) || field.alias.iter().any(|alias| same_word(alias, key))
            };
            let Some(field) = record.fields.iter().find(named) else {
                let ignored = record.ignored.iter().any(|ignored| same_word(ignored, key));
                if !ignored && self.flaws.len() <= PROBLEMS {
                    let names = || record.fields.iter().map(|field| &field.name);
                    meant.extend(crate::nearest(key, names()));
                    let message = format!("unknown key `{key}`{}", advice(key, names()));
                    self.under(key, |walk| walk.refuse(*spot, message));
                }
                continue;
            };
            let overridden = *merged && given.contains(&&field.name);
            given.push(&field.name);
            if overridden || value.is_null() {
                continue;
            }
            let value = self.under(&field.name, |walk| match &field.shape.form {
                _ if map.contains_key(&field.name) => {
                    walk.refuse(*spot, format!("duplicate key: `{key}` is another spelling of it"))
                }
                Form::TaskSpec => match task_kind(node) {
                    Some(kind) => walk.value(value, Shape::of_kind(kind)),
                    None => Value::Null,
                },
                _ => walk.value(value, &field.shape),
            });
            map.insert(field.name.clone(), value);
        }
        for Field { name, required, shape, .. } in &record.fields {
            if map.contains_key(name) || meant.contains(&name.as_str()) {
                continue;
            }
            if *required {
                let message = format!("missing; {}", expected(&shape.form));
                self.under(name, |walk| walk.refuse(node.spot, message));
            } else if matches!(shape.form, Form::TaskSpec)
                && let Some(kind) = task_kind(node)
            {
                let empty =
                    Node { spot: node.spot, content: Content::Map([].into()), is_anchor: false };
                self.under(name, |walk| walk.value(&empty, Shape::of_kind(kind)));
            }
        }
        map.into()
    }

    fn under(&mut self, key: &str, visit: impl FnOnce(&mut Self) -> Value) -> Value {
        let dot = if self.path.is_empty() { "" } else { "." };
        self.below(|path| path.extend([dot, key]), visit)
    }

    fn at(&mut self, index: usize, visit: impl FnOnce(&mut Self) -> Value) -> Value {
        // Writing to a string cannot fail.
        self.below(|path| _ = write!(path, "[{index}]"), visit)
    }

    fn below(
        &mut self,
        extend: impl FnOnce(&mut String),
        visit: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let length = self.path.len();
        extend(&mut self.path);
        let value = visit(self);
        self.path.truncate(length);
        value
    }

    fn refuse(&mut self, spot: Spot, message: String) -> Value {
        self.flaws.push(Flaw { spot, field: self.path.clone(), message });
        Value::Null
    }
}

fn task_kind(task: &Node) -> Option<Kind> {
    let word = task.field("kind")?.value.text()?;
    Kind::ALL.into_iter().find(|kind| same_word(kind.facts().name, word))
}

fn expected(form: &Form) -> String {
    let what = match form {
        Form::Any => "a value",
        Form::Text => "text",
        Form::Boolean => "true or false",
        Form::Integer { min, max } => &format!("a whole number from {min} to {max}"),
        Form::Duration { positive: true } => "a duration above zero, such as 90s",
        Form::Duration { positive: false } => "a duration such as 90s",
        Form::Choice(choice) => &format!("one of {}", choice.words.join(", ")),
        Form::List { .. } => "a list",
        Form::Map(_) | Form::Record(_) | Form::TaskSpec => "a map of keys and values",
        Form::NameOr(_) | Form::Hook { .. } => "a task's name or a whole task",
    };
    format!("expected {what}")
}
