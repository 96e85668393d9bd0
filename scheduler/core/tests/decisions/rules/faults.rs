//! Silent runners, restarts and restores.

use std::time::Duration;

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

fn lost() -> Rig {
    let mut rig = Rig::with(&tasks("a b"));
    rig.heard = false;
    rig.pass(30);
    assert!(rig.message().contains("lost, outcome unknown"), "{}", rig.message());
    rig
}

#[test]
fn the_latest_runners_that_are_gone_are_kept_and_all_that_have_lost_tasks() {
    let mut rig = lost();
    for n in 0..150 {
        let (profile, attempts) = (profile("brief", 0, &[]), Default::default());
        let hello = Report::Hello { profile, paused: None, attempts };
        rig.fleet.report(rig.now, &RunnerId::new("t", &format!("brief-{n}")), hello);
    }
    rig.pass(30);
    rig.restart();
    assert_eq!(rig.fleet.gone_runners().count(), 101);
    let lost = Vec::from_iter(rig.fleet.attempts().lost_tasks(&runner()));
    assert_eq!(lost, [(name("r"), RunNumber(1), "a")]);
    rig.hello();
    assert!(rig.fleet.gone_runners().all(|(id, ..)| *id != runner()));
}

#[test]
fn a_lost_task_is_settled_by_its_runner_s_return() {
    let mut rig = lost();
    rig.apply(&resource("r", &tasks("a b c")));
    rig.pass(100_000);
    assert!(rig.refusal(Action::Retry(name("r"), Retry::default())).contains("--abandon"));
    rig.hello();
    assert_eq!(rig.drain(), "a b a b c");
}

#[test]
fn a_cancel_does_not_settle_a_lost_task_without_abandon() {
    let mut rig = lost();
    rig.ask(cancel("r", false)).unwrap();
    assert_eq!(rig.run().header.ended, None);
    rig.ask(cancel("r", true)).unwrap();
    assert_eq!(rig.ready(), "False Cancelled");
}

#[test]
fn an_abandoned_task_runs_again_under_its_key_and_its_old_attempt_counts_for_nothing() {
    let mut rig = lost();
    rig.retry(Retry { abandon: true, ..Retry::default() });
    rig.hello();
    let old = rig.end("a", failed(true));
    assert!(rig.told.contains(&Effect::Cancel(old.id)));
    assert_eq!(rig.output("a", json!({})).idempotency_key, old.idempotency_key);
    assert_eq!(rig.busy(), "b");
}

#[test]
fn a_repeatable_task_moves_after_lease_and_grace_at_no_cost() {
    let mut rig = Rig::with("tasks: [{name: a, kind: Dummy, retry: {attempts: 1}}]");
    rig.heard = false;
    rig.pass(30);
    let other = RunnerId("other".into());
    rig.fleet.report(
        rig.now,
        &other,
        Report::Hello { profile: profile("other", 1, &[]), paused: None, attempts: [].into() },
    );
    rig.pass(9);
    assert_eq!(rig.busy(), "a");
    rig.pass(1);
    assert_eq!((rig.busy().as_str(), rig.running[1].attempt), ("a a", 1));
}

#[test]
fn after_a_restart_leases_start_afresh_and_a_missed_assignment_comes_again() {
    let mut rig = Rig::with(&tasks("a"));
    let missed = rig.running.pop().unwrap();
    rig.now = rig.now + std::time::Duration::from_secs(3600);
    rig.restart();
    assert_eq!(rig.run().rows[&TaskIndex(0)].state, TaskState::Running);
    rig.hello();
    assert_eq!(rig.running, [missed]);
}

#[test]
fn after_a_restore_nothing_is_dispatched_and_nothing_in_flight_is_sent_again() {
    let mut rig = Rig::with(&tasks("a"));
    rig.running.clear();
    rig.restart();
    rig.fleet.restored(rig.now);
    rig.decide();
    rig.restart();
    rig.hello();
    rig.apply(&resource("new", &tasks("n")));
    assert_eq!((rig.busy().as_str(), rig.get("new").status().activity), ("", Activity::Blocked));
    rig.ask(Action::ResumeAll).unwrap();
    assert!(rig.busy() == "n" && rig.message().contains("when the backup was taken"));
}

#[test]
fn a_request_id_takes_effect_once_across_a_restart() {
    let mut rig = Rig::with("");
    let ask = |rig: &mut Rig, fingerprint: &str| {
        let request = Some(RequestId { id: "x".into(), fingerprint: fingerprint.into() });
        let reply = rig.fleet.command(
            rig.now,
            Command { request, requester: "admin".into(), action: trigger("r", "deploy", "") },
        );
        rig.decide();
        reply
    };
    let first = ask(&mut rig, "same");
    rig.restart();
    assert_eq!((ask(&mut rig, "same"), rig.run().header.number), (first, RunNumber(2)));
    assert!(ask(&mut rig, "other").unwrap_err().to_string().contains("another request"));
}

