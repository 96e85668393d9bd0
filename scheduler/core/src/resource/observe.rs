//! Rounds of looks at what a resource owns. A look changes nothing, so it is no run and is not
//! stored: after a restart it is made again. Its attempt has the run number 0.

use std::{collections::BTreeMap, time::Duration};

use windlass_spec::Drift;

use super::{Fault, Item, ObjectState, Resource, Verb};
use crate::{
    AttemptId, Effect, Ending, RunNumber, RunnerId, Section, TaskId, TaskIndex, TaskInstance, Time,
    fleet::{Need, World},
};

#[derive(Default)]
pub(super) struct Round {
    /// By each thing's `order`.
    looks: BTreeMap<TaskIndex, Look>,
    /// It has begun, and has been neither called off nor acted on.
    valid: bool,
    /// When the next one begins, unasked.
    next: Option<Time>,
}

struct Look {
    task: String,
    need: Need,
    since: Time,
    attempt: Option<(RunnerId, u64)>,
}

impl Round {
    pub fn is_open(&self) -> bool {
        !self.looks.is_empty()
    }

    /// What it finds may be older than a request that has come since.
    pub fn outdate(&mut self) {
        self.valid = false;
    }

    /// Whether a whole round has come in since the last call.
    pub fn take_complete(&mut self) -> bool {
        !self.is_open() && std::mem::take(&mut self.valid)
    }

    pub fn wake(&self) -> Option<Time> {
        self.next
    }
}

impl Resource {
    /// The things to look at: those that are held to the spec, and those that it starts or stops.
    fn watched(&self) -> Vec<(&String, &Item)> {
        let resolved = &self.current().resolved;
        let mut items = self.inventory.oldest_first();
        items.retain(|(task, item)| {
            let concerned = item.is_declared() || item.wanted(resolved.lifecycle.started).is_some();
            concerned && item.task.verbs().observe && self.current().owned(task).is_some()
        });
        items
    }

    /// Begins a round if one is `asked` for or its time has come, and says whether it did.
    pub(super) fn begin_round(&mut self, asked: bool, world: &mut World) -> bool {
        if self.round.is_open() {
            return false;
        }
        let spec = self.current().clone();
        let periodic = spec.resolved.drift != Drift::Ignore && !self.watched().is_empty();
        if !asked {
            let pause = (spec.resolved.interval / 10)
                .mul_f64(9.0 + world.rng.f64())
                .max(Duration::from_millis(1));
            // A shorter interval takes effect at once.
            let next = self
                .round
                .next
                .map_or(world.now + pause, |next| next.min(world.now + spec.resolved.interval));
            self.round.next = periodic.then_some(next);
            if self.round.next.is_none_or(|next| next > world.now) {
                return false;
            }
        }
        let looks = self.watched().into_iter().map(|(task, item)| {
            let own = spec.owned(task).unwrap_or(&item.task);
            let need = Need {
                kind: item.task.kind,
                capabilities: item.task.capabilities.clone(),
                selector: spec.selector(&own.runner_selector),
                background: true,
            };
            (
                TaskIndex(item.record.order),
                Look { task: task.clone(), need, since: world.now, attempt: None },
            )
        });
        self.round = Round { looks: looks.collect(), valid: true, next: None };
        for (index, look) in &self.round.looks {
            world.queue.add(
                look.need.clone(),
                spec.namespace(),
                look.since,
                self.look_id(*index),
                &world.runners,
            );
        }
        true
    }

    /// Calls the round off, as a run is about to start. The looks that runners have end in their
    /// own time, unless they are dropped `at_once`.
    pub(super) fn stop_round(&mut self, at_once: bool, world: &mut World) {
        (self.round.valid, self.round.next) = (false, None);
        for (index, look) in std::mem::take(&mut self.round.looks) {
            let task = self.look_id(index);
            let Some((runner, nonce)) = &look.attempt else {
                world.queue.remove(&look.need, self.current().namespace(), look.since, task);
                continue;
            };
            let attempt = AttemptId { task, nonce: *nonce };
            world.send(runner, Effect::Cancel(attempt));
            if at_once {
                world.runners.release(runner, attempt);
            } else {
                self.round.looks.insert(index, look);
            }
        }
    }

    /// Sets no timer for the next round, while none may begin.
    pub(super) fn rest_round(&mut self) {
        self.round.next = None;
    }

