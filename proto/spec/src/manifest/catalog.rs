//! The tasks and checks that a spec defines, compiled and found by name.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::findings::{Findings, Place};
use super::names::{check_keys, check_title};
use super::resolve::Layer;
use super::{Check, CheckDefinition, PlanDefinition, Retry, Task, TaskDefinition, TaskEntry};
use crate::cache::Cache;
use crate::limits::TASKS;
use crate::problem::join;
use crate::suggest::advice;
use crate::template::{Templates, check_workspace_path};
use crate::{FieldError, JsonMap, Kind, Period, ProbeSpec, parse_duration};

/// A definition, with its compiled form unless it has errors.
pub(super) struct Defined<'a, D, T> {
    pub definition: &'a D,
    pub place: Place,
    pub compiled: Option<Arc<T>>,
}

/// Definitions in the order in which their names first appear.
pub(super) struct Shelf<'a, D, T> {
    pub all: Vec<Defined<'a, D, T>>,
    by_name: HashMap<&'a str, usize>,
}

impl<'a, D, T> Shelf<'a, D, T> {
    fn new() -> Self {
        Self {
            all: Vec::new(),
            by_name: HashMap::new(),
        }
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
        let defined = Defined {
            definition,
            place,
            compiled: None,
        };
        match self.all.get_mut(index) {
            None => self.all.push(defined),
            Some(first) if first.place.is_inherited() && !defined.place.is_inherited() => {
                *first = defined
            }
            Some(first) => {
                let message = format!(
                    "duplicate {noun} name {name:?}: the first is at {}",
                    first.place.path()
                );
                findings.add(&defined.place.at("name"), message);
            }
        }
    }
}

pub(super) struct Catalog<'a> {
    pub tasks: Shelf<'a, TaskDefinition, Task>,
    pub checks: Shelf<'a, CheckDefinition, Check>,
}

