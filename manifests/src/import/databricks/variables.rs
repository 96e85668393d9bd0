//! A bundle's `${…}` substitutions. Its variables become a resource's `params`.

use std::{cell::RefCell, collections::BTreeMap, env};

use serde_json::Value;
use windlass_spec::{
    JsonMap, Labels,
    limits::{DOCUMENT_BYTES, DOCUMENT_DEPTH},
    tree::Dialect,
};

use super::bundle::Bundle;
use crate::import::{
    Field,
    notes::did_you_mean,
    placeholders::{self, Delimiters},
    term::{Piece, Term, member},
};
use crate::{Files, Place};

pub const SHORT_NAME: &str = "workspace.current_user.short_name";
const REFERENCE: [Delimiters; 1] = [("${", "}")];

pub struct Variables<'a> {
    bundle: &'a Bundle,
    given: &'a Labels,
    reads_environment: bool,
    /// Each variable's declaration, and the field that has its value for the target.
    declared: BTreeMap<String, (Field, Field)>,
    /// `None` while a variable is being worked out.
    known: RefCell<BTreeMap<String, Option<Value>>>,
    used: RefCell<JsonMap>,
}

impl<'a> Variables<'a> {
    pub fn new(bundle: &'a Bundle, options: &'a Files) -> Self {
        let (given, reads_environment) = (&options.params, options.place == Place::Machine);
        let mut declared = BTreeMap::new();
        for (name, variable) in bundle.files.iter().flat_map(|file| file.get("variables").entries())
        {
            if !variable.is_map() {
                variable.ignore();
                declared.insert(name, (variable.clone(), variable));
                continue;
            }
            for key in ["description", "type", "default", "lookup"] {
                variable.get(key).ignore();
            }
            declared.insert(name, (variable.clone(), variable.get("default")));
        }
        let layers = bundle.target.iter().flat_map(|target| &target.layers);
        for (name, setting) in layers.flat_map(|layer| layer.get("variables").entries()) {
            setting.ignore();
            let is_declaration =
                ["default", "lookup"].iter().any(|key| setting.peek(key).is_some());
            match declared.get_mut(&name) {
                Some(known) if is_declaration => *known = (setting.clone(), setting.get("default")),
                Some((_, value)) => *value = setting,
                None => setting.refuse("no such variable is declared under `variables`"),
            }
        }
        let overrides = bundle.target.iter().flat_map(|target| &target.overrides);
        for (name, setting) in overrides.flat_map(Field::entries) {
            match declared.get_mut(&name) {
                Some((_, value)) => *value = setting,
                None => setting.leave_out("the bundle declares no such variable"),
            }
        }
        // One with a dot stands for a reference. The others may be meant for another document.
        for name in given.keys().filter(|it| !declared.contains_key(*it) && !it.contains('.')) {
            let near = did_you_mean(name, declared.keys());
            bundle.files[0].get("variables").remark(format!(
                "--param gives `{name}`, which is not declared{}",
                near.unwrap_or_default()
            ));
        }
        Self {
            bundle,
            given,
            reads_environment,
            declared,
            known: RefCell::default(),
            used: RefCell::default(),
        }
    }

    /// The short name of the user who deploys the bundle.
    pub fn developer(&self) -> Option<&str> {
        self.given.get(SHORT_NAME).or(self.bundle.deployment.developer.as_ref()).map(String::as_str)
    }

    /// The variables that templates have named since the last call.
    pub fn take_used(&self) -> JsonMap {
        self.used.take()
    }

    /// A field's value for a task's spec, where a variable is read from `params`.
    pub fn template(&self, field: &Field) -> Value {
        let split = &mut |text: String| {
            let pieces = references(&text).into_iter().map(|piece| match piece {
                Piece::Expression(path) => self.piece(&path, field),
                text => text,
            });
            pieces.collect()
        };
        Term::with(field.value_in(Dialect::Go), split).template
    }

    /// A field's value with everything substituted.
    pub fn value(&self, field: &Field) -> Value {
        self.substitute(field.value_in(Dialect::Go), field)
    }

    fn piece(&self, path: &str, at: &Field) -> Piece {
        let value = self.resolve(path, at).unwrap_or_default();
        let Some((name, deeper)) = variable_path(path) else {
            return Piece::Text(text_of(&value));
        };
        self.used.borrow_mut().insert(name.into(), self.variable(name, at).unwrap_or_default());
        Piece::Expression(deeper.iter().fold(member("params", name), |it, key| {
            key.parse::<usize>().map_or_else(|_| member(&it, key), |index| format!("{it}[{index}]"))
        }))
    }

