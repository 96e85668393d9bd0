//! Refuses to compare text with a number, which the engine would decide by their types alone.
//!
//! The engine's operators cannot be replaced, but its tests can. So a template that compares has a
//! twin in which the operators call those tests, and the twin is run first, only for this error.

use std::cmp::Ordering;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::operands::{self, Operand};
use crate::document::tree::boolean;

pub(super) const FUNCTION: &str = "_compare";
const NUMBER: &str = "text is compared with a number: `| int` or `| float` makes a number of \
                      text, such as a KEY=value output, and `| string` does the reverse";
const BOOLEAN: &str = "text is compared with a boolean: put quotes around `true` or `false`";

type Holds = fn(Ordering) -> bool;
const TESTS: [(&[&str], Holds); 6] = [
    (&["==", "eq", "equalto"], Ordering::is_eq),
    (&["!=", "ne"], Ordering::is_ne),
    (&["<", "lt", "lessthan"], Ordering::is_lt),
    (&["<=", "le"], Ordering::is_le),
    (&[">", "gt", "greaterthan"], Ordering::is_gt),
    (&[">=", "ge"], Ordering::is_ge),
];

pub(super) fn install(engine: &mut Environment<'static>) {
    for (names, holds) in TESTS {
        for name in names {
            engine.add_test(*name, move |left: Value, right: Value| {
                check(&left, &right).map(|()| holds(left.cmp(&right)))
            });
        }
    }
    engine.add_function(FUNCTION, compare);
}

/// The message of an error that this module raised. It quotes no value.
pub(super) fn mismatch(error: &Error) -> Option<&str> {
    error.detail().filter(|it| [NUMBER, BOOLEAN].contains(it))
}

fn check(left: &Value, right: &Value) -> Result<(), Error> {
    for (one, other) in [(left, right), (right, left)] {
        let message = match (one.as_str(), other.kind()) {
            (Some(_), ValueKind::Number) => NUMBER,
            (Some(text), ValueKind::Bool) if boolean(text).is_some() => BOOLEAN,
            _ => continue,
        };
        return Err(Error::new(ErrorKind::InvalidOperation, message));
    }
    Ok(())
}

/// Takes operands with the operators between them. A list may mix types, so looking in one is
/// refused only if none of its items can be compared.
pub(super) fn compare(state: &mut State, chain: Rest<Value>) -> Result<bool, Error> {
    for link in chain.windows(3).step_by(2) {
        let [left, operator, right] = link else {
            continue;
        };
        let operator = operator.as_str().unwrap_or_default();
        let test = operator.trim_start_matches("not ");
        if test == "in" && right.kind() == ValueKind::Seq {
            let checks = right.try_iter()?.map(|item| check(left, &item));
            checks.reduce(Result::or).transpose()?;
        }
        if state.perform_test(test, &[left.clone(), right.clone()])? != (test == operator) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A valid template with `a < b` written as `_compare(a, '<', b)`; `None` if it compares nothing.
pub(super) fn twin(source: &str, syntax: &SyntaxConfig) -> Option<String> {
    let mut edits = Vec::new();
    let operands = operands::find(source, syntax).into_iter();
    for Operand { extent, comparisons, .. } in operands.filter(|it| !it.comparisons.is_empty()) {
        edits.push((extent.start..extent.start, format!(" {FUNCTION}(")));
        edits.extend(
            comparisons.into_iter().map(|(at, operator)| (at, format!(", '{operator}', "))),
        );
        edits.push((extent.end..extent.end, ")".into()));
    }
    operands::edited(source, edits)
}
