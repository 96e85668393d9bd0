//! What goes wrong during an apply.

use std::time::{Duration, Instant};

use windlass_tests::{RunnerSetup, Signal, files_under, until};

use super::{Rig, made_by};

/// Applies a module that makes `a`, and is then held up in making `b`, until the gate `b` opens.
pub(super) fn hold_up(rig: &Rig, manifest: &str) {
    let held = made_by("b", "record b; pass-gate b", "terraform_data.a");
    rig.module(&(made_by("a", "record a", "") + &held));
    rig.apply(manifest);
    rig.trace.wait_for("b");
}

fn has_file(rig: &Rig, folder: &str, name_end: &str) -> bool {
    let files = files_under(&rig.runners[0].data_dir().join(folder));
    files.iter().any(|it| it.to_string_lossy().ends_with(name_end))
}

#[test]
fn a_scheduler_killed_for_longer_than_the_lease_loses_no_state() {
    let mut rig = rig!("--lease", "1s");
    hold_up(&rig, &rig.manifest("", ""));
    // Progress trails the apply, whose output is read from a file.
    until("`describe` to show that `b` is being made", || {
        rig.run("describe app").stdout.contains("terraform_data.b: Creating...")
    });
    rig.feed("state push app - --task infra", r#"{"serial": 1, "lineage": "x"}"#)
        .is_refused()
        .says("locked");
    rig.scheduler.kill();
    rig.sandbox.open("b");
    until("the state to be journalled", || has_file(&rig, "states", ".v1"));
    // Past the lease, and past the 3 s for which Terraform would repeat a failed request.
    let journalled = Instant::now();
    until("the outage to last", || journalled.elapsed() > Duration::from_secs(4));
    rig.scheduler.restart();
    rig.until("app", |status| status.ready().0 == "True");
    assert_eq!(rig.made(), ["a", "b"]);
    assert!(!has_file(&rig, "states", ".v1"));
    rig.run("annotate app windlass/retry=1 --wait").succeeds();
    assert_eq!(rig.describe("app").task("infra")["message"], "No changes");
    assert_eq!(rig.trace.lines(), ["a", "b"]);
}

#[test]
fn a_cancel_leaves_the_state_complete() {
    let rig = rig!();
    hold_up(&rig, &rig.manifest("", ""));
    rig.run("cancel app").succeeds();
    rig.until_task("app", "infra", "Cancelled");
    assert_eq!(rig.made(), ["a", "b"]);
    rig.sandbox.open("b");
    rig.run("retry app").succeeds();
    // What was half made is replaced.
    super::approval::proposal(&rig, "");
    rig.run("approve app --wait").succeeds().says("terraform_data.b is tainted");
    assert_eq!(rig.trace.count("a"), 1);
}

#[test]
fn a_killed_apply_waits_for_a_person() {
    let rig = rig!();
    rig.module(&made_by("a", "record a; is-open a || kill -9 $PPID", ""));
    let manifest =
        rig.manifest("", "").replace("kind: Terraform", "kind: Terraform, onLost: retry");
    rig.apply(&manifest);
    rig.until_task("app", "infra", "Lost");
    rig.run("describe app").says("before it stored its final state");
    assert_eq!(rig.trace.lines(), ["a"]);
    rig.sandbox.open("a");
    rig.run("retry app --abandon --wait").succeeds();
}

#[test]
fn a_killed_apply_is_not_repeated_for_a_change_that_no_person_made() {
    let rig = rig!();
    let secret = |value| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{k: {value}}}}}"
        )
    };
    rig.module(&made_by("a", "record a; is-open a || kill -9 $PPID", ""));
    rig.apply(&secret("first"));
    rig.apply(&rig.manifest("", "rerunOn: [s]"));
    rig.until_task("app", "infra", "Lost");
    rig.run("cancel app --abandon").succeeds();
    rig.apply(&secret("second"));
    rig.until("app", |it| it.message().contains("nothing is applied unasked"));
    assert_eq!(rig.trace.lines(), ["a"]);
    rig.sandbox.open("a");
    rig.run("retry app --wait").succeeds();
}

#[test]
fn a_correction_that_was_killed_is_not_repeated_unasked() {
    let rig = rig!();
    let killer =
        r#"provisioner "local-exec" { command = "record made; is-open a || kill -9 $PPID" }"#;
    rig.module(&super::FILE.replace("var.text\n", &format!("var.text\n{killer}\n")));
    rig.sandbox.open("a");
    let manifest = rig.manifest("", "drift: correct, interval: 500ms");
    rig.apply_and_wait(&manifest).succeeds();
    rig.sandbox.close("a");
    rig.sandbox.write("note", "by hand");
    rig.until_task("app", "infra", "Lost");
    rig.sandbox.write("note", "by hand");
    rig.run("cancel app --abandon").succeeds();
    rig.until("app", |status| status.message().contains("nothing is applied unasked"));
    assert_eq!(rig.trace.count("made"), 2);
    rig.sandbox.open("a");
    rig.run("sync app --wait").succeeds();
    assert_eq!(rig.sandbox.read("note"), "one");
}

