//! `kind: Approval`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Facts, KindSpec};
use crate::OnLost;

/// Waits for a person.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ApprovalSpec {
    /// What the person is asked.
    #[serde(default)]
    pub message: String,
}

impl KindSpec for ApprovalSpec {
    type Fields = Self;

    const FACTS: Facts = Facts {
        name: "Approval",
        default_attempts: 5,
        on_lost: OnLost::Retry,
        needs_workspace: false,
        approval: true,
        remote: false,
    };

    fn prepare(spec: &mut crate::JsonMap) -> Result<(), crate::FieldError> {
        spec.entry("message").or_insert_with(|| "".into());
        Ok(())
    }
}
