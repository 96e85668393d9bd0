//! What a release has stored must load for ever.
//!
//! `tests/stored/` holds records that the core wrote, one a line: the key in words, then the body.
//! `2.txt` has many small stores, each after a line with its time.
//! Never edit them. If a test here fails, give the new field a default, keep the old name, or write
//! a migration.

use std::{collections::BTreeSet, fs, ops::Bound};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use windlass_core::*;

use crate::{requests::*, rig::*, store::Memory};

fn read(file: &str) -> String {
    fs::read_to_string(format!("{}/tests/stored/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn record(line: &str) -> Record {
    let (key, body) = line.split_at(line.find('{').unwrap());
    let words: Vec<_> = key.split_whitespace().collect();
    let number = |at: usize| words[at].parse::<u32>().unwrap();
    let uid = || Uid(number(1).into());
    let key = match words[..] {
        ["globals"] => Key::Globals,
        ["secret", namespace, name] => Key::Secret(Name::new(namespace, name)),
        ["blueprint", name, version] => Key::Blueprint(name.into(), version.into()),
        ["runner", id] => Key::Runner(RunnerId(id.into())),
        ["receipt", id] => Key::Receipt(id.into()),
        ["token", digest] => Key::Token(digest.into()),
        ["audit", _] => Key::Audit(number(1).into()),
        ["resource", _] => Key::Resource(uid()),
        ["spec", _, _] => Key::Spec(uid(), Generation(number(2))),
        ["item", _, _] => Key::Item(uid(), number(2)),
        ["revision", _, _] => Key::Revision(uid(), RunNumber(number(2))),
        ["freeze", _] => Key::Freeze(number(1).into()),
        ["runspec", _, _, _] => Key::RunSpec(uid(), RunNumber(number(2)), Generation(number(3))),
        ["run", _, _] => Key::Run(uid(), RunNumber(number(2))),
        ["task", _, _, _] => Key::Task(uid(), RunNumber(number(2)), TaskIndex(number(3))),
        _ => panic!("`{key}` is no key"),
    };
    Record { key, body: body.into(), sensitive: false }
}

/// A rig that has loaded the sample, at the time when that was written.
fn loaded() -> Rig {
    let text = read("1.txt");
    let mut store = Memory(text.lines().map(record).map(|it| (it.key.clone(), it)).collect());
    let now = Time(21_000_000);
    let fleet = store.load(1, now);
    Rig {
        fleet,
        store,
        now,
        running: Vec::new(),
        told: Vec::new(),
        comparisons: Vec::new(),
        heard: true,
    }
}

/// Panics unless `held` says all that `stored` does. It may have more fields.
fn assert_keeps(held: &Value, stored: &Value, path: &str) {
    match (held, stored) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, field) in fields {
                assert_keeps(&held[name], field, &format!("{path}.{name}"));
            }
        }
        (Value::Array(items), Value::Array(old)) if items.len() == old.len() => {
            items.iter().zip(old).for_each(|(held, stored)| assert_keeps(held, stored, path));
        }
        _ => assert_eq!(held, stored, "at {path}"),
    }
}

#[test]
fn every_stored_field_is_read_back() {
    let rig = loaded();
    let (items, held): (Vec<_>, Vec<_>) =
        rig.fleet.records().into_iter().partition(|it| matches!(it.key, Key::Item(..)));
    let body = |record: &Record| serde_json::from_slice::<Value>(&record.body).unwrap();
    let stored: Vec<_> = rig.store.0.values().filter(|it| it.key != Key::Globals).collect();
    assert_eq!(held.len(), stored.len());
    for (held, stored) in held.iter().zip(stored) {
        let mut kept = body(held);
        // Format 1 has a resource's inventory and all its outputs in that resource's record.
        if let Key::Resource(uid) = held.key {
            let own = items.iter().filter(|it| matches!(it.key, Key::Item(of, _) if of == uid));
            let entry = |it: Value| (it["task"].as_str().unwrap().to_owned(), it["item"].clone());
            kept["inventory"] = Value::Object(own.clone().map(body).map(entry).collect());
            for item in own.map(body).filter(|it| it.get("published").is_some()) {
                kept["outputs"][item["task"].as_str().unwrap()] = item["published"].clone();
            }
        }
        assert_keeps(&kept, &body(stored), &format!("{:?}", stored.key));
    }
    assert_eq!((rig.fleet.alerted(), rig.fleet.is_restored()), (Some(7), false));
}

