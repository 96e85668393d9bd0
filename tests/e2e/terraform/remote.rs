//! `cloud` blocks and `backend "remote"`, with runs that the service executes.

use serde_json::json;
use windlass_tests::until;

use super::{Rig, approval::proposal, service::Service};

const MODULE: &str = r#"
variable "cidr" { default = "of the module" }
resource "terraform_data" "db" { triggers_replace = var.cidr }
output "cidr" { value = var.cidr }
output "pin" { value = "x7q" }
output "nothing" { value = null }"#;

fn manifest(rig: &Rig, fields: &str, cidr: &str, rest: &str) -> String {
    let manifest = rig.manifest(&format!("{fields}, vars: {{cidr: {cidr}}}"), rest);
    manifest.replace("name: infra", "name: infra, sensitive: [pin]")
}

fn lives_a_whole_life(rig: &Rig, service: &Service, fields: &str) {
    let guarded = "lifecycle: {preventDestroy: true}";
    rig.apply_and_wait(&manifest(rig, fields, "a", guarded)).succeeds();
    assert_eq!(*rig.describe("app").outputs(), json!({"cidr": "a", "pin": "***", "nothing": null}));
    rig.run("logs app").says("terraform_data.db will be created").never_says("x7q");
    rig.feed("diff --live -f -", manifest(rig, fields, "a", guarded)).succeeds();

    let refused = rig.apply_and_wait(&manifest(rig, fields, "b", guarded)).fails();
    refused.says("preventDestroy").says("destroy or replace terraform_data.db");
    rig.apply(&manifest(rig, fields, "c", ""));
    proposal(rig, "");
    rig.run("describe app").says("terraform_data.db must be replaced");
    assert_eq!(service.runs("applied").len(), 1);
    rig.run("approve app --wait").succeeds();
    assert_eq!(rig.describe("app").outputs()["cidr"], "c");

    rig.run("delete app --wait").succeeds();
    assert_eq!(service.runs("applied"), ["shop-prod"; 3]);
    assert!(!rig.sandbox.read("service/shop-prod.tfstate").contains("terraform_data"));
    assert!(service.runs("planned").is_empty(), "a run blocks the workspace's queue");
}

#[test]
fn a_cloud_block_is_planned_guarded_approved_and_destroyed() {
    let rig = rig!();
    let service = Service::start(&rig.sandbox);
    service.settings().structured = true;
    rig.module(&(MODULE.to_owned() + &service.block("cloud", r#"tags = ["shop"]"#)));
    lives_a_whole_life(&rig, &service, "binary: terraform, workspace: shop-prod");
}

#[test]
fn a_remote_backend_is_planned_guarded_approved_and_destroyed() {
    let rig = rig!();
    let service = Service::start(&rig.sandbox);
    rig.module(&(MODULE.to_owned() + &service.block(r#"backend "remote""#, r#"prefix = "shop-""#)));
    rig.sandbox.write("source/z.auto.tfvars", "cidr = \"of a file\"\n");
    rig.sandbox.write("source/.terraformignore", "*.json\n");
    lives_a_whole_life(&rig, &service, "workspace: prod");
}

#[test]
fn a_run_that_plans_something_else_than_was_approved_is_discarded() {
    let rig = rig!();
    let service = Service::start(&rig.sandbox);
    rig.module(
        &(MODULE.to_owned() + &service.block(r#"backend "remote""#, r#"name = "shop-test""#)),
    );
    rig.apply(&rig.manifest("approval: manual", ""));
    let first = proposal(&rig, "");
    service.settings().surprise = r#"resource "terraform_data" "db" { input = "more" }"#.into();
    rig.run("approve app").succeeds();
    proposal(&rig, &first);
    assert_eq!((service.runs("discarded").len(), service.runs("applied").len()), (1, 0));
}

#[test]
fn a_cancel_reaches_the_remote_apply() {
    let rig = rig!();
    let service = Service::start(&rig.sandbox);
    service.settings().paused = true;
    rig.module(
        &(MODULE.to_owned() + &service.block(r#"backend "remote""#, r#"name = "shop-test""#)),
    );
    rig.apply(&rig.manifest("", ""));
    until("the run to be queued", || {
        !service.runs("pending").is_empty() && rig.run("logs app").stdout.contains("runs/run-1")
    });
    rig.run("cancel app").succeeds();
    rig.until_task("app", "infra", "Cancelled");
    assert_eq!(service.runs("canceled"), ["shop-test"]);
}

#[test]
fn the_error_of_a_remote_plan_is_fatal_and_has_its_place() {
    let rig = rig!();
    let service = Service::start(&rig.sandbox);
    let block = service.block("cloud", r#"name = "shop-test""#);
    rig.module(&format!("output \"a\" {{ value = var.b }}{block}"));
    rig.deploy("").fails().says("main.tf:1: Reference to undeclared");
    assert_eq!(service.runs("errored").len(), 1);
}
