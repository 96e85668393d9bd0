//! A module's own backend.

use std::sync::{Arc, Mutex};

use windlass_tests::{HttpServer, Response};

use super::made_by;

const BLOCK: &str = "\nterraform {\n  backend \"http\" {}\n}";

#[derive(Default)]
struct Remote {
    state: Option<Vec<u8>>,
    locked: bool,
    read_only: bool,
}

/// An `http` backend, and the `backendConfig` that names it.
fn serve() -> (HttpServer, Arc<Mutex<Remote>>, String) {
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
    assert_eq!(
        methods().filter(|it| it == "LOCK").count(),
        2,
        "a lock may pass"
    );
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
    rig.deploy("")
        .fails()
        .says("the backend has changed")
        .says("state push");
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

    let state = rig
        .run("state pull app --version 1")
        .succeeds()
        .stdout
        .clone();
    *remote.lock().unwrap() = Remote {
        state: Some(state.into()),
        ..Remote::default()
    };
    rig.run("state choose app --main").succeeds();
    rig.run("retry app --abandon --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
}
