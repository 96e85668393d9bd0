//! `kind: Managed`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Facts, KindSpec, Verbs};
use crate::{FieldError, JsonMap, OnLost};

/// Makes a reconciled thing of anything that has a CLI.
///
/// Each script goes to `sh -e`, or to its `#!` line, and is not a template.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ManagedSpec {
    /// Makes the thing. Its outputs reach the other scripts as `$WINDLASS_OUT_<KEY>`.
    #[schemars(extend("x-role" = "script"))]
    pub create: String,
    /// Changes nothing, and prints the thing's state as its last line.
    #[schemars(extend("x-role" = "script"))]
    pub observe: String,
    /// Brings an existing thing into line. Without it, `create` and `env` cannot change.
    #[schemars(extend("x-role" = "script"))]
    pub update: Option<String>,
    /// Starts a stopped thing.
    #[schemars(extend("x-role" = "script"))]
    pub start: Option<String>,
    /// Stops a running thing.
    #[schemars(extend("x-role" = "script"))]
    pub stop: Option<String>,
    /// Removes the thing, or what a failed `create` left of it.
    #[schemars(extend("x-role" = "script"))]
    pub destroy: Option<String>,
    /// Added to the environment of every script.
    #[serde(default)]
    #[schemars(extend("x-role" = "env"))]
    pub env: BTreeMap<String, String>,
}

impl KindSpec for ManagedSpec {
    type Fields = Self;

    const FACTS: Facts =
        Facts { on_lost: OnLost::Wait, needs_workspace: true, ..Facts::defaults("Managed") };

    fn prepare(spec: &mut JsonMap) -> Result<(), FieldError> {
        let lone = match (spec.contains_key("start"), spec.contains_key("stop")) {
            (true, false) => "start",
            (false, true) => "stop",
            _ => return Ok(()),
        };
        let message = "`start` and `stop` come together: give both, or neither";
        Err(FieldError::new(lone, message))
    }

    fn verbs(spec: &Value) -> Verbs {
        Verbs {
            preview: false,
            observe: true,
            start_stop: spec.get("start").is_some(),
            destroy: spec.get("destroy").is_some(),
            prune: false,
        }
    }

    fn fixed_fields(spec: &Value) -> &'static [&'static str] {
        match spec.get("update") {
            Some(_) => &[],
            None => &["create", "env"],
        }
    }

    fn command(spec: &Value) -> String {
        super::quote_fields(spec, &["create", "update"])
    }
}
