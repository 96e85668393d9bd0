//! Deploying from git: parents and their children, and previews.

mod applying;
mod children;
mod company;
mod moves;
mod objects;
mod previews;
mod releases;

use serde_json::Value;
use windlass_tests::{Cluster, Output};

use crate::git::Origin;

/// Has the resource `platform` fetch now, and waits for the head of `main`.
#[track_caller]
fn deploy(cluster: &Cluster, origin: &Origin) -> Output {
    cluster.run("sync platform").succeeds();
    cluster.run(&format!("wait platform --commit {}", origin.git("rev-parse main")))
}

/// A line for each task of a preview's JSON, and for each object that it would change.
fn outline(preview: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = Vec::new();
    for item in preview["items"].as_array().unwrap() {
        for task in item["tasks"].as_array().unwrap().iter().filter(|it| it["kind"] != "Manifests")
        {
            let place = format!(
                "{}/{} {}",
                text(&item["namespace"]),
                text(&item["name"]),
                text(&task["name"])
            );
            let changes = task["changes"].as_array().unwrap();
            lines
                .extend(changes.is_empty().then(|| format!("{place}: {}", text(&task["outlook"]))));
            lines.extend(
                changes
                    .iter()
                    .map(|it| format!("{place}: {} {}", text(&it["action"]), text(&it["object"]))),
            );
        }
    }
    lines
}
