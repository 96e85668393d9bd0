//! Manifests applied by `kubectl apply` in one namespace and by Windlass in another, through two
//! versions, with the live objects compared after each.

mod changes;
mod files;

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, resource};

use super::{Files, write};

const KINDS: &str = "configmaps,secrets,services,roles,deployments,cronjobs";

struct Layout {
    /// kubectl's `-f` or `-k`, and the path in the project that both apply.
    target: [&'static str; 2],
    first: Files,
    /// The files that the second version changes.
    second: Files,
    /// The kubectl command that made the first version before Windlass came to adopt it.
    made_by: Option<&'static str>,
    /// A kubectl command that someone runs between the versions.
    meanwhile: Option<&'static str>,
}

const FOLDER: Layout =
    Layout { target: ["-f", "."], first: &[], second: &[], made_by: None, meanwhile: None };

fn compare(name: &str, layout: Layout) {
    let name = name.replace('_', "-");
    let Some(bare) = Kubernetes::start(&format!("bare-{name}")) else { return };
    let Some(ours) = Kubernetes::start(&format!("ours-{name}")) else { return };
    let cluster = Cluster::with(&[], [ours.runner("a")]);
    let [flag, path] = layout.target;
    let project = cluster.sandbox.path("project");
    let target = project.join(path).display().to_string();
    let run = |kube: &Kubernetes, command: &str, more: &[&str]| {
        kube.kubectl(&[&command.split(' ').collect::<Vec<_>>(), more].concat()).succeeds();
    };
    let task = json!({"resources": [path], "wait": false, "adopt": layout.made_by.is_some()});
    let spec = json!({"source": {"path": project}, "tasks": [{"name": "t", "kind": "Apply", "spec": task}]});

    let mut before = Vec::new();
    for (is_first, files) in [(true, layout.first), (false, layout.second)] {
        write(&cluster.sandbox, "project", files);
        if let Some(command) = layout.meanwhile.filter(|_| !is_first) {
            [&bare, &ours].into_iter().for_each(|kube| run(kube, command, &[]));
        }
        if let Some(command) = layout.made_by.filter(|_| is_first) {
            [&bare, &ours].into_iter().for_each(|kube| run(kube, command, &[flag, &target]));
            // What `kubectl apply` made can go straight to the second version.
            if command == "apply" {
                continue;
            }
        }
        run(&bare, "apply", &[flag, &target]);
        cluster.apply_and_wait(&resource("app", &spec.to_string())).succeeds();
        let expected = objects(&bare);
        assert_ne!(expected, before, "the version changes nothing");
        assert_eq!(objects(&ours), expected, "is_first: {is_first}");
        before = expected;
    }
    let runs = cluster.runs("app").len();
    cluster.run("sync app --wait").succeeds();
    assert_eq!(cluster.runs("app").len(), runs, "a drift check found something to correct");
}

/// A namespace's objects, without what the server allots and what each tool notes for itself.
fn objects(kube: &Kubernetes) -> Vec<Value> {
    let mut list = kube.kubectl(&["get", KINDS, "-o", "json"]).succeeds().json();
    let mut items = std::mem::take(list["items"].as_array_mut().unwrap());
    for item in &mut items {
        let entries = |field: &str| -> Value {
            let all = item["metadata"][field].as_object().into_iter().flatten();
            all.filter(|(key, _)| !key.starts_with("windlass/") && !key.starts_with("kubectl."))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        item["metadata"] =
            json!([item["metadata"]["name"], entries("labels"), entries("annotations")]);
        if let Some(spec) = item.get_mut("spec").and_then(Value::as_object_mut) {
            spec.retain(|key, _| !key.starts_with("clusterIP"));
        }
    }
    items
}
