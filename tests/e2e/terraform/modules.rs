//! Variables, outputs, drift, deletion and failures.

use std::{fs, path::Path};

use serde_json::json;
use windlass_tests::{Process, files_under, repository, resource, tool};

use super::{FILE, made_by};

#[test]
fn the_example_gets_healthy_is_mended_and_is_destroyed() {
    let rig = rig!();
    let file = repository().join("examples/terraform/windlass.yaml");
    let parent = format!("parent={}", rig.sandbox.root().display());
    let given = ["-f", file.to_str().unwrap(), "--param", &parent];
    rig.run_with("apply --wait", &given).succeeds();
    let status = rig.describe("site");
    assert_eq!(status.ready(), ("True", "HealthCheckSucceed"));
    assert!(status.outputs()["port"].is_number());
    rig.run("describe site").says("3 added, 0 changed, 0 destroyed");

    let page = Path::new(status.outputs()["page"].as_str().unwrap());
    fs::write(page, "defaced").unwrap();
    rig.run_with("diff --live", &given).fails().says("local_file.page");
    assert_eq!(rig.describe("site").condition("Drifted").0, "True");
    rig.run("sync site --wait").succeeds();
    assert_eq!(fs::read_to_string(page).unwrap(), "Hello from Terraform\n");

    rig.run("delete site --wait").succeeds();
    assert!(!page.parent().unwrap().exists());
}

#[test]
fn terraform_itself_applies_an_approved_plan_and_destroys() {
    let rig = rig!();
    rig.module(FILE);
    rig.apply(&rig.manifest("binary: terraform, approval: manual", ""));
    rig.until_task("app", "infra", "Waiting");
    rig.run("approve app --wait").succeeds();
    rig.run("logs app").says("Terraform 1.");
    assert_eq!(rig.sandbox.read("note"), "one");
    rig.run("delete app").succeeds();
    rig.until("app", |it| it.task("infra")["approvalDigest"].is_string());
    rig.run("approve app").succeeds().says("1 to destroy");
    windlass_tests::until("the file to go", || !rig.sandbox.path("note").exists());
}

#[test]
fn vars_win_over_the_modules_own_values_and_an_ephemeral_one_reaches_the_apply() {
    for program in ["tofu", "terraform"] {
        let rig = rig!();
        rig.module(&format!("{FILE}\nvariable \"token\" {{ ephemeral = true }}"));
        rig.sandbox.write("source/terraform.tfvars", "text = \"of the module\"\n");
        rig.deploy(&format!("binary: {program}, vars: {{text: given, token: a}}")).succeeds();
        assert_eq!(rig.sandbox.read("note"), "given", "{program}");
    }
}

#[test]
fn values_keep_their_types_and_sensitive_ones_are_never_in_clear() {
    let rig = rig!();
    rig.module(
        r#"
variable "given" {}
variable "size" {}
output "same" { value = var.given }
output "size" { value = var.size }
output "word" {
  value     = "sw${lower("ORDFISH")}"
  sensitive = true
}
output "flag" {
  value     = true
  sensitive = true
}"#,
    );
    rig.sandbox.write("source/a.tfvars", "size = 3\ngiven = 0\n");
    let tasks = "{name: infra, kind: Terraform, spec: {varFiles: [a.tfvars], \
                 vars: {given: {n: 1.5, list: [true, '${x}', '7']}}}}, \
                 {name: use, kind: Exec, spec: {env: {W: '{{ outputs.word }}'}, \
                 script: 'echo $W; test ${#W} = 9'}}";
    let manifest = resource("app", &format!("{{source: {{path: source}}, tasks: [{tasks}]}}"));
    rig.apply_and_wait(&manifest).succeeds().never_says("swordfish");
    let same = json!({"n": 1.5, "list": [true, "${x}", "7"]});
    let outputs = json!({"same": same, "size": 3, "word": "***", "flag": "***"});
    assert_eq!(*rig.describe("app").outputs(), outputs);
    assert_eq!(rig.state()["outputs"]["word"]["value"], "swordfish");
    let stored = [rig.scheduler.data_dir(), rig.runners[0].data_dir()];
    for file in stored.iter().flat_map(|folder| files_under(folder)) {
        let bytes = fs::read(&file).unwrap_or_default();
        let in_clear = String::from_utf8_lossy(&bytes).contains("swordfish");
        assert!(!in_clear || file.starts_with(stored[1].join("scratch")), "{file:?}");
    }
}

