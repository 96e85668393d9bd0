//! The state that the scheduler keeps.

use super::{FILE, made_by};

#[test]
fn it_follows_a_rename_and_outlives_its_resource() {
    let rig = rig!();
    rig.module(&made_by("a", "record a", ""));
    rig.deploy("").succeeds();
    let renamed = (rig.manifest("", "")).replace("name: infra", "name: base, previousName: infra");
    rig.apply_and_wait(&renamed).succeeds();
    rig.run("delete app --orphan --wait").succeeds();
    assert_eq!(rig.items("state list")[0]["task"], "base");
    rig.apply_and_wait(&renamed).succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
}

#[test]
fn a_local_state_is_refused_until_it_is_pushed_and_then_nothing_is_made_twice() {
    let rig = rig!();
    let module = made_by("a", "record a", "");
    rig.module(&module);
    let mut tofu = rig.sandbox.command("tofu");
    tofu.args(["-chdir=source", "apply", "-auto-approve"]);
    windlass_tests::Process::spawn(&rig.sandbox, &mut tofu).finish().succeeds();
    rig.deploy("").fails().says("windlass state push app");

    let state = rig.sandbox.read("source/terraform.tfstate");
    std::fs::remove_file(rig.sandbox.path("source/terraform.tfstate")).unwrap();
    rig.module(&format!("{module}\nterraform {{\n backend \"local\" {{}}\n}}"));
    rig.deploy("").fails().says("`local` backend").says("state push");

    rig.feed("state push app -", &state).is_refused().says("--task");
    rig.feed("state push app - --task infra", "{}").is_refused().says("not a state file");
    rig.feed("state push app! - --task infra", &state).is_refused().says("a name has");
    rig.feed("state push app - --task infra", &state).succeeds();
    assert_eq!(rig.run("state pull app").succeeds().stdout, state);
    rig.module(&module);
    rig.deploy("").succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);

    let other = r#"{"version": 4, "serial": 99, "lineage": "other"}"#;
    rig.feed("state push app -", other).is_refused().says("lineage");
    rig.feed("state push app - --force", other).succeeds();
    rig.run("state choose app --version 1").succeeds();
    assert_eq!(rig.made(), ["a"]);
}

#[test]
fn one_of_twenty_megabytes_is_stored_and_read_again() {
    let rig = rig!();
    rig.module(
        r#"
variable "mark" {}
resource "terraform_data" "mark" { input = var.mark }
resource "terraform_data" "large" {
  triggers_replace = sensitive(format("%01000000d", 0))
  count            = 21
}"#,
    );
    rig.deploy("vars: {mark: 1}").succeeds();
    rig.deploy("vars: {mark: 2}").succeeds();
    rig.run("describe app").says("0 added, 1 changed, 0 destroyed");
    assert!(rig.run("state pull app").succeeds().stdout.len() > 20 << 20);
}

#[test]
fn a_deletion_destroys_what_it_holds_though_this_resource_applied_nothing() {
    let rig = rig!();
    rig.module(FILE);
    rig.deploy("").succeeds();
    rig.run("delete app --orphan --wait").succeeds();
    rig.deploy("binary: absent").fails();
    rig.run("delete app --wait").fails().says("`absent`");
    rig.run("delete app --orphan --wait").succeeds();

    let guarded = rig.manifest("vars: {text: two}", "lifecycle: {preventDestroy: true}");
    rig.apply_and_wait(&guarded).fails().says("preventDestroy");
    rig.apply(&rig.manifest("vars: {text: two}", "suspend: true"));
    assert_eq!(rig.sandbox.read("note"), "one");
    rig.run("delete app --wait").succeeds();
    assert!(!rig.sandbox.path("note").exists());
}

#[test]
fn an_orphaned_one_is_adopted_by_previous_name_and_a_misspelt_task_is_refused() {
    let rig = rig!();
    rig.module(&made_by("a", "record a", ""));
    rig.deploy("").succeeds();
    let state = rig.state().to_string();
    rig.feed("state push app - --task infar", &state).is_refused().says("did you mean `infra`?");
    rig.run("delete app --orphan --wait").succeeds();
    let renamed = (rig.manifest("", "")).replace("name: infra", "name: base, previousName: infra");
    rig.apply_and_wait(&renamed).succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
    assert_eq!(rig.items("state list").len(), 1);
    rig.feed("state push app - --task next --force", &state).succeeds();
}

#[test]
fn a_push_for_no_resource_names_its_namespace() {
    let rig = rig!();
    let state = r#"{"version": 4, "serial": 1, "lineage": "a"}"#;
    let pushed = rig.feed("state push app - --task infra", state).succeeds();
    pushed.says("namespace `default`, which has no resource `app`");
}
