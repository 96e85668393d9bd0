//! Moves from both Terraform controllers. Each starts from a state that the real OpenTofu has written
//! to a Secret of a real API server, through the `kubernetes` backend, as a controller's pod does.

use serde_json::{Value, json};
use windlass_tests::{Cluster, HttpServer, Kubernetes, Process, Response};

use super::terraform::{approve_first_plan, commit, echoing, start, start_with};

/// A new `id` would mean a second database. The filler makes the state larger than one variable of an
/// environment may be.
const DATABASE: &str = r#"
resource "terraform_data" "db" {
  triggers_replace = terraform.workspace
  input            = [for a in range(60) : [for b in range(60) : sha512("${a} ${b}")]]
}
output "id" { value = terraform_data.db.id }
output "ports" { value = [80, 443] }
"#;

fn backend(kube: &Kubernetes, namespace: &str, suffix: &str) -> String {
    let path = kube.kubeconfig_path();
    format!(
        "terraform {{\n  backend \"kubernetes\" {{\n    secret_suffix = \"{suffix}\"\n    namespace = \"{namespace}\"\n    config_path = \"{path}\"\n  }}\n}}\n"
    )
}

/// Applies [`DATABASE`] as a controller has, exports the Secrets to `state.yaml`, and gives its `id`.
fn run_controller(cluster: &Cluster, kube: &Kubernetes, backend: &str, workspace: &str) -> Value {
    cluster.sandbox.write("pod/main.tf", format!("{DATABASE}{backend}"));
    let tofu = |line: &str| {
        let mut command = cluster.sandbox.command(cluster.sandbox.path("bin/tofu"));
        Process::spawn(&cluster.sandbox, command.arg("-chdir=pod").args(line.split(' ')))
            .finish()
            .succeeds()
    };
    for line in ["init", &format!("workspace select -or-create {workspace}"), "apply -auto-approve"]
    {
        tofu(line);
    }
    cluster.sandbox.write(
        "state.yaml",
        kube.kubectl(&["get", "secrets", "-l", "tfstate=true", "-o", "yaml"]).succeeds().stdout,
    );
    tofu("output -json id").json()
}

fn flux(name: &str, namespace: &str, url: &str, mut spec: Value) -> String {
    let metadata = json!({"name": name, "namespace": namespace});
    spec["sourceRef"] = json!({"kind": "GitRepository", "name": name});
    spec["approvePlan"] = "auto".into();
    let repository = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": metadata, "spec": {"url": url, "ref": {"branch": "main"}}});
    let object = json!({"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "metadata": metadata, "spec": spec});
    format!("{repository}\n---\n{object}")
}

#[test]
fn tofu_controllers_object_goes_on_with_its_state_workspace_template_and_secret_of_outputs() {
    let Some(kube) = Kubernetes::start("flux-moving") else { return };
    let Some(cluster) = start_with(kube.runner("a")) else { return };
    let id = run_controller(&cluster, &kube, &backend(&kube, "flux-moving", "shop"), "live");
    let owner = json!({"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "name": "shop", "uid": "4f"});
    kube.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "out", "ownerReferences": [owner]}}).to_string());
    cluster
        .sandbox
        .write("origin/main.tf.tpl", format!("{{{{ if .Values.wanted }}}}{DATABASE}{{{{ end }}}}"));
    cluster
        .sandbox
        .write("origin/rest.tf", "variable \"values\" {}\nterraform {\n  backend \"s3\" {}\n}\n");
    let Some(url) = commit(&cluster.sandbox) else { return };
    let spec = json!({"workspace": "live", "values": {"wanted": true}, "writeOutputsToSecret": {"name": "out"}});
    cluster.sandbox.write("shop.yaml", flux("shop", "flux-moving", &url, spec));
    let shop = "shop -n flux-moving";

    cluster.run("apply -f shop.yaml").succeeds().says("kubectl get secret tfstate-live-shop");
    cluster.until(shop, |it| it.task("terraform")["approvalDigest"].is_string());
    for input in ["-f shop.yaml -f state.yaml", "-f shop.yaml"] {
        cluster.run(&format!("apply {input} --wait")).succeeds();
        assert_eq!(cluster.describe(shop).outputs()["id"], id);
    }
    let shown = "{{index .data \"ports\" | base64decode}} {{.data.id | base64decode}} {{.metadata.ownerReferences}}";
    let written =
        kube.kubectl(&["get", "secret", "out", "-o", &format!("go-template={shown}")]).succeeds();
    assert_eq!(written.stdout, format!("[80,443] {} <no value>", id.as_str().unwrap()));
}

