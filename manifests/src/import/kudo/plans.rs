//! A package's plans.

use serde_json::{Value, json};
use windlass_spec::JsonMap;

use super::tasks::Tasks;
use crate::import::Field;

pub(super) fn convert(field: &Field, tasks: &mut Tasks) -> JsonMap {
    let mut plans = JsonMap::new();
    for (name, plan) in field.entries() {
        if name == "install" {
            plan.refuse(
                "a plan of this name would run in place of `deploy`, unlike in KUDO: rename it",
            );
        }
        let phases = plan.get("phases").items();
        let native: Vec<_> = phases.iter().map(|entry| phase(entry, tasks)).collect();
        plans.insert(name, json!({"strategy": strategy(&plan, phases.len()), "phases": native}));
    }
    if !plans.contains_key("deploy") {
        field.refuse("a package needs a plan named `deploy`");
    }
    plans
}

fn phase(entry: &Field, tasks: &mut Tasks) -> Value {
    let steps: Vec<_> = entry.get("steps").items().iter().map(|it| step(it, tasks)).collect();
    json!({
        "name": entry.get("name").required().text(),
        "strategy": strategy(entry, steps.len()),
        "steps": steps,
    })
}

/// A step's tasks start together: one may not become ready before another has been applied.
fn step(entry: &Field, tasks: &mut Tasks) -> Value {
    let delete = entry.get("delete").is_true();
    let mut names = Vec::new();
    for name in entry.get("tasks").items().iter().filter_map(|it| tasks.named(it, delete)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    entry.get("strategy").leave_out("in KUDO a step's tasks always start together");
    json!({
        "name": entry.get("name").required().text(),
        "strategy": (names.len() > 1).then_some("parallel"),
        "tasks": names,
    })
}

/// In KUDO all but `serial` is parallel, which the author may not have meant.
fn strategy(level: &Field, children: usize) -> &'static str {
    let field = level.get("strategy");
    match field.text().unwrap_or_default().to_lowercase().as_str() {
        "serial" => "serial",
        "parallel" => "parallel",
        _ if children <= 1 => "serial",
        _ => {
            field.warn("neither `serial` nor `parallel`, so it is parallel, as in KUDO");
            "parallel"
        }
    }
}
