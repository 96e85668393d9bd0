//! What a resource's record is made of.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_spec::JsonMap;
use windlass_spec::{ExternalSecret, SecretValues, TemplateValues};

use super::is_default;
use crate::{
    drift::Corrections,
    health::{CheckRecord, CheckState},
    inventory::{Confirmation, Fault, ItemRecord},
    model::{
        Activity, Cause, CommitLog, Condition, ConditionType, Digest, Generation, GroupSlot,
        ObjectIdentity, ObjectState, Observation, Outputs, ParentLink, Readiness, RunNumber,
        RunState, RunnerId, Snapshot, Status, Time, Truth, Uid, Verb,
    },
    render::{Attempted, Context},
    requests::{DriftRequest, ManualRequest, RetryRequest, Start},
    revision::Inputs,
};

stored_as! {
    GroupSlot: GroupSlotDef,
    CheckRecord: CheckRecordDef,
    CheckState: CheckStateDef,
    Context: ContextDef,
    Verb: VerbDef,
    ObjectState: ObjectStateDef,
    Observation: ObservationDef,
    ObjectIdentity: ObjectIdentityDef,
    ItemRecord: ItemRecordDef,
    Attempted: AttemptedDef,
    Fault: FaultDef,
    Confirmation: ConfirmationDef,
    Outputs: OutputsDef,
    ManualRequest: ManualRequestDef,
    RetryRequest: RetryRequestDef,
    Inputs: InputsDef,
    Snapshot: SnapshotDef,
    CommitLog: CommitLogDef,
    ParentLink: ParentLinkDef,
    Status: StatusDef,
    Activity: ActivityDef,
    Readiness: ReadinessDef,
    Condition: ConditionDef,
    ConditionType: ConditionTypeDef,
    Truth: TruthDef,
    DriftRequest: DriftRequestDef,
    Corrections: CorrectionsDef,
    Start: StartDef,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "GroupSlot")]
struct GroupSlotDef {
    group: String,
    holding: bool,
    failed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CheckRecord", rename_all = "camelCase")]
struct CheckRecordDef {
    name: String,
    digest: Digest,
    continuous: bool,
    state: CheckState,
    message: String,
    placed: Option<(RunnerId, u64)>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CheckState", rename_all = "camelCase")]
enum CheckStateDef {
    Starting(Time),
    Overdue,
    Passing,
    #[serde(rename = "fallen")]
    Failing,
    #[serde(rename = "unheard")]
    NoRunner,
    Broken,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Context")]
struct ContextDef {
    #[serde(flatten, with = "TemplateValuesDef")]
    known: TemplateValues,
    /// Secrets are read anew for each attempt.
    #[serde(skip)]
    external: BTreeMap<String, ExternalSecret>,
    #[serde(skip)]
    decryption_key: Option<SecretValues>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TemplateValues")]
struct TemplateValuesDef {
    values: Value,
    masked: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Verb", rename_all = "camelCase")]
enum VerbDef {
    Apply,
    Observe,
    Start,
    Stop,
    Destroy,
    Prune,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ObjectState", rename_all = "camelCase")]
enum ObjectStateDef {
    Absent,
    Running,
    Stopped,
    Changing,
    Error,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Observation")]
struct ObservationDef {
    state: Option<ObjectState>,
    detail: String,
    differences: Vec<String>,
    #[serde(default)]
    surplus: bool,
    #[serde(skip)]
    deleted_parts: Vec<String>,
    #[serde(skip)]
    adopted: bool,
    #[serde(skip)]
    identity: Option<Box<ObjectIdentity>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ObjectIdentity")]
struct ObjectIdentityDef {
    origins: BTreeSet<String>,
    digest: String,
    parts: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Confirmation", rename_all = "camelCase")]
enum ConfirmationDef {
    NotAsked,
    Asked,
    Given,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ItemRecord", rename_all = "camelCase")]
struct ItemRecordDef {
    order: u32,
    key: String,
    attempted: Attempted,
    checkpoint: Option<String>,
    outputs: Option<Arc<Outputs>>,
    made: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    adopted: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<Box<ObjectIdentity>>,
    seen: Option<(Time, Observation)>,
    left_stopped: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    left_behind: bool,
    #[serde(rename = "unseen")]
    check_error: Option<String>,
    fault: Option<Fault>,
    #[serde(default, skip_serializing_if = "is_default")]
    removal: Confirmation,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    deleted_parts: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Attempted", rename_all = "camelCase")]
struct AttemptedDef {
    generation: Generation,
    task: String,
    plan: Option<String>,
    context: Context,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    providers: BTreeMap<String, String>,
    archives: Vec<Digest>,
    checksum: Digest,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Fault")]
struct FaultDef {
    verb: Verb,
    message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outputs")]
struct OutputsDef {
    values: JsonMap,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    sensitive: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ManualRequest", rename_all = "camelCase")]
enum ManualRequestDef {
    Trigger(String, RetryRequest),
    Retry(RunNumber, RetryRequest),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RetryRequest")]
struct RetryRequestDef {
    start: Start,
    skip: Vec<String>,
    cause: Cause,
    reason: String,
    requester: String,
    id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Inputs")]
struct InputsDef {
    generation: Generation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source: Option<Snapshot>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    deps: BTreeMap<String, Outputs>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    secrets: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Snapshot")]
struct SnapshotDef {
    digest: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    log: Option<Arc<CommitLog>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CommitLog")]
struct CommitLogDef {
    author: String,
    subject: String,
    ancestors: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ParentLink")]
struct ParentLinkDef {
    parent: Uid,
    item: String,
    document: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    operation: Option<Digest>,
    adopted: u64,
    changed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    dropped: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    edited: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status", rename_all = "camelCase")]
struct StatusDef {
    observed_generation: Generation,
    conditions: Vec<Condition>,
    activity: Activity,
    #[serde(default, skip_serializing_if = "is_default")]
    active_run: Option<(RunState, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pending_approvals: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    lost_tasks: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    missing_runner: String,
    #[serde(default, skip_serializing_if = "is_default")]
    awaited_dependency: String,
    #[serde(default, skip_serializing_if = "is_default")]
    held_by_restore: bool,
    #[serde(rename = "standing")]
    readiness: Readiness,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Activity", rename_all = "camelCase")]
enum ActivityDef {
    Working,
    Settled,
    Blocked,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Readiness", rename_all = "camelCase")]
enum ReadinessDef {
    Ready,
    #[serde(rename = "coming")]
    Progressing,
    Stuck,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Condition")]
struct ConditionDef {
    kind: ConditionType,
    status: Truth,
    reason: String,
    message: String,
    since: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ConditionType")]
enum ConditionTypeDef {
    Ready,
    HealthCheck,
    Stalled,
    Drifted,
    Suspended,
    FetchFailed,
    TriggerFailed,
    RolledBack,
    Promoted,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Truth")]
enum TruthDef {
    True,
    False,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "DriftRequest", rename_all = "camelCase")]
enum DriftRequestDef {
    #[serde(rename = "look")]
    Check,
    Enforce(String),
    Sync(String),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Corrections", rename_all = "camelCase")]
struct CorrectionsDef {
    count: u32,
    rest_until: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Start", rename_all = "camelCase")]
enum StartDef {
    Unfinished,
    Posthook,
    From(String),
    AfterSetup,
    Setup,
}
