//! `params.yaml`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use windlass_spec::tree::{Content, Node, whole_number};
use windlass_spec::{JsonMap, kubernetes_yaml};

use crate::import::Field;

const TYPES: [&str; 6] = ["string", "integer", "number", "boolean", "array", "map"];
/// Keys that serve a form on a screen.
const DISPLAY: [&str; 4] = ["displayName", "group", "advanced", "hint"];

#[derive(Default)]
pub struct Parameters {
    declared: Vec<Value>,
    /// What templates see of an optional parameter whose declaration would refuse that as a default.
    pub unset: JsonMap,
    /// One for each of `declared`.
    triggers: Vec<Field>,
}

impl Parameters {
    pub(super) fn read(root: &Field) -> Self {
        let is_list = |key| matches!(root.peek(key), Some(Node { content: Content::List(_), .. }));
        if is_list("parameters") || root.peek("apiVersion").is_some() {
            root.get("groups").leave_out("it only arranges a form");
            return Self::of_list(&root.get("parameters"));
        }
        // Early packages have a map from names to declarations.
        let mut entries = root.entries();
        entries.retain(|(name, entry)| name != "parameters" || entry.is_given());
        Self::of_entries(entries)
    }

    pub(super) fn of_list(list: &Field) -> Self {
        let named = |item: Field| (item.get("name").required().text().unwrap_or_default(), item);
        Self::of_entries(list.items().into_iter().map(named).collect())
    }

    fn of_entries(named: Vec<(String, Field)>) -> Self {
        let mut parameters = Self::default();
        let mut display = BTreeMap::<_, Vec<_>>::new();
        for (name, entry) in named {
            if parameters.has(&name) {
                entry.refuse(format!("duplicate parameter `{name}`"));
            }
            parameters.add(name, &entry);
            for key in DISPLAY {
                display
                    .entry(key)
                    .or_default()
                    .extend([entry.get(key)].into_iter().filter(Field::is_given));
            }
        }
        // A large package has hundreds, which would bury the warnings that matter.
        for fields in display.values() {
            fields.iter().for_each(Field::ignore);
            match &fields[..] {
                [] => {}
                [only] => only.leave_out("it only serves a form"),
                [first, more @ ..] => first.warn(format!(
                    "left out, here and in {} more below: it only serves a form",
                    more.len()
                )),
            }
        }
        parameters
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.declared.iter().any(|parameter| parameter["name"] == name)
    }

    /// What an Instance gives a parameter, which is text whatever its type.
    pub(super) fn value(&self, name: &str, given: &Field) -> Option<Value> {
        let Some(declared) = self.declared.iter().find(|it| it["name"] == name) else {
            given.warn("left out: the package has no such parameter");
            return None;
        };
        match declared["type"].as_str()? {
            "string" if declared["enum"] == json!([]) => {
                Some(given.text().unwrap_or_default().into())
            }
            "string" => given.filled().map(Value::from),
            kind => value(given, if kind == "object" { "map" } else { kind }).filter(|it| it != ""),
        }
    }

    /// KUDO installs a package whose trigger names no plan, and rejects a change of that parameter.
    pub(super) fn declarations(&self, plans: &JsonMap) -> Vec<Value> {
        let mut all = self.declared.clone();
        for (declared, trigger) in all.iter_mut().zip(&self.triggers) {
            if let Some(plan) = trigger.filled().filter(|plan| !plans.contains_key(plan)) {
                trigger.warn(format!(
                    "the package has no plan `{plan}`, so the parameter is immutable"
                ));
                (declared["trigger"], declared["immutable"]) = (Value::Null, true.into());
            }
        }
        all
    }

