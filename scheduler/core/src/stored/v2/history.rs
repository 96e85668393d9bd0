//! What a resource's record says of what is deployed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    history::{Deviations, Lag, TriggeredRun},
    model::RunNumber,
    revision::Inputs,
};

stored_as! {
    Deviations: DeviationsDef,
    TriggeredRun: TriggeredRunDef,
    Lag: LagDef,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Deviations", rename_all = "camelCase")]
struct DeviationsDef {
    triggered: BTreeMap<String, TriggeredRun>,
    failed_triggers: BTreeMap<String, RunNumber>,
    tasks: BTreeMap<String, Lag>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TriggeredRun")]
struct TriggeredRunDef {
    number: RunNumber,
    inputs: Inputs,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Lag", rename_all = "camelCase")]
enum LagDef {
    Skipped,
    StaleOutput,
    Edited,
}
