//! `metadata.previousName`.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

const CHART: &str = "tasks: [{name: chart, kind: Helm, spec: {chart: c}}]";

fn renamed(to: &str, from: &str) -> String {
    resource(&format!("{to}, previousName: {from}"), CHART) + "---\n"
}

#[test]
fn a_renamed_resource_keeps_all_and_its_objects_keep_the_name_that_they_were_made_under() {
    let mut rig = Rig::with(CHART);
    let (made, uid) = (rig.output("chart", json!({"k": 1})), rig.get("r").uid());
    for (to, from, edit) in
        [("s", "r", Edit::Updated), ("s", "r", Edit::Unchanged), ("t", "s", Edit::Updated)]
    {
        let said = rig.apply(&renamed(to, from));
        assert_eq!((said.edit, &*rig.busy()), (edit, ""));
        assert_eq!((rig.get(to).uid(), &rig.get(to).outputs()["k"]), (uid, &json!(1)));
        assert!(rig.fleet.resource(&name(from)).is_err());
    }
    rig.restart();
    rig.hello();
    assert!(rig.refusal(apply(&resource("r", CHART), false)).contains("default/t"));
    rig.ask(Action::Delete { name: name("t"), etag: None, orphan: false }).unwrap();
    assert_eq!(rig.fleet.attempts().current_name(rig.running[0].id, name("r")), name("t"));
    let destroyed = rig.output("chart:destroy", json!({}));
    assert_eq!((destroyed.resource, destroyed.idempotency_key), (name("r"), made.idempotency_key));
    assert_eq!(rig.apply(&resource("r", CHART)).edit, Edit::Created);
}

#[test]
fn a_rename_that_would_confuse_two_resources_is_refused() {
    let mut rig = Rig::with(CHART);
    assert!(rig.refusal(apply(&renamed("s", "r"), false)).contains("run active"));
    rig.drain();
    rig.apply(&resource("top", "dependsOn: [r]"));
    let top = resource("top", "dependsOn: [s]");
    for (text, told) in [
        (renamed("s", "r"), "default/top depends on"),
        (renamed("top", "r"), "both"),
        (renamed("s", "r") + &renamed("t", "r") + &top, "another document"),
        (renamed("s", "r") + &resource("r", CHART), "another document"),
    ] {
        let refusal = rig.refusal(apply(&text, false));
        assert!(refusal.contains(told), "{refusal}");
    }
    rig.apply(&(renamed("s", "r") + &top));
    assert_eq!(rig.condition("top", ConditionType::Ready), "True AppliedSucceed");
}

#[test]
fn a_like_task_keeps_a_resource_from_being_pruned_unless_its_object_records_its_owner() {
    let managed = "kind: Managed, spec: {create: c, observe: o, destroy: d}";
    for (task, is_refused) in [(managed, true), ("kind: Helm, spec: {chart: c}", false)] {
        let spec = format!("lifecycle: {{onDelete: destroy}}, tasks: [{{name: t, {task}}}]");
        let mut rig = Rig::with(&spec);
        let Action::Apply { documents, .. } = apply(&resource("new", &spec), false) else {
            panic!()
        };
        let reply = rig.ask(Action::Apply { documents, pruned: vec![name("r")], dry_run: false });
        assert_eq!(matches!(reply, Err(Refusal::Documents(_))), is_refused, "{task}");
    }
}
