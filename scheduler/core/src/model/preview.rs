//! What a change would do.

use windlass_spec::{FieldChange, JsonMap};

use super::{
    command::{Applied, Submitted},
    ids::Name,
    release::RevisionRef,
    task::TaskInstance,
};

/// Names a preview for as long as it lasts. No preview is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PreviewId(pub u64);

/// The change that is to be previewed.
#[derive(Debug, Default)]
pub struct PreviewRequest {
    /// Documents, as in an apply.
    pub documents: Vec<Submitted>,
    /// Resources that would be pruned.
    pub pruned: Vec<Name>,
    /// A resource, and a git ref that would be merged into the one that it follows.
    pub branch: Option<(Name, String)>,
    /// A resource that would be rolled back.
    pub rollback: Option<(Name, RevisionRef)>,
    /// Preview no task, and give one result for each document, in order.
    pub plans_only: bool,
}

/// News of a preview.
#[derive(Debug)]
pub enum PreviewEvent {
    /// What has been begun.
    Progress(String),
    /// All that would change, or of which that cannot be told. It is the last event.
    Finished(Vec<DocumentPreview>),
}

/// What would become of one document.
#[derive(Clone, Debug)]
pub struct DocumentPreview {
    /// How it would change, and which plans would run.
    pub applied: Applied,
    /// Set if the resource would be deleted: whether what it owns is left standing.
    pub pruned: Option<Pruning>,
    /// Whose child it is.
    pub parent: Option<Name>,
    /// In order.
    pub tasks: Vec<TaskPreview>,
    /// Why it could not be previewed.
    pub error: Option<String>,
}

/// How a resource is pruned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pruning {
    /// What it owns is left standing.
    Orphan,
    /// What it owns is destroyed.
    Destroy,
}

/// What one task would do.
#[derive(Clone, Debug)]
pub struct TaskPreview {
    /// The task, with its verb: apply or destroy.
    pub instance: TaskInstance,
    /// What is known.
    pub outlook: Outlook,
}

/// What is known of a task that has not run.
#[derive(Clone, Debug, PartialEq)]
pub enum Outlook {
    /// Its driver has said what it would do.
    Forecast(Forecast),
    /// Its kind has no preview. The text is its command.
    WouldRun(String),
    /// Its `when` is false.
    Skipped,
    /// It is given what it last succeeded with, and `rerun: onChange` leaves it out.
    Unchanged,
    /// It cannot be previewed until this is known.
    Unknown(String),
    /// Its preview has failed, for this reason.
    Failed(String),
}

/// What a driver says that a task would do. All of it is masked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecast {
    /// What would happen to each object.
    pub changes: Vec<ObjectChange>,
    /// The tool's own account, such as a Terraform plan.
    pub text: String,
}

/// What would happen to one object.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectChange {
    /// What.
    pub action: ChangeAction,
    /// The object, as its tool names it.
    pub object: String,
    /// For a part that may pass from task to task, what any task calls it; otherwise empty.
    pub part: String,
    /// The fields that differ, if the driver knows them.
    pub fields: Vec<FieldChange>,
}

/// What is done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeAction {
    /// The task declares it, and it stays as it is.
    Keep,
    /// It is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is destroyed, and made again.
    Replace,
    /// It is destroyed.
    Delete,
    /// It is destroyed, unless another task declares it.
    Prune,
}

/// A runner's answer to an attempt that previews.
#[derive(Clone, Debug)]
pub enum Prediction {
    /// The task would do this.
    Known {
        /// What it would change.
        forecast: Forecast,
        /// Its outputs afterwards, if the driver can tell, and the names of the sensitive ones.
        outputs: Option<(JsonMap, Vec<String>)>,
    },
    /// Its files read this, which is not known yet.
    Awaits(String),
}
