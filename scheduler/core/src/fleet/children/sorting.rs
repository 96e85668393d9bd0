//! What a parent's files mean for its children: which are applied, which are dropped, and what is refused.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use windlass_spec::{Document, ResourceDocument, ResourceSpec, limits::NESTING};

use super::pruning;
use crate::{
    fleet::Fleet,
    model::{Digest, Name, ParentLink, Pruning, Refusal, Submitted, Uid},
    preview::{Parent, belongs_to},
    resource::Resource,
    run::TaskState,
};

/// A parent's documents, compared with its children.
#[derive(Default)]
pub(in crate::fleet) struct Sorted {
    /// The documents to apply. A child that is as the parent last left it is not among them, so that
    /// nothing in its document fires twice.
    pub changed: Vec<Submitted>,
    /// The new link of each Resource among those.
    pub links: Vec<(Name, ParentLink)>,
    /// The children that have no document.
    pub dropped: Vec<Uid>,
    /// The Resources among `changed` that belong to another parent, each with that one.
    pub foreign: BTreeMap<Name, Uid>,
}

impl Fleet {
    pub(in crate::fleet) fn sort_children(
        &self,
        parent: &Parent,
        mut documents: Vec<Submitted>,
        doubt: Option<String>,
    ) -> Result<Sorted, Refusal> {
        if parent.ancestors.len() > NESTING {
            let chain: Vec<_> = parent.ancestors.iter().rev().map(Name::to_string).collect();
            return Err(Refusal::Invalid(format!(
                "resources are nested over the limit of {NESTING} levels: {}",
                chain.join(" > ")
            )));
        }
        self.authorize_apply(&documents, parent.author()).map_err(|it| parent.explain(it))?;
        self.undo_renames(parent, &mut documents);
        self.check_cycles(parent, &documents)?;
        let (mut sorted, mut kept, mut has_resources) = (Sorted::default(), BTreeSet::new(), false);
        for mut submitted in documents {
            if let Document::Resource(document) = &mut submitted.document {
                has_resources = true;
                let stored = self.stored_for(&document.metadata).ok();
                kept.extend(stored.map(Resource::uid));
                let name = Name::new(&document.metadata.namespace, &document.metadata.name);
                let mut link = new_link(parent, document, submitted.upload.as_ref());
                if let Some(stored) = stored {
                    sorted
                        .foreign
                        .extend(self.other_owner(parent, stored)?.map(|it| (name.clone(), it)));
                    let mut reach = stored.current().child_namespaces();
                    reach
                        .try_for_each(|it| parent.requester.check(it))
                        .map_err(|it| parent.explain(it))?;
                    let old = stored.parent_link();
                    link.adopted = old
                        .filter(|it| it.parent == parent.uid)
                        .map_or(link.adopted, |it| it.adopted);
                    let is_as_left = |old: &ParentLink| {
                        *old == ParentLink { changed: old.changed, ..link.clone() }
                    };
                    if stored.deleting().is_none() && old.is_some_and(is_as_left) {
                        continue;
                    }
                    document
                        .operation
                        .take_if(|_| old.is_some_and(|it| it.operation == link.operation));
                }
                sorted.links.push((name, link));
            }
            sorted.changed.push(submitted);
        }
        let dropped: Vec<_> =
            self.children_of(parent).filter(|it| !kept.contains(&it.uid())).collect();
        let doubt = doubt.or_else(|| (!has_resources).then(|| "the files hold no Resource".into()));
        if let Some((child, doubt)) = dropped.first().zip(doubt) {
            return Err(Refusal::Invalid(format!("{} would be pruned, but {doubt}", child.name())));
        }
        self.check_twins(&sorted.changed, &dropped)?;
        sorted.dropped = dropped.into_iter().map(Resource::uid).collect();
        Ok(sorted)
    }

