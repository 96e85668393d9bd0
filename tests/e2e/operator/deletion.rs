//! What the removal of an object, of the operator or of its CRDs comes to.

use serde_json::{Value, json};
use windlass_tests::until;

use super::{Rig, install, object, recording};

fn instance(name: &str) -> Value {
    object(name, json!({"blueprint": {"name": "site", "version": "1"}}))
}

#[test]
fn only_the_deletion_of_an_object_itself_destroys_anything() {
    let Some(mut rig) = Rig::start() else { return };
    let trace = rig.cluster.trace.clone();
    let plans = json!({"deploy": {"tasks": [recording("up", "up {{ resource.name }}")]}, "cleanup": {"tasks": [recording("down", "down {{ resource.name }}")]}});
    let metadata = json!({"name": "site-1", "annotations": {"windlass/name": "site"}});
    let blueprint = json!({"apiVersion": "k8s.windlass/v1", "kind": "Blueprint", "metadata": metadata, "spec": {"version": "1", "plans": plans}});
    let names = ["deleted", "guarded", "kept", "orphaned"];
    names.iter().for_each(|name| rig.kube.apply(&instance(name).to_string()));
    rig.until("kept", "ReferenceNotFound");
    rig.kube.apply(&blueprint.to_string());
    names.iter().for_each(|name| drop(rig.until(name, "AppliedSucceed")));
    assert_eq!(trace.take().len(), names.len());
    let delete = |rig: &Rig, object: &str| {
        drop(rig.kube.kubectl(&["delete", object, "--wait=false"]).succeeds())
    };
    let until_gone = |rig: &Rig, object: &str| until(object, || rig.kube.get(object).is_none());

    // An object that was never valid has no say over the resource of its name.
    rig.cluster
        .feed(
            "apply -f - -n team",
            object("native", json!({"tasks": [{"name": "a", "kind": "Dummy"}]})).to_string(),
        )
        .succeeds();
    rig.kube.apply(&object("native", json!({"task": []})).to_string());
    rig.until("native", "InvalidSpec");

    rig.operator.kill();
    rig.annotate("orphaned", "windlass/orphan=true");
    rig.kube.patch("wl/guarded", &json!({"spec": {"lifecycle": {"preventDestroy": true}}}));
    for name in ["deleted", "guarded", "native", "orphaned"] {
        delete(&rig, &format!("wl/{name}"));
    }
    rig.restart_operator();
    ["wl/deleted", "wl/native", "wl/orphaned"].iter().for_each(|it| until_gone(&rig, it));
    rig.until("guarded", "DeleteRefused");
    assert_eq!(trace.take(), ["down deleted"]);
    assert_eq!(rig.stored(), ["guarded", "kept", "native"]);
    rig.kube.patch(
        "wl/guarded",
        &json!({"spec": {"lifecycle": null, "lifecyle": {"onDelete": "orphan"}}}),
    );
    until("the typo to hold the deletion", || {
        rig.kube.get("wl/guarded").unwrap()["status"].to_string().contains("lifecyle")
    });
    assert_eq!(rig.stored(), ["guarded", "kept", "native"]);
    rig.kube.patch("wl/guarded", &json!({"spec": {"lifecyle": null}}));
    until_gone(&rig, "wl/guarded");
    assert_eq!(trace.take(), ["down guarded"]);

    for definition in ["crd/resources.k8s.windlass", "crd/blueprints.k8s.windlass"] {
        delete(&rig, definition);
        until_gone(&rig, definition);
    }
    assert_eq!(rig.stored(), ["kept", "native"]);
    install(&rig.kube);
    rig.restart_operator();
    rig.kube.apply(&format!("{blueprint}\n---\n{}", instance("kept")));
    assert_eq!(rig.until("kept", "AppliedSucceed")["status"]["lastRun"]["number"], 1);
    delete(&rig, "wlb/site-1");
    delete(&rig, "wl/kept");
    until_gone(&rig, "wlb/site-1");
    assert_eq!(trace.take(), ["down kept"]);
    assert_eq!(rig.cluster.items("blueprints"), [Value::Null; 0]);
}

#[test]
fn a_deletion_that_was_rejected_is_resumed_by_an_edit_and_not_by_a_restart() {
    let Some(mut rig) = Rig::start() else { return };
    let plans = json!({"deploy": {"tasks": [recording("up", "up")]}, "cleanup": {"tasks": [{"name": "ask", "kind": "Approval"}]}});
    rig.kube.apply(&object("db", json!({"plans": plans})).to_string());
    rig.until("db", "AppliedSucceed");
    rig.kube.kubectl(&["delete", "wl/db", "--wait=false"]).succeeds();
    let runs = |rig: &Rig| rig.cluster.items("runs db -n team").len();
    until("the deletion to ask", || {
        rig.kube.get("wl/db").unwrap()["status"]["approvals"][0].is_object()
    });
    rig.cluster.run("reject db -n team").succeeds();
    rig.until("db", "DeleteFailed");
    rig.restart_operator();
    rig.kube.apply(&object("later", json!({"tasks": [recording("up", "up")]})).to_string());
    rig.until("later", "AppliedSucceed");
    assert_eq!(runs(&rig), 2);
    rig.annotate("db", "windlass/retry=1");
    until("the deletion to resume", || runs(&rig) == 3);
}
