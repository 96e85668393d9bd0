//! Drafting previews, and giving them what they read of the fleet.

use std::collections::BTreeSet;

use windlass_spec::Metadata;

use super::{
    apply,
    children::{Children, Sorted, pruning_question, sort_children},
    doomed::pruning,
    moves, reach,
    reconciler::Reconciler,
    registry::Registry,
    rollbacks,
};
use crate::{
    model::{
        Applied, Author, ChildrenCall, ChildrenReport, Edit, Env, Name, PreviewRequest, Refusal,
        Requester, Submitted, Uid, Verb,
    },
    planner::ExternalInputs,
    preview::{Branch, Change, Preview, Stored},
    resource::Resource,
    revision::Spec,
};

pub(super) fn draft(
    reconciler: &Reconciler,
    requester: &Requester,
    request: PreviewRequest,
) -> Result<Preview, Refusal> {
    let registry = reconciler.registry();
    let PreviewRequest { documents, pruned, branch, rollback, plans_only } = request;
    reach::authorize_apply(registry, &documents, requester.into())?;
    let named = pruned
        .iter()
        .chain(branch.iter().map(|(name, _)| name))
        .chain(rollback.iter().map(|(name, _)| name));
    named.into_iter().try_for_each(|name| reach::authorize_change(registry, name, requester))?;
    let followed = branch.map(|(name, reference)| {
        let resource = registry.index.require(&name)?;
        match resource.declared().git() {
            Some(_) => Ok((resource, reference)),
            None => Err(Refusal::Precondition(format!(
                "{name} has no git source; preview its files, or the parent that applies it"
            ))),
        }
    });
    let followed = followed.transpose()?;
    let branch = followed.as_ref().map(|(it, name)| Branch {
        name: name.clone(),
        base: (it.declared().clone(), it.commit().map(String::from)),
    });
    let mut preview = Preview::new(requester.clone(), branch, plans_only);
    add_documents(reconciler, &mut preview, (&documents, &pruned), requester.into(), None)?;
    for name in pruned {
        let change = Change::Pruned(pruning(registry.index.require(&name)?, false));
        preview.add(name, (change, None), None, reconciler);
    }
    if let Some((name, wanted)) = rollback {
        let (earlier, _) = rollbacks::asked_for(registry, &name, wanted, requester, "")?;
        let latest = registry.index.require(&name)?.revisions().pop();
        let changes = latest.map(|it| earlier.record.changes_since(&it)).unwrap_or_default();
        let applied = Applied {
            kind: "Resource".into(),
            name: name.clone(),
            edit: Edit::Updated,
            generation: None,
            plans: Vec::new(),
            reason: String::new(),
            changes,
        };
        preview.add(name, (Change::RolledBack(earlier.into()), Some(applied)), None, reconciler);
    }
    let followers = followed.into_iter().flat_map(|(it, _)| reached_by_merge(registry, it));
    for follower in followers.filter(|it| requester.check(&it.metadata().namespace).is_ok()) {
        preview.add(follower.name(), (Change::None, None), None, reconciler);
    }
    Ok(preview)
}

fn add_documents(
    reconciler: &Reconciler,
    preview: &mut Preview,
    (documents, pruned): (&[Submitted], &[Name]),
    author: Author,
    parent: Option<&Name>,
) -> Result<(), Refusal> {
    let registry = reconciler.registry();
    for (applied, proposal) in
        apply::propose(reconciler, documents, pruned, author, &mut preview.catalog)?
    {
        let name = applied.name.clone();
        if preview.plans_only {
            preview.add_other(applied.clone(), None);
        }
        match proposal {
            Some(proposal)
                if preview.plans_only
                    && proposal.resolved.source.as_ref().is_none_or(|it| it.git.is_none()) => {}
            Some(proposal) => {
                let change = Change::Applied(proposal.into());
                preview.add(name, (change, Some(applied)), parent.cloned(), reconciler);
            }
            None if preview.plans_only || applied.edit == Edit::Unchanged => {}
            None => {
                let watchers = registry.index.links().secret_watchers(&name);
                for watcher in watchers.filter_map(|uid| registry.index.get(uid)) {
                    preview.add(watcher.name(), (Change::None, None), None, reconciler);
                }
                preview.add_other(applied, parent.cloned());
            }
        }
    }
    Ok(())
}

/// Takes what a parent's preview says of its children. `None` if the attempt may not say that.
pub(super) fn add_children(
    reconciler: &Reconciler,
    preview: &mut Preview,
    name: &Name,
    call: ChildrenCall,
) -> Result<Option<ChildrenReport>, Refusal> {
    let registry = reconciler.registry();
    let Some((parent, verb)) = preview.parent(name, reconciler) else { return Ok(None) };
    let children = Children { registry, parent: &parent };
    let dropped = match (call, verb) {
        (ChildrenCall::Apply { documents, doubt }, Verb::Apply) => {
            let Sorted { changed, dropped, foreign, .. } =
                sort_children(registry, &parent, documents, doubt)?;
            add_documents(reconciler, preview, (&changed, &[]), parent.author(), Some(name))
                .map_err(|it| parent.explain(it))?;
            for (child, owner) in foreign {
                let owners =
                    registry.index.get(owner).into_iter().flat_map(|it| registry.index.lineage(it));
                preview.moved.push([child].into_iter().chain(owners.map(Resource::name)).collect());
            }
            if parent.prevents_destroy { Vec::new() } else { dropped }
        }
        (ChildrenCall::Remove, Verb::Destroy) => children.all().map(Resource::uid).collect(),
        _ => return Ok(None),
    };
    let count = children.all().count();
    let question = pruning_question(dropped.len(), count).filter(|_| children.needs_approval(verb));
    for child in dropped.into_iter().filter_map(|uid| registry.index.get(uid)) {
        if reach::authorize_change(registry, &child.name(), &parent.requester).is_ok() {
            preview.add(
                child.name(),
                (Change::Pruned(pruning(child, false)), None),
                Some(name.clone()),
                reconciler,
            );
        }
    }
    Ok(Some(ChildrenReport { count, question, ..Default::default() }))
}

/// A resource, and all others that take a commit together with it.
fn reached_by_merge<'a>(
    registry: &'a Registry,
    resource: &'a Resource,
) -> impl Iterator<Item = &'a Resource> {
    let root = registry.index.lineage(resource).last().unwrap_or(resource);
    let roots = moves::peers(registry, root, root.commit()).chain([root]).map(Resource::uid);
    let families = roots.flat_map(|uid| [vec![uid], registry.families.descendants(uid)].concat());
    let all: BTreeSet<_> =
        families.chain(registry.index.refs().followers(resource.declared())).collect();
    let all = all.into_iter().filter_map(|uid| registry.index.get(uid));
    all.filter(|it| {
        resource.declared().follows_same((resource.commit(), it.commit()), it.declared())
    })
}

impl Stored for Reconciler {
    fn env(&self) -> Env<'_> {
        Reconciler::env(self)
    }

    fn named(&self, name: &Name) -> Option<&Resource> {
        self.registry().index.named(name)
    }

    fn with_uid(&self, uid: Uid) -> Option<&Resource> {
        self.registry().index.get(uid)
    }

    fn dependants(&self, name: &Name) -> Vec<Name> {
        self.registry().index.dependants(name).map(Resource::name).collect()
    }

    fn external(&self, uid: Uid, metadata: &Metadata, spec: &Spec) -> ExternalInputs {
        self.external_inputs(uid, metadata, spec)
    }
}
