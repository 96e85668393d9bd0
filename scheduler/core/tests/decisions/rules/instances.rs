//! Runners that have copies of one data directory.

use std::num::NonZeroU64;

use windlass_core::*;

use crate::{requests::*, rig::*};

fn hello(rig: &mut Rig, instance: u64, attempts: &[AttemptId]) {
    let profile = Profile { instance: NonZeroU64::new(instance), ..profile("runner", 16, &[]) };
    let attempts = attempts.iter().copied().collect();
    rig.report(Report::Hello { profile, paused: None, attempts });
}

/// The first instance has been given the one task of `spec`.
fn given(spec: &str) -> Rig {
    let mut rig = Rig::new();
    hello(&mut rig, 1, &[]);
    rig.apply(&resource("r", spec));
    rig
}

#[test]
fn a_copy_is_never_given_what_the_original_may_be_running() {
    let interruptions: [fn(&mut Rig); 3] = [
        |_| {},
        Rig::restart,
        |rig| {
            rig.heard = false;
            rig.pass(30);
            rig.restart();
        },
    ];
    for interrupt in interruptions {
        let mut rig = given(&tasks("a b"));
        interrupt(&mut rig);
        hello(&mut rig, 2, &[]);
        assert_eq!(rig.busy(), "a");
        assert!(rig.message().contains("lost, outcome unknown"), "{}", rig.message());

        let held = rig.running[0].id;
        hello(&mut rig, 1, &[held]);
        assert_eq!(rig.drain(), "a b");
    }
}

#[test]
fn the_original_is_given_again_what_never_reached_it() {
    let mut rig = given(&tasks("a"));
    let missed = rig.running.remove(0);
    hello(&mut rig, 2, &[]);
    hello(&mut rig, 1, &[]);
    assert_eq!(rig.running, [missed]);
}

#[test]
fn a_repeatable_task_goes_to_a_copy_once_the_original_must_have_stopped_it() {
    let mut rig = given("tasks: [{name: a, kind: Dummy}]");
    hello(&mut rig, 2, &[]);
    rig.pass(39);
    assert_eq!(rig.busy(), "a");
    rig.pass(1);
    assert_eq!(rig.busy(), "a a");
}
