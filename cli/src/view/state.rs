//! Stored Terraform states, in words and as JSON.

use serde_json::{Value, json};
use windlass_proto::v1::{State, StateKey, StateVersion, state_version::Role};

use super::{Line, Tone, json::present, table, time};
use crate::key::Key;

const TITLES: [&str; 8] =
    ["RESOURCE", "TASK", "VERSION", "ROLE", "SERIAL", "BYTES", "STORED", "ORIGIN"];

pub fn owner(state: &State) -> StateKey {
    state.key.clone().unwrap_or_default()
}

fn role(version: &StateVersion) -> &'static str {
    match version.role() {
        Role::Main => "Main",
        Role::Earlier => "Earlier",
        Role::Side => "Side",
        Role::Dismissed => "Dismissed",
        Role::Unspecified => "Unknown",
    }
}

/// The versions that count now, or with `whole` all of them.
pub fn lines(states: &[State], whole: bool) -> Vec<Line> {
    let rows = states.iter().flat_map(|state| {
        let versions = state.versions.iter().rev();
        let shown = versions.filter(|it| whole || matches!(it.role(), Role::Main | Role::Side));
        shown.map(|version| row(&owner(state), version))
    });
    table::titled(&TITLES, rows)
}

fn row(key: &StateKey, version: &StateVersion) -> Vec<Line> {
    let file = version.file.clone().unwrap_or_default();
    let tone = match version.role() {
        Role::Main => Tone::Good,
        Role::Side => Tone::Wary,
        _ => Tone::Faint,
    };
    vec![
        Key::new(&key.namespace, &key.name).to_string().into(),
        Line::from(&key.task),
        version.number.to_string().into(),
        Line::toned(role(version), tone),
        file.serial.to_string().into(),
        file.size.to_string().into(),
        time::ago(version.create_time).into(),
        Line::from(&version.origin),
    ]
}

pub fn to_json(state: &State) -> Value {
    let versions = state.versions.iter().map(|version| {
        let file = version.file.clone().unwrap_or_default();
        present(json!({
            "number": version.number,
            "role": role(version),
            "lineage": file.lineage,
            "serial": file.serial,
            "size": file.size,
            "createTime": time::rfc3339(version.create_time),
            "origin": version.origin,
        }))
    });
    let key = owner(state);
    json!({
        "namespace": key.namespace,
        "name": key.name,
        "task": key.task,
        "locked": !state.lock_holder.is_empty(),
        "versions": Value::from_iter(versions),
    })
}
