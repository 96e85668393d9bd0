//! A `windlass-scheduler` process.

use std::{
    ffi::OsString,
    fs, mem,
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
    /// The words of its command that never change.
    launch: Vec<OsString>,
    address: String,
    /// Kept so that a failing test prints their logs.
    earlier_lives: Vec<Process>,
    process: Process,
}

impl Scheduler {
    /// Starts one on a free port, and waits until it listens.
    #[track_caller]
    pub fn start(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let launch =
            vec![binary("windlass-scheduler").into(), "--data-dir".into(), DATA_DIR.into()];
        Self::launch(sandbox, launch, "127.0.0.1", flags)
    }

    /// Starts one that has no data directory, through the command `wrapper`, on a port of `host`.
    /// Its key and tokens are files in `scheduler/`, which are written if they are missing.
    #[track_caller]
    pub fn on_postgres(
        sandbox: &Sandbox,
        wrapper: &[&str],
        host: &str,
        database_url: &str,
        flags: &[&str],
    ) -> Self {
        let mut launch: Vec<OsString> = wrapper.iter().map(Into::into).collect();
        launch.push(binary("windlass-scheduler").into());
        launch.extend(["--database-url".into(), database_url.into()]);
        for (flag, name, first) in [
            ("--secrets-key-file", "secrets.key", "b2xkIGtleSBvbGQga2V5IG9sZCBrZXkgb2xkIGtleSE=\n"),
            ("--admin-token-file", "admin.token", "the-first-admin-token\n"),
            ("--runner-token-file", "runner.token", "the-first-runner-token\n"),
        ] {
            let file = format!("{DATA_DIR}/{name}");
            if !sandbox.path(&file).exists() {
                sandbox.write(&file, first);
            }
            launch.extend([flag.into(), file.into()]);
        }
        Self::launch(sandbox, launch, host, flags)
    }

    #[track_caller]
    fn launch(sandbox: &Sandbox, launch: Vec<OsString>, host: &str, flags: &[&str]) -> Self {
        let flags: Vec<String> = flags.iter().map(|&flag| flag.into()).collect();
        let mut first = command(sandbox, &launch, &format!("{host}:0"), &flags);
        let mut process = Process::spawn(sandbox, &mut first);
        let address = process.wait_for("listening on ");
        Self {
            flags,
            sandbox: sandbox.clone(),
            launch,
            address,
            earlier_lives: Vec::new(),
            process,
        }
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
        command(&self.sandbox, &self.launch, &self.address, &self.flags)
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// `http://HOST:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Kills it, and loses its data directory but for the key and the tokens. Those stay where they are,
    /// since a runner that is starting reads its token from there.
    #[track_caller]
    pub fn lose_the_database(&mut self) {
        self.process.kill();
        let kept = ["secrets.key", "admin.token", "runner.token"];
        for entry in fs::read_dir(self.data_dir()).expect("the first start made it").flatten() {
            if kept.iter().all(|name| entry.file_name() != *name) {
                let remove =
                    if entry.path().is_dir() { fs::remove_dir_all } else { fs::remove_file };
                remove(entry.path()).expect("the sandbox is writable");
            }
        }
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

fn command(sandbox: &Sandbox, launch: &[OsString], address: &str, flags: &[String]) -> Command {
    let mut command = sandbox.command(&launch[0]);
    command.args(&launch[1..]).args(["--listen", address]).args(flags);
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
