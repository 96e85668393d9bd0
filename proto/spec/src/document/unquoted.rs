//! Parameters whose value is a word such as `True` or `no`, without quotes. Its meaning depends on
//! the parameter's `type`, which a Blueprint that is not at hand may declare.

use std::collections::HashSet;

use serde_json::Value;

use super::dialect::{Dialect, ambiguity, is_boolean_word};
use super::tree::{Content, Node};
use crate::{BlueprintSpec, FieldError, ResourceDocument, ResourceSpec};

/// The fields of a document whose words are kept as text, for a `type` to convert.
#[derive(Default)]
pub(super) struct Deferred {
    pub fields: HashSet<String>,
    /// The keys in `params` among them.
    pub params: Vec<String>,
}

impl Deferred {
    pub(super) fn of(root: &Node) -> Self {
        let mut deferred = Self::default();
        let Some(spec) = child(root, "spec") else {
            return deferred;
        };
        let mut typed = HashSet::new();
        for (index, declaration) in items(child(spec, "parameters")).iter().enumerate() {
            if child(declaration, "type").is_none() {
                continue;
            }
            typed.extend(child(declaration, "name").and_then(Node::text));
            let field = |name: &str| format!("spec.parameters[{index}].{name}");
            if child(declaration, "default").is_some_and(is_word) {
                deferred.fields.insert(field("default"));
            }
            let options = items(child(declaration, "enum")).iter().enumerate();
            let words = options.filter(|(_, option)| is_word(option));
            deferred.fields.extend(words.map(|(at, _)| field(&format!("enum[{at}]"))));
        }
        if let Some(Content::Map(params)) = child(spec, "params").map(|it| &it.content) {
            let inherits = child(spec, "blueprint").is_some();
            for param in params.iter().filter(|param| is_word(&param.value)) {
                if inherits || typed.contains(&*param.key) {
                    deferred.fields.insert(format!("spec.params.{}", param.key));
                    deferred.params.push(param.key.to_string());
                }
            }
        }
        deferred
    }
}

fn child<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.field(key).map(|entry| &entry.value).filter(|value| !value.is_null())
}

fn items(list: Option<&Node>) -> &[Node] {
    match list.map(|it| &it.content) {
        Some(Content::List(items)) => items,
        _ => &[],
    }
}

fn is_word(node: &Node) -> bool {
    matches!(&node.content, Content::Scalar { text, plain: true } if is_boolean_word(text))
}

impl ResourceDocument {
    /// Sets a parameter to what was typed on a command line, where there are no quotes.
    pub fn override_param(&mut self, name: &str, text: &str) {
        // Repeating a value that the file has in quotes is not a change.
        if self.spec.params.get(name).is_some_and(|value| value == text) {
            return;
        }
        self.unquoted.retain(|other| other != name);
        let value = if is_boolean_word(text) {
            self.unquoted.push(name.into());
            text.into()
        } else {
            Dialect::Windlass.scalar(text)
        };
        self.spec.params.insert(name.into(), value);
    }

    /// Settles [`Self::unquoted`], given the Blueprint that the spec names. A parameter that has a
    /// `type` keeps its text.
    pub fn settle_unquoted(&mut self, blueprint: Option<&BlueprintSpec>) -> Vec<FieldError> {
        let has_type = |spec: &ResourceSpec, name: &str| {
            spec.parameters.iter().any(|it| it.name == name && it.value_type.is_some())
        };
        let mut errors = Vec::new();
        for name in std::mem::take(&mut self.unquoted) {
            if has_type(&self.spec, &name)
                || blueprint.is_some_and(|it| has_type(&it.content, &name))
            {
                continue;
            }
            match self.spec.params.get_mut(&name) {
                Some(Value::String(text)) if Dialect::Windlass.is_ambiguous(text) => {
                    let message = ambiguity(text) + " in the file, or give the parameter a `type`";
                    errors.push(FieldError::new(format!("spec.params.{name}"), message));
                }
                Some(value) => {
                    *value = Dialect::Windlass.scalar(value.as_str().unwrap_or_default())
                }
                None => {}
            }
        }
        errors
    }
}
