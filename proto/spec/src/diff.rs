//! The fields in which two documents differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// One field that differs.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldChange {
    /// Such as `spec.tasks[app].timeout`.
    pub path: String,
    /// The old value.
    pub before: Option<Value>,
    /// The new value.
    pub after: Option<Value>,
}

/// Objects are compared by key, and lists of named things by name; any other value as a whole.
pub fn field_changes(before: Option<&Value>, after: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    compare("", before, Some(after), &mut changes);
    changes
}

fn compare(
    path: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    changes: &mut Vec<FieldChange>,
) {
    if before == after {
        return;
    }
    let count = changes.len();
    if before.iter().chain(&after).all(|value| value.is_object())
        && !(path.ends_with(']') && before.xor(after).is_some())
    {
        let objects = before.iter().chain(&after).filter_map(|value| value.as_object());
        for key in objects.flat_map(|object| object.keys()).collect::<BTreeSet<_>>() {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            compare(
                &path,
                before.and_then(|value| value.get(key)),
                after.and_then(|value| value.get(key)),
                changes,
            );
        }
    } else if let (Some(old), Some(new)) = (before.and_then(named), after.and_then(named)) {
        let (old_items, new_items) =
            (BTreeMap::from_iter(old.iter().copied()), BTreeMap::from_iter(new.iter().copied()));
        for (name, _) in
            new.iter().chain(old.iter().filter(|(name, _)| !new_items.contains_key(name)))
        {
            compare(
                &format!("{path}[{name}]"),
                old_items.get(name).copied(),
                new_items.get(name).copied(),
                changes,
            );
        }
        let common = |items: &[(&str, &Value)]| -> Value {
            let names = items.iter().map(|(name, _)| *name);
            names
                .filter(|name| old_items.contains_key(name) && new_items.contains_key(name))
                .collect()
        };
        compare(&format!("{path} (order)"), Some(&common(&old)), Some(&common(&new)), changes);
    }
    if changes.len() == count {
        changes.push(FieldChange {
            path: path.to_owned(),
            before: before.cloned(),
            after: after.cloned(),
        });
    }
}

/// A list's items with their names, if each has a name of its own.
fn named(value: &Value) -> Option<Vec<(&str, &Value)>> {
    let items = value.as_array()?.iter().map(|item| Some((item.get("name")?.as_str()?, item)));
    let items: Vec<_> = items.collect::<Option<_>>()?;
    let names: BTreeSet<_> = items.iter().map(|(name, _)| name).collect();
    (names.len() == items.len() && !items.is_empty()).then_some(items)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn named_items_are_followed_by_name_and_their_order_counts() {
        let before =
            json!({"tasks": [{"name": "a", "n": 1}, {"name": "b"}, {"name": "c"}], "same": [1]});
        let after =
            json!({"tasks": [{"name": "b"}, {"name": "a", "n": 2}], "same": [1], "new": {"k": 1}});
        let paths: Vec<_> =
            field_changes(Some(&before), &after).into_iter().map(|change| change.path).collect();
        assert_eq!(paths, ["new.k", "tasks[a].n", "tasks[c]", "tasks (order)"]);
    }
}
