//! What runners are given, what they say, and what their silence means.

use std::collections::{BTreeMap, BTreeSet};

use super::{commits, reconciler::Reconciler, sharing::Destruction};
use crate::{
    health::CheckReport,
    model::{
        AttemptId, Change, Effect, Ending, JobId, Key, Milestone, Profile, Report, RunNumber,
        RunnerId, TaskId, Uid,
    },
    preview::Previews,
    resource::reports,
    run::{attempt, lost},
    stored::runner_record,
};

/// Takes the events that concern one runner.
pub(super) struct OfRunner<'a> {
    pub id: &'a RunnerId,
    pub reconciler: &'a mut Reconciler,
    pub previews: &'a mut Previews,
}

impl OfRunner<'_> {
    pub fn report(&mut self, report: Report) {
        let id = self.id;
        match report {
            Report::Hello { profile, paused, attempts } => self.greet(&profile, paused, &attempts),
            Report::Disconnected => {
                if self.reconciler.dispatcher.disconnect(id) {
                    self.drop_jobs(true);
                }
            }
            report => {
                // With no lease it has been told to say hello again, and will repeat itself then.
                if self.reconciler.dispatcher.hear(id) {
                    self.take_report(report);
                }
            }
        }
    }

    /// Gives it a queued task instance or drift check.
    pub fn dispatch(&mut self, task: TaskId) {
        let (uid, runner) = (task.resource, self.id);
        if task.run != RunNumber::NONE {
            let doubt = Destruction::of(self.reconciler.registry(), task).and_then(|it| it.doubt());
            self.reconciler.with_resource(uid, |it, env, out| {
                reports::dispatch(it, task, runner, doubt, env, out)
            });
            return;
        }
        let deps = self
            .reconciler
            .registry()
            .index
            .get(uid)
            .map(|it| self.reconciler.external_inputs(uid, it.metadata(), it.current()).deps);
        let deps = deps.into_iter().flatten().map(|(name, it)| (name, it.outputs)).collect();
        self.reconciler.with_resource(uid, |it, env, out| {
            reports::dispatch_drift_check(it, task.index, runner, &deps, env, out)
        });
    }

    pub fn end_lease(&mut self) {
        let id = self.id;
        self.drop_jobs(true);
        let Some(cause) = self.reconciler.dispatcher.end_lease(id) else {
            return;
        };
        if let Some((profile, last_seen)) = self.reconciler.dispatcher.departures().get(id) {
            self.reconciler.batch.changes.push(Change::Put(runner_record(
                id,
                profile,
                Some(*last_seen),
            )));
        }
        let forgotten = self.reconciler.dispatcher.trim_departures().into_iter();
        self.reconciler.batch.changes.extend(forgotten.map(|id| Change::Delete(Key::Runner(id))));
        self.rematch();
        for attempt in self.reconciler.dispatcher.runners().attempts_of(id) {
            match attempt.task.run {
                RunNumber::NONE => self.end_drift_check(attempt, Ending::Declined),
                _ => self.reconciler.with_run(attempt.task, |run, scope| {
                    lost::lose(&mut run.task_mut(attempt.task.index, scope), cause.clone(), true)
                }),
            }
        }
    }

    fn take_report(&mut self, report: Report) {
        let id = self.id;
        let put = |profile| Change::Put(runner_record(id, profile, None));
        match report {
            Report::Hello { .. } | Report::Disconnected | Report::Heartbeat => {}
            // The runner keeps these until a scheduler can store them.
            Report::Result { attempt, .. } | Report::Checkpoint { attempt, .. }
                if self.reconciler.registry().is_set_aside(attempt.task.resource) => {}
            Report::Capacity { slots, paused } => {
                let profile = self.reconciler.dispatcher.set_capacity(id, slots, paused);
                self.reconciler.batch.changes.extend(profile.map(put));
                self.reconciler.wake_unplaced();
            }
            Report::Tools(tools) => {
                let profile = self.reconciler.dispatcher.set_tools(id, tools);
                self.reconciler.batch.changes.extend(profile.map(put));
            }
            Report::Source { job, result } if job.resource == Uid::NONE => {
                self.reconciler.dispatcher.end_job(id, job);
                self.previews.take_source(id, job, result);
            }
            Report::Result { attempt, log_lines, ending } => {
                match attempt.task.run {
                    _ if attempt.task.resource == Uid::NONE => {
                        let job = JobId { resource: Uid::NONE, nonce: attempt.nonce };
                        self.reconciler.dispatcher.end_job(id, job);
                        self.previews.take_result(id, job, ending);
                    }
                    RunNumber::NONE => self.end_drift_check(attempt, ending),
                    _ => self.reconciler.with_run(attempt.task, |run, scope| {
                        if run.awaits(id, attempt) {
                            attempt::settle(
                                &mut run.task_mut(attempt.task.index, scope),
                                ending,
                                log_lines,
                            );
                        }
                    }),
                }
                self.reconciler.dispatcher.send(id, Effect::ResultStored(attempt));
            }
            Report::Checkpoint { attempt, sequence, data, outputs, identity } => {
                let mut answer = Effect::Cancel(attempt);
                // A driver destroys nothing until its first checkpoint is stored.
                let registry = self.reconciler.registry();
                let refusal = Destruction::of(registry, attempt.task)
                    .filter(|it| !it.has_begun)
                    .and_then(|it| it.refusal(identity.as_deref()));
                self.reconciler.with_run(attempt.task, |run, scope| {
                    if !run.awaits(id, attempt) {
                        return;
                    }
                    let task = &mut run.task_mut(attempt.task.index, scope);
                    if let Some(why) = refusal {
                        return attempt::refuse(task, &why);
                    }
                    attempt::checkpoint(task, sequence, &data, outputs, identity);
                    answer = Effect::CheckpointStored(attempt, sequence);
                });
                self.reconciler.dispatcher.send(id, answer);
            }
            Report::Check { job, passing, message } => {
                self.reconciler
                    .batch
                    .milestones
                    .extend(passing.map(|passing| Milestone::CheckReported { passing }));
                self.reconciler.take_check(CheckReport {
                    runner: id.clone(),
                    job,
                    passing,
                    message,
                });
            }
            Report::Source { job, result } => {
                commits::take_source(self.reconciler, id, job, result)
            }
        }
    }

    fn greet(&mut self, profile: &Profile, paused: Option<String>, held: &BTreeSet<AttemptId>) {
        let id = self.id;
        self.drop_jobs(false);
        if self.reconciler.dispatcher.greet(id, profile, paused) {
            self.reconciler.batch.changes.push(Change::Put(runner_record(id, profile, None)));
            self.rematch();
        }
        self.reconciler.wake_unplaced();

        let given = self.reconciler.dispatcher.runners().attempts_of(id);
        // After a restore an unknown attempt may be real work that began after the backup.
        if !self.reconciler.dispatcher.is_restored() {
            for stale in held.difference(&given) {
                if !self.reconciler.registry().is_set_aside(stale.task.resource) {
                    self.reconciler.dispatcher.send(id, Effect::Cancel(*stale));
                }
            }
        }
        for attempt in given {
            let is_held = held.contains(&attempt);
            match attempt.task.run {
                RunNumber::NONE if is_held => {}
                RunNumber::NONE => self.end_drift_check(attempt, Ending::Declined),
                _ => self.reconciler.with_run(attempt.task, |run, scope| {
                    lost::reattach(&mut run.task_mut(attempt.task.index, scope), is_held)
                }),
            }
        }
    }

    fn end_drift_check(&mut self, attempt: AttemptId, ending: Ending) {
        self.reconciler.with_resource(attempt.task.resource, |resource, env, out| {
            reports::report_drift(resource, self.id, attempt, ending, env, out)
        });
    }

    fn drop_jobs(&mut self, gone: bool) {
        let id = self.id;
        let mut by_resource = BTreeMap::<_, BTreeSet<_>>::new();
        for job in self.reconciler.dispatcher.take_jobs(id) {
            self.previews.lose(job);
            by_resource.entry(job.resource).or_default().insert(job);
        }
        for (uid, jobs) in by_resource {
            self.reconciler
                .with_woken(uid, |resource, _, _| reports::drop_jobs(resource, &jobs, gone));
        }
    }

    fn rematch(&mut self) {
        for task in self.reconciler.dispatcher.rematch() {
            self.reconciler.with_run(task, |run, scope| run.task_mut(task.index, scope).rematch());
        }
    }
}
