//! Playbooks that ask a person.

use serde_json::{Value, json};

use super::{playbook_with, start, succeeds};

/// A play that records that it ran, and then `second`.
fn after_a_change(mut second: Value) -> String {
    let tasks = json!([{"raw": "echo changed >> $TRACE"}]);
    (second["hosts"], second["gather_facts"]) = (json!("all"), json!(false));
    json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}, second]).to_string()
}

#[test]
fn a_prompt_that_nothing_answers_is_refused_before_the_first_task() {
    let Some(cluster) = start() else { return };
    let pause =
        json!({"block": [{"name": "Confirm", "ansible.builtin.pause": {"prompt": "Sure?"}}]});
    for (name, second, config, cause) in [
        ("variable", json!({"vars_prompt": [{"name": "release"}]}), "", "prompts for `release`"),
        ("pause", json!({"tasks": [pause]}), "", "the task `Confirm`"),
        ("sudo", json!({}), "[privilege_escalation]\nbecome_ask_pass = yes", "become_password"),
    ] {
        let files = json!({"play.yml": after_a_change(second), "ansible.cfg": config});
        let manifest = playbook_with(name, files, json!({}), json!({}));
        cluster.apply_and_wait(&manifest).fails().says(cause);
        assert_eq!(cluster.describe(name).task("play")["failure"]["fatal"], true);
    }
    assert_eq!(cluster.trace.count("changed"), 0);
}

#[test]
fn a_pause_that_is_reached_on_a_condition_stops_the_playbook_in_spite_of_ignore_errors() {
    let Some(cluster) = start() else { return };
    let tasks = json!([
        {"pause": {"prompt": "Drop it?"}, "when": "1 > 0", "ignore_errors": true},
        {"raw": "echo dropped >> $TRACE"},
    ]);
    let files = json!({"play.yml": after_a_change(json!({"tasks": tasks}))});
    let shown = cluster.apply_and_wait(&playbook_with("app", files, json!({}), json!({})));
    shown.fails().says("nobody can answer").says("Drop it?");
    assert_eq!(cluster.trace.lines(), ["changed"]);
}

#[test]
fn prompts_that_are_answered_skipped_or_timed_stop_nothing() {
    let Some(cluster) = start() else { return };
    let second = json!({
        "vars_prompt": [{"name": "release"}, {"name": "zone", "default": "west"}],
        "tasks": [
            {"pause": {"prompt": "Sure?"}, "when": "release != 'v2'"},
            {"pause": {}, "tags": "manual"},
            {"pause": {"seconds": 1, "prompt": "Settling"}},
            {"set_stats": {"data": {"got": "{{ release }} {{ zone }}"}}},
        ],
    });
    let config = "[privilege_escalation]\nbecome_ask_pass = yes";
    let files = json!({"play.yml": after_a_change(second), "ansible.cfg": config});
    let answers = json!({"release": "v2", "ansible_become_password": "unused"});
    let spec = json!({"extra_vars": answers, "skip_tags": "manual"});
    let status = succeeds(&cluster, "app", &playbook_with("app", files, spec, json!({})));
    assert_eq!(status.outputs()["got"], "v2 west");
}
