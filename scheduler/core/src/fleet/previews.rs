//! Beginning previews, and giving them what they read of the fleet.

use std::{collections::BTreeSet, mem};

use super::{
    Fleet,
    children::{Sorted, pruning},
};
use crate::{
    model::{
        AttemptId, Author, ChildrenCall, ChildrenReport, Edit, Env, Name, PreviewId,
        PreviewRequest, Refusal, Requester, Submitted, Time, Uid, Verb,
    },
    planner::ExternalInputs,
    preview::{Change, Preview, PreviewAttempt, Stored},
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
        let PreviewRequest { documents, pruned, branch, plans_only } = request;
        self.authorize_apply(&documents, requester.into())?;
        let named = pruned.iter().chain(branch.iter().map(|(name, _)| name));
        named.into_iter().try_for_each(|name| self.authorize_change(name, requester))?;
        let followed = branch.map(|(name, reference)| {
            let resource = self.resource(&name)?;
            match resource.current().git() {
                Some(_) => Ok((resource, reference)),
                None => Err(Refusal::Precondition(format!(
                    "{name} has no git source; preview its files, or the parent that applies it"
                ))),
            }
        });
        let followed = followed.transpose()?;
        let branch =
            followed.as_ref().map(|(it, reference)| (it.current().clone(), reference.clone()));
        let mut preview = Preview::new(requester.clone(), branch, plans_only);
        self.add_documents(&mut preview, &documents, requester.into(), None)?;
        for name in pruned {
            let change = Change::Pruned(pruning(self.resource(&name)?, false));
            preview.add(name, (change, None), None, self);
        }
        for follower in followed.into_iter().flat_map(|(it, _)| self.reached_by_merge(it)) {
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

    /// A resource, and those above it and among its children that follow the same ref.
    fn reached_by_merge<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = &'a Resource> {
        let mut pending =
            [vec![resource.uid()], self.families.descendants(resource.uid())].concat();
        let mut seen = BTreeSet::from_iter(pending.iter().copied());
        while let Some(next) = pending.pop() {
            let upstream = self
                .index
                .get(next)
                .into_iter()
                .flat_map(|it| self.index.dependencies(it.current()));
            pending.extend(upstream.filter(|uid| seen.insert(*uid)));
        }
        let all = seen.into_iter().filter_map(|uid| self.index.get(uid));
        all.filter(|it| it.current().shares_ref_with(resource.current()))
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
        let Some((parent, verb, with_parent)) = preview.parent(name, self) else { return Ok(None) };
        let dropped = match (call, verb) {
            (ChildrenCall::Apply { documents, doubt }, Verb::Apply) => {
                let Sorted { changed, dropped, .. } =
                    self.sort_children(&parent, documents, doubt)?;
                self.add_documents(preview, &changed, parent.author(), Some(name))
                    .map_err(|it| parent.explain(it))?;
                dropped
            }
            (ChildrenCall::Remove, Verb::Destroy) => {
                self.children_of(&parent).map(Resource::uid).collect()
            }
            _ => return Ok(None),
        };
        let mut report =
            ChildrenReport { count: self.children_of(&parent).count(), ..Default::default() };
        for child in dropped.into_iter().filter_map(|uid| self.index.get(uid)) {
            let change = Change::Pruned(pruning(child, with_parent));
            preview.add(child.name(), (change, None), Some(name.clone()), self);
            report.dropped.push(child.name());
        }
        Ok(Some(report))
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

    fn external(&self, uid: Uid, spec: &Spec) -> ExternalInputs {
        self.external_inputs(uid, spec)
    }
}
