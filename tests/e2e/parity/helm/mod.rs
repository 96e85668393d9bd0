//! Beside `helm`, 3 and 4: a chart is installed, changed, upgraded and uninstalled.

mod charts;

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};
use windlass_tests::{Cluster, HttpServer, Kubernetes, Output, Process, Response, resource, tool};

use super::Files;

/// A project whose chart is at `chart`. `REPOSITORY` in a file stands for a repository's URL, and
/// `GROUP` for an API group of the side's own.
struct Layout {
    files: Files,
    chart: &'static str,
    values_files: &'static [&'static str],
    /// The `helm` commands that its author has run in it. They publish charts to `../served`.
    made_by: &'static [&'static str],
    /// The same, for what is made anew from each side's files.
    packed_by: &'static [&'static str],
    /// The folders that git does not have, such as downloaded dependencies.
    untracked: &'static [&'static str],
    /// What bare Helm needs before it can deploy a fresh checkout.
    setup: &'static [&'static str],
    /// The files that change before the upgrade, if there is one.
    changes: Files,
    upgrade_succeeds: bool,
}

const PLAIN: Layout = Layout {
    files: &[],
    chart: "chart",
    values_files: &[],
    made_by: &[],
    packed_by: &[],
    untracked: &[],
    setup: &[],
    changes: &[],
    upgrade_succeeds: true,
};

const KINDS: &str = "configmaps,secrets,serviceaccounts,cronjobs";

/// One of the two that deploy the project, with its own copy and its own namespace.
struct Side<'a> {
    cluster: &'a Cluster,
    kube: Kubernetes,
    namespace: String,
    folder: &'static str,
    repository: String,
}

fn compare(name: &str, layout: Layout) {
    for program in ["helm3", "helm"] {
        compare_with(program, &name.replace('_', "-"), &layout);
    }
}

fn compare_with(program: &str, name: &str, layout: &Layout) -> Option<()> {
    let helm = tool(program, "Helm")?;
    let namespaces = ["bare", "ours"].map(|side| format!("{side}-{program}-{name}"));
    let kubes = [Kubernetes::start(&namespaces[0])?, Kubernetes::start(&namespaces[1])?];
    let mut cluster = Cluster::with(&[], []);
    symlink(helm, cluster.sandbox.path("bin/helm")).unwrap();
    cluster.add_runner(kubes[1].runner("a"));
    let served = cluster.sandbox.path("served");
    let server =
        HttpServer::start(move |request| match fs::read(served.join(&request.target[1..])) {
            Ok(content) => Response::status(200).body(content),
            Err(_) => Response::status(404),
        });
    let ([bare_kube, our_kube], [bare_namespace, our_namespace]) = (kubes, namespaces);
    let side = |folder, kube, namespace| Side {
        cluster: &cluster,
        kube,
        namespace,
        folder,
        repository: server.url(),
    };
    let (bare, ours) =
        (side("bare", bare_kube, bare_namespace), side("ours", our_kube, our_namespace));

    bare.write(layout.files);
    for line in layout.made_by {
        bare.helm(line).succeeds();
    }
    for path in layout.untracked {
        fs::remove_dir_all(cluster.sandbox.path("bare").join(path)).unwrap();
    }
    cluster.shell("cp -R bare ours").succeeds();
    ours.write(layout.files);
    for line in layout.packed_by {
        bare.helm(line).succeeds();
        ours.helm(line).succeeds();
    }
    for line in layout.setup {
        bare.helm(line).succeeds();
    }

    let values: String = layout.values_files.iter().map(|it| format!(" --values {it}")).collect();
    let upgrade =
        format!("upgrade --install app ./{} --wait --wait-for-jobs{values}", layout.chart);
    let spec = json!({"chart": layout.chart, "release": "app", "valuesFiles": layout.values_files});
    let task = json!({"name": "t", "kind": "Helm", "spec": spec});
    let manifest =
        resource("app", &json!({"source": {"path": "ours"}, "tasks": [task]}).to_string());
    let deploy = |step: &str, succeeds: bool| {
        let code = i32::from(!succeeds);
        bare.helm(&upgrade).exits(code);
        cluster.apply_and_wait(&manifest).exits(code);
        assert_eq!(ours.outcome(), bare.outcome(), "{program}: after the {step}");
    };
    deploy("install", true);
    if !layout.changes.is_empty() {
        bare.write(layout.changes);
        ours.write(layout.changes);
        deploy("upgrade", layout.upgrade_succeeds);
    }
    if layout.upgrade_succeeds {
        let runs = cluster.runs("app").len();
        cluster.run("sync app --wait").succeeds();
        assert_eq!(
            cluster.runs("app").len(),
            runs,
            "{program}: what was just deployed has drifted"
        );
    }
    bare.helm("uninstall app --wait --ignore-not-found").succeeds();
    cluster.run("delete --yes --wait app").succeeds();
    assert_eq!(ours.outcome(), bare.outcome(), "{program}: after the uninstall");
    Some(())
}

impl Side<'_> {
    fn write(&self, files: Files) {
        for (path, text) in files {
            let group = format!("{}.example.com", self.namespace);
            let text = text.replace("REPOSITORY", &self.repository).replace("GROUP", &group);
            self.cluster.sandbox.write(&format!("{}/{path}", self.folder), text);
        }
    }

    /// Its home is its own, so that Windlass gains nothing from a `helm repo add`.
    #[track_caller]
    fn helm(&self, line: &str) -> Output {
        let sandbox = &self.cluster.sandbox;
        let mut command = sandbox.command(sandbox.path("bin/helm"));
        command
            .current_dir(sandbox.path(self.folder))
            .env("HOME", sandbox.path("author"))
            .env("KUBECONFIG", self.kube.kubeconfig_path())
            .args(line.replace("REPOSITORY", &self.repository).split(' '));
        Process::spawn(sandbox, &mut command).finish()
    }

    /// The objects, the order in which the hooks were made, and what Helm says of the release.
    fn outcome(&self) -> Value {
        let mut listed = self.kube.kubectl(&["get", KINDS, "-o", "json"]).succeeds().json();
        let (mut objects, mut hooks, mut revisions) = (Vec::new(), Vec::new(), Vec::new());
        for object in listed["items"].as_array_mut().unwrap() {
            let metadata = object["metadata"].as_object_mut().unwrap();
            let written: u64 = metadata["resourceVersion"].as_str().unwrap().parse().unwrap();
            metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
            let metadata = &object["metadata"];
            if metadata["labels"]["owner"] == "helm" {
                revisions.push(metadata["labels"]["status"].clone());
                continue;
            }
            if metadata["annotations"]["helm.sh/hook"].is_string() {
                hooks.push((written, metadata["name"].to_string()));
            }
            objects.push(object.take());
        }
        hooks.sort();
        let hooks: Vec<_> = hooks.into_iter().map(|(_, name)| name).collect();
        let release = (!revisions.is_empty()).then(|| {
            let all = self.helm("get all app").succeeds().stdout;
            all.lines().filter(|it| !it.starts_with("LAST DEPLOYED")).collect::<Vec<_>>().join("\n")
        });
        let outcome =
            json!({"objects": objects, "hooks": hooks, "revisions": revisions, "release": release});
        serde_json::from_str(&outcome.to_string().replace(&self.namespace, "NAMESPACE")).unwrap()
    }
}
