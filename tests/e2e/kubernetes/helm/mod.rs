//! `Helm`, with the real programs.

mod moving;
mod recovery;
mod releases;
mod repositories;
mod waiting;

use serde_json::Value;
use windlass_tests::{Cluster, Kubernetes, Output, Process, resource, tool};

/// Makes two tests of a function that takes the name of Helm's program.
macro_rules! with_both {
    ($($name:ident,)*) => {
        $(mod $name {
            #[test]
            fn helm_3() {
                super::$name("helm3");
            }

            #[test]
            fn helm_4() {
                super::$name("helm");
            }
        })*
    };
}
use with_both;

const CHART: &str = "{apiVersion: v2, name: shop, version: 1.0.0}";
const SETTINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  text: {{ .Values.text | quote }}
";

/// A runner with one slot and a Helm that records its arguments, and the source `src` with a chart.
struct Rig {
    cluster: Cluster,
    kube: Kubernetes,
}

impl Rig {
    fn start(program: &str, name: &str) -> Option<Self> {
        let helm = tool(program, "Helm")?;
        let kube = Kubernetes::start(&format!("{program}-{name}"))?;
        let mut cluster = Cluster::with(&[], []);
        let script = format!(
            "#!/bin/sh\nrecord \"$@\"\necho $$ >\"$SANDBOX/helm.pid\"\nexec {} \"$@\"\n",
            helm.display()
        );
        cluster.sandbox.write_program("bin/helm", &script);
        cluster.add_runner(kube.runner("a").slots(1));
        let rig = Self { cluster, kube };
        rig.write("Chart.yaml", CHART);
        rig.write("templates/settings.yaml", SETTINGS);
        Some(rig)
    }

    /// Writes a file of the chart.
    fn write(&self, path: &str, text: &str) {
        self.cluster.sandbox.write(&format!("src/chart/{path}"), text);
    }

    /// Applies the resource `shop`, whose task installs that chart with `fields`, and waits.
    #[track_caller]
    fn deploy(&self, fields: &str) -> Output {
        self.cluster.apply_and_wait(&shop(&format!("chart: chart, {fields}")))
    }

    /// The same, without waiting.
    #[track_caller]
    fn begin(&self, fields: &str) {
        self.cluster.apply(&shop(&format!("chart: chart, {fields}"))).succeeds();
    }

    #[track_caller]
    fn spawn_helm(&self, line: &str) -> Process {
        let sandbox = &self.cluster.sandbox;
        let mut command = sandbox.command(sandbox.path("bin/helm"));
        command.env("KUBECONFIG", self.kube.kubeconfig_path()).args(line.split(' '));
        Process::spawn(sandbox, &mut command)
    }

    #[track_caller]
    fn helm(&self, line: &str) -> Output {
        self.spawn_helm(line).finish().succeeds()
    }

    /// The statuses of the revisions of the release `shop-t`.
    #[track_caller]
    fn history(&self) -> String {
        let statuses = "jsonpath={.items[*].metadata.labels.status}";
        self.kube
            .kubectl(&["get", "secrets", "-l", "name=shop-t", "-o", statuses])
            .succeeds()
            .stdout
    }

    /// The field at `pointer` of the object `KIND/NAME`, or null.
    #[track_caller]
    fn field(&self, object: &str, pointer: &str) -> Value {
        self.kube.get(object).and_then(|it| it.pointer(pointer).cloned()).unwrap_or_default()
    }

    #[track_caller]
    fn text(&self) -> Value {
        self.field("configmap/settings", "/data/text")
    }
}

fn shop(fields: &str) -> String {
    let task = format!("{{name: t, kind: Helm, retry: {{backoff: 10ms}}, spec: {{{fields}}} }}");
    resource("shop", &format!("{{source: {{path: src}}, tasks: [{task}]}}"))
}

/// The Job `migrate`, with `annotations`.
fn job(annotations: &str) -> String {
    let metadata = format!("{{name: migrate, annotations: {{{annotations}}} }}");
    super::JOB.replace("{name: migrate}", &metadata)
}

/// An empty ConfigMap that is a hook of `events`.
fn marker(name: &str, events: &str) -> String {
    let metadata = format!("{{name: {name}, annotations: {{helm.sh/hook: '{events}'}} }}");
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata} }}\n")
}
