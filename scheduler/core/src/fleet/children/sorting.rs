//! What a parent's files mean for its children: which are applied, which are dropped, and what is refused.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use windlass_spec::{Document, ResourceDocument, limits::NESTING};

use crate::{
    fleet::Fleet,
    model::{Digest, Name, ParentLink, Refusal, Submitted, Uid},
    preview::Parent,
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
}

impl Fleet {
    pub(in crate::fleet) fn sort_children(
        &self,
        parent: &Parent,
        documents: Vec<Submitted>,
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
        self.check_cycles(parent, &documents)?;
        let (mut sorted, mut kept, mut has_resources) = (Sorted::default(), BTreeSet::new(), false);
        for mut submitted in documents {
            if let Document::Resource(document) = &mut submitted.document {
                has_resources = true;
                let stored = self.stored_for(&document.metadata).ok();
                kept.extend(stored.map(Resource::uid));
                let link = new_link(parent, document, submitted.upload.as_ref());
                if let Some(stored) = stored {
                    self.check_owner(parent, stored)?;
                    let mut reach = stored.current().child_namespaces();
                    reach
                        .try_for_each(|it| parent.requester.check(it))
                        .map_err(|it| parent.explain(it))?;
                    let old = stored.parent_link();
                    let is_as_left = |old: &ParentLink| {
                        *old == ParentLink { changed: old.changed, ..link.clone() }
                    };
                    if stored.deleting().is_none() && old.is_some_and(is_as_left) {
                        continue;
                    }
                    check_at_rest(stored, document)?;
                    document
                        .operation
                        .take_if(|_| old.is_some_and(|it| it.operation == link.operation));
                }
                let name = Name::new(&document.metadata.namespace, &document.metadata.name);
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
        sorted.dropped = dropped.into_iter().map(Resource::uid).collect();
        Ok(sorted)
    }

    /// A resource that has no parent is adopted, and so is one that its parent has dropped.
    fn check_owner(&self, parent: &Parent, child: &Resource) -> Result<(), Refusal> {
        let Some(link) = child.parent_link().filter(|it| it.dropped.is_none()) else {
            return Ok(());
        };
        let Some(owner) = self.index.get(link.parent) else { return Ok(()) };
        let name = child.name();
        if link.parent != parent.uid {
            return Err(Refusal::Conflict(format!(
                "{name} belongs to {}; take it out of that one's files first",
                owner.name()
            )));
        }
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
            None => Ok(()),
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
        let mut seen = BTreeSet::new();
        for (name, (_, origin)) in declared.iter().filter(|_| parent.waits) {
            let mut pending = vec![name.clone()];
            while let Some(next) = pending.pop() {
                if next == parent.name {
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
        changed: 0,
        dropped: None,
        edited: false,
    }
}

/// A person would apply again a little later. A parent must wait instead, or it would fail for good.
fn check_at_rest(child: &Resource, document: &ResourceDocument) -> Result<(), Refusal> {
    let is_renamed = child.metadata().name != document.metadata.name;
    match child.view().history.active().filter(|_| is_renamed) {
        Some(run) => Err(Refusal::Precondition(format!(
            "{} is renamed once its run {} has ended",
            child.name(),
            run.number()
        ))),
        None => Ok(()),
    }
}
