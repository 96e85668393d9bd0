//! Merges a Blueprint into a spec, and checks the whole.

use std::collections::{BTreeMap, HashSet};

use super::catalog::Catalog;
use super::findings::{Findings, Place};
use super::names::check_settings;
use super::scope::Scope;
use super::tower::Tower;
use super::{BlueprintSpec, Resolved, ResourceSpec, lifecycle, params, plans, release, shared};
use crate::suggest::advice;
use crate::{FieldError, Period};

/// One of the specs that are merged. Later layers win.
pub(super) struct Layer<'a> {
    pub spec: &'a ResourceSpec,
    pub place: Place,
}

/// Merges `blueprint`, the one that `spec` names, into `spec`, fills defaults and checks the whole.
///
/// Tasks, checks and plans are merged by name, and a Resource's replaces its Blueprint's whole.
/// `params` and `runnerSelector` are merged by key, and `dependsOn` and `rerunOn` are joined.
/// An error in an inherited field is placed at `spec.blueprint`.
pub fn resolve(
    spec: &ResourceSpec,
    blueprint: Option<&BlueprintSpec>,
) -> Result<Resolved, Vec<FieldError>> {
    resolve_as(Subject::Applied, spec, blueprint)
}

/// As [`resolve`], for a spec that has been accepted before, perhaps by a release with other rules.
/// It fails only if some task, check or plan cannot be built, so that a part of it would be missing.
pub fn resolve_stored(
    spec: &ResourceSpec,
    blueprint: Option<&BlueprintSpec>,
) -> Result<Resolved, Vec<FieldError>> {
    resolve_as(Subject::Stored, spec, blueprint)
}

/// What is being resolved, which decides the rules that it is held to.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    /// A Resource is still to come, which may give values and dependencies.
    Blueprint,
    Applied,
    Stored,
}

fn resolve_as(
    subject: Subject,
    spec: &ResourceSpec,
    blueprint: Option<&BlueprintSpec>,
) -> Result<Resolved, Vec<FieldError>> {
    if let (Some(named), None) = (&spec.blueprint, blueprint) {
        let message = format!(
            "there is no Blueprint `{}` at version `{}`: apply it first",
            named.name, named.version
        );
        return Err(vec![FieldError::new("spec.blueprint", message)]);
    }
    let inherited = blueprint
        .map(|blueprint| Layer { spec: &blueprint.content, place: Place::new("spec", true) });
    let own = Layer { spec, place: Place::new("spec", false) };
    let layers: Vec<_> = inherited.into_iter().chain([own]).collect();
    let mut findings = Findings::default();
    let resolved = merge(&layers, subject, &mut findings);
    resolved.filter(|_| findings.errors.is_empty()).ok_or(findings.errors)
}

/// Makes every check that holds whichever Resource uses the Blueprint.
pub(super) fn check_blueprint(blueprint: &BlueprintSpec, findings: &mut Findings) {
    merge(
        &[Layer { spec: &blueprint.content, place: Place::new("spec", false) }],
        Subject::Blueprint,
        findings,
    );
}

