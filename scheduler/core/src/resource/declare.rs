//! What an apply or a patch does to a resource: its spec, its metadata, marks and operations.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_spec::{Disposal, Metadata, Resolved, ResourceDocument, check_label_key};

use super::{
    ExternalInputs, Resource, ResourceRecord, Spec, StoredSpec, choice::Choice, marks::merge,
    upkeep::DriftRequest,
};
use crate::{Digest, Edit, Patch, Refusal, Reply, Time, Uid, fleet::World, run::rerun::Start};

/// A resource as an apply would leave it.
pub(crate) struct Staged {
    record: ResourceRecord,
    pub spec: Arc<Spec>,
    pub edit: Edit,
    /// The apply brought a retry, or an operation that starts none, and why.
    note: Option<String>,
}

impl Resource {
    /// A resource with no spec yet. It is whole once an apply has been staged and taken.
    pub(crate) fn blank(uid: Uid, metadata: &Metadata, now: Time) -> Self {
        Self::new(uid, ResourceRecord::new(metadata, now))
    }

    /// Works out what applying `document` would do, and changes nothing.
    pub(crate) fn stage(
        &self,
        document: &ResourceDocument,
        resolved: Resolved,
        upload: Option<Digest>,
        requester: &str,
    ) -> Staged {
        let mut record = self.record.clone();
        let old = self.specs.get(&record.generation);
        let stored = StoredSpec::new(&document.spec, upload);
        let same = old.filter(|old| old.stored.is_same(&stored, &document.spec));
        let spec = same.cloned().unwrap_or_else(|| {
            record.generation.0 += 1;
            record.author = requester.to_owned();
            let previous_plan = old.and_then(|old| old.resolved.plan.as_ref());
            record.plan_requested = resolved
                .plan
                .as_ref()
                .is_some_and(|plan| record.plan_requested || Some(plan) != previous_plan);

            Arc::new(Spec::new(&document.metadata.namespace, record.generation, stored, resolved))
        });

        let new = &document.metadata;
        merge(&mut record.metadata.labels, &record.declared.labels, &new.labels);
        merge(&mut record.metadata.annotations, &record.declared.annotations, &new.annotations);
        record.declared = new.clone();
        let mark = self.take_marks(&mut record, requester);
        let operation = (document.operation.as_ref())
            .and_then(|operation| self.take_operation(&mut record, operation, requester));

        if old.and_then(|old| old.git()) != spec.git() {
            record.git = Default::default();
        }
        // A mark alone repeats the run at the commit that it had.
        let pinned = mark.is_some()
            && same.is_some()
            && record.retry.as_ref().is_some_and(|retry| retry.start != Start::Setup);
        if spec.git().is_some() && !pinned {
            record.git.refresh();
        }

        if spec.resolved.lifecycle.started.is_some()
            && record.deleting.is_none()
            && (!self.inventory.is_empty() || self.active().is_some())
        {
            record.upkeep = record.upkeep.max(Some(DriftRequest::Enforce(requester.into())));
        }

        let differs = same.is_none() || record.metadata != self.record.metadata;
        record.edits += u64::from(differs);
        let edit = match old {
            None => Edit::Created,
            Some(_) if differs || record.operation != self.record.operation => Edit::Updated,
            Some(_) => Edit::Unchanged,
        };
        Staged { record, spec, edit, note: mark.or(operation) }
    }

    pub(crate) fn take_staged(&mut self, staged: Staged) {
        let same = staged.spec.generation == self.record.generation
            && staged.record.retry == self.record.retry;
        match (staged.record.git.stale, same) {
            (true, true) => self.resolution.follow_up(),
            (true, false) => self.resolution.restart(),
            (false, _) => {}
        }
        if staged.record.upkeep.is_some() || staged.spec.generation != self.record.generation {
            self.round.outdate();
        }
        self.specs.insert(staged.spec.generation, staged.spec);
        if staged.record != self.record {
            *self.edit() = staged.record;
        }
    }

