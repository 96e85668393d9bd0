//! A module's own backend.

use std::sync::{Arc, Mutex};

use windlass_tests::{HttpServer, Response, resource, until};

use super::{faults::hold_up, made_by};

pub const BLOCK: &str = "\nterraform {\n  backend \"http\" {}\n}";

#[derive(Default)]
pub struct Remote {
    pub state: Option<Vec<u8>>,
    locked: bool,
    read_only: bool,
}

/// An `http` backend, and the `backendConfig` that names it.
pub fn serve() -> (HttpServer, Arc<Mutex<Remote>>, String) {
    let remote = Arc::new(Mutex::new(Remote::default()));
    let shared = remote.clone();
    let server = HttpServer::start(move |request| {
        let mut remote = shared.lock().unwrap();
        match (request.method.as_str(), &remote.state) {
            ("GET", Some(state)) => Response::status(200).body(state.clone()),
            ("GET", None) => Response::status(404),
            ("POST", _) if remote.read_only => Response::status(403),
            ("POST", _) => {
                remote.state = Some(request.body.clone());
                Response::status(200)
            }
            ("LOCK", _) if remote.locked => {
                Response::status(423).body(r#"{"ID": "17", "Who": "ops@laptop"}"#)
            }
            _ => Response::status(200),
        }
    });
    let url = server.url();
    let config = format!(
        "backendConfig: {{address: '{url}', lock_address: '{url}', unlock_address: '{url}'}}"
    );
    (server, remote, config)
}

#[test]
fn it_is_honoured_and_its_lock_is_reported_and_left_alone() {
    let rig = rig!();
    let (server, remote, config) = serve();
    rig.module(&(made_by("a", "record a", "") + BLOCK));
    remote.lock().unwrap().locked = true;
    rig.deploy(&config).fails().says("ops@laptop");
    let methods = || server.requests().into_iter().map(|it| it.method);
    assert_eq!(methods().filter(|it| it == "LOCK").count(), 2, "a lock may pass");
    assert!(methods().all(|it| it != "UNLOCK"));

    remote.lock().unwrap().locked = false;
    rig.run("retry app --wait").succeeds();
    assert!(remote.lock().unwrap().state.is_some());
    assert!(rig.roles().is_empty());
}

#[test]
fn a_change_of_backend_is_refused_until_the_state_has_moved() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    let module = made_by("a", "record a", "");
    rig.module(&(module.clone() + BLOCK));
    rig.deploy(&config).succeeds();
    rig.module(&module);
    rig.deploy("").fails().says("the backend has changed").says("state push");
    let state = remote.lock().unwrap().state.clone().unwrap();
    rig.feed("state push app - --task infra", state).succeeds();
    rig.run("retry app --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
}

#[test]
fn a_state_that_it_refuses_is_rescued_and_nothing_is_retried() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    rig.module(&(made_by("a", "record a", "") + BLOCK));
    remote.lock().unwrap().read_only = true;
    rig.apply(&rig.manifest(&config, ""));
    rig.until_task("app", "infra", "Lost");
    rig.run("describe app").says("side version 1");

    let state = rig.run("state pull app --version 1").succeeds().stdout.clone();
    *remote.lock().unwrap() = Remote { state: Some(state.into()), ..Remote::default() };
    rig.run("state choose app --main").succeeds();
    rig.run("retry app --abandon --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
}

#[test]
fn any_setting_may_be_a_move_but_the_same_resources_pass() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    let with = |user: &str| config.replace('}', &format!(", username: {user}, password: word}}"));
    rig.module(&(made_by("a", "record a", "") + BLOCK));
    rig.deploy(&with("one")).succeeds();
    rig.deploy(&with("two")).succeeds();
    remote.lock().unwrap().state = None;
    rig.deploy(&with("three")).fails().says("the backend has changed");
    assert_eq!(rig.trace.lines(), ["a"]);
}

