//! Secrets in a plan's text.

use super::Rig;

/// Marks nothing as sensitive.
const MODULE: &str = r#"
variable "password" {}
variable "key" {}
variable "size" {}
resource "terraform_data" "plain" { input = var.password }
resource "terraform_data" "derived" {
  input = { reversed = strrev(var.password), pin = jsondecode(var.key).id, size = var.size }
}
resource "terraform_data" "json" { triggers_replace = var.key }
output "url" { value = "db://${var.password}" }
output "loud" { value = upper(var.password) }
output "size" { value = var.size }"#;

const VARS: &str = "password: '{{ secrets.s.password }}', key: '{{ secrets.s.key }}'";

fn rotate(rig: &Rig, word: &str) {
    let key = serde_json::json!({"id": &word[..3], "body": format!("{word}-body")}).to_string();
    let data = serde_json::json!({"password": word, "key": key});
    rig.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {data}}}"
    ));
}

#[track_caller]
fn plan_without(rig: &Rig, words: &[&str]) -> String {
    let log = rig.run("logs app infra").succeeds().stdout.clone();
    for word in words {
        let reversed: String = word.chars().rev().collect();
        assert!(
            !log.contains(&word[..3])
                && !log.contains(&word.to_uppercase())
                && !log.contains(&reversed),
            "{word} in {log}"
        );
    }
    log
}

#[test]
fn what_is_made_of_a_secret_is_hidden_before_and_after_a_rotation() {
    for binary in ["tofu", "terraform"] {
        let rig = rig!();
        let deploy = |size| {
            let fields =
                format!("binary: {binary}, approval: auto, vars: {{{VARS}, size: {size}}}");
            rig.deploy(&fields).succeeds();
        };
        rig.module(MODULE);
        rotate(&rig, "QZold-word");
        deploy("small");
        assert!(plan_without(&rig, &["QZold-word"]).contains(r#""small""#));

        let outputs = rig.run("describe app").stdout.clone();
        assert!(outputs.contains("small") && !outputs.contains("QZOLD"), "{outputs}");

        rotate(&rig, "XKnew-word");
        deploy("large");
        let log = plan_without(&rig, &["QZold-word", "XKnew-word"]);
        assert!(
            log.contains(r#""small" -> "large""#) && log.contains("(sensitive value)"),
            "{log}"
        );

        // Nothing in this plan leads from a variable to the values that it destroys.
        rotate(&rig, "JVlast-word");
        rig.module(&MODULE[..MODULE.find("resource").unwrap()]);
        deploy("none");
        assert!(plan_without(&rig, &["XKnew-word"]).contains("3 to destroy"));
    }
}

#[test]
fn a_module_that_cannot_take_a_sensitive_variable_still_runs_and_hides_it() {
    let rig = rig!();
    rig.module(
        r#"variable "password" {}
variable "key" {}
resource "terraform_data" "each" {
  for_each = toset([for name in keys(jsondecode(var.key)) : name])
  input    = upper(var.password)
}"#,
    );
    for (word, size) in [("QZold-word", 1), ("XKnew-word", 2)] {
        rotate(&rig, word);
        rig.deploy(&format!("vars: {{{VARS}}}, files: {{round: '{size}'}}")).succeeds();
        plan_without(&rig, &["QZold-word", "XKnew-word"]);
    }
    assert_eq!(rig.made(), ["each"]);
}

#[test]
fn a_new_id_that_is_a_sensitive_output_is_not_logged() {
    let rig = rig!();
    rig.module("resource \"random_id\" \"k\" { byte_length = 12 }\noutput \"k\" {\nvalue = random_id.k.id\nsensitive = true\n}");
    rig.deploy("").succeeds();
    let state = rig.state();
    rig.run("logs app infra")
        .says("Creation complete")
        .never_says(state["outputs"]["k"]["value"].as_str().unwrap());
}
