//! `kind: Managed`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Facts, KindSpec, Verbs};
use crate::{FieldError, JsonMap, OnLost};

/// Manages any object that has a command-line tool, with your scripts.
///
/// Each script is run by `sh -e` or by its `#!` interpreter, and is not a template.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ManagedSpec {
    /// The script that creates the object. The other scripts get its outputs as
    /// `$WINDLASS_OUT_<KEY>`.
    #[schemars(extend("x-role" = "script"))]
    pub create: String,
    /// The script that prints the object's state as its last line. It must change nothing.
    #[schemars(extend("x-role" = "script"))]
    pub observe: String,
    /// The script that updates an existing object to match the spec. Without it, you cannot change
    /// `create` or `env`.
    #[schemars(extend("x-role" = "script"))]
    pub update: Option<String>,
    /// The script that starts a stopped object.
    #[schemars(extend("x-role" = "script"))]
    pub start: Option<String>,
    /// The script that stops a running object.
    #[schemars(extend("x-role" = "script"))]
    pub stop: Option<String>,
    /// The script that destroys the object, or whatever a failed `create` left behind.
    #[schemars(extend("x-role" = "script"))]
    pub destroy: Option<String>,
    /// Extra environment variables for every script.
    #[serde(default)]
    #[schemars(extend("x-role" = "env"))]
    pub env: BTreeMap<String, String>,
}

impl KindSpec for ManagedSpec {
    type Fields = Self;

    const FACTS: Facts = Facts {
        on_lost: OnLost::Wait,
        needs_workspace: true,
        reports_adoption: true,
        ..Facts::defaults("Managed")
    };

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
