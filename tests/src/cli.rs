//! Running `windlass`.

use std::{
    ffi::OsString,
    io::{self, Seek, Write},
    process::Command,
};

use serde_json::Value;

use crate::{
    Output, Process, Sandbox, Status, binary,
    waiting::{PATIENCE, poll},
};

/// The command line in one environment. A `line` is its arguments, split at white space.
#[derive(Clone)]
pub struct Cli {
    sandbox: Sandbox,
    env: Vec<(String, OsString)>,
}

impl Cli {
    pub(crate) fn new(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone(), env: Vec::new() }
    }

    /// The same, with a variable set.
    pub fn env(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut cli = self.clone();
        cli.env.push((name.into(), value.into()));
        cli
    }

    /// A command to adjust and start.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.command(binary("windlass"));
        command.args(line.split_whitespace()).envs(self.env.iter().cloned());
        command
    }

    /// Starts a command in the background.
    #[track_caller]
    pub fn spawn(&self, line: &str) -> Process {
        Process::spawn(&self.sandbox, &mut self.command(line))
    }

    /// Runs a command to its end.
    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.spawn(line).finish()
    }

    /// Runs a command with more arguments, which are not split.
    #[track_caller]
    pub fn run_with(&self, line: &str, arguments: &[&str]) -> Output {
        Process::spawn(&self.sandbox, self.command(line).args(arguments)).finish()
    }

    /// Starts a command with `input` as its standard input.
    #[track_caller]
    pub fn spawn_fed(&self, line: &str, input: impl AsRef<[u8]>) -> Process {
        let mut file = tempfile::tempfile_in(self.sandbox.path("tmp")).expect("a temporary file");
        file.write_all(input.as_ref())
            .and_then(|()| file.rewind())
            .expect("the sandbox is writable");
        Process::spawn(&self.sandbox, self.command(line).stdin(file))
    }

    /// Runs a command with `input` as its standard input.
    #[track_caller]
    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Output {
        self.spawn_fed(line, input).finish()
    }

    /// Runs a bash script, in which `windlass` is this command line.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Output {
        Process::spawn(&self.sandbox, &mut self.bash(script)).finish()
    }

    fn bash(&self, script: &str) -> Command {
        let mut command = self.sandbox.command("bash");
        command.arg("-c").arg(format!("windlass() {{ \"$0\" \"$@\"; }}\n{script}"));
        command.arg(binary("windlass")).envs(self.env.iter().cloned());
        command
    }

    /// Runs a command whose standard output is a pipe that nobody reads.
    #[track_caller]
    pub fn unread(&self, line: &str) -> Output {
        let (_, writer) = io::pipe().expect("a pipe");
        // A `Process` has files as its outputs, so the pipe is handed over as standard input.
        let mut command = self.bash(&format!("windlass {line} >&0 </dev/null"));
        Process::spawn(&self.sandbox, command.stdin(writer)).finish()
    }

    /// Runs a command on a terminal. All that it showed there is given as standard output.
    #[track_caller]
    pub fn on_terminal(&self, line: &str) -> Output {
        self.shell(&format!(r#"WINDLASS="$0" script -qec '"$WINDLASS" {line}' /dev/null"#))
    }

    /// Applies a manifest, which must be accepted.
    #[track_caller]
    pub fn apply(&self, manifest: &str) -> Output {
        self.feed("apply -f -", manifest).succeeds()
    }

    /// `apply --wait`, whatever comes of it.
    #[track_caller]
    pub fn apply_and_wait(&self, manifest: &str) -> Output {
        self.feed("apply -f - --wait", manifest)
    }

    /// What a command prints with `-o json`. It must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run_with(line, &["-o", "json"]).succeeds().json()
    }

    /// The `items` of a command that lists.
    #[track_caller]
    pub fn items(&self, line: &str) -> Vec<Value> {
        serde_json::from_value(self.json(line)["items"].take()).expect("a list has items")
    }

    /// A resource, with the tasks of its last run.
    #[track_caller]
    pub fn describe(&self, name: &str) -> Status {
        Status(self.json(&format!("describe {name}")))
    }

    /// A resource's runs, oldest first.
    #[track_caller]
    pub fn runs(&self, name: &str) -> Vec<Value> {
        let mut runs = self.items(&format!("runs {name}"));
        runs.sort_by_key(|run| run["number"].as_u64());
        runs
    }

    /// Waits until `holds` is true of a resource.
    #[track_caller]
    pub fn until(&self, name: &str, holds: impl Fn(&Status) -> bool) -> Status {
        match poll(PATIENCE, || Some(self.describe(name)).filter(&holds)) {
            Some(status) => status,
            None => panic!("`{name}` never got there; it is {}", self.describe(name)),
        }
    }

    /// Waits until a task of a resource's last run is in `state`.
    #[track_caller]
    pub fn until_task(&self, name: &str, task: &str, state: &str) -> Status {
        self.until(name, |status| status.state_of(task) == state)
    }

    /// Waits until nothing is outstanding for a resource.
    #[track_caller]
    pub fn settled(&self, name: &str) -> Status {
        self.until(name, Status::is_settled)
    }
}
