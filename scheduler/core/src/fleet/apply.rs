//! An apply: every document is checked against the stored state, and then all or none are taken.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use windlass_spec::{
    BlueprintDocument, Document, Origin, Problem, Resolved, ResourceDocument, SecretDocument,
    resolve,
};

use super::{
    Fleet, Secret,
    blueprints::{Blueprint, BlueprintId, named_by},
    diff::field_changes,
};
use crate::{
    Applied, Change, Digest, Edit, FieldChange, MASK, Name, Refusal, Reply, Resource, Submitted,
    Uid, resource::Staged,
};

const NO_UPLOAD: &str =
    "no files have been uploaded for it; apply with the windlass CLI, or use `source.files`";

/// The documents of one apply, as they would be stored.
#[derive(Default)]
struct Intake<'a> {
    blueprints: BTreeMap<BlueprintId, Blueprint>,
    secrets: BTreeMap<Name, Secret>,
    resources: BTreeMap<Name, StagedResource<'a>>,
    problems: Vec<Problem>,
}

struct StagedResource<'a> {
    /// Set if there is no resource of its name yet.
    blank: Option<Resource>,
    staged: Staged,
    origin: &'a Origin,
}

impl Fleet {
    pub(super) fn apply(
        &mut self,
        documents: Vec<Submitted>,
        dry_run: bool,
        requester: &str,
    ) -> Result<Reply, Refusal> {
        let mut intake = Intake::default();
        for submitted in &documents {
            match &submitted.document {
                Document::Blueprint(document) => {
                    self.stage_blueprint(document, submitted, &mut intake)
                }
                Document::Secret(document) => self.stage_secret(document, &mut intake),
                Document::Resource(_) => {}
            }
        }
        let mut last_uid = self.counters.last_uid;
        for submitted in &documents {
            if let Document::Resource(document) = &submitted.document {
                self.stage_resource(document, submitted, requester, &mut last_uid, &mut intake)?;
            }
        }
        intake.problems.extend(self.find_cycle(&intake.resources));
        if !intake.problems.is_empty() {
            return Err(Refusal::Documents(intake.problems));
        }
        let results = documents
            .iter()
            .map(|submitted| self.outcome(&submitted.document, &intake, dry_run));
        let reply = Reply::Applied(results.collect());
        if !dry_run {
            self.take(intake, last_uid);
        }
        Ok(reply)
    }

    fn stage_blueprint(
        &self,
        document: &BlueprintDocument,
        submitted: &Submitted,
        intake: &mut Intake,
    ) {
        let mut blueprint = Blueprint {
            document: document.clone(),
            upload: None,
        };
        let stored = self.world.blueprints.0.get(&blueprint.id());
        if document
            .spec
            .source()
            .is_some_and(|source| source.path.is_some())
        {
            blueprint.upload = submitted.upload.clone().or_else(|| stored?.upload.clone());
            if blueprint.upload.is_none() {
                intake
                    .problems
                    .push(submitted.origin.problem("spec.source.path", NO_UPLOAD));
            }
        }
        if let Some(stored) = stored.filter(|stored| {
            stored.document.spec != document.spec || stored.upload != blueprint.upload
        }) {
            let view = |blueprint: &Blueprint| json!({"spec": blueprint.document.spec, "the files of source.path": blueprint.upload});
            let changes = field_changes(Some(&view(stored)), &view(&blueprint));
            let fields = changes
                .iter()
                .take(5)
                .map(|change| change.path.as_str())
                .collect::<Vec<_>>()
                .join(", ");
            let (name, version) = blueprint.id();
            intake.problems.push(submitted.origin.problem("spec.version", format!(
                "version `{version}` of Blueprint `{name}` is stored with other content ({fields}); \
                 a stored version never changes, so give this one a new version"
            )));
        }
        intake.blueprints.insert(blueprint.id(), blueprint);
    }

    fn stage_secret(&self, document: &SecretDocument, intake: &mut Intake) {
        let name = Name::new(&document.metadata.namespace, &document.metadata.name);
        let same = self
            .world
            .secrets
            .get(&name)
            .filter(|stored| stored.data == document.data);
        let version = same.map_or(self.counters.revision + 1, |stored| stored.version);
        intake.secrets.insert(
            name,
            Secret {
                metadata: document.metadata.clone(),
                data: document.data.clone(),
                version,
            },
        );
    }

