//! Resources that follow one git ref.

use windlass_core::*;

use crate::{requests::*, rig::*};

/// It has one `Apply` task of its own name.
fn follower(name: &str, git: &str) -> String {
    let source = format!("source: {{git: {{url: 'file:///r', path: {name}, {git}}}}}");
    let task = format!("{{name: {name}, kind: Apply, spec: {{resources: [o]}} }}");
    resource(name, &format!("{source}, interval: 20s, drift: ignore, tasks: [{task}]")) + "---\n"
}

/// The resources `r` and `b`, Ready at the commit `c1`. They spell their branch in two ways.
fn pair() -> Rig {
    let mut rig = Rig::new();
    rig.apply(&(follower("r", "") + &follower("b", "ref: main")));
    for name in ["r", "b"] {
        rig.fetch(name, Ok(snapshot(name, "c1")));
    }
    rig.drain();
    rig
}

/// Has `r` find the commit `c2`, which takes an object out of its files.
fn drop_a_part(rig: &mut Rig) {
    rig.apply(&follower("r", ""));
    rig.fetch("r", Ok(snapshot("less", "c2")));
    report_surplus(rig, "r");
}

fn report_surplus(rig: &mut Rig, task: &str) {
    let mut ending = done(serde_json::json!({}));
    if let Ending::Done { observation, .. } = &mut ending {
        *observation = Some(Observation { surplus: true, ..Observation::default() });
    }
    rig.end(task, ending);
}

/// Who has asked for a fetch that has not been answered.
fn asking(rig: &Rig) -> Vec<String> {
    let jobs = rig.told.iter().filter_map(|it| match it {
        Effect::ResolveSource { job, .. } => rig.fleet.by_uid(job.resource),
        _ => None,
    });
    jobs.map(|it| it.metadata().name.clone()).collect()
}

#[test]
fn one_periodic_fetch_serves_all_that_reach_the_ref_in_the_same_way() {
    let mut rig = pair();
    rig.apply(&follower("b", ""));
    rig.fetch("b", Ok(snapshot("b", "c1")));
    rig.pass(10);
    rig.apply(&follower("r", ""));
    rig.fetch("r", Ok(snapshot("r", "c1")));
    rig.pass(15);
    assert!(asking(&rig).is_empty());
    rig.pass(5);
    assert!(!asking(&rig).is_empty());
}

#[test]
fn a_resource_with_other_credentials_asks_for_itself() {
    let mut rig = pair();
    let secret =
        "{apiVersion: windlass/v1, kind: Secret, metadata: {name: s}, stringData: {token: t}}";
    rig.pass(10);
    rig.apply(&(follower("r", "ref: main, secret: s") + secret));
    rig.fetch("r", Ok(snapshot("r", "c1")));
    rig.pass(15);
    assert_eq!(asking(&rig), ["b"]);
}

#[test]
fn an_answer_that_is_older_than_a_known_commit_is_asked_for_again() {
    let mut rig = pair();
    rig.pass(20);
    rig.fetch("r", Ok(snapshot("r", "c2")));
    rig.fetch("b", Ok(snapshot("b", "c1")));
    assert_eq!(asking(&rig), ["b"]);
    rig.fetch("b", Ok(snapshot("new", "c2")));
    assert_eq!((asking(&rig).len(), &*rig.drain()), (0, "b"));
}

#[test]
fn what_a_commit_may_have_moved_to_another_follower_stays_until_that_one_has_run() {
    for (content, runs) in [("b", false), ("more", true)] {
        let mut rig = pair();
        drop_a_part(&mut rig);
        rig.told.clear();
        rig.restart();
        rig.hello();
        assert_eq!((&*rig.busy(), asking(&rig)), ("", vec!["b".to_owned()]));
        rig.fetch("b", Ok(snapshot(content, "c2")));
        if runs {
            rig.end("b", failed(true));
            assert!(rig.busy().is_empty() && rig.message().contains("default/b"));
            rig.ask(Action::Retry(name("b"), Retry::default())).unwrap();
            rig.finish("b");
        }
        assert_eq!(rig.busy(), "r:prune");
    }
}

#[test]
fn a_prune_that_has_waited_for_approval_waits_for_a_commit_that_has_come_since() {
    let mut rig = pair();
    drop_a_part(&mut rig);
    rig.fetch("b", Ok(snapshot("b", "c2")));
    let (message, text, plan) = ("a claim goes".into(), "data".into(), Digest("sha256:x".into()));
    rig.end("r:prune", Ending::Proposed { message, text, plan });
    rig.apply(&follower("b", "ref: main"));
    rig.fetch("b", Ok(snapshot("more", "c3")));
    rig.fetch("r", Ok(snapshot("less", "c3")));
    rig.ask(Action::Answer(name("r"), Answer { granted: true, ..Answer::default() })).unwrap();
    assert_eq!(rig.busy(), "b r:observe");
    report_surplus(&mut rig, "r:observe");
    assert!(rig.drain().starts_with("b r:prune"));
}

#[test]
fn nothing_is_pruned_while_another_follower_cannot_be_read() {
    let mut rig = pair();
    drop_a_part(&mut rig);
    let taker = Key::Resource(rig.get("b").uid());
    let record = rig.store.0.get_mut(&taker).unwrap();
    record.body = String::from_utf8_lossy(&record.body)
        .replace("\"format\":2", "\"format\":3")
        .replace("\"handover\"", "\"was\"")
        .into();
    rig.fleet = rig.store.load(2, rig.now);
    rig.fleet.decide(rig.now);
    assert!(rig.message().contains("pruning waits until default/b"), "{}", rig.message());
}
