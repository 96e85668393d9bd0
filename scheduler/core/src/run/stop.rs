//! The ways in which a run is cut short.

use super::{
    Run,
    scope::Scope,
    table::{StopReason, TaskState},
};
use crate::model::{AttemptOutcome, Effect, Section};

/// A choice among the sections that run however a run ends.
#[derive(Clone, Copy, Default)]
pub(crate) struct LastSections {
    pub finally: bool,
    pub lifecycle: bool,
}

/// Lets running attempts finish, and starts nothing new but what runs however a run ends.
pub(super) fn halt(run: &mut Run, reason: StopReason, scope: &mut Scope) {
    if run.table.header.stop_reason.is_none() {
        run.table.header.stop_reason = Some(reason);
        run.header_changed = true;
        stop_tasks(run, false, scope);
    }
}

/// Makes way for a change, whose own run will start or stop objects at its end.
pub(crate) fn supersede(run: &mut Run, scope: &mut Scope) {
    if !is_in(run, Section::Lifecycle) {
        halt(run, StopReason::Superseded, scope);
    }
    drop_lifecycle(run, false, scope);
}

/// Leaves out the starts and stops at a run's end.
pub(crate) fn drop_lifecycle(run: &mut Run, attempts_too: bool, scope: &mut Scope) {
    run.table.header.lifecycle_dropped = true;
    run.header_changed = true;
    stop_tasks(run, attempts_too, scope);
}

/// Halts the run and stops its attempts. What runs however a run ends is stopped only if it is
/// what is under way and is among `also`.
pub(crate) fn cancel(run: &mut Run, who: String, also: LastSections, scope: &mut Scope) {
    run.table.header.finally_cancelled |= also.finally && is_in(run, Section::Finally);
    run.table.header.lifecycle_dropped |= also.lifecycle && is_in(run, Section::Lifecycle);
    run.table.header.stop_reason.get_or_insert(StopReason::Cancelled(who));
    run.header_changed = true;
    stop_tasks(run, true, scope);
}

/// Ends the run at once, without waiting to hear from its attempts: its resource is going.
pub(crate) fn discard(run: &mut Run, who: String, scope: &mut Scope) {
    let header = &mut run.table.header;
    (header.finally_cancelled, header.lifecycle_dropped) = (true, true);
    cancel(run, who, LastSections::default(), scope);
    for index in run.open().collect::<Vec<_>>() {
        run.task_mut(index, scope).close(AttemptOutcome::Abandoned, None);
        run.task_mut(index, scope).set_state(TaskState::Cancelled);
    }
}

fn stop_tasks(run: &mut Run, attempts_too: bool, scope: &mut Scope) {
    for index in run.open().filter(|index| !run.task(*index).may_start()).collect::<Vec<_>>() {
        let attempt = run.task(index).open_attempt();
        if attempt.is_none() && !run.task(index).has_remote_job() {
            if !run.execution.lost.contains(&index) {
                run.task_mut(index, scope).withdraw();
            }
        } else if attempts_too {
            run.task_mut(index, scope).edit().cancelling = true;
            if let Some((runner, attempt)) = attempt {
                scope.out.send(&runner, Effect::Cancel(attempt));
            }
        }
    }
}

fn is_in(run: &Run, section: Section) -> bool {
    run.open().any(|index| run.task(index).instance().section == section)
}
