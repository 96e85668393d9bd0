//! An input of very many documents, which the command line first sends without parsing it.

use windlass_tests::{Cluster, resource};

use super::{FINE, assert_refused};

fn many() -> String {
    (0..150).map(|n| resource(&format!("r{n}"), FINE)).collect()
}

#[test]
fn the_wait_covers_every_resource() {
    let cluster = Cluster::start();
    let failing =
        "{tasks: [{name: t, kind: Exec, spec: {command: 'false'}, retry: {attempts: 1}}]}";
    cluster.feed("apply -f - --wait", &(many() + &resource("bad", failing))).fails().says("bad");
    assert_eq!(cluster.items("get --condition Ready").len(), 150);
}

#[test]
fn an_edited_source_is_uploaded() {
    let cluster = Cluster::start();
    let spec =
        "{source: {path: files}, tasks: [{name: t, kind: Exec, spec: {command: 'sh run.sh'}}]}";
    cluster.sandbox.write("all.yaml", many() + &resource("app", spec));
    for version in ["one", "two"] {
        cluster.sandbox.write("files/run.sh", format!("record {version}"));
        cluster.run("apply -f all.yaml --wait").succeeds();
        assert_eq!(cluster.trace.take(), [version]);
    }
}

#[test]
fn a_mistake_or_another_namespace_is_refused_as_in_a_small_one() {
    let cluster = Cluster::with(&[], []);
    assert_refused(
        &cluster,
        &(many() + &resource("typo", "{taks: []}")),
        &["app.yaml:", "`tasks`"],
    );
    let stray = resource("stray", FINE).replace("name: stray", "name: stray, namespace: other");
    cluster.feed("apply -f - -n team", &(many() + &stray)).is_refused().says("-n says `team`");
    assert!(cluster.items("get -A").is_empty());
    cluster.feed("apply -f - -n team", many()).succeeds();
    assert_eq!(cluster.items("get -n team").len(), 150);
}
