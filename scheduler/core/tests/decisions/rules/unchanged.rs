//! `rerun: onChange`.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

/// `build` reads `a` and gives `id`, and `app` reads that and `b`.
fn spec(a: u32, b: u32) -> String {
    let build =
        "{name: build, kind: Exec, artifacts: [out], spec: {command: 'build {{ params.a }}'}}";
    let app = "{name: app, kind: Exec, spec: {command: 'app {{ params.b }} {{ outputs.id }}'}}";
    resource("r", &format!("rerun: onChange, params: {{a: {a}, b: {b}}}, tasks: [{build}, {app}]"))
}

fn built(artifacts: &str) -> Ending {
    let Ending::Done { outputs, tainted, observation, inputs_digest, .. } =
        done(json!({"id": "x"}))
    else {
        unreachable!()
    };
    Ending::Done {
        outputs,
        tainted,
        observation,
        inputs_digest,
        artifacts: Some(Digest(artifacts.into())),
    }
}

fn deployed() -> Rig {
    let mut rig = Rig::new();
    rig.apply(&spec(1, 1));
    rig.end("build", built("first"));
    rig.finish("app");
    rig
}

#[test]
fn a_task_that_is_given_the_same_is_skipped_and_its_outputs_and_artifacts_stand() {
    let mut rig = deployed();
    rig.restart();
    rig.hello();
    let reason = rig.apply(&spec(1, 2)).reason;
    assert!(
        reason.contains("`app` runs, as its spec has changed")
            && reason.contains("unchanged: `build`"),
        "{reason}"
    );
    let app = rig.output("app", json!({}));
    assert_eq!(app.spec["command"], json!(["app", "2", "x"]));
    assert_eq!(app.workspace.unwrap().archives, [Digest("first".into())]);
    for (a, artifacts, then) in [(2, "first", ""), (3, "second", "app")] {
        rig.apply(&spec(a, 2));
        rig.end("build", built(artifacts));
        assert_eq!(rig.drain(), then);
    }
}

#[test]
fn a_failure_or_a_mark_runs_it_again() {
    let mut rig = deployed();
    rig.apply(&spec(1, 2));
    rig.end("app", failed(true));
    rig.apply(&spec(1, 1));
    assert_eq!(rig.drain(), "app");
    rig.ask(annotate("r", "windlass/retry", "1")).unwrap();
    assert_eq!(rig.busy(), "build");
}

#[test]
fn with_inputs_a_runner_says_whether_other_files_concern_it() {
    let task = "{name: app, kind: Exec, rerun: onChange, inputs: [db], spec: {command: a}}";
    let mut rig = Rig::with(&format!("source: {{git: {{url: 'file:///r'}}}}, tasks: [{task}]"));
    rig.fetch("r", Ok(snapshot("one", "c1")));
    let Ending::Done { outputs, tainted, artifacts, observation, .. } = done(json!({"id": "x"}))
    else {
        unreachable!()
    };
    let first = rig.end(
        "app",
        Ending::Done {
            outputs,
            tainted,
            artifacts,
            observation,
            inputs_digest: Some("same".into()),
        },
    );
    assert_eq!((first.inputs, first.unchanged_digest), (vec!["db".to_owned()], None));
    for commit in ["c2", "c3"] {
        rig.ask(Action::Sync(name("r"))).unwrap();
        rig.fetch("r", Ok(snapshot(commit, commit)));
        assert_eq!(rig.end("app", Ending::Unchanged).unchanged_digest.as_deref(), Some("same"));
        assert_eq!(
            (rig.ready().as_str(), &rig.get("r").outputs()["id"]),
            ("True AppliedSucceed", &json!("x"))
        );
    }
}
