//! What is particular to `DatabricksCluster`.

use std::time::Duration;

use windlass_tests::{Process, Sandbox, repository, until};

use super::{
    Kind, NO_WRITES, Rig,
    workspace::{CLIENT_ID, CLIENT_SECRET, TOKEN, Workspace},
};

fn rig() -> Rig {
    Rig::start(Kind::DatabricksCluster)
}

/// `etl`, with `fields` in place of its cluster's size.
fn with(rig: &Rig, fields: &str) -> String {
    rig.manifest("").replace("num_workers: 2", fields)
}

#[test]
fn the_official_sdk_passes_a_whole_lifecycle_against_the_stand_in() {
    let Some(python) = windlass_tests::python_with("databricks.sdk", "Databricks SDK") else {
        return;
    };
    let (sandbox, workspace) = (Sandbox::new(), Workspace::start());
    let mut command = sandbox.command(python);
    command.arg(repository().join("tests/e2e/lifecycle/sdk_lifecycle.py")).args([
        &workspace.server.url(),
        TOKEN,
        CLIENT_ID,
        CLIENT_SECRET,
    ]);
    Process::spawn(&sandbox, &mut command).finish().succeeds();
    let calls = ["create", "start", "resize", "edit", "delete", "start", "permanent-delete"];
    assert_eq!(workspace.writes(), calls);
}

#[test]
fn it_resizes_where_that_is_enough_and_edits_otherwise() {
    let rig = rig();
    rig.given("");
    for (fields, writes) in [
        ("num_workers: 4", &["resize"][..]),
        ("autoscale: {min_workers: 1, max_workers: 3}", &["resize"]),
        ("num_workers: 4", &["resize"]),
        ("num_workers: 5, spark_conf: {spark.speculation: true, a: 1}", &["edit"]),
        ("num_workers: 5, spark_conf: {spark.speculation: true}", &["edit"]),
        ("num_workers: 5, spark_conf: {spark.speculation: true}, node_type_id: m5.large", &[]),
    ] {
        rig.apply_and_wait(&with(&rig, fields)).succeeds();
        assert_eq!(rig.workspace.writes(), writes, "{fields}");
        assert_eq!(rig.workspace.states(), ["RUNNING"]);
        rig.feed("diff --live -f -", with(&rig, fields)).succeeds();
    }
    let cluster = rig.workspace.cluster();
    assert_eq!(cluster["spark_conf"].to_string(), r#"{"spark.speculation":"true"}"#);
    assert!(cluster["custom_tags"]["windlass-owner"].is_string());
}

#[test]
fn invalid_state_leads_to_another_read_and_costs_no_attempt() {
    let rig = rig();
    rig.given("");
    rig.workspace.refuse("resize", 400, "INVALID_STATE");
    rig.apply_and_wait(&rig.sized(3, "")).succeeds();
    let requests = rig.workspace.server.requests();
    let from_refusal = requests.iter().skip_while(|it| !it.target.ends_with("resize"));
    let methods: Vec<_> = from_refusal.take(3).map(|it| &it.method).collect();
    assert_eq!(methods, ["POST", "GET", "POST"]);
    assert_eq!(rig.workspace.writes(), ["resize", "resize"]);

    for _ in 0..3 {
        rig.workspace.refuse("resize", 400, "INVALID_STATE");
    }
    rig.apply_and_wait(&rig.sized(4, "")).succeeds();
    assert_eq!(rig.workspace.writes(), ["resize", "resize", "resize", "edit"]);
}

#[test]
fn retry_after_is_honoured() {
    let rig = rig();
    rig.workspace.refuse("list", 429, "REQUEST_LIMIT_EXCEEDED");
    rig.workspace.refuse("create", 429, "REQUEST_LIMIT_EXCEEDED");
    rig.deploy("").succeeds();
    let requests = rig.workspace.server.requests();
    for call in ["list", "create"] {
        let refused = requests.iter().position(|it| it.target.contains(call)).unwrap();
        let pause = requests[refused + 1].time - requests[refused].time;
        assert!(pause >= Duration::from_secs(2), "{call}: {pause:?}");
    }
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
}

#[test]
fn only_a_400_that_says_so_means_that_the_cluster_is_missing() {
    let rig = rig();
    rig.given("");
    for (status, code) in
        [(400, "INVALID_PARAMETER_VALUE"), (404, "ENDPOINT_NOT_FOUND"), (500, "INTERNAL_ERROR")]
    {
        rig.workspace.refuse("get", status, code);
        rig.run("trigger etl deploy --wait").fails().says(code);
    }
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    rig.workspace.state().clusters.remove();
    rig.run("sync etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), ["create"]);
}

#[test]
fn oauth_signs_in_again_when_its_token_ends_and_no_credential_shows() {
    let rig = rig();
    let signing_in = |secret: &str| {
        let credential = format!("clientId: {CLIENT_ID}, clientSecret: {secret}");
        rig.manifest("").replace("token: '{{ secrets.workspace.token }}'", &credential)
    };
    rig.apply_and_wait(&signing_in("wrong-secret")).fails().says("invalid_client");
    rig.workspace.state().clusters.frozen = true;
    let mut apply = rig.spawn_fed("apply -f - --wait", signing_in(CLIENT_SECRET));
    until("a launch", || rig.workspace.states() == ["PENDING"]);
    assert_eq!(rig.workspace.state().sign_ins, 1);
    rig.workspace.state().sessions.clear();
    rig.workspace.set("state_message", format!("{CLIENT_SECRET} session-token-2"));
    rig.workspace.state().clusters.frozen = false;
    apply.finish().succeeds();
    assert_eq!(rig.workspace.state().sign_ins, 2);
    for command in ["describe etl", "logs etl cluster"] {
        rig.run(command).says("*** ***").never_says(CLIENT_SECRET).never_says("session-token");
    }
}

#[test]
fn a_cluster_is_not_forgotten_by_naming_another_host() {
    let (rig, other) = (rig(), Workspace::start());
    rig.given("");
    let moved = rig.manifest("").replace(&rig.workspace.server.address(), &other.server.address());
    rig.apply_and_wait(&moved).fails().says("cannot move");
    assert_eq!(other.writes(), NO_WRITES);
    rig.given("");
    rig.run("delete etl --wait").succeeds();
    assert!(rig.workspace.states().is_empty());
}

#[test]
fn errors_during_a_launch_cost_no_attempt() {
    let rig = rig();
    rig.workspace.state().clusters.frozen = true;
    let mut apply = rig.spawn_fed("apply -f - --wait", rig.manifest(""));
    until("a launch", || rig.workspace.states() == ["PENDING"]);
    for status in [502, 500, 504] {
        rig.workspace.refuse("get", status, "RESTARTING");
    }
    rig.workspace.state().clusters.frozen = false;
    apply.finish().succeeds();
    rig.run("logs etl cluster").says("waiting for the cluster: Databricks answered `get` with 504");
    assert_eq!(rig.workspace.writes(), ["create"]);
}

#[test]
fn a_preview_tells_how_the_cluster_differs_and_writes_nothing() {
    let rig = rig();
    rig.feed("preview -f -", rig.manifest("")).fails().says("+ create the cluster");
    rig.given("");
    rig.feed("preview -f -", with(&rig, "num_workers: 4")).fails().says("~ update the cluster");
    assert_eq!(rig.workspace.writes(), NO_WRITES);
}
