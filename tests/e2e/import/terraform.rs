//! The objects of both Terraform controllers, applied with the real OpenTofu.

use serde_json::json;
use windlass_tests::{
    Cluster, HttpServer, Kubernetes, Process, Response, RunnerSetup, Sandbox, tool,
};

use super::{assert_prints_what_is_stored, edited, sample};

const SUITE: &str = "Terraform imports";

pub fn install_tofu(sandbox: &Sandbox) -> Option<()> {
    std::os::unix::fs::symlink(tool("tofu", SUITE)?, sandbox.path("bin/tofu")).unwrap();
    Some(())
}

pub fn start() -> Option<Cluster> {
    start_with(RunnerSetup::named("a"))
}

pub fn start_with(runner: RunnerSetup) -> Option<Cluster> {
    let mut cluster = Cluster::with(&[], []);
    install_tofu(&cluster.sandbox)?;
    cluster.add_runner(runner);
    Some(cluster)
}

/// An imported object that has no state asks once before it creates anything.
#[track_caller]
pub fn approve_first_plan(cluster: &Cluster, name: &str) {
    let waiting = cluster.until(name, |it| it.task("terraform")["approvalDigest"].is_string());
    assert!(
        waiting.task("terraform")["approvalMessage"].to_string().contains("windlass state push")
    );
    cluster.run(&format!("approve {name} --wait")).succeeds();
}

/// Commits the folder `origin`, and gives its URL.
pub fn commit(sandbox: &Sandbox) -> Option<String> {
    sandbox.write("home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n");
    for line in ["init --initial-branch main", "add .", "commit -m modules"] {
        let mut command = sandbox.command(tool("git", SUITE)?);
        command.args(["-C", "origin"]).args(line.split(' '));
        Process::spawn(sandbox, &mut command).finish().succeeds();
    }
    Some(format!("file://{}", sandbox.path("origin").display()))
}

/// A module that gives each of its variables back as an output.
pub fn echoing(variables: &[&str]) -> String {
    let echo = |name: &&str| {
        format!("variable \"{name}\" {{}}\noutput \"{name}\" {{ value = var.{name} }}\n")
    };
    variables.iter().map(echo).collect::<String>() + "resource \"terraform_data\" \"it\" {}\n"
}

#[test]
fn tofu_controllers_objects_apply_from_git_in_order_with_their_inputs_approval_and_checks() {
    let Some(kube) = Kubernetes::start("flux-inputs") else { return };
    let Some(cluster) = start_with(kube.runner("a")) else { return };
    let (sandbox, server) = (&cluster.sandbox, HttpServer::start(|_| Response::status(200)));
    sandbox.write("origin/network/main.tf", echoing(&["address", "note"]));
    sandbox.write("origin/shared/port.tfvars", format!("address = \"{}\"\n", server.address()));
    let secret = r#"
variable "password" {}
output "length" {
  value = length(var.password)
  precondition {
    condition     = length(var.password) == 15
    error_message = "The Secret has not arrived."
  }
}
"#;
    sandbox
        .write("origin/shop/main.tf", echoing(&["values", "greeting", "sizes", "region"]) + secret);
    let Some(url) = commit(sandbox) else { return };
    let text = edited(&sample("tofu-controller.yaml"), "https://git.example.com/infra.git", &url);
    sandbox.write("flux.yaml", text);

    cluster.run("apply -f flux.yaml").succeeds();
    approve_first_plan(&cluster, "network");
    cluster.until("shop", |shop| shop.task("terraform")["approvalDigest"].is_string());
    assert_eq!(cluster.describe("network").ready(), ("True", "HealthCheckSucceed"));
    let from_file_and_vars =
        json!({"address": server.address().to_string(), "note": "{{ <kept> }}"});
    assert_eq!(cluster.describe("network").outputs(), &from_file_and_vars);
    assert!(server.requests().iter().any(|request| request.target == "/ping"));
    cluster.run("approve shop --wait").succeeds();
    let expected = json!({
        "values": {"upstream": format!("http://{}/{{{{ path }}}}", server.address())},
        "greeting": "{{ 6 * 7 }} {% if %} \"{#{{{",
        "sizes": {"small": 1, "large": [2, "1.10", null]},
        "region": "eu-1",
        "length": "***",
    });
    let shop = cluster.describe("shop");
    assert_eq!(shop.outputs(), &expected);
    assert_eq!(shop["spec"]["lifecycle"]["onDelete"], "destroy");
    assert_eq!(cluster.describe("network")["spec"]["lifecycle"]["onDelete"], "orphan");
    assert_prints_what_is_stored(&cluster, sandbox, "-f flux.yaml");
}

