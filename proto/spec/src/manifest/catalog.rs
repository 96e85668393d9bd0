//! The tasks and checks that a spec defines, compiled and found by name.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::compile::{compile_check, compile_task, inline};
use super::findings::{Findings, Place};
use super::names::{check_keys, check_title};
use super::resolve::Layer;
use super::{Check, CheckDefinition, PlanDefinition, Task, TaskDefinition, TaskEntry};
use crate::FieldError;
use crate::limits::TASKS;
use crate::suggest::advice;
use crate::template::check_workspace_path;

/// A definition, with its compiled form unless it has errors.
pub(super) struct Defined<'a, D, T> {
    pub definition: &'a D,
    pub place: Place,
    pub compiled: Option<Arc<T>>,
}

/// Definitions in the order in which their names first appear.
pub(super) struct Definitions<'a, D, T> {
    pub all: Vec<Defined<'a, D, T>>,
    by_name: HashMap<&'a str, usize>,
}

impl<'a, D, T> Definitions<'a, D, T> {
    fn new() -> Self {
        Self { all: Vec::new(), by_name: HashMap::new() }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Defined<'a, D, T>> {
        self.all.get(*self.by_name.get(name)?)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> + Clone {
        self.by_name.keys().copied()
    }

    /// A Resource's definition takes the place of its Blueprint's. Any other clash is an error.
    fn define(
        &mut self,
        noun: &str,
        name: &'a str,
        definition: &'a D,
        place: Place,
        findings: &mut Findings,
    ) {
        let index = *self.by_name.entry(name).or_insert(self.all.len());
        let defined = Defined { definition, place, compiled: None };
        match self.all.get_mut(index) {
            None => self.all.push(defined),
            Some(first) if first.place.is_inherited() && !defined.place.is_inherited() => {
                *first = defined
            }
            Some(first) => {
                let message = format!(
                    "duplicate {noun} name `{name}`: the first is at {}",
                    first.place.path()
                );
                findings.add(&defined.place.at("name"), message);
            }
        }
    }
}

pub(super) struct Catalog<'a> {
    pub tasks: Definitions<'a, TaskDefinition, Task>,
    pub checks: Definitions<'a, CheckDefinition, Check>,
}

impl<'a> Catalog<'a> {
    /// `None` when there are too many tasks to go on.
    pub(super) fn new(
        layers: &[Layer<'a>],
        plans: &BTreeMap<&str, (&'a PlanDefinition, Place)>,
        findings: &mut Findings,
    ) -> Option<Self> {
        let (mut tasks, mut checks) = (Definitions::new(), Definitions::new());
        for Layer { spec, place } in layers {
            for (index, check) in spec.health_checks.iter().enumerate() {
                checks.define(
                    "check",
                    &check.name,
                    check,
                    place.item("healthChecks", index),
                    findings,
                );
            }
            for (index, task) in spec.tasks.iter().enumerate() {
                tasks.define("task", &task.name, task, place.item("tasks", index), findings);
            }
            let own = plans.values().filter(|(_, at)| at.is_inherited() == place.is_inherited());
            for (list, entries) in own.flat_map(|(plan, place)| lists(plan, place)) {
                for (index, entry) in entries.iter().enumerate() {
                    // A YAML alias can put one definition in several plans.
                    if let TaskEntry::Inline(task) = entry
                        && tasks.get(&task.name).is_none_or(|first| first.definition != &**task)
                    {
                        tasks.define(
                            "task",
                            &task.name,
                            task,
                            list.at(&format!("[{index}]")),
                            findings,
                        );
                    }
                }
            }
        }
        for (count, field, noun) in [
            (tasks.all.len(), "spec.tasks", "tasks"),
            (checks.all.len(), "spec.healthChecks", "checks"),
        ] {
            if count > TASKS {
                let message =
                    format!("{count} {noun} are over the limit of {TASKS} {noun} a resource");
                findings.add(&Place::new(field, false), message);
                return None;
            }
        }
        for Defined { definition, place, compiled } in &mut checks.all {
            findings.check(place, "name", check_title(&definition.name));
            check_keys(&definition.runner_selector, place, "runnerSelector", findings);
            *compiled = report(compile_check(definition), place, findings);
        }
        for Defined { definition, place, compiled } in &mut tasks.all {
            findings.check(place, "name", check_title(&definition.name));
            check_keys(&definition.runner_selector, place, "runnerSelector", findings);
            for (index, path) in definition.artifacts.iter().enumerate() {
                let literal = if crate::template::is_template(path) {
                    Err("artifacts are not templates")
                } else {
                    Ok(())
                };
                findings.check(
                    &place.item("artifacts", index),
                    "",
                    literal.and(check_workspace_path(path)),
                );
            }
            let task = match definition.spec.get("check").and_then(Value::as_str) {
                None => compile_task(definition),
                Some(name) => match checks.get(name) {
                    Some(Defined { compiled: Some(check), .. }) => {
                        compile_task(&inline(definition, check))
                    }
                    Some(_) => continue,
                    None => {
                        findings.is_incomplete = true;
                        findings.add_with(&place.at("spec.check"), || {
                            format!("unknown health check `{name}`{}", advice(name, checks.names()))
                        });
                        continue;
                    }
                },
            };
            *compiled = report(task, place, findings);
        }
        Some(Self { tasks, checks })
    }
}

/// Every list of tasks in a plan.
fn lists<'a>(plan: &'a PlanDefinition, place: &Place) -> Vec<(Place, &'a [TaskEntry])> {
    let mut lists =
        vec![(place.at("setup"), &plan.setup[..]), (place.at("prehook"), &plan.prehook)];
    lists.extend(plan.tasks.as_deref().map(|tasks| (place.at("tasks"), tasks)));
    for (index, phase) in plan.phases.iter().flatten().enumerate() {
        let place = place.item("phases", index);
        let steps = phase.steps.iter().enumerate();
        lists.extend(
            steps.map(|(index, step)| (place.item("steps", index).at("tasks"), &step.tasks[..])),
        );
    }
    lists
        .extend([(place.at("posthook"), &plan.posthook[..]), (place.at("finally"), &plan.finally)]);
    lists
}

fn report<T>(
    result: Result<T, Vec<FieldError>>,
    place: &Place,
    findings: &mut Findings,
) -> Option<T> {
    findings.is_incomplete |= result.is_err();
    let add = |error: FieldError| findings.add(&place.at(&error.field), error.message);
    result.map_err(|errors| errors.into_iter().for_each(add)).ok()
}
