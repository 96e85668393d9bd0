//! The API, from the real grpcurl alone.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Output, Process, tool};

/// Every message that a call printed.
fn messages(output: &Output) -> Vec<Value> {
    serde_json::Deserializer::from_str(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn grpcurl_lists_applies_watches_and_follows_logs() {
    let Some(grpcurl) = tool("grpcurl", "grpcurl") else {
        return;
    };
    let cluster = Cluster::start();
    let start = |flags: &[&str], verb: &str| {
        let mut command = cluster.sandbox.command(&grpcurl);
        command
            .arg("-plaintext")
            .args(flags)
            .arg(cluster.scheduler.address())
            .args(verb.split(' '));
        Process::spawn(&cluster.sandbox, &mut command)
    };
    let header = format!("authorization: Bearer {}", cluster.scheduler.admin_token());
    let call = |method: &str, request: Value| {
        start(&["-H", &header, "-d", &request.to_string()], &format!("windlass.v1.{method}"))
    };

    start(&[], "list").finish().succeeds().says("windlass.v1.Resources").says("windlass.v1.Runs");
    start(&[], "describe windlass.v1.ApplyRequest")
        .finish()
        .succeeds()
        .says("// Makes the call safe to repeat.");
    assert_eq!(start(&[], "grpc.health.v1.Health/Check").finish().json()["status"], "SERVING");
    start(&[], "windlass.v1.Resources/List").finish().says("Unauthenticated");

    let mut watch = call("Resources/Watch", json!({}));
    watch.wait_for("resumeToken");
    let script = r#"echo early; pass-gate go; echo late; echo '{"port": 80}' > "$WINDLASS_OUTPUT""#;
    let spec = json!({"tasks": [{"name": "talk", "kind": "Exec", "retry": {"attempts": 2}, "spec": {"script": script}}]});
    let resources = json!([{"metadata": {"name": "app", "labels": {"tier": "web"}}, "spec": spec}]);
    let applied =
        call("Resources/Apply", json!({"resources": resources})).finish().succeeds().json();
    assert_eq!(applied["results"][0]["action"], "ACTION_CREATED");

    let mut logs = call("Runs/Logs", json!({"name": "app", "follow": true}));
    let mut run = call("Runs/Watch", json!({"name": "app"}));
    logs.wait_for("early");
    run.wait_for("TASK_STATE_RUNNING");
    watch.wait_for("Progressing");
    cluster.sandbox.open("go");
    watch.wait_for("AppliedSucceed");
    let logs = messages(&logs.finish().succeeds());
    let lines: Vec<_> = logs.iter().filter_map(|it| it["lines"].as_array()).flatten().collect();
    assert_eq!(lines, ["early", "late"]);
    assert_eq!(messages(&run.finish().succeeds()).last().unwrap()["state"], "RUN_STATE_SUCCEEDED");

    let listed = call("Resources/List", json!({"selector": "tier=web", "condition": "Ready"}))
        .finish()
        .json();
    assert_eq!(listed["resources"][0]["spec"], spec);
    assert_eq!(listed["resources"][0]["status"]["outputs"], json!({"port": 80}));
    let runners = call("Runners/List", json!({})).finish().json();
    assert_eq!(runners["runners"].as_array().unwrap().len(), 2);

    let typo = "apiVersion: windlass/v1\nkind: Resource\nmetadata: {name: app}\nspec: {taks: []}";
    let refusal = call("Resources/Apply", json!({"manifest": typo})).finish();
    refusal.says("InvalidArgument").says("did you mean `tasks`").says("fieldViolations");
}
