//! The private files through which values reach Ansible, so that none is in its arguments.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{
    attempt::{DriverError, Workspace},
    process::Reach,
};

/// A folder beside the workspace. Its files are removed when this is dropped, and so before the
/// attempt's result is sent.
pub struct Private {
    workspace: Workspace,
    written: Vec<PathBuf>,
}

impl Private {
    pub fn new(workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), written: Vec::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.aside("ansible").join(name)
    }

    pub fn reach(&self) -> Reach<'_> {
        self.workspace.reach()
    }

    pub fn write(&mut self, name: &str, text: &str) -> Result<PathBuf, DriverError> {
        let path = self.path(name);
        self.written.push(path.clone());
        create(self.reach(), &path, text).map_err(|error| {
            DriverError::transient(format!("cannot write {}: {error}", path.display()))
        })?;
        Ok(path)
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        for path in &self.written {
            let _ = fs::remove_file(path);
        }
    }
}

fn create(reach: Reach, path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = reach.create(path)?;
    // `ssh` refuses a key that others may read.
    file.set_permissions(Permissions::from_mode(0o600))?;
    file.write_all(text.as_bytes())
}

/// Where `path`, the value of `field`, lies in the workspace.
pub fn find(workspace: &Workspace, field: &str, path: &str) -> Result<PathBuf, DriverError> {
    let found = workspace.root().join(path);
    if found.exists() {
        return Ok(found);
    }
    Err(DriverError::fatal(format!(
        "the {field} `{path}` is not in the workspace; check the path and the resource's `source`"
    )))
}

/// `value` with every string marked as one that Ansible must not evaluate. The marks hold only in
/// a file that Ansible reads as JSON. It reads the file as YAML if it finds a malformed mark, so
/// keys that it would take for marks are refused.
pub fn inert(value: &Value) -> Result<Value, DriverError> {
    let entry = |(key, value): (&String, &Value)| {
        if key.starts_with("__ansible_") {
            return Err(DriverError::fatal(format!(
                "the key `{key}` is Ansible's own, and cannot be in `extra_vars` or `inventory`"
            )));
        }
        Ok((key.clone(), inert(value)?))
    };
    match value {
        Value::String(text) => Ok(json!({"__ansible_unsafe": text})),
        Value::Array(items) => items.iter().map(inert).collect(),
        Value::Object(map) => map.iter().map(entry).collect(),
        other => Ok(other.clone()),
    }
}
