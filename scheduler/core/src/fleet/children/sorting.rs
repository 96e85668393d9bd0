//! What a parent's files mean for its children: which are applied, which are dropped, and which must wait.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use windlass_spec::{Document, ResourceDocument, limits::NESTING};

use super::{Children, refusals};
use crate::{
    fleet::{moves, reach, registry::Registry},
    model::{Digest, Name, ParentLink, Refusal, Submitted, Uid},
    preview::{Parent, belongs_to},
    resource::Resource,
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

pub(in crate::fleet) fn sort_children(
    registry: &Registry,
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
    reach::authorize_apply(registry, &documents, parent.author())
        .map_err(|it| parent.explain(it))?;
    undo_renames(registry, parent, &mut documents);
    refusals::check_cycles(registry, parent, &documents)?;
    let (mut sorted, mut kept, mut has_resources) = (Sorted::default(), BTreeSet::new(), false);
    for mut submitted in documents {
        if let Document::Resource(document) = &mut submitted.document {
            has_resources = true;
            let stored = registry.index.stored_for(&document.metadata).ok();
            kept.extend(stored.map(Resource::uid));
            let name = Name::new(&document.metadata.namespace, &document.metadata.name);
            let mut link = new_link(parent, document, submitted.upload.as_ref());
            if let Some(stored) = stored {
                sorted.foreign.extend(
                    refusals::other_owner(registry, parent, stored)?.map(|it| (name.clone(), it)),
                );
                let mut reach = stored.current().child_namespaces();
                reach
                    .try_for_each(|it| parent.requester.check(it))
                    .map_err(|it| parent.explain(it))?;
                let old = stored.parent_link();
                link.adopted =
                    old.filter(|it| it.parent == parent.uid).map_or(link.adopted, |it| it.adopted);
                let is_as_left =
                    |old: &ParentLink| *old == ParentLink { changed: old.changed, ..link.clone() };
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
        Children { registry, parent }.all().filter(|it| !kept.contains(&it.uid())).collect();
    let doubt = doubt.or_else(|| (!has_resources).then(|| "the files hold no Resource".into()));
    if let Some((child, doubt)) = dropped.first().zip(doubt) {
        return Err(Refusal::Invalid(format!("{} would be pruned, but {doubt}", child.name())));
    }
    refusals::check_twins(registry, &sorted.changed, &dropped)?;
    sorted.dropped = dropped.into_iter().map(Resource::uid).collect();
    Ok(sorted)
}

/// Takes out the documents that cannot be applied yet, and says why of each. A person would apply
/// again a little later; a parent must wait instead, and hold up none of its other children.
pub(super) fn defer(
    registry: &Registry,
    parent: &Parent,
    sorted: &mut Sorted,
) -> Result<BTreeMap<Name, String>, Refusal> {
    let changed = sorted.links.iter().map(|(name, _)| name.clone()).collect();
    let mut deferred = BTreeMap::new();
    for (name, document) in sorted.changed.iter().filter_map(resource_of) {
        let Ok(stored) = registry.index.stored_for(&document.metadata) else { continue };
        let history = stored.view().history;
        let why = match sorted.foreign.get(&name).and_then(|uid| registry.index.get(*uid)) {
            Some(owner) if moves::may_let_go(registry, owner, &parent.ancestors, &changed) => {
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
fn undo_renames(registry: &Registry, parent: &Parent, documents: &mut [Submitted]) {
    let declared: BTreeSet<_> =
        documents.iter().filter_map(resource_of).map(|(name, _)| name).collect();
    let undeclared =
        Children { registry, parent }.all().filter(|it| !declared.contains(&it.name()));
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

pub(super) fn resource_of(submitted: &Submitted) -> Option<(Name, &ResourceDocument)> {
    match &submitted.document {
        Document::Resource(it) => Some((Name::new(&it.metadata.namespace, &it.metadata.name), it)),
        Document::Blueprint(_) | Document::Secret(_) => None,
    }
}
