//! New generations that no apply has asked for: rollbacks, their lifting, and promotions.

use super::Reconciler;
use crate::{
    fleet::rollbacks,
    model::{AuditEvent, RevisionRef, Uid},
    planner::{Revise, rollback},
    resource::Staged,
    revision::RollbackTrigger,
};

/// Who is behind what no person has asked for.
const WINDLASS: &str = "windlass";
const LIFT: &str = "lift-rollback";

/// Makes the generation that the planner has asked for.
pub(super) fn revise(reconciler: &mut Reconciler, uid: Uid, revise: Revise) {
    let Some(resource) = reconciler.registry().index.get(uid) else { return };
    let (action, requester, detail, staged) = match revise {
        Revise::RollBack(wanted, why) => {
            return roll_back_unasked(reconciler, uid, wanted, (RollbackTrigger::Failure, &why));
        }
        Revise::Lift(by) => (LIFT, by.clone(), String::new(), Staged::lifted(resource, by)),
        Revise::Fix(by) => (LIFT, by.clone(), String::new(), Staged::unchanged(resource).fixed(by)),
        Revise::Promote(values, requester) => {
            let staged = Staged::promoted(resource, values, requester.clone())
                .expect("the planner has tried the values");
            (
                "promoted",
                WINDLASS.into(),
                format!("generation {}; {requester}", staged.spec.generation),
                staged,
            )
        }
    };
    let event = AuditEvent::new(action, "Resource", &resource.name(), detail);
    reconciler.audit(&requester, event);
    reconciler.commit(uid, staged);
}

fn roll_back_unasked(
    reconciler: &mut Reconciler,
    uid: Uid,
    wanted: RevisionRef,
    (trigger, why): (RollbackTrigger, &str),
) {
    let Some(resource) = reconciler.registry().index.get(uid) else { return };
    match rollbacks::stage(reconciler.registry(), resource, wanted, (trigger, WINDLASS, why)) {
        Ok((earlier, staged)) => {
            let cause = if trigger == RollbackTrigger::Halt { why } else { "a change has failed" };
            let detail = format!("to generation {}; {cause}", earlier.record.generation);
            let event = AuditEvent::new("rollback", "Resource", &resource.name(), detail);
            reconciler.audit(WINDLASS, event);
            reconciler.commit(uid, staged);
        }
        Err(refusal) => {
            reconciler.with_resource(uid, |it, _, _| {
                it.set_notice(format!("{}: {refusal}", rollback::NOT_ROLLED_BACK))
            });
            reconciler.wake(uid);
        }
    }
}

/// Follows a failure that has just come to count against a resource's group.
pub(super) fn roll_back_group(reconciler: &mut Reconciler, uid: Uid) {
    let registry = reconciler.registry();
    let Some((failed, rule)) = registry.index.get(uid).and_then(|it| Some((it, it.concurrency()?)))
    else {
        return;
    };
    let why = format!("group `{}` is halted", rule.group);
    for (member, good) in rollbacks::after_halt(registry, failed, rule) {
        roll_back_unasked(reconciler, member, good, (RollbackTrigger::Halt, &why));
    }
}
