//! From plans as they are written to plans of compiled tasks.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::catalog::Catalog;
use super::findings::{Findings, Place};
use super::names::check_title;
use super::resolve::Layer;
use super::tower::Tower;
use super::{Phase, PhaseDefinition, Plan, PlanDefinition, Step, Strategy, Task, TaskEntry};
use crate::limits::TASKS;
use crate::suggest::advice;

const DEPLOY: &str = "deploy";
/// The plans that run without being asked for.
const AUTOMATIC: [&str; 5] = [DEPLOY, "install", "update", "upgrade", "cleanup"];
const SHORTHAND: &str = "main";

pub(super) fn build(
    layers: &[Layer],
    written: &BTreeMap<&str, (&PlanDefinition, Place)>,
    catalog: &Catalog,
    tower: &mut Tower,
    findings: &mut Findings,
) -> BTreeMap<String, Plan> {
    let mut builder = Builder { layers, catalog, tower, findings };
    let mut plans = BTreeMap::new();
    for (name, (plan, place)) in written.iter().filter(|(name, _)| **name != DEPLOY) {
        let plan = builder.plan(name, plan, place, &plans);
        plans.insert((*name).into(), plan);
    }
    // `deploy` comes last, since it may take the tasks that the others leave.
    let unwritten = PlanDefinition::default();
    let implied = (&unwritten, Place::new("spec", false));
    let implied = (!written.contains_key("install")).then_some(&implied);
    if let Some((plan, place)) = written.get(DEPLOY).or(implied) {
        let plan = builder.plan(DEPLOY, plan, place, &plans);
        plans.insert(DEPLOY.into(), plan);
    }
    plans
}

/// Refuses a spec that would be Ready with none of its tasks run, unless it says so.
pub(super) fn check_something_runs(
    written: &BTreeMap<&str, (&PlanDefinition, Place)>,
    plans: &BTreeMap<String, Plan>,
    findings: &mut Findings,
) {
    let has_tasks = |plan: &Plan| plan.tasks().next().is_some();
    let implied = plans.get(DEPLOY).filter(|_| !written.contains_key(DEPLOY));
    if implied.is_some_and(|plan| !has_tasks(plan))
        && let Some((_, (_, place))) =
            written.iter().find(|(name, _)| plans.get(**name).is_some_and(has_tasks))
    {
        findings.add(
            place,
            "an apply would run nothing, since every task is in a plan other than `deploy` or \
             `install`: name a plan `deploy`, set `spec.plan`, or write `deploy: {}` if that is meant",
        );
    }
}

struct Builder<'a> {
    layers: &'a [Layer<'a>],
    catalog: &'a Catalog<'a>,
    tower: &'a mut Tower,
    findings: &'a mut Findings,
}

