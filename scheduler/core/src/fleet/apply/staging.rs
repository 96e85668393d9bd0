//! Checking each document of an apply against the stored state.

use std::borrow::Cow;

use serde_json::{Value, json};
use windlass_spec::{
    BlueprintDocument, BlueprintRef, Document, Origin, Problem, Resolved, ResourceDocument,
    SecretDocument, resolve,
};

use super::{Intake, StagedResource, adoption, cycles, renames};
use crate::{
    fleet::reconciler::Reconciler,
    model::{
        Author, Blueprint, BlueprintId, Digest, Name, Refusal, Secret, Submitted, field_changes,
    },
    planner,
    preview::StagedCatalog,
    resource::{Resource, Staged},
};

const NO_UPLOAD: &str =
    "no files have been uploaded for it; apply with the windlass CLI, or use `source.files`";

/// The documents as they would be stored, after the `earlier` Secrets and Blueprints of a preview.
pub(super) fn stage<'a>(
    reconciler: &Reconciler,
    documents: &'a [Submitted],
    pruned: &[Name],
    author: Author,
    StagedCatalog { blueprints, secrets }: StagedCatalog,
) -> Result<Intake<'a>, Refusal> {
    let last_uid = reconciler.counters.last_uid;
    let intake = Intake { blueprints, secrets, resources: Default::default(), last_uid };
    let mut staging = Staging { reconciler, author, intake, problems: Vec::new() };
    for submitted in documents {
        match &submitted.document {
            Document::Blueprint(document) => staging.add_blueprint(document, submitted),
            Document::Secret(document) => staging.add_secret(document),
            Document::Resource(_) => {}
        }
    }
    for submitted in documents {
        if let Document::Resource(document) = &submitted.document {
            staging.add_resource(document, submitted)?;
        }
    }
    let (Staging { intake, mut problems, .. }, index) = (staging, &reconciler.registry().index);
    problems.extend(renames::check(index, &intake.resources));
    problems.extend(adoption::check(reconciler.registry(), &intake.resources, pruned));
    problems.extend(cycles::find(index, &intake.resources));
    if problems.is_empty() { Ok(intake) } else { Err(Refusal::Documents(problems)) }
}

struct Staging<'r, 'a> {
    reconciler: &'r Reconciler,
    author: Author<'r>,
    intake: Intake<'a>,
    problems: Vec<Problem>,
}

