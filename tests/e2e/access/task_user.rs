//! A runner that is root, and runs tasks as another user.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, chown},
};

use nix::unistd::Uid;
use windlass_tests::{Cluster, Process, Runner, RunnerSetup, binary, resource, tool};

const USER: &str = "54321:54322";

fn chmod(cluster: &Cluster, path: &str, mode: u32) {
    fs::set_permissions(cluster.sandbox.path(path), Permissions::from_mode(mode)).unwrap();
}

fn setup() -> RunnerSetup {
    RunnerSetup::named("a").flags(&["--task-user", USER]).env("PRIVATE", "runner-only")
}

fn refusal(cluster: &Cluster) -> windlass_tests::Output {
    Runner::start(&cluster.sandbox, &cluster.scheduler.url(), setup()).finish().fails()
}

/// A cluster in which only their own modes keep the runner's token and files from others. Without
/// root there is none, and the runner must say so.
fn cluster() -> Option<Cluster> {
    let cluster = Cluster::with(&[], []);
    if !Uid::effective().is_root() {
        refusal(&cluster).says("takes a runner that is root");
        windlass_tests::skip("root", "--task-user");
        return None;
    }
    for (path, mode) in [("", 0o755), ("scheduler", 0o755), ("trace", 0o666), ("tmp", 0o1777)] {
        chmod(&cluster, path, mode);
    }
    fs::create_dir_all(cluster.sandbox.path("runners")).unwrap();
    for path in ["bin", "gates", "runners"] {
        chmod(&cluster, path, 0o755);
    }
    Some(cluster)
}

#[test]
fn tasks_reach_neither_the_token_nor_the_runners_files_nor_its_environment() {
    let Some(mut cluster) = cluster() else {
        return;
    };
    chmod(&cluster, "scheduler/runner.token", 0o644);
    refusal(&cluster).says("can read").says("runner.token");
    chmod(&cluster, "scheduler/runner.token", 0o600);
    chmod(&cluster, "", 0o700);
    refusal(&cluster).says("cannot get into");
    chmod(&cluster, "", 0o777);
    refusal(&cluster).says("can write to");
    chmod(&cluster, "", 0o755);
    // Only root may run this one, so the next on the PATH is taken.
    cluster.sandbox.write_program("bin/sh", "#!/bin/false\n");
    chmod(&cluster, "bin/sh", 0o700);
    cluster.add_runner(setup());

    let spec = r#"
  source: {files: {given: text}}
  tasks:
    - name: look
      kind: Exec
      artifacts: [made]
      spec:
        script: |
          record $(id -u) $(id -G)
          echo more >> given; echo kept > made; touch "$HOME/mine"; echo key=value > "$WINDLASS_OUTPUT"
          for file in scheduler/runner.token runners/a/journal runners/a/journal.key runners/a/lock; do
            if cat "$SANDBOX/$file"; then record read "$file"; fi
          done
          if cat /proc/$PPID/environ || kill -0 $PPID || touch "$SANDBOX/runners/a/new"; then record reached; fi
    - {name: next, kind: Exec, spec: {script: record $(cat made)}}
  healthChecks:
    - {name: who, exec: [sh, -c, "test $(id -u) = 54321"], timeout: 20s}"#;
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    assert_eq!(cluster.trace.lines(), ["54321 54322", "kept"]);
    assert_eq!(cluster.describe("app").outputs()["key"], "value");

    // The runner follows a task's link with the task's rights, and not with its own.
    cluster.sandbox.write("private", "key=runner-only\n");
    chmod(&cluster, "private", 0o600);
    let link = r#"{tasks: [{name: t, kind: Exec, spec: {script: 'ln -sf "$SANDBOX/private" "$WINDLASS_OUTPUT"'}}]}"#;
    cluster.apply_and_wait(&resource("link", link)).fails().says("Permission denied");

    let long = "{tasks: [{name: t, kind: Exec, spec: {script: 'record began; pass-gate never'}}]}";
    cluster.apply(&resource("long", long));
    cluster.until("long", |_| cluster.trace.lines().len() == 3);
    cluster.run("cancel long").succeeds();
    cluster.until_task("long", "t", "Cancelled");
    cluster.runner("a").restart();
    cluster.run("trigger app deploy --wait").succeeds();
    cluster.runner("a").terminate().succeeds().never_says("WARN");
}

#[test]
fn tasks_inherit_no_file_that_the_runner_was_started_with() {
    let Some(cluster) = cluster() else {
        return;
    };
    let start = r#"exec "$0" "$@" --token-file /dev/fd/7 7< scheduler/runner.token"#;
    let mut command = cluster.sandbox.command("sh");
    command.args(["-c", start]).arg(binary("windlass-runner"));
    command.args(["--scheduler", &cluster.scheduler.url(), "--data-dir", "runners/a"]);
    let _runner = Process::spawn(&cluster.sandbox, command.args(["--task-user", USER]));
    let spec = "{tasks: [{name: t, kind: Exec, spec: {command: test ! -L /proc/self/fd/7}}]}";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
}

