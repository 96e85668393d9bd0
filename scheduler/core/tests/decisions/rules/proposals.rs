//! Saved plans that wait for approval.

use windlass_core::*;

use crate::{requests::*, rig::*};

fn plan() -> Digest {
    Digest("sha256:plan".into())
}

fn proposal() -> Ending {
    Ending::Proposed { message: "1 to add".into(), text: "+ a".into(), plan: plan() }
}

fn approve(rig: &mut Rig) {
    let answer = Answer { granted: true, ..Answer::default() };
    rig.ask(Action::Answer(name("r"), answer)).unwrap();
}

fn proposed() -> Rig {
    let mut rig = Rig::with("tasks: [{name: a, kind: Terraform}]");
    assert_eq!(rig.end("a", proposal()).approved_plan, None);
    rig
}

#[test]
fn only_the_first_attempt_that_starts_is_told_of_an_approval() {
    let mut rig = proposed();
    assert_eq!(rig.busy(), "");
    approve(&mut rig);
    assert_eq!(rig.end("a", Ending::Declined).approved_plan, Some(plan()));
    assert_eq!(rig.end("a", failed(false)).approved_plan, Some(plan()));
    rig.pass(10);
    assert_eq!(rig.end("a", proposal()).approved_plan, None);
    assert!(rig.message().contains("waiting for approval: 1 to add"));
}

#[test]
fn a_saved_plan_is_kept_until_it_has_been_used() {
    let mut rig = proposed();
    rig.restart();
    rig.hello();
    assert!(rig.fleet.blobs_in_use().contains(&plan()));
    approve(&mut rig);
    assert!(rig.fleet.blobs_in_use().contains(&plan()));
    rig.finish("a");
    assert!(rig.fleet.blobs_in_use().is_empty());
}

#[test]
fn an_attempt_is_current_until_its_end_is_known() {
    let mut rig = proposed();
    approve(&mut rig);
    let id = rig.running[0].id;
    assert_eq!(rig.fleet.attempts().current(id).unwrap().task, "a");
    rig.finish("a");
    assert_eq!(rig.fleet.attempts().current(id), None);
}