    /// The plans that would run once `staged` is taken, and why.
    pub(crate) fn foresee(
        &self,
        staged: &Staged,
        around: &ExternalInputs,
        world: &World,
    ) -> (Vec<String>, String) {
        let Staged { record, spec, note, .. } = staged;
        if record.deleting.is_some() {
            return (
                Vec::new(),
                "it is being deleted; `windlass retry` resumes that with this spec".into(),
            );
        }
        let desired = record.inputs(spec, around);
        let choice = self.assess(
            record,
            spec,
            &desired,
            self.active().is_some_and(|run| !run.is_supersedable()),
        );
        let (plans, mut why) = match self.next_plans(choice.as_ref(), record.retry.as_deref(), spec)
        {
            Some(plans) => (plans, Vec::new()),
            None => Default::default(),
        };
        match choice {
            Some(
                Choice::Plans(_, reason) | Choice::ResumeThen(_, reason) | Choice::Resume(reason),
            ) => why.push(reason),
            Some(Choice::Nothing(reason)) if plans.is_empty() && note.is_none() => why.push(reason),
            _ => {}
        }
        why.extend(note.clone());
        let resolved = &spec.resolved;
        if let Some(started) = resolved.lifecycle.started.filter(|started| {
            self.specs.contains_key(&self.record.generation) && self.started() != Some(*started)
        }) {
            why.push(format!("what it owns is {}", if started { "started" } else { "stopped" }));
        }
        let removed =
            resolved.removed.iter().filter(|(task, _)| self.inventory.get(task).is_some());
        why.extend(removed.map(|(task, disposal)| match disposal {
            Disposal::Destroy => format!("`{task}` is destroyed"),
            Disposal::Orphan => format!("`{task}` is left standing"),
        }));
        if record.git.stale && plans.is_empty() {
            why.push("a run follows if the git ref has new content".into());
        }
        if !plans.is_empty() && (record.held || resolved.suspend) {
            why.push("it waits while the resource is suspended".into());
        } else if let Some(rule) = resolved.concurrency.as_ref().filter(|_| !plans.is_empty())
            && self.is_halted(rule, world)
        {
            why.push(format!("it waits while group `{}` is halted", rule.group));
        }
        (plans, why.join("; "))
    }

    /// What a diff compares, before and after `staged`.
    pub(crate) fn comparison(&self, staged: &Staged) -> (Option<Value>, Value) {
        let view = |record: &ResourceRecord, spec: &Spec| {
            let mut view = json!({"metadata": record.metadata, "spec": spec.stored.read()});
            if let Some(upload) = spec.stored.upload.as_ref().filter(|_| spec.stored.has_source) {
                view["spec"]["source"]["content"] = json!(upload);
            }
            if let Some(operation) = &record.operation {
                view["operation"] = json!(operation);
            }
            view
        };
        let before = self.specs.get(&self.record.generation).map(|old| view(&self.record, old));
        (before, view(&staged.record, &staged.spec))
    }

    pub(crate) fn patch(
        &mut self,
        patch: Patch,
        requester: &str,
        id: &str,
    ) -> Result<Reply, Refusal> {
        self.check_etag(patch.etag.as_deref())?;
        self.check_not_deleting()?;
        for key in patch.labels.keys().chain(patch.annotations.keys()) {
            check_label_key(key).map_err(Refusal::Invalid)?;
        }
        let mut record = self.record.clone();
        let Metadata { labels, annotations, .. } = &mut record.metadata;
        labels.retain(|key, _| !patch.remove_labels.contains(key));
        annotations.retain(|key, _| !patch.remove_annotations.contains(key));
        labels.extend(patch.labels);
        annotations.extend(patch.annotations);
        if json!(record.metadata).to_string().len() > windlass_spec::limits::DOCUMENT_BYTES {
            return Err(Refusal::Invalid(
                "the labels and annotations would be over the limit of 4 MiB for a document".into(),
            ));
        }
        record.edits += u64::from(record.metadata != self.record.metadata);

        let mark = self.take_marks(&mut record, requester);
        let operation = patch
            .operation
            .and_then(|operation| self.take_operation(&mut record, &operation, requester));
        if mark.is_some()
            && self.current().git().is_some()
            && record.retry.as_ref().is_some_and(|retry| retry.start == Start::Setup)
        {
            record.git.refresh();
            self.resolution.restart();
        }
        if let Some(retry) =
            record.retry.as_mut().filter(|retry| self.record.retry.as_ref() != Some(retry))
        {
            id.clone_into(&mut retry.id);
        }
        if record != self.record {
            *self.edit() = record;
        }
        Ok(Reply::Done {
            run: None,
            message: mark.into_iter().chain(operation).collect::<Vec<_>>().join("; "),
        })
    }

    pub(crate) fn check_etag(&self, etag: Option<&str>) -> Result<(), Refusal> {
        match etag {
            Some(etag) if etag != self.etag() => Err(Refusal::Conflict(format!(
                "resource {} has changed since etag `{etag}` was read; read it again",
                self.name()
            ))),
            _ => Ok(()),
        }
    }
}