    /// Takes out the documents that cannot be applied yet, and says why of each. A person would apply
    /// again a little later; a parent must wait instead, and hold up none of its other children.
    pub(super) fn defer(
        &self,
        parent: &Parent,
        sorted: &mut Sorted,
    ) -> Result<BTreeMap<Name, String>, Refusal> {
        let changed = sorted.links.iter().map(|(name, _)| name.clone()).collect();
        let mut deferred = BTreeMap::new();
        for (name, document) in sorted.changed.iter().filter_map(resource_of) {
            let Ok(stored) = self.stored_for(&document.metadata) else { continue };
            let history = stored.view().history;
            let why = match sorted.foreign.get(&name).and_then(|uid| self.index.get(*uid)) {
                Some(owner) if self.may_let_go(owner, &parent.ancestors, &changed) => {
                    format!("{name} belongs to {}, which has yet to apply its files", owner.name())
                }
                Some(owner) => return Err(Refusal::Conflict(belongs_to(&name, &owner.name()))),
                None if stored.deleting().is_some() && history.failed_deletion().is_none() => {
                    format!("{name} is made again once its deletion has ended")
                }
                None if stored.name() != name && history.active().is_some() => {
                    format!("{} is renamed once its run has ended", stored.name())
                }
                None => continue,
            };
            deferred.insert(name, why);
        }
        sorted
            .changed
            .retain(|it| resource_of(it).is_none_or(|(name, _)| !deferred.contains_key(&name)));
        sorted.links.retain(|(name, _)| !deferred.contains_key(name));
        Ok(deferred)
    }

    /// A commit that reverts a renaming has the old name, and no `previousName`.
    fn undo_renames(&self, parent: &Parent, documents: &mut [Submitted]) {
        let declared: BTreeSet<_> =
            documents.iter().filter_map(resource_of).map(|(name, _)| name).collect();
        let undeclared = self.children_of(parent).filter(|it| !declared.contains(&it.name()));
        let renamed: BTreeMap<_, _> =
            undeclared.filter_map(|it| Some((it.first_name()?, it.name()))).collect();
        for submitted in documents {
            if let Document::Resource(ResourceDocument { metadata, .. }) = &mut submitted.document
                && let Some(now) = renamed.get(&Name::new(&metadata.namespace, &metadata.name))
            {
                metadata.previous_name.get_or_insert_with(|| now.name.clone());
            }
        }
    }

    /// A new child that does just what a dropped one did would find that one's object, which is then
    /// destroyed under it. Only Kubernetes objects tell who holds them.
    fn check_twins(&self, changed: &[Submitted], dropped: &[&Resource]) -> Result<(), Refusal> {
        let work = |namespace: &str, spec: &ResourceSpec, upload: Option<&Digest>| {
            Digest::of(&json!([
                namespace,
                spec.tasks,
                spec.plans,
                spec.params,
                spec.blueprint,
                spec.source.as_ref().map(|it| (&it.git, &it.oci, &it.files)),
                upload.map(|it| &it.0)
            ]))
        };
        let destroys = |it: &&&Resource| {
            let mut verbs = it.view().inventory.iter().map(|(_, item)| item.task.verbs());
            pruning(it, false) == Pruning::Destroy && verbs.any(|it| it.destroy && !it.prune)
        };
        let doomed = dropped.iter().filter(destroys).map(|it| {
            (
                work(&it.metadata().namespace, &it.spec().read(), it.spec().upload.as_ref()),
                it.name(),
            )
        });
        let doomed: BTreeMap<_, _> = doomed.collect();
        for submitted in changed.iter().filter(|_| !doomed.is_empty()) {
            if let Some((name, new)) =
                resource_of(submitted).filter(|(_, it)| self.stored_for(&it.metadata).is_err())
                && let Some(old) =
                    doomed.get(&work(&name.namespace, &new.spec, submitted.upload.as_ref()))
            {
                let message = format!(
                    "{name} has the same tasks as {old}, whose objects would be destroyed. To rename that, set \
                     `previousName: {}`; to replace it, use two commits",
                    old.name
                );
                return Err(Refusal::Documents(vec![
                    submitted.origin.problem("metadata.name", message),
                ]));
            }
        }
        Ok(())
    }

