//! Commits that move, rename or bring back a child. None may destroy what is still declared.

use serde_json::json;
use windlass_tests::{Cluster, resource};

use super::{
    children::{child, following},
    deploy,
};

/// A child that owns the file `thing`, and records when that is made and destroyed.
fn owner(name: &str) -> String {
    let spec = json!({
        "create": "record create; touch $SANDBOX/thing",
        "observe": "test -e $SANDBOX/thing && echo running || echo absent",
        "destroy": "record destroy; pass-gate destroy; rm $SANDBOX/thing",
    });
    let tasks = json!([{"name": "t", "kind": "Managed", "spec": spec}]);
    resource(name, &json!({"lifecycle": {"onDelete": "destroy"}, "tasks": tasks}).to_string())
}

/// A parent of the folder of its own name. It is slow to come to its files.
fn parent(name: &str) -> String {
    let tasks = json!([{"name": "pause", "kind": "Exec", "spec": {"command": "sleep 0.5"}}, {"name": "all", "kind": "Manifests"}]);
    resource(name, &json!({"source": {"path": name}, "tasks": tasks}).to_string())
}

fn owner_of(cluster: &Cluster, name: &str) -> String {
    cluster.json(&format!("get {name}"))["status"]["owner"].as_str().unwrap().to_owned()
}

#[test]
fn a_child_moves_between_any_two_parents_as_its_preview_says() {
    let files = [
        ("parents.yaml", parent("a") + &parent("b")),
        ("a/stay.yaml", child("a1", "1")),
        ("b/c.yaml", parent("c")),
        ("b/c/stay.yaml", child("c1", "1")),
        ("a/x.yaml", owner("x")),
    ];
    let Some((cluster, origin)) = following(&files) else { return };
    let mut from = "a";
    for (to, parent) in [("b/c", "c"), ("a", "a"), (".", "platform"), ("b", "b")] {
        origin.git("checkout -B move");
        origin.git(&format!("mv {from}/x.yaml {to}/x.yaml"));
        origin.git("commit -m move");
        cluster.run("preview platform --ref move").fails().never_says("DESTROYED");
        origin.git("checkout main");
        origin.git("merge move");
        deploy(&cluster, &origin).succeeds();
        assert_eq!(owner_of(&cluster, "x"), format!("default/{parent}"));
        assert!(cluster.trace.take().is_empty(), "{from} to {to}");
        from = to;
    }
    origin.git("checkout -B copy");
    origin.commit("a/x.yaml", &owner("x"));
    cluster.run("preview platform --ref copy").is_refused().says("belongs to default/b");
    origin.git("checkout main");
    origin.git("merge copy");
    deploy(&cluster, &origin).fails();
    assert_eq!(owner_of(&cluster, "x"), "default/b");
}

#[test]
fn a_child_moves_to_a_follower_in_another_namespace() {
    let in_default = owner("x").replace("name: x", "name: x, namespace: default");
    let files = [
        ("x.yaml", in_default),
        ("stay.yaml", child("a", "1")),
        (".team/stay.yaml", child("b", "1")),
    ];
    let Some((cluster, origin)) = following(&files) else { return };
    cluster
        .run(&format!(
            "follow {} -n team --path .team --namespaces default --interval 1h --wait",
            origin.path()
        ))
        .succeeds();
    origin.git("mv x.yaml .team/x.yaml");
    origin.git("commit -m move");
    deploy(&cluster, &origin).succeeds();
    assert_eq!(
        (owner_of(&cluster, "x"), cluster.trace.count("destroy")),
        ("team/origin".into(), 0)
    );
}

#[test]
fn a_rename_needs_its_previous_name_and_can_be_reverted() {
    let Some((cluster, origin)) = following(&[("x.yaml", owner("x"))]) else { return };
    origin.commit("x.yaml", &owner("y"));
    deploy(&cluster, &origin).fails().says("previousName: x");
    origin.commit("x.yaml", &owner("y").replace("name: y", "name: y, previousName: x"));
    deploy(&cluster, &origin).succeeds();
    origin.commit("x.yaml", &owner("x"));
    deploy(&cluster, &origin).succeeds();
    assert_eq!(owner_of(&cluster, "x"), "default/platform");
    assert!(cluster.trace.take().is_empty());
}

