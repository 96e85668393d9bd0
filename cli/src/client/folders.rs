//! The user's own folders, by the XDG conventions.

use std::{env, path::PathBuf};

pub fn config() -> Option<PathBuf> {
    folder("XDG_CONFIG_HOME", ".config")
}

pub fn state() -> Option<PathBuf> {
    folder("XDG_STATE_HOME", ".local/state")
}

fn folder(variable: &str, below_home: &str) -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = absolute(variable).or_else(|| Some(absolute("HOME")?.join(below_home)));
    Some(base?.join("windlass"))
}
