//! The files of a source that its tasks would read.
//!
//! A tool that misses a file of settings or a state goes on without it, and gives another result.
//! So this looks for what each tool loads by itself, and for the paths that a task or its files
//! spell out. It evaluates nothing: what a template leaves open is a wildcard.

mod ansible;
mod kubernetes;
mod script;
mod search;
mod terraform;
mod text;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;
use windlass_spec::Kind;

use self::search::Search;
use crate::tasks::Task;

/// Paths in the workspace.
pub struct Inputs {
    pub files: BTreeSet<PathBuf>,
    /// The files that `terraform workspace select` has left, for tasks that name no workspace.
    pub selected_workspaces: BTreeSet<PathBuf>,
}

impl Inputs {
    pub fn of(root: &Path, tasks: &[Task]) -> Self {
        let mut search = Search::new(root);
        let mut selected_workspaces = BTreeSet::new();
        for Task { kind, spec, .. } in tasks {
            match kind {
                Kind::Terraform => selected_workspaces.extend(terraform::task(&mut search, spec)),
                Kind::Ansible => ansible::task(&mut search, spec),
                Kind::Helm => kubernetes::helm_task(&mut search, spec),
                Kind::Apply | Kind::Delete | Kind::Toggle => {
                    kubernetes::apply_task(&mut search, spec)
                }
                Kind::Exec | Kind::Managed | Kind::Pipe => script::task(&mut search, spec),
                _ => {}
            }
        }
        // A task makes these anew.
        let artifacts = tasks.iter().flat_map(|task| &task.artifacts);
        let artifacts: Vec<_> = artifacts.flat_map(|it| search.find(Path::new(""), it)).collect();
        let mut files = search.into_files();
        files.retain(|file| !artifacts.iter().any(|made| file.starts_with(made)));
        Self { files, selected_workspaces }
    }
}

/// The text of a field, or the texts in it if it is a list or a map.
fn texts(field: &Value) -> Vec<&str> {
    match field {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::Object(fields) => fields.values().filter_map(Value::as_str).collect(),
        _ => field.as_str().into_iter().collect(),
    }
}

/// Adds the files that the values of a task's `env` name, as `TF_CLI_ARGS=-var-file=FILE` does.
fn environment(search: &mut Search, folder: &Path, spec: &Value) {
    for value in texts(&spec["env"]) {
        text::paths(value).iter().for_each(|path| search.add_files(folder, path));
    }
}

#[cfg(test)]
mod tests;
