//! The limit on the outputs of a run.

use serde_json::json;
use windlass_core::*;
use windlass_spec::limits::RUN_OUTPUTS_BYTES;

use crate::{requests::*, rig::*};

#[test]
fn the_task_that_takes_a_run_over_the_limit_on_outputs_fails() {
    let mut rig = Rig::with(&tasks("a b c"));
    // The rig's own steps would read and write all of it several times over.
    let mut next = rig.running.pop();
    for bytes in [RUN_OUTPUTS_BYTES - 100, 50, 50] {
        let ending = done(json!({"k": "x".repeat(bytes)}));
        let result = Report::Result { attempt: next.unwrap().id, log_lines: 0, ending };
        rig.fleet.report(rig.now, &runner(), result);
        next = rig.fleet.decide(rig.now).effects.into_iter().find_map(|(_, effect)| match effect {
            Effect::Assign(assignment) => Some(*assignment),
            _ => None,
        });
    }
    assert_eq!(rig.ready(), "False TaskFailed");
    assert!(rig.message().contains("64 MiB"), "{}", rig.message());
}