#[test]
fn prevent_destroy_stops_a_replacement_until_it_is_lifted() {
    let rig = rig!();
    rig.module(FILE);
    let guarded = |vars| rig.manifest(vars, "lifecycle: {preventDestroy: true}");
    rig.apply_and_wait(&guarded("")).succeeds();
    let refused = rig.apply_and_wait(&guarded("approval: auto, vars: {text: two}")).fails();
    refused.says("preventDestroy").says("local_file.note");
    assert_eq!(rig.sandbox.read("note"), "one");
    rig.apply(&rig.manifest("approval: auto, vars: {text: two}", ""));
    rig.run("retry app --wait").succeeds();
    assert_eq!(rig.sandbox.read("note"), "two");
}

#[test]
fn bad_configuration_is_fatal_with_its_place_and_can_be_deleted() {
    let rig = rig!();
    for (module, cause) in [
        ("locals {\n  a =\n}\n", "main.tf:2: Invalid expression"),
        ("\n\noutput \"a\" { value = var.b }\n", "main.tf:3: Reference to undeclared"),
    ] {
        rig.module(module);
        rig.deploy("").fails().says(cause);
        assert_eq!(rig.describe("app").task("infra")["attempts"].as_array().unwrap().len(), 1);
    }
    rig.deploy("path: nowhere").fails().says("no .tf files in `nowhere`");
    let sourceless = rig.manifest("", "").replace("source: {path: source},", "");
    rig.apply_and_wait(&sourceless).fails().says("the resource has no `source`");
    rig.run("delete app --wait").succeeds();
}

#[test]
fn a_failed_apply_is_planned_again_from_what_it_made() {
    let rig = rig!();
    let once = "is-open tried || { touch $SANDBOX/gates/tried; exit 1; }";
    rig.module(&(made_by("a", "record a", "") + &made_by("b", once, "terraform_data.a")));
    rig.deploy("approval: auto").succeeds();
    assert_eq!(rig.trace.lines(), ["a"]);
    assert_eq!(rig.made(), ["a", "b"]);
}

