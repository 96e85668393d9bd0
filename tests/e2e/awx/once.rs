//! A template is launched once, whatever happens to runners and replies.

use serde_json::{Value, json};
use windlass_tests::{Cluster, RunnerSetup, Signal};

use super::{launch, launch_with, server::Awx, start};

/// The job of `app` runs on until the gate `go` opens, and the runner `a` is following it.
fn following(faults: Value) -> Option<(Cluster, Awx)> {
    let template = json!({"name": "Slow", "gate": "go", "artifacts": {"a": 1}});
    let (cluster, awx) = start(json!({"templates": [template], "faults": faults}))?;
    let task = json!({"gracePeriod": "1s"});
    cluster.apply(&launch_with("app", json!({"template": "Slow"}), task));
    cluster.until("app", |status| says(status.task("job"), "running"));
    Some((cluster, awx))
}

fn says(task: &Value, part: &str) -> bool {
    task["message"].as_str().is_some_and(|it| it.contains(part))
}

fn until_followed_again(cluster: &Cluster) {
    cluster.until("app", |status| {
        let task = status.task("job");
        task["attempts"][1].is_object() && says(task, "running")
    });
}

#[track_caller]
fn assert_succeeds_with_one_job(cluster: &Cluster) {
    cluster.sandbox.open("go");
    cluster.run("wait app").succeeds();
    assert_eq!(cluster.describe("app").outputs()["a"], 1);
    let mut trace = cluster.trace.lines();
    trace.retain(|line| !line.starts_with("fault"));
    assert_eq!(trace, ["launch Slow", "end Slow"]);
}

#[test]
fn another_runner_takes_the_job_over_from_one_that_is_killed() {
    let Some((mut cluster, _awx)) = following(json!([])) else {
        return;
    };
    cluster.runner("a").kill();
    cluster.add_runner(RunnerSetup::named("b"));
    assert_succeeds_with_one_job(&cluster);
    let log = cluster.run("logs app job");
    log.says("following AWX job 100").says("ok: [web1]");
}

#[test]
fn a_runner_that_thaws_does_not_cancel_the_job_that_another_follows() {
    let Some((mut cluster, _awx)) = following(json!([])) else {
        return;
    };
    cluster.runner("a").signal(Signal::SIGSTOP);
    cluster.add_runner(RunnerSetup::named("b"));
    until_followed_again(&cluster);
    cluster.runner("a").signal(Signal::SIGCONT);
    cluster.wait_for_runner("a");
    cluster.runner("a").terminate();
    assert_succeeds_with_one_job(&cluster);
}

#[test]
fn a_runner_that_aborts_leaves_the_job_running() {
    let Some((mut cluster, _awx)) = following(json!([])) else {
        return;
    };
    cluster.runner("a").signal(Signal::SIGTERM);
    cluster.runner("a").signal(Signal::SIGINT);
    cluster.runner("a").finish();
    cluster.add_runner(RunnerSetup::named("b"));
    until_followed_again(&cluster);
    assert_succeeds_with_one_job(&cluster);
}

#[test]
fn a_cancel_while_no_runner_has_the_task_still_reaches_the_job() {
    let Some((mut cluster, awx)) = following(json!([])) else {
        return;
    };
    cluster.runner("a").kill();
    cluster.run("cancel app").succeeds();
    cluster.add_runner(RunnerSetup::named("b"));
    assert_eq!(cluster.settled("app").state_of("job"), "Cancelled");
    assert_eq!((cluster.trace.count("cancel Slow"), awx.launches()), (1, 1));
}

#[test]
fn a_job_that_can_no_longer_be_read_is_lost_and_is_followed_again_with_leave() {
    let faults = json!([{"call": "/jobs/", "answer": 401, "while": "revoked"}]);
    let Some((cluster, _awx)) = following(faults) else {
        return;
    };
    cluster.sandbox.open("revoked");
    let status = cluster.until_task("app", "job", "Lost");
    assert!(says(status.task("job"), "jobs/playbook/100"), "{status}");
    cluster.sandbox.close("revoked");
    cluster.run("retry app --abandon").succeeds();
    assert_succeeds_with_one_job(&cluster);
}

#[test]
fn a_job_whose_launch_got_no_reply_is_found_among_others() {
    let Some((cluster, awx)) = start(json!({
        "templates": [{"name": "Deploy", "ask": ["extra_vars"]}],
        "faults": [{"call": "POST .*launch", "answers": [429, "drop", "502 after", "drop"]}],
    })) else {
        return;
    };
    let names = ["one", "two", "three"];
    let manifests = names.map(|name| launch(name, json!({"template": "Deploy"})));
    cluster.apply_and_wait(&manifests.concat()).succeeds();
    assert_eq!(awx.launches(), 3);
    for name in names {
        let id = cluster.describe(name).outputs()["awx_job_id"].as_u64();
        let job = awx.job(id.unwrap().try_into().unwrap());
        assert_eq!(job["extra_vars"]["windlass"]["resource"]["name"], name);
    }
}

