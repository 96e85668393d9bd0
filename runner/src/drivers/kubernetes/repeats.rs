//! Lists that have two items with one key, such as an `env` that sets a name twice. The server
//! stores them and `kubectl apply` writes them, but a server-side apply refuses them.

use serde_json::{Value, json};

/// What identifies an item of the built-in lists in which the server allows repeats.
fn key(list: &str, item: &Value) -> Option<Value> {
    match list {
        "env" | "imagePullSecrets" | "secrets" => item.get("name").cloned(),
        "hostAliases" => item.get("ip").cloned(),
        "finalizers" => Some(item.clone()),
        "ports" => {
            Some(json!([item.get("containerPort")?, item["protocol"].as_str().unwrap_or("TCP")]))
        }
        _ => None,
    }
}

fn comes_again(list: &str, items: &[Value], index: usize) -> bool {
    let is_in_rest = |own| items[index + 1..].iter().any(|it| key(list, it).as_ref() == Some(&own));
    key(list, &items[index]).is_some_and(is_in_rest)
}

/// Whether `value`, the field `name` of a built-in object, has repeats anywhere.
pub fn occur(name: &str, value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(name, field)| occur(name, field)),
        Value::Array(items) => {
            (0..items.len()).any(|at| comes_again(name, items, at) || occur("", &items[at]))
        }
        _ => false,
    }
}

/// `value` with only the last item of each key.
pub fn removed(name: &str, value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), removed(name, field))).collect()
        }
        Value::Array(items) => (0..items.len())
            .filter(|at| !comes_again(name, items, *at))
            .map(|at| removed("", &items[at]))
            .collect(),
        other => other.clone(),
    }
}

/// Puts the repeats of `declared` back into what the server has `merged` without them. Items that
/// others have added stay.
pub fn restore(name: &str, declared: &Value, merged: &mut Value) {
    match (declared, merged) {
        (Value::Object(fields), Value::Object(merged)) => {
            for (name, field) in fields {
                if let Some(merged) = merged.get_mut(name) {
                    restore(name, field, merged);
                }
            }
        }
        (Value::Array(items), Value::Array(merged)) => {
            if (0..items.len()).any(|at| comes_again(name, items, at)) {
                merged.retain(|other| items.iter().all(|it| key(name, it) != key(name, other)));
                merged.splice(..0, items.iter().cloned());
                return;
            }
            for (index, item) in items.iter().enumerate() {
                let same = match item.get("name") {
                    Some(name) => merged.iter_mut().find(|it| it["name"] == *name),
                    None => merged.get_mut(index),
                };
                if let Some(same) = same {
                    restore("", item, same);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_come_back_in_their_order_ahead_of_other_peoples_items() {
        let env = |pairs: &[(&str, u8)]| -> Value {
            pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        };
        let app = |pairs| json!({"name": "app", "env": env(pairs)});
        let declared = json!({"containers": [app(&[("A", 1), ("B", 2), ("A", 3)])]});
        assert!(occur("", &declared));
        assert_eq!(removed("", &declared), json!({"containers": [app(&[("B", 2), ("A", 3)])]}));
        let mut merged =
            json!({"containers": [{"name": "mesh"}, app(&[("B", 2), ("X", 9), ("A", 3)])]});
        restore("", &declared, &mut merged);
        assert_eq!(merged["containers"][1], app(&[("A", 1), ("B", 2), ("A", 3), ("X", 9)]));
    }

    #[test]
    fn a_port_repeats_only_under_the_same_protocol() {
        let with =
            |protocol| json!([{"containerPort": 53}, {"containerPort": 53, "protocol": protocol}]);
        assert!(occur("ports", &with("TCP")) && !occur("ports", &with("UDP")));
    }
}
