//! Whether something that is due may start: one table of intents against gates.
//!
//! To add a gate, give it a [`Gate`] and a [`Blocker`], put it in the rows that it holds back, and
//! say in `wording.rs` what users are told.

mod wording;

use super::{
    children::{UnreadyChildren, awaited_by_run},
    group::{group_counts, own_slot, passes_halt},
    input::{Input, ResourceView},
    upstream::{Obstacle, obstacles, worst_obstacle},
};
use crate::model::{Purpose, Readiness};

/// Something that a resource may want to start.
#[derive(Clone, Copy)]
pub(crate) enum Intent {
    /// A run that applies the spec.
    Apply,
    /// Cutting short a run that only waits, for a change.
    Supersede,
    /// The next task of a run that applies the spec, after that run has waited.
    ContinueApply,
    /// The same, of a removal.
    ContinueRemoval,
    /// The same, of a trigger or a correction.
    ContinueOther,
    /// A trigger, or a retry of a run that does not apply the spec.
    Manual,
    /// A run that destroys or prunes what the spec no longer has.
    Removal,
    /// A run that corrects drift.
    Correction,
    /// A run that starts or stops objects, as `lifecycle.started` says.
    Lifecycle,
    /// A run that deletes the resource.
    Deletion,
    /// A drift scan.
    Scan,
}

/// One condition for starting. [`Gate::blocker`] says when each is closed.
#[derive(Clone, Copy)]
enum Gate {
    Source,
    Run,
    Restore,
    Suspension,
    Dependencies,
    DependenciesAgain,
    DependencyOutputs,
    Upstream,
    Dependants,
    Children,
    Handover,
    GroupHalt,
    GroupLimit,
    DriftScan,
}

impl Intent {
    /// Of several gates that are closed, the first is the one that users are told of.
    #[rustfmt::skip]
    fn gates(self) -> &'static [Gate] {
        use Gate::*;
        match self {
            Self::Apply           => &[Source, Run, Restore, Suspension, Dependencies, GroupHalt, GroupLimit, DriftScan],
            Self::Supersede       => &[             Restore, Suspension],
            Self::ContinueApply   => &[                      Suspension, DependenciesAgain, GroupHalt, Children],
            Self::ContinueRemoval => &[Source,               Suspension, Handover, Upstream],
            Self::ContinueOther   => &[                      Suspension, Upstream],
            Self::Manual          => &[Source, Run, Restore, Suspension, DependencyOutputs, Upstream, DriftScan],
            Self::Removal         => &[Source, Run, Restore, Suspension, Handover, Upstream, DriftScan],
            Self::Correction      => &[Source, Run, Restore, Suspension, Upstream],
            Self::Lifecycle       => &[        Run, Restore, Suspension],
            Self::Deletion        => &[        Run, DriftScan, Restore, Dependants],
            Self::Scan            => &[        Run, Restore],
        }
    }
}

/// Why something that is due has not started.
pub(crate) enum Blocker {
    /// The git ref has yet to be resolved.
    Source,
    /// A run is active.
    Run,
    Restored,
    Suspended,
    /// A dependency, direct or not, and its readiness if it exists.
    Dependency(String, Option<Readiness>),
    /// Those that depend on it are being deleted too, and go first.
    Dependants(Readiness),
    /// Children that an earlier task of the run has applied are not Ready.
    Children(UnreadyChildren),
    /// Another resource of the same apply or commit may yet take over what is to be removed.
    Handover,
    /// `fixing` says that a member that has failed is running again, and so may lift the halt.
    GroupHalted {
        fixing: bool,
    },
    /// `moving` says that some member that has a slot needs no person to go on.
    GroupFull {
        moving: bool,
    },
    /// A drift check is with a runner, and has yet to end.
    DriftScan,
}

/// Refuses an intent by the first of its gates that is closed.
pub(crate) fn admit(intent: Intent, input: &Input) -> Result<(), Blocker> {
    blockers(intent, input).next().map_or(Ok(()), Err)
}

/// All that holds an intent back, in order.
pub(crate) fn blockers(intent: Intent, input: &Input) -> impl Iterator<Item = Blocker> {
    intent.gates().iter().filter_map(|gate| gate.blocker(input))
}

impl Gate {
    fn blocker(self, input: &Input) -> Option<Blocker> {
        let resource = input.resource;
        let group = resource.spec.resolved.concurrency.as_ref();
        match self {
            Self::Source => resource.source.is_stale().then_some(Blocker::Source),
            Self::Run => resource.history.active().map(|_| Blocker::Run),
            Self::Restore => input.restored.then_some(Blocker::Restored),
            Self::Suspension => resource.is_suspended().then_some(Blocker::Suspended),
            Self::Dependencies => worst_obstacle(input).map(Obstacle::blocker),
            Self::DependenciesAgain => {
                safe_to_await(input).min_by_key(Obstacle::is_progressing).map(Obstacle::blocker)
            }
            // A failure upstream must not keep an operator from a backup or a repair.
            Self::Upstream => safe_to_await(input).find_map(Obstacle::busy_blocker),
            // Tasks could not be given the outputs of a dependency that has never been Ready.
            Self::DependencyOutputs => {
                resource
                    .spec
                    .task_reads
                    .iter()
                    .find(|(name, _)| input.outputs_of(name).is_none())?;
                Self::Dependencies.blocker(input)
            }
            Self::Dependants => input.external.dependants.map(Blocker::Dependants),
            Self::Children => awaited_by_run(input).map(Blocker::Children),
            Self::Handover => input.external.handover.as_ref().map(|_| Blocker::Handover),
            Self::GroupHalt => {
                let counts = group_counts(input);
                let halted = counts.failed >= group?.halt_after_failures? as usize;
                (halted && !passes_halt(resource))
                    .then_some(Blocker::GroupHalted { fixing: counts.fixing > 0 })
            }
            Self::GroupLimit => {
                let counts = group_counts(input);
                let is_full = counts.holding >= group?.limit as usize;
                (is_full && !own_slot(resource).is_some_and(|slot| slot.holding))
                    .then_some(Blocker::GroupFull { moving: counts.blocked < counts.holding })
            }
            Self::DriftScan => resource.drift.is_on_runners().then_some(Blocker::DriftScan),
        }
    }
}

/// What keeps the active run from going on after a wait.
pub(super) fn recheck(input: &Input) -> Option<Blocker> {
    let intent = match input.resource.history.active()?.header().purpose {
        Purpose::Apply => Intent::ContinueApply,
        Purpose::Removal => Intent::ContinueRemoval,
        Purpose::Trigger | Purpose::Correction => Intent::ContinueOther,
        Purpose::Lifecycle | Purpose::Deletion => return None,
    };
    admit(intent, input).err()
}

/// The obstacles but for those that may be waiting for the slot that this resource holds in its
/// group. Were it to wait for one of those, neither would ever go on.
fn safe_to_await(input: &Input) -> impl Iterator<Item = Obstacle> {
    let ResourceView { slot, history, requests, .. } = input.resource;
    // With only its checks left, it gives the slot up by itself.
    let is_holding = slot.is_some_and(|slot| slot.holding)
        && (history.active().is_some() || requests.drift().is_some());
    obstacles(input).filter(move |it| !(is_holding && it.is_queued))
}
