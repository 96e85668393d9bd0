//! Ready means that the declared spec is what last ran, and that all of it succeeded.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

const GIT: &str = "source: {git: {url: 'file:///r', ref: REF}}, interval: 20s";

fn ask_as(rig: &mut Rig, requester: &str, action: Action) {
    let command = Command { request: None, requester: requester.into(), action };
    rig.fleet.command(rig.now, command).unwrap();
    rig.decide();
}

#[test]
fn what_a_trigger_has_put_out_is_taken_back_with_the_file_and_a_backup_is_not() {
    let spec = |version, waits: &str| {
        let plans = "plans: {deploy: {tasks: [a]}, backup: {tasks: [b]}}";
        resource("r", &format!("params: {{v: {version}}}, {waits} {}, {plans}", tasks("a b")))
    };
    for (plan, ends_first, ran) in
        [("deploy", true, "a"), ("deploy", false, "a a"), ("backup", true, "")]
    {
        let mut rig = Rig::new();
        rig.apply(&spec(1, ""));
        rig.drain();
        rig.apply(&spec(2, "dependsOn: [missing],"));
        rig.ask(trigger("r", plan, "")).unwrap();
        if ends_first {
            rig.drain();
        }
        rig.apply(&spec(1, ""));
        assert_eq!((&*rig.drain(), &*rig.ready()), (ran, "True AppliedSucceed"));
        assert!(rig.apply(&spec(1, "")).plans.is_empty());
    }
}

#[test]
fn a_change_that_is_not_automatic_leaves_the_baseline_where_it_was() {
    let spec = |version, plan: &str| {
        let task = "{name: u, kind: Exec, spec: {command: 'u {{ run.previousParams.v }}'}}";
        let plans = format!("plans: {{deploy: {{}}, upgrade: {{tasks: [{task}]}}}}");
        resource("r", &format!("automatic: false, params: {{v: {version}}}, {plan} {plans}"))
    };
    let mut rig = Rig::new();
    rig.apply(&spec("one", ""));
    rig.apply(&spec("two", ""));
    assert!(rig.busy().is_empty() && rig.message().contains("has not run"));
    rig.apply(&spec("two", "plan: upgrade,"));
    assert_eq!(rig.output("u", json!({})).spec["command"][1], "one");
    rig.apply(&spec("two", ""));
    assert!(!rig.message().contains("has not run"));
}

#[test]
fn a_starting_point_passes_over_nothing_that_has_not_succeeded() {
    let step = "{name: s, strategy: parallel, tasks: [a, b]}";
    let plan = format!("{{phases: [{{name: p, steps: [{step}]}}], posthook: [h], finally: [f]}}");
    for (from, ran) in [("b", "a b h f"), ("finally", "a h f")] {
        let mut rig = Rig::with(&format!("{}, plans: {{deploy: {plan}}}", tasks("a b h f")));
        rig.end("a", failed(true));
        rig.drain();
        rig.retry(Retry { from: Some(from.into()), ..Retry::default() });
        assert_eq!(rig.drain(), ran);
    }
}

#[test]
fn a_task_that_was_left_out_is_named_until_it_has_run() {
    let spec = |version, size| {
        let parameters = "parameters: [{name: v}, {name: size, trigger: resize}]";
        let plans = "plans: {deploy: {tasks: [a]}, resize: {tasks: [b]}}";
        let params = format!("params: {{v: {version}, size: {size}}}");
        resource("r", &format!("{parameters}, {params}, {}, {plans}", tasks("a b")))
    };
    let mut rig = Rig::new();
    rig.apply(&spec(1, 1));
    rig.end("a", failed(true));
    rig.retry(Retry { skip: vec!["a".into()], ..Retry::default() });
    for (version, size, is_named) in [(1, 1, true), (1, 2, true), (2, 2, false)] {
        rig.apply(&spec(version, size));
        rig.drain();
        assert_eq!(rig.message().contains("--skip`: `a`"), is_named, "{}", rig.message());
    }
}

