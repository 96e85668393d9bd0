//! The folder that holds all of one test's files and processes.

use std::{
    env,
    ffi::OsStr,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use tempfile::TempDir;

use crate::{Cli, Signal, Trace, signal};

/// Commands that tasks find on their `PATH`.
const COMMANDS: [(&str, &str); 3] = [
    ("record", r#"printf '%s\n' "$*" >> "$TRACE""#),
    ("is-open", r#"test -e "$SANDBOX/gates/$1""#),
    ("pass-gate", r#"until [ -e "$SANDBOX/gates/$1" ]; do sleep 0.05; done"#),
];

/// A temporary folder with its own `HOME`. When its last clone is dropped, the processes that still
/// work inside it are killed, and it is removed.
///
/// Tasks see `$SANDBOX` and `$TRACE`, and have three commands: `record WORDS` appends a line to the
/// trace, `is-open GATE` succeeds if the test has opened that gate, and `pass-gate GATE` waits for it.
#[derive(Clone)]
pub struct Sandbox(Arc<Folder>);

struct Folder {
    root: PathBuf,
    _removal: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// A new one.
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("windlass-").expect("a temporary folder");
        let sandbox = Self(Arc::new(Folder {
            root: folder.path().canonicalize().expect("the folder exists"),
            _removal: folder,
        }));
        for folder in ["home", "tmp", "gates", "output"] {
            fs::create_dir(sandbox.path(folder)).expect("the sandbox is writable");
        }
        sandbox.write("trace", "");
        for (name, script) in COMMANDS {
            sandbox.write_program(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
        }
        sandbox
    }

    /// The folder, which is also where commands run.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// A path within it.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap_or(self.root())).expect("the sandbox is writable");
        fs::write(&path, content).expect("the sandbox is writable");
        path
    }

    /// Writes an executable file.
    pub fn write_program(&self, relative: &str, content: &str) -> PathBuf {
        let path = self.write(relative, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).expect("the file is ours");
        path
    }

    /// Reads a file.
    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        match fs::read_to_string(self.path(relative)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {relative}: {error}"),
        }
    }

    /// What tasks have recorded.
    pub fn trace(&self) -> Trace {
        Trace(self.path("trace"))
    }

    /// Opens a gate.
    pub fn open(&self, gate: &str) {
        self.write(&format!("gates/{gate}"), "");
    }

    /// Closes an open gate.
    pub fn close(&self, gate: &str) {
        fs::remove_file(self.path("gates").join(gate)).expect("the gate is open");
    }

    /// The command line, with neither an address nor a token.
    pub fn cli(&self) -> Cli {
        Cli::new(self)
    }

    /// A command that runs in the sandbox, and sees nothing of the user's environment but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [self.path("bin")].into_iter().chain(env::split_paths(&inherited));
        let mut command = Command::new(program);
        command
            .current_dir(self.root())
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", env::join_paths(path).expect("PATH was split"))
            .env("HOME", self.path("home"))
            .env("XDG_STATE_HOME", self.path("home/state"))
            .env("TMPDIR", self.path("tmp"))
            .env("SANDBOX", self.root())
            .env("TRACE", self.trace().path())
            .envs(env::var_os("WINDLASS_LOG").map(|level| ("WINDLASS_LOG", level)));
        command
    }
}

impl Folder {
    /// Tasks leave their runner's process group, but their workspace lies in the sandbox.
    fn tenants(&self) -> Vec<u32> {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        processes
            .filter(|it| {
                fs::read_link(it.path().join("cwd")).is_ok_and(|it| it.starts_with(&self.root))
            })
            .filter_map(|it| it.file_name().to_str()?.parse().ok())
            .collect()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // One may fork between being found and being killed.
        for _ in 0..100 {
            let tenants = self.tenants();
            if tenants.is_empty() {
                break;
            }
            for pid in tenants {
                signal(pid, Signal::SIGKILL);
            }
        }
    }
}

/// Every regular file below `folder`.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => files.extend(files_under(&entry.path())),
            Ok(kind) if kind.is_file() => files.push(entry.path()),
            _ => {}
        }
    }
    files
}
