//! How a playbook's end is judged, and what it gives back.

use serde_json::{Value, json};
use windlass_tests::ClosedPort;

use super::{play, playbook, playbook_with, secret, start, succeeds};

/// Each case is a playbook, a spec, and a part of the failure's message.
#[track_caller]
fn assert_fail(fatal: bool, cases: &[(String, Value, &str)]) {
    let Some(cluster) = start() else { return };
    for (index, (text, spec, cause)) in cases.iter().enumerate() {
        let name = format!("app{index}");
        let files = json!({"play.yml": text, "broken.yml": "all: [\n"});
        let manifest = playbook_with(&name, files, spec.clone(), json!({}));
        cluster.apply_and_wait(&manifest).fails();
        let status = cluster.describe(&name);
        let failure = &status.task("play")["failure"];
        let message = failure["message"].as_str().unwrap();
        assert!(message.contains(cause), "expected `{cause}` in {failure}");
        assert_eq!(failure["fatal"] == true, fatal, "{failure}");
    }
}

#[test]
fn a_playbook_that_would_do_nothing_fails_for_good() {
    let hello = play(json!([{"debug": {"msg": "hello"}}]));
    let for_web = hello.replace("\"all\"", "\"web\"");
    let gathering = hello.replace("\"gather_facts\":false", "\"gather_facts\":true");
    assert_fail(
        true,
        &[
            (for_web.clone(), json!({}), "host pattern"),
            (for_web, json!({"inventory": {"web": {}}}), "no host matched"),
            (hello.clone(), json!({"limit": "other"}), "other"),
            (gathering, json!({"job_tags": "typo"}), "the tags `typo`"),
            (
                hello.clone(),
                json!({"inventory": "hosts"}),
                "for a host of that name, write `[hosts]`",
            ),
            (hello, json!({"inventory": "broken.yml"}), "inventory"),
        ],
    );
}

#[test]
fn a_syntax_error_is_fatal_though_it_exits_as_an_unreachable_host_does() {
    let unknown = play(json!([{"no_such_module": {}}]));
    assert_fail(
        true,
        &[
            ("- hosts: [".into(), json!({}), "code 4: YAML parsing failed"),
            (unknown, json!({}), "no_such_module"),
        ],
    );
}

#[test]
fn a_failed_task_and_an_unreachable_host_are_named_and_may_be_retried() {
    let tolerated = json!({"name": "Tolerated", "fail": {}, "ignore_errors": true});
    let looping = json!({"name": "Check", "shell": "echo no {{ item }} >&2; test {{ item }} = a",
                         "loop": ["a", "b"]});
    let hidden = json!({"name": "Hidden", "fail": {"msg": "hunter2"}, "no_log": true});
    let closed = ClosedPort::reserve();
    assert_fail(
        false,
        &[
            (
                play(json!([{"block": [looping], "always": [tolerated]}])),
                json!({}),
                "host `localhost` failed at task `Check`: non-zero return code: no b",
            ),
            (play(json!([hidden])), json!({}), "`Hidden`: the output has been hidden"),
            (
                play(json!([{"name": "Greet", "raw": "true"}])),
                json!({"inventory": [closed.address()]}),
                "host `127.0.0.1` was unreachable at task `Greet`",
            ),
        ],
    );
}

#[test]
fn failures_that_are_ignored_or_rescued_are_none_and_the_ordinary_log_is_kept() {
    let Some(cluster) = start() else { return };
    let tasks = json!([
        {"fail": {}, "ignore_errors": true},
        {"block": [{"fail": {}}], "rescue": [{"debug": {"msg": "mended"}}]},
    ]);
    succeeds(&cluster, "app", &playbook("app", tasks, json!({})));
    let log = cluster.run("logs app play").never_says("WARNING");
    log.says("PLAY [Main]").says("mended").says("PLAY RECAP");
}

#[test]
fn set_stats_gives_outputs_and_those_under_no_log_are_sensitive() {
    let Some(cluster) = start() else { return };
    let tasks = json!([
        {"set_stats": {"data": {"count": 1, "list": ["a"], "map": {"on": true}, "key": "k3y-value"}}},
        {"set_stats": {"data": {"count": 2, "list": ["é"]}}},
        {"set_stats": {"data": {"own": 1}, "per_host": true}},
        {"set_stats": {"data": "{{ {'password': 'hunter2'} }}"}, "no_log": true},
        {"set_stats": {"data": {"tiny": 3, "flag": true}}, "no_log": true},
        {"debug": {"msg": "with k3y-value"}},
    ]);
    let (files, task) = (json!({"play.yml": play(tasks)}), json!({"sensitive": ["key"]}));
    let status = succeeds(&cluster, "app", &playbook_with("app", files, json!({}), task));
    let expected = json!({
        "count": 3, "list": ["a", "é"], "map": {"on": true}, "key": "***", "password": "***",
        "tiny": "***", "flag": "***",
    });
    assert_eq!(*status.outputs(), expected);
    cluster.run("logs app play").says("with ***");
}