impl Builder<'_> {
    fn plan(
        &mut self,
        name: &str,
        written: &PlanDefinition,
        place: &Place,
        others: &BTreeMap<String, Plan>,
    ) -> Plan {
        self.findings.check(place, "", check_title(name));
        let differs_by_case = |known: &&str| *known != name && known.eq_ignore_ascii_case(name);
        if let Some(known) = AUTOMATIC.into_iter().find(differs_by_case) {
            let message = format!(
                "a plan's name keeps its case, so `{name}` would not run as `{known}` does: write `{known}`"
            );
            self.findings.add(place, message);
        }
        let secret = written.tower_auth_secret.as_deref();
        self.tower.begin_plan(secret, place, self.findings);
        let width = self.width(written.strategy, written.max_parallel, place);
        let mut plan = Plan {
            setup: self.tasks(&written.setup, place, "setup"),
            prehook: self.tasks(&written.prehook, place, "prehook"),
            phases: Vec::new(),
            posthook: self.tasks(&written.posthook, place, "posthook"),
            finally: self.tasks(&written.finally, place, "finally"),
            width,
            needs_running: written.needs_running,
        };
        let shorthand = |tasks: Vec<_>| {
            if tasks.is_empty() {
                return Vec::new();
            }
            let steps = vec![Step { name: SHORTHAND.into(), width, tasks }];
            vec![Phase { name: SHORTHAND.into(), width: 1, steps }]
        };
        plan.phases = match (&written.phases, &written.tasks) {
            (Some(_), Some(_)) => {
                self.findings.add(
                    &place.at("tasks"),
                    "`tasks` is short for one phase: give either `tasks` or `phases`",
                );
                Vec::new()
            }
            (Some(phases), None) => self.phases(phases, place),
            (None, Some(tasks)) => shorthand(self.tasks(tasks, place, "tasks")),
            (None, None) if name == DEPLOY => {
                shorthand(self.unclaimed(others.values().chain([&plan])))
            }
            (None, None) => Vec::new(),
        };
        let uses = plan.tasks().count();
        if uses > TASKS {
            self.findings.add(
                place,
                format!("{uses} uses of tasks are over the limit of {TASKS} tasks a plan"),
            );
        }
        plan
    }

    /// The entries of `spec.tasks`, in order, that none of `plans` names.
    fn unclaimed<'p>(&mut self, plans: impl Iterator<Item = &'p Plan>) -> Vec<Arc<Task>> {
        let mut taken: HashSet<_> = plans.flat_map(Plan::tasks).map(|task| &task.name).collect();
        let listed = self.layers.iter().flat_map(|layer| &layer.spec.tasks);
        let fresh = listed.filter(|task| taken.insert(&task.name));
        fresh
            .filter_map(|task| {
                let defined = self.catalog.tasks.get(&task.name)?;
                self.tower.bind(defined, &defined.place, self.findings)
            })
            .collect()
    }

    fn phases(&mut self, written: &[PhaseDefinition], place: &Place) -> Vec<Phase> {
        let mut phase_names = HashSet::new();
        let mut phases = Vec::with_capacity(written.len());
        for (index, phase) in written.iter().enumerate() {
            let place = place.item("phases", index);
            self.name("phase", &phase.name, &mut phase_names, &place);
            let mut step_names = HashSet::new();
            let mut steps = Vec::with_capacity(phase.steps.len());
            for (index, step) in phase.steps.iter().enumerate() {
                let place = place.item("steps", index);
                self.name("step", &step.name, &mut step_names, &place);
                steps.push(Step {
                    name: step.name.clone(),
                    width: self.width(step.strategy, step.max_parallel, &place),
                    tasks: self.tasks(&step.tasks, &place, "tasks"),
                });
            }
            let width = self.width(phase.strategy, phase.max_parallel, &place);
            phases.push(Phase { name: phase.name.clone(), width, steps });
        }
        phases
    }

    fn name<'n>(&mut self, noun: &str, name: &'n str, seen: &mut HashSet<&'n str>, place: &Place) {
        self.findings.check(place, "name", check_title(name));
        if !seen.insert(name) {
            self.findings.add(&place.at("name"), format!("duplicate {noun} name `{name}`"));
        }
    }

    fn width(&mut self, strategy: Strategy, cap: Option<u32>, place: &Place) -> u32 {
        match strategy {
            Strategy::Parallel => cap.unwrap_or(u32::MAX),
            Strategy::Serial => {
                if cap.is_some_and(|cap| cap > 1) {
                    self.findings.add(
                        &place.at("maxParallel"),
                        "has no effect on a serial level: add `strategy: parallel`",
                    );
                }
                1
            }
        }
    }

    fn tasks(&mut self, entries: &[TaskEntry], place: &Place, field: &str) -> Vec<Arc<Task>> {
        let mut seen = HashSet::new();
        let mut tasks = Vec::with_capacity(entries.len());
        let mut taken = HashSet::new();
        for (index, entry) in entries.iter().enumerate() {
            let name = match entry {
                TaskEntry::Name(name) => name,
                TaskEntry::Inline(task) => &task.name,
                TaskEntry::Template(hook) => {
                    let place = place.item(field, index);
                    let (catalog, findings) = (self.catalog, &mut *self.findings);
                    tasks.extend(self.tower.hook(hook, catalog, &mut taken, place, findings));
                    continue;
                }
            };
            let defined = self.catalog.tasks.get(name);
            self.findings.is_incomplete |= defined.is_none();
            match defined {
                None => self.findings.add_with(&place.item(field, index), || {
                    format!("unknown task `{name}`{}", advice(name, self.catalog.tasks.names()))
                }),
                Some(_) if !seen.insert(name) => {
                    let message = format!(
                        "duplicate use of task `{name}` in one list: to run it twice, use two steps"
                    );
                    self.findings.add(&place.item(field, index), message);
                }
                Some(defined) => {
                    let place = place.item(field, index);
                    tasks.extend(self.tower.bind(defined, &place, self.findings));
                }
            }
        }
        tasks
    }
}
