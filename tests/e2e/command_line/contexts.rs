//! Which scheduler a command calls.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use windlass_tests::{Cli, Cluster, Sandbox, resource};

use super::scripted;

const FILE: &str = "home/.config/windlass/contexts.json";

fn names(cli: &Cli, line: &str) -> Vec<String> {
    let name = |it: &serde_json::Value| it["metadata"]["name"].as_str().unwrap().to_owned();
    cli.items(line).iter().map(name).collect()
}

#[test]
fn a_context_gives_its_address_token_and_namespace_and_lends_none_of_them() {
    let (prod, test) = (Cluster::start(), Cluster::with(&[], []));
    let cli = prod.sandbox.cli();
    let (prod_url, test_url) = (prod.scheduler.url(), test.scheduler.url());
    let add = format!("context add prod --server {prod_url} -n eu --token-stdin");
    cli.feed(&add, prod.scheduler.admin_token()).succeeds();
    prod.sandbox.write("test.token", format!("\u{feff}{}\r\n", test.scheduler.admin_token()));
    cli.run(&format!("context add test --server {test_url} --token-file test.token")).succeeds();
    cli.run("get").fails().says("found no scheduler");

    test.apply(&resource("trial", "{tasks: [{name: t, kind: Dummy}]}"));
    cli.run("context use prod").succeeds();
    cli.apply_and_wait(&scripted("shop, namespace: eu, labels: {a: b}", "true")).succeeds();
    assert_eq!(names(&cli, "get"), ["shop"]);
    assert_eq!(names(&cli, "--context test get"), ["trial"]);
    assert_eq!(names(&cli.env("WINDLASS_CONTEXT", "test"), "get"), ["trial"]);
    cli.shell("cd tmp && windlass get trial --context test").succeeds();
    let elsewhere = cli.env("WINDLASS_SERVER", &test_url);
    assert_eq!(names(&elsewhere.env("WINDLASS_TOKEN", "other"), "get --context prod"), ["shop"]);
    let shown = json!({"name": "prod", "servers": [prod_url], "namespace": "eu"});
    assert_eq!(cli.json("context show"), shown);
    cli.run("context list -o json").succeeds().never_says(&prod.scheduler.admin_token());

    elsewhere.run("get").is_refused().says("no token");
    cli.run(&format!("get --server {test_url}")).is_refused().says("no token");
    cli.run(&format!("get --context prod --server {test_url}")).is_refused().says("not both");
    elsewhere.env("WINDLASS_CONTEXT", "prod").run("get").is_refused().says("both set");
    cli.run_with("get --server", &[""]).is_refused().says("no address");
    cli.run_with("get --context", &[""]).is_refused();

    let failing = scripted("plain, namespace: default", "echo broken; false");
    let applied = cli.feed("apply -f - --wait", failing).fails();
    cli.run("context use test").succeeds();
    let logs = "windlass logs plain t -n default --context prod";
    applied.says(logs);
    cli.shell(logs).succeeds().says("broken");
}

#[test]
fn a_document_goes_to_its_own_namespace_or_else_the_flags_or_else_the_contexts() {
    let cluster = Cluster::start();
    let cli = cluster.sandbox.cli();
    let add = format!("context add prod --server {} -n eu --token-stdin", cluster.scheduler.url());
    cli.feed(&add, cluster.scheduler.admin_token()).succeeds();
    cli.run("context use prod").succeeds();
    cluster.sandbox.write("source/file", "uploaded");
    let task = "{name: t, kind: Exec, spec: {command: 'grep {{ secrets.s.word }} file'}}";
    let app = resource("app, labels: {a: b}", "{blueprint: {name: b, version: '1'}}");
    let shared = format!(
        "{app}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{word: up}}}}\n\
         ---\n{{apiVersion: windlass/v1, kind: Blueprint, metadata: {{name: b}},\n\
         spec: {{version: '1', source: {{path: source}}, tasks: [{task}]}}}}\n"
    );
    cluster.sandbox.write("shared.yaml", shared);
    let own = format!("{{source: {{path: source}}, tasks: [{task}]}}");
    cluster.sandbox.write("own.yaml", resource("own", &own));
    let all = || {
        let key = |it: &serde_json::Value| {
            ["namespace", "name"].map(|key| it["metadata"][key].as_str().unwrap()).join("/")
        };
        cli.items("get -A").iter().map(key).collect::<Vec<_>>().join(" ")
    };

    for flag in ["", "-n us"] {
        cli.run(&format!("diff -f shared.yaml -f own.yaml {flag}")).fails();
        cli.run(&format!("{flag} apply -f shared.yaml -f own.yaml --wait")).succeeds();
        cli.run(&format!("diff -f shared.yaml -f own.yaml {flag}")).succeeds();
    }
    assert_eq!(all(), "eu/app eu/own us/app us/own");
    cli.shell("windlass get -A -o json | windlass apply -f -").succeeds().says("us/app unchanged");

    let named = scripted("named, namespace: us, labels: {a: b}", "true");
    for command in ["apply", "diff"] {
        let refused = cli.feed(&format!("{command} -f - -n eu"), &named).is_refused();
        refused.says("<stdin>:").says("it is `us`, but -n says `eu`");
    }
    cli.feed("apply -f -", scripted("a", "true") + &scripted("a, namespace: eu", "true"))
        .is_refused()
        .says("duplicate");
    // A prune stays where the input is.
    cli.feed("apply -f - --wait --prune -l a=b", &named).succeeds();
    assert_eq!(all(), "eu/app eu/own us/named us/own");
    cli.feed("apply -f - --wait --prune -l a=b -A", &named).succeeds();
    assert_eq!(all(), "eu/own us/named us/own");
}

