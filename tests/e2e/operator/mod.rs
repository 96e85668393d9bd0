//! `windlass-operator` on a real API server, with only the rights that `deploy/` gives it.

mod deletion;
mod mirroring;
mod shipped;

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, Process, RunnerSetup, binary};

use crate::deploy::deployed;

const NAMESPACE: &str = "team";

struct Rig {
    operator: Process,
    cluster: Cluster,
    kube: Kubernetes,
}

impl Rig {
    fn start() -> Option<Self> {
        let kube = Kubernetes::start_apart(NAMESPACE)?;
        let kubectl = |line: &str| kube.kubectl(&line.split(' ').collect::<Vec<_>>()).succeeds();
        kubectl("create namespace windlass");
        kubectl("label namespace windlass pod-security.kubernetes.io/warn=restricted");
        install(&kube);
        kubectl(
            "create rolebinding operator --clusterrole windlass-operator-secrets --serviceaccount windlass:windlass-operator",
        );
        let token = kubectl("create token windlass-operator -n windlass").stdout;
        let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
        cluster.sandbox.write(
            "operator.kubeconfig",
            kube.kubeconfig().replace(Kubernetes::TOKEN, token.trim()),
        );
        cluster.sandbox.write("operator.token", cluster.scheduler.admin_token());
        Some(Self { operator: spawn(&cluster), cluster, kube })
    }

    fn restart_operator(&mut self) {
        self.operator.kill();
        self.operator = spawn(&self.cluster);
    }

    /// Waits until the object's status is of its present spec, and Ready has this reason.
    #[track_caller]
    fn until(&self, name: &str, reason: &str) -> Value {
        self.kube.until(&format!("wl/{name}"), |it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && condition(it, "Ready")["reason"] == reason
        })
    }

    #[track_caller]
    fn annotate(&self, name: &str, annotation: &str) {
        self.kube.kubectl(&["annotate", "--overwrite", "wl", name, annotation]).succeeds();
    }

    /// The names of the resources that Windlass has.
    fn stored(&self) -> Vec<String> {
        self.cluster
            .items("get -A")
            .iter()
            .map(|it| it["metadata"]["name"].as_str().unwrap().into())
            .collect()
    }
}

fn install(kube: &Kubernetes) {
    let folder = deployed("kubernetes/operator");
    kube.kubectl(&[
        "apply",
        "--validate=strict",
        "--warnings-as-errors",
        "-k",
        folder.to_str().unwrap(),
    ])
    .succeeds();
    kube.kubectl(&["wait", "crd", "--all", "--for=condition=Established"]).succeeds();
}

fn spawn(cluster: &Cluster) -> Process {
    let mut command = cluster.sandbox.command(binary("windlass-operator"));
    command.args([
        "--scheduler",
        &cluster.scheduler.url(),
        "--token-file",
        "operator.token",
        "--namespace",
        NAMESPACE,
    ]);
    Process::spawn(&cluster.sandbox, command.env("KUBECONFIG", "operator.kubeconfig"))
}

fn object(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "k8s.windlass/v1", "kind": "Resource", "metadata": {"name": name}, "spec": spec})
}

/// A task that adds `line` to the trace.
fn recording(name: &str, line: &str) -> Value {
    json!({"name": name, "kind": "Exec", "spec": {"command": ["sh", "-c", "echo \"$0\" >> \"$TRACE\"", line]}})
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut all = object["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}
