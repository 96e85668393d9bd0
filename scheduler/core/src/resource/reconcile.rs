//! Carrying out the planner's steps.

use std::{collections::BTreeSet, mem, ops::ControlFlow};

use super::{Resource, reports, runs};
use crate::{
    health::Health,
    model::{Activity, ConditionType, Directive, Env, Outbox, Purpose, Stage, Status, Time, Timer},
    planner::{
        self, Blocker, Demand, ExternalInputs, Launch, ResourceView, Revise, ScanConclusion, Scans,
        Step, Tidying, rollback::NewFiles,
    },
    render::{Rank, Sources, Successes},
    requests::{DriftRequest, Override},
    revision::Revision,
    run::{Run, Scope, flow, stop, unchanged},
};

/// Why a resource takes no further step by itself.
pub(crate) enum Pause {
    /// There is nothing to do, or this holds it back.
    Waits(Option<Blocker>),
    /// It needs another generation of its spec, and has to be reconciled again.
    Revise(Revise),
}

/// A resource, with what the fleet lends it to take its steps.
pub(crate) struct Reconciliation<'a> {
    pub resource: &'a mut Resource,
    pub external: &'a ExternalInputs,
    pub env: &'a Env<'a>,
    pub out: &'a mut Outbox,
}

impl Reconciliation<'_> {
    /// Takes every step that can be taken now, asks for the jobs that are due, and says what holds
    /// back a run. [`Self::publish`] must follow once the fleet has placed those jobs. Doing both
    /// again changes nothing.
    pub(crate) fn reconcile(&mut self) -> Pause {
        self.catch_up();
        let pause = loop {
            let step = planner::next(&self.resource.input(self.external, self.env));
            match self.take(step) {
                ControlFlow::Continue(()) => {}
                ControlFlow::Break(pause @ Pause::Revise(_)) => return pause,
                ControlFlow::Break(pause) => break pause,
            }
        };
        self.poll_source();
        if let Some(NewFiles::Unknown(sources)) = planner::rollback::new_files(self.resource.view())
        {
            self.out.push(Directive::Compare(self.resource.uid, sources.into()));
        }
        self.align_checks();
        if self.resource.health.wants_runners() {
            with_checks(self.resource, self.env, |health, sources| {
                health.request_runners(sources, self.out)
            });
        }
        pause
    }

    /// Brings its status, its place in its group and its timer up to date. Says whether its deletion
    /// has only its removal left.
    pub(crate) fn publish(&mut self, blocker: Option<&Blocker>, conflict: Option<&str>) -> bool {
        self.resource.health.expire(self.env);
        self.update_slot();
        let input = self.resource.input(self.external, self.env);
        let status = planner::status(&input, blocker, conflict, &self.resource.status);
        let waiter = planner::waiter(self.resource.view(), blocker, &status);
        let is_queued = waiter.as_ref().is_some_and(|it| it.stage == Stage::Queued);
        let obstacle = planner::obstacle(&input, &status, is_queued);
        // A check's time may just have run out.
        let is_failing = planner::rollback::after_failure(&input).is_some();
        let (calendar, is_removable) = (planner::wake(&input), planner::is_removable(&input));
        if let Some(since) = status.ready_since()
            && status != *self.resource.status
        {
            self.resource.history.note_ready(since);
        }
        if is_failing {
            self.out.push(Directive::Reconcile(self.resource.uid));
        }
        if status.activity == Activity::Settled && !is_failing {
            self.resource.requests.set_override(None);
        }
        self.resource.membership.set_waiter(self.resource.uid, waiter, self.out);
        let truth = |it: &Status| {
            [ConditionType::Ready, ConditionType::HealthCheck]
                .map(|kind| it.condition(kind).map(|it| it.status))
        };
        if (status.readiness, truth(&status))
            != (self.resource.status.readiness, truth(&self.resource.status))
            || obstacle != self.resource.obstacle
        {
            self.out.push(Directive::WakeDependants(self.resource.uid));
        }
        self.resource.obstacle = obstacle;
        self.resource.status.set(status);
        let wakes = [
            self.resource.source.wake(),
            self.resource.health.wake(self.env),
            self.resource.drift.wake(),
            calendar,
        ];
        set_wake(self.resource, wakes.into_iter().flatten().min(), self.out);
        is_removable
    }

    fn take(&mut self, step: Step) -> ControlFlow<Pause> {
        match step {
            Step::Wait { blocker, scans } => {
                match scans {
                    Scans::Every(interval) => {
                        if self.resource.drift.schedule(interval, self.env.now, self.out) {
                            return self.take(Step::BeginScan);
                        }
                    }
                    Scans::Paused => self.resource.drift.unschedule(),
                    Scans::Stopped => self.resource.drift.stop(self.out),
                }
                return ControlFlow::Break(Pause::Waits(blocker));
            }
            Step::Revise(revise) => return ControlFlow::Break(Pause::Revise(revise)),
            Step::SetCandidate(candidate) => self.resource.requests.set_candidate(candidate),
            Step::NoteSchedules(plans) => plans
                .into_iter()
                .for_each(|it| self.resource.requests.note_schedule(it, self.env.calendar)),
            Step::Start(launch) => self.start(*launch),
            Step::Supersede => self.steer(stop::supersede),
            Step::Hold(held) => self.steer(|run, scope| flow::set_held(run, held, scope)),
            Step::DropLifecycle => self.steer(|run, scope| stop::drop_lifecycle(run, false, scope)),
            Step::Acknowledge { inputs, is_deployed } => {
                self.resource.history.acknowledge(inputs, is_deployed, &self.resource.inventory);
                self.sync_checks();
                self.update_slot();
            }
            Step::ForgetEdits => self.resource.history.forget_edits(),
            Step::DropRetry(notice) => {
                self.resource.requests.withdraw_retry(false);
                self.start_nothing(notice);
            }
            Step::DropManual(notice) => {
                self.resource.requests.consume_manual();
                self.start_nothing(notice);
            }
            Step::WithdrawManual => _ = self.resource.requests.withdraw_manual(),
            Step::Tidy(changes) => {
                changes.into_iter().for_each(|change| tidy(self.resource, change, self.out))
            }
            Step::BeginScan => {
                let (targets, namespace) = (
                    planner::scan_targets(self.resource.view()),
                    self.resource.current().namespace().clone(),
                );
                self.resource.drift.begin(
                    self.resource.uid,
                    &namespace,
                    targets,
                    self.env.now,
                    self.out,
                );
                self.catch_up();
            }
            Step::ConcludeScan(ScanConclusion { answers_request, corrections, notice, launch }) => {
                self.resource.drift.conclude(corrections);
                if answers_request {
                    self.resource.requests.consume_scan();
                }
                if let Some(notice) = notice {
                    self.resource.requests.set_notice(notice.into());
                }
                if let Some(launch) = launch {
                    self.start(*launch);
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Draws the consequences of a run that has begun or ended, before anything more is decided.
    fn catch_up(&mut self) {
        conclude_run(self.resource, self.out);
        self.align_checks();
        self.update_slot();
    }

    fn start(&mut self, launch: Launch) {
        let (uid, current) = (self.resource.uid, self.resource.current().clone());
        self.resource.drift.stop(self.out);
        for task in planner::fixed_definitions(self.resource.view()) {
            self.resource.inventory.redefine(current.clone(), task.clone());
            runs::index(self.resource, &task.name, self.out);
        }
        let spec = match launch.demand {
            Demand::Schedule | Demand::Manual { .. } => {
                self.resource.history.spec(launch.inputs.generation).cloned()
            }
            _ => None,
        };
        let spec = spec.unwrap_or(current);
        let view = ResourceView { spec: &spec, ..self.resource.view() };
        let (table, compiled) = planner::draft(view, &launch, self.env.calendar, self.out.nonce());
        if launch.purpose != Purpose::Trigger {
            self.resource.health.stop(uid, self.out);
        }
        let mut acknowledges = None;
        match launch.demand {
            Demand::Apply(_) => {
                self.resource.requests.consume_for_apply();
                self.resource.membership.hold_slot(uid, spec.group(), self.out);
                acknowledges = Some(launch.inputs);
            }
            Demand::Manual { .. } => self.resource.requests.consume_manual(),
            Demand::Schedule => {
                self.resource.requests.note_schedule(launch.plans.concat(), self.env.calendar)
            }
            Demand::Inventory => {}
        }
        self.resource.requests.consume_for_run();
        let run = runs::with_scope(self.resource, self.env, self.out, |_, scope| {
            Run::begin(uid, table, spec, compiled, scope)
        });
        if let Some(Override::Unused(until)) = self.resource.requests.calendar_override()
            && self.env.calendar < until
            && run.is_change()
        {
            self.resource.requests.set_override(Some(Override::UsedBy(run.number())));
        }
        self.resource.history.begin(run, acknowledges, &self.resource.inventory);
        self.catch_up();
    }

    fn start_nothing(&mut self, notice: String) {
        self.resource.drift.stop(self.out);
        self.resource.requests.set_notice(notice);
        self.catch_up();
    }

    fn steer(&mut self, act: impl FnOnce(&mut Run, &mut Scope)) {
        runs::with_run(
            self.resource,
            self.resource.history.latest_number(),
            self.env,
            self.out,
            act,
        );
        self.catch_up();
    }

    fn poll_source(&mut self) {
        if self.resource.deleting().is_some() {
            return self.resource.source.stop(self.out);
        }
        let spec = self.resource.declared().clone();
        if let Some(outcome) = self.resource.source.poll(
            self.resource.uid,
            &spec,
            self.external.resolution.as_ref(),
            self.env,
            self.out,
        ) {
            reports::note_fetch(self.resource, outcome);
        }
    }

    /// Starts the checks if they are due, and ends them if they rest. Nothing may judge readiness
    /// before this, or a resource would pass for Ready between its run and its checks.
    fn align_checks(&mut self) {
        let due = self
            .resource
            .view()
            .checked()
            .map_or(0, |revision| revision.spec.resolved.checks.len());
        if due != self.resource.health.count() {
            self.sync_checks();
        }
    }

    fn sync_checks(&mut self) {
        if with_checks(self.resource, self.env, |health, sources| {
            health.sync(sources, self.env.now, self.out)
        })
        .is_none()
        {
            self.resource.health.stop(self.resource.uid, self.out);
        }
    }

    fn update_slot(&mut self) {
        self.resource.membership.set_slot(
            self.resource.uid,
            planner::slot(self.resource.view()),
            self.out,
        );
    }
}

/// Deals with the end of the latest run, once.
fn conclude_run(resource: &mut Resource, out: &mut Outbox) {
    let (started, is_deleting) = (resource.lifecycle().started, resource.deleting().is_some());
    let Some(run) = resource.history.conclude(&resource.inventory) else {
        return;
    };
    out.push(Directive::WakeDependants(resource.uid));
    let mut successes = Successes::clone(&resource.successes);
    unchanged::note_successes(run, &mut successes);
    if !successes.is_empty() {
        let tasks = run.spec().resolved.plans.values().flat_map(|plan| plan.tasks());
        let defined: BTreeSet<_> = tasks.map(|task| &task.name).collect();
        successes.retain(|task, _| defined.contains(task));
    }
    resource.successes.set(successes);
    for task in planner::rollback::bypassed(&resource.inventory, run) {
        resource.inventory.undeclare(&task);
    }
    for (task, fault) in planner::faults(run) {
        match fault {
            Some(_) => resource.inventory.set_fault(task, fault),
            None => resource.inventory.review_fault(task, started),
        }
    }
    let purpose = run.header().purpose;
    if matches!(purpose, Purpose::Removal | Purpose::Deletion) {
        resource.inventory.expire_confirmations();
    }
    // What has been destroyed may be what another task had adopted.
    if purpose == Purpose::Removal && !is_deleting {
        resource.requests.ask_scan(DriftRequest::Check);
    }
    if matches!(purpose, Purpose::Apply | Purpose::Trigger) && run.has_succeeded() {
        for task in planner::left_behind(&resource.inventory, run) {
            resource.inventory.note_left_behind(&task);
        }
    }
    if purpose != Purpose::Apply {
        // It may have changed the outputs that checks read.
        return resource.health.reissue(resource.uid, out);
    }
    resource.requests.end_operation();
    if run.has_applied() && !resource.outputs.by_task().is_empty() {
        let tasks = run.spec().resolved.plans.values().flat_map(|plan| plan.tasks());
        let defined: BTreeSet<_> = tasks.map(|task| task.name.as_str()).collect();
        resource
            .outputs
            .retain(|task| defined.contains(task) || resource.inventory.get(task).is_some());
    }
}

fn tidy(resource: &mut Resource, change: Tidying, out: &mut Outbox) {
    match change {
        Tidying::Rename { from, to } => {
            resource.drift.abandon(out);
            resource.outputs.remove(&from);
            let outputs = resource.inventory.get(&from).and_then(|it| it.record.outputs.clone());
            resource.outputs.refresh(&to, Rank::default(), outputs);
            resource.inventory.rename(&from, to);
        }
        Tidying::Forget(task) => {
            resource.drift.abandon(out);
            runs::forget(resource, &task, out);
        }
        Tidying::ClearFault(task) => resource.inventory.set_fault(&task, None),
    }
}

/// Gives up all that a resource holds in the fleet, before it is removed.
pub(crate) fn release(resource: &mut Resource, out: &mut Outbox) {
    resource.health.stop(resource.uid, out);
    resource.drift.abandon(out);
    resource.source.stop(out);
    resource.membership.set_slot(resource.uid, None, out);
    resource.membership.set_waiter(resource.uid, None, out);
    set_wake(resource, None, out);
}

fn set_wake(resource: &mut Resource, wake: Option<Time>, out: &mut Outbox) {
    if let Some(old) = mem::replace(&mut resource.wake, wake).filter(|old| Some(*old) != wake) {
        out.push(Directive::ClearTimer(old, Timer::Resource(resource.uid)));
    }
    if let Some(at) = wake {
        out.push(Directive::SetTimer(at, Timer::Resource(resource.uid)));
    }
}

/// Lends the checks what their templates read; `None` while they rest.
fn with_checks(
    resource: &mut Resource,
    env: &Env,
    act: impl FnOnce(&mut Health, &Sources),
) -> Option<()> {
    resource.view().checked()?;
    let Revision { spec, inputs } = resource.history.revision(resource.history.acknowledged()?);
    let sources = Sources {
        uid: resource.uid,
        metadata: &resource.declaration.metadata,
        spec,
        inputs,
        outputs: &resource.outputs,
        secrets: env.secrets,
        run: &resource.history.applied()?.header().template_value(None),
    };
    act(&mut resource.health, &sources);
    Some(())
}
