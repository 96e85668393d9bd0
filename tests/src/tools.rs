//! Where programs are.

use std::{
    env,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use crate::shared::{self, Request};

/// The root of the repository.
pub fn repository() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("the crate is in the repository")
}

/// One of Windlass's binaries, from `$WINDLASS_BINARIES` or else the build that made this executable.
pub fn binary(name: &str) -> PathBuf {
    if let Some(folder) = env::var_os("WINDLASS_BINARIES") {
        return Path::new(&folder).join(name);
    }
    let own = env::current_exe().expect("the executable has a path");
    let folders = own.ancestors().skip(1).take(2);
    let found = folders.map(|it| it.join(name)).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built: run `cargo build --workspace` first"))
}

/// A program from `.tools` or the `PATH`. If it is missing, `suite` is reported as skipped and the
/// test should return; with `CI=true` the test fails instead.
#[track_caller]
pub fn tool(name: &str, suite: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = [repository().join(".tools/bin")]
        .into_iter()
        .chain(env::split_paths(&path))
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    skip_if_missing(found, name, suite)
}

/// The Python of `.tools`, if it has `module`. A missing one is treated as by [`tool`].
#[track_caller]
pub fn python_with(module: &str, suite: &str) -> Option<PathBuf> {
    let python = repository().join(".tools/python/bin/python");
    let import = Command::new(&python).args(["-c", &format!("import {module}")]).output();
    let found = import.is_ok_and(|it| it.status.success()).then_some(python);
    skip_if_missing(found, module, suite)
}

/// Reports that `suite` is skipped for want of `name`; with `CI=true` the test fails instead.
#[track_caller]
pub fn skip(name: &str, suite: &str) {
    skip_if_missing(None::<()>, name, suite);
}

#[track_caller]
pub(crate) fn skip_if_missing<T>(found: Option<T>, name: &str, suite: &str) -> Option<T> {
    if found.is_none() {
        let in_ci = env::var("CI").is_ok_and(|value| value == "true");
        assert!(!in_ci, "the suite `{suite}` needs {name}, which is missing");
        let test = thread::current().name().unwrap_or(suite).to_owned();
        let line = format!("SKIPPED {test}: {name} is missing");
        if shared::ask::<()>(&Request::Skipped(line.clone())).is_none() {
            // The test runner hides what `eprintln!` prints in a test that passes.
            let _ = writeln!(io::stderr(), "{line}");
        }
    }
    found
}
