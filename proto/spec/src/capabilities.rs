//! What a runner has to know to carry out a task as the scheduler means it.
//!
//! A capability is a kind's revision (`Helm/2`), a field (`Helm.wait`) or a word that a field takes
//! (`Apply.engine=none`). Fields and words come from the schema, so a new one needs no entry here.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::Kind;
use crate::document::shape::{Form, Shape};

/// Git sources with their submodules, LFS content and links.
pub const GIT_CAPABILITY: &str = "git/2";

/// The verbs of a preview, and merging a branch for one.
pub const PREVIEW_CAPABILITY: &str = "preview";

/// OCI sources, ranges of versions, and git sources without their submodules.
pub const SOURCES_CAPABILITY: &str = "sources/3";

/// Comparing the files under a task's `inputs`.
pub const INPUTS_CAPABILITY: &str = "inputs";

/// That a runner has found the program `name`.
pub fn program_capability(name: &str) -> String {
    format!("program={name}")
}

/// Raise it when a spec comes to mean something else with the same fields, as by a new default.
fn revision(kind: Kind) -> u32 {
    use Kind::{Ansible, Apply, DatabricksCluster, Delete, Helm, Managed, Pipe, Terraform, Toggle};
    match kind {
        Ansible | Apply | DatabricksCluster | Delete | Helm | Managed | Pipe | Terraform
        | Toggle => 2,
        _ => 1,
    }
}

/// The fields that every runner knows if it has the kind at all, with all their words.
fn first_fields(kind: Kind) -> &'static str {
    match kind {
        Kind::Exec => "command script env workdir fatalExitCodes",
        Kind::Dummy => "wantErr fatal done",
        Kind::Probe => {
            "type address url headers ca expectStatus expectBody service tls exec env timeout \
             probeTimeout interval successThreshold failureThreshold check"
        }
        Kind::Webhook => "url method headers body metadata ca gate interval",
        Kind::DatabricksCluster => "host token clientId clientSecret cluster",
        Kind::Awx => {
            "template type organization towerAuthSecret extra_vars job_tags skip_tags limit \
             inventory ca"
        }
        _ => "",
    }
}

/// All that this build knows of a kind.
pub fn capabilities(kind: Kind) -> BTreeSet<String> {
    let mut all: BTreeSet<_> = (2..=revision(kind)).map(|it| format!("{kind}/{it}")).collect();
    collect(&kind.to_string(), Shape::of_kind(kind), None, &mut all);
    all
}

/// What a runner needs for an unrendered spec, beside having its kind.
pub(crate) fn required(kind: Kind, spec: &Value) -> BTreeSet<String> {
    let revision = revision(kind);
    let mut all = BTreeSet::from_iter((revision > 1).then(|| format!("{kind}/{revision}")));
    // A task that sets `PATH` brings its own.
    let program = spec["binary"].as_str().filter(|_| spec["env"]["PATH"].is_null());
    all.extend(program.filter(|it| matches!(*it, "tofu" | "terraform")).map(program_capability));
    let is_first = |name: &String| first_fields(kind).split(' ').any(|first| first == name);
    let fields = spec.as_object().into_iter().flatten();
    let newer = fields.filter(|(name, _)| !is_first(name)).map(|(name, it)| (name, it.clone()));
    collect(&kind.to_string(), Shape::of_kind(kind), Some(&newer.collect()), &mut all);
    all
}

/// Adds what `value` uses of `shape`. With none, or a template, that may be all of it.
fn collect(path: &str, shape: &Shape, value: Option<&Value>, all: &mut BTreeSet<String>) {
    match (&shape.form, value) {
        (Form::Choice(choice), _) => {
            let given = choice.words.iter().find(|word| value.is_some_and(|it| it == *word));
            let words = given.map_or(&choice.words[..], std::slice::from_ref);
            all.extend(words.iter().map(|word| format!("{path}={word}")));
        }
        (Form::Record(record), _) => {
            let given = value.and_then(Value::as_object);
            for field in &record.fields {
                let inner = given.and_then(|map| map.get(&field.name));
                if given.is_none() || inner.is_some() {
                    let path = format!("{path}.{}", field.name);
                    collect(&path, &field.shape, inner, all);
                    all.insert(path);
                }
            }
        }
        (Form::List { item, .. }, Some(Value::Array(items))) => {
            items.iter().for_each(|value| collect(path, item, Some(value), all));
        }
        (Form::Map(item), Some(Value::Object(map))) => {
            map.values().for_each(|value| collect(path, item, Some(value), all));
        }
        (Form::List { item, .. } | Form::Map(item), _) => collect(path, item, None, all),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn needs(kind: Kind, spec: Value) -> Vec<String> {
        let required = required(kind, &spec);
        assert!(required.is_subset(&capabilities(kind)), "{required:?}");
        required.into_iter().collect()
    }

    #[test]
    fn a_task_needs_its_kinds_revision_and_the_fields_and_words_that_it_uses() {
        assert_eq!(
            needs(Kind::Terraform, json!({"approval": "manual", "vars": {"a": 1}})),
            ["Terraform.approval", "Terraform.approval=manual", "Terraform.vars", "Terraform/2"]
        );
        assert!(
            needs(Kind::Pipe, json!({"pipe": [{"key": "k"}]})).contains(&"Pipe.pipe.key".into())
        );
        assert!(needs(Kind::Exec, json!({"script": "true", "env": {"A": "b"}})).is_empty());
    }

    #[test]
    fn a_task_that_names_its_program_needs_a_runner_with_that_one() {
        let needs = |spec| required(Kind::Terraform, &spec).contains(&program_capability("tofu"));
        assert!(needs(json!({"binary": "tofu"})));
        assert!(!needs(json!({"binary": "tofu", "env": {"PATH": "/opt"}})) && !needs(json!({})));
    }

    #[test]
    fn a_template_needs_every_word_that_it_may_give() {
        let needed = needs(Kind::Terraform, json!({"approval": "{{ params.approval }}"}));
        for word in ["auto", "manual"] {
            assert!(needed.contains(&format!("Terraform.approval={word}")), "{needed:?}");
        }
    }
}