fn merge(layers: &[Layer], subject: Subject, findings: &mut Findings) -> Option<Resolved> {
    let (open, is_stored) = (subject == Subject::Blueprint, subject == Subject::Stored);
    let mut written = BTreeMap::new();
    for Layer { spec, place } in layers {
        check_settings(spec, place, findings);
        written.extend(
            spec.plans
                .iter()
                .map(|(name, plan)| (name.as_str(), (plan, place.at("plans").at(name)))),
        );
    }
    let declared = params::declarations(layers, findings);
    let (mut params, release) =
        (params::values(layers, &declared, findings), release::merge(layers));
    // Their values come with the first promotion, before which nothing runs.
    for name in release.promote_from.iter().flat_map(|it| &it.params) {
        params.entry(name).or_insert(serde_json::Value::Null);
    }
    let catalog = Catalog::new(layers, &written, findings)?;
    let mut tower = Tower::default();
    let plans = plans::build(layers, &written, &catalog, &mut tower, findings);
    if is_stored && findings.is_incomplete {
        return None;
    }

    let chosen = layers
        .iter()
        .rev()
        .find_map(|layer| Some((layer.spec.plan.as_ref()?, layer.place.at("plan"))));
    // A plan with an error in it may lack tasks for that reason alone.
    if chosen.is_none() && !open && findings.errors.is_empty() {
        plans::check_something_runs(&written, &plans, findings);
    }
    let triggers = declared
        .iter()
        .filter_map(|(parameter, place)| Some((parameter.trigger.as_ref()?, place.at("trigger"))));
    for (name, place) in
        triggers.chain(chosen.clone()).filter(|(name, _)| !plans.contains_key(*name))
    {
        findings
            .add_with(&place, || format!("unknown plan `{name}`{}", advice(name, plans.keys())));
    }
    for (parameter, _) in &declared {
        let name = &parameter.name;
        if parameter.required && !open && !params.contains_key(name) {
            let message =
                format!("the parameter `{name}` is required: give it a value under `params`");
            findings.add(&Place::new("spec.params", false).at(name), message);
        }
    }

    let specs = || layers.iter().map(|layer| layer.spec);
    let interval = specs().rev().find_map(|spec| spec.interval);
    let mut source =
        specs().rev().find_map(|spec| spec.source.clone()).map(super::Source::resolved);
    // It is no part of what the source is.
    let fetch_interval = source.as_mut().and_then(|it| it.git.as_mut()?.interval.take());
    let resolved = Resolved {
        params,
        parameters: shared::parameters(declared.into_iter().map(|(it, _)| it).collect()),
        plans: shared::plans(plans),
        checks: shared::checks(
            catalog.checks.all.iter().filter_map(|check| check.compiled.clone()).collect(),
        ),
        source: source.map(shared::source),
        runner_selector: specs().flat_map(|spec| spec.runner_selector.clone()).collect(),
        plan: chosen.as_ref().map(|(name, _)| (*name).clone()),
        automatic: specs().rev().find_map(|spec| spec.automatic).unwrap_or(true),
        depends_on: distinct(specs().flat_map(|spec| &spec.depends_on)),
        concurrency: specs().rev().find_map(|spec| spec.concurrency.clone()),
        suspend: specs().rev().find_map(|spec| spec.suspend).unwrap_or(false),
        rerun_on: distinct(specs().flat_map(|spec| &spec.rerun_on)),
        interval: Period::or_seconds(interval, 600),
        fetch_interval: Period::or_seconds(fetch_interval.or(interval), 600),
        drift: specs().rev().find_map(|spec| spec.drift).unwrap_or_default(),
        lifecycle: lifecycle::merge(layers, &catalog, open, findings),
        removed: lifecycle::removed(layers, &catalog, findings),
        release,
    };
    if !open {
        release::check_merged(&resolved, findings);
    }
    if let Some((_, place)) = chosen.filter(|(name, _)| *name == "cleanup")
        && resolved.lifecycle.prevent_destroy
    {
        findings.add(&place, "`lifecycle.preventDestroy` forbids running the teardown");
    }
    if is_stored {
        findings.errors.clear();
        return Some(resolved);
    }
    let tasks = catalog
        .tasks
        .all
        .iter()
        .filter_map(|task| Some((&task.compiled.as_ref()?.templates, &task.place)));
    let checks = catalog
        .checks
        .all
        .iter()
        .filter_map(|check| Some((&check.compiled.as_ref()?.templates, &check.place)));
    let hooks = (tower.hooks.iter()).map(|(task, place)| (&task.templates, place));
    let mut scope = None;
    for (templates, place) in
        tasks.chain(hooks).chain(checks).filter(|(templates, _)| !templates.reads().is_empty())
    {
        scope
            .get_or_insert_with(|| Scope::new(&resolved, &catalog, open))
            .check(templates, place, findings);
    }
    Some(resolved)
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).cloned().collect()
}
