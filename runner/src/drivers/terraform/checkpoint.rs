//! What a task keeps from attempt to attempt, and what that forbids.

use serde::{Deserialize, Serialize};
use windlass_proto::v1;

use super::{
    module::push_command, program::Product, secret_attributes::SecretAttributes, state::State,
    tool::Tool,
};
use crate::attempt::{Context, DriverError, checkpoint::encode};

/// Enough for several moves from backend to backend.
const KEPT_ORIGINS: usize = 12;

/// Where a state is.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    Scheduler,
    Own { backend: String, place: String },
}

/// The task's checkpoint. There is none until something may have been made or adopted.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    location: Location,
    /// Of the resources that the state holds; `None` if it has not been seen since an apply.
    contents: Option<String>,
    /// The lineage of the state, if it held resources when it was last seen.
    lineage: Option<String>,
    /// The run of an apply that is not known to have stored its final state.
    unfinished: Option<u32>,
    /// The program that the state belongs to.
    #[serde(default)]
    pub program: Option<Product>,
    #[serde(default)]
    pub secret_attributes: SecretAttributes,
    /// The task has neither applied anything to the state, nor found it to be as its module declares.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_read: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_origins: Vec<String>,
    /// See [`State::identity`]. It is sent beside the checkpoint, for the scheduler to read.
    #[serde(skip)]
    identity: v1::ObjectIdentity,
}

impl Checkpoint {
    /// Of a state that has just been seen.
    pub fn of(tool: &Tool, location: &Location, state: &State, unfinished: Option<u32>) -> Self {
        Self {
            location: location.clone(),
            contents: Some(state.contents()),
            lineage: (!state.is_empty()).then(|| state.lineage.clone()),
            unfinished,
            program: state.writer().product.or(tool.release.product),
            secret_attributes: tool.secret_attributes.clone(),
            identity: state.identity(location.place(), &tool.earlier_origins),
            earlier_origins: tool.earlier_origins.clone(),
            only_read: false,
        }
    }

    /// Of a state that an apply may have changed since it was seen.
    pub fn outdated(self) -> Self {
        Self { contents: None, ..self }
    }

    pub fn unfinished(&self) -> Option<u32> {
        self.unfinished
    }

    /// It reaches the scheduler ahead of the attempt's result.
    pub fn keep(&self, context: &mut Context) {
        let (data, identity) = (encode(self), Some(self.identity.clone()));
        context.checkpoints.send(v1::Checkpoint { data, identity, ..Default::default() });
    }

    /// Only a person may go on from a state that may lack what was made.
    pub fn check_finished(&self, context: &Context) -> Result<(), DriverError> {
        let Some(run) = self.unfinished else {
            return Ok(());
        };
        let cause = format!("the apply of run {run} ended without storing its final state");
        if run == context.assignment.run {
            Err(DriverError::unknown(cause))
        } else if context.assignment.unattended {
            Err(DriverError::fatal(format!(
                "{cause}, so nothing is applied unasked. Check what it made, then give \
                 `windlass retry`, or `windlass sync` after a correction"
            )))
        } else {
            Ok(())
        }
    }

    /// Whether the task has been pointed away from a backend to which it has done nothing. That may well have
    /// been another module's, so the task starts afresh.
    pub fn is_of_unused_backend(&self, (now, state): (&Location, &State)) -> bool {
        self.only_read
            && !self.is_in_scheduler()
            && self.location != *now
            && self.contents != Some(state.contents())
    }

    /// What a task's state stems from, now that the task has found `state`: the digest of each state that it
    /// has taken over, and the lineage of each that it has left.
    pub fn origins_with(known: Option<&Self>, state: &State) -> Vec<String> {
        let mut origins = known.map(|it| it.earlier_origins.clone()).unwrap_or_default();
        let lineage = known.and_then(|it| it.lineage.as_ref());
        if !state.is_empty() && lineage != Some(&state.lineage) {
            origins.extend(lineage.cloned());
            origins.push(state.digest());
        }
        origins.split_off(origins.len().saturating_sub(KEPT_ORIGINS))
    }

