//! The types' JSON Schema, compiled into a form that is quick to walk.
//!
//! Beside the standard keywords it reads these of our own:
//! `x-role` (see [`Role`]), `x-template` (this field and all below may be templates),
//! `x-yaml` (the [`Dialect`] of this field and all below),
//! `x-alias` (another name of a field), `x-ignored` (keys that are dropped), `x-positive`
//! (a duration above zero), and `x-aliases` and `x-refused` (other words for an enum's values).

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use super::dialect::Dialect;
use super::tree::MAX_EXACT_INTEGER;
use crate::Kind;
use crate::template::Role;

#[derive(Debug, PartialEq)]
pub(crate) struct Shape {
    pub form: Form,
    pub role: Option<Role>,
    pub templated: bool,
    /// How the free-form values in it are read.
    pub dialect: Dialect,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Form {
    Any,
    Text,
    Boolean,
    Integer {
        min: i64,
        max: i64,
    },
    Duration {
        positive: bool,
    },
    Choice(Choice),
    /// With `or_one`, a lone scalar is taken too.
    List {
        item: Box<Shape>,
        or_one: bool,
    },
    Map(Box<Shape>),
    Record(Record),
    NameOr(Box<Shape>),
    /// A whole task, or else a hook that has neither `kind` nor `spec`.
    Hook {
        task: Box<Shape>,
        template: Box<Shape>,
    },
    /// Has the shape of the kind that is named beside it.
    TaskSpec,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Choice {
    pub words: Vec<String>,
    /// Other spellings, each with the word that it stands for.
    pub aliases: Vec<(String, String)>,
    /// Words that are refused, each with the reason.
    pub refused: Vec<(String, String)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Record {
    pub fields: Vec<Field>,
    pub ignored: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Field {
    pub name: String,
    pub alias: Option<String>,
    pub required: bool,
    pub shape: Shape,
}

impl Shape {
    /// The shape of everything inside a free-form value.
    pub(crate) const ANY: &'static Self =
        &Self { form: Form::Any, role: None, templated: true, dialect: Dialect::Windlass };

    pub(super) fn of<T: JsonSchema>() -> Self {
        Self::compile(T::json_schema(&mut generator()).as_value(), false, Dialect::Windlass)
    }

    pub(crate) fn of_kind(kind: Kind) -> &'static Self {
        static SHAPES: LazyLock<[Shape; Kind::ALL.len()]> = LazyLock::new(|| {
            Kind::ALL.map(|kind| {
                Shape::compile(kind.schema(&mut generator()).as_value(), false, Dialect::Windlass)
            })
        });
        &SHAPES[kind as usize]
    }

    /// The shape of an item, or of the value under `key`.
    pub(crate) fn child(&self, key: &str) -> &Self {
        match &self.form {
            Form::List { item, .. } | Form::Map(item) => item,
            Form::Record(Record { fields, .. }) => {
                let field = fields.iter().find(|field| field.name == key);
                field.map_or(Self::ANY, |field| &field.shape)
            }
            _ => Self::ANY,
        }
    }

    fn compile(schema: &Value, templated: bool, dialect: Dialect) -> Self {
        let dialect = Dialect::deserialize(&schema["x-yaml"]).unwrap_or(dialect);
        let templated = templated || schema["x-template"] == true;
        let role = Role::deserialize(&schema["x-role"]).ok();
        let child = |schema| Box::new(Self::compile(schema, templated, dialect));
        let options = || items(&schema["anyOf"]).filter(|option| option["type"] != "null");
        let is = |name: &str| schema["type"] == name || items(&schema["type"]).any(|t| t == name);
        let constants = items(&schema["oneOf"]).map(|option| &option["const"]);
        let words = strings(items(&schema["enum"]).chain(constants));
        let form = if let Some(last) = options().next_back() {
            if let [_, template, task] = options().collect::<Vec<_>>()[..] {
                let (task, template) = (child(task), child(template));
                Form::NameOr(Box::new(Self {
                    form: Form::Hook { task, template },
                    role,
                    templated,
                    dialect,
                }))
            } else if options().count() > 1 {
                Form::NameOr(child(last))
            } else {
                child(last).form
            }
        } else if schema["x-role"] == "task-spec" {
            Form::TaskSpec
        } else if schema["x-role"] == "duration" {
            Form::Duration { positive: schema["x-positive"] == true }
        } else if !words.is_empty() {
            let (aliases, refused) = (pairs(&schema["x-aliases"]), pairs(&schema["x-refused"]));
            Form::Choice(Choice { words, aliases, refused })
        } else if let Some(properties) = schema["properties"].as_object() {
            let field = |(name, property): (&String, &Value)| Field {
                name: name.clone(),
                alias: property["x-alias"].as_str().map(String::from),
                required: items(&schema["required"]).any(|required| required == name),
                shape: Self::compile(property, templated, dialect),
            };
            let fields = properties.iter().map(field).collect();
            Form::Record(Record { fields, ignored: strings(items(&schema["x-ignored"])) })
        } else if is("object") {
            Form::Map(child(&schema["additionalProperties"]))
        } else if is("array") {
            Form::List { item: child(&schema["items"]), or_one: is("string") || is("integer") }
        } else if is("integer") {
            let widest =
                if schema["format"] == "uint32" { u32::MAX.into() } else { MAX_EXACT_INTEGER };
            let min = schema["minimum"].as_i64().unwrap_or(-widest);
            Form::Integer { min, max: schema["maximum"].as_i64().unwrap_or(widest) }
        } else if is("boolean") {
            Form::Boolean
        } else if is("string") {
            Form::Text
        } else {
            Form::Any
        };
        Self { form, role, templated, dialect }
    }
}

/// Marks every field of an object's schema as one that may hold templates.
pub(crate) fn allow_templates(schema: &mut Schema) {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
        if let Some(property) = property.as_object_mut() {
            property.insert("x-template".into(), true.into());
        }
    }
}

fn generator() -> SchemaGenerator {
    SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator()
}

fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn strings<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<String> {
    values.filter_map(Value::as_str).map(String::from).collect()
}

fn pairs(map: &Value) -> Vec<(String, String)> {
    let entries = map.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}