fn managed(name: &str, reads: &str) -> String {
    let scripts = "create: c, observe: o, update: u, destroy: d";
    format!("{{name: {name}, kind: Managed, spec: {{env: {{X: '{reads}'}}, {scripts}}}}}")
}

/// A rig in which a correction has given `db` another host, which `app` and `seed` read.
fn corrected() -> Rig {
    let (db, app) = (managed("db", "x"), managed("app", "{{ outputs.host }}"));
    let seed = "{name: seed, kind: Exec, spec: {command: 's {{ tasks.db.outputs.host }}'}}";
    let mut rig = Rig::with(&format!("tasks: [{db}, {seed}, {app}, {{name: z, kind: Dummy}}]"));
    rig.output("db", json!({"host": "old"}));
    rig.finish("seed app");
    rig.output("z", json!({"host": "unrelated"}));
    rig.ask(Action::Sync(name("r"))).unwrap();
    rig.observe("db", &["gone"]);
    assert_eq!(rig.observe("app", &[]).spec["env"]["X"], "old");
    rig.output("db", json!({"host": "new"}));
    rig
}

#[test]
fn later_tasks_follow_an_output_that_a_correction_has_replaced() {
    let mut rig = corrected();
    assert_eq!(rig.output("seed", json!({})).spec["command"][1], "new");
    assert_eq!(rig.output("app", json!({})).spec["env"]["X"], "new");
    assert_eq!((&*rig.busy(), &*rig.ready()), ("", "True AppliedSucceed"));
    rig.retry(Retry { from: Some("app".into()), ..Retry::default() });
    assert_eq!(rig.output("app", json!({})).spec["env"]["X"], "new");
}

#[test]
fn a_task_that_has_failed_to_follow_keeps_its_resource_from_being_ready() {
    let mut rig = corrected();
    rig.end("seed", failed(true));
    assert_eq!((&*rig.busy(), &*rig.ready()), ("", "False StaleOutput"));
    rig.retry(Retry::default());
    assert_eq!((&*rig.drain(), &*rig.ready()), ("seed app", "True AppliedSucceed"));
}

#[test]
fn drift_checks_and_deletions_use_the_outputs_of_today() {
    let vm = managed("vm", "{{ outputs.token }}");
    let plans = "deploy: {setup: [login], tasks: [vm]}, renew: {tasks: [login]}, \
                 cleanup: {setup: [{name: again, kind: Dummy}]}";
    let mut rig =
        Rig::with(&format!("tasks: [{{name: login, kind: Dummy}}, {vm}], plans: {{{plans}}}"));
    rig.output("login", json!({"token": "one"}));
    rig.drain();
    rig.ask(trigger("r", "renew", "")).unwrap();
    rig.output("login", json!({"token": "two"}));
    rig.ask(Action::Observe(name("r"))).unwrap();
    assert_eq!(rig.observe("vm", &[]).spec["env"]["X"], "two");
    rig.ask(Action::Delete { name: name("r"), etag: None, orphan: false }).unwrap();
    rig.output("again", json!({"token": "three"}));
    assert_eq!(rig.output("vm:destroy", json!({})).spec["env"]["X"], "three");
}

#[test]
fn a_removal_is_not_aimed_at_what_an_output_names_by_now() {
    let (first, old) = ("{name: pick, kind: Dummy}", managed("old", "{{ outputs.id }}"));
    let mut rig = Rig::with(&format!("tasks: [{first}, {old}]"));
    rig.output("pick", json!({"id": "blue"}));
    rig.drain();
    rig.apply(&resource("r", &format!("tasks: [{first}], removed: {{old: destroy}}")));
    rig.output("pick", json!({"id": "green"}));
    assert_eq!(rig.output("old:destroy", json!({})).spec["env"]["X"], "blue");
}

