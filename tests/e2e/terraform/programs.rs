//! Which program runs, and what its environment tells it.

use serde_json::json;
use windlass_tests::{Kubernetes, Process, resource};

use super::{FILE, made_by};

#[test]
fn a_state_stays_with_the_program_that_wrote_it() {
    let rig = rig!();
    rig.module(&made_by("a", "record a", ""));
    rig.deploy("binary: terraform").succeeds();
    rig.module(FILE);
    rig.deploy("approval: auto").succeeds();
    let provider = rig.state()["resources"][0]["provider"].to_string();
    assert!(provider.contains("registry.terraform.io"), "{provider}");

    // The state alone tells it, too.
    rig.run("delete app --orphan --wait").succeeds();
    rig.deploy("").succeeds();
    rig.run("logs app").says("Terraform 1.").never_says("OpenTofu");

    let only_tofu = rig.sandbox.path("only-tofu");
    std::fs::create_dir(&only_tofu).unwrap();
    std::os::unix::fs::symlink(rig.sandbox.path("bin/tofu"), only_tofu.join("tofu")).unwrap();
    let manifest = rig.manifest("", "").replace("env: {", &format!("env: {{PATH: {only_tofu:?}, "));
    rig.apply_and_wait(&manifest).fails().says("written by Terraform");
}

#[test]
fn a_state_of_terraforms_in_a_backend_is_not_handed_to_opentofu_unasked() {
    let rig = rig!();
    let (_server, remote, config) = super::backends::serve();
    rig.module(FILE);
    for line in ["init", "apply -auto-approve -var sandbox=.."] {
        let mut command = rig.sandbox.command("terraform");
        command.env("CHECKPOINT_DISABLE", "1").arg("-chdir=source").args(line.split(' '));
        Process::spawn(&rig.sandbox, &mut command).finish().succeeds();
    }
    remote.lock().unwrap().state = Some(rig.sandbox.read("source/terraform.tfstate").into());
    std::fs::remove_dir_all(rig.sandbox.path("source")).unwrap();
    rig.module(&(FILE.to_owned() + super::backends::BLOCK));
    rig.deploy(&config).fails().says("written by Terraform").says("binary: terraform");
}

#[test]
fn arguments_in_the_environment_are_honoured_or_refused() {
    let rig = rig!();
    rig.module("variable \"size\" {}\noutput \"size\" { value = var.size }");
    rig.sandbox.write("source/big one.tfvars", "size = 9\n");
    let deploy = |env| {
        let task = json!({"name": "infra", "kind": "Terraform", "spec": {"env": env}});
        rig.apply_and_wait(&resource(
            "app",
            &format!("{{source: {{path: source}}, tasks: [{task}]}}"),
        ))
    };
    deploy(json!({"TF_CLI_ARGS_plan": "-refresh=false"})).fails().says("has `-refresh`");
    deploy(json!({"TF_WORKSPACE": "prod"})).fails().says("`TF_WORKSPACE`");
    deploy(json!({"TF_CLI_ARGS": "-var-file='big one.tfvars' -parallelism 1"})).succeeds();
    assert_eq!(rig.describe("app").outputs()["size"], 9);
}

#[test]
fn the_workspace_that_the_environment_names_holds_the_state() {
    let rig = rig!();
    let Some(kube) = Kubernetes::start("tf-workspace") else { return };
    rig.module(
        "terraform {\n  backend \"kubernetes\" {}\n}\noutput \"space\" { value = terraform.workspace }",
    );
    let backend = json!({
        "config_path": kube.kubeconfig_path(), "namespace": "tf-workspace", "secret_suffix": "app",
    });
    let spec = json!({"env": {"TF_WORKSPACE": "prod"}, "backendConfig": backend});
    let task = json!({"name": "infra", "kind": "Terraform", "spec": spec});
    let manifest = resource("app", &format!("{{source: {{path: source}}, tasks: [{task}]}}"));
    rig.apply_and_wait(&manifest).succeeds();
    assert_eq!(rig.describe("app").outputs()["space"], "prod");
    assert!(kube.get("secret/tfstate-prod-app").is_some());
}