#[test]
fn a_state_that_has_vanished_stops_applies_and_deletions() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    rig.module(&(made_by("a", "record a", "") + BLOCK));
    rig.deploy(&config).succeeds();
    let state = remote.lock().unwrap().state.take();
    for line in ["annotate app windlass/retry=1 --wait", "delete app --wait"] {
        rig.run(line).fails().says("is gone from").says("--orphan");
    }
    remote.lock().unwrap().state = state;
    rig.run("retry app").succeeds();
    until("the resource to go", || rig.items("get").is_empty());
    assert_eq!(rig.trace.lines(), ["a"]);
}

#[test]
fn it_must_hold_what_an_orphaned_state_in_the_scheduler_holds() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    let module = made_by("a", "record a", "");
    rig.module(&module);
    rig.deploy("").succeeds();
    rig.run("delete app --orphan --wait").succeeds();
    rig.module(&(module + BLOCK));
    rig.deploy(&config).fails().says("the scheduler keeps a state");
    remote.lock().unwrap().state = Some(rig.state().to_string().into());
    rig.run("retry app --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
}

#[test]
fn the_state_of_a_cancelled_apply_can_move() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    hold_up(&rig, &rig.manifest("", ""));
    rig.run("cancel app").succeeds();
    rig.until_task("app", "infra", "Cancelled");
    rig.sandbox.open("b");
    remote.lock().unwrap().state = Some(rig.state().to_string().into());
    rig.module(&(rig.sandbox.read("source/main.tf") + BLOCK));
    rig.deploy(&format!("approval: auto, {config}")).succeeds();
    assert_eq!(rig.trace.count("a"), 1);
}

#[test]
fn a_move_that_cannot_be_checked_says_so_and_has_a_way_through() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    let module =
        made_by("a", "record a", "") + &made_by("b", "record b; pass-gate b", "terraform_data.a");
    rig.module(&(module.clone() + BLOCK));
    rig.apply(&rig.manifest(&config, ""));
    rig.trace.wait_for("b");
    rig.run("cancel app").succeeds();
    rig.until_task("app", "infra", "Cancelled");
    rig.sandbox.open("b");
    let state = remote.lock().unwrap().state.clone().unwrap();
    rig.feed("state push app - --task infra", state).succeeds();
    rig.module(&module);
    rig.deploy("").fails().says("is not known").says("--orphan");
    rig.run("delete app --orphan --wait").succeeds();
    rig.deploy("approval: auto").succeeds();
    assert_eq!(rig.trace.count("a"), 1);
}

#[test]
fn a_rescued_state_can_move_to_another_backend() {
    let rig = rig!();
    let (_server, remote, config) = serve();
    let module = made_by("a", "record a", "");
    rig.module(&(module.clone() + BLOCK));
    remote.lock().unwrap().read_only = true;
    rig.apply(&rig.manifest(&config, ""));
    rig.until_task("app", "infra", "Lost");
    rig.run("cancel app --abandon").succeeds();
    rig.run("state choose app --version 1").succeeds();
    rig.module(&module);
    rig.deploy("").succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
}

#[test]
fn a_slow_one_holds_up_no_other_task() {
    let rig = rig!();
    let gate = Arc::new(Mutex::new(()));
    let (closed, shared) = (gate.lock().unwrap(), gate.clone());
    let (asked, was_asked) = std::sync::mpsc::channel();
    let server = HttpServer::start(move |_| {
        let _ = asked.send(());
        drop(shared.lock());
        Response::status(404)
    });
    rig.module(BLOCK);
    rig.apply(&rig.manifest(&format!("backendConfig: {{address: '{}'}}", server.url()), ""));
    until("the backend to be asked", || was_asked.try_recv().is_ok());
    rig.sandbox.write("other/main.tf", made_by("a", "record a", ""));
    let spec = "{source: {path: other}, tasks: [{name: infra, kind: Terraform}]}";
    let other = rig.apply_and_wait(&resource("other", spec));
    drop(closed);
    other.succeeds();
}

