//! A `windlass-scheduler` process.

use std::{
    mem,
    ops::{Deref, DerefMut},
    path::PathBuf,
    process::Command,
};

use crate::{Api, Cli, Process, Sandbox, binary, eventually};

const DATA_DIR: &str = "scheduler";

/// A scheduler whose data is in the sandbox's `scheduler/`. It derefs to its current [`Process`].
pub struct Scheduler {
    /// Its flags, but for `--data-dir` and `--listen`. A change holds from the next restart.
    pub flags: Vec<String>,
    sandbox: Sandbox,
    address: String,
    /// Kept so that a failing test prints their logs.
    earlier_lives: Vec<Process>,
    process: Process,
}

impl Scheduler {
    /// Starts one on a free port, and waits until it listens.
    #[track_caller]
    pub fn start(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let flags: Vec<String> = flags.iter().map(|&flag| flag.into()).collect();
        let mut process = Process::spawn(sandbox, &mut command(sandbox, "127.0.0.1:0", &flags));
        let address = process.wait_for("listening on ");
        Self { flags, sandbox: sandbox.clone(), address, earlier_lives: Vec::new(), process }
    }

    /// Kills it if it is running, and starts it again on the same port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        let next = eventually("the scheduler's port to be free", || {
            let mut next = Process::spawn(&self.sandbox, &mut self.command());
            if next.look_for("listening on ").is_some() {
                return Some(next);
            }
            // Some connection may have been given the port while it was free.
            let port_is_taken = next.stderr().contains("Address already in use");
            assert!(port_is_taken, "the scheduler did not start again");
            None
        });
        self.earlier_lives.push(mem::replace(&mut self.process, next));
    }

    /// The command that a restart runs, for a test that expects it to fail.
    pub fn command(&self) -> Command {
        command(&self.sandbox, &self.address, &self.flags)
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// `http://HOST:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Its data directory.
    pub fn data_dir(&self) -> PathBuf {
        self.sandbox.path(DATA_DIR)
    }

    /// The clients' token.
    pub fn admin_token(&self) -> String {
        self.sandbox.read(&format!("{DATA_DIR}/admin.token")).trim().to_owned()
    }

    /// The runners' token.
    pub fn runner_token(&self) -> String {
        self.sandbox.read(&format!("{DATA_DIR}/runner.token")).trim().to_owned()
    }

    /// The command line, pointed at it.
    pub fn cli(&self) -> Cli {
        let cli = self.sandbox.cli().env("WINDLASS_SERVER", self.url());
        cli.env("WINDLASS_TOKEN", self.admin_token())
    }

    /// gRPC clients with the admin token.
    pub fn api(&self) -> Api {
        Api::new(&self.url(), &self.admin_token())
    }
}

fn command(sandbox: &Sandbox, address: &str, flags: &[String]) -> Command {
    let mut command = sandbox.command(binary("windlass-scheduler"));
    command.args(["--data-dir", DATA_DIR, "--listen", address]).args(flags);
    command
}

impl Deref for Scheduler {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Scheduler {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
