//! Values that only the apply will tell.
//!
//! An output that is known to change holds [`UNKNOWN_OUTPUT`]. A task that has no preview is **open**:
//! it may also give outputs that it has never given. Reads are judged by their paths and never by what
//! a template renders, as a filter or a default would hide that a value is not known.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_spec::{Reference, Task, UNKNOWN_OUTPUT, holds_unknown};

use crate::model::{Output, Outputs, spells};

/// Who may give outputs that are not in a context.
#[derive(Default)]
pub(super) struct Open {
    pub tasks: BTreeSet<String>,
    pub dependencies: BTreeSet<String>,
}

impl Open {
    /// The first thing that `task` reads of `context` and that is not known, as its template names it.
    pub fn first_unknown(&self, task: &Task, context: &Value) -> Option<String> {
        let unknown = task.references().iter().find(|Reference(path)| {
            // Its runner sees which of these its files read.
            let is_for_files = path.len() == 1 && task.reads_only_for_files(&path[0]);
            !is_for_files && self.is_unknown(path, context)
        });
        unknown.map(|Reference(path)| format!("`{}`", path.join(".")))
    }

    fn is_unknown(&self, path: &[String], context: &Value) -> bool {
        let any = |open: &BTreeSet<String>| {
            open.iter().any(|it| path.get(1).is_none_or(|own| spells(own, it)))
        };
        // How many parts of a path name one output, and whether others may come.
        let (parts, is_open) = match path.first().map(String::as_str) {
            Some("outputs") => (2, !self.tasks.is_empty()),
            Some("tasks") => (4, any(&self.tasks)),
            Some("deps") => (4, any(&self.dependencies)),
            _ => return false,
        };
        match path.iter().take(parts).try_fold(context, |value, key| value.get(key)) {
            Some(value) => holds_unknown(value) || is_open && path.len() < parts,
            None => is_open,
        }
    }
}

/// The same outputs, none of them with a value.
pub(super) fn unknown_like(outputs: &Outputs) -> Outputs {
    let value = Value::from(UNKNOWN_OUTPUT);
    outputs.all().map(|it| Output { value: &value, sensitive: false, ..it }).collect()
}