impl<'a> Staging<'_, 'a> {
    fn add_blueprint(&mut self, document: &BlueprintDocument, submitted: &Submitted) {
        let (registry, intake) = (self.reconciler.registry(), &mut self.intake);
        let mut blueprint =
            Blueprint { document: registry.blueprints.placed(document), upload: None };
        let stored = registry.blueprints.get(&blueprint.id());
        if document.spec.source().is_some_and(|source| source.path.is_some()) {
            blueprint.upload = submitted.upload.clone().or_else(|| stored?.upload.clone());
            if blueprint.upload.is_none() {
                self.problems.push(submitted.origin.problem("spec.source.path", NO_UPLOAD));
            }
        }
        if let Some(stored) = stored.filter(|stored| {
            stored.document.spec != document.spec || stored.upload != blueprint.upload
        }) {
            let view = |Blueprint { document, upload }: &Blueprint| {
                let files = "the files of source.path";
                json!({"spec": document.spec, files: upload.as_ref().map(|it| &it.0)})
            };
            let changes = field_changes(Some(&view(stored)), &view(&blueprint));
            let fields = changes
                .iter()
                .take(5)
                .map(|change| change.path.as_str())
                .collect::<Vec<_>>()
                .join(", ");
            let BlueprintRef { name, version } = document.reference();
            let message = format!(
                "version `{version}` of Blueprint `{name}` is stored with other content \
                 ({fields}); a stored version never changes, so give this one a new version"
            );
            self.problems.push(submitted.origin.problem("spec.version", message));
        }
        intake.blueprints.insert(blueprint.id(), blueprint);
    }

    fn add_secret(&mut self, document: &SecretDocument) {
        let (registry, intake) = (self.reconciler.registry(), &mut self.intake);
        let name = Name::new(&document.metadata.namespace, &document.metadata.name);
        let same = registry
            .secrets
            .get(&name)
            .filter(|it| (&it.data, &it.from) == (&document.data, &document.from));
        let version = same.map_or(self.reconciler.counters.revision + 1, |stored| stored.version);
        let author = same.map_or(&self.author.requester.name, |stored| &stored.author).to_owned();
        let (metadata, data) = (document.metadata.clone(), document.data.clone());
        let former =
            registry.secrets.get(&name).map(|it| it.former_after(&data)).unwrap_or_default();
        intake.secrets.insert(
            name,
            Secret { metadata, data, from: document.from.clone(), version, author, former },
        );
    }

    fn add_resource(
        &mut self,
        document: &ResourceDocument,
        submitted: &'a Submitted,
    ) -> Result<(), Refusal> {
        let (registry, intake, author) =
            (self.reconciler.registry(), &mut self.intake, self.author);
        let (origin, name) =
            (&submitted.origin, Name::new(&document.metadata.namespace, &document.metadata.name));
        let stored = match (registry.index.stored_for(&document.metadata), &submitted.etag) {
            (Err(missing), Some(_)) => return Err(Refusal::Conflict(missing.to_string())),
            (stored, _) => stored.ok(),
        };
        if let Some(stored) = stored {
            registry.check_readable(&stored.name())?;
            stored.check_etag(submitted.etag.as_deref())?;
            if let Some(label) = stored.metadata().other_origin(&document.metadata) {
                let message = format!(
                    "{name} exists with `{label}={}`, and this would replace what it runs; choose another name",
                    stored.metadata().labels[label]
                );
                self.problems.push(origin.problem("metadata.name", message));
            }
            // A deletion that has failed may need its `cleanup` fixed.
            if stored.view().history.failed_deletion().is_none() {
                stored.view().declaration.check_not_deleting()?;
            }
        }
        let blueprint = document.spec.blueprint.as_ref().and_then(|named| {
            let candidates = BlueprintId::candidates(&name.namespace, named);
            candidates
                .iter()
                .find_map(|id| intake.blueprints.get(id).or_else(|| registry.blueprints.get(id)))
        });
        let mut document = Cow::Borrowed(document);
        if !document.unquoted.is_empty() {
            let errors = document.to_mut().settle_unquoted(blueprint.map(|it| &it.document.spec));
            self.problems
                .extend(errors.into_iter().map(|it| origin.problem(&it.field, it.message)));
        }
        let settled = matches!(document, Cow::Owned(_)).then(|| Box::new((*document).clone()));
        let document = &*document;
        let resolved =
            match resolve(&document.spec, blueprint.map(|blueprint| &blueprint.document.spec)) {
                Ok(resolved) => resolved,
                Err(errors) => {
                    self.problems.extend(
                        errors.into_iter().map(|error| origin.problem(&error.field, error.message)),
                    );
                    return Ok(());
                }
            };
        let upload = match &document.spec.source {
            Some(source) if source.path.is_some() => {
                let upload = submitted.upload.clone().or_else(|| own_upload(stored?));
                self.problems.extend(
                    upload.is_none().then(|| origin.problem("spec.source.path", NO_UPLOAD)),
                );
                upload
            }
            Some(_) => None,
            None => blueprint.and_then(|blueprint| blueprint.upload.clone()),
        };
        if let Some(stored) = stored {
            self.problems.extend(changed_immutables(
                &stored.declared().resolved,
                &resolved,
                origin,
            ));
        }
        let (blank, staged) = match stored {
            Some(stored) => (None, Staged::new(stored, document, resolved, upload, author)),
            None => {
                intake.last_uid.0 += 1;
                let blank = Box::new(Resource::blank(
                    intake.last_uid,
                    &document.metadata,
                    self.reconciler.dispatcher.calendar(),
                ));
                let staged = Staged::new(&blank, document, resolved, upload, author);
                (Some(blank), staged)
            }
        };
        let specs = stored.map(|it| &**it.current()).into_iter().chain([staged.spec.declared()]);
        specs.flat_map(|it| it.child_namespaces()).try_for_each(|it| author.requester.check(it))?;
        // What a rollback has left standing is for the spec to settle that lifts it.
        let errors = (stored.filter(|_| staged.spec.rollback().is_none()))
            .map(|stored| planner::check_ownership(stored.view(), &staged.spec))
            .unwrap_or_default();
        self.problems
            .extend(errors.into_iter().map(|error| origin.problem(&error.field, error.message)));
        let frozen = |it| registry.freezes.holding(it, self.reconciler.dispatcher.calendar());
        if let Some(freeze) = stored.and_then(|it| frozen(it.metadata()))
            && frozen(staged.metadata()).is_none()
        {
            let why = format!(
                "these labels would take it out of a freeze ({}); change them when that has ended",
                freeze.describe()
            );
            self.problems.push(origin.problem("metadata.labels", why));
        }
        let uid = stored.map_or(intake.last_uid, Resource::uid);
        let previous = registry.index.previous_name(&document.metadata);
        intake.resources.insert(
            name,
            StagedResource { uid, previous, blank, staged: Box::new(staged), origin, settled },
        );
        Ok(())
    }
}

/// The files that were last uploaded for a resource's own `source.path`.
fn own_upload(resource: &Resource) -> Option<Digest> {
    let stored = resource.spec();
    stored.upload.clone().filter(|_| stored.has_source)
}

fn changed_immutables(old: &Resolved, new: &Resolved, origin: &Origin) -> Vec<Problem> {
    let immutable = |name: &str| {
        old.parameters
            .iter()
            .chain(&*new.parameters)
            .any(|parameter| parameter.immutable && parameter.name == name)
    };
    // One that a new version of a Blueprint no longer declares has not changed: it is gone.
    let dropped = |name: &str| {
        !new.params.contains_key(name)
            && new.parameters.iter().all(|parameter| parameter.name != name)
    };
    let changed = old.params.iter().filter(|(name, value)| {
        new.params.get(*name) != Some(value) && immutable(name) && !dropped(name)
    });
    let problem = |(name, value): (&String, &Value)| {
        origin.problem(
            &format!("spec.params.{name}"),
            format!("parameter `{name}` is immutable, and must stay {value}"),
        )
    };
    changed.map(problem).collect()
}