    fn substitute(&self, value: Value, at: &Field) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(|it| self.substitute(it, at)).collect(),
            Value::Object(map) => {
                map.into_iter().map(|(key, it)| (key, self.substitute(it, at))).collect()
            }
            Value::String(text) => match &references(&text)[..] {
                [Piece::Expression(path)] => self.resolve(path, at).unwrap_or_default(),
                pieces => (pieces.iter())
                    .map(|piece| match piece {
                        Piece::Text(text) => text.clone(),
                        Piece::Expression(path) => {
                            text_of(&self.resolve(path, at).unwrap_or_default())
                        }
                    })
                    .collect::<String>()
                    .into(),
            },
            other => other,
        }
    }

    fn resolve(&self, path: &str, at: &Field) -> Option<Value> {
        let target = self.bundle.target.as_ref().map_or("default", |target| &target.name);
        let found = match (path, variable_path(path)) {
            ("bundle.name", _) => self.bundle.name.clone().map(Value::from),
            ("bundle.target" | "bundle.environment", _) => Some(target.into()),
            (_, Some((name, deeper))) => {
                let whole = self.variable(name, at)?;
                whole
                    .pointer(&deeper.iter().flat_map(|key| ["/", key]).collect::<String>())
                    .cloned()
            }
            (SHORT_NAME, _) => self.developer().map(Value::from),
            _ => self.given.get(path).map(|text| text.as_str().into()),
        };
        if found.is_none() {
            let advice = match path.starts_with("var.") || path == "bundle.name" {
                true => String::new(),
                false => format!(": write it out, or give --param {path}=VALUE"),
            };
            at.refuse(format!("`${{{path}}}` has no value here{advice}"));
        }
        found
    }

    fn variable(&self, name: &str, at: &Field) -> Option<Value> {
        let Some((declaration, written)) = self.declared.get(name) else {
            let advice = did_you_mean(name, self.declared.keys()).unwrap_or_default();
            at.refuse(format!("no variable `{name}` is declared{advice}"));
            return None;
        };
        if let Some(known) = self.known.borrow().get(name) {
            if known.is_none() {
                declaration.refuse(format!("`{name}` is defined by itself"));
            }
            return known.clone();
        }
        if self.known.borrow().values().filter(|it| it.is_none()).count() >= DOCUMENT_DEPTH {
            declaration
                .refuse(format!("variables refer to each other over {DOCUMENT_DEPTH} levels deep"));
            return None;
        }
        self.known.borrow_mut().insert(name.into(), None);
        let of_environment =
            || env::var(format!("BUNDLE_VAR_{name}")).ok().filter(|_| self.reads_environment);
        let given = self.given.get(name).cloned().or_else(of_environment);
        let mut value =
            given.map_or_else(|| self.value(written), |text| Dialect::Windlass.scalar(&text));
        if value.is_null() && !written.is_given() {
            let cause =
                declaration.peek("lookup").map_or("it has no value", |_| "nothing is looked up");
            declaration.refuse(format!("{cause}: give one with --param {name}=VALUE"));
        } else if value.to_string().len() > DOCUMENT_BYTES {
            declaration.refuse(format!("it grows over the limit of {} MiB", DOCUMENT_BYTES >> 20));
            value = Value::Null;
        }
        self.known.borrow_mut().insert(name.into(), Some(value.clone()));
        Some(value)
    }
}

/// Text, and the paths that stand in `${…}`. A shell's `${HOME}` has no dot, and stays text.
fn references(text: &str) -> Vec<Piece> {
    let is_path = |inside: &str| {
        inside.contains('.')
            && placeholders::path(&inside.replace('[', ".").replace(']', "")).is_some()
    };
    let mut pieces =
        placeholders::split(text, &REFERENCE, |_, inside| is_path(inside).then(|| inside.into()));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    pieces
}

/// The variable that `var.NAME.KEY[0]` names, and the way into its value.
fn variable_path(path: &str) -> Option<(&str, Vec<&str>)> {
    let mut parts = path.strip_prefix("var.")?.split(['.', '[', ']']).filter(|it| !it.is_empty());
    Some((parts.next()?, parts.collect()))
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
