//! Colours, and pipes that close.

use windlass_tests::{Cluster, resource};

use super::scripted;

const ESCAPE: &str = "\x1b[";

#[test]
fn colours_reach_only_a_terminal_and_not_even_that_under_no_color() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&scripted("app", r"printf '\033[35mloud\033[0m\n'; false")).fails();
    let cli = cluster.env("TERM", "xterm");
    for line in ["--help", "retry --help", "get --bad", "get absent", "describe app", "logs app"] {
        cli.on_terminal(line).says(ESCAPE);
        cli.env("NO_COLOR", "").on_terminal(line).says(ESCAPE);
        cli.env("NO_COLOR", "1").env("CLICOLOR_FORCE", "1").on_terminal(line).never_says(ESCAPE);
        cli.run(line).never_says(ESCAPE);
    }
    cli.on_terminal("logs app").says("\x1b[35mloud");
    assert_eq!(cli.run("logs app").lines(), ["loud"]);
}

#[test]
fn a_closed_pipe_ends_a_read_quietly_and_changes_no_work_and_no_verdict() {
    let cluster = Cluster::start();
    let two = scripted("a, labels: {k: v}", "echo hello") + &scripted("b, labels: {k: v}", "true");
    cluster.sandbox.write("two.yaml", two);
    cluster.sandbox.write("failing.yaml", scripted("failing", "false"));
    cluster.sandbox.write("invalid.yaml", resource("x", "{taks: []}"));
    cluster.sandbox.write("held.yaml", scripted("held", "pass-gate never"));
    for (line, code) in [
        ("diff -f two.yaml", 1),
        ("diff -f two.yaml -o json", 1),
        ("validate -f invalid.yaml -o json", 2),
        ("apply -f two.yaml --dry-run", 0),
        ("apply -f two.yaml --wait", 0),
        ("label -l k=v seen=yes", 0),
        ("apply -f held.yaml", 0),
        ("logs held -f", 0),
        ("get -w", 0),
        ("get", 0),
        ("describe a", 0),
        ("logs a", 0),
        ("runs a -o yaml", 0),
        ("runners", 0),
        ("audit", 0),
        ("token list", 0),
        ("context list", 0),
        ("import -f two.yaml", 0),
        ("schema", 0),
        ("completion bash", 0),
        ("--help", 0),
    ] {
        let output = cluster.unread(line).exits(code);
        assert_eq!(output.stderr, "", "{line}");
    }
    assert_eq!(cluster.items("get -l seen=yes --condition Ready").len(), 2);
    cluster.unread("apply -f failing.yaml --wait").fails();
    cluster.unread("run -f failing.yaml").fails();
    cluster.unread("token create ci --role viewer").fails().says("windlass token revoke ci --id");
    cluster.unread("delete -l k=v --wait").succeeds();
    assert!(cluster.items("get -l k=v").is_empty());

    cluster.shell("windlass get -w | grep -q held").succeeds();
}
