//! The command line of `ansible-playbook`.

use std::{ffi::OsString, path::Path};

use serde_json::Value;
use windlass_proto::v1::{Assignment, Verb};
use windlass_spec::{AnsibleSpec, FACTS_VARIABLE, Limit};

use super::{
    files::{self, Private},
    inventory::Source,
};
use crate::{attempt::DriverError, drivers::playbook::facts, ssh};

/// Writes the private files that the arguments name.
pub fn prepare(
    spec: &AnsibleSpec,
    assignment: &Assignment,
    playbook: &Path,
    inventory: &Source,
    private: &mut Private,
) -> Result<Vec<OsString>, DriverError> {
    let mut variables = Value::Object(spec.extra_vars.clone());
    variables[FACTS_VARIABLE] = facts(&spec.facts, &spec.extra_vars, assignment)?;
    let variables = private.write("vars.json", &files::inert(&variables)?.to_string())?;
    let mut arguments = vec![joined("--extra-vars=@", &variables)];
    arguments.extend(inventory.path().map(|path| joined("--inventory=", path)));
    let limit = spec.limit.as_ref().map_or("", |Limit(pattern)| pattern);
    for (flag, text) in [("limit", limit), ("tags", &spec.job_tags), ("skip-tags", &spec.skip_tags)]
    {
        if !text.is_empty() {
            arguments.push(format!("--{flag}={text}").into());
        }
    }
    if let Some(key) = &spec.ssh_key {
        let key = ssh::file_text(present(key, "sshKey", "ssh-privatekey")?);
        arguments.push(joined("--private-key=", &private.write("key", &key)?));
    }
    if let Some(password) = &spec.vault_password {
        let file = private.write("vault", present(password, "vaultPassword", "password")?)?;
        arguments.push(joined("--vault-password-file=", &file));
    }
    arguments.extend((assignment.verb() == Verb::Preview).then(|| "--check".into()));
    arguments.push(playbook.into());
    Ok(arguments)
}

fn joined(flag: &str, path: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), path.as_os_str()])
}

fn present<'a>(value: &'a str, field: &str, other_key: &str) -> Result<&'a str, DriverError> {
    if value.trim().is_empty() {
        return Err(DriverError::fatal(format!(
            "`{field}` is empty: a Secret that it names needs the key `{field}` or `{other_key}`"
        )));
    }
    Ok(value)
}
