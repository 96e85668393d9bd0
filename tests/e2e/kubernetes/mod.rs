//! The Kubernetes kinds, against a real API server.

mod access;
mod applying;
mod changing;
mod connecting;
mod containers;
mod drift;
mod example;
mod files;
mod helm;
mod kubelet;
mod owning;
mod pipe;
mod proxy;
mod sparing;

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, resource};

/// A scheduler with one runner, whose own kubeconfig leads to a new namespace.
fn start(namespace: &str) -> Option<(Cluster, Kubernetes)> {
    let kube = Kubernetes::start(namespace)?;
    Some((Cluster::with(&[], [kube.runner("a")]), kube))
}

/// The resource `name`, with `files` as its source. `spec` is the inside of a YAML flow map.
fn manifest(name: &str, files: &[(&str, &str)], spec: &str) -> String {
    let files = Value::from_iter(files.iter().copied());
    resource(name, &format!("{{source: {}, {spec}}}", json!({"files": files})))
}

/// A ConfigMap for each of `names`.
fn config_maps(names: &[&str]) -> String {
    let one = |name| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: b}}}}\n"
        )
    };
    names.iter().map(one).collect()
}

/// The names of the namespace's objects of a kind.
#[track_caller]
fn names(kube: &Kubernetes, kind: &str) -> String {
    kube.kubectl(&["get", kind, "-o", "jsonpath={.items[*].metadata.name}"]).succeeds().stdout
}

/// The CRD of `Widget` in `group`.
fn widgets(group: &str) -> String {
    format!(
        "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {{status: {{}} }}
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}} }}
"
    )
}

const JOB: &str = "---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: migrate}]}
";

/// Ends the Job `migrate` as its controller would.
#[track_caller]
fn end_job(kube: &Kubernetes, succeeded: bool) {
    let now = "2026-01-01T00:00:00Z";
    let condition = |name: &str| json!({"type": name, "status": "True", "message": "so it went"});
    let status = match succeeded {
        true => {
            json!({"startTime": now, "completionTime": now, "conditions": [condition("SuccessCriteriaMet"), condition("Complete")]})
        }
        false => {
            json!({"startTime": now, "conditions": [condition("FailureTarget"), condition("Failed")]})
        }
    };
    kube.until("job/migrate", |job| job["status"]["conditions"].is_null());
    kube.set_status("job/migrate", &status);
}
