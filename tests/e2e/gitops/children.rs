//! `kind: Manifests`.

use std::fs;

use windlass_tests::{Cluster, resource, until};

use super::deploy;
use crate::git::Origin;

/// A child that records its name and `word` when it runs.
pub fn child(name: &str, word: &str) -> String {
    resource(
        name,
        &format!("{{tasks: [{{name: t, kind: Exec, spec: {{command: 'record {name}-{word}'}}}}]}}"),
    )
}

/// A cluster whose resource `platform` follows these files, and is Ready.
pub fn following(files: &[(&str, String)]) -> Option<(Cluster, Origin)> {
    let cluster = Cluster::start();
    let origin = Origin::create(&cluster.sandbox)?;
    files
        .iter()
        .for_each(|(name, text)| _ = cluster.sandbox.write(&format!("origin/{name}"), text));
    origin.commit("README", "first");
    cluster
        .run(&format!("follow {} --name platform --interval 1h --wait", origin.path()))
        .succeeds();
    cluster.trace.take();
    Some((cluster, origin))
}

fn names(cluster: &Cluster) -> String {
    let items = cluster.items("get -A");
    Vec::from_iter(items.iter().map(|it| it["metadata"]["name"].as_str().unwrap())).join(" ")
}

#[test]
fn a_commit_runs_only_the_child_whose_files_it_touches() {
    let own = |n| {
        resource(
            &format!("c{n}"),
            &format!("{{source: {{path: c{n}}}, tasks: [{{name: t, kind: Dummy}}]}}"),
        )
    };
    let mut files = vec![("all.yaml".to_owned(), (0..1000).map(own).collect::<String>())];
    files.extend((0..1000).map(|n| (format!("c{n}/file"), n.to_string())));
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.clone())).collect();
    let Some((cluster, origin)) = following(&files) else { return };

    origin.git("checkout -b edit");
    let commit = origin.commit("c7/file", "new");
    let preview = cluster.run("preview platform --ref edit").fails().says("2 resources would run");
    assert_eq!(preview.stderr.lines().count(), 2, "one fetch, and the parent's task");
    origin.git("checkout main");
    origin.git("merge edit");
    deploy(&cluster, &origin).succeeds();
    let again =
        cluster.items("get").into_iter().filter(|it| it["status"]["lastRun"]["number"] != 1);
    assert_eq!(Vec::from_iter(again.map(|it| it["metadata"]["name"].clone())), ["c7", "platform"]);
    cluster.run("describe c7").succeeds().says(&commit[..12]).says("default/platform");
    cluster.run("describe platform").succeeds().says(&format!("{commit} by test: change"));
}

#[test]
fn a_broken_child_fails_its_parent_and_blocks_neither_the_others_nor_its_fix() {
    let Some((cluster, origin)) =
        following(&[("a.yaml", child("a", "1")), ("b.yaml", child("b", "1"))])
    else {
        return;
    };
    origin.commit("a.yaml", &child("a", "2").replace("record a-2", "false"));
    deploy(&cluster, &origin).fails().says("default/a (TaskFailed)");
    let earlier = origin.commit("b.yaml", &child("b", "2"));
    deploy(&cluster, &origin).fails();
    origin.commit("a.yaml", &child("a", "3"));
    deploy(&cluster, &origin).succeeds();
    assert_eq!(cluster.trace.take(), ["b-2", "a-3"]);
    cluster.run(&format!("wait platform --commit {}", &earlier[..7])).succeeds();
    cluster.run("wait platform --commit 0123456 --timeout 1s").fails().says("timed out");
    cluster.run("wait a --commit 0123456").is_refused().says("no git source");
}

#[test]
fn nothing_is_pruned_on_missing_evidence_and_much_only_with_approval() {
    let others: String = ["b", "c", "d", "e"].map(|name| child(name, "1")).concat();
    let Some((cluster, origin)) =
        following(&[("a.yaml", child("a", "1")), ("more/rest.yaml", others)])
    else {
        return;
    };
    origin.commit("more/rest.yaml", "");
    deploy(&cluster, &origin).fails().says("more/rest.yaml` is empty");
    origin.commit("more/rest.yaml", "apiVersion: windlass/v1\nkind: [");
    deploy(&cluster, &origin).fails().says("more/rest.yaml:");
    assert_eq!(names(&cluster), "a b c d e platform");

    fs::remove_dir_all(cluster.sandbox.path("origin/more")).unwrap();
    // New children do not count.
    origin.commit("new.yaml", &(0..9).map(|n| child(&format!("n{n}"), "1")).collect::<String>());
    cluster.run("sync platform").succeeds();
    cluster.until("platform", |it| it.message().contains("4 of 5 children"));
    assert!(names(&cluster).starts_with("a b c d e n0"));
    // A later commit does not wait behind the question.
    origin.commit("a.yaml", &child("a", "2"));
    cluster.run("sync platform").succeeds();
    until("the child's run", || cluster.trace.count("a-2") == 1);
    cluster.until("platform", |it| it.message().contains("4 of 5 children"));
    cluster.run("approve platform").succeeds();
    deploy(&cluster, &origin).succeeds();
    assert!(names(&cluster).starts_with("a n0"));
}