#[test]
fn a_named_user_has_all_its_groups_and_they_count_for_the_token_too() {
    let (Some(mut cluster), Some(wrapper)) = (cluster(), tool("nss_wrapper.pl", "the task user"))
    else {
        return;
    };
    let sandbox = cluster.sandbox.clone();
    let users = sandbox.write("passwd", "deploy:x:54321:54322::/nonexistent:/bin/sh\n");
    let groups = sandbox.write("group", "crew:x:54323:deploy\nothers:x:54324:nobody\n");
    let accounts = [
        ("LD_PRELOAD", wrapper.with_file_name("../lib/libnss_wrapper.so")),
        ("NSS_WRAPPER_PASSWD", users),
        ("NSS_WRAPPER_GROUP", groups),
    ];
    let setup = || {
        let setup = RunnerSetup::named("a").flags(&["--task-user", "deploy"]);
        accounts.iter().fold(setup, |setup, (name, path)| setup.env(name, path.to_str().unwrap()))
    };
    sandbox.write("shared", "the crew's");
    for path in ["shared", "scheduler/runner.token"] {
        chown(sandbox.path(path), None, Some(54323)).unwrap();
        chmod(&cluster, path, 0o640);
    }
    Runner::start(&sandbox, &cluster.scheduler.url(), setup()).finish().fails().says("can read");
    chmod(&cluster, "scheduler/runner.token", 0o600);
    cluster.add_runner(setup());

    let script = r#"record $USER $(id -u) $(id -ru) $(id -G) $(cat "$SANDBOX/shared")"#;
    let spec = format!("{{tasks: [{{name: t, kind: Exec, spec: {{script: '{script}'}}}}]}}");
    cluster.apply_and_wait(&resource("app", &spec)).succeeds();
    assert_eq!(cluster.trace.lines(), ["deploy 54321 54321 54322 54323 the crew's"]);
}

#[test]
fn git_and_terraform_work_as_the_task_user() {
    let tools = tool("git", "the task user").zip(tool("tofu", "the task user"));
    let (Some(mut cluster), Some((git, tofu))) = (cluster(), tools) else {
        return;
    };
    let sandbox = cluster.sandbox.clone();
    // The checkout, where the tools are, may be closed to the user.
    fs::copy(tofu, sandbox.path("bin/tofu")).unwrap();
    chmod(&cluster, "bin/tofu", 0o755);
    let module = r#"resource "terraform_data" "it" {
  provisioner "local-exec" { command = "record $(id -u)" }
}"#;
    sandbox.write("origin/main.tf", module);
    let commit = "-c user.name=test -c user.email=test@example.com commit -m one";
    for line in ["init", "add .", commit] {
        let mut command = sandbox.command(&git);
        command.args(["-C", "origin"]).args(line.split(' '));
        Process::spawn(&sandbox, &mut command).finish().succeeds();
    }
    Process::spawn(&sandbox, sandbox.command("chown").args(["-R", USER, "origin"]))
        .finish()
        .succeeds();
    cluster.add_runner(setup());

    let source = format!("{{git: {{url: {}}}}}", sandbox.path("origin").display());
    let spec = format!("{{source: {source}, tasks: [{{name: t, kind: Terraform, spec: {{}}}}]}}");
    cluster.apply_and_wait(&resource("app", &spec)).succeeds();
    assert_eq!(cluster.trace.lines(), ["54321"]);
    cluster.run("state pull app").succeeds().says("terraform_data");
    assert!(sandbox.path("runners/a/states").is_dir());
    cluster.runner("a").terminate().succeeds().never_says("WARN");
}

#[test]
fn ansible_finds_its_private_files_as_the_task_user() {
    let (Some(mut cluster), Some(ansible)) = (cluster(), tool("ansible-playbook", "the task user"))
    else {
        return;
    };
    let sandbox = cluster.sandbox.clone();
    let about =
        Process::spawn(&sandbox, sandbox.command(ansible).arg("--version")).finish().succeeds();
    let python = about.stdout.lines().find(|line| line.contains("python version")).unwrap();
    let python = python.split_once(" (/").unwrap().1.strip_suffix(')').unwrap();
    let mut copy = sandbox.command(format!("/{python}"));
    copy.args(["-c", include_str!("copy_ansible.py")]).arg(sandbox.root());
    Process::spawn(&sandbox, &mut copy).finish().succeeds();
    cluster.add_runner(setup());
    let play =
        "[{hosts: localhost, gather_facts: false, tasks: [{shell: 'record {{ word }} $(id -u)'}]}]";
    cluster.sandbox.write("source/play.yml", play);
    let task = "{playbook: play.yml, extra_vars: {word: hello}, vaultPassword: vault}";
    cluster.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {password: hush}}",
    );
    let spec =
        format!("{{source: {{path: source}}, tasks: [{{name: t, kind: Ansible, spec: {task}}}]}}");
    cluster.apply_and_wait(&resource("app", &spec)).succeeds();
    assert_eq!(cluster.trace.lines(), ["hello 54321"]);
}
