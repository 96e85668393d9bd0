//! `kind: Dummy`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Facts, KindSpec};

/// Does nothing, on a runner.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DummySpec {
    /// Whether it fails.
    pub want_err: bool,
    /// Whether that failure is fatal.
    pub fatal: bool,
    /// If false, it never finishes.
    pub done: bool,
}

impl Default for DummySpec {
    fn default() -> Self {
        Self { want_err: false, fatal: false, done: true }
    }
}

impl KindSpec for DummySpec {
    type Fields = Self;

    const FACTS: Facts = Facts { has_outputs: false, ..Facts::defaults("Dummy") };
}