    fn add(&mut self, name: String, entry: &Field) {
        let (written, options) = (entry.get("default"), entry.get("enum").items());
        // An OperatorVersion has the second name.
        let kind = match entry.get("type").choice(&TYPES).or(entry.get("value-type").choice(&TYPES))
        {
            Some("integer") if options.iter().chain([&written]).any(is_vast) => {
                entry.get("type").warn("left out, since a value is beyond 2^53: any text is taken");
                "string"
            }
            kind => kind.unwrap_or("string"),
        };
        let options: Vec<_> = options.iter().filter_map(|option| value(option, kind)).collect();
        // KUDO gives an array or a map that has no default the default null.
        let has_default = written.is_given() || matches!(kind, "array" | "map");
        let is_required = entry.get("required").boolean().unwrap_or(true) && !has_default;
        // To KUDO the empty text is no value, and so passes every type and enum.
        let mut default = value(&written, kind).filter(|value| value != "");
        match (&default, kind) {
            (Some(default), _) if !options.is_empty() && !options.contains(default) => {
                written.refuse("the default is not one of `enum`");
            }
            (Some(_), _) => {}
            (None, _) if is_required => written.warn(format!(
"`{name}` is required and has no default: give it with --param, or under the Resource's `params`"
)),
            (None, "string") if options.is_empty() => default = Some("".into()),
            (None, "array" | "map") => drop(self.unset.insert(name.clone(), Value::Null)),
            (None, _) => drop(self.unset.insert(name.clone(), "".into())),
        }
        let trigger = entry.get("trigger");
        let mut declared = json!({
            "name": name,
            "description": entry.get("description").filled(),
            "type": if kind == "map" { "object" } else { kind },
            "required": is_required.then_some(true),
            "enum": options,
            "immutable": entry.get("immutable").is_true().then_some(true),
            "trigger": trigger.filled(),
        });
        if let Some(default) = default {
            declared["default"] = default;
        }
        self.declared.push(declared);
        self.triggers.push(trigger);
    }
}

/// Whether it is an integer to KUDO, but too large for a manifest's.
fn is_vast(field: &Field) -> bool {
    let text = field.node().and_then(Node::text).unwrap_or_default();
    text.parse::<i64>().is_ok() && whole_number(text).is_none()
}

/// A default or an option, in the parameter's type.
fn value(field: &Field, kind: &str) -> Option<Value> {
    let node = field.node()?;
    field.ignore();
    let value = match (kind, node.text()) {
        (_, Some("")) => Some("".into()),
        ("array" | "map", text) => {
            let value = text.map_or_else(|| Some(as_kudo(node)), |yaml| kubernetes_yaml(yaml).ok());
            if value == Some(Value::Null) {
                return None;
            }
            value.filter(if kind == "map" { Value::is_object } else { Value::is_array })
        }
        (_, None) => None,
        ("integer", _) => return field.integer().map(Value::from),
        ("number", Some(text)) => {
            text.parse::<f64>().is_ok_and(f64::is_finite).then(|| text.into())
        }
        ("boolean", Some("1" | "t" | "T")) => Some(true.into()),
        ("boolean", Some("0" | "f" | "F")) => Some(false.into()),
        ("boolean", Some(text)) => kubernetes_yaml(text).ok().filter(Value::is_boolean),
        // Templates compare with "true", which is what KUDO makes of `True` and `yes`.
        (_, Some(text)) => {
            Some(as_kudo(node).as_bool().map_or(text.into(), |flag| flag.to_string().into()))
        }
    };
    if value.is_none() {
        field.refuse(format!("expected a value of the parameter's `type`, which is {kind}"));
    }
    value
}

fn as_kudo(node: &Node) -> Value {
    match &node.content {
        Content::Scalar { text, plain } => {
            let typed = plain.then(|| kubernetes_yaml(text).ok()).flatten();
            let is_typed =
                |value: &Value| value.is_boolean() || value.is_number() || node.is_null();
            typed.filter(is_typed).unwrap_or_else(|| (**text).into())
        }
        Content::List(items) => items.iter().map(as_kudo).collect(),
        Content::Map(entries) => entries.iter().map(|it| (&*it.key, as_kudo(&it.value))).collect(),
    }
}
