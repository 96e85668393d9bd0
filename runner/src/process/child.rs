//! A started process, confined or not.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::fd::OwnedFd,
    path::Path,
    process::{ExitStatus, Stdio},
};

use tokio::process::Command;

use super::{Launch, confinement, environment::ATTEMPT_MARKER, user};

pub(super) enum Child {
    Confined(confinement::Child),
    Unconfined(tokio::process::Child),
}

impl Child {
    /// Starts the file `path` in a group of its own, with `output` for all that it prints.
    pub fn spawn(path: &Path, launch: &Launch, output: OwnedFd) -> io::Result<Self> {
        let own = [(ATTEMPT_MARKER, OsStr::new(launch.marker)), ("PWD", launch.dir.as_os_str())];
        let given = launch.variables.iter().map(|(name, value)| (&**name, &**value));
        let given = given.filter(|(name, _)| own.iter().all(|(own, _)| own != name));
        let variables = given.chain(own.map(|(name, value)| (OsStr::new(name), value)));
        if let Some(confinement) = confinement::current() {
            let arguments = launch.arguments.iter().map(OsString::as_os_str);
            let arguments = [launch.program.as_ref()].into_iter().chain(arguments);
            let variables = variables.map(|(name, value)| [name, value].join(OsStr::new("=")));
            let program =
                confinement::Program::new(path, arguments, variables, launch.dir, output)?;
            return confinement.spawn(&program, launch.folders).map(Self::Confined);
        }
        user::switch(&mut Command::new(path))
            .arg0(launch.program)
            .args(&launch.arguments)
            .env_clear()
            .envs(variables)
            .current_dir(launch.dir)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .map(Self::Unconfined)
    }

    /// `None` once it has been reaped.
    pub fn id(&self) -> Option<u32> {
        match self {
            Self::Confined(child) => child.id(),
            Self::Unconfined(child) => child.id(),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        match self {
            Self::Confined(child) => child.wait().await,
            Self::Unconfined(child) => child.wait().await,
        }
    }
}
