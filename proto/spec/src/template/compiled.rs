//! A spec with its templates compiled, each in the way that its field calls for.

use std::sync::Arc;

use serde_json::Value;

use super::jinja::{Scope, Template};
use super::reads::Read;
use super::{Fields, Role, TemplateError, is_template, root_in_braces, words};
use crate::FieldError;
use crate::document::conform;
use crate::document::shape::{Form, Shape};
use crate::limits::RENDERED_BYTES;

/// How many lookups one spec may make in place. Each takes time in proportion to its value.
const LOOKUPS: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum CompiledSpec {
    Fixed(Value),
    Text(Arc<Template>),
    Url(Arc<Template>),
    /// Its result is given the field's type.
    Typed(Arc<Template>, &'static Shape),
    List(Vec<CompiledSpec>),
    /// The words of a command, where a block that prints nothing is no word.
    Words(Vec<CompiledSpec>),
    /// A command that is one expression, which gives a list of words or one word.
    WholeCommand(Arc<Template>),
    Map(Vec<(String, CompiledSpec)>),
    /// Its result must suit the role.
    Settled(Box<CompiledSpec>, Role),
}

/// Gathers what the templates of one spec read, and what is wrong with them.
#[derive(Default)]
pub(super) struct Compiler {
    pub reads: Vec<(String, Read)>,
    pub errors: Vec<FieldError>,
    /// The first field whose template does more than look values up, or that exceeds [`LOOKUPS`].
    pub costly_field: Option<String>,
    lookups: usize,
}

impl Compiler {
    pub(super) fn compile(
        &mut self,
        value: &Value,
        shape: &'static Shape,
        field: &str,
    ) -> CompiledSpec {
        self.try_compile(value, shape, field).unwrap_or_else(|message| {
            self.errors.push(FieldError::new(field, message));
            CompiledSpec::Fixed(Value::Null)
        })
    }

    pub(super) fn template(&mut self, source: &str, field: &str) -> Result<Arc<Template>, String> {
        let template = Template::compile(source)?;
        self.lookups += template.lookups.unwrap_or(LOOKUPS + 1);
        if self.lookups > LOOKUPS && self.costly_field.is_none() {
            self.costly_field = Some(field.to_owned());
        }
        self.reads.extend(template.reads.iter().map(|read| (field.to_owned(), read.clone())));
        Ok(template)
    }

    fn try_compile(
        &mut self,
        value: &Value,
        shape: &'static Shape,
        field: &str,
    ) -> Result<CompiledSpec, String> {
        let errors = self.errors.len();
        let compiled = match (value, shape.role) {
            (Value::String(script), Some(Role::Script)) => {
                refuse_template_in_script(script)?;
                CompiledSpec::Fixed(value.clone())
            }
            (Value::String(command), Some(Role::Command)) => self.command(command, field)?,
            (Value::String(text), role) if is_template(text) => {
                let template = self.template(text, field)?;
                match (role, &shape.form) {
                    (Some(Role::Url | Role::ProbeUrl), _) => CompiledSpec::Url(template),
                    (_, Form::Text) => CompiledSpec::Text(template),
                    _ => CompiledSpec::Typed(template, shape),
                }
            }
            (Value::Array(items), role) => {
                let item = |(index, item)| {
                    self.compile(item, shape.child(""), &format!("{field}[{index}]"))
                };
                let items = items.iter().enumerate().map(item).collect();
                if role == Some(Role::Command) {
                    CompiledSpec::Words(items)
                } else {
                    CompiledSpec::List(items)
                }
            }
            (Value::Object(map), role) => {
                let entry = |(key, value): (&String, _)| {
                    let field =
                        if field.is_empty() { key.clone() } else { format!("{field}.{key}") };
                    if let Some(Err(message)) = role.map(|role| role.check_key(key)) {
                        self.errors.push(FieldError::new(&field, message));
                    }
                    (key.clone(), self.compile(value, shape.child(key), &field))
                };
                CompiledSpec::Map(map.iter().map(entry).collect())
            }
            _ => CompiledSpec::Fixed(value.clone()),
        };
        Ok(match (compiled.fixed(), shape.role.filter(|_| self.errors.len() == errors)) {
            (Some(mut value), Some(role)) => {
                role.settle(&mut value)?;
                CompiledSpec::Fixed(value)
            }
            (Some(value), None) => CompiledSpec::Fixed(value),
            (None, Some(role)) => CompiledSpec::Settled(Box::new(compiled), role),
            (None, None) => compiled,
        })
    }

    fn command(&mut self, command: &str, field: &str) -> Result<CompiledSpec, String> {
        let trimmed = command.trim();
        if trimmed.starts_with("{{") && words::tag_length(trimmed) == Some(trimmed.len()) {
            return self.template(trimmed, field).map(CompiledSpec::WholeCommand);
        }
        let word = |word: String| {
            if !is_template(&word) {
                return Ok(CompiledSpec::Fixed(word.into()));
            }
            self.template(&word, field).map(CompiledSpec::Text).map_err(|message| {
                if word.contains("{%") && Template::compile(command).is_ok() {
                    return "a command is split into words first, so a `{% %}` block must end in \
                            the word where it starts"
                        .into();
                }
                message
            })
        };
        words::split(command)?
            .into_iter()
            .map(word)
            .collect::<Result<_, _>>()
            .map(CompiledSpec::Words)
    }
}

fn refuse_template_in_script(script: &str) -> Result<(), String> {
    let Some(root) = root_in_braces(script) else {
        return Ok(());
    };
    Err(format!(
        "a script is not a template, so `{{{{ {root}... }}}}` would not be replaced: \
         set a variable to it under `env`, and use \"$NAME\" in the script"
    ))
}

impl CompiledSpec {
    /// Its value, if it holds no template.
    fn fixed(&self) -> Option<Value> {
        match self {
            Self::Fixed(value) => Some(value.clone()),
            Self::List(items) | Self::Words(items) => items.iter().map(Self::fixed).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, compiled)| Some((key, compiled.fixed()?))).collect()
            }
            _ => None,
        }
    }

    /// `room` is how many more bytes templates may produce. An error's field is relative.
    pub(super) fn fill(
        &self,
        scope: &Scope,
        fields: Fields,
        room: &mut usize,
    ) -> Result<Value, TemplateError> {
        let here = |message: String| TemplateError { field: String::new(), message };
        let produced = match self {
            Self::Fixed(value) => return Ok(value.clone()),
            Self::List(items) | Self::Words(items) => {
                let mut values = Vec::with_capacity(items.len());
                for (index, item) in items.iter().enumerate() {
                    let value = item.fill(scope, fields, room).map_err(|error| match self {
                        Self::List(_) => error.below(&format!("[{index}]")),
                        _ => error,
                    })?;
                    let optional = matches!((self, item), (Self::Words(_), Self::Text(word)) if word.is_block());
                    if !(optional && value == "") {
                        values.push(value);
                    }
                }
                return Ok(values.into());
            }
            Self::Map(entries) => {
                let filled = entries.iter().map(|(key, compiled)| {
                    match compiled.fill(scope, fields, room) {
                        Ok(value) => Ok((key, value)),
                        Err(error) => Err(error.below(key)),
                    }
                });
                return filled.collect();
            }
            Self::Settled(compiled, role) => {
                let mut value = compiled.fill(scope, fields, room)?;
                return match role.settle(&mut value) {
                    Err(message) if fields == Fields::All => Err(here(message.into())),
                    _ => Ok(value),
                };
            }
            Self::Text(template) => template.text(scope).map(Value::from),
            Self::Url(template) => template.url(scope).map(Value::from),
            Self::Typed(template, shape) => {
                template.value(scope).and_then(|value| match shape.form {
                    Form::Any => Ok(value),
                    _ => conform(&value, shape),
                })
            }
            Self::WholeCommand(template) => template.value(scope).map(|value| match value {
                Value::Array(words) => words.into_iter().map(super::jinja::into_text).collect(),
                word => vec![super::jinja::into_text(word)].into(),
            }),
        };
        let value = match fields {
            Fields::All => produced.map_err(here)?,
            Fields::Possible => produced.unwrap_or_default(),
        };
        let size = value.as_str().map_or_else(|| value.to_string().len(), str::len);
        *room = room.checked_sub(size).ok_or_else(|| {
            here(format!("templates produce more than the limit of {} MiB", RENDERED_BYTES >> 20))
        })?;
        Ok(value)
    }
}
