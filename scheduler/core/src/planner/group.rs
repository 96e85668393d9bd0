//! What a resource counts for in its concurrency group.

use super::{
    admit::Blocker,
    input::{Input, ResourceView},
    status::ready_finding,
};
use crate::{
    model::{Activity, GroupCounts, GroupSlot, Stage, Status, Truth, Waiter},
    requests::DriftRequest,
    run::Run,
};

/// Its slot, if that is in the group that its spec names now.
pub(super) fn own_slot(resource: ResourceView<'_>) -> Option<&GroupSlot> {
    resource.slot.filter(|slot| resource.spec.group() == Some(&slot.group))
}

/// The whole of its group, itself included.
pub(super) fn group_counts(input: &Input) -> GroupCounts {
    let (others, own) = (input.external.group, own_slot(input.resource));
    GroupCounts {
        holding: others.holding + usize::from(own.is_some_and(|slot| slot.holding)),
        failed: others.failed + usize::from(own.is_some_and(|slot| slot.failed)),
        fixing: others.fixing + usize::from(own.is_some_and(|slot| slot.holding && slot.failed)),
        blocked: others.blocked,
    }
}

/// Whether it counts against its group, or its run has failed. A check that fell later, as all do
/// in an outage, lets no resource past a halt.
pub(super) fn passes_halt(resource: ResourceView) -> bool {
    resource.slot.is_some_and(|slot| slot.failed)
        || resource.history.unapplied().is_some_and(|run| !run.is_superseded())
        || resource.history.applying().is_some_and(|run| run.header().retry_of.is_some())
}

/// The slot that it should have now. It gives one up once it is Ready or has failed.
pub(crate) fn slot(resource: ResourceView) -> Option<GroupSlot> {
    let (slot, history) = (resource.slot?, resource.history);
    let superseded = history.unapplied().is_some_and(Run::is_superseded);
    // Nothing more is under way, and nothing will be until it is resumed.
    let awaits_run = resource.requests.drift().is_some_and(|it| *it != DriftRequest::Check);
    let parked = resource.is_suspended()
        && history.active().is_none()
        && (resource.health.count() == 0 || awaits_run);
    let failed = || GroupSlot { holding: false, failed: true, ..slot.clone() };
    match ready_finding(resource).status {
        Truth::True => None,
        Truth::False => own_slot(resource).map(|_| failed()),
        // Its successor may have to wait, and for a resource of this very group.
        Truth::Unknown if superseded || parked => slot.failed.then(failed),
        Truth::Unknown => Some(GroupSlot {
            failed: slot.failed || resource.spec.rollback().is_some(),
            ..slot.clone()
        }),
    }
}

/// Its entry in its group's queue, if the group is what holds it back, or may come to.
pub(crate) fn waiter(
    resource: ResourceView,
    blocker: Option<&Blocker>,
    status: &Status,
) -> Option<Waiter> {
    let rule = resource.spec.resolved.concurrency.as_ref()?;
    let stage = match resource.history.applying().filter(|it| it.is_held() || it.is_waiting()) {
        Some(_) if status.activity == Activity::Blocked && own_slot(resource).is_some() => {
            Stage::Blocked
        }
        Some(_) => rule.halt_after_failures.map(|_| Stage::Running)?,
        None => match blocker? {
            Blocker::GroupFull { .. } | Blocker::GroupHalted { .. } => Stage::Queued,
            _ => return None,
        },
    };
    Some(Waiter {
        group: rule.group.clone(),
        rule: (rule.limit, rule.halt_after_failures),
        failed: passes_halt(resource),
        stage,
    })
}
