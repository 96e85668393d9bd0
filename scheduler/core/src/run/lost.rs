//! Attempts whose runner went silent, crashed, or came back.

use windlass_spec::OnLost;

use super::{Run, assignment, scope::Scope, table::TaskState, transitions::TaskMut};
use crate::model::{AttemptOutcome, Effect, Failure, TaskIndex};

/// Nothing is heard of a task's open attempt. `resendable` says that it cannot have started
/// if its runner returns without it, which does not hold after a restore.
pub(crate) fn lose(task: &mut TaskMut, cause: String, resendable: bool) {
    let definition = task.get().definition().clone();
    let state = match (definition.on_lost, &task.get().row().state) {
        (OnLost::Retry, TaskState::Moving(_)) => return,
        (OnLost::Retry, _) => TaskState::Moving(task.scope.env.now + definition.grace_period),
        (OnLost::Wait, _) => {
            let resendable = resendable && !task.get().row().in_doubt;
            task.edit().in_doubt = !resendable;
            TaskState::Lost { cause }
        }
    };
    task.set_state(state);
}

/// The runner of a task's open attempt has said hello, with the attempt or without.
pub(crate) fn reattach(task: &mut TaskMut, held: bool) {
    let Some((runner, attempt)) = task.get().open_attempt() else {
        return;
    };
    let row = task.get().row();
    let cancelling = row.cancelling;
    let copy = task.scope.env.runners.instance(&runner);
    let given_to = row.open_attempt().and_then(|open| open.instance);
    if held {
        if cancelling {
            task.scope.out.send(&runner, Effect::Cancel(attempt));
        }
    } else if row.in_doubt {
        let cause = "it was under way when the backup was taken".into();
        return task.set_state(TaskState::Lost { cause });
    } else if given_to.is_some() && given_to != copy {
        return lose_to_another_instance(task);
    } else if !task.get().may_start() || matches!(row.state, TaskState::Moving(_)) {
        return task.move_on(Some(0));
    } else {
        // The assignment never arrived, or else the runner's journal would have it.
        if given_to != copy
            && let Some(open) = task.edit().attempts.last_mut()
        {
            open.instance = copy;
        }
        match assignment::make(task.get(), attempt, task.scope) {
            Ok(mut assignment) => {
                task.run.execution.secrets.share(&mut assignment.masked);
                task.scope.out.send(&runner, Effect::Assign(assignment));
            }
            Err(cause) => {
                task.close(AttemptOutcome::Failed, Some(0));
                return task.fail(Failure::fatal(cause));
            }
        }
    }
    if task.get().row().state != TaskState::Running {
        task.set_state(TaskState::Running);
    }
}

/// A copy of a data directory says nothing about what the original was given, and the runner
/// of the original may be at work on it still.
fn lose_to_another_instance(task: &mut TaskMut) {
    let definition = task.get().definition().clone();
    let state = match (definition.on_lost, &task.get().row().state) {
        (OnLost::Retry, TaskState::Moving(_)) => return,
        (OnLost::Retry, _) => {
            TaskState::Moving(task.scope.env.now + task.scope.env.lease + definition.grace_period)
        }
        (OnLost::Wait, _) => TaskState::Lost {
            cause: "its runner came back without it, after a reboot or on a copy of its data \
                        directory"
                .into(),
        },
    };
    task.set_state(state);
}

/// The runner says that an attempt was cut short.
pub(super) fn interrupt(task: &mut TaskMut, cause: String, log_lines: Option<u64>) {
    match task.get().definition().on_lost {
        OnLost::Retry => task.move_on(log_lines),
        OnLost::Wait => {
            task.close(AttemptOutcome::Interrupted, log_lines);
            task.set_state(TaskState::Lost { cause });
        }
    }
}

/// Gives up on all lost attempts, on a person's word. Their tasks are cancelled if the run is
/// halted already, and fail otherwise. So is a remote job given up that no runner can cancel.
pub(crate) fn abandon(run: &mut Run, requester: &str, scope: &mut Scope) {
    let halted = run.table.header.stop_reason.is_some();
    let unreached =
        |index: &TaskIndex| run.execution.idle.contains(index) && run.task(*index).row().cancelling;
    for index in run.open().filter(unreached).collect::<Vec<_>>() {
        run.task_mut(index, scope).withdraw();
    }
    for index in run.execution.lost.clone() {
        if let Some((runner, attempt)) = run.task(index).open_attempt() {
            scope.out.send(&runner, Effect::Cancel(attempt));
        }
        let task = &mut run.task_mut(index, scope);
        task.close(AttemptOutcome::Abandoned, None);
        let key = task.get().idempotency_key();
        let row = task.edit();
        row.inherited_key = Some(key.into());
        if let Some(end) = row.attempts.last_mut().and_then(|attempt| attempt.end.as_mut()) {
            end.outcome = AttemptOutcome::Abandoned;
        }
        if halted {
            task.set_state(TaskState::Cancelled);
        } else {
            let cause = format!("abandoned by {requester}, with its outcome unknown");
            task.fail(Failure::fatal(cause));
        }
    }
}
