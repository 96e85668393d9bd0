//! What runners say, and what their silence means.

use std::{collections::BTreeSet, mem};

use windlass_spec::format_duration;

use super::{Fleet, Timer, runners::Runner};
use crate::{
    AttemptId, Change, Effect, Ending, Key, Milestone, Profile, Record, Report, RunNumber,
    RunnerId, Time,
};

impl Fleet {
    /// Takes one event of a runner's newest stream.
    pub fn report(&mut self, now: Time, id: &RunnerId, report: Report) {
        self.world.set_time(now);
        self.settle();
        if let Report::Hello { profile, paused, attempts } = report {
            return self.greet(id, profile, paused, &attempts);
        }
        // With no lease it has been told to say hello again, and will repeat itself then.
        let Some(runner) = self.world.runners.get_mut(id).filter(|runner| runner.connected) else {
            return;
        };
        if !matches!(report, Report::Disconnected) {
            runner.last_seen = self.world.now;
        }
        match report {
            Report::Hello { .. } | Report::Heartbeat => {}
            Report::Disconnected => {
                runner.connected = false;
                self.drop_jobs(id, true);
            }
            Report::Capacity { slots, paused } => {
                runner.paused = paused;
                if mem::replace(&mut runner.profile.slots, slots) != slots {
                    self.batch.changes.push(put(id, &runner.profile));
                }
                self.world.pending.append(&mut self.world.unplaced);
            }
            Report::Tools(tools) => {
                runner.profile.tools = tools;
                self.batch.changes.push(put(id, &runner.profile));
            }
            Report::Result { attempt, ending, .. } if attempt.task.run == RunNumber::NONE => {
                self.with_look(attempt.task, |resource, world| {
                    resource.settle_look(id, attempt, ending, world)
                });
                self.world.send(id, Effect::ResultStored(attempt));
            }
            Report::Result { attempt, log_lines, ending } => {
                self.with_run(attempt.task, |run, scope| {
                    if run.awaits(id, attempt) {
                        run.settle(attempt.task.index, ending, log_lines, scope);
                    }
                });
                self.world.send(id, Effect::ResultStored(attempt));
            }
            Report::Checkpoint { attempt, sequence, data, outputs } => {
                let mut answer = Effect::Cancel(attempt);
                self.with_run(attempt.task, |run, scope| {
                    if run.awaits(id, attempt) {
                        run.checkpoint(attempt.task.index, sequence, &data, outputs, scope);
                        answer = Effect::CheckpointStored(attempt, sequence);
                    }
                });
                self.world.send(id, answer);
            }
            Report::Check { job, passing, message } => {
                let reported = passing.map(|passing| Milestone::CheckReported { passing });
                self.world.milestones.extend(reported);
                match self.resources.get_mut(&job.resource) {
                    Some(resource) => {
                        resource.report_check(id, job, passing, message, &mut self.world);
                        self.world.pending.insert(job.resource);
                    }
                    None => self.world.send(id, Effect::StopCheck(job)),
                }
            }
            Report::Source { job, result } => {
                if let Some(resource) = self.resources.get_mut(&job.resource) {
                    resource.report_source(id, job, result, &mut self.world);
                    self.world.pending.insert(job.resource);
                }
            }
        }
    }

    /// The other instance of a runner that its hello would displace, if that one has a stream or
    /// work, and so may well be alive.
    pub fn incumbent(&self, id: &RunnerId, newcomer: &Profile) -> Option<&Profile> {
        let runner = self.world.runners.get(id)?;
        let is_active = runner.connected || self.world.runners.busy(id) > 0;
        (is_active && runner.profile.instance != newcomer.instance).then_some(&runner.profile)
    }

    fn greet(
        &mut self,
        id: &RunnerId,
        profile: Profile,
        paused: Option<String>,
        held: &BTreeSet<AttemptId>,
    ) {
        self.drop_jobs(id, false);
        let now = self.world.now;
        let mut runner = Runner::new(profile.clone(), now);
        (runner.connected, runner.paused) = (true, paused);
        let known = self.world.runners.insert(id.clone(), runner);
        if known.is_none() {
            self.world.timers.insert((now + self.world.lease, Timer::Lease(id.clone())));
        }
        if known.is_none_or(|known| known.profile != profile) {
            self.batch.changes.push(put(id, &profile));
            self.rematch();
        }
        self.world.pending.append(&mut self.world.unplaced);

        let given = self.world.runners.attempts_of(id);
        // After a restore an unknown attempt may be real work that began after the backup.
        if !self.world.restored {
            for stale in held.difference(&given) {
                self.world.send(id, Effect::Cancel(*stale));
            }
        }
        for attempt in given {
            if !held.contains(&attempt) {
                self.drop_look(id, attempt);
            }
            self.with_run(attempt.task, |run, scope| {
                run.reattach(attempt.task.index, held.contains(&attempt), scope)
            });
        }
    }

    fn drop_look(&mut self, id: &RunnerId, attempt: AttemptId) {
        self.with_look(attempt.task, |resource, world| {
            resource.settle_look(id, attempt, Ending::Declined, world)
        });
    }

    fn drop_jobs(&mut self, id: &RunnerId, gone: bool) {
        let jobs = self.world.runners.get_mut(id).map(|runner| mem::take(&mut runner.jobs));
        for job in jobs.unwrap_or_default() {
            if let Some(resource) = self.resources.get_mut(&job.resource) {
                resource.drop_job(job, gone);
                self.world.pending.insert(job.resource);
            }
        }
    }

    fn rematch(&mut self) {
        for task in self.world.queue.rematch(&self.world.runners) {
            self.with_run(task, |run, scope| run.rematch(task.index, scope.world));
        }
    }

    /// The timer is not moved at each heartbeat, so it may find that the lease has been renewed.
    pub(super) fn check_lease(&mut self, id: &RunnerId) {
        let Some(runner) = self.world.runners.get(id) else {
            return;
        };
        let end = runner.last_seen + self.world.lease;
        if end > self.world.now {
            self.world.timers.insert((end, Timer::Lease(id.clone())));
        } else {
            self.end_lease(id);
        }
    }

    pub(super) fn end_lease(&mut self, id: &RunnerId) {
        self.drop_jobs(id, true);
        self.world.send(id, Effect::Detach);
        let Some(runner) = self.world.runners.remove(id) else {
            return;
        };
        self.batch.changes.push(Change::Delete(Key::Runner(id.clone())));
        self.rematch();
        let cause = format!(
            "runner `{}` was silent for {}",
            runner.profile.name,
            format_duration(self.world.lease)
        );
        for attempt in self.world.runners.attempts_of(id) {
            self.drop_look(id, attempt);
            self.with_run(attempt.task, |run, scope| {
                run.lose(attempt.task.index, cause.clone(), true, scope.world)
            });
        }
    }
}

fn put(id: &RunnerId, profile: &Profile) -> Change {
    Change::Put(Record::new(Key::Runner(id.clone()), profile, false))
}
