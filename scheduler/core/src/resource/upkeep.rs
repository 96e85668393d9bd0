//! Keeping what a resource owns as declared, between the runs that apply its spec: started or
//! stopped, corrected, renamed, removed.

use std::time::Duration;

use windlass_spec::{Concurrency, Disposal, Drift, Lifecycle};

use super::{Fault, Inputs, Item, ItemStatus, ObjectState, Resource, Verb, retry::RetryRequest};
use crate::{
    Cause, Purpose, Refusal, Reply, Section, Time,
    fleet::World,
    run::{Run, rerun::Start, table::InventoryAction},
};

/// The pause after a first correction. It doubles with each one that does not last.
const CORRECTION_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_CORRECTION_PAUSE: Duration = Duration::from_secs(60 * 60);

/// What has been asked for after a fresh look. Each includes those before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DriftRequest {
    Check,
    /// Start or stop what is not as `lifecycle.started` says, for this requester.
    Enforce(String),
    /// Correct all that differs, for this requester.
    Sync(String),
}

/// Corrections in a row, and the time before which there is no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Corrections {
    pub count: u32,
    pub rest_until: Time,
}

impl Resource {
    /// The things that it owns, oldest first.
    pub fn inventory(&self) -> Vec<ItemStatus<'_>> {
        let items = self.inventory.oldest_first().into_iter().map(|(task, item)| ItemStatus {
            task,
            key: &item.record.key,
            kind: item.task.kind,
            destroyable: item.task.verbs().destroy,
            seen: item.record.seen.as_ref(),
            drift: item.drift(self.started()),
            fault: item
                .record
                .fault
                .as_ref()
                .map(|fault| &*fault.message)
                .or(item.record.check_error.as_deref()),
        });
        items.collect()
    }

    /// The tasks of its spec that own what they make, its Blueprint's included.
    pub fn owning_tasks(&self) -> impl Iterator<Item = &windlass_spec::Task> {
        self.current().owned_tasks().map(|task| &**task)
    }

    /// Its `lifecycle`, its Blueprint's included.
    pub fn lifecycle(&self) -> &Lifecycle {
        &self.current().resolved.lifecycle
    }

    /// Its `concurrency`, its Blueprint's included.
    pub fn concurrency(&self) -> Option<&Concurrency> {
        self.current().resolved.concurrency.as_ref()
    }

    pub(super) fn started(&self) -> Option<bool> {
        self.current().resolved.lifecycle.started
    }

    /// Asks for a fresh look, and with a requester for a correction of what it finds.
    pub(crate) fn look(&mut self, correct_for: Option<&str>) -> Result<Reply, Refusal> {
        self.check_not_deleting()?;
        let failed = self.applied.as_ref().filter(|run| !run.is_active() && !run.has_applied());
        if let Some(run) = failed.filter(|_| correct_for.is_some()) {
            return Err(Refusal::Precondition(format!(
                "run {} did not succeed, so there is nothing to correct to; mend it, or give \
                 `windlass retry`",
                run.number()
            )));
        }
        let asked = correct_for
            .map_or(DriftRequest::Check, |requester| DriftRequest::Sync(requester.into()));
        self.edit().upkeep = self.record.upkeep.clone().max(Some(asked));
        self.round.outdate();
        let message = match correct_for {
            Some(_) => "what it owns is looked at, and corrected if it differs",
            None => "what it owns is looked at",
        };
        Ok(Reply::Done { run: None, message: message.into() })
    }

    /// Carries out `previousName` and `removed: orphan`, which need no runner.
    pub(super) fn tidy_inventory(&mut self, world: &mut World) {
        if self.inventory.is_empty() {
            return;
        }
        let spec = self.current().clone();
        for name in self.inventory.names() {
            let disposal = spec.resolved.removed.get(&name);
            let can_destroy =
                self.inventory.get(&name).is_some_and(|item| item.task.verbs().destroy);
            let successor =
                spec.successor(&name).filter(|task| self.inventory.get(&task.name).is_none());
            if spec.owned(&name).is_some()
                || successor.is_none() && can_destroy && disposal != Some(&Disposal::Orphan)
            {
                continue;
            }
            self.stop_round(true, world);
            self.outputs.remove(&name);
            if let (Some(item), Some(task)) = (self.inventory.remove(&name), successor) {
                self.outputs.refresh(&task.name, Default::default(), item.record.outputs.clone());
                self.inventory.insert(task.name.clone(), item);
            }
        }
        // A start or a stop that is no longer asked for cannot be at fault.
        for name in self.inventory.names() {
            let moot = |fault: &Fault| match fault.verb {
                Verb::Destroy => spec.owned(&name).is_some() && self.record.deleting.is_none(),
                Verb::Apply | Verb::Prune => false,
                _ => self.started().is_none(),
            };
            if self
                .inventory
                .get(&name)
                .and_then(|item| item.record.fault.as_ref())
                .is_some_and(moot)
                && let Some(record) = self.inventory.edit(&name)
            {
                record.fault = None;
            }
        }
    }

    /// Takes the next step of upkeep while no run is active, and says whether there was one.
    /// `settled` says that no change is waiting to be applied.
    pub(super) fn keep_up(&mut self, inputs: &Inputs, settled: bool, world: &mut World) -> bool {
        let may_run = !self.is_suspended();
        let sound = may_run && settled && self.applied.as_ref().is_some_and(Run::has_applied);
        let unfaulted = |action: &InventoryAction| {
            self.inventory.get(&action.task).is_some_and(|item| {
                item.record.fault.as_ref().is_none_or(|fault| fault.verb != action.verb)
            })
        };
        if sound
            && self
                .actions(Purpose::Removal, &[])
                .iter()
                .any(|action| action.section == Section::Destroy && unfaulted(action))
        {
            self.stop_round(false, world);
            let author = self.record.author.clone();
            return !self.round.is_open()
                && self.launch_chores(
                    Purpose::Removal,
                    Cause::Removal,
                    "it owns what its spec no longer has",
                    &author,
                    inputs,
                    world,
                );
        }
        if self.round.take_complete() {
            return self.act_on_round(inputs, may_run, sound, world)
                || self.begin_round(false, world);
        }
        let asked = self
            .record
            .upkeep
            .as_ref()
            .is_some_and(|asked| may_run || *asked == DriftRequest::Check);
        self.begin_round(asked, world)
    }

    fn act_on_round(
        &mut self,
        inputs: &Inputs,
        may_run: bool,
        sound: bool,
        world: &mut World,
    ) -> bool {
        let asked =
            self.record.upkeep.clone().filter(|asked| may_run || *asked == DriftRequest::Check);
        if asked.is_some() {
            self.edit().upkeep = None;
        }
        let started = self.started();
        let drifted = self.inventory().into_iter().find(|item| !item.drift.is_empty());
        let drift = drifted.map(|item| format!("`{}`: {}", item.task, item.drift.join("; ")));
        let Corrections { count, rest_until } = self.record.corrections;
        let correcting = self.current().resolved.drift == Drift::Correct && rest_until <= world.now;
        match (drift, &asked) {
            (Some(why), Some(DriftRequest::Sync(requester))) if sound => {
                return self.launch_chores(
                    Purpose::Correction,
                    Cause::Sync,
                    &why,
                    requester,
                    inputs,
                    world,
                );
            }
            // One who only looks must not set anything off.
            (Some(why), _) if sound && correcting && asked != Some(DriftRequest::Check) => {
                let pause = CORRECTION_PAUSE
                    .saturating_mul(2_u32.saturating_pow(count))
                    .min(LONGEST_CORRECTION_PAUSE);
                self.edit().corrections =
                    Corrections { count: count + 1, rest_until: world.now + pause };
                return self.launch_chores(
                    Purpose::Correction,
                    Cause::Drift,
                    &why,
                    "windlass",
                    inputs,
                    world,
                );
            }
            (Some(_), Some(DriftRequest::Sync(_))) => {
                self.edit().notice =
                    "nothing was corrected: the spec has not been applied in full".into();
            }
            (None, _) if count > 0 => self.edit().corrections = Corrections::default(),
            _ => {}
        }
        let Some(DriftRequest::Enforce(requester) | DriftRequest::Sync(requester)) = &asked else {
            return false;
        };
        // One that could not be seen gets a run too, which tries again and keeps a log.
        let amiss = |item: &Item| {
            let movable = matches!(
                item.state(),
                Some(ObjectState::Running | ObjectState::Stopped | ObjectState::Changing)
            );
            item.wanted(started).is_some()
                && (item.record.check_error.is_some()
                    || movable && item.state() != item.wanted(started))
        };
        let kept = |task: &String| self.current().owned(task).is_some();
        let why = format!("`lifecycle.started` is {}", started.unwrap_or_default());
        self.inventory.iter().any(|(task, item)| kept(task) && amiss(item))
            && self.launch_chores(
                Purpose::Lifecycle,
                Cause::Lifecycle,
                &why,
                requester,
                inputs,
                world,
            )
    }

    fn launch_chores(
        &mut self,
        purpose: Purpose,
        cause: Cause,
        why: &str,
        requester: &str,
        inputs: &Inputs,
        world: &mut World,
    ) -> bool {
        let request = RetryRequest::new(Start::Setup, cause, why, requester);
        self.launch_aside(purpose, Vec::new(), request, None, inputs.clone(), world);
        true
    }

    /// Whether it is stopped on purpose, or was left stopped by a run. Its checks rest meanwhile. A
    /// thing that stops by itself is for its checks to find.
    pub(super) fn is_stopped(&self) -> bool {
        let kept = |task: &String| self.current().owned(task).is_some();
        self.inventory.iter().any(|(task, item)| {
            kept(task)
                && match item.wanted(self.started()) {
                    Some(wanted) => wanted == ObjectState::Stopped,
                    None => item.is_declared() && item.record.left_stopped,
                }
        })
    }
}
