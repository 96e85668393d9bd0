//! An apply: every document is checked against the stored state, and then all or none are taken.

mod adoption;
mod cycles;
mod handover;
mod outcome;
mod renames;
mod staging;

use std::collections::BTreeMap;

use windlass_spec::{Document, Origin, ResourceDocument};

use self::{outcome::outcome, staging::stage};
use super::reconciler::Reconciler;
use crate::{
    model::{Applied, Author, Blueprint, BlueprintId, Name, Refusal, Secret, Submitted, Uid},
    preview::{Proposal, StagedCatalog},
    resource::{Resource, Staged},
};

/// The documents of one apply, as they would be stored.
struct Intake<'a> {
    blueprints: BTreeMap<BlueprintId, Blueprint>,
    secrets: BTreeMap<Name, Secret>,
    resources: BTreeMap<Name, StagedResource<'a>>,
    /// The last uid that has been given out, to these too.
    last_uid: Uid,
}

/// Boxed, as a map moves its values about.
struct StagedResource<'a> {
    uid: Uid,
    /// Its `previousName`.
    previous: Option<Name>,
    /// Set if it is new.
    blank: Option<Box<Resource>>,
    staged: Box<Staged>,
    origin: &'a Origin,
    /// Its document, if a Blueprint has settled what unquoted words in that mean.
    settled: Option<Box<ResourceDocument>>,
}

pub(super) fn apply(
    reconciler: &mut Reconciler,
    documents: &[Submitted],
    pruned: &[Name],
    dry_run: bool,
    author: Author,
) -> Result<Vec<Applied>, Refusal> {
    let mut intake = stage(reconciler, documents, pruned, author, StagedCatalog::default())?;
    let results = documents.iter().map(|it| outcome(reconciler, &it.document, &intake, dry_run));
    let results = results.collect();
    if !dry_run {
        let merged = handover::tie_together(reconciler, &mut intake.resources);
        take(reconciler, intake);
        if let Some((id, resources)) = merged {
            handover::join(reconciler, id, resources);
        }
    }
    Ok(results)
}

/// Checks an apply that would follow those in `catalog`, and adds its Secrets and Blueprints to that.
pub(super) fn propose(
    reconciler: &Reconciler,
    documents: &[Submitted],
    pruned: &[Name],
    author: Author,
    catalog: &mut StagedCatalog,
) -> Result<Vec<(Applied, Option<Proposal>)>, Refusal> {
    let intake = stage(reconciler, documents, pruned, author, catalog.clone())?;
    let propose = |submitted: &Submitted| {
        let applied = outcome(reconciler, &submitted.document, &intake, true);
        let Document::Resource(document) = &submitted.document else { return (applied, None) };
        let StagedResource { blank, staged, uid, settled, .. } = &intake.resources[&applied.name];
        let proposal = Proposal {
            stored: blank.is_none().then_some(*uid),
            document: settled.as_deref().unwrap_or(document).clone(),
            resolved: staged.spec.declared().resolved.clone(),
            upload: staged.spec.declared().stored.upload.clone(),
            may_store_blueprints: author.may_store_blueprints,
        };
        (applied, Some(proposal))
    };
    let proposed = documents.iter().map(propose).collect();
    *catalog = StagedCatalog { blueprints: intake.blueprints, secrets: intake.secrets };
    Ok(proposed)
}

fn take(reconciler: &mut Reconciler, intake: Intake) {
    let mut counted = intake.last_uid != reconciler.counters.last_uid;
    reconciler.counters.last_uid = intake.last_uid;
    for (id, blueprint) in intake.blueprints {
        if reconciler.registry().blueprints.get(&id) != Some(&blueprint) {
            reconciler.put_blueprint(id, blueprint);
        }
    }
    for (name, secret) in intake.secrets {
        let stored = reconciler.registry().secrets.get(&name);
        if stored.is_none_or(|it| it.version != secret.version || it.metadata != secret.metadata) {
            counted = true;
            reconciler.put_secret(name, secret);
        }
    }
    for (name, StagedResource { uid, blank, staged, .. }) in intake.resources {
        if let Some(mut resource) = blank {
            staged.commit(&mut resource);
            reconciler.insert(resource);
        } else {
            reconciler.note_rename(uid, &name);
            reconciler.commit(uid, *staged);
        }
    }
    if counted {
        reconciler.save_globals();
    }
}
