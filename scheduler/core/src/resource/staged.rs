//! An apply, tried on copies of the parts that it may change.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_spec::{Metadata, Operation, Resolved, ResourceDocument};

use super::Resource;
use crate::{
    model::{Author, Digest, Edit, Env, HandoverId, Snapshot},
    planner::{self, ExternalInputs, Input, ResourceView},
    requests::{DriftRequest, NewMarks, Requests, Start},
    revision::{Declaration, Spec, StoredSpec},
    source::Source,
};

/// A resource as an apply would leave it.
pub(crate) struct Staged {
    pub spec: Arc<Spec>,
    pub edit: Edit,
    declaration: Declaration,
    requests: Requests,
    source: Source,
    /// The apply brought a retry, or an operation that starts none, and why.
    note: Option<String>,
}

impl Staged {
    /// Works out what applying `document` to `old` would do, and changes nothing.
    pub fn new(
        old: &Resource,
        document: &ResourceDocument,
        resolved: Resolved,
        upload: Option<Digest>,
        author: Author,
    ) -> Self {
        let requester = author.requester.name.as_str();
        let mut declaration = Declaration::clone(&old.declaration);
        let (mut requests, mut source) = (old.requests.clone(), old.source.clone());
        let (previous, stored) = (previous_spec(old), StoredSpec::new(&document.spec, upload));
        let same = previous.filter(|previous| previous.stored.is_same(&stored, &document.spec));
        let spec = same.cloned().unwrap_or_else(|| {
            declaration.generation.0 += 1;
            if !previous.is_some_and(|it| leaves_pending_change(old, it, &stored, &resolved)) {
                declaration.author = requester.to_owned();
            }
            requests.ask_plan(
                previous.and_then(|it| it.resolved.plan.as_ref()),
                resolved.plan.as_ref(),
            );
            Arc::new(Spec::new(
                &document.metadata.namespace,
                declaration.generation,
                stored,
                resolved,
            ))
        });
        if declaration.metadata.name != document.metadata.name {
            let first = declaration.first_name.take().unwrap_or(old.metadata().name.clone());
            declaration.first_name =
                (old.may_own() && first != document.metadata.name).then_some(first);
        }
        declaration.apply(&document.metadata);
        let asked = declared_retries(
            old,
            &mut requests,
            &declaration.metadata,
            document.operation.as_ref(),
            requester,
        );

        // A parent's archive has files that are left out of any other.
        if previous.is_some_and(|it| it.is_parent() != spec.is_parent()) {
            source.reset(None);
        } else if previous.and_then(|previous| previous.git()) != spec.git() {
            source.reset(old.history.pinned_source(&spec).cloned());
        }
        // A mark alone repeats the run at the commit that it had.
        let repeats = asked.mark.is_some() && same.is_some() && !starts_at_setup(&requests);
        if spec.git().is_some() && !repeats && !source.is_pinned(&spec) {
            source.invalidate();
        }
        source.refetch(same.is_some() && requests.retry() == old.requests.retry());

        if spec.resolved.lifecycle.started.is_some()
            && declaration.deleting.is_none()
            && old.may_own()
        {
            requests.ask_scan(DriftRequest::Enforce(requester.into()));
        }

        let differs = same.is_none() || declaration.metadata != old.declaration.metadata;
        declaration.edits += u64::from(differs);
        if differs {
            declaration.note_edit();
        }
        declaration.may_store_blueprints = spec.is_parent()
            && (author.may_store_blueprints || same.is_some() && declaration.may_store_blueprints);
        let edit = match previous {
            None => Edit::Created,
            Some(_) if differs || requests.operation() != old.operation() => Edit::Updated,
            Some(_) => Edit::Unchanged,
        };
        Self { spec, edit, declaration, requests, source, note: asked.mark.or(asked.operation) }
    }

    /// The resource as it is.
    pub fn unchanged(old: &Resource) -> Self {
        Self {
            spec: old.current().clone(),
            edit: Edit::Unchanged,
            declaration: Declaration::clone(&old.declaration),
            requests: old.requests.clone(),
            source: old.source.clone(),
            note: None,
        }
    }

    /// Whether its git ref would be resolved before anything runs.
    pub fn needs_fetch(&self) -> bool {
        self.source.is_stale()
    }

    /// Takes `snapshot` for what that would find.
    pub fn assume_source(&mut self, snapshot: Snapshot) {
        self.source.reset(Some(snapshot));
    }

