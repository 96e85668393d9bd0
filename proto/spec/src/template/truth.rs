//! Text in a condition. Outputs are often text, and `changed=false` must not count as true, as it
//! would under the engine's `not`, `and` and `or`.

use minijinja::{Environment, Value};

use super::jinja::ENGINE;
use super::operands::{self, Operand};
use crate::document::tree::boolean;

pub(super) const FILTER: &str = "_truth";

pub(super) fn is_true(text: &str) -> bool {
    boolean(text).unwrap_or(!text.is_empty() && text != "0")
}

pub(super) fn install(engine: &mut Environment<'static>) {
    engine.add_filter(FILTER, |value: Value| match value.as_str() {
        Some(text) if !text.is_empty() && !is_true(text) => Value::from(false),
        _ => value,
    });
}

/// A valid template with `not a` written as `not (a)|_truth`.
pub(super) fn rewrite(source: &str) -> String {
    let operands = operands::find(source, ENGINE.syntax()).into_iter();
    let tested = operands.filter(|it| it.is_tested && it.comparisons.is_empty());
    let wrap = |Operand { extent, .. }| {
        [(extent.start..extent.start, "(".into()), (extent.end..extent.end, format!(")|{FILTER}"))]
    };
    operands::edited(source, tested.flat_map(wrap).collect()).unwrap_or_else(|| source.into())
}
