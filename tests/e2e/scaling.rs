//! Runners that come and go under load, as an autoscaler has them.

use std::collections::BTreeSet;

use windlass_tests::{Cluster, RunnerSetup, Signal, resource, until};

const RUNNERS: usize = 10;
const SLOTS: usize = 2;
const RESOURCES: usize = 40;
const TASKS: [&str; 3] = ["first", "second", "third"];

fn setup(number: usize) -> RunnerSetup {
    RunnerSetup::named(&format!("runner-{number}")).slots(SLOTS as u32)
}

/// Each task records itself, and then holds its slot until the gate of its name opens.
fn load() -> String {
    let task = |name| {
        let script = format!("record $WINDLASS_RESOURCE {name}; pass-gate {name}");
        format!("\n    - {{name: {name}, kind: Exec, spec: {{script: '{script}'}}}}")
    };
    let spec = format!("\n  tasks:{}", TASKS.map(task).concat());
    (0..RESOURCES).map(|n| resource(&format!("r{n}"), &spec)).collect()
}

#[test]
fn from_one_runner_to_ten_and_back_no_task_is_lost_or_repeated() {
    let mut cluster = Cluster::with(&[], [setup(0)]);
    let running = |cluster: &Cluster, task: &str, count: usize| {
        until(&format!("{count} of `{task}` to have started"), || {
            cluster.trace.lines().iter().filter(|line| line.ends_with(task)).count() == count
        });
    };
    cluster.apply(&load());
    running(&cluster, "first", SLOTS);

    // New runners take from the queue that was there before them.
    for number in 1..RUNNERS {
        cluster.add_runner(setup(number));
    }
    running(&cluster, "first", RUNNERS * SLOTS);

    // Some leave with tasks in hand and more queued, and the rest while work is being handed out.
    let (holding, racing) = cluster.runners[1..].split_at_mut(RUNNERS / 2);
    for runner in &mut *holding {
        runner.signal(Signal::SIGTERM);
        until("the runner to drain", || runner.stderr().contains("draining"));
    }
    assert!(holding.iter_mut().all(|runner| runner.is_running()));
    cluster.sandbox.open("first");
    for runner in holding {
        runner.finish().succeeds();
    }
    cluster.sandbox.open("second");
    for runner in &mut *racing {
        runner.signal(Signal::SIGTERM);
    }
    cluster.sandbox.open("third");
    for runner in racing {
        runner.finish().succeeds();
    }

    until("all to be Ready", || cluster.items("get --condition Ready").len() == RESOURCES);
    let lines = cluster.trace.lines();
    let expected = (0..RESOURCES).flat_map(|n| TASKS.map(|task| format!("r{n} {task}")));
    assert_eq!(BTreeSet::from_iter(lines.clone()), expected.collect());
    assert_eq!(lines.len(), RESOURCES * TASKS.len());
    let runners = cluster.items("runners");
    assert_eq!(runners.iter().filter(|runner| runner["connected"] == true).count(), 1);
}

#[test]
fn a_runner_announces_its_capabilities_and_the_versions_of_its_tools() {
    let setup = RunnerSetup::named("a").env("WINDLASS_NO_TOOL_VERSIONS", "false");
    let mut cluster = Cluster::with(&[], []);
    cluster.sandbox.write_program("bin/helm", "#!/bin/sh\necho v3.19.7+g3d8990f\n");
    cluster.add_runner(setup);
    let runner = windlass_tests::eventually("the versions", || {
        let listed = cluster.items("runners").pop();
        listed.filter(|it| it["tools"]["helm"].is_string())
    });
    assert_eq!(runner["tools"]["helm"], "3.19.7");
    assert!(runner["capabilities"].as_array().unwrap().contains(&"Helm.values".into()));
}
