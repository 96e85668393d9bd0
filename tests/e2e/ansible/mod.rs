//! `kind: Ansible`, with the real ansible-core.

mod inputs;
mod outcomes;
mod prompts;
mod ssh;

use std::{env, fs};

use serde_json::{Value, json};
use windlass_tests::{Cluster, RunnerSetup, Status, is_alive, repository, resource, tool};

/// A cluster whose runner finds Ansible, in a locale in which Ansible refuses to start.
fn start() -> Option<Cluster> {
    let program = tool("ansible-playbook", "Ansible")?;
    let path = format!("{}:{}", program.parent()?.display(), env::var("PATH").ok()?);
    let runner = RunnerSetup::named("a").env("PATH", &path);
    Some(Cluster::with(&[], [runner.env("LC_ALL", "C")]))
}

/// A playbook of one play, `Main`, for all hosts.
fn play(tasks: Value) -> String {
    json!([{"name": "Main", "hosts": "all", "gather_facts": false, "tasks": tasks}]).to_string()
}

/// A resource with `files`, whose task `play` runs `play.yml`, with `spec` and the fields in `task`.
fn playbook_with(name: &str, files: Value, spec: Value, mut task: Value) -> String {
    task["name"] = json!("play");
    task["kind"] = json!("Ansible");
    task["spec"] = spec;
    task["spec"]["playbook"] = json!("play.yml");
    let params = json!({"braces": "{{ 6*7 }}"});
    let spec = json!({"source": {"files": files}, "params": params, "tasks": [task]});
    resource(name, &spec.to_string())
}

fn playbook(name: &str, tasks: Value, spec: Value) -> String {
    playbook_with(name, json!({"play.yml": play(tasks)}), spec, json!({}))
}

fn secret(name: &str, keys: Value) -> String {
    let metadata = json!({"name": name});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys});
    format!("---\n{secret}\n")
}

/// The status of a resource once it has been applied and has become Ready.
#[track_caller]
fn succeeds(cluster: &Cluster, name: &str, manifest: &str) -> Status {
    cluster.apply_and_wait(manifest).succeeds();
    cluster.describe(name)
}

#[test]
fn the_example_upgrades_once_and_retries_only_its_posthook() {
    let Some(cluster) = start() else { return };
    let examples = repository().join("examples");
    let manifest = fs::read_to_string(examples.join("cluster-upgrade.yaml")).unwrap();
    let source = examples.join("cluster-upgrade");
    let manifest = manifest.replace("path: cluster-upgrade", &format!("path: {source:?}"));
    let folder = cluster.sandbox.path("cluster");
    let apply = format!("apply -f - --wait --param folder={}", folder.display());

    cluster.feed(&apply, &manifest).fails().says(
        "host `localhost` failed at task `Reach the ticket system`: the ticket system is down",
    );
    let status = cluster.describe("cluster-upgrade");
    assert_eq!(status.ready(), ("False", "PosthookFailed"));

    cluster.sandbox.write("cluster/tickets-up", "");
    let retry = manifest + "operation: {retryPosthook: upgradePosthook}\n";
    cluster.feed(&apply, retry).succeeds();
    let status = cluster.describe("cluster-upgrade");
    let ticket = "cluster-upgrade: upgraded node1, node2";
    assert_eq!(status.outputs()["ticket"], ticket);
    for node in ["cluster/node1", "cluster/node2"] {
        assert_eq!(cluster.sandbox.read(node), "drained\nupgraded to 4.16\n");
    }
}

#[test]
fn progress_names_the_play_the_task_and_the_host_and_a_cancel_leaves_no_worker() {
    let Some(cluster) = start() else { return };
    // Ansible's workers leave its process group, and this one ignores TERM too.
    let script = "trap '' TERM; echo $$ $PPID > $SANDBOX/pids; echo up >> $TRACE; exec sleep 600";
    let files = json!({"play.yml": play(json!([{"name": "Hang", "shell": script}]))});
    let task = json!({"gracePeriod": "1s"});
    cluster.apply(&playbook_with("app", files, json!({}), task));
    let progress = "play `Main`, task `Hang`: running on localhost";
    cluster.until("app", |status| status.task("play")["message"] == progress);
    cluster.run("describe app").says(progress);
    cluster.trace.wait_for("up");
    cluster.run("logs app play").says("TASK [Hang]");

    cluster.run("cancel app").succeeds();
    assert_eq!(cluster.settled("app").state_of("play"), "Cancelled");
    for pid in cluster.sandbox.read("pids").split_whitespace() {
        assert!(!is_alive(pid.parse().unwrap()), "{pid} is left");
    }
}

#[test]
fn a_runner_without_ansible_is_given_no_playbook() {
    let runner = RunnerSetup::named("bare").env("PATH", "/nonexistent");
    let cluster = Cluster::with(&[], [runner]);
    cluster.run("runners -o json").says("AWX").never_says("Ansible");
    cluster.apply(&playbook("app", json!([]), json!({})));
    cluster.until("app", |status| {
        let message = status.task("play")["message"].as_str();
        message.is_some_and(|it| it.contains("no runner") && it.contains("Ansible"))
    });
}