    fn look_id(&self, index: TaskIndex) -> TaskId {
        TaskId { resource: self.uid, run: RunNumber::NONE, index }
    }

    /// The task of a look that is under way.
    pub(crate) fn looked_at(&self, id: AttemptId) -> Option<&str> {
        let look = self.round.looks.get(&id.task.index)?;
        (look.attempt.as_ref()?.1 == id.nonce).then_some(&look.task)
    }

    /// Gives a queued look to a runner.
    pub(crate) fn dispatch_look(&mut self, index: TaskIndex, runner: &RunnerId, world: &mut World) {
        let Some(mut look) = self.round.looks.remove(&index) else {
            return;
        };
        let id = AttemptId { task: self.look_id(index), nonce: world.rng.u64(..) };
        world.queue.remove(&look.need, self.current().namespace(), look.since, id.task);
        let Some(item) = self.inventory.get(&look.task) else {
            return;
        };
        let instance =
            TaskInstance::action(Section::Lifecycle, &look.task, item.task.kind, Verb::Observe);
        match item.assignment(id, &self.record.metadata, instance, world) {
            Ok(assignment) => {
                world.runners.hold(runner, id);
                world.send(runner, Effect::Assign(assignment));
                look.attempt = Some((runner.clone(), id.nonce));
                self.round.looks.insert(index, look);
            }
            Err(cause) => self.note_unseen(&look.task, cause),
        }
    }

    /// Takes the end of a look, if it is one that `runner` has.
    pub(crate) fn settle_look(
        &mut self,
        runner: &RunnerId,
        id: AttemptId,
        ending: Ending,
        world: &mut World,
    ) {
        let index = id.task.index;
        let given = |look: &Look| look.attempt.as_ref() == Some(&(runner.clone(), id.nonce));
        if !self.round.looks.get(&index).is_some_and(given) {
            return;
        }
        let Some(mut look) = self.round.looks.remove(&index) else {
            return;
        };
        world.runners.release(runner, id);
        match ending {
            Ending::Done { observation, .. } => {
                if let Some(record) = self.inventory.edit(&look.task) {
                    record.left_stopped &= observation
                        .as_ref()
                        .is_some_and(|seen| seen.state == Some(ObjectState::Stopped));
                    (record.seen, record.check_error) =
                        (Some((world.now, observation.unwrap_or_default())), None);
                }
                self.judge(&look.task);
            }
            Ending::Failed { failure, .. } => self.note_unseen(&look.task, failure.summary()),
            Ending::Yielded { message, .. } => self.note_unseen(&look.task, message),
            _ if self.round.valid => {
                look.attempt = None;
                world.queue.add(
                    look.need.clone(),
                    self.current().namespace(),
                    look.since,
                    id.task,
                    &world.runners,
                );
                self.round.looks.insert(index, look);
            }
            _ => {}
        }
    }

    fn note_unseen(&mut self, task: &str, cause: String) {
        if let Some(record) = self.inventory.edit(task) {
            record.check_error = Some(cause);
        }
    }

    /// Faults a thing whose state allows neither start nor stop, and clears one that is in order.
    pub(super) fn judge(&mut self, task: &str) {
        let started = self.current().resolved.lifecycle.started;
        let Some(item) = self.inventory.get(task) else {
            return;
        };
        let Some((_, seen)) = &item.record.seen else {
            return;
        };
        let wanted = item.wanted(started);
        let old = item.record.fault.clone();
        let fault = |message| Some(Fault { verb: Verb::Start, message });
        let new = match (seen.state, wanted) {
            _ if old.as_ref().is_some_and(|fault| fault.verb == Verb::Destroy) => {
                return;
            }
            (Some(ObjectState::Error | ObjectState::Unknown), Some(_)) => fault(format!(
                "`{task}` is in a state that allows neither start nor stop: {}",
                seen.detail
            )),
            (Some(ObjectState::Absent), Some(_)) if item.is_declared() => {
                fault(format!("`{task}` no longer exists; `windlass sync` makes it again"))
            }
            (state, _) => old.clone().filter(|fault| match fault.verb {
                Verb::Apply => item.needs_apply(),
                Verb::Prune => seen.surplus,
                _ => wanted.is_some() && state != wanted && state != Some(ObjectState::Absent),
            }),
        };
        if new != old
            && let Some(record) = self.inventory.edit(task)
        {
            record.fault = new;
        }
    }
}
