//! What a runner is given for an attempt.

use base64::{Engine, prelude::BASE64_STANDARD};
use windlass_spec::{Kind, Metadata, OnLost, Task};

use super::{Run, Scope};
use crate::{
    Assignment, AttemptId, Digest, Name, TaskIndex, TaskInstance, Verb, Workspace,
    fleet::World,
    resource::{Attempted, Context, Item, is_secret, owns},
};

/// An assignment with all that a task's definition decides, and nothing of its past.
fn draft(
    id: AttemptId,
    metadata: &Metadata,
    instance: TaskInstance,
    task: &Task,
    mut context: Context,
    (workspace, checksum): (Option<Workspace>, Digest),
) -> Result<Box<Assignment>, String> {
    Ok(Box::new(Assignment {
        id,
        resource: Name::new(&metadata.namespace, &metadata.name),
        attempt: 1,
        kind: task.kind,
        spec: context.render(|values| task.render(values)).map_err(|error| error.to_string())?,
        timeout: task.timeout,
        grace_period: task.grace_period,
        repeatable: task.on_lost == OnLost::Retry || instance.verb == Verb::Observe,
        idempotency_key: String::new(),
        workspace,
        artifacts: if instance.section.is_inventory_action() {
            Vec::new()
        } else {
            task.artifacts.to_vec()
        },
        masked: context.masked.into_iter().collect(),
        sensitive_outputs: task.sensitive.to_vec(),
        checkpoint: Vec::new(),
        checksum,
        known_outputs: Default::default(),
        deleted_parts: Vec::new(),
        cancelled: false,
        approved_plan: None,
        prevent_destroy: false,
        unattended: false,
        task: instance,
    }))
}

fn decode(checkpoint: Option<&String>) -> Result<Vec<u8>, String> {
    let decoded = BASE64_STANDARD.decode(checkpoint.map_or("", String::as_str));
    decoded.map_err(|_| "the task's stored checkpoint is damaged".into())
}

impl Item {
    /// An attempt on an owned thing, which reads only what the inventory holds.
    pub fn assignment(
        &self,
        id: AttemptId,
        metadata: &Metadata,
        instance: TaskInstance,
        world: &World,
    ) -> Result<Box<Assignment>, String> {
        let mut context = self.context(&world.secrets)?;
        let known = self.record.outputs.iter().flat_map(|outputs| outputs.all());
        // Terraform has them in its state, and masks them from there, with less harm to its plans.
        let known = known.filter(|_| self.task.kind != Kind::Terraform);
        let known_outputs = known.map(|output| context.reveal(output)).collect();
        let workspace = self.task.kind.facts().needs_workspace.then(|| self.workspace());
        let files = (workspace, self.record.attempted.checksum.clone());
        let mut assignment = draft(id, metadata, instance, &self.task, context, files)?;
        assignment.known_outputs = known_outputs;
        assignment.deleted_parts = self.record.deleted_parts.iter().cloned().collect();
        assignment.idempotency_key.clone_from(&self.record.key);
        assignment.checkpoint = decode(self.record.checkpoint.as_ref())?;
        Ok(assignment)
    }
}

impl Run {
    /// Whether a leaf acts on a thing in the inventory.
    pub(super) fn is_owned(&self, index: TaskIndex) -> bool {
        owns(&self.execution.tasks[index.position()])
    }

    /// Enters a task in the inventory before it is applied, unless it cannot be rendered.
    pub(super) fn take_ownership(&self, index: TaskIndex, scope: &mut Scope) -> Result<(), String> {
        let (task, instance) = (self.task(index), self.instance(index));
        if instance.section.is_inventory_action() || !self.is_owned(index) {
            return Ok(());
        }
        task.render(&self.context(index, scope)?.values).map_err(|error| error.to_string())?;
        let frozen: Vec<_> =
            task.references().iter().filter(|reference| !is_secret(reference)).cloned().collect();
        let mut context = self.context_of(index, &frozen, scope)?;
        // It keeps the run's artifacts, and whatever is in them.
        if self.execution.artifacts.range(..index).next().is_some() {
            context.masked.extend(self.execution.secrets.all().cloned());
        }
        let attempted = Attempted {
            generation: self.spec.generation,
            task: task.name.clone(),
            plan: (self.table.header.purpose == super::table::Purpose::Apply)
                .then(|| instance.plan.to_string()),
            context,
            archives: self.workspace(index).archives,
            checksum: self.checksum(),
        };
        scope.inventory.attempt(attempted, self.idempotency_key(index), self.spec.clone(), task);
        Ok(())
    }

    pub(super) fn assignment(
        &self,
        id: AttemptId,
        scope: &Scope,
    ) -> Result<Box<Assignment>, String> {
        let index = id.task.index;
        let (task, row, instance) =
            (self.task(index), self.row(index), self.instance(index).clone());
        let mut assignment = if self.is_owned(index) {
            let item =
                scope.inventory.get(&instance.name).ok_or("it is no longer in the inventory")?;
            item.assignment(id, scope.metadata, instance, scope.world)?
        } else {
            let workspace = task.kind.facts().needs_workspace.then(|| self.workspace(index));
            let context = self.context(index, scope)?;
            let mut assignment =
                draft(id, scope.metadata, instance, &task, context, (workspace, self.checksum()))?;
            assignment.idempotency_key = self.idempotency_key(index);
            assignment.checkpoint = decode(row.checkpoint.as_ref())?;
            assignment
        };
        assignment.attempt = row.spent + 1;
        assignment.cancelled = row.cancelling;
        let approved = row.proposal.as_ref().filter(|it| it.granted.is_some());
        assignment.approved_plan = approved.map(|it| it.plan.clone());
        assignment.prevent_destroy = scope.current.resolved.lifecycle.prevent_destroy;
        assignment.unattended = self.table.header.unattended;
        assignment.repeatable = task.on_lost == OnLost::Retry;
        assignment.grace_period = task.grace_period;
        assignment.timeout =
            self.deadline(index).map_or(task.timeout, |at| at.since(scope.world.now));
        Ok(assignment)
    }

    /// The source, and the artifacts of the tasks before this one.
    fn workspace(&self, index: TaskIndex) -> Workspace {
        let mut workspace = self.spec.workspace(&self.table.header.inputs);
        workspace
            .archives
            .extend(self.execution.artifacts.range(..index).map(|(_, digest)| digest.clone()));
        workspace
    }

    pub(super) fn idempotency_key(&self, index: TaskIndex) -> String {
        let inherited = self.table.rows.get(&index).and_then(|row| row.inherited_key.clone());
        inherited.unwrap_or_else(|| format!("{:016x}{:08x}", self.table.header.nonce, index.0))
    }
}
