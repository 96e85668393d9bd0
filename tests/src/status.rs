//! A resource as `windlass describe -o json` prints it.

use std::{fmt, ops::Deref};

use serde_json::Value;

/// Derefs to the whole JSON. What is absent reads as null, or as empty text.
pub struct Status(pub Value);

impl Status {
    /// A condition's status and reason, such as `("True", "AppliedSucceed")`.
    pub fn condition(&self, kind: &str) -> (&str, &str) {
        let condition = find(&self["status"]["conditions"], "type", kind);
        (text(&condition["status"]), text(&condition["reason"]))
    }

    /// The Ready condition's status and reason.
    pub fn ready(&self) -> (&str, &str) {
        self.condition("Ready")
    }

    /// The Ready condition's message.
    pub fn message(&self) -> &str {
        text(&find(&self["status"]["conditions"], "type", "Ready")["message"])
    }

    /// Nothing is outstanding.
    pub fn is_settled(&self) -> bool {
        self["status"]["activity"] == "Settled"
    }

    /// The active or latest run.
    pub fn run(&self) -> &Value {
        &self["status"]["lastRun"]
    }

    /// A task of that run.
    pub fn task(&self, name: &str) -> &Value {
        find(&self.run()["tasks"], "name", name)
    }

    /// A task's state, such as `Running`.
    pub fn state_of(&self, task: &str) -> &str {
        text(&self.task(task)["state"])
    }

    /// A health check.
    pub fn check(&self, name: &str) -> &Value {
        find(&self["status"]["checks"], "name", name)
    }

    /// The resource's outputs.
    pub fn outputs(&self) -> &Value {
        &self["status"]["outputs"]
    }
}

fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let mut items = list.as_array().into_iter().flatten();
    items.find(|item| item[key] == value).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Deref for Status {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self["status"])
    }
}
