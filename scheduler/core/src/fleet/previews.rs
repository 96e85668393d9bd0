//! Beginning previews, and giving them what they read of the fleet.

use std::{collections::BTreeSet, mem};

use windlass_spec::Metadata;

use super::{
    Fleet,
    children::{Sorted, pruning, pruning_question},
};
use crate::{
    model::{
        Applied, AttemptId, Author, ChildrenCall, ChildrenReport, Edit, Env, Name, PreviewId,
        PreviewRequest, Refusal, Requester, Submitted, Time, Uid, Verb,
    },
    planner::ExternalInputs,
    preview::{Branch, Change, Preview, PreviewAttempt, Stored},
    resource::Resource,
    revision::Spec,
};

impl Fleet {
    /// Begins a preview, whose events come with the decisions. It takes the rights of an apply.
    pub fn begin_preview(
        &mut self,
        now: Time,
        requester: &Requester,
        request: PreviewRequest,
    ) -> Result<PreviewId, Refusal> {
        self.dispatcher.set_time(now);
        self.settle();
        let PreviewRequest { documents, pruned, branch, rollback, plans_only } = request;
        self.authorize_apply(&documents, requester.into())?;
        let named = pruned
            .iter()
            .chain(branch.iter().map(|(name, _)| name))
            .chain(rollback.iter().map(|(name, _)| name));
        named.into_iter().try_for_each(|name| self.authorize_change(name, requester))?;
        let followed = branch.map(|(name, reference)| {
            let resource = self.resource(&name)?;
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
        self.add_documents(&mut preview, &documents, requester.into(), None)?;
        for name in pruned {
            let change = Change::Pruned(pruning(self.resource(&name)?, false));
            preview.add(name, (change, None), None, self);
        }
        if let Some((name, wanted)) = rollback {
            let (earlier, _) = self.earlier(&name, wanted, requester, "")?;
            let latest = self.resource(&name)?.revisions().pop();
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
            preview.add(name, (Change::RolledBack(earlier.into()), Some(applied)), None, self);
        }
        let followers = followed.into_iter().flat_map(|(it, _)| self.reached_by_merge(it));
        for follower in followers.filter(|it| requester.check(&it.metadata().namespace).is_ok()) {
            preview.add(follower.name(), (Change::None, None), None, self);
        }
        let id = PreviewId(self.outbox.nonce());
        self.previews.insert(id, preview);
        Ok(id)
    }

    /// Ends a preview that no one waits for any more.
    pub fn cancel_preview(&mut self, id: PreviewId) {
        self.previews.cancel(id, &mut self.dispatcher);
    }

    /// An attempt of a preview, unless it has ended.
    pub fn preview_attempt(&self, id: AttemptId) -> Option<&PreviewAttempt> {
        self.previews.attempt(id)
    }

    /// All of those.
    pub fn preview_attempts(&self) -> impl Iterator<Item = &PreviewAttempt> {
        self.previews.attempts()
    }

    /// A resource, and all others that take a commit together with it.
    fn reached_by_merge<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = &'a Resource> {
        let root = self.lineage(resource).last().unwrap_or(resource);
        let roots = self.peers(root, root.commit()).chain([root]).map(Resource::uid);
        let families = roots.flat_map(|uid| [vec![uid], self.families.descendants(uid)].concat());
        let all: BTreeSet<_> =
            families.chain(self.index.refs().followers(resource.declared())).collect();
        let all = all.into_iter().filter_map(|uid| self.index.get(uid));
        all.filter(|it| {
            resource.declared().follows_same((resource.commit(), it.commit()), it.declared())
        })
    }

    fn add_documents(
        &self,
        preview: &mut Preview,
        documents: &[Submitted],
        author: Author,
        parent: Option<&Name>,
    ) -> Result<(), Refusal> {
        for (applied, proposal) in self.propose(documents, author, &mut preview.catalog)? {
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
                    preview.add(name, (change, Some(applied)), parent.cloned(), self);
                }
                None if preview.plans_only || applied.edit == Edit::Unchanged => {}
                None => {
                    let watchers = self.index.links().secret_watchers(&name);
                    for watcher in watchers.filter_map(|uid| self.index.get(uid)) {
                        preview.add(watcher.name(), (Change::None, None), None, self);
                    }
                    preview.add_other(applied, parent.cloned());
                }
            }
        }
        Ok(())
    }

    /// Takes what a parent's preview says of its children. `None` if the attempt may not say that.
    pub(super) fn preview_children(
        &mut self,
        id: AttemptId,
        call: ChildrenCall,
    ) -> Result<Option<ChildrenReport>, Refusal> {
        let mut previews = mem::take(&mut self.previews);
        let added =
            previews.of_attempt(id).map(|(preview, name)| self.add_children(preview, &name, call));
        self.previews = previews;
        Ok(added.transpose()?.flatten())
    }

    fn add_children(
        &self,
        preview: &mut Preview,
        name: &Name,
        call: ChildrenCall,
    ) -> Result<Option<ChildrenReport>, Refusal> {
        let Some((parent, verb)) = preview.parent(name, self) else { return Ok(None) };
        let dropped = match (call, verb) {
            (ChildrenCall::Apply { documents, doubt }, Verb::Apply) => {
                let Sorted { changed, dropped, foreign, .. } =
                    self.sort_children(&parent, documents, doubt)?;
                self.add_documents(preview, &changed, parent.author(), Some(name))
                    .map_err(|it| parent.explain(it))?;
                for (child, owner) in foreign {
                    let owners = self.index.get(owner).into_iter().flat_map(|it| self.lineage(it));
                    preview
                        .moved
                        .push([child].into_iter().chain(owners.map(Resource::name)).collect());
                }
                if parent.prevents_destroy { Vec::new() } else { dropped }
            }
            (ChildrenCall::Remove, Verb::Destroy) => {
                self.children_of(&parent).map(Resource::uid).collect()
            }
            _ => return Ok(None),
        };
        let count = self.children_of(&parent).count();
        let question =
            pruning_question(dropped.len(), count).filter(|_| self.needs_approval(&parent, verb));
        for child in dropped.into_iter().filter_map(|uid| self.index.get(uid)) {
            if self.authorize_change(&child.name(), &parent.requester).is_ok() {
                preview.add(
                    child.name(),
                    (Change::Pruned(pruning(child, false)), None),
                    Some(name.clone()),
                    self,
                );
            }
        }
        Ok(Some(ChildrenReport { count, question, ..Default::default() }))
    }

    pub(super) fn advance_previews(&mut self) {
        let (mut previews, mut events) = (mem::take(&mut self.previews), Vec::new());
        previews.advance(self, &mut events);
        while previews.place(&mut self.dispatcher, &mut self.outbox, &mut events) {
            previews.advance(self, &mut events);
        }
        self.previews = previews;
        self.batch.previews.append(&mut events);
    }
}

impl Stored for Fleet {
    fn env(&self) -> Env<'_> {
        self.dispatcher.env(&self.secrets)
    }

    fn named(&self, name: &Name) -> Option<&Resource> {
        self.index.named(name)
    }

    fn with_uid(&self, uid: Uid) -> Option<&Resource> {
        self.index.get(uid)
    }

    fn dependants(&self, name: &Name) -> Vec<Name> {
        self.index.dependants(name).map(Resource::name).collect()
    }

    fn external(&self, uid: Uid, metadata: &Metadata, spec: &Spec) -> ExternalInputs {
        self.external_inputs(uid, metadata, spec)
    }
}
