//! Arithmetic, which turns anything into a number: text that spells none is 0.

use gotmpl::Value;

use super::{Function, MANY};
use crate::limits::TEMPLATE_FUEL;
use crate::template::go::arguments::{Arguments, Outcome, list, text};
use crate::template::go::format::show;

pub(super) const FUNCTIONS: &[Function] = &[
    ("int", 1, |a| Ok(Value::Int(integer(a.any(0)?)))),
    ("int64", 1, |a| Ok(Value::Int(integer(a.any(0)?)))),
    ("float64", 1, |a| Ok(Value::Float(float(a.any(0)?)))),
    ("atoi", 1, |a| Ok(Value::Int(a.text(0)?.parse().unwrap_or(0)))),
    ("toDecimal", 1, |a| Ok(Value::Int(i64::from_str_radix(&show(a.any(0)?), 8).unwrap_or(0)))),
    ("add1", 1, |a| Ok(Value::Int(integer(a.any(0)?).wrapping_add(1)))),
    ("add", MANY, |a| Ok(Value::Int(a.0.iter().map(integer).fold(0, i64::wrapping_add)))),
    ("sub", 2, |a| Ok(Value::Int(integer(a.any(0)?).wrapping_sub(integer(a.any(1)?))))),
    ("mul", MANY, |a| fold(a, i64::wrapping_mul)),
    ("div", 2, |a| Ok(Value::Int(integer(a.any(0)?).wrapping_div(divisor(a)?)))),
    ("mod", 2, |a| Ok(Value::Int(integer(a.any(0)?).wrapping_rem(divisor(a)?)))),
    ("max", MANY, |a| fold(a, i64::max)),
    ("biggest", MANY, |a| fold(a, i64::max)),
    ("min", MANY, |a| fold(a, i64::min)),
    ("add1f", 1, |a| Ok(decimal(float(a.any(0)?) + 1.0))),
    ("addf", MANY, |a| Ok(decimal(a.0.iter().map(float).sum()))),
    ("subf", MANY, |a| fold_floats(a, |x, y| x - y)),
    ("mulf", MANY, |a| fold_floats(a, |x, y| x * y)),
    ("divf", MANY, |a| match a.rest(1).iter().any(|it| float(it) == 0.0) {
        true => Err("division by zero".into()),
        false => {
            Ok(Value::Float(a.rest(1).iter().map(float).fold(float(a.any(0)?), |x, y| {
                format!("{:.16}", x / y).parse().unwrap_or(f64::NAN)
            })))
        }
    }),
    ("maxf", MANY, |a| fold_floats(a, f64::max)),
    ("minf", MANY, |a| fold_floats(a, f64::min)),
    ("ceil", 1, |a| Ok(Value::Float(float(a.any(0)?).ceil()))),
    ("floor", 1, |a| Ok(Value::Float(float(a.any(0)?).floor()))),
    ("round", 3, round),
    ("until", 1, |a| steps(0, a.whole(0)?, if a.whole(0)? < 0 { -1 } else { 1 }).map(list)),
    ("untilStep", 3, |a| steps(a.whole(0)?, a.whole(1)?, a.whole(2)?).map(list)),
    ("seq", 3, sequence),
];

fn integer(value: &Value) -> i64 {
    match value {
        Value::String(text) => text.parse().unwrap_or(0),
        Value::Bool(flag) => (*flag).into(),
        other => other.as_int().unwrap_or(0),
    }
}

fn float(value: &Value) -> f64 {
    match value {
        Value::String(text) => text.parse().unwrap_or(0.0),
        Value::Bool(flag) => u8::from(*flag).into(),
        other => other.as_float().unwrap_or(0.0),
    }
}

fn fold(a: &Arguments, step: fn(i64, i64) -> i64) -> Outcome {
    Ok(Value::Int(a.rest(1).iter().map(integer).fold(integer(a.any(0)?), step)))
}

fn fold_floats(a: &Arguments, step: fn(f64, f64) -> f64) -> Outcome {
    Ok(decimal(a.rest(1).iter().map(float).fold(float(a.any(0)?), step)))
}

/// Sprig computes in decimals, where 0.1 and 0.2 make 0.3.
fn decimal(number: f64) -> Value {
    Value::Float(format!("{number:.14e}").parse().unwrap_or(number))
}

fn divisor(a: &Arguments) -> Outcome<i64> {
    match integer(a.any(1)?) {
        0 => Err("division by zero".into()),
        divisor => Ok(divisor),
    }
}

fn round(a: &Arguments) -> Outcome {
    let scale = 10f64.powf(a.whole(1)? as f64);
    let scaled = float(a.any(0)?) * scale;
    let up = scaled.fract() >= a.rest(2).first().map_or(0.5, float);
    Ok(Value::Float(if up { scaled.ceil() } else { scaled.floor() } / scale))
}

/// Stops before `stop`. A step that leads away from it gives nothing.
fn steps(start: i64, stop: i64, step: i64) -> Outcome<Vec<Value>> {
    let before_stop = |at: &i64| if step > 0 { *at < stop } else { step < 0 && *at > stop };
    let all = std::iter::successors(Some(start), |at| at.checked_add(step)).take_while(before_stop);
    let numbers: Vec<_> = all.take(TEMPLATE_FUEL as usize + 1).map(Value::Int).collect();
    if numbers.len() > TEMPLATE_FUEL as usize {
        return Err(format!("the list is over the limit of {TEMPLATE_FUEL} numbers"));
    }
    Ok(numbers)
}

/// Takes `END`, `START END` or `START STEP END`, as the shell's `seq` does.
fn sequence(a: &Arguments) -> Outcome {
    let end = a.whole(a.0.len().saturating_sub(1))?;
    let start = if a.0.len() > 1 { a.whole(0)? } else { 1 };
    let direction = if end < start { -1 } else { 1 };
    let step = if a.0.len() > 2 { a.whole(1)? } else { direction };
    let numbers = steps(start, end.saturating_add(direction), step)?;
    Ok(text(numbers.iter().map(show).collect::<Vec<_>>().join(" ")))
}