#[test]
fn a_state_that_another_resource_has_is_not_destroyed() {
    let rig = rig!();
    let (_server, _, config) = serve();
    let module = made_by("a", "record made", "").replace(
        "depends_on",
        "provisioner \"local-exec\" {\n when = destroy\n command = \"record destroyed\"\n}\ndepends_on",
    );
    rig.module(&(module + BLOCK));
    rig.deploy(&config).succeeds();
    let task = format!("{{name: unlike, kind: Terraform, spec: {{{config}}}}}");
    let copy = resource("copy", &format!("{{source: {{path: source}}, tasks: [{task}]}}"));
    rig.apply_and_wait(&copy).succeeds();

    rig.run("delete app --wait").fails().says("`unlike` of default/copy").says("--orphan");
    rig.run("delete app --orphan --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["made"]);
    rig.run("delete copy --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["made", "destroyed"]);
}

#[test]
fn the_halves_of_a_divided_state_are_destroyed_apart() {
    let rig = rig!();
    rig.module(&(made_by("a", "record a", "") + &made_by("b", "record b", "")));
    rig.deploy("").succeeds();
    let whole = rig.state();
    let manifest = |name| {
        let task = "{name: infra, kind: Terraform, spec: {}}";
        resource(name, &format!("{{source: {{path: source}}, tasks: [{task}]}}"))
    };
    for (name, index, kept) in [("app", 0, "a"), ("half", 1, "b")] {
        let mut half = whole.clone();
        half["resources"] = vec![whole["resources"][index].clone()].into();
        rig.feed(&format!("state push {name} - --task infra --force"), half.to_string()).succeeds();
        rig.module(&made_by(kept, "record again", ""));
        rig.apply_and_wait(&manifest(name)).succeeds();
    }
    rig.run("delete half --wait").succeeds();
    assert_eq!((rig.made(), rig.trace.count("again")), (vec!["a".to_owned()], 0));
}

#[test]
fn a_task_that_has_only_read_a_state_may_be_pointed_at_another() {
    let rig = rig!();
    let ((_first, theirs, wrong), (_second, _, right)) = (serve(), serve());
    rig.module(&(made_by("a", "record a", "") + BLOCK));
    rig.deploy(&wrong).succeeds();
    let before = theirs.lock().unwrap().state.clone();
    let copy = |config: &str| {
        let task = format!("{{name: infra, kind: Terraform, spec: {{{config}}}}}");
        resource("copy", &format!("{{source: {{path: source}}, tasks: [{task}]}}"))
    };
    rig.module(&(made_by("b", "record b", "") + BLOCK));
    rig.apply(&copy(&wrong));
    rig.until("copy", |status| status.task("infra")["approvalDigest"].is_string());
    rig.run("reject copy").succeeds();

    rig.apply_and_wait(&copy(&right)).succeeds();
    rig.run("delete copy --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["a", "b"]);
    assert_eq!(theirs.lock().unwrap().state, before);
}

#[test]
fn a_copy_with_a_new_lineage_is_known_also_after_it_has_changed_but_like_ids_make_no_copy() {
    let rig = rig!();
    let ((_first, original, config), (_second, copied, other)) = (serve(), serve());
    let module = made_by("a", "record a", "") + BLOCK;
    rig.module(&module);
    rig.deploy(&config).succeeds();
    let state = original.lock().unwrap().state.clone().unwrap();
    let mut state: serde_json::Value = serde_json::from_slice(&state).unwrap();
    // As `tofu state push` to an empty backend leaves it.
    state["lineage"] = "11111111-2222-3333-4444-555555555555".into();
    copied.lock().unwrap().state = Some(state.to_string().into());
    let manifest = |name, fields: &str| {
        let task = format!("{{name: infra, kind: Terraform, spec: {{{fields}}}}}");
        resource(name, &format!("{{source: {{path: source}}, tasks: [{task}]}}"))
    };
    rig.module(&(module + &made_by("b", "record b", "")));
    rig.apply_and_wait(&manifest("copy", &other)).succeeds();
    rig.run("delete app --wait").fails().says("`infra` of default/copy");

    // The id of a `local_file` is a digest of its content.
    rig.module(super::FILE);
    for name in ["dev", "prod"] {
        let folder = rig.sandbox.path(name);
        rig.apply_and_wait(&manifest(name, &format!("vars: {{sandbox: {folder:?}}}"))).succeeds();
    }
    rig.run("delete dev --wait").succeeds();
    assert_eq!(["dev/note", "prod/note"].map(|it| rig.sandbox.path(it).exists()), [false, true]);
}
