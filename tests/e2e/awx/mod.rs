//! `kind: AWX`, against a stand-in.

mod following;
mod launching;
mod once;
pub mod server;

use serde_json::{Value, json};
use windlass_tests::{Cluster, Process, RunnerSetup, Sandbox, repository, resource, tool};

use self::server::Awx;

/// A cluster with the runner `a` and a short lease, and an AWX whose Secret it holds.
fn start(config: Value) -> Option<(Cluster, Awx)> {
    let cluster = Cluster::with(&["--lease", "3s"], [RunnerSetup::named("a")]);
    let awx = Awx::start(&cluster.sandbox, &config)?;
    cluster.apply(&awx.secret());
    Some((cluster, awx))
}

/// A resource whose one task, `job`, has `spec` and the fields in `task`.
fn launch_with(name: &str, spec: Value, mut task: Value) -> String {
    task["name"] = json!("job");
    task["kind"] = json!("AWX");
    task["spec"] = spec;
    task["spec"]["towerAuthSecret"] = json!("tower");
    resource(name, &json!({"tasks": [task]}).to_string())
}

fn launch(name: &str, spec: Value) -> String {
    launch_with(name, spec, json!({}))
}

#[test]
fn the_official_client_launches_and_follows_jobs_on_the_stand_in() {
    let sandbox = Sandbox::new();
    let config = json!({"templates": [
        {"name": "Deploy", "ask": ["limit", "extra_vars"], "lines": ["one", "two"],
         "artifacts": {"port": 8080}},
        {"name": "Flow", "nodes": ["Deploy", "Deploy"]},
        {"name": "Sliced", "slices": 3},
    ]});
    let (Some(client), Some(awx)) = (tool("awx", "awxkit"), Awx::start(&sandbox, &config)) else {
        return;
    };
    let mut command = sandbox.command(client.canonicalize().unwrap().with_file_name("python3"));
    command.arg(repository().join("tests/e2e/awx/official_client.py")).arg(&awx.url);
    let shown = Process::spawn(&sandbox, &mut command).finish().succeeds();
    let shown = shown.says("one").says("two").says("artifact 8080");
    shown.says("Flow workflow_job 2").says("Sliced workflow_job 3");
    assert_eq!(awx.job(100)["limit"], "web1");
}