/// A play for all hosts, and then the play `Web` for the group `web`.
fn two_plays() -> String {
    let play = |name, hosts| json!({"name": name, "hosts": hosts, "gather_facts": false, "tasks": [{"debug": {}}]});
    json!([play("Main", "all"), play("Web", "web")]).to_string()
}

#[test]
fn a_playbook_that_runs_but_not_as_meant_fails_for_good() {
    let always = play(json!([{"debug": {}, "tags": "always"}, {"debug": {}, "tags": "real"}]));
    let gathering = play(json!([{"debug": {}, "tags": "real"}]));
    let gathering = gathering.replace("\"gather_facts\":false", "\"gather_facts\":true");
    let no_web = json!({"db": {"hosts": {"d": null}}, "web": {}});
    assert_fail(
        true,
        &[
            (always.clone(), json!({"job_tags": "typo"}), "the tags `typo`"),
            (gathering, json!({"skip_tags": "real"}), "without the tags `real`"),
            (two_plays(), json!({"inventory": no_web, "limit": "d"}), "the play `Web`"),
            (always.clone(), json!({"inventory": "{{ none }}"}), "`inventory` is null, which"),
            (always, json!({"job_tags": "{{ '' }}"}), "`job_tags` is empty, which"),
        ],
    );
}

#[test]
fn a_play_may_have_no_host_through_the_limit_or_with_leave() {
    let Some(cluster) = start() else { return };
    let groups = json!({"db": {"hosts": {"d": null}}, "web": {"hosts": {"w": null}}});
    let leave = json!({"ANSIBLE_HOST_PATTERN_MISMATCH": "warning"});
    for (name, spec) in [
        ("limited", json!({"inventory": groups, "limit": "db", "job_tags": ""})),
        ("allowed", json!({"env": leave})),
    ] {
        let files = json!({"play.yml": two_plays()});
        succeeds(&cluster, name, &playbook_with(name, files, spec, json!({})));
    }
}

#[test]
fn a_failure_that_clear_host_errors_clears_is_none() {
    let Some(cluster) = start() else { return };
    let tasks =
        json!([{"fail": {}, "when": "inventory_hostname == 'a'"}, {"meta": "clear_host_errors"}]);
    succeeds(&cluster, "app", &playbook("app", tasks, json!({"inventory": ["a", "b"]})));
}

#[test]
fn a_missing_include_and_a_message_that_is_no_text_are_failures_of_their_tasks() {
    assert_fail(
        false,
        &[
            (play(json!([{"include_tasks": "nope.yml"}])), json!({}), "nope.yml"),
            (play(json!([{"fail": {"msg": {"on": true}}}])), json!({}), r#"{"on": true}"#),
        ],
    );
}

#[test]
fn a_failure_shows_neither_a_quoted_secret_nor_the_recap() {
    let Some(cluster) = start() else { return };
    let tasks = json!([
        {"debug": {"msg": "as {{ [pw] | string }} and {{ pw | to_json }}"}},
        {"shell": "false {{ pw | quote }}"},
    ]);
    let spec = json!({"extra_vars": {"pw": "{{ secrets.db.pw }}"}});
    let manifest = secret("db", json!({"pw": r#"hunter'2\x"y"#})) + &playbook("app", tasks, spec);
    cluster.apply_and_wait(&manifest).fails().never_says("hunter");
    cluster.run("logs app play").says("unreachable=0").never_says("hunter");
    assert!(!cluster.describe("app").message().contains("unreachable=0"));
}

#[test]
fn a_play_with_no_host_is_refused_before_an_earlier_play_changes_anything() {
    let Some(cluster) = start() else { return };
    let plays = json!([
        {"hosts": "all", "gather_facts": false, "tasks": [{"raw": "echo changed >> $TRACE"}]},
        {"name": "Second", "hosts": "wbe"},
    ]);
    let files = json!({"play.yml": plays.to_string()});
    let shown = cluster.apply_and_wait(&playbook_with("app", files, json!({}), json!({})));
    shown.fails().says("`Second`").says("wbe");
    assert_eq!(cluster.trace.count("changed"), 0);
}

#[test]
fn what_json_has_no_type_for_becomes_text() {
    let Some(cluster) = start() else { return };
    let text = "
- hosts: all
  gather_facts: false
  tasks:
    - set_stats:
        data:
          by_day: [{2024-02-29: {at: 2024-02-29 06:30:00}, 7: true}]
          odd: [.nan, -.inf, 36893488147419103232, !!binary aGk=, 1.5]
    - {fail: {msg: {2024-02-29: late}}, ignore_errors: true}";
    let manifest = playbook_with("app", json!({"play.yml": text}), json!({}), json!({}));
    let expected = json!({
        "by_day": [{"2024-02-29": {"at": "2024-02-29 06:30:00"}, "7": true}],
        "odd": ["nan", "-inf", "36893488147419103232", "hi", 1.5],
    });
    assert_eq!(*succeeds(&cluster, "app", &manifest).outputs(), expected);
    cluster.run("logs app play").never_says("Callback dispatch");
}
