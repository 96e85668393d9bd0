//! What its children mean for a parent.

use super::{input::Input, status::Finding};
use crate::{
    model::{Activity, Truth, Verb},
    run::TaskState,
};

/// How many children are named in a message.
pub(crate) const NAMED_CHILDREN: usize = 5;

/// The children of one task that are not Ready.
#[derive(Clone, Default)]
pub(crate) struct UnreadyChildren {
    pub count: usize,
    /// The first few, each with its state. Those that need a person come first.
    pub named: Vec<String>,
    /// Some are on their way.
    pub is_progressing: bool,
}

impl UnreadyChildren {
    /// The parent's Ready. It stays Unknown until all have come to rest, so that a wait tells of all.
    pub(super) fn finding(&self) -> (Finding, Activity) {
        let mut names = self.named.join(", ");
        if self.count > self.named.len() {
            names += &format!(" and {} more", self.count - self.named.len());
        }
        match self.is_progressing {
            true => {
                (Finding::progressing(format!("waiting for children: {names}")), Activity::Working)
            }
            false => {
                let message = format!("children are not Ready: {names}");
                (Finding::new(Truth::False, "ChildNotReady", message), Activity::Settled)
            }
        }
    }
}

/// The children that keep the resource from being Ready.
pub(super) fn unready(input: &Input) -> Option<UnreadyChildren> {
    awaited(input, |_| true)
}

/// The children that the active run has applied, and for which its later tasks wait. Those of a task
/// that has yet to run do not count, or a broken child would block its own fix.
pub(super) fn awaited_by_run(input: &Input) -> Option<UnreadyChildren> {
    let run = input.resource.history.active()?;
    awaited(input, |task| {
        run.tasks().any(|(instance, row)| {
            (instance.name == task && instance.verb == Verb::Apply)
                && row.is_some_and(|row| row.state == TaskState::Succeeded)
        })
    })
}

fn awaited(input: &Input, counts: impl Fn(&str) -> bool) -> Option<UnreadyChildren> {
    let (resource, mut all) = (input.resource, UnreadyChildren::default());
    if input.external.children.is_empty() {
        return None;
    }
    for (task, item) in resource.inventory.iter() {
        if let Some(own) = input.external.children.get(&item.record.key)
            && resource.spec.owned(task).and_then(|it| it.children()).is_some_and(|it| it.wait)
            && counts(task)
        {
            all.count += own.count;
            all.named.extend(own.named.iter().cloned());
            all.is_progressing |= own.is_progressing;
        }
    }
    all.named.truncate(NAMED_CHILDREN);
    (all.count > 0).then_some(all)
}