    fn stage_resource<'a>(
        &self,
        document: &ResourceDocument,
        submitted: &'a Submitted,
        requester: &str,
        last_uid: &mut Uid,
        intake: &mut Intake<'a>,
    ) -> Result<(), Refusal> {
        let (origin, name) = (
            &submitted.origin,
            Name::new(&document.metadata.namespace, &document.metadata.name),
        );
        let stored = match (self.resource(&name), &submitted.etag) {
            (Err(missing), Some(_)) => return Err(Refusal::Conflict(missing.to_string())),
            (stored, _) => stored.ok(),
        };
        if let Some(stored) = stored {
            stored.check_etag(submitted.etag.as_deref())?;
            // A deletion that has failed may need its `cleanup` mended.
            if stored.failed_deletion().is_none() {
                stored.check_not_deleting()?;
            }
        }
        let blueprint = named_by(&document.spec).and_then(|id| {
            intake
                .blueprints
                .get(&id)
                .or_else(|| self.world.blueprints.0.get(&id))
        });
        let resolved = match resolve(
            &document.spec,
            blueprint.map(|blueprint| &blueprint.document.spec),
        ) {
            Ok(resolved) => resolved,
            Err(errors) => {
                intake.problems.extend(
                    errors
                        .into_iter()
                        .map(|error| origin.problem(&error.field, error.message)),
                );
                return Ok(());
            }
        };
        let upload = match &document.spec.source {
            Some(source) if source.path.is_some() => {
                let upload = submitted.upload.clone().or_else(|| own_upload(stored?));
                intake.problems.extend(
                    upload
                        .is_none()
                        .then(|| origin.problem("spec.source.path", NO_UPLOAD)),
                );
                upload
            }
            Some(_) => None,
            None => blueprint.and_then(|blueprint| blueprint.upload.clone()),
        };
        if let Some(stored) = stored {
            intake.problems.extend(changed_immutables(
                &stored.current().resolved,
                &resolved,
                origin,
            ));
        }
        let (blank, staged) = match stored {
            Some(stored) => (None, stored.stage(document, resolved, upload, requester)),
            None => {
                last_uid.0 += 1;
                let blank = Resource::blank(*last_uid, &document.metadata, self.world.now);
                let staged = blank.stage(document, resolved, upload, requester);
                (Some(blank), staged)
            }
        };
        let errors = stored
            .map(|stored| stored.check_ownership(&staged.revision))
            .unwrap_or_default();
        intake.problems.extend(
            errors
                .into_iter()
                .map(|error| origin.problem(&error.field, error.message)),
        );
        intake.resources.insert(
            name,
            StagedResource {
                blank,
                staged,
                origin,
            },
        );
        Ok(())
    }

    /// A cycle of `dependsOn` that the staged resources would close. The stored ones have none.
    fn find_cycle(&self, staged: &BTreeMap<Name, StagedResource>) -> Option<Problem> {
        let dependency = |name: &Name, at: usize| {
            let revision = match staged.get(name) {
                Some(resource) => &resource.staged.revision,
                None => self.by_uid(*self.names.get(name)?)?.current(),
            };
            Some(Name::new(
                &name.namespace,
                revision.resolved.depends_on.get(at)?,
            ))
        };
        let (mut seen, mut on_path) = (BTreeSet::new(), BTreeSet::new());
        for start in staged.keys() {
            let mut path = vec![(start.clone(), 0)];
            while let Some((name, next)) = path.last_mut() {
                on_path.insert(name.clone());
                let Some(dep) = dependency(name, *next) else {
                    on_path.remove(name);
                    seen.extend(path.pop().map(|(name, _)| name));
                    continue;
                };
                *next += 1;
                if on_path.contains(&dep) {
                    let cycle: Vec<_> = path
                        .iter()
                        .map(|(name, _)| name)
                        .skip_while(|name| **name != dep)
                        .collect();
                    let origin = cycle.iter().find_map(|name| staged.get(name))?.origin;
                    let names: Vec<_> = cycle
                        .iter()
                        .chain([&&dep])
                        .map(|name| name.name.as_str())
                        .collect();
                    return Some(origin.problem(
                        "spec.dependsOn",
                        format!("this makes a dependency cycle: {}", names.join(" -> ")),
                    ));
                }
                if !seen.contains(&dep) {
                    path.push((dep, 0));
                }
            }
        }
        None
    }

    /// What the apply does to one of its documents.
    fn outcome(&self, document: &Document, intake: &Intake, with_changes: bool) -> Applied {
        let metadata = document.metadata();
        let mut applied = Applied {
            kind: document.kind().into(),
            name: Name::new(&metadata.namespace, &metadata.name),
            edit: Edit::Unchanged,
            generation: None,
            plans: Vec::new(),
            reason: String::new(),
            changes: Vec::new(),
        };
        let (before, after) = match document {
            Document::Resource(_) => {
                let StagedResource { blank, staged, .. } = &intake.resources[&applied.name];
                let resource = blank
                    .as_ref()
                    .unwrap_or_else(|| &self.resources[&self.names[&applied.name]]);
                let mut around = self.surroundings(&applied.name, &staged.revision);
                for name in &staged.revision.resolved.rerun_on {
                    let secret = intake.secrets.get(&Name::new(&metadata.namespace, name));
                    around
                        .secrets
                        .extend(secret.map(|secret| (name.clone(), secret.version)));
                }
                (applied.plans, applied.reason) = resource.foresee(staged, &around);
                (applied.edit, applied.generation) =
                    (staged.edit, Some(staged.revision.generation));
                if with_changes {
                    let (before, after) = resource.comparison(staged);
                    applied.changes = field_changes(before.as_ref(), &after);
                }
                return applied;
            }
            Document::Blueprint(document) => {
                applied.name.namespace.clear();
                applied.reason = format!("version {}", document.spec.version());
                let stored = self
                    .world
                    .blueprints
                    .0
                    .get(&(metadata.name.clone(), document.spec.version().into()));
                (stored.map(|stored| json!(stored.document)), json!(document))
            }
            Document::Secret(_) => {
                let view =
                    |secret: &Secret| json!({"metadata": secret.metadata, "data": secret.data});
                (
                    self.world.secrets.get(&applied.name).map(view),
                    view(&intake.secrets[&applied.name]),
                )
            }
        };
        applied.edit = match &before {
            None => Edit::Created,
            Some(before) if *before != after => Edit::Updated,
            Some(_) => Edit::Unchanged,
        };
        if with_changes {
            applied.changes = field_changes(before.as_ref(), &after);
            if matches!(document, Document::Secret(_)) {
                applied.changes.iter_mut().for_each(mask_data);
            }
        }
        applied
    }

    fn take(&mut self, intake: Intake, last_uid: Uid) {
        let mut counted = last_uid != self.counters.last_uid;
        self.counters.last_uid = last_uid;
        for (id, blueprint) in intake.blueprints {
            if self.world.blueprints.0.get(&id) != Some(&blueprint) {
                self.batch.changes.push(Change::Put(blueprint.record()));
                self.world.blueprints.0.insert(id, blueprint);
            }
        }
        for (name, secret) in intake.secrets {
            let stored = self.world.secrets.get(&name);
            if stored.is_none_or(|stored| {
                stored.version != secret.version || stored.metadata != secret.metadata
            }) {
                self.counters.revision = self.counters.revision.max(secret.version);
                counted = true;
                self.batch.changes.push(Change::Put(secret.record()));
                self.world.pending.extend(self.links.secret_watchers(&name));
                self.world.secrets.insert(name, secret);
            }
        }
        for (name, StagedResource { blank, staged, .. }) in intake.resources {
            let resource = match blank {
                Some(blank) => {
                    self.world.news.insert(blank.uid());
                    self.names.insert(name, blank.uid());
                    self.resources.entry(blank.uid()).or_insert(Box::new(blank))
                }
                None => {
                    let resource = self
                        .resources
                        .get_mut(&self.names[&name])
                        .expect("every name has its resource");
                    self.links.unlink(resource.uid(), resource.current());
                    // One that is being deleted may be waiting for this one to let go of it.
                    let deps = resource.current().resolved.depends_on.iter();
                    self.world.pending.extend(
                        deps.filter_map(|dep| self.names.get(&Name::new(&name.namespace, dep))),
                    );
                    resource
                }
            };
            resource.take_staged(staged);
            self.links.link(resource.uid(), resource.current());
            self.world.pending.insert(resource.uid());
        }
        if counted {
            self.save_globals();
        }
    }
}

/// The files that were last uploaded for a resource's own `source.path`.
fn own_upload(resource: &Resource) -> Option<Digest> {
    let stored = &resource.current().stored;
    stored
        .upload
        .clone()
        .filter(|_| stored.spec.source.is_some())
}

fn changed_immutables(old: &Resolved, new: &Resolved, origin: &Origin) -> Vec<Problem> {
    let immutable = |name: &str| {
        old.parameters
            .iter()
            .chain(&new.parameters)
            .any(|parameter| parameter.immutable && parameter.name == name)
    };
    // One that a new version of a Blueprint no longer declares has not changed: it is gone.
    let dropped = |name: &str| {
        !new.params.contains_key(name)
            && new
                .parameters
                .iter()
                .all(|parameter| parameter.name != name)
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

fn mask_data(change: &mut FieldChange) {
    if change.path.starts_with("data") {
        for value in change.before.iter_mut().chain(&mut change.after) {
            *value = MASK.into();
        }
    }
}
