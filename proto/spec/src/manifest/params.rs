//! Values of `params`, checked against their declarations.

use std::collections::HashMap;

use serde_json::{Number, Value};

use super::findings::{Findings, Place};
use super::names::check_title;
use super::resolve::Layer;
use super::{Parameter, ParameterType, ResourceSpec};
use crate::JsonMap;
use crate::document::tree::{boolean, whole_number};
use crate::limits::PARAMETER_DEPTH;
use crate::suggest::advice;
use crate::template::root_in_braces;

/// The declarations of all layers, in order, with defaults and enums in their declared types.
pub(super) fn declarations(layers: &[Layer], findings: &mut Findings) -> Vec<(Parameter, Place)> {
    let mut declared: Vec<(Parameter, Place)> = Vec::new();
    let mut seen = HashMap::new();
    for Layer { spec, place } in layers {
        for (index, parameter) in spec.parameters.iter().enumerate() {
            let place = place.item("parameters", index);
            let name = &parameter.name;
            findings.check(&place, "name", check_title(name));
            if let Some(inherited) = seen.insert(name, place.is_inherited()) {
                let message = if inherited && !place.is_inherited() {
                    format!(
                        "the Blueprint declares `{name}` already: give its value under `params`"
                    )
                } else {
                    format!("duplicate parameter `{name}`")
                };
                findings.add(&place.at("name"), message);
                continue;
            }
            let mut parameter = parameter.clone();
            for (index, option) in parameter.allowed.iter_mut().enumerate() {
                let typed = convert(option, parameter.value_type).map(|typed| *option = typed);
                findings.check(&place.item("enum", index), "", typed);
            }
            if let Some(default) = &parameter.default {
                let typed =
                    accept(default, &parameter).map(|typed| parameter.default = Some(typed));
                findings.check(&place, "default", typed);
            }
            declared.push((parameter, place));
        }
    }
    declared
}

/// The values that templates see. A value that is refused is kept, so that it is reported once.
pub(super) fn values(
    layers: &[Layer],
    declared: &[(Parameter, Place)],
    findings: &mut Findings,
) -> JsonMap {
    let by_name: HashMap<_, _> =
        declared.iter().map(|(parameter, _)| (&parameter.name, parameter)).collect();
    let defaults = by_name
        .values()
        .filter_map(|parameter| Some((parameter.name.clone(), parameter.default.clone()?)));
    let mut values: JsonMap = defaults.collect();
    // A Blueprint's own values are not undeclared merely because a Resource declares others.
    let mut closed = false;
    for Layer { spec, place } in layers {
        closed |= !spec.parameters.is_empty();
        for (name, value) in &spec.params {
            let typed = match by_name.get(name) {
                Some(_) if value.is_null() => continue,
                Some(parameter) => accept(value, parameter).map_err(|message| {
                    findings.add(&place.at("params").at(name), message);
                }),
                None if closed && !values.contains_key(name) => {
                    let names = declared.iter().map(|(parameter, _)| &parameter.name);
                    findings.add_with(&place.at("params").at(name), || {
                        format!("undeclared parameter `{name}`{}", advice(name, names))
                    });
                    Err(())
                }
                None => Err(()),
            };
            values.insert(name.clone(), typed.unwrap_or_else(|()| value.clone()));
        }
    }
    for (name, _) in values.iter().filter(|(_, value)| depth(value) > PARAMETER_DEPTH) {
        let message = format!("the value is nested more than {PARAMETER_DEPTH} levels deep");
        findings.add(&Place::new("spec.params", false).at(name), message);
    }
    values
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Refuses a value that looks like a template, which would never be rendered.
pub(super) fn refuse_templates(spec: &ResourceSpec, place: &Place, findings: &mut Findings) {
    let mut check = |value, place: &dyn Fn() -> Place| {
        if let Some(root) = template_root(value) {
            let message = format!(
                "a parameter is not a template, so `{{{{ {root}... }}}}` would not be replaced: \
                 write it in the field of the task that needs it"
            );
            findings.add(&place(), message);
        }
    };
    for (name, value) in &spec.params {
        check(value, &|| place.at("params").at(name));
    }
    for (index, parameter) in spec.parameters.iter().enumerate() {
        if let Some(default) = &parameter.default {
            check(default, &|| place.item("parameters", index).at("default"));
        }
    }
}

fn template_root(value: &Value) -> Option<&'static str> {
    match value {
        Value::String(text) => root_in_braces(text),
        Value::Array(items) => items.iter().find_map(template_root),
        Value::Object(map) => map.values().find_map(template_root),
        _ => None,
    }
}

pub(super) fn accept(value: &Value, parameter: &Parameter) -> Result<Value, String> {
    let value = convert(value, parameter.value_type)?;
    if parameter.allowed.is_empty() {
        return Ok(value);
    }
    // Without a declared type, `3` and `"3"` are the same choice.
    let same = |option: &&Value| {
        **option == value || text(option).is_some_and(|option| Some(option) == text(&value))
    };
    parameter.allowed.iter().find(same).cloned().ok_or_else(|| {
        let options: Vec<_> = parameter.allowed.iter().map(Value::to_string).collect();
        format!("{value} is not allowed: expected one of {}", options.join(", "))
    })
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Text converts to any type that it spells, since `--param` can give nothing else.
fn convert(value: &Value, to: Option<ParameterType>) -> Result<Value, String> {
    let Some(to) = to else {
        return Ok(value.clone());
    };
    let scalar = text(value);
    let whole = || whole_number(scalar.as_deref()?).map(Value::from);
    let fraction = || Number::from_f64(scalar.as_deref()?.trim().parse().ok()?).map(Value::from);
    let structure =
        || value.as_str().map_or(Some(value.clone()), |json| serde_json::from_str(json).ok());
    let (converted, expected) = match to {
        ParameterType::String => (scalar.clone().map(Value::from), "a string"),
        ParameterType::Integer => (whole(), "an integer"),
        ParameterType::Number => (whole().or_else(fraction), "a number"),
        ParameterType::Boolean => {
            (scalar.as_deref().and_then(boolean).map(Value::from), "a boolean: true or false")
        }
        ParameterType::Array => (structure().filter(Value::is_array), "an array"),
        ParameterType::Object => (structure().filter(Value::is_object), "an object"),
    };
    converted.ok_or_else(|| format!("expected {expected}, as the parameter's declaration says"))
}