/// Has the parents fetch, and waits until `parent` asks about an object that `other` has too.
fn assert_asks(cluster: &Cluster, parent: &str, other: &str) {
    cluster.run("sync platform").succeeds();
    cluster.until(parent, |it| it.message().contains(&format!("default/{other} may have too")));
    assert_eq!(cluster.trace.count("destroy"), 0);
}

#[test]
fn a_rename_with_an_edit_destroys_nothing_unasked_and_nor_does_its_revert() {
    let Some((cluster, origin)) = following(&[("x.yaml", owner("x"))]) else { return };
    origin.commit("x.yaml", &owner("y").replace("record create;", "record create; true;"));
    assert_asks(&cluster, "platform", "y");
    origin.git("revert --no-edit HEAD");
    assert_asks(&cluster, "platform", "x");
    cluster.run("delete --orphan y --wait").succeeds();
    cluster.run("approve platform").succeeds();
    deploy(&cluster, &origin).succeeds();
    assert_eq!(cluster.trace.count("destroy"), 0);
}

#[test]
fn a_task_that_moves_to_another_child_or_parent_is_not_destroyed_unasked() {
    for (file, taker) in [("keep.yaml", "keep"), ("a/y.yaml", "y")] {
        let files = [
            ("x.yaml", owner("x")),
            ("keep.yaml", child("keep", "1")),
            ("a.yaml", parent("a")),
            ("a/stay.yaml", child("a1", "1")),
        ];
        let Some((cluster, origin)) = following(&files) else { return };
        origin.git("rm x.yaml");
        origin.commit(file, &owner(taker));
        assert_asks(&cluster, "platform", taker);
    }
}

#[test]
fn a_child_is_pruned_unasked_beside_others_of_like_tasks_that_have_their_own_objects() {
    let own = |name: &str| owner(name).replace("/thing", "/$WINDLASS_RESOURCE");
    let Some((cluster, origin)) = following(&[("x.yaml", own("x")), ("y.yaml", own("y"))]) else {
        return;
    };
    cluster.sandbox.open("destroy");
    origin.git("rm x.yaml");
    origin.commit("z.yaml", &own("z").replace("record create;", "record create; true;"));
    deploy(&cluster, &origin).succeeds();
    assert_eq!(cluster.trace.count("destroy"), 1);
}

#[test]
fn a_child_that_returns_during_its_deletion_holds_up_no_other_and_is_made_again() {
    let Some((cluster, origin)) = following(&[("x.yaml", owner("x")), ("a.yaml", child("a", "1"))])
    else {
        return;
    };
    origin.git("rm x.yaml");
    origin.git("commit -m remove");
    cluster.run("sync platform").succeeds();
    cluster.trace.wait_for("destroy");
    origin.git("revert HEAD --no-edit");
    origin.commit("a.yaml", &child("a", "2"));
    cluster.run("sync platform").succeeds();
    cluster.trace.wait_for("a-2");
    cluster.sandbox.open("destroy");
    deploy(&cluster, &origin).succeeds();
    assert_eq!(cluster.trace.take(), ["destroy", "a-2", "create"]);
}

#[test]
fn a_wait_for_a_commit_fails_if_that_has_not_run_or_cannot_be_fetched() {
    let by_hand = |word| child("a", word).replace("{tasks", "{automatic: false, tasks");
    let Some((cluster, origin)) =
        following(&[("a.yaml", child("a", "1")), ("b.yaml", child("b", "1"))])
    else {
        return;
    };
    origin.git("checkout -b less");
    origin.git("rm a.yaml");
    origin.commit("b.yaml", &child("b", "1").replace("{tasks", "{dependsOn: [a], tasks"));
    cluster
        .run("preview platform --ref less")
        .is_refused()
        .says("default/b would still depend on it");
    origin.git("checkout main");
    origin.commit("a.yaml", &by_hand("2"));
    deploy(&cluster, &origin).fails().says("default/a has a change that has not run");
    std::fs::rename(origin.path(), cluster.sandbox.path("elsewhere")).unwrap();
    cluster.run("sync platform").succeeds();
    cluster.run("wait platform --commit 0123456").fails().says("SourceFailed");
}
