//! A home folder for one attempt, with the task's `homeFiles` in it.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use super::{stable_path::StablePath, tool::unusable};
use crate::{
    archive,
    attempt::{DriverError, Workspace},
    process::Variables,
};

/// Points `HOME` there, and so each variable whose value is `~/` and the path of a file or folder.
pub fn lay_out(
    workspace: &Workspace,
    stable: Option<&StablePath>,
    files: &BTreeMap<String, String>,
    variables: &mut Variables,
) -> Result<(), DriverError> {
    if files.is_empty() {
        return Ok(());
    }
    let home = workspace.aside("home");
    fs::create_dir_all(&home).map_err(unusable(&home))?;
    for (name, text) in files {
        archive::write_file(&home, Path::new(name), false, text.as_bytes())
            .map_err(|error| DriverError::archive("write `homeFiles`", &error))?;
        fs::set_permissions(home.join(name), fs::Permissions::from_mode(0o600))
            .map_err(unusable(&home))?;
    }
    // `pathexpand()` puts it into plans and states.
    let home = stable.and_then(|it| it.to(&home)).unwrap_or(home);
    for value in variables.values_mut() {
        let path = value.to_str().and_then(|it| it.strip_prefix("~/")).map(|it| home.join(it));
        if let Some(path) = path.filter(|it| it.exists()) {
            *value = path.into();
        }
    }
    // ssh takes the home folder from the user's account, and not from `HOME`.
    let options = files.keys().filter_map(|name| match name.strip_prefix(".ssh/")? {
        "config" => Some("-F \"$HOME/.ssh/config\"".to_owned()),
        "known_hosts" => Some("-o UserKnownHostsFile=\"$HOME/.ssh/known_hosts\"".to_owned()),
        key @ ("id_rsa" | "id_ecdsa" | "id_ed25519") => Some(format!("-i \"$HOME/.ssh/{key}\"")),
        _ => None,
    });
    let options: Vec<_> = options.collect();
    if !options.is_empty() {
        variables
            .entry("GIT_SSH_COMMAND".into())
            .or_insert(format!("ssh {}", options.join(" ")).into());
    }
    variables.insert("HOME".into(), home.into());
    Ok(())
}