#[test]
fn terraform_operators_object_goes_on_with_its_state_and_never_returns_to_an_outdated_one() {
    let Some(kube) = Kubernetes::start("tfo-moving") else { return };
    let Some(cluster) = start() else { return };
    let backend = backend(&kube, "tfo-moving", "own-suffix");
    let id = run_controller(&cluster, &kube, &backend, "default");
    let spec = json!({"terraformModule": {"inline": DATABASE}, "backend": backend});
    let object = json!({"apiVersion": "tf.galleybytes.com/v1beta1", "kind": "Terraform", "metadata": {"name": "db"}, "spec": spec});
    cluster.sandbox.write("db.json", object.to_string());

    cluster.run("apply -f db.json -f state.yaml --wait").succeeds();
    assert_eq!(cluster.describe("db").outputs()["id"], id);
    cluster.run("state pull db --task terraform").succeeds().says(id.as_str().unwrap());
    let grown = object.to_string().replacen(
        "resource ",
        r#"resource \"terraform_data\" \"more\" {}\nresource "#,
        1,
    );
    cluster.sandbox.write("db.json", grown);
    cluster.run("apply -f db.json -f state.yaml --wait").succeeds().says("1 added");
    cluster.run("apply -f db.json --wait").fails().says("state");
}

#[test]
fn files_from_secrets_reach_the_module_and_a_webhook_may_refuse_the_plan() {
    let Some(cluster) = start() else { return };
    let policy = HttpServer::start(|request| {
        let posted: Value = serde_json::from_slice(&request.body).unwrap();
        let size = &posted["status"]["tfplan"]["variables"]["size"]["value"];
        Response::status(200).body(
            json!({"passed": size == "small" && posted["kind"] == "Terraform", "why": size})
                .to_string(),
        )
    });
    let files = r#"
output "files" { value = file("keys/id") == file(pathexpand("~/.cloud/login")) && file("keys/id") == "made-up" ? "found" : "lost" }
output "config" { value = fileexists(pathexpand("~/generated.tfrc")) }
"#;
    cluster.sandbox.write("origin/main.tf", echoing(&["size", "zone"]) + files);
    cluster.sandbox.write("origin/prod.auto.tfvars", "zone = \"own\"");
    cluster.sandbox.write("origin/dev_override.tf", "output \"files\" { value = \"hidden\" }");
    cluster.sandbox.write("origin/.sourceignore", "dev_*.tf");
    let Some(url) = commit(&cluster.sandbox) else { return };
    for (name, data) in [
        ("cloud", json!({"key": "made-up"})),
        ("cli", json!({"own.tfrc": "disable_checkpoint = true"})),
    ] {
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}).to_string());
    }
    let mapping = |location, path| json!({"location": location, "path": path, "secretRef": {"name": "cloud", "key": "key"}});
    let sized = |size: &str| {
        flux(
            "app",
            "default",
            &url,
            json!({
                "vars": [{"name": "size", "value": size}, {"name": "zone", "value": "given"}],
                "parallelism": 2,
                "remediation": {"retries": 1},
                "cliConfigSecretRef": {"name": "cli"},
                "fileMappings": [mapping("workspace", "keys/id"), mapping("home", ".cloud/login")],
                "webhooks": [{"stage": "post-planning", "url": policy.url(), "testExpression": "${{ .passed }}", "errorMessageTemplate": "too ${{ .why }}"}],
            }),
        )
    };
    cluster.apply(&sized("small"));
    approve_first_plan(&cluster, "app");
    assert_eq!(
        cluster.describe("app").outputs(),
        &json!({"size": "small", "zone": "own", "files": "found", "config": true})
    );
    cluster.apply_and_wait(&sized("large")).fails().says("too large");
    cluster.run("state pull app --task terraform").succeeds().says("small").never_says("large");
}