#[test]
fn with_a_current_context_and_a_dev_up_a_read_says_which_it_took_and_a_change_is_refused() {
    let prod = Cluster::with(&[], []);
    let cli = prod.sandbox.cli();
    let add = format!("context add prod --server {} --token-stdin", prod.scheduler.url());
    cli.feed(&add, prod.scheduler.admin_token()).succeeds();
    cli.run("context use prod").succeeds();
    let mut dev = cli.spawn("dev --listen 127.0.0.1:0 --no-ui");
    dev.wait_for("Listening on ");
    prod.sandbox.write("app.yaml", scripted("app", "true"));

    cli.run("apply -f app.yaml").is_refused().says("--context prod").says("--context local");
    cli.run("run -f app.yaml --context prod").is_refused().says("--context");
    cli.run("apply -f app.yaml --context local").succeeds();
    assert!(names(&cli, "get").is_empty());
    cli.run("get").succeeds().says("Reading from the context prod");
    cli.run("get --context prod").succeeds().never_says("Reading from");
    for change in ["delete app --yes", "retry app", "token revoke x", "state choose app --main"] {
        cli.run(change).is_refused().says("--context local");
    }
    cli.run("context use local").succeeds();
    assert_eq!(names(&cli, "get"), ["app"]);
    dev.terminate().succeeds();
    cli.run("get").fails().says("found no scheduler");
}

#[test]
fn the_file_of_contexts_is_private_and_no_mistake_or_race_loses_one() {
    let sandbox = Sandbox::new();
    let cli = sandbox.cli();
    let add = |name: &str| format!("context add {name} --server 127.0.0.1:1");
    for mut adding in ["a", "b", "c", "d"].map(|name| cli.spawn(&add(name))) {
        adding.finish().succeeds();
    }
    cli.run("context use b").succeeds();
    let before = sandbox.read(FILE);
    assert_eq!(fs::metadata(sandbox.path(FILE)).unwrap().permissions().mode() & 0o777, 0o600);
    for (line, cause) in [
        (add("a"), "--replace"),
        (add("local"), "windlass dev"),
        (add("e --token-file absent.token"), "absent.token"),
        (add("e --token-stdin"), "empty"),
        ("context add e".into(), "--server"),
        ("context add e --server ftp://127.0.0.1:1".into(), "ftp://"),
        ("context use e".into(), "a, b, c, d"),
        ("context remove e".into(), "no context `e`"),
        ("get --context e".into(), "no context `e`"),
    ] {
        cli.run(&line).is_refused().says(cause);
    }
    assert_eq!(sandbox.read(FILE), before);

    cli.run(&add("a -n eu --replace")).succeeds();
    cli.run("context remove b").succeeds();
    let listed = cli.items("context list");
    let listed = listed.iter().map(|it| json!([it["name"], it["current"], it["namespace"]]));
    let expected = json!([
        ["local", true, "default"],
        ["a", false, "eu"],
        ["c", false, "default"],
        ["d", false, "default"],
    ]);
    assert_eq!(listed.collect::<serde_json::Value>(), expected);
    assert_eq!(cli.env("XDG_CONFIG_HOME", sandbox.path("other")).items("context list").len(), 1);

    for (text, cause) in [(r#"{"version": 2}"#, "newer windlass"), ("{\n", "contexts.json:2:")] {
        sandbox.write(FILE, text);
        cli.run("get").is_refused().says(cause);
        cli.run(&add("e")).is_refused().says(cause);
        assert_eq!(sandbox.read(FILE), text);
    }
}