#[test]
fn an_apply_that_outlived_its_runner_is_stopped_and_its_state_rescued() {
    let mut rig = rig!();
    hold_up(&rig, &rig.manifest("approval: auto", ""));
    rig.runner("a").restart();
    rig.until_task("app", "infra", "Lost");
    until("the state to arrive", || !rig.roles().is_empty());
    // It may arrive before or after the news that its attempt is over.
    if rig.roles() == ["Side"] {
        rig.run("state choose app --version 1").succeeds();
    }
    assert_eq!(rig.made(), ["a", "b"]);
    rig.sandbox.open("b");
    rig.run("retry app --abandon --wait").succeeds();
    assert_eq!(rig.trace.count("a"), 1);
}

#[test]
fn a_runner_that_dies_again_while_it_recovers_loses_no_state() {
    let mut rig = rig!();
    // Terraform waits for this provisioner's output to close, and so is slow to stop.
    let slow = made_by("b", "record b; (trap '' TERM INT; pass-gate b) & wait", "terraform_data.a");
    rig.module(&(made_by("a", "record a", "") + &slow));
    rig.apply(&rig.manifest("", ""));
    rig.trace.wait_for("b");
    for _ in 0..2 {
        rig.runner("a").restart();
        until("the runner to wait", || rig.runners[0].stderr().contains("waiting for an apply"));
    }
    rig.sandbox.open("b");
    until("the state to arrive", || !rig.roles().is_empty());
    rig.run("state pull app --version 1").succeeds().says("\"a\"");
}

/// Kills the runner during an apply, which then ends with nobody to take its state.
fn strand_a_state(rig: &mut Rig) {
    hold_up(rig, &rig.manifest("approval: auto", ""));
    rig.runner("a").kill();
    rig.until_task("app", "infra", "Lost");
    rig.sandbox.open("b");
    until("Terraform to give up", || has_file(rig, "scratch", "errored.tfstate"));
}

#[test]
fn a_runner_delivers_a_rescued_state_before_it_takes_the_next_attempt() {
    let mut rig = rig!("--lease", "1s");
    strand_a_state(&mut rig);
    rig.run("retry app --abandon").succeeds();
    rig.runner("a").restart();
    rig.until("app", |status| status.message().contains("windlass state choose app"));
    assert_eq!(rig.trace.lines(), ["a", "b"]);
}

#[test]
fn a_side_version_that_arrives_after_a_successful_run_takes_ready_away() {
    let mut rig = rig!("--lease", "1s");
    strand_a_state(&mut rig);
    rig.add_runner(RunnerSetup::named("b"));
    rig.run("retry app --abandon --wait").succeeds();
    rig.runner("a").restart();
    rig.until("app", |status| status.ready().1 == "StateConflict");
    rig.run("describe app").says("windlass state choose app");
    rig.run("state choose app --main").succeeds();
    rig.until("app", |status| status.ready().0 == "True");
}

#[test]
fn a_rescued_state_that_cannot_be_journalled_stays_until_the_scheduler_has_it() {
    let mut rig = rig!("--lease", "1s");
    strand_a_state(&mut rig);
    rig.scheduler.kill();
    // In the place of the journal's folder, this fails every write as a full disk does.
    let journal = rig.runners[0].data_dir().join("states");
    let _ = std::fs::remove_dir_all(&journal);
    std::fs::write(journal, "").unwrap();
    for _ in 0..2 {
        rig.runner("a").restart();
        until("the runner to try", || rig.runners[0].stderr().contains("cannot journal a state"));
        assert!(has_file(&rig, "scratch", "errored.tfstate"));
    }
    rig.scheduler.restart();
    until("the state to be stored", || rig.roles().contains(&"Side".into()));
    until("the workspace to go", || !has_file(&rig, "scratch", "errored.tfstate"));
}

#[test]
fn an_abandoned_attempt_writes_a_side_version_which_blocks_applies_until_a_choice() {
    let mut rig = rig!("--lease", "1s");
    hold_up(&rig, &rig.manifest("approval: auto", ""));
    rig.runner("a").signal(Signal::SIGSTOP);
    rig.until_task("app", "infra", "Lost");
    rig.run("cancel app --abandon").succeeds();
    rig.sandbox.open("b");
    rig.runner("a").signal(Signal::SIGCONT);
    until("the side version", || rig.roles().contains(&"Side".into()));
    until("the attempt to end", || !has_file(&rig, "scratch", ".pin"));
    rig.run("retry app --wait").fails().says("windlass state choose app");
    let newest = rig.roles().len();
    rig.run(&format!("state choose app --version {newest}")).succeeds();
    rig.run("retry app --wait").succeeds();
    assert_eq!(rig.trace.count("a"), 1);
}
