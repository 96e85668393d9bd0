//! What an apply tells its client.

use serde_json::json;
use windlass_spec::{BlueprintDocument, Document};

use super::{Intake, StagedResource};
use crate::{
    fleet::{reconciler::Reconciler, registry::Registry},
    model::{
        Applied, Blueprint, Edit, FieldChange, MASK, Name, Secret, field_changes, find_secret,
    },
};

/// What the apply does to one of its documents.
pub(super) fn outcome(
    reconciler: &Reconciler,
    document: &Document,
    intake: &Intake,
    with_changes: bool,
) -> Applied {
    let (registry, metadata) = (reconciler.registry(), document.metadata());
    let mut applied = Applied {
        kind: document.kind().into(),
        name: Name::new(&metadata.namespace, &metadata.name),
        edit: Edit::Unchanged,
        generation: None,
        plans: Vec::new(),
        reason: String::new(),
        changes: Vec::new(),
    };
    let mut predecessor = None;
    let (before, after) = match document {
        Document::Resource(_) => {
            let StagedResource { uid, blank, staged, .. } = &intake.resources[&applied.name];
            let resource = blank.as_deref().or_else(|| registry.index.get(*uid));
            let resource = resource.expect("it is staged on a blank or a stored resource");
            let mut external = reconciler.external_inputs(
                resource.uid(),
                staged.view(resource).metadata(),
                &staged.spec,
            );
            for name in &staged.spec.resolved.rerun_on {
                let secret = intake.secrets.get(&Name::new(&metadata.namespace, name));
                external.secrets.extend(secret.map(|secret| (name.clone(), secret.into())));
            }
            external
                .missing_secrets
                .retain(|it| find_secret(&intake.secrets, &metadata.namespace, it).is_none());
            let env = reconciler.env();
            let is_changing = |name: &str| {
                let secret = find_secret(&intake.secrets, &metadata.namespace, name);
                secret.is_some_and(|it| it.version > reconciler.counters.revision)
            };
            let is_moot = intake.secrets.is_empty() || staged.view(resource).successes.is_empty();
            let stays = is_moot || !staged.spec.resolved.secrets().into_iter().any(is_changing);
            (applied.plans, applied.reason) =
                staged.dry_run(resource, &external, &env, stays.then_some(&registry.secrets));
            (applied.edit, applied.generation) = (staged.edit, Some(staged.spec.generation));
            if resource.name() != applied.name {
                let renamed = format!("renamed from `{}`", resource.metadata().name);
                applied.reason = match applied.reason.as_str() {
                    "" => renamed,
                    why => format!("{renamed}; {why}"),
                };
            }
            if with_changes {
                let (before, after) = staged.comparison(resource);
                applied.changes = field_changes(before.as_ref(), &after);
            }
            return applied;
        }
        Document::Blueprint(document) => {
            let document = &registry.blueprints.placed(document);
            document.namespace().clone_into(&mut applied.name.namespace);
            applied.reason = format!("version {}", document.spec.version());
            let stored = registry.blueprints.find(document.namespace(), &document.reference());
            if with_changes && stored.is_none() {
                predecessor =
                    self::predecessor(registry, document, intake).map(|it| json!(it.document));
            }
            (stored.map(|stored| json!(stored.document)), json!(document))
        }
        Document::Secret(_) => {
            let view = |it: &Secret| match &it.from {
                Some(from) => json!({"metadata": it.metadata, "from": from}),
                None => json!({"metadata": it.metadata, "data": it.data}),
            };
            let secret = &intake.secrets[&applied.name];
            if let Some((Err(_), Err(missing))) =
                secret.external(&intake.secrets).zip(secret.external(&registry.secrets))
            {
                applied.reason = missing;
            }
            (registry.secrets.get(&applied.name).map(view), view(secret))
        }
    };
    applied.edit = match &before {
        None => Edit::Created,
        Some(before) if *before != after => Edit::Updated,
        Some(_) => Edit::Unchanged,
    };
    if with_changes {
        applied.changes = field_changes(before.or(predecessor).as_ref(), &after);
        if matches!(document, Document::Secret(_)) {
            applied.changes.iter_mut().for_each(mask_data);
        }
    }
    applied
}

/// The version that the apply's resources leave for a new one; of several, the first's.
fn predecessor<'a>(
    registry: &'a Registry,
    new: &BlueprintDocument,
    intake: &Intake,
) -> Option<&'a Blueprint> {
    let new = new.reference();
    intake.resources.iter().find_map(|(name, StagedResource { staged, .. })| {
        staged.spec.declared().stored.blueprint.as_ref().filter(|named| **named == new)?;
        let old =
            registry.index.require(name).ok()?.blueprint().filter(|it| it.name == new.name)?;
        registry.blueprints.find(&name.namespace, old)
    })
}

fn mask_data(change: &mut FieldChange) {
    if change.path.starts_with("data") {
        for value in change.before.iter_mut().chain(&mut change.after) {
            *value = MASK.into();
        }
    }
}