impl<'a> Catalog<'a> {
    /// `None` when there are too many tasks to go on.
    pub(super) fn new(
        layers: &[Layer<'a>],
        plans: &BTreeMap<&str, (&'a PlanDefinition, Place)>,
        findings: &mut Findings,
    ) -> Option<Self> {
        let (mut tasks, mut checks) = (Shelf::new(), Shelf::new());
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
                tasks.define(
                    "task",
                    &task.name,
                    task,
                    place.item("tasks", index),
                    findings,
                );
            }
            let own = plans
                .values()
                .filter(|(_, at)| at.is_inherited() == place.is_inherited());
            for (list, entries) in own.flat_map(|(plan, place)| lists(plan, place)) {
                for (index, entry) in entries.iter().enumerate() {
                    // A YAML alias can put one definition in several plans.
                    if let TaskEntry::Inline(task) = entry
                        && tasks
                            .get(&task.name)
                            .is_none_or(|first| first.definition != &**task)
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
        for Defined {
            definition,
            place,
            compiled,
        } in &mut checks.all
        {
            findings.check(place, "name", check_title(&definition.name));
            check_keys(
                &definition.runner_selector,
                place,
                "runnerSelector",
                findings,
            );
            *compiled = report(compile_check(definition), place, findings);
        }
        for Defined {
            definition,
            place,
            compiled,
        } in &mut tasks.all
        {
            findings.check(place, "name", check_title(&definition.name));
            check_keys(
                &definition.runner_selector,
                place,
                "runnerSelector",
                findings,
            );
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
                    Some(Defined {
                        compiled: Some(check),
                        ..
                    }) => compile_task(&inline(definition, check)),
                    Some(_) => continue,
                    None => {
                        findings.add_with(&place.at("spec.check"), || {
                            format!(
                                "unknown health check {name:?}{}",
                                advice(name, checks.names())
                            )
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
    let mut lists = vec![
        (place.at("setup"), &plan.setup[..]),
        (place.at("prehook"), &plan.prehook),
    ];
    lists.extend(
        plan.tasks
            .as_deref()
            .map(|tasks| (place.at("tasks"), tasks)),
    );
    for (index, phase) in plan.phases.iter().flatten().enumerate() {
        let place = place.item("phases", index);
        let steps = phase.steps.iter().enumerate();
        lists.extend(
            steps.map(|(index, step)| (place.item("steps", index).at("tasks"), &step.tasks[..])),
        );
    }
    lists.extend([
        (place.at("posthook"), &plan.posthook[..]),
        (place.at("finally"), &plan.finally),
    ]);
    lists
}

fn report<T>(
    result: Result<T, Vec<FieldError>>,
    place: &Place,
    findings: &mut Findings,
) -> Option<T> {
    let add = |error: FieldError| findings.add(&place.at(&error.field), error.message);
    result
        .map_err(|errors| errors.into_iter().for_each(add))
        .ok()
}

/// A Probe task with the fields of the check that it names, where it has none of its own.
fn inline(task: &TaskDefinition, check: &Check) -> TaskDefinition {
    let mut task = task.clone();
    task.spec.remove("check");
    let own_target = task.spec.contains_key("url") || task.spec.contains_key("address");
    for (key, value) in check.spec.as_object().into_iter().flatten() {
        if !(own_target && matches!(key.as_str(), "url" | "address")) {
            task.spec.entry(key).or_insert_with(|| value.clone());
        }
    }
    for (key, value) in &check.runner_selector {
        task.runner_selector
            .entry(key.clone())
            .or_insert_with(|| value.clone());
    }
    task
}

fn prepare(kind: Kind, spec: &JsonMap, field: &str) -> Result<Value, Vec<FieldError>> {
    let mut spec = spec.clone();
    kind.prepare(&mut spec)
        .map_err(|error| vec![FieldError::new(join(field, &error.field), error.message)])?;
    Ok(spec.into())
}

/// Equal definitions share one compiled form, across resources too.
fn shared<T>(
    cache: &Cache<T>,
    definition: &impl serde::Serialize,
    compile: impl FnOnce() -> Result<T, Vec<FieldError>>,
) -> Result<Arc<T>, Vec<FieldError>> {
    let text = serde_json::to_string(definition)
        .map_err(|error| vec![FieldError::new("", error.to_string())])?;
    cache.get(&text, compile)
}

fn compile_task(task: &TaskDefinition) -> Result<Arc<Task>, Vec<FieldError>> {
    static COMPILED: Cache<Task> = Cache::new();
    shared(&COMPILED, task, || {
        let facts = task.kind.facts();
        let spec = prepare(task.kind, &task.spec, "spec")?;
        let longest = task.retry.max_backoff.map(|period| period.0);
        let backoff =
            Period::or_seconds(task.retry.backoff, 2).min(longest.unwrap_or(Duration::MAX));
        Ok(Task {
            name: task.name.clone(),
            kind: task.kind,
            templates: Templates::compile(task.kind, &spec, "spec", task.when.as_deref())?,
            spec,
            timeout: Period::or_seconds(task.timeout, 3600),
            retry: Retry {
                attempts: task.retry.attempts.unwrap_or(facts.default_attempts),
                backoff,
                max_backoff: longest.unwrap_or(backoff.max(Duration::from_secs(60))),
            },
            when: task.when.clone(),
            continue_on_error: task.continue_on_error,
            on_lost: task.on_lost.unwrap_or(facts.on_lost),
            grace_period: Period::or_seconds(task.grace_period, 10),
            artifacts: task.artifacts.clone(),
            sensitive: task.sensitive.clone(),
            runner_selector: task.runner_selector.clone(),
        })
    })
}

fn compile_check(check: &CheckDefinition) -> Result<Arc<Check>, Vec<FieldError>> {
    static COMPILED: Cache<Check> = Cache::new();
    shared(&COMPILED, check, || {
        let spec = prepare(Kind::Probe, &check.probe, "")?;
        let timeout = match spec["timeout"].as_str() {
            None => Duration::from_secs(ProbeSpec::DEFAULT_TIMEOUT_SECONDS),
            Some(text) => parse_duration(text).map_err(|_| {
                vec![FieldError::new(
                    "timeout",
                    "a check's timeout cannot be a template",
                )]
            })?,
        };
        Ok(Check {
            name: check.name.clone(),
            templates: Templates::compile(Kind::Probe, &spec, "", None)?,
            spec,
            timeout,
            continuous: check.continuous,
            runner_selector: check.runner_selector.clone(),
        })
    })
}
