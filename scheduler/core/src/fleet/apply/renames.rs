//! `metadata.previousName`: a resource goes on under another name.

use std::collections::{BTreeMap, BTreeSet};

use windlass_spec::Problem;

use super::StagedResource;
use crate::{fleet::index::Index, model::Name};

const FIELD: &str = "metadata.previousName";

/// The ways in which the staged resources would confuse two resources, or their objects.
pub(super) fn check(index: &Index, staged: &BTreeMap<Name, StagedResource>) -> Vec<Problem> {
    let (mut problems, mut taken) = (Vec::new(), BTreeSet::new());
    for (name, it) in staged {
        let holder = index.first_named(name).filter(|holder| holder.uid() != it.uid);
        if let Some(holder) = holder.filter(|_| it.staged.spec.owned_tasks().next().is_some()) {
            let message = format!(
                "the managed objects of {} still use this, its former name; choose another",
                holder.name()
            );
            problems.push(it.origin.problem("metadata.name", message));
        }
        let Some(old) = it.previous.as_ref().and_then(|name| index.named(name)) else {
            continue;
        };
        let previous = old.name();
        let mut left_behind = index.dependants(&previous).filter(|dependant| {
            let is_staged = |it: &StagedResource| it.uid == dependant.uid();
            !staged.contains_key(&dependant.name()) && !staged.values().any(is_staged)
        });
        let message = if old.uid() != it.uid {
            format!(
                "both {name} and {previous} exist; leave this field out, or delete one, with `--orphan` if they share objects"
            )
        } else if staged.contains_key(&previous) || !taken.insert(old.uid()) {
            format!("another document of this apply is about {previous} too")
        } else if old.deleting().is_some() || old.view().history.active().is_some() {
            format!("{previous} has a run active or is being deleted; rename it once that is over")
        } else if let Some(dependant) = left_behind.next() {
            format!(
                "{} depends on {previous}; edit its `dependsOn` in this apply",
                dependant.name()
            )
        } else {
            continue;
        };
        problems.push(it.origin.problem(FIELD, message));
    }
    problems
}
