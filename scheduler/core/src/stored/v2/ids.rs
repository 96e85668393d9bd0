//! Names, numbers and digests.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Digest, Generation, Name, RunNumber, RunnerId, TaskIndex, Time, Uid};

stored_as! {
    Time: TimeDef,
    Uid: UidDef,
    Generation: GenerationDef,
    RunNumber: RunNumberDef,
    TaskIndex: TaskIndexDef,
    Digest: DigestDef,
    Name: NameDef,
    RunnerId: RunnerIdDef,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Time")]
struct TimeDef(u64);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Uid")]
struct UidDef(u64);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Generation")]
struct GenerationDef(u32);

#[derive(Serialize, Deserialize)]
#[serde(remote = "RunNumber")]
struct RunNumberDef(u32);

#[derive(Serialize, Deserialize)]
#[serde(remote = "TaskIndex")]
struct TaskIndexDef(u32);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Digest")]
struct DigestDef(String);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Name")]
struct NameDef {
    namespace: String,
    name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RunnerId")]
struct RunnerIdDef(Arc<str>);
