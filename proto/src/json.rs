//! Conversions between JSON and `google.protobuf.Struct`.

use prost_types::{ListValue, NullValue, Struct, value::Kind};
use serde_json::{Map, Number, Value};

/// The largest whole number that a `Struct`'s double holds exactly, with all below it.
const EXACT: u64 = (1 << 53) - 1;

/// A JSON object as a `Struct`.
pub fn to_struct(object: &Map<String, Value>) -> Struct {
    let fields = object.iter().map(|(key, value)| (key.clone(), to_value(value))).collect();
    Struct { fields }
}

/// A JSON value as a protobuf one. A whole number that a double would round becomes text.
pub fn to_value(value: &Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(NullValue::NullValue.into()),
        Value::Bool(flag) => Kind::BoolValue(*flag),
        Value::Number(number) => match number.as_f64() {
            Some(double) if number.is_f64() || double.abs() <= EXACT as f64 => {
                Kind::NumberValue(double)
            }
            _ => Kind::StringValue(number.to_string()),
        },
        Value::String(text) => Kind::StringValue(text.clone()),
        Value::Array(items) => {
            Kind::ListValue(ListValue { values: items.iter().map(to_value).collect() })
        }
        Value::Object(object) => Kind::StructValue(to_struct(object)),
    };
    prost_types::Value { kind: Some(kind) }
}

/// A `Struct` as a JSON object.
pub fn from_struct(message: &Struct) -> Map<String, Value> {
    message.fields.iter().map(|(key, value)| (key.clone(), from_value(value))).collect()
}

/// A protobuf value as JSON. Whole numbers come back whole: `3`, not `3.0`.
pub fn from_value(value: &prost_types::Value) -> Value {
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => Value::Bool(*flag),
        Some(Kind::NumberValue(double))
            if double.fract() == 0.0 && double.abs() <= EXACT as f64 =>
        {
            Value::from(*double as i64)
        }
        Some(Kind::NumberValue(double)) => {
            Number::from_f64(*double).map_or(Value::Null, Value::Number)
        }
        Some(Kind::StringValue(text)) => Value::String(text.clone()),
        Some(Kind::ListValue(list)) => list.values.iter().map(from_value).collect(),
        Some(Kind::StructValue(object)) => Value::Object(from_struct(object)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_survives_the_round_trip() {
        let value = json!({"n": 3, "x": -1.5, "list": [true, null, "1.10"], "empty": {}});
        assert_eq!(from_value(&to_value(&value)), value);
    }

    #[test]
    fn a_number_that_a_double_would_round_keeps_its_digits() {
        let value = json!(9_007_199_254_740_993_u64);
        assert_eq!(from_value(&to_value(&value)), json!("9007199254740993"));
    }
}
