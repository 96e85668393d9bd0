//! Attempts whose runner went silent, crashed, or came back.

use windlass_spec::OnLost;

use super::{Run, scope::Scope, table::TaskState};
use crate::model::{AttemptOutcome, Effect, Env, Failure, Outbox, TaskIndex};

impl Run {
    /// Nothing is heard of a task's open attempt. `resendable` says that it cannot have started
    /// if its runner returns without it, which does not hold after a restore.
    pub fn lose(
        &mut self,
        index: TaskIndex,
        cause: String,
        resendable: bool,
        env: &Env,
        out: &mut Outbox,
    ) {
        let task = self.task(index);
        let state = match (task.on_lost, &self.row(index).state) {
            (OnLost::Retry, TaskState::Moving(_)) => return,
            (OnLost::Retry, _) => TaskState::Moving(env.now + task.grace_period),
            (OnLost::Wait, _) => {
                let resendable = resendable && !self.row(index).in_doubt;
                self.edit(index).in_doubt = !resendable;
                TaskState::Lost { cause }
            }
        };
        self.set_state(index, state, env, out);
    }

    /// The runner of a task's open attempt has said hello, with the attempt or without.
    pub fn reattach(&mut self, index: TaskIndex, held: bool, scope: &mut Scope) {
        let Some((runner, attempt)) = self.open_attempt(index) else {
            return;
        };
        let row = self.row(index);
        let cancelling = row.cancelling;
        let copy = scope.env.runners.instance(&runner);
        let given_to = row.open_attempt().and_then(|open| open.instance);
        if held {
            if cancelling {
                scope.out.send(&runner, Effect::Cancel(attempt));
            }
        } else if row.in_doubt {
            let cause = "it was under way when the backup was taken".into();
            return self.set_state(index, TaskState::Lost { cause }, scope.env, scope.out);
        } else if given_to.is_some() && given_to != copy {
            return self.lose_to_another_instance(index, scope.env, scope.out);
        } else if !self.may_start(index) || matches!(row.state, TaskState::Moving(_)) {
            return self.move_on(index, Some(0), scope.env, scope.out);
        } else {
            // The assignment never arrived, or else the runner's journal would have it.
            if given_to != copy
                && let Some(open) = self.edit(index).attempts.last_mut()
            {
                open.instance = copy;
            }
            match self.assignment(attempt, scope) {
                Ok(mut assignment) => {
                    self.execution.secrets.share(&mut assignment.masked);
                    scope.out.send(&runner, Effect::Assign(assignment));
                }
                Err(cause) => {
                    self.close(index, AttemptOutcome::Failed, Some(0), scope.env, scope.out);
                    return self.fail(index, Failure::fatal(cause), scope.env, scope.out);
                }
            }
        }
        if self.row(index).state != TaskState::Running {
            self.set_state(index, TaskState::Running, scope.env, scope.out);
        }
    }

    /// A copy of a data directory says nothing about what the original was given, and the runner
    /// of the original may be at work on it still.
    fn lose_to_another_instance(&mut self, index: TaskIndex, env: &Env, out: &mut Outbox) {
        let task = self.task(index);
        let state = match (task.on_lost, &self.row(index).state) {
            (OnLost::Retry, TaskState::Moving(_)) => return,
            (OnLost::Retry, _) => TaskState::Moving(env.now + env.lease + task.grace_period),
            (OnLost::Wait, _) => TaskState::Lost {
                cause: "its runner came back without it, after a reboot or on a copy of its data \
                        directory"
                    .into(),
            },
        };
        self.set_state(index, state, env, out);
    }

    /// The runner says that an attempt was cut short.
    pub(super) fn interrupt(
        &mut self,
        index: TaskIndex,
        cause: String,
        log_lines: Option<u64>,
        env: &Env,
        out: &mut Outbox,
    ) {
        match self.task(index).on_lost {
            OnLost::Retry => self.move_on(index, log_lines, env, out),
            OnLost::Wait => {
                self.close(index, AttemptOutcome::Interrupted, log_lines, env, out);
                self.set_state(index, TaskState::Lost { cause }, env, out);
            }
        }
    }

    /// Ends an attempt that is safe to make again, at no cost to its task.
    pub(super) fn move_on(
        &mut self,
        index: TaskIndex,
        log_lines: Option<u64>,
        env: &Env,
        out: &mut Outbox,
    ) {
        // A cancel would reach a remote job, which its next runner is to take up.
        let unheard = log_lines.is_none() && !self.instance(index).kind.facts().remote;
        if let Some((runner, attempt)) = self.open_attempt(index).filter(|_| unheard) {
            out.send(&runner, Effect::Cancel(attempt));
        }
        self.close(index, AttemptOutcome::Interrupted, log_lines, env, out);
        // An attempt that was not heard of may have used its approval.
        self.edit(index).proposal.take_if(|_| log_lines.is_none());
        self.enqueue(index, env, out);
    }

    /// Whether a person has given up on an attempt of it, or of a run that it retries.
    pub fn has_abandoned_tasks(&self) -> bool {
        self.table.rows.values().any(|row| row.inherited_key.is_some())
    }

    /// Gives up on all lost attempts, on a person's word. Their tasks are cancelled if the run is
    /// halted already, and fail otherwise. So is a remote job given up that no runner can cancel.
    pub fn abandon(&mut self, requester: &str, env: &Env, out: &mut Outbox) {
        let halted = self.table.header.stop_reason.is_some();
        let unreached =
            |index: &TaskIndex| self.execution.idle.contains(index) && self.row(*index).cancelling;
        for index in self.open().filter(unreached).collect::<Vec<_>>() {
            self.withdraw(index, env, out);
        }
        for index in self.execution.lost.clone() {
            if let Some((runner, attempt)) = self.open_attempt(index) {
                out.send(&runner, Effect::Cancel(attempt));
            }
            self.close(index, AttemptOutcome::Abandoned, None, env, out);
            let key = self.idempotency_key(index);
            let row = self.edit(index);
            row.inherited_key = Some(key.into());
            if let Some(end) = row.attempts.last_mut().and_then(|attempt| attempt.end.as_mut()) {
                end.outcome = AttemptOutcome::Abandoned;
            }
            if halted {
                self.set_state(index, TaskState::Cancelled, env, out);
            } else {
                let cause = format!("abandoned by {requester}, with its outcome unknown");
                self.fail(index, Failure::fatal(cause), env, out);
            }
        }
    }
}
