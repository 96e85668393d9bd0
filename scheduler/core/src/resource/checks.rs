//! A resource's health checks: started after its run, and kept on runners.

use std::mem;

use serde_json::json;
use windlass_spec::{Check, Reference, TemplateError};

use super::{Context, Inputs, Resource, Sources, context::spells};
use crate::{
    CheckOrder, Digest, Effect, JobId, RunnerId, Time,
    fleet::{World, describe_selector},
    health::{CheckRecord, CheckState},
    run::Run,
};

impl Resource {
    /// The version whose checks are tried: the last considered, if its run has succeeded and
    /// what it owns is neither stopped nor being worked on.
    fn checked(&self) -> Option<&Inputs> {
        let applied = self.applied.as_ref().is_some_and(Run::has_applied);
        let at_rest =
            self.upkeep_run().is_none() && self.record.deleting.is_none() && !self.is_stopped();
        self.record.considered.as_ref().filter(|_| applied && at_rest)
    }

    /// Starts the checks if they are due, and ends them if they rest. Nothing may judge readiness
    /// before this, or a resource would pass for Ready between its run and its checks.
    pub(super) fn align_checks(&mut self, world: &mut World) {
        let due =
            self.checked().map_or(0, |inputs| self.version(inputs).spec.resolved.checks.len());
        if due != self.record.checks.len() {
            self.sync_checks(world);
        }
    }

    /// Starts the checks that are new or edited, ends those that are gone, and leaves the rest.
    pub(super) fn sync_checks(&mut self, world: &mut World) {
        let Some(inputs) = self.checked().cloned() else {
            return self.stop_checks(world);
        };
        let spec = self.specs[&inputs.generation].clone();
        let mut old = mem::take(&mut self.edit().checks);
        for check in spec.resolved.checks.iter() {
            let digest = self.check_digest(check, &inputs, world);
            let same = old.iter().position(|old| old.name == check.name && old.digest == digest);
            self.record.checks.push(same.map(|at| old.remove(at)).unwrap_or_else(|| CheckRecord {
                name: check.name.clone(),
                digest,
                continuous: check.continuous,
                state: CheckState::Starting(world.now + check.timeout),
                message: String::new(),
                placed: None,
            }));
        }
        for mut check in old {
            check.stop(self.uid, world);
        }
    }

