//! The records that belong to no resource.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU64,
};

use serde::{Deserialize, Serialize};
use windlass_spec::{BlueprintDocument, Labels, Metadata, SecretFrom};

use crate::model::{
    AuditEntry, AuditEvent, Blueprint, Counters, Digest, Globals, Grant, Namespaces, Profile, Role,
    Secret, Time, Token, Uid,
};

stored_as! {
    Role: RoleDef,
    Namespaces: NamespacesDef,
    Grant: GrantDef,
    Token: TokenDef,
    AuditEvent: AuditEventDef,
    AuditEntry: AuditEntryDef,
    Blueprint: BlueprintDef,
    Counters: CountersDef,
    Globals: GlobalsDef,
    Secret: SecretDef,
    Profile: ProfileDef,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Role", rename_all = "camelCase")]
enum RoleDef {
    Viewer,
    Approver,
    Operator,
    Deployer,
    Admin,
    Runner,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Namespaces", rename_all = "camelCase")]
enum NamespacesDef {
    All,
    Only(BTreeSet<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Grant")]
struct GrantDef {
    role: Role,
    namespaces: Namespaces,
    labels: Labels,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Token")]
struct TokenDef {
    name: String,
    digest: Digest,
    grant: Grant,
    created: Option<(String, Time)>,
    expires: Option<Time>,
    revoked: Option<Time>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "AuditEvent")]
struct AuditEventDef {
    action: String,
    namespaces: Namespaces,
    targets: Vec<String>,
    detail: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "AuditEntry")]
struct AuditEntryDef {
    time: Time,
    requester: String,
    #[serde(rename = "deed")]
    event: AuditEvent,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Blueprint")]
struct BlueprintDef {
    document: BlueprintDocument,
    upload: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Counters", rename_all = "camelCase")]
struct CountersDef {
    last_uid: Uid,
    revision: u64,
    #[serde(default, skip_serializing_if = "super::is_default")]
    last_freeze: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    alerted: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Globals")]
struct GlobalsDef {
    counters: Counters,
    restored: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Secret")]
struct SecretDef {
    metadata: Metadata,
    data: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from: Option<SecretFrom>,
    version: u64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    author: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    former: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Profile")]
struct ProfileDef {
    name: String,
    labels: Labels,
    namespaces: Namespaces,
    kinds: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    capabilities: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    tools: Labels,
    slots: u32,
    git: bool,
    version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    instance: Option<NonZeroU64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RunnerRecord<'a> {
    #[serde(flatten)]
    pub profile: Cow<'a, Profile>,
    /// Set once its lease has ended: the date at which it was last heard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gone_since: Option<Time>,
}
