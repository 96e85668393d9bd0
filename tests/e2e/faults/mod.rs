//! Crashes, outages and full disks: the promises of `docs/guarantees.md`.

mod backup;
mod cancelling;
mod clones;
mod damage;
mod disk;
mod draining;
mod lost;
mod moving;
mod numbered;
mod outages;
mod output;
mod processes;
pub mod proxy;
mod retention;
mod silence;
mod soak;
mod watchers;

use std::io::{self, Write};

use serde_json::{Value, json};
use windlass_tests::{Cluster, RunnerSetup, Status, Trace, eventually, resource};

use self::proxy::Proxy;

/// Prints even in a test that passes.
pub fn say(text: &str) {
    writeln!(io::stderr(), "{text}").unwrap();
}

/// Short enough to wait out, and long enough that a busy machine does not end it by accident.
const SHORT_LEASE: [&str; 2] = ["--lease", "3s"];

const READY: (&str, &str) = ("True", "AppliedSucceed");

/// An `Exec` task, with `onLost: wait`.
fn exec(name: &str, script: &str) -> Value {
    json!({"name": name, "kind": "Exec", "gracePeriod": "1s", "spec": {"script": script}})
}

/// An `Exec` task with `onLost: retry`, and one attempt.
fn repeatable(name: &str, script: &str) -> Value {
    let mut task = exec(name, script);
    task["onLost"] = json!("retry");
    task
}

/// A Resource that runs `tasks` in order.
fn serial(name: &str, tasks: &[Value]) -> String {
    resource(name, &json!({"tasks": tasks}).to_string())
}

/// A scheduler, and the runner `a`.
fn one_runner(flags: &[&str]) -> Cluster {
    Cluster::with(flags, [RunnerSetup::named("a")])
}

/// As [`one_runner`], with a proxy between the two.
fn one_runner_behind_a_proxy(flags: &[&str]) -> (Cluster, Proxy) {
    let mut cluster = Cluster::with(flags, []);
    let proxy = Proxy::to(cluster.scheduler.address());
    cluster.add_runner(RunnerSetup::named("a").scheduler(proxy.url()));
    (cluster, proxy)
}

/// How each of a task's attempts ended.
fn outcomes<'a>(status: &'a Status, task: &str) -> Vec<&'a str> {
    let attempts = status.task(task)["attempts"].as_array();
    let outcome = |attempt: &'a Value| attempt["outcome"].as_str().unwrap_or_default();
    attempts.into_iter().flatten().map(outcome).collect()
}

/// Waits for a task to `record NAME PID`.
fn recorded_pid(trace: &Trace, name: &str) -> u32 {
    eventually(&format!("the process id of {name}"), || {
        let lines = trace.lines();
        let mut pids = lines.iter().filter_map(|line| line.strip_prefix(name));
        pids.find_map(|pid| pid.trim().parse().ok())
    })
}

/// Waits until the only runner gives `reason` for taking no work; an empty one if it takes work.
fn until_paused(cluster: &Cluster, reason: &str) {
    windlass_tests::until(&format!("the runner's pause to be `{reason}`"), || {
        let runners = cluster.items("runners");
        let paused = |runner: &Value| runner["pauseReason"].as_str().unwrap_or_default() == reason;
        runners.first().is_some_and(paused)
    });
}
