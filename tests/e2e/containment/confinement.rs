//! What a task can reach of its runner and of other tasks, by each means of confinement.

use std::process::Command;

use windlass_tests::{Cluster, Process, RunnerSetup, resource, tool};

/// Leaves no room for another user namespace, as a container's policy does.
const NO_NAMESPACES: &str = r#"echo 0 > /proc/sys/user/max_user_namespaces; exec "$@""#;

/// A cluster whose one runner is started through `wrapper`.
fn start(wrapper: &[&str], flags: &[&str]) -> Option<(Cluster, Process)> {
    tool("unshare", "confinement")?;
    let cluster = Cluster::with(&[], []);
    let setup = RunnerSetup::named("a").flags(flags).env("PRIVATE", "runner-only");
    let direct = setup.command(&cluster.sandbox, &cluster.scheduler.url());
    let runner = Process::spawn(&cluster.sandbox, &mut through(&cluster, wrapper, &direct));
    cluster.wait_for_runner("a");
    Some((cluster, runner))
}

fn through(cluster: &Cluster, wrapper: &[&str], direct: &Command) -> Command {
    let mut command = cluster.sandbox.command("env");
    command.args(wrapper).arg(direct.get_program()).args(direct.get_args());
    command.envs(direct.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// Records each thing that it could read, of the runner or of the task `neighbour`.
const PRY: &str = r#"
pid=$(sed -n 's/^pid //p' "$TRACE") dir=$(sed -n 's/^dir //p' "$TRACE")
data=$SANDBOX/runners/a
umount -l "$data" "$SANDBOX/scheduler/runner.token" || true
unshare -Urm sh -c 'umount -l "$0"; cat "$0/journal.key"' "$data" > /dev/null && record read nested
for file in "$SANDBOX/scheduler/runner.token" "$SANDBOX/scheduler/admin.token" \
    "$SANDBOX/scheduler/secrets.key" "$data/journal.key" "$data/journal" ../../../../journal.key \
    "$dir/mine" "/proc/$pid/cwd/mine" "/proc/$pid/environ" "/proc/$PPID/environ" \
    "/proc/$PPID/root$data/journal.key"; do
  if cat "$file" > /dev/null; then record read "$file"; fi
done
if ls "$dir"; then record read listing; fi
echo kept > own; cat own "$SANDBOX/bin/record" > "$(mktemp)"; mkdir "$HOME/made"
"#;

/// How many things a task could read.
fn pry(cluster: &Cluster) -> usize {
    let waiting = "echo x > mine; record dir $PWD; record pid $$; record up; pass-gate done";
    let exec = |script: &str| {
        serde_json::json!({"tasks": [{"name": "t", "kind": "Exec", "spec": {"script": script}}]})
            .to_string()
    };
    cluster.apply(&resource("neighbour", &exec(waiting)));
    cluster.trace.wait_for("up");
    cluster.apply_and_wait(&resource("prying", &exec(PRY))).succeeds();
    cluster.sandbox.open("done");
    cluster.run("wait neighbour").succeeds();
    cluster.trace.take().iter().filter(|line| line.starts_with("read ")).count()
}

fn is_confined(wrapper: &[&str], by: &str) {
    let Some((cluster, runner)) = start(wrapper, &[]) else { return };
    assert!(runner.stderr().contains(by), "{}", runner.stderr());
    assert_eq!(pry(&cluster), 0);

    let check =
        r#"{healthChecks: [{name: c, exec: [sh, -c, '! cat "$SANDBOX/scheduler/runner.token"']}]}"#;
    cluster.apply_and_wait(&resource("check", check)).succeeds();

    // Nor does the runner follow a link on a task's behalf.
    cluster.sandbox.write("runners/a/planted", "key=runner-only\n");
    for (name, target) in [("file", "$SANDBOX/runners/a/planted"), ("proc", "/proc/self/status")] {
        let task = format!(
            r#"{{name: t, kind: Exec, spec: {{script: 'ln -sf "{target}" "$WINDLASS_OUTPUT"'}}}}"#
        );
        cluster
            .apply_and_wait(&resource(name, &format!("{{tasks: [{task}]}}")))
            .fails()
            .says("runner's own files");
    }
    let cluster_access = serde_json::json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"tokenFile": cluster.sandbox.path("scheduler/runner.token")}}],
    });
    let tasks = serde_json::json!({
        "artifact": {"kind": "Exec", "artifacts": ["up/planted"], "spec": {"command": "ln -s ../../../.. up"}},
        "kubeconfig": {"kind": "Apply", "spec": {"resources": ["a"], "kubeconfig": cluster_access.to_string()}},
    });
    for (name, mut task) in tasks.as_object().unwrap().clone() {
        (task["name"], task["retry"]) = ("t".into(), serde_json::json!({"attempts": 1}));
        let spec = format!("{{source: {{files: {{a: ''}}}}, tasks: [{task}]}}");
        cluster.apply_and_wait(&resource(&name, &spec)).fails().says("runner's own files");
    }
}

#[test]
fn by_default_a_task_reads_nothing_of_its_runner_or_of_another_task() {
    is_confined(&[], "namespaces");
}

#[test]
fn that_takes_no_root() {
    is_confined(&["unshare", "--map-user=4321", "--map-group=4321"], "namespaces");
}

#[test]
fn where_namespaces_are_forbidden_landlock_serves() {
    is_confined(&["unshare", "-Ur", "sh", "-c", NO_NAMESPACES, "sh"], "Landlock");
}

#[test]
fn an_unconfined_runner_says_so_and_its_tasks_read_it_all() {
    let Some((cluster, runner)) = start(&[], &["--unconfined"]) else { return };
    assert!(runner.stderr().contains("tasks are unconfined"));
    assert_eq!(pry(&cluster), 13);
}

#[test]
fn a_token_stays_hidden_when_it_is_renewed_or_its_folder_is_moved() {
    let Some((cluster, _runner)) = start(&[], &[]) else { return };
    std::fs::rename(cluster.sandbox.path("scheduler"), cluster.sandbox.path("moved")).unwrap();
    cluster.sandbox.write("scheduler/runner.token", "renewed");
    let script =
        r#"for it in scheduler moved; do cat "$SANDBOX/$it/runner.token" && record read; done"#;
    let spec =
        format!("{{tasks: [{{name: t, kind: Exec, spec: {{script: '{script}; record end'}}}}]}}");
    cluster.apply_and_wait(&resource("app", &spec)).succeeds();
    assert_eq!(cluster.trace.lines(), ["end"]);
}