    /// A resource that has no parent is adopted, and so is one that is dropped, or whose parent is.
    fn other_owner(&self, parent: &Parent, child: &Resource) -> Result<Option<Uid>, Refusal> {
        let is_dropped =
            |it: &Resource| it.parent_link().is_some_and(|link| link.dropped.is_some());
        let Some(link) = child.parent_link().filter(|_| !self.lineage(child).any(is_dropped))
        else {
            return Ok(None);
        };
        let Some(owner) = self.index.get(link.parent).filter(|it| it.uid() == parent.uid) else {
            return Ok(Some(link.parent));
        };
        let name = child.name();
        // It may pass between two tasks of one parent, unless the other has declared it in this run.
        let view = owner.view();
        let other = view
            .inventory
            .iter()
            .find(|(_, it)| it.record.key == link.item && link.item != parent.item);
        let has_run = |task: &&String| {
            view.history.active().into_iter().flat_map(|run| run.tasks()).any(|(instance, row)| {
                let state = row.map(|row| &row.state);
                instance.name == **task
                    && matches!(state, Some(TaskState::Running | TaskState::Succeeded))
            })
        };
        match other.map(|(task, _)| task).filter(has_run) {
            Some(task) => {
                Err(Refusal::Conflict(format!("{name} is in the files of the task `{task}` too")))
            }
            None => Ok(None),
        }
    }

    /// No resource may be its own child, nor wait for a parent that waits for it.
    fn check_cycles(&self, parent: &Parent, documents: &[Submitted]) -> Result<(), Refusal> {
        let mut declared = BTreeMap::new();
        for Submitted { document, origin, .. } in documents {
            let Document::Resource(ResourceDocument { metadata, spec, .. }) = document else {
                continue;
            };
            let name = Name::new(&metadata.namespace, &metadata.name);
            let stored = self.stored_for(metadata).map(Resource::name).ok();
            if parent.ancestors.iter().any(|it| *it == name || Some(it) == stored.as_ref()) {
                let message = format!(
                    "{name} would be its own child, which is a cycle; keep this document outside `path`"
                );
                return Err(Refusal::Documents(vec![origin.problem("metadata.name", message)]));
            }
            declared.insert(name, (&spec.depends_on, origin));
        }
        let waits = |name: &&Name| {
            let tasks =
                self.index.named(name).into_iter().flat_map(|it| it.current().owned_tasks());
            **name == parent.name || tasks.filter_map(|it| it.children()).any(|it| it.wait)
        };
        let waiting: Vec<_> = parent.ancestors.iter().take_while(waits).collect();
        let mut seen = BTreeSet::new();
        for (name, (_, origin)) in declared.iter().filter(|_| parent.waits) {
            let mut pending = vec![name.clone()];
            while let Some(next) = pending.pop() {
                if waiting.contains(&&next) {
                    let message = format!(
                        "{name} would wait for its parent {next}, which waits for it: that is a cycle"
                    );
                    return Err(Refusal::Documents(vec![
                        origin.problem("spec.dependsOn", message),
                    ]));
                }
                let stored = || self.index.named(&next).map(|it| &it.current().resolved.depends_on);
                let names = declared.get(&next).map(|(names, _)| *names).or_else(stored);
                let names = names.into_iter().flatten().map(|it| Name::new(&next.namespace, it));
                pending.extend(names.filter(|it| seen.insert(it.clone())));
            }
        }
        Ok(())
    }
}

fn new_link(parent: &Parent, document: &ResourceDocument, upload: Option<&Digest>) -> ParentLink {
    ParentLink {
        parent: parent.uid,
        item: parent.item.clone(),
        document: Digest::of(&json!([document, document.unquoted, upload.map(|it| &it.0)])),
        operation: document.operation.as_ref().map(|it| Digest::of(&json!(it))),
        adopted: u64::MAX,
        changed: 0,
        dropped: None,
        edited: false,
    }
}

fn resource_of(submitted: &Submitted) -> Option<(Name, &ResourceDocument)> {
    match &submitted.document {
        Document::Resource(it) => Some((Name::new(&it.metadata.namespace, &it.metadata.name), it)),
        Document::Blueprint(_) | Document::Secret(_) => None,
    }
}
