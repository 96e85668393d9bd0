//! A record that cannot be read sets only its own resource aside.

use serde_json::{Value, json};
use windlass_core::*;

use crate::{requests::*, rig::*};

const OWN: Key = Key::Resource(Uid(1));

fn edit(rig: &mut Rig, key: &Key, change: impl FnOnce(&mut Value)) {
    let record = rig.store.0.get_mut(key).unwrap();
    let mut body = serde_json::from_slice(&record.body).unwrap();
    change(&mut body);
    record.body = body.to_string().into();
}

fn ask(rig: &mut Rig, action: Action) -> Result<Reply, Refusal> {
    rig.fleet.command(rig.now, Command { request: None, requester: "admin".into(), action })
}

#[test]
fn a_damaged_or_newer_record_is_shown_and_left_alone_and_all_else_goes_on() {
    type Damage = (Key, fn(&mut Value), &'static str);
    let cases: [Damage; 5] = [
        (OWN, |it| it["format"] = 3.into(), "format 3"),
        (OWN, |it| *it = json!({"format": 3, "resource": it["resource"]}), "format 3"),
        (OWN, |it| it["resource"]["status"] = 0.into(), "cannot be read"),
        (Key::Spec(Uid(1), Generation(1)), |it| *it = json!([]), "cannot be read"),
        (Key::Run(Uid(1), RunNumber(1)), |it| it["leaves"] = json!([]), "does not have"),
    ];
    for (key, damage, told) in cases {
        let mut rig = Rig::with(&tasks("a"));
        let attempt = rig.running[0].id;
        edit(&mut rig, &key, damage);
        let before = rig.store.0.clone();
        rig.fleet = rig.store.load(2, rig.now);
        assert_eq!(rig.ready(), "False Unreadable");
        assert!(rig.message().contains(told), "{}", rig.message());
        for action in [apply(&resource("r", ""), false), Action::Suspend(name("r"))] {
            assert!(ask(&mut rig, action).unwrap_err().to_string().contains("set aside"));
        }

        let (profile, attempts) = (profile("runner", 16, &[]), [attempt].into());
        let result = Report::Result { attempt, log_lines: 0, ending: done(json!({})) };
        for report in [Report::Hello { profile, paused: None, attempts }, result] {
            rig.fleet.report(rig.now, &runner(), report);
        }
        let others = resource("top", "dependsOn: [r]") + "---\n" + &resource("other", &tasks("b"));
        ask(&mut rig, apply(&others, false)).unwrap();
        let decisions = rig.fleet.decide(rig.now);
        assert!(matches!(&decisions.effects[..], [(_, Effect::Assign(it))] if it.task.name == "b"));
        assert_eq!(rig.condition("top", ConditionType::Ready), "Unknown DependencyNotReady");
        rig.store.commit(&decisions.changes);
        assert_eq!((&rig.store.0[&key], &rig.store.0[&OWN]), (&before[&key], &before[&OWN]));
    }
}

#[test]
fn a_resource_without_even_a_name_is_listed_and_can_be_forgotten() {
    let mut rig = Rig::with("");
    rig.store.0.get_mut(&OWN).unwrap().body = b"{".into();
    rig.fleet = rig.store.load(2, rig.now);
    let delete = |orphan| Action::Delete { name: name("unreadable-1"), etag: None, orphan };
    assert!(ask(&mut rig, delete(false)).is_err());
    assert_eq!(rig.ask(delete(true)), Ok(Reply::Deleted { gone: true }));
    assert!(!rig.store.0.contains_key(&OWN) && rig.fleet.unreadable().next().is_none());
}

#[test]
fn a_stored_spec_is_not_validated_again() {
    let mut rig = Rig::with(&tasks("a"));
    edit(&mut rig, &Key::Spec(Uid(1), Generation(1)), |it| {
        it["spec"]["parameters"] = json!([{"name": "missing", "required": true}]);
        it["spec"]["runnerSelector"] = json!({"not a key": "x"});
        it["spec"]["plans"] = json!({"not a name!": {"maxParallel": 2}, "Cleanup": {}});
    });
    rig.restart();
    rig.hello();
    assert_eq!((&*rig.drain(), &*rig.ready()), ("a", "True AppliedSucceed"));
}

#[test]
fn the_deepest_parameter_that_an_apply_takes_can_be_loaded() {
    let spec = |depth: usize, version: u32| {
        let list = "[".repeat(depth) + &"]".repeat(depth);
        let scripts = "create: c, observe: o, update: u";
        let env = "env: {X: '{{ params.list | length }}{{ run.id }}'}";
        let fields = format!(
            "parameters: [{{name: list, type: array}}, {{name: v}}], \
             params: {{list: '{list}', v: {version}}}, \
             tasks: [{{name: m, kind: Managed, spec: {{{env}, {scripts}}}}}]"
        );
        resource("r", &fields)
    };
    let (mut rig, limit) = (Rig::new(), windlass_spec::limits::PARAMETER_DEPTH);
    let deeper = spec(limit + 1, 1);
    let input = windlass_spec::Input { name: "test.yaml", bytes: deeper.as_bytes() };
    let problems = windlass_spec::parse(&[input], &Default::default()).unwrap_err();
    assert!(problems[0].to_string().contains("nested"));
    for version in [1, 2] {
        rig.apply(&spec(limit, version));
        assert_eq!(rig.drain(), "m", "{}", rig.message());
    }
    rig.restart();
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn what_format_1_did_not_record_is_worked_out_from_its_runs() {
    let mut rig = Rig::with(&tasks("a b"));
    rig.end("a", failed(true));
    rig.retry(Retry { skip: vec!["a".into()], ..Retry::default() });
    rig.drain();
    let before = rig.fleet.records();
    edit(&mut rig, &OWN, |it| {
        it.as_object_mut().unwrap().remove("format").unwrap();
        it["resource"].as_object_mut().unwrap().remove("deviations").unwrap();
    });
    rig.restart();
    assert_eq!(rig.fleet.records(), before);
}

#[test]
fn an_item_that_is_missing_is_not_taken_for_one_that_was_destroyed() {
    let mut rig = Rig::with("tasks: [{name: chart, kind: Helm, spec: {chart: c}}]");
    rig.drain();
    rig.store.0.remove(&Key::Item(Uid(1), 0)).unwrap();
    rig.fleet = rig.store.load(2, rig.now);
    assert!(rig.message().contains("0 of 1 items"));
}

#[test]
fn what_a_resource_that_is_set_aside_depends_on_cannot_be_deleted() {
    let mut rig = Rig::with("dependsOn: [db]");
    rig.apply(&resource("db", ""));
    edit(&mut rig, &OWN, |it| it["format"] = 3.into());
    rig.fleet = rig.store.load(2, rig.now);
    let refusal = ask(&mut rig, Action::Delete { name: name("db"), etag: None, orphan: false });
    assert!(refusal.unwrap_err().to_string().contains("default/r"));
}