#[test]
fn a_pinned_commit_that_is_stored_is_not_fetched_again() {
    let spec = |commit, version| {
        let git = GIT.replace("REF", commit);
        resource("r", &format!("{git}, params: {{v: {version}}}, {}", tasks("a")))
    };
    let mut rig = Rig::new();
    rig.apply(&spec("aaaaaaa", 1));
    rig.fetch("r", Ok(snapshot("1", "aaaaaaa0")));
    rig.drain();
    rig.apply(&spec("aaaaaaa", 2));
    assert_eq!(rig.drain(), "a");
    rig.apply(&spec("bbbbbbb", 2));
    rig.fetch("r", Ok(snapshot("2", "bbbbbbb0")));
    rig.end("a", failed(true));
    rig.apply(&spec("aaaaaaa", 2));
    assert_eq!((&*rig.drain(), rig.run().header.commit()), ("a", Some("aaaaaaa0")));
    rig.pass(25);
    assert!(!rig.told.iter().any(|it| matches!(it, Effect::ResolveSource { .. })));
}

#[test]
fn a_failed_periodic_fetch_and_a_failed_trigger_each_set_a_condition_until_they_succeed() {
    let mut rig = Rig::with(&format!("{}, {}", GIT.replace("REF", "main"), tasks("a")));
    let (good, bad) = (Ok(snapshot("1", "c1")), Err("no route".to_owned()));
    for (result, told) in [(&good, ""), (&bad, "True SourceFailed"), (&good, "")] {
        rig.fetch("r", result.clone());
        rig.drain();
        assert_eq!(rig.condition("r", ConditionType::FetchFailed), told);
        rig.pass(20);
    }
    for (ending, told) in [(failed(true), "True TaskFailed"), (done(json!({})), "")] {
        rig.ask(trigger("r", "deploy", "")).unwrap();
        rig.end("a", ending);
        assert_eq!(rig.condition("r", ConditionType::TriggerFailed), told);
        assert_eq!(rig.ready(), "True AppliedSucceed");
    }
}

#[test]
fn a_run_names_whoever_made_its_change_or_the_commit() {
    let db = |version| resource("db", &format!("params: {{v: {version}}}, {}", tasks("d")));
    let task = "{name: a, kind: Exec, spec: {command: 'a {{ deps.db.outputs.host }}'}}";
    let git = GIT.replace("REF", "main");
    let mut rig = Rig::with(&format!("{git}, dependsOn: [db], rerunOn: [s], tasks: [{task}]"));
    rig.apply(&db(1));
    rig.output("d", json!({"host": "x"}));
    let requester = |rig: &mut Rig| (rig.drain(), rig.run().header.requester.clone()).1;
    rig.fetch("r", Ok(snapshot("1", "c1")));
    assert_eq!(requester(&mut rig), "admin");
    rig.pass(20);
    rig.fetch("r", Ok(snapshot("2", "0123456789abcdef")));
    assert_eq!(requester(&mut rig), "commit 0123456789ab");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: v}}";
    ask_as(&mut rig, "sam", apply(secret, false));
    assert_eq!(requester(&mut rig), "sam");
    ask_as(&mut rig, "dee", apply(&db(2), false));
    rig.output("d", json!({"host": "y"}));
    assert_eq!(requester(&mut rig), "dee");
}

#[test]
fn an_apply_that_changes_nothing_is_not_audited_though_a_run_is_due() {
    let spec = format!("suspend: true, {}", tasks("a"));
    let mut rig = Rig::with(&spec);
    rig.apply(&resource("r", &spec));
    assert_eq!(rig.fleet.audit_log(u64::MAX).count(), 1);
}

#[test]
fn prevent_destroy_refuses_the_teardown_by_hand_even_one_that_was_waiting() {
    let spec = |prevent| {
        let plans = "plans: {deploy: {tasks: [a]}, cleanup: {tasks: [drop]}}";
        format!("lifecycle: {{preventDestroy: {prevent}}}, {}, {plans}", tasks("a drop"))
    };
    let mut rig = Rig::with(&spec(false));
    rig.ask(trigger("r", "cleanup", "")).unwrap();
    rig.apply(&resource("r", &spec(true)));
    assert_eq!(rig.drain(), "a");
    assert!(rig.get("r").notice().contains("preventDestroy"));
    assert!(rig.refusal(trigger("r", "cleanup", "")).contains("preventDestroy"));
    let named = resource("r", &format!("plan: cleanup, {}", spec(true)));
    let input = windlass_spec::Input { name: "test.yaml", bytes: named.as_bytes() };
    let problems = windlass_spec::parse(&[input], &Default::default()).unwrap_err();
    assert!(problems[0].to_string().contains("preventDestroy"));
}

