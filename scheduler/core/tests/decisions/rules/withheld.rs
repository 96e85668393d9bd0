//! What `automatic: false` keeps from running, and what is then run by hand.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

fn manual(version: u32, tasks: &str) -> String {
    resource("r", &format!("automatic: false, params: {{v: {version}}}, tasks: [{tasks}]"))
}

/// Two tasks that read the version.
fn pair(version: u32) -> String {
    let task =
        |name| format!("{{name: {name}, kind: Exec, spec: {{command: 'x {{{{ params.v }}}}'}}}}");
    manual(version, &["a", "b"].map(task).join(", "))
}

fn deployed(manifest: &str) -> Rig {
    let mut rig = Rig::new();
    rig.apply(manifest);
    rig.drain();
    rig
}

#[test]
fn a_retry_keeps_no_result_of_a_task_that_last_ran_with_another_version() {
    for goes_back in [false, true] {
        let mut rig = deployed(&pair(1));
        rig.apply(&pair(2));
        if goes_back {
            rig.ask(trigger("r", "deploy", "")).unwrap();
            rig.drain();
            rig.apply(&pair(1));
        }
        rig.retry(Retry { from: Some("b".into()), ..Retry::default() });
        assert_eq!(rig.drain(), "a b");
    }
}

#[test]
fn a_task_that_is_left_out_of_a_deploy_by_hand_is_named() {
    let mut rig = deployed(&pair(1));
    rig.apply(&pair(2));
    rig.ask(trigger("r", "deploy", "")).unwrap();
    rig.finish("a");
    rig.end("b", failed(true));
    rig.retry(Retry { skip: vec!["b".into()], ..Retry::default() });
    assert!(rig.message().contains("--skip`: `b`"), "{}", rig.message());
}

#[test]
fn a_correction_carries_out_no_change_that_is_withheld() {
    let tasks = "{name: db, kind: Managed, spec: {create: c, observe: o, update: u}}, \
                 {name: app, kind: Exec, spec: {command: 'x {{ params.v }} {{ outputs.host }}'}}";
    let mut rig = Rig::new();
    rig.apply(&manual(1, tasks));
    rig.output("db", json!({"host": "old"}));
    rig.drain();
    rig.apply(&manual(2, tasks));
    rig.ask(Action::Sync(name("r"))).unwrap();
    rig.observe("db", &["gone"]);
    rig.output("db", json!({"host": "new"}));
    assert_eq!((&*rig.busy(), &*rig.ready()), ("", "False StaleOutput"));
    rig.ask(trigger("r", "deploy", "")).unwrap();
    rig.output("db", json!({"host": "new"}));
    assert_eq!((&*rig.drain(), &*rig.ready()), ("app", "True AppliedSucceed"));
}

#[test]
fn nothing_is_removed_until_the_change_has_run() {
    let mut rig =
        deployed(&manual(1, "{name: m, kind: Managed, spec: {create: c, observe: o, destroy: d}}"));
    rig.apply(&manual(1, "").replace("tasks:", "removed: {m: destroy}, tasks:"));
    assert_eq!(rig.busy(), "");
    rig.ask(trigger("r", "deploy", "")).unwrap();
    assert_eq!(rig.drain(), "m:destroy");
}

#[test]
fn a_drift_check_and_a_deletion_use_a_dependencys_token_of_today() {
    let login = |version| {
        let task = "{name: login, kind: Dummy, sensitive: [token]}";
        resource("login", &format!("params: {{v: {version}}}, tasks: [{task}]"))
    };
    let vm = "{name: vm, kind: Managed, spec: {env: {X: '{{ deps.login.outputs.token }}'}, create: c, \
              observe: o, update: u, destroy: d}}";
    let mut rig = Rig::new();
    rig.apply(&login(1));
    rig.output("login", json!({"token": "first"}));
    rig.apply(&manual(1, vm).replace("tasks:", "dependsOn: [login], tasks:"));
    rig.drain();
    rig.apply(&login(2));
    rig.output("login", json!({"token": "second"}));
    rig.ask(Action::Observe(name("r"))).unwrap();
    assert_eq!(rig.observe("vm", &[]).spec["env"]["X"], "second");
    rig.ask(Action::Delete { name: name("r"), etag: None, orphan: false }).unwrap();
    assert_eq!(rig.output("vm:destroy", json!({})).spec["env"]["X"], "second");
}

#[test]
fn a_file_that_goes_back_during_a_run_by_hand_is_said_not_to_have_run() {
    let mut rig = deployed(&pair(1));
    rig.apply(&pair(2));
    rig.ask(trigger("r", "deploy", "")).unwrap();
    rig.apply(&pair(1));
    rig.drain();
    assert!(rig.message().contains("a change has not run"));
    rig.ask(trigger("r", "deploy", "")).unwrap();
    rig.drain();
    assert!(!rig.message().contains("a change has not run"));
}

#[test]
fn a_retry_of_another_plan_does_not_pass_a_withheld_change_off_as_deployed() {
    let spec = |automatic: bool, size: u32, version: u32| {
        let parameters = "parameters: [{name: v}, {name: size, trigger: scale}]";
        let plans = "plans: {deploy: {tasks: [a]}, scale: {tasks: [b]}}";
        let settings = format!("automatic: {automatic}, params: {{v: {version}, size: {size}}}");
        resource("r", &format!("{parameters}, {settings}, {}, {plans}", tasks("a b")))
    };
    let mut rig = deployed(&spec(true, 1, 1));
    rig.apply(&spec(true, 2, 1));
    rig.end("b", failed(true));
    rig.apply(&spec(false, 2, 2));
    rig.retry(Retry::default());
    assert_eq!((&*rig.drain(), &*rig.ready()), ("b a", "True AppliedSucceed"));
}