#[test]
fn every_store_of_format_2_loads_whole() {
    let body = |record: &Record| serde_json::from_slice::<Value>(&record.body).unwrap();
    for text in read("2.txt").split("\n\n") {
        let (time, records) = text.strip_prefix("at ").unwrap().split_once('\n').unwrap();
        let mut store =
            Memory(records.lines().map(record).map(|it| (it.key.clone(), it)).collect());
        let fleet = store.load(0, Time(time.parse().unwrap()));
        assert_eq!(fleet.unreadable().count(), 0, "{text}");
        let mut unread: BTreeSet<_> = store.0.keys().collect();
        for held in fleet.records() {
            assert_keeps(
                &body(&held),
                &body(&store.0[&held.key]),
                &format!("{:?} at {time}", held.key),
            );
            unread.remove(&held.key);
        }
        // Earlier runs are read only when they are asked for.
        let is_left = |key: &&Key| {
            matches!(key, Key::Globals | Key::Run(..) | Key::Task(..) | Key::RunSpec(..))
        };
        assert!(unread.iter().all(is_left), "{unread:?}");
    }
}

#[test]
fn stored_resources_stand_as_they_stood_and_the_same_files_change_nothing() {
    let Rig { mut fleet, now, .. } = loaded();
    let standing = |fleet: &Fleet| -> Vec<_> {
        let resources = fleet.outlines(Bound::Unbounded).map(Outline::resource);
        let conditions = resources.flat_map(|resource| &resource.status().conditions);
        conditions.map(|it| (it.kind, it.status, it.reason.clone(), it.since)).collect()
    };
    let before = standing(&fleet);
    assert_eq!(fleet.decide(now).runs, []);
    assert_eq!(standing(&fleet), before);

    let action = apply(&read("1.yaml"), true);
    let reply = fleet.command(now, Command { request: None, requester: "admin".into(), action });
    let Ok(Reply::Applied(documents)) = reply else { panic!("{reply:?}") };
    for Applied { name, edit, plans, .. } in documents {
        assert_eq!((edit, plans), (Edit::Unchanged, Vec::new()), "{name}");
    }
}

#[test]
fn a_resource_of_format_1_is_written_in_format_2_with_all_its_items_when_it_next_changes() {
    let mut rig = loaded();
    let resources = rig.fleet.outlines(Bound::Unbounded).map(Outline::resource);
    let owned: Vec<_> = resources.map(|it| (it.metadata().clone(), it.inventory().len())).collect();
    for (metadata, _) in &owned {
        // One of the two is a change, whether or not it was suspended.
        for action in [Action::Resume, Action::Suspend] {
            rig.ask(action(Name::new(&metadata.namespace, &metadata.name))).unwrap();
        }
    }
    let items = rig.store.0.keys().filter(|key| matches!(key, Key::Item(..))).count();
    assert!(items > 0);
    assert_eq!(items, owned.iter().map(|(_, count)| count).sum::<usize>());
}

#[test]
fn a_stored_attempt_goes_on_under_its_id_with_its_key_and_its_checkpoint() {
    let Rig { mut fleet, now, .. } = loaded();
    let (profile, attempts) = (profile("runner", 16, &[]), Default::default());
    fleet.report(now, &runner(), Report::Hello { profile, paused: None, attempts });
    let resent = fleet.decide(now).effects.into_iter().find_map(|(_, effect)| match effect {
        Effect::Assign(it) if it.task.name == "working" => Some(it),
        _ => None,
    });
    let Assignment { id, idempotency_key, checkpoint, .. } = *resent.unwrap();
    assert_eq!(
        (&*id.to_string(), &*idempotency_key, &*checkpoint),
        ("1000016-1-0-ad17b5673f975ef8", "8444c075ad1d760400000000", &b"job 7"[..])
    );
}

#[test]
fn stored_words_keep_their_meaning() {
    /// Each is stored as its name in the code, whatever the case.
    fn words<T: DeserializeOwned + Serialize + std::fmt::Debug>(words: &str) {
        for word in words.split(' ') {
            let value: T = serde_json::from_value(json!(word)).unwrap();
            assert!(format!("{value:?}").eq_ignore_ascii_case(word) && json!(value) == word);
        }
    }
    words::<Activity>("working settled blocked");
    words::<AttemptOutcome>("succeeded failed yielded cancelled interrupted abandoned");
    words::<Cause>("created changed trigger retry mark operation lifecycle drift sync removal");
    words::<Cause>("delete");
    words::<ConditionType>("Ready HealthCheck Stalled Drifted Suspended");
    words::<Edit>("created updated unchanged");
    words::<StopReason>("superseded");
    words::<Purpose>("apply trigger lifecycle correction removal deletion");
    words::<Role>("viewer operator admin runner");
    words::<RunState>("pending running waiting succeeded failed cancelled superseded");
    words::<Section>("start setup prehook phases correct destroy posthook finally lifecycle");
    words::<TaskState>("ahead running succeeded failed notStarted cancelled");
    assert_eq!(json!(TaskState::Moving(Time(5))), json!({"moving": 5}));
    words::<ObjectState>("absent running stopped changing error unknown");
    words::<Truth>("True False Unknown");
    words::<Verb>("apply observe start stop destroy prune");
    words::<windlass_spec::Kind>("Exec Dummy Probe Webhook Approval Ansible Terraform Apply");
    words::<windlass_spec::Kind>("AWX Delete Toggle Pipe Helm Managed DatabricksCluster");
}
