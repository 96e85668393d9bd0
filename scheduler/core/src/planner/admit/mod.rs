//! Whether something that is due may start: one table of intents against gates.
//!
//! To add a gate, give it a [`Gate`] and a [`Blocker`], put it in the rows that it holds back, and
//! say in `wording.rs` what users are told.

mod wording;

pub(super) use self::wording::unplaced_fetch;
use super::{
    calendar,
    children::{UnreadyChildren, awaited_by_run},
    choose::choose,
    group::{group_counts, own_slot, passes_halt},
    input::{Input, ResourceView},
    launch::plans_to_apply,
    rollback,
    upstream::{Obstacle, obstacles, worst_obstacle},
};
use crate::model::{Name, Purpose, Readiness, Time, is_secret};

/// Something that a resource may want to start.
#[derive(Clone, Copy)]
pub(crate) enum Intent {
    /// A run that applies the spec.
    Apply,
    /// Such a run, for a rollback.
    Rollback,
    /// Taking the values of an earlier stage.
    Promote,
    /// Cutting short a run that only waits, for a change.
    Supersede,
    /// The next task of a run that applies the spec, after that run has waited.
    ContinueApply,
    /// The same, of a removal.
    ContinueRemoval,
    /// The same, of a rollback.
    ContinueRollback,
    /// The same, of a deletion.
    ContinueDeletion,
    /// The same, of a correction, or of a plan that was run by hand and changes something.
    ContinueChange,
    /// The same, of any other plan.
    ContinueOther,
    /// A trigger or a schedule's run, or a retry of one, that changes nothing that is deployed.
    Manual,
    /// One that does, or a retry of any other run that does not apply the spec.
    ManualChange,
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
    /// That, only while a place will come free by itself.
    MovingGroupLimit,
    DriftScan,
    Promotion,
    RuleChange,
    Secrets,
    Freeze,
    Window,
    /// Both of those, unless the run is amid work that it must finish.
    CalendarAgain,
}

impl Intent {
    /// That of the run that would apply this resource's spec.
    pub(super) fn applying(resource: ResourceView) -> Self {
        if rollback::is_under_way(resource)
            && (rollback::is_pending(resource) || resource.requests.retry().is_some())
        {
            Self::Rollback
        } else {
            Self::Apply
        }
    }

    pub(super) fn manual(is_change: bool) -> Self {
        if is_change { Self::ManualChange } else { Self::Manual }
    }

    /// Of several gates that are closed, the first is the one that users are told of.
    #[rustfmt::skip]
    fn gates(self) -> &'static [Gate] {
        use Gate::*;
        match self {
            Self::Apply            => &[RuleChange, Source, Run, Restore, Suspension, Promotion, Freeze, Window, Dependencies, Secrets, GroupHalt, GroupLimit, DriftScan],
            Self::Rollback         => &[        Run, Restore, Suspension, DependencyOutputs, Secrets, MovingGroupLimit, DriftScan],
            Self::Promote          => &[RuleChange,  Restore, Suspension,            Freeze, Window],
            Self::Supersede        => &[             Restore, Suspension],
            Self::ContinueApply    => &[                      Suspension, CalendarAgain, DependenciesAgain, GroupHalt, Children],
            Self::ContinueRollback => &[                      Suspension, Children],
            Self::ContinueRemoval  => &[Source,               Suspension, CalendarAgain, Handover, Upstream],
            Self::ContinueDeletion => &[                                  CalendarAgain],
            Self::ContinueChange   => &[                      Suspension, CalendarAgain, Upstream],
            Self::ContinueOther    => &[                      Suspension, Upstream],
            Self::Manual           => &[Source, Run, Restore, Suspension, Promotion,                 DependencyOutputs, Upstream, DriftScan],
            Self::ManualChange     => &[Source, Run, Restore, Suspension, Promotion, Freeze, Window, DependencyOutputs, Upstream, DriftScan],
            Self::Removal          => &[Source, Run, Restore, Suspension,            Freeze, Window, Handover, Upstream, DriftScan],
            Self::Correction       => &[Source, Run, Restore, Suspension,            Freeze, Window, Upstream],
            Self::Lifecycle        => &[        Run, Restore, Suspension,            Freeze, Window],
            Self::Deletion         => &[        Run, DriftScan, Restore, RuleChange, Freeze, Dependants],
            Self::Scan             => &[        Run, Restore],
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
    /// It has had no promotion yet from this resource.
    Promotion(Name),
    /// The spec would lift an approval rule, and that has not been approved.
    RuleChange,
    /// A task that is sure to run, or a check, reads this Secret.
    MissingSecret(String),
    /// The text says by whom, until when and why.
    Frozen(String),
    /// All its windows are closed. One opens at this time.
    Window(Option<Time>),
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
            Self::MovingGroupLimit => Self::GroupLimit
                .blocker(input)
                .filter(|it| matches!(it, Blocker::GroupFull { moving: true })),
            Self::Promotion => {
                let lacks_values =
                    resource.spec.awaits_promotion() && resource.spec.rollback().is_none();
                resource.spec.promotes_from().filter(|_| lacks_values).map(Blocker::Promotion)
            }
            Self::RuleChange => resource.requests.rule_change().map(|_| Blocker::RuleChange),
            Self::Secrets => needed_secret(input).map(Blocker::MissingSecret),
            Self::Freeze => calendar::freeze(input),
            Self::Window => calendar::closed_windows(input),
            Self::CalendarAgain => {
                resource.history.active().filter(|run| !run.is_amid_work())?;
                calendar::freeze(input)
                    .or_else(|| calendar::closed_windows(input).filter(|_| !resource.is_deleting()))
            }
            Self::DriftScan => resource.drift.is_on_runners().then_some(Blocker::DriftScan),
        }
    }
}

/// A Secret that is missing, and without which the run that is due would fail halfway. A parent's
/// task may yet apply it.
fn needed_secret(input: &Input) -> Option<String> {
    let (resource, missing) = (input.resource, &input.external.missing_secrets);
    if missing.is_empty() || resource.spec.is_parent() || resource.requests.retry().is_some() {
        return None;
    }
    let resolved = &resource.spec.resolved;
    let plans = plans_to_apply(resource, choose(resource, &input.desired(), false).as_ref());
    let tasks = plans.iter().filter_map(|it| resolved.plans.get(it)).flat_map(|it| it.tasks());
    let references = tasks.filter(|it| it.when.is_none()).flat_map(|it| it.references());
    let references = references.chain(resolved.checks.iter().flat_map(|it| it.references()));
    let read =
        references.filter(|it| is_secret(it)).filter_map(|it| it.0.get(1)).map(String::as_str);
    let mut needed = read.chain(resolved.decryption_secret()).filter(|_| !plans.is_empty());
    needed.find(|name| missing.iter().any(|it| it == name)).map(String::from)
}

/// What keeps the active run from going on after a wait.
pub(super) fn recheck(input: &Input) -> Option<Blocker> {
    let run = input.resource.history.active()?;
    let intent = match run.header().purpose {
        Purpose::Apply
            if run.spec().rollback().is_some() && rollback::is_under_way(input.resource) =>
        {
            Intent::ContinueRollback
        }
        Purpose::Apply => Intent::ContinueApply,
        Purpose::Removal => Intent::ContinueRemoval,
        Purpose::Deletion => Intent::ContinueDeletion,
        Purpose::Trigger | Purpose::Correction if run.is_change() => Intent::ContinueChange,
        Purpose::Trigger | Purpose::Correction => Intent::ContinueOther,
        Purpose::Lifecycle => return None,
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