    pub fn is_in_scheduler(&self) -> bool {
        self.location == Location::Scheduler
    }

    /// A state may move, but only with all its resources, and it may not vanish. `left` is the one
    /// in the scheduler, if the task is leaving that.
    pub fn check_state(
        &self,
        context: &Context,
        (now, state): (&Location, &State),
        left: Option<&State>,
    ) -> Result<(), DriverError> {
        if self.location == *now {
            return self.check_present(state);
        }
        let contents = left.map(State::contents).or_else(|| self.contents.clone());
        let (here, there) = (now.words(), self.location.words());
        let Some(contents) = contents else {
            return Err(DriverError::fatal(format!(
                "the backend's settings have changed, and what its state before, in {there}, holds \
                 is not known, as it was not read after the last apply. Undo the change for one \
                 run. Or check that the state now, in {here}, is whole, then give `windlass delete \
                 --orphan` and apply again"
            )));
        };
        if contents == state.contents() {
            return Ok(());
        }
        let way = match (&self.location, now) {
            (_, Location::Scheduler) => format!("`tofu state pull` and {}", push_command(context)),
            (Location::Scheduler, _) => "`windlass state pull` and `tofu state push`".into(),
            _ => "`tofu state pull` and `tofu state push`".into(),
        };
        Err(DriverError::fatal(format!(
            "the backend has changed: its state now, in {here}, does not hold the resources of its \
             state before, in {there}. Undo the change, or move the state with {way} and retry. \
             If the state before was another module's, give `windlass delete --orphan` and apply again"
        )))
    }

    /// Some backends put a new, empty state in the place of a missing one. One that a person has
    /// emptied keeps its lineage.
    fn check_present(&self, state: &State) -> Result<(), DriverError> {
        match &self.lineage {
            Some(lineage) if state.is_empty() && *lineage != state.lineage => {
                Err(DriverError::fatal(format!(
                    "its state, which held resources, is gone from {}. Restore the state and \
                     retry, or give up those resources with `windlass delete --orphan`",
                    self.location.words()
                )))
            }
            _ => Ok(()),
        }
    }
}

/// A task with no checkpoint may have a state in the scheduler all the same, pushed or orphaned.
/// Its own backend must then hold as much. `left` is `None` if that state cannot be read.
pub fn check_adopted(
    context: &Context,
    (now, state): (&Location, &State),
    left: Option<&State>,
) -> Result<(), DriverError> {
    let trouble = match left {
        Some(left) if left.is_empty() || left.contents() == state.contents() => return Ok(()),
        Some(_) => "whose resources are not those of",
        None => "which is encrypted, and so cannot be compared with",
    };
    Err(DriverError::fatal(format!(
        "the scheduler keeps a state for this task, {trouble} the one in {}. Move it there with \
         `windlass state pull` and `tofu state push`; or, if the backend's is the right one, store \
         that, unencrypted, with {} and `--force`. Then retry",
        now.words(),
        push_command(context)
    )))
}

impl Location {
    /// Whether the backend is a service that may run plans and applies itself.
    pub fn is_hosted(&self) -> bool {
        matches!(self, Self::Own { backend, .. } if backend == "cloud" || backend == "remote")
    }

    /// The same for the tasks that name one state of a backend in the same words.
    pub fn place(&self) -> Option<&str> {
        match self {
            Self::Scheduler => None,
            Self::Own { place, .. } => Some(place),
        }
    }

    fn words(&self) -> String {
        match self {
            Self::Scheduler => "the scheduler".into(),
            Self::Own { backend, .. } => format!("a `{backend}` backend"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_of_the_first_release_is_read() {
        let stored =
            r#"{"location": "scheduler", "contents": "ab", "lineage": "l", "unfinished": 3}"#;
        let read: Checkpoint = serde_json::from_str(stored).unwrap();
        assert_eq!((read.is_in_scheduler(), read.unfinished, read.program), (true, Some(3), None));
    }
}
