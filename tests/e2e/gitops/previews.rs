//! `windlass preview`, and `diff` of a git source.

use std::os::unix::fs::symlink;

use serde_json::json;
use windlass_tests::{Cluster, resource, tool};

use super::outline;
use crate::git::Origin;

#[test]
fn a_preview_runs_nothing_waits_for_no_run_and_never_guesses_an_output() {
    let cluster = Cluster::start();
    let both = |command: &str| {
        let task =
            |command: &str| json!([{"name": "t", "kind": "Exec", "spec": {"command": command}}]);
        let reader = json!({"dependsOn": ["a"], "tasks": task("echo {{ deps.a.outputs.x | default('none') }}")});
        let secret = "---\n{apiVersion: windlass/v1, kind: Secret, metadata: {name: s}, stringData: {k: tr0ub4dor}}\n";
        resource("a", &json!({"tasks": task(command)}).to_string())
            + &resource("b", &reader.to_string())
            + secret
    };
    cluster.apply_and_wait(&both("true")).succeeds();
    cluster.feed("preview -f -", both("true")).succeeds().says("No changes");
    cluster.apply(&both("pass-gate slow"));
    cluster.until_task("a", "t", "Running");
    let shown = cluster.feed("preview -f -", both("record {{ secrets.s.k }}")).is_refused();
    let shown = shown.says("record ").never_says("tr0ub4dor").never_says("no changes");
    shown.says("will run; cannot be previewed until `deps.a.outputs.x` is known");
    assert!(cluster.trace.take().is_empty());
    assert_eq!(cluster.runs("a").len(), 2);
}

#[test]
fn terraform_is_planned_without_its_lock_and_a_pruned_resource_shows_what_it_destroys() {
    let Some(tofu) = tool("tofu", "previews") else { return };
    let mut cluster = Cluster::with(&[], []);
    symlink(tofu, cluster.sandbox.path("bin/tofu")).unwrap();
    cluster.add_runner(windlass_tests::RunnerSetup::named("a"));
    let module = |name: &str, input: &str| {
        let code = "variable \"v\" {}\nresource \"terraform_data\" \"x\" { input = var.v }\noutput \"v\" { value = var.v }";
        let tasks = json!([
            {"name": "tf", "kind": "Terraform", "spec": {"vars": {"v": input}}},
            {"name": "use", "kind": "Exec", "spec": {"command": "echo {{ outputs.v }}"}},
        ]);
        let spec = json!({"source": {"files": {"main.tf": code}}, "lifecycle": {"onDelete": "destroy"}, "tasks": tasks});
        resource(name, &spec.to_string())
            .replace(&format!("name: {name}"), &format!("name: {name}, labels: {{team: x}}"))
    };
    let secret = "---\n{apiVersion: windlass/v1, kind: Secret, metadata: {name: s}, stringData: {k: tr0ub4dor}}\n";
    cluster
        .apply_and_wait(&(module("a", "one") + &module("b", "{{ secrets.s.k }}") + secret))
        .succeeds();
    let states = cluster.items("state list");

    let shown = cluster.feed("preview -f - --prune -l team=x -o json", module("a", "two"));
    let shown = shown.fails().says("echo two").never_says("tr0ub4dor").json();
    let expected = [
        "default/a tf: Update terraform_data.x",
        "default/a use: WouldRun",
        "default/b tf: Delete terraform_data.x",
    ];
    assert_eq!(outline(&shown), expected);
    cluster.feed("preview -f -", module("b", "plain")).fails().never_says("tr0ub4dor");
    assert_eq!(cluster.items("state list"), states);
}

#[test]
fn diff_tells_of_a_new_commit_and_a_preview_of_a_branch_that_cannot_be_merged() {
    let cluster = Cluster::start();
    let Some(origin) = Origin::create(&cluster.sandbox) else { return };
    origin.commit("file", "one");
    let spec = json!({"source": {"git": {"url": origin.path()}}, "interval": "1h", "tasks": [{"name": "t", "kind": "Dummy"}]});
    let manifest = resource("a", &spec.to_string());
    cluster.apply_and_wait(&manifest).succeeds();
    cluster.feed("diff -f -", &manifest).succeeds();
    origin.git("checkout -b other");
    origin.commit("file", "three");
    origin.git("checkout main");
    let commit = origin.commit("file", "two");
    cluster.feed("diff -f -", &manifest).fails().says(&commit).says("would run");
    assert_eq!(cluster.runs("a").len(), 1);
    cluster.run("preview a --ref other").is_refused().says("they conflict");
    cluster.run("preview a --ref none").is_refused().says("no branch, tag or commit `none`");
    cluster
        .feed("diff -f -", manifest.replace("origin", "nowhere"))
        .is_refused()
        .says("cannot tell");
}