#[test]
fn with_no_source_ref_the_path_is_local_to_the_file_and_run_needs_nothing_else() {
    let sandbox = Sandbox::new();
    let Some(()) = install_tofu(&sandbox) else { return };
    sandbox.write("infra/module/main.tf", echoing(&["text"]));
    sandbox.write(
        "infra/hello.yaml",
        r#"
apiVersion: infra.contrib.fluxcd.io/v1alpha1
kind: Terraform
spec:
  approvePlan: auto
  path: ./module
  vars: [{name: text, value: "{{ a }} {{{ b {% c {# d {"}]
  healthChecks:
    - name: record
      exec: [sh, -c, 'echo "$0" >> "$TRACE"', "{${output.text}}"]
"#,
    );
    sandbox.cli().run("run -f infra/hello.yaml").succeeds().says("hello");
    assert_eq!(sandbox.trace().lines(), ["{{{ a }} {{{ b {% c {# d {}"]);
    sandbox.cli().run("import -f infra/hello.yaml").succeeds().says("save the output in `infra`");
}

#[test]
fn terraform_operators_scripts_run_around_the_module_and_its_mark_retries() {
    let Some(cluster) = start() else { return };
    let text = sample("terraform-operator.yaml");
    let (preinit, postapply) = ("preinit of queue", "postapply {{ resource.name }}");
    cluster.apply(&text).says("8:3: spec.terraformVersion: left out");
    approve_first_plan(&cluster, "queue");
    assert_eq!(cluster.describe("queue").outputs()["queue"], "ops: {{ large }}");
    assert_eq!(cluster.trace.take(), [preinit, postapply]);

    for (mark, ran) in
        [("first", &[][..]), ("second", &[postapply]), ("third.setup", &[preinit, postapply])]
    {
        cluster.apply_and_wait(&edited(&text, "first", mark)).succeeds();
        assert_eq!(cluster.trace.take(), ran, "{mark}");
    }
    cluster.sandbox.write("queue.yaml", edited(&text, "first", "third.setup"));
    assert_prints_what_is_stored(&cluster, &cluster.sandbox, "-f queue.yaml");

    cluster.run("delete queue --yes --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["preinit-delete of queue"]);
    assert_eq!(
        cluster.run("state pull queue --task terraform").succeeds().json()["resources"],
        json!([])
    );
}

#[test]
fn terraform_operators_backend_replaces_that_of_a_module_from_git() {
    let Some(cluster) = start() else { return };
    let store = HttpServer::start(|request| {
        Response::status(if request.method == "GET" { 404 } else { 200 })
    });
    let module = echoing(&["size"]) + "terraform {\n  backend \"local\" {}\n}\n";
    cluster.sandbox.write("origin/envs/a/main.tf", module);
    let Some(url) = commit(&cluster.sandbox) else { return };
    let object = json!({
        "apiVersion": "tf.isaaguilar.com/v1alpha2",
        "kind": "Terraform",
        "metadata": {"name": "a"},
        "spec": {
            "terraformModule": {"source": format!("git::{url}//envs/a?ref=main")},
            "backend": format!("terraform {{\n backend \"http\" {{ address = \"{}\" }}\n}}", store.url()),
            "credentials": [{"secretNameRef": {"name": "cloud"}}],
        },
    });
    cluster.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {TF_VAR_size: large}}",
    );
    cluster.apply(&object.to_string());
    approve_first_plan(&cluster, "a");
    let written = store.requests().into_iter().rfind(|request| request.method == "POST").unwrap();
    let state: serde_json::Value = serde_json::from_slice(written.body.as_ref()).unwrap();
    assert_eq!(state["outputs"]["size"]["value"], "large");
}