#[test]
fn tasks_at_once_share_one_copy_of_a_provider() {
    let rig = rig!();
    rig.module(r#"resource "random_id" "a" { byte_length = 4 }"#);
    let task = "{name: infra, kind: Terraform, retry: {attempts: 1}}";
    let spec = format!("{{source: {{path: source}}, tasks: [{task}]}}");
    let manifest = ["a", "b", "c"].map(|name| resource(name, &spec)).concat();
    rig.apply_and_wait(&manifest).succeeds();
    let cached = rig.runners[0].data_dir().join("providers/default.unlocked/plugins");
    assert!(cached.join("registry.opentofu.org/hashicorp/random").is_dir());
    assert_eq!(rig.items("state list").len(), 3);
}

#[test]
fn a_mark_plans_the_pinned_commit_and_a_setup_mark_the_newest() {
    let rig = rig!();
    let Some(program) = tool("git", "git sources") else {
        return;
    };
    let commit = |word: &str| {
        (rig.sandbox).write("origin/main.tf", format!("output \"word\" {{ value = \"{word}\" }}"));
        let author = "-c user.name=test -c user.email=test@example.com";
        for line in ["init", "add .", "commit -m change"] {
            let mut git = rig.sandbox.command(&program);
            git.args(format!("-C origin {author} {line}").split(' '));
            Process::spawn(&rig.sandbox, &mut git).finish().succeeds();
        }
    };
    commit("one");
    let url = rig.sandbox.path("origin");
    let spec =
        format!("{{source: {{git: {{url: {url:?}}}}}, tasks: [{{name: infra, kind: Terraform}}]}}");
    rig.apply_and_wait(&resource("app", &spec)).succeeds();
    commit("two");
    rig.run("annotate app tf.galleybyte.com/retry=1 --wait").succeeds();
    let status = rig.describe("app");
    assert_eq!((&status.run()["number"], &status.outputs()["word"]), (&json!(2), &json!("one")));
    assert_eq!(status.task("infra")["message"], "No changes");
    rig.run("annotate app tf.galleybyte.com/retry=2/setup --wait").succeeds();
    assert_eq!(rig.describe("app").outputs()["word"], "two");
}

#[test]
fn the_short_parts_of_a_sensitive_object_mask_nothing_else() {
    let rig = rig!();
    rig.module(
        r#"
output "login" {
  value     = { user = "app", port = 5432, word = "swordfish-99" }
  sensitive = true
}
output "host" { value = "app.example" }
output "port" { value = 5432 }
output "url" { value = "db://swordfish-99" }"#,
    );
    rig.deploy("").succeeds();
    let outputs = json!({"login": "***", "host": "app.example", "port": 5432, "url": "***"});
    assert_eq!(*rig.describe("app").outputs(), outputs);
    rig.run("annotate app windlass/retry=1 --wait").succeeds();
    assert_eq!(*rig.describe("app").outputs(), outputs);
}

#[test]
fn a_null_output_is_null_for_later_tasks_also_when_nothing_changes() {
    let rig = rig!();
    rig.module(&(made_by("a", "true", "") + "\noutput \"replica\" { value = null }"));
    let tasks = r#"{name: infra, kind: Terraform},
        {name: own, kind: Exec, spec: {script: 'echo ''{"also": null}'' > "$WINDLASS_OUTPUT"'}},
        {name: never, kind: Exec, when: outputs.replica != none, spec: {script: record never}},
        {name: use, kind: Exec, when: outputs.also is none,
         spec: {env: {R: '{{ outputs.replica }}'}, script: 'record "[$R]"'}}"#;
    let tasks = tasks.replace('\n', " ");
    rig.apply_and_wait(&resource(
        "app",
        &format!("{{source: {{path: source}}, tasks: [{tasks}]}}"),
    ))
    .succeeds();
    rig.run("annotate app windlass/retry=1 --wait").succeeds();
    assert_eq!(rig.trace.lines(), ["[]", "[]"]);
    assert_eq!(*rig.describe("app").outputs(), json!({"replica": null, "also": null}));
}

#[test]
fn a_deletion_works_after_what_a_data_source_reads_has_gone() {
    let rig = rig!();
    let network = rig.sandbox.write("network", "net-1");
    let data = format!("\ndata \"local_file\" \"network\" {{ filename = {network:?} }}");
    rig.module(&(FILE.replace("= var.text", "= data.local_file.network.content") + &data));
    rig.deploy("").succeeds();
    fs::remove_file(network).unwrap();
    rig.run("delete app --wait").succeeds();
    assert!(!rig.sandbox.path("note").exists());
}

#[test]
fn variables_that_sops_has_encrypted_are_refused() {
    let rig = rig!();
    rig.module(FILE);
    let cipher = "ENC[AES256_GCM,data:AA,type:str]";
    let encrypted = json!({"text": cipher, "sops": {"mac": cipher}}).to_string();
    for (name, spec) in [("a.json", "varFiles: [a.json]"), ("b.auto.tfvars.json", "vars: {}")] {
        rig.sandbox.write(&format!("source/{name}"), &encrypted);
        rig.deploy(spec).fails().says(&format!("{name} is encrypted"));
    }
}