    /// The plans that would run once it is committed, and why.
    pub fn dry_run(
        &self,
        old: &Resource,
        external: &ExternalInputs,
        env: &Env,
    ) -> (Vec<String>, String) {
        let previous = previous_spec(old).map(|spec| &**spec);
        planner::dry_run(&self.input(old, external, env), previous, self.note.as_deref())
    }

    /// What the planner would read once it is committed.
    pub fn input<'a>(
        &'a self,
        old: &'a Resource,
        external: &'a ExternalInputs,
        env: &Env,
    ) -> Input<'a> {
        let resource = self.view(old);
        Input { resource, external, now: env.now, calendar: env.calendar, restored: env.restored }
    }

    pub fn view<'a>(&'a self, old: &'a Resource) -> ResourceView<'a> {
        let Self { declaration, requests, source, .. } = self;
        ResourceView { declaration, requests, source, ..old.view_with(&self.spec) }
    }

    /// What a diff compares, before and after.
    pub fn comparison(&self, old: &Resource) -> (Option<Value>, Value) {
        let document = |metadata: &Metadata, spec: &Spec, operation: Option<&Operation>| {
            let mut document = json!({"metadata": metadata, "spec": spec.stored.read()});
            if let Some(upload) = spec.stored.upload.as_ref().filter(|_| spec.stored.has_source) {
                document["spec"]["source"]["content"] = json!(upload.0);
            }
            if let Some(operation) = operation {
                document["operation"] = json!(operation);
            }
            document
        };
        let before = previous_spec(old).map(|spec| document(old.metadata(), spec, old.operation()));
        (before, document(&self.declaration.metadata, &self.spec, self.requests.operation()))
    }

    pub fn set_handover(&mut self, handover: Option<HandoverId>) {
        self.declaration.handover = handover;
    }

    /// Makes it so. `resource` must not have changed since it was staged.
    pub fn commit(self, resource: &mut Resource) {
        if self.requests.drift().is_some() || self.spec.generation != resource.generation() {
            resource.drift.outdate();
        }
        resource.history.add_spec(self.spec);
        resource.declaration.set(self.declaration);
        resource.requests.replace(self.requests);
        resource.source = self.source;
    }
}

/// What the marks and the operation of an apply or a patch came to, in words.
#[derive(Default)]
pub(super) struct DeclaredRetries {
    pub mark: Option<String>,
    pub operation: Option<String>,
}

/// Adds to `requests` the retry that new `metadata` or an `operation` asks of `old`.
pub(super) fn declared_retries(
    old: &Resource,
    requests: &mut Requests,
    metadata: &Metadata,
    operation: Option<&Operation>,
    requester: &str,
) -> DeclaredRetries {
    if old.deleting().is_some() {
        return DeclaredRetries::default();
    }
    // Before the first run there is nothing to repeat.
    let marks = old.history.applied().and_then(|_| NewMarks::between(old.metadata(), metadata));
    let check = |hook: &str| {
        let (run, plan) = planner::failed_posthook(&old.history)?;
        match run.spec().resolved.is_posthook_of(hook, plan) {
            true => Ok(()),
            false => {
                Err(format!("the posthook that failed in run {} is `{plan}Posthook`", run.number()))
            }
        }
    };
    DeclaredRetries {
        mark: marks.map(|marks| requests.ask_by_marks(marks, requester)),
        operation: operation.and_then(|it| requests.ask_by_operation(it, requester, check)),
    }
}

pub(super) fn starts_at_setup(requests: &Requests) -> bool {
    requests.retry().is_some_and(|retry| retry.start == Start::Setup)
}

/// `None` for a blank resource.
fn previous_spec(resource: &Resource) -> Option<&Arc<Spec>> {
    resource.history.spec(resource.generation())
}

/// Whether `previous` has yet to run, and a new spec leaves alone all that it would run with.
fn leaves_pending_change(
    resource: &Resource,
    previous: &Spec,
    stored: &StoredSpec,
    new: &Resolved,
) -> bool {
    let old = &previous.resolved;
    resource.history.acknowledged().is_none_or(|it| it.generation != previous.generation)
        && (&old.params, &old.plans, &old.plan) == (&new.params, &new.plans, &new.plan)
        && (&old.source, &previous.stored.upload) == (&new.source, &stored.upload)
}