#[test]
fn a_change_by_hand_is_drift_and_a_second_owner_is_refused() {
    let Some((cluster, origin)) =
        following(&[("a.yaml", child("a", "1")), ("b.yaml", child("b", "1"))])
    else {
        return;
    };
    cluster.apply_and_wait(&child("a", "edited")).succeeds();
    cluster.run("delete b --yes --wait").succeeds();
    cluster.until("platform", |it| it.condition("Drifted").0 == "True");
    cluster.run("sync platform --wait").succeeds();
    deploy(&cluster, &origin).succeeds();
    assert_eq!((cluster.trace.count("a-1"), cluster.trace.count("b-1")), (1, 1));
    cluster
        .run(&format!("follow {} --name second --wait", origin.path()))
        .fails()
        .says("belongs to default/platform");
}

#[test]
fn a_parent_writes_only_where_it_and_its_author_may() {
    let Some((cluster, origin)) = following(&[("a.yaml", child("a", "1"))]) else { return };
    origin.commit("b.yaml", &child("b", "1").replace("name: b", "name: b, namespace: prod"));
    deploy(&cluster, &origin).fails().says("prod");
    let wider = "{source: {files: {x: y}}, tasks: [{name: t, kind: Manifests, spec: {namespaces: [prod]}}]}";
    origin.commit("b.yaml", &resource("b", wider));
    deploy(&cluster, &origin).fails().says("prod");
    origin.commit(
        "b.yaml",
        &resource("b", "{source: {path: /etc}, tasks: [{name: t, kind: Dummy}]}"),
    );
    deploy(&cluster, &origin).fails().says("outside the source");
    assert_eq!(names(&cluster), "a platform");

    let token = cluster.run("token create team --role admin -n default").succeeds().stdout;
    let team = cluster.env("WINDLASS_TOKEN", token.trim());
    team.run(&format!("follow {} --name wide --namespaces prod", origin.path()))
        .is_refused()
        .says("prod");
}

#[test]
fn a_secret_in_the_files_is_stored_and_a_template_cannot_put_one_in_clear() {
    let secret = "{apiVersion: windlass/v1, kind: Secret, metadata: {name: db}, stringData: {password: tr0ub4dor}}";
    let Some((cluster, _)) =
        following(&[("a.yaml", child("a", "1")), ("secret.yaml", secret.into())])
    else {
        return;
    };
    cluster.run("secrets").succeeds().says("db");
    cluster.sandbox.write("source/b.yaml", child("b", "{{ vars.word | upper }}"));
    let spec = "{engine: jinja, vars: {word: '{{ secrets.db.password }}'}}";
    cluster.sandbox.write(
        "p.yaml",
        resource(
            "p",
            &format!(
                "{{source: {{path: source}}, tasks: [{{name: t, kind: Manifests, spec: {spec}}}]}}"
            ),
        ),
    );
    cluster
        .run("apply -f p.yaml --wait")
        .fails()
        .says("secret value in clear")
        .never_says("TR0UB4DOR");
}

#[test]
fn a_cycle_and_nesting_past_five_levels_are_refused() {
    let Some((cluster, origin)) = following(&[("a.yaml", child("a", "1"))]) else { return };
    origin.commit("b.yaml", &child("platform", "1"));
    deploy(&cluster, &origin).fails().says("its own child");
    let nest = |inner: String, level: u32| {
        let spec = serde_json::json!({"source": {"files": {"x.yaml": inner}}, "tasks": [{"name": "t", "kind": "Manifests"}]});
        resource(&format!("p{level}"), &spec.to_string())
    };
    origin.commit("b.yaml", &(1..=4).rev().fold(child("leaf", "1"), nest));
    deploy(&cluster, &origin).succeeds();
    origin.commit("b.yaml", &(1..=5).rev().fold(child("leaf", "1"), nest));
    deploy(&cluster, &origin).fails();
    cluster.run("describe p5").succeeds().says("5 levels");
}

#[test]
fn the_tasks_after_a_manifests_task_wait_for_its_children() {
    let cluster = Cluster::start();
    let gated =
        "{tasks: [{name: ask, kind: Approval}, {name: t, kind: Exec, spec: {command: record a}}]}";
    cluster.sandbox.write("tree/a.yaml", resource("a", gated));
    cluster.sandbox.write("tree/b.yaml", child("b", "1"));
    let tasks = "[{name: a, kind: Manifests, spec: {path: a.yaml}}, {name: b, kind: Manifests, spec: {path: b.yaml}}, {name: c, kind: Exec, spec: {command: record last}}]";
    cluster
        .sandbox
        .write("p.yaml", resource("p", &format!("{{source: {{path: tree}}, tasks: {tasks}}}")));
    cluster.run("apply -f p.yaml").succeeds();
    until("the child to ask", || {
        cluster.run("describe p").stdout.contains("default/a (awaits approval)")
    });
    assert_eq!(names(&cluster), "a p");
    cluster.run("approve a").succeeds();
    cluster.run("wait p").succeeds();
    assert_eq!(cluster.trace.take(), ["a", "b-1", "last"]);
}
