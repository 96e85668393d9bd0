//! Carrying out what a parent's attempt asks about its children.

mod of_parent;
mod refusals;
mod removal;
mod sorting;

pub(super) use self::{
    of_parent::{Children, pruning_question},
    sorting::{Sorted, sort_children},
};
use self::{removal::remove_children, sorting::defer};
use super::{
    CurrentAttempt, apply, audit_events,
    index::Index,
    reconciler::{Reconciler, family, settle},
};
use crate::{
    model::{
        AttemptId, ChildrenCall, ChildrenReport, Edit, ParentLink, Refusal, Submitted, Verb,
        through_parent,
    },
    planner::rollback,
    preview::Parent,
    resource::{Resource, commands},
};

/// The parent for whose task an attempt acts.
pub(super) fn acting_parent(
    index: &Index,
    id: AttemptId,
    attempt: &CurrentAttempt,
) -> Option<Parent> {
    let resource = index.get(id.task.resource)?;
    let item = resource.view().inventory.get(&attempt.task)?;
    let mut parent = Parent::new(resource.uid(), resource.view().declaration, &item.task)?;
    parent.item.clone_from(&item.record.key);
    parent.ancestors.extend(index.lineage(resource).skip(1).map(Resource::name));
    let run = resource.run(id.task.run).map(|run| &run.header);
    let commit = run.and_then(|it| it.inputs.source.as_ref()?.commit.as_ref());
    let rollback = resource.current().rollback();
    let behind =
        rollback.map(|it| it.requester.clone()).or(commit.map(|id| format!("commit {id:.12}")));
    if let Some(behind) = behind.or_else(|| Some(run?.requester.clone())) {
        parent.requester.name = through_parent(&behind, rollback.is_some(), &parent.name);
    }
    Some(parent)
}

/// `None` if an attempt with this verb may not ask that.
pub(super) fn take(
    reconciler: &mut Reconciler,
    parent: &Parent,
    verb: Verb,
    call: ChildrenCall,
) -> Result<Option<ChildrenReport>, Refusal> {
    let mut report = ChildrenReport::default();
    match (call, verb) {
        (ChildrenCall::Apply { documents, doubt }, Verb::Apply) => {
            report = apply_children(reconciler, parent, documents, doubt)?;
        }
        (ChildrenCall::Remove, Verb::Prune | Verb::Destroy) => {
            report.failures = remove_children(reconciler, parent, verb);
        }
        (ChildrenCall::Inspect, _) => {}
        _ => return Ok(None),
    }
    settle(reconciler);
    Ok(Some(Children { registry: reconciler.registry(), parent }.describe(verb, report)))
}

fn apply_children(
    reconciler: &mut Reconciler,
    parent: &Parent,
    documents: Vec<Submitted>,
    doubt: Option<String>,
) -> Result<ChildrenReport, Refusal> {
    let mut sorted = sort_children(reconciler.registry(), parent, documents, doubt)?;
    let deferred = defer(reconciler.registry(), parent, &mut sorted)?;
    let Sorted { changed, links, dropped, .. } = sorted;
    let mut applied = apply::apply(reconciler, &changed, &[], false, parent.author())
        .map_err(|it| parent.explain(it))?;
    applied.retain(|it| it.edit != Edit::Unchanged);
    for event in audit_events::applied(&applied) {
        reconciler.audit(&parent.requester.name, event);
    }
    if reconciler
        .registry()
        .index
        .get(parent.uid)
        .is_some_and(|it| rollback::is_under_way(it.view()))
    {
        // A rollback passes windows and freezes, and for a parent the children carry it out.
        let children = applied.iter().filter_map(|it| reconciler.registry().index.named(&it.name));
        let children =
            children.filter(|it| it.parent_link().is_some_and(|it| it.parent == parent.uid));
        for uid in Vec::from_iter(children.map(Resource::uid)) {
            reconciler.with_resource(uid, |child, env, _| commands::grant_override(child, env));
            reconciler.wake(uid);
        }
    }
    let revision = reconciler.counters.revision;
    for (name, link) in links {
        if let Some(uid) = reconciler.registry().index.named(&name).map(Resource::uid) {
            family::set_link(
                reconciler,
                uid,
                Some(ParentLink { changed: revision, adopted: link.adopted.min(revision), ..link }),
            );
        }
    }
    dropped.into_iter().for_each(|uid| family::drop_child(reconciler, uid, revision));
    reconciler.with_resource(parent.uid, |it, _, _| {
        it.forget_missing_children(|item| item == parent.item);
        deferred.keys().for_each(|name| it.miss_child(parent.item.clone(), name.clone()));
    });
    reconciler.wake(parent.uid);
    Ok(ChildrenReport {
        changed: applied,
        awaited: deferred.into_values().next(),
        ..Default::default()
    })
}