#[test]
fn a_runner_killed_before_it_knows_the_job_leaves_enough_to_find_it() {
    let Some((mut cluster, _awx)) = start(json!({
        "templates": [{"name": "Slow", "ask": ["extra_vars"], "gate": "go", "artifacts": {"a": 1}}],
        "faults": [
            {"call": "POST .*launch", "answers": ["drop"]},
            {"call": "/1/jobs/", "answers": [null], "answer": 503, "until": "back"},
        ],
    })) else {
        return;
    };
    let task = json!({"gracePeriod": "1s"});
    cluster.apply(&launch_with("app", json!({"template": "Slow"}), task));
    cluster.trace.wait_for("fault 503");
    cluster.runner("a").kill();
    cluster.sandbox.open("back");
    cluster.add_runner(RunnerSetup::named("b"));
    assert_succeeds_with_one_job(&cluster);
}

#[test]
fn a_launch_that_cannot_be_found_is_lost_and_is_repeated_only_with_leave() {
    for (ask, fault, launched) in [(json!([]), "drop", 1), (json!(["extra_vars"]), "swallow", 0)] {
        let Some((cluster, awx)) = start(json!({
            "templates": [{"name": "Deploy", "ask": ask}],
            "faults": [{"call": "POST .*launch", "answers": [fault]}],
        })) else {
            return;
        };
        let task = json!({"retry": {"attempts": 3}});
        cluster.apply(&launch_with("app", json!({"template": "Deploy"}), task));
        let status = cluster.until_task("app", "job", "Lost");
        assert!(says(status.task("job"), "its reply was lost"), "{status}");
        assert_eq!(awx.launches(), launched);
        cluster.run("retry app --abandon --wait").succeeds();
        assert_eq!(awx.launches(), launched + 1);
    }
}

#[test]
fn another_attempt_launches_again_after_a_job_that_failed() {
    let template = json!({"name": "Flaky", "statuses": ["failed"]});
    let Some((cluster, _awx)) = start(json!({"templates": [template]})) else {
        return;
    };
    let task = json!({"retry": {"attempts": 2, "backoff": "10ms"}});
    let manifest = launch_with("app", json!({"template": "Flaky"}), task);
    cluster.apply_and_wait(&manifest).succeeds();
    assert_eq!(cluster.describe("app").outputs()["awx_job_id"], 101);
}

#[test]
fn a_job_that_outlasts_a_time_out_or_a_cancel_is_lost_and_no_other_starts_beside_it() {
    for timeout in ["4s", "1h"] {
        let template = json!({"name": "Slow", "gate": "go", "slow_cancel": "go"});
        let Some((cluster, awx)) = start(json!({"templates": [template]})) else {
            return;
        };
        let task = json!({"timeout": timeout, "retry": {"attempts": 10, "backoff": "10ms"}});
        cluster.apply(&launch_with("app", json!({"template": "Slow"}), task));
        cluster.trace.wait_for("launch Slow");
        if timeout == "1h" {
            cluster.run("cancel app").succeeds();
        }
        let status = cluster.until_task("app", "job", "Lost");
        assert!(says(status.task("job"), "has not ended"), "{status}");
        cluster.run("retry app").is_refused();
        cluster.sandbox.open("go");
        let shown = cluster.run("retry app --abandon --wait").fails();
        shown.says("was canceled in AWX");
        assert_eq!(awx.launches(), 1);
    }
}

#[test]
fn a_time_out_cancels_the_job_and_says_so_once() {
    let Some((cluster, _awx)) = start(json!({"templates": [{"name": "Slow", "gate": "go"}]}))
    else {
        return;
    };
    let manifest = launch_with("app", json!({"template": "Slow"}), json!({"timeout": "4s"}));
    cluster.apply_and_wait(&manifest).fails().says("timed out after 4s");
    let status = cluster.describe("app");
    assert_eq!(status.message().matches("ended as canceled").count(), 1);
}

#[test]
fn a_job_that_succeeds_as_its_time_runs_out_is_a_success() {
    let template =
        json!({"name": "Slow", "gate": "go", "ends_before_cancel": true, "artifacts": {"a": 1}});
    let Some((cluster, _awx)) = start(json!({"templates": [template]})) else {
        return;
    };
    cluster.apply(&launch_with("app", json!({"template": "Slow"}), json!({"timeout": "4s"})));
    cluster.trace.wait_for("end Slow");
    assert_succeeds_with_one_job(&cluster);
    let log = cluster.run("logs app job").lines().join("\n");
    assert_eq!(log.matches("ok: [web1]").count(), 1);
}
