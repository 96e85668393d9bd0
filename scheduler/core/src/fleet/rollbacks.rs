//! Which revisions resources go back to.

use windlass_spec::Concurrency;

use super::registry::Registry;
use crate::{
    history::LatestChange,
    model::{Name, Refusal, Requester, RevisionRef, Uid},
    planner::rollback,
    resource::{Earlier, Resource, Staged},
    revision::RollbackTrigger,
};

/// The revision that a person's rollback would go back to.
pub(super) fn asked_for(
    registry: &Registry,
    name: &Name,
    wanted: RevisionRef,
    requester: &Requester,
    reason: &str,
) -> Result<(Earlier, Staged), Refusal> {
    let resource = registry.index.require(name)?;
    registry.check_readable(name)?;
    let (earlier, staged) =
        stage(registry, resource, wanted, (RollbackTrigger::Person, &requester.name, reason))?;
    staged.spec.child_namespaces().try_for_each(|it| requester.check(it))?;
    Ok((earlier, staged))
}

pub(super) fn stage(
    registry: &Registry,
    resource: &Resource,
    wanted: RevisionRef,
    (trigger, requester, reason): (RollbackTrigger, &str, &str),
) -> Result<(Earlier, Staged), Refusal> {
    let record = rollback::target(resource.view(), wanted)?;
    let resolved = registry.blueprints.resolve(
        &resource.metadata().namespace,
        &record.spec.read(),
        record.spec.promoted.as_deref(),
    );
    let resolved = resolved.map_err(Refusal::Precondition)?;
    let earlier =
        Earlier { record, resolved, trigger, requester: requester.into(), reason: reason.into() };
    Staged::rolled_back(resource, &earlier).map(|staged| (earlier, staged))
}

/// `onHalt: rollback`: which members go back to what, once a resource has come to count against its group.
pub(super) fn after_halt(
    registry: &Registry,
    failed: &Resource,
    rule: &Concurrency,
) -> Vec<(Uid, RevisionRef)> {
    let is_halted = rule.halt_after_failures.is_some_and(|most| {
        registry.groups.others(&rule.group, failed.uid()).failed + 1 >= most as usize
    });
    let is_taken_back =
        failed.current().rollback().is_some_and(|it| it.trigger == RollbackTrigger::Halt);
    if !rule.rolls_back() || !is_halted || is_taken_back {
        return Vec::new();
    }
    let failures =
        registry.groups.failed(&rule.group).into_iter().filter_map(|uid| registry.index.get(uid));
    let bad: Vec<_> = failures.filter_map(|it| LatestChange::of(it.revisions())).collect();
    let members =
        registry.index.links().members(&rule.group).filter_map(|uid| registry.index.get(uid));
    let members = members.filter(|it| {
        it.concurrency().is_some_and(|it| it.rolls_back())
            && rollback::may_begin_unasked(it.view())
            && rollback::has_run_declared(it.view())
    });
    let reached = members.filter_map(|member| {
        let change = LatestChange::of(member.revisions())?;
        bad.iter().any(|it| change.is_part_of(it)).then(|| (member.uid(), change.good))
    });
    reached.collect()
}
