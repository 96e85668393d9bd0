use std::{fs, future::pending, os::unix::fs::PermissionsExt};

use tempfile::{TempDir, tempdir};
use tokio::time::sleep;

use super::*;
use crate::Environment;

struct Rig {
    dir: TempDir,
    runner: RunnerId,
}

impl Rig {
    fn new() -> Self {
        Self { dir: tempdir().unwrap(), runner: job_marker().as_str().into() }
    }

    async fn spawn(&self, marker: &str, script: &str) -> Process {
        let policy = Environment::Minimal { pass: Vec::new() };
        let launch = Launch {
            folders: &[],
            program: "sh",
            arguments: vec!["-c".into(), script.into()],
            variables: base_variables(&policy, env::vars_os(), "token", &self.runner),
            dir: self.dir.path(),
            runner: &self.runner,
            marker,
        };
        Process::spawn(launch).await.unwrap()
    }

    /// Waits for a script to write a line to the file `name`.
    async fn line(&self, name: &str) -> String {
        loop {
            match fs::read_to_string(self.dir.path().join(name)) {
                Ok(text) if text.ends_with('\n') => return text.trim().into(),
                _ => sleep(Duration::from_millis(5)).await,
            }
        }
    }

    async fn lives(&self, name: &str) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.line(name).await));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    }
}

#[tokio::test]
async fn both_streams_arrive_in_order_and_stdin_is_empty() {
    let rig = Rig::new();
    let process = rig.spawn("a", "echo 1; echo 2 >&2; cat; printf 3; exit 7").await;
    let mut output = Captured::default();
    let exit = process.supervise(&mut output, pending(), pending()).await.unwrap();
    assert!(matches!(exit, Exit::Own(status) if describe(status) == "exited with code 7"));
    assert_eq!(output.text(), "1\n2\n3");
}

#[tokio::test]
async fn a_process_that_obeys_term_is_heard_out_and_needs_no_kill() {
    let rig = Rig::new();
    let script = "trap 'echo bye; exit 0' TERM; echo > ready; while :; do sleep 0.05; done";
    let (process, mut output) = (rig.spawn("a", script).await, Captured::default());
    let ready = async { drop(rig.line("ready").await) };
    assert!(matches!(process.supervise(&mut output, ready, pending()).await, Ok(Exit::Stopped)));
    assert!(output.text().ends_with("bye\n"));
}

#[tokio::test]
async fn kill_reaches_descendants_however_they_detach() {
    let rig = Rig::new();
    let script = r#"
        trap '' TERM
        stay='echo $$ > $0; exec sleep 60'
        (setsid sh -c "$stay" marked &)
        (env -i PATH="$PATH" sh -c "$stay" grouped &)
        env -i PATH="$PATH" setsid sh -c "$stay" child &
        exec sh -c "$stay" root"#;
    let names = ["marked", "grouped", "child", "root"];
    let process = rig.spawn("a", script).await;
    let ready = async {
        for name in names {
            assert!(rig.lives(name).await, "{name}");
        }
    };
    process.supervise(&mut Captured::default(), ready, async {}).await.unwrap();
    for name in names {
        assert!(!rig.lives(name).await, "{name}");
    }
}

#[tokio::test]
async fn a_daemon_outlives_its_task_and_can_go_on_writing() {
    let rig = Rig::new();
    let script = "(until [ -e go ]; do sleep 0.02; done; head -c 1000000 /dev/zero && echo > survived) & echo up";
    let (process, mut output) = (rig.spawn("a", script).await, Captured::default());
    let exit = process.supervise(&mut output, pending(), pending()).await.unwrap();
    fs::write(rig.dir.path().join("go"), "").unwrap();
    rig.line("survived").await;
    assert!(matches!(exit, Exit::Own(status) if status.success()));
    assert_eq!(output.text(), "up\n");
}

#[tokio::test]
async fn only_the_marked_family_of_this_runner_is_killed() {
    let (rig, other) = (Rig::new(), Rig::new());
    let stay = |name: &str| format!("echo $$ > {name}; exec sleep 60");
    let _left_over = rig.spawn("a", &stay("left")).await;
    let sibling = rig.spawn("b", &stay("sibling")).await;
    let stranger = other.spawn("a", &stay("stranger")).await;
    assert!(rig.lives("left").await && rig.lives("sibling").await && other.lives("stranger").await);

    // As if the journal named a process whose pid has been given out again.
    let reused = sibling.root.clone().started_earlier();
    ProcessTree::new(&rig.runner, [reused], |marker| marker == "a").kill().await;
    let alive =
        [rig.lives("left").await, rig.lives("sibling").await, other.lives("stranger").await];
    for process in [sibling, stranger] {
        process.supervise(&mut Captured::default(), async {}, async {}).await.unwrap();
    }
    assert_eq!(alive, [false, true, true]);
}

#[tokio::test]
async fn a_script_that_the_system_will_not_run_is_told_what_it_lacks() {
    let rig = Rig::new();
    let path = rig.dir.path().join("x.sh");
    for (text, mode, cause) in [
        ("#!/bin/sh\r\ntrue\r\n", 0o755, "CRLF"),
        ("\u{feff}#!/bin/sh\ntrue\n", 0o755, "byte order mark"),
        ("#!/no/such/shell -e\n", 0o755, "`/no/such/shell`"),
        ("true\n", 0o755, "no `#!` line"),
        ("#!/bin/sh\ntrue\n", 0o644, "chmod +x"),
    ] {
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        let launch = Launch {
            folders: &[],
            program: "./x.sh",
            arguments: Vec::new(),
            variables: Variables::new(),
            dir: rig.dir.path(),
            runner: &rig.runner,
            marker: "a",
        };
        let error = Process::spawn(launch).await.err().unwrap();
        assert!(!error.is_transient() && error.to_string().contains(cause), "{error}");
    }
}