#[test]
fn each_run_keeps_its_spec_and_says_whether_it_became_ready() {
    let spec = |version: u32| resource("r", &format!("params: {{v: {version}}}, {}", tasks("a")));
    let mut rig = Rig::new();
    for (version, succeeds) in [(1, true), (2, false), (3, true)] {
        rig.apply(&spec(version));
        rig.end("a", if succeeds { done(serde_json::json!({})) } else { failed(true) });
    }
    let uid = rig.get("r").uid();
    let was_ready = [1, 2, 3].map(|run| rig.store.table(uid, RunNumber(run)).unwrap().header.ready);
    assert_eq!(was_ready, [Some(rig.now), None, Some(rig.now)]);
    for version in [1, 2] {
        let record = &rig.store.0[&Key::RunSpec(uid, RunNumber(version), Generation(version))];
        let (_, spec) = StoredSpec::load(record).unwrap();
        assert_eq!(serde_json::json!(spec)["params"]["v"], version);
    }
}

#[test]
fn a_task_of_another_plan_follows_a_correction_too() {
    let app = "{name: app, kind: Exec, spec: {command: 'x {{ params.v }} {{ outputs.host }}'}}";
    let plans = format!("install: {{tasks: [{}]}}, deploy: {{tasks: [{app}]}}", managed("db", "x"));
    let spec = |version| resource("r", &format!("params: {{v: {version}}}, plans: {{{plans}}}"));
    let mut rig = Rig::new();
    rig.apply(&spec(1));
    rig.output("db", json!({"host": "old"}));
    rig.apply(&spec(2));
    rig.drain();
    rig.ask(Action::Sync(name("r"))).unwrap();
    rig.observe("db", &["gone"]);
    rig.output("db", json!({"host": "new"}));
    assert_eq!(rig.output("app", json!({})).spec["command"][2], "new");
}

#[test]
fn an_edit_that_runs_nothing_does_not_take_the_credit_for_a_change_that_waits() {
    let spec = |fields: &str| apply(&resource("r", &format!("{fields}, {}", tasks("a"))), false);
    let mut rig = Rig::with(&tasks("a"));
    rig.drain();
    ask_as(&mut rig, "first", spec("params: {v: 2}, suspend: true"));
    ask_as(&mut rig, "second", spec("params: {v: 2}"));
    assert_eq!(rig.run().header.requester, "first");
}

#[test]
fn a_run_by_hand_that_replaces_an_output_and_stops_before_its_reader_is_not_ready() {
    let (db, app) = (managed("db", "x"), managed("app", "{{ outputs.host }}"));
    for (host, ready) in [("old", "True AppliedSucceed"), ("new", "False StaleOutput")] {
        let mut rig = Rig::with(&format!("tasks: [{db}, {app}]"));
        rig.output("db", json!({"host": "old"}));
        rig.finish("app");
        rig.ask(trigger("r", "deploy", "")).unwrap();
        rig.output("db", json!({"host": host}));
        rig.end("app", failed(true));
        assert_eq!(rig.ready(), ready);
        rig.retry(Retry::default());
        assert_eq!((&*rig.drain(), &*rig.ready()), ("app", "True AppliedSucceed"));
    }
}

#[test]
fn a_retry_does_not_bring_back_an_output_that_a_run_by_hand_has_replaced() {
    let (db, app) = (managed("db", "x"), managed("app", "{{ outputs.host }}"));
    let mut rig = Rig::with(&format!("tasks: [{db}, {app}]"));
    rig.output("db", json!({"host": "old"}));
    rig.end("app", failed(true));
    rig.ask(trigger("r", "deploy", "")).unwrap();
    rig.output("db", json!({"host": "new"}));
    rig.finish("app");
    rig.retry(Retry { run: Some(RunNumber(1)), ..Retry::default() });
    assert_eq!(rig.output("app", json!({})).spec["env"]["X"], "new");
}