#[test]
fn a_repeated_apply_gets_each_of_its_results_again_after_a_restart() {
    let mut rig = Rig::new();
    rig.apply(&resource("c", ""));
    let names = ["a", "b", "c", "d", "e, namespace: team", "f, namespace: team"];
    let text = names.map(|name| resource(name, "")).join("\n---\n");
    let ask = |rig: &mut Rig| {
        let request = Some(RequestId { id: "x".into(), fingerprint: "same".into() });
        let command = Command { request, requester: "admin".into(), action: apply(&text, false) };
        let reply = rig.fleet.command(rig.now, command).unwrap();
        rig.decide();
        reply
    };
    let first = ask(&mut rig);
    assert!(matches!(&first, Reply::Applied(results) if results.len() == names.len()));
    rig.restart();
    assert_eq!(ask(&mut rig), first);
}

#[test]
fn reads_put_off_the_waking_of_a_loaded_fleet_but_cannot_starve_it() {
    let mut rig = Rig::new();
    rig.apply(&Vec::from_iter((0..100).map(|n| resource(&format!("r{n}"), ""))).join("\n---\n"));
    let mut is_done_after_reads = |apart: Duration| {
        let (mut fleet, mut now) = (rig.store.load(1, rig.now), rig.now);
        for _ in 0..200 {
            now = now + apart;
            fleet.hurry();
            fleet.decide(now);
        }
        fleet.next_timer() != Some(now)
    };
    assert!(!is_done_after_reads(Duration::ZERO));
    assert!(is_done_after_reads(Duration::from_millis(1)));
}

#[test]
fn a_cancel_reaches_a_remote_job_that_is_between_runners() {
    let mut rig = Rig::new();
    rig.apply("{apiVersion: v1, kind: Secret, metadata: {name: t}, stringData: {host: 'https://awx.example', token: x}}");
    rig.apply(&resource(
        "r",
        "tasks: [{name: a, kind: AWX, spec: {template: t, towerAuthSecret: t}}]",
    ));
    let attempt = rig.running.pop().unwrap().id;
    rig.report(Report::Checkpoint {
        attempt,
        sequence: 1,
        data: b"job".to_vec(),
        outputs: None,
        identity: None,
    });
    rig.heard = false;
    rig.pass(30);
    rig.pass(10);
    rig.ask(cancel("r", false)).unwrap();
    rig.hello();
    let again = rig.end("a", Ending::Cancelled);
    assert_eq!((again.cancelled, &again.checkpoint[..]), (true, &b"job"[..]));
    assert_eq!(rig.ready(), "False Cancelled");
}

#[test]
fn a_waiting_mark_repeats_no_lost_task_that_a_person_has_refused_to() {
    let skip = Retry { abandon: true, skip: vec!["a".into()], ..Retry::default() };
    for (exit, ran) in [(Action::Retry(name("r"), skip), "b"), (cancel("r", true), "")] {
        let mut rig = lost();
        rig.running.clear();
        rig.ask(annotate("r", "windlass/retry", "1")).unwrap();
        rig.ask(exit).unwrap();
        rig.hello();
        assert_eq!(rig.drain(), ran);
    }
}

#[test]
fn an_abandoned_task_keeps_its_key_in_the_run_of_a_change() {
    let mut rig = lost();
    let old = rig.running.pop().unwrap();
    rig.apply(&resource("r", &tasks("a b c")));
    rig.ask(cancel("r", true)).unwrap();
    rig.hello();
    assert_eq!(
        (&rig.running[0].idempotency_key, rig.run().header.retry_of),
        (&old.idempotency_key, None)
    );
}

#[test]
fn nothing_follows_an_abandoned_task_whatever_continue_on_error_says() {
    let mut rig =
        Rig::with(&tasks("a b").replacen("kind: Exec", "kind: Exec, continueOnError: true", 1));
    rig.end("a", Ending::Interrupted("crash".into()));
    rig.retry(Retry { abandon: true, ..Retry::default() });
    assert_eq!(rig.drain(), "a b");
}

#[test]
fn setting_the_wall_clock_moves_dates_and_ends_no_lease() {
    let mut rig = Rig::with(&tasks("a"));
    rig.fleet.set_clock_skew(3600);
    rig.ask(trigger("r", "deploy", "")).unwrap();
    assert_eq!(rig.drain(), "a a");
    let (header, audited) = (&rig.run().header, rig.fleet.audit_log(u64::MAX).next().unwrap().1);
    let date = rig.now.shifted(3600);
    assert_eq!((header.started, header.ended, audited.time), (date, Some(date), date));
}

#[test]
fn packing_is_left_to_idle_batches_and_comes_to_an_end() {
    let mut rig = Rig::new();
    rig.fleet = rig.store.load(0, rig.now);
    rig.apply(&Vec::from_iter((0..300).map(|n| resource(&format!("r{n}"), ""))).join("---\n"));
    let is_due = |rig: &Rig| rig.fleet.next_timer().is_some_and(|at| at <= rig.now);
    assert!(is_due(&rig));
    // The rig's own `decide` reads every resource, and so would unpack them again.
    (0..200).for_each(|_| assert!(rig.fleet.decide(rig.now).changes.is_empty()));
    assert!(!is_due(&rig));
    rig.store.assert_holds(&rig.fleet, rig.now);
}
