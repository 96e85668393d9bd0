//! What a requester has a say in.

use std::collections::BTreeSet;

use windlass_spec::Document;

use super::{freezes, registry::Registry};
use crate::model::{Action, Author, Name, Namespaces, Refusal, Requester, Submitted};

/// Refuses an action that goes beyond the requester's namespaces, before anything is looked up.
pub(super) fn authorize(
    registry: &Registry,
    action: &Action,
    requester: &Requester,
) -> Result<(), Refusal> {
    if requester.namespaces == Namespaces::All {
        return Ok(());
    }
    match action {
        Action::Apply { documents, pruned, .. } => {
            pruned.iter().try_for_each(|it| requester.check(&it.namespace))?;
            authorize_apply(registry, documents, requester.into())
        }
        // Templates read a parent's labels.
        Action::Patch(name, patch) if patch.key_beyond_marks().is_some() => {
            authorize_change(registry, name, requester)
        }
        Action::Delete { name, .. } | Action::Rollback { name, .. } => {
            authorize_change(registry, name, requester)
        }
        Action::Freeze(freeze) => freezes::check_reach(freeze, requester),
        Action::Patch(name, _)
        | Action::Promote(name, _)
        | Action::Override(name, _)
        | Action::Observe(name)
        | Action::Sync(name)
        | Action::DeleteSecret(name)
        | Action::Suspend(name)
        | Action::Resume(name)
        | Action::Trigger { name, .. }
        | Action::Retry(name, _)
        | Action::Cancel { name, .. }
        | Action::Answer(name, _) => requester.check(&name.namespace),
        Action::DeleteBlueprint(name, _) if name.namespace.is_empty() => {
            requester.check_unlimited("deleting a shared Blueprint")
        }
        Action::DeleteBlueprint(name, _) => requester.check(&name.namespace),
        Action::ResumeAll => requester.check_unlimited("lifting the hold of a restore"),
        // These keep to the requester's namespaces by themselves.
        Action::ResumeGroup(_)
        | Action::Unfreeze { .. }
        | Action::CreateToken(_)
        | Action::RevokeTokens { .. } => Ok(()),
    }
}

/// To change a parent is to change its children, wherever they are.
pub(super) fn authorize_change(
    registry: &Registry,
    name: &Name,
    requester: &Requester,
) -> Result<(), Refusal> {
    requester.check(&name.namespace)?;
    let specs = registry.index.named(name).into_iter().flat_map(|it| it.view().history.specs());
    specs.flat_map(|spec| spec.child_namespaces()).try_for_each(|it| requester.check(it))
}

pub(super) fn authorize_apply(
    registry: &Registry,
    all: &[Submitted],
    author: Author,
) -> Result<(), Refusal> {
    let requester = author.requester;
    let mut joined = BTreeSet::new();
    for submitted in all {
        match &submitted.document {
            // A file may repeat a stored one, which changes nothing.
            Document::Blueprint(document) => {
                let document = registry.blueprints.placed(document);
                let stored = registry.blueprints.find("", &document.reference());
                if document.is_namespaced {
                    requester.check(document.namespace())?;
                } else if stored.is_none_or(|it| it.document != document)
                    && !author.may_store_blueprints
                {
                    requester
                        .check_unlimited("storing a Blueprint that has no `metadata.namespace`")?;
                }
            }
            Document::Secret(document) => requester.check(&document.metadata.namespace)?,
            Document::Resource(document) => {
                let name = Name::new(&document.metadata.namespace, &document.metadata.name);
                requester.check(&name.namespace)?;
                let before = registry.index.require(&name).ok().and_then(|it| it.current().group());
                // A Blueprint's group is open to all who use the Blueprint.
                let asked = document.spec.concurrency.as_ref().map(|rule| rule.group.as_str());
                joined.extend(asked.filter(|_| asked != before));
            }
        }
    }
    // A member can hold up or halt its whole group.
    let is_foreign = |namespace: &str| !requester.namespaces.covers(namespace);
    match joined
        .into_iter()
        .find(|group| registry.index.links().namespaces_of(group).any(is_foreign))
    {
        Some(group) => Err(requester.limited(format!(
            "the group `{group}` has members elsewhere; choose another name for the group"
        ))),
        None => Ok(()),
    }
}