    /// Covers all that a check is made of but the resource's own outputs, which change only with a
    /// run. Secrets count by their versions.
    fn check_digest(&self, check: &Check, inputs: &Inputs, world: &World) -> Digest {
        let spec = self.version(inputs).spec;
        let under = |roots: &'static [&str]| {
            check.references().iter().filter(|Reference(path)| {
                path.first().is_some_and(|root| roots.contains(&root.as_str()))
            })
        };
        let references: Vec<_> = under(&["params", "deps"]).cloned().collect();
        let values =
            self.check_context(&references, inputs, world).map(|context| context.values).ok();
        let named = |name: &String| {
            under(&["secrets"])
                .any(|Reference(path)| path.get(1).is_some_and(|spelled| spells(spelled, name)))
        };
        let secrets: Vec<_> = inputs.secrets.iter().filter(|(name, _)| named(name)).collect();
        let selector = spec.selector(&check.runner_selector);
        Digest::of(&json!([check.spec, check.timeout, check.continuous, selector, values, secrets]))
    }

    fn check_context(
        &self,
        references: &[Reference],
        inputs: &Inputs,
        world: &World,
    ) -> Result<Context, String> {
        let run = self.applied.as_ref().map(Run::header);
        let run = run.map(|run| run.template_value(None));
        Sources {
            uid: self.uid,
            metadata: &self.record.metadata,
            spec: self.version(inputs).spec,
            inputs,
            outputs: &self.outputs,
            secrets: &world.secrets,
            run: &run.unwrap_or_default(),
        }
        .context(references)
    }

    pub(super) fn stop_checks(&mut self, world: &mut World) {
        if !self.record.checks.is_empty() {
            for mut check in mem::take(&mut self.edit().checks) {
                check.stop(self.uid, world);
            }
        }
    }

    /// Has the checks that are being tried given out again, with their verdicts kept: a run by
    /// hand may have changed the outputs that they read.
    pub(super) fn redirect_checks(&mut self, world: &mut World) {
        let uid = self.uid;
        for check in &mut self.edit().checks {
            check.stop(uid, world);
        }
    }

    /// Gives runners the checks that have none, and fails those whose time is over.
    pub(super) fn tend_checks(&mut self, world: &mut World) {
        let Some(inputs) = self.checked().filter(|_| !self.record.checks.is_empty()).cloned()
        else {
            return;
        };
        let spec = self.specs[&inputs.generation].clone();
        for (at, check) in spec.resolved.checks.iter().enumerate() {
            let Some(mut record) = self.record.checks.get(at).cloned() else {
                break;
            };
            if record.wants_runner() {
                self.place_check(check, &mut record, &inputs, world);
            }
            if deadline(&record, world).is_some_and(|deadline| deadline <= world.now) {
                record.state = CheckState::Overdue;
            }
            if record != self.record.checks[at] {
                self.edit().checks[at] = record;
            }
        }
    }

    fn place_check(
        &self,
        check: &Check,
        record: &mut CheckRecord,
        inputs: &Inputs,
        world: &mut World,
    ) {
        let rendered =
            self.check_context(check.references(), inputs, world).and_then(|mut context| {
                let advised = |error: TemplateError| {
                    self.outputs.advise(error.to_string(), check.references())
                };
                Ok((context.render(|it| check.render(it)).map_err(advised)?, context.masked))
            });
        let (probe, masked) = match rendered {
            Ok(rendered) => rendered,
            Err(cause) => return (record.state, record.message) = (CheckState::Broken, cause),
        };
        let spec = self.version(inputs).spec;
        let selector = spec.selector(&check.runner_selector);
        let Some((runner, job)) =
            world.place_job(self.uid, &self.record.metadata.namespace, &selector, |profile| {
                check.capabilities.is_subset(&profile.capabilities)
            })
        else {
            return record.lose_runner(&format!(
                "no runner is there to try it{}",
                describe_selector(&selector)
            ));
        };
        let workspace = check.needs_workspace().then(|| spec.workspace(inputs));
        let masked = masked.into_iter().collect();
        let order =
            CheckOrder { job, spec: probe, workspace, masked, continuous: check.continuous };
        world.send(&runner, Effect::StartCheck(Box::new(order)));
        record.placed = Some((runner, job.nonce));
        if record.state == CheckState::NoRunner || matches!(record.state, CheckState::Starting(_)) {
            record.message.clear();
        }
    }

    pub(super) fn checks_wake(&self, world: &World) -> Option<Time> {
        self.record.checks.iter().filter_map(|check| deadline(check, world)).min()
    }

    /// Takes what a runner has found, if the check is still that runner's.
    pub(crate) fn report_check(
        &mut self,
        runner: &RunnerId,
        job: JobId,
        passing: Option<bool>,
        message: String,
        world: &mut World,
    ) {
        let own = |check: &CheckRecord| check.is(job) && check.status().runner == Some(runner);
        let Some(at) = self.record.checks.iter().position(own) else {
            return world.send(runner, Effect::StopCheck(job));
        };
        let mut check = self.record.checks[at].clone();
        check.report(passing, message);
        if check.state == CheckState::Passing && !check.continuous {
            check.stop(self.uid, world);
        }
        if check != self.record.checks[at] {
            self.edit().checks[at] = check;
        }
    }

    /// Notes that a job has gone with its runner's stream. A runner that is back at once takes up
    /// its checks where they were; of one that is `gone`, no verdict is kept.
    pub(crate) fn drop_job(&mut self, job: JobId, gone: bool) {
        self.drop_resolution(job);
        if let Some(at) = self.record.checks.iter().position(|check| check.is(job)) {
            let check = &mut self.edit().checks[at];
            check.placed = None;
            if gone {
                check.lose_runner("its runner has gone");
            }
        }
    }
}

/// When a check that has not passed fails. Time in which the scheduler could not listen does not
/// count against it.
fn deadline(check: &CheckRecord, world: &World) -> Option<Time> {
    match check.state {
        CheckState::Starting(deadline) if !world.restored => Some(deadline.max(world.listening)),
        _ => None,
    }
}
