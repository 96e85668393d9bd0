//! Which runner may open and write which Terraform state.

use tonic::Status;
use windlass_core::{AttemptId, Fleet, Name, Uid};

use super::Caller;
use crate::states::States;

impl Caller {
    /// Refuses an attempt that is under way on another token's runner.
    pub fn check_state_open(&self, fleet: &Fleet, id: AttemptId) -> Result<(), Status> {
        let is_under_way =
            fleet.attempts().current(id).is_some() || fleet.attempts().of_preview(id).is_some();
        if is_under_way && !fleet.attempts().is_of_token(&self.token.name, id) {
            return Err(self.denied("was not given this attempt"));
        }
        Ok(())
    }

    /// Refuses a write for a task that the token's runners have not worked on. Even a side version
    /// holds the task up, and offers a person a state to go on from.
    pub fn check_state_write(
        &self,
        fleet: &Fleet,
        states: &States,
        (name, task): (&Name, &str),
        id: AttemptId,
    ) -> Result<(), Status> {
        let token = &self.token.name;
        let refusal = |rest| {
            self.denied(format!("was given no attempt {id} of the task `{task}` of {name}{rest}"))
        };
        match fleet.attempts().recorded(id) {
            _ if id.task.resource == Uid::NONE => {
                Err(self.denied("may write no state in a preview"))
            }
            Some(it) if it.runner.token() == token && it.resource == *name && it.task == task => {
                Ok(())
            }
            Some(_) => Err(refusal("")),
            // Runs are forgotten, and a backup lacks the latest. What they made is there still.
            None if states.was_locked_by(token, name, task)
                || fleet.is_restored()
                || self.token.grant.allows_all_work() =>
            {
                Ok(())
            }
            None => Err(refusal(
                ", as far as the scheduler remembers; to deliver the state all the same, start \
                 the runner once with a token for all namespaces and labels",
            )),
        }
    }
}
