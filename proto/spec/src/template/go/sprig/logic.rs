//! Defaults, choices and types.

use gotmpl::Value;

use super::{Function, MANY};
use crate::template::go::arguments::text;

pub(super) const FUNCTIONS: &[Function] = &[
    ("default", MANY, |a| {
        Ok(a.rest(1).first().filter(|given| given.is_truthy()).unwrap_or(a.any(0)?).clone())
    }),
    ("empty", 1, |a| Ok(Value::Bool(!a.any(0)?.is_truthy()))),
    ("coalesce", MANY, |a| Ok(a.0.iter().find(|it| it.is_truthy()).cloned().unwrap_or(Value::Nil))),
    ("all", MANY, |a| Ok(Value::Bool(a.0.iter().all(Value::is_truthy)))),
    ("any", MANY, |a| Ok(Value::Bool(a.0.iter().any(Value::is_truthy)))),
    ("ternary", 3, |a| a.any(if a.flag(2)? { 0 } else { 1 }).cloned()),
    ("fail", 1, |a| Err(a.text(0)?.to_owned())),
    ("required", 2, |a| match a.any(1)? {
        Value::Nil => Err(a.text(0)?.to_owned()),
        Value::String(given) if given.is_empty() => Err(a.text(0)?.to_owned()),
        given => Ok(given.clone()),
    }),
    ("deepEqual", 2, |a| Ok(Value::Bool(a.any(0)? == a.any(1)?))),
    ("deepCopy", 1, |a| a.any(0).cloned()),
    ("kindOf", 1, |a| Ok(text(kind(a.any(0)?)))),
    ("kindIs", 2, |a| Ok(Value::Bool(a.text(0)? == kind(a.any(1)?)))),
    ("typeOf", 1, |a| Ok(text(go_type(a.any(0)?)))),
    ("typeIsLike", 2, |a| Ok(Value::Bool(a.text(0)? == go_type(a.any(1)?)))),
    ("typeIs", 2, |a| Ok(Value::Bool(a.text(0)? == go_type(a.any(1)?)))),
];

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::List(_) => "slice",
        other => other.type_name(),
    }
}

fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Nil => "<nil>",
        Value::List(_) => "[]interface {}",
        Value::Map(_) => "map[string]interface {}",
        other => other.type_name(),
    }
}
