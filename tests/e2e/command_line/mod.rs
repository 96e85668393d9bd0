//! What holds across the commands of `windlass`.

mod contexts;
mod diagnosis;
mod documents;
mod exit_codes;
mod help;
mod interrupts;
mod json;
mod terminals;

use windlass_tests::resource;

/// A resource whose one task, `t`, runs `script`.
fn scripted(name: &str, script: &str) -> String {
    let task = serde_json::json!({"name": "t", "kind": "Exec", "spec": {"script": script}});
    resource(name, &format!("{{tasks: [{task}]}}"))
}
