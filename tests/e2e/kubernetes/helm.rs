//! `Helm`, with the real program.

use std::fs;

use serde_json::json;
use windlass_tests::{
    Cluster, HttpServer, Kubernetes, Process, Response, Signal, eventually, resource, signal, tool,
};

use super::{JOB, end_job, manifest, names};

const SETTINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  text: {{ .Values.text | quote }}
";

fn chart() -> [(&'static str, String); 4] {
    [
        ("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}".into()),
        ("chart/templates/settings.yaml", SETTINGS.into()),
        ("chart/templates/job.yaml", format!("{{{{ if .Values.job }}}}\n{JOB}{{{{ end }}}}")),
        ("chart/templates/NOTES.txt", "Your text is {{ .Values.text }}".into()),
    ]
}

fn release(name: &str, fields: &str) -> String {
    let chart = chart();
    let files = chart.each_ref().map(|(path, text)| (*path, &**text));
    manifest(
        name,
        &files,
        &format!(
            "interval: 2s, tasks: [{{name: chart, kind: Helm, spec: {{chart: ./chart, {fields}}} }}]"
        ),
    )
}

fn start_with_helm(namespace: &str) -> Option<(Cluster, Kubernetes)> {
    let helm = tool("helm", "Helm")?;
    let kube = Kubernetes::start(namespace)?;
    let mut cluster = Cluster::with(&[], []);
    let script = format!("#!/bin/sh\nrecord \"$@\"\nexec {} \"$@\"\n", helm.display());
    cluster.sandbox.write_program("bin/helm", &script);
    for (path, text) in chart() {
        cluster.sandbox.write(path, text);
    }
    cluster.add_runner(kube.runner("a"));
    Some((cluster, kube))
}

fn helm(cluster: &Cluster, kube: &Kubernetes, line: &str) -> Process {
    let mut command = cluster.sandbox.command(cluster.sandbox.path("bin/helm"));
    Process::spawn(
        &cluster.sandbox,
        command.env("KUBECONFIG", kube.kubeconfig_path()).args(line.split(' ')),
    )
}

#[test]
fn a_release_is_installed_upgraded_corrected_and_uninstalled() {
    let Some((cluster, kube)) = start_with_helm("helm") else { return };
    let text = || kube.get("configmap/shop-chart").unwrap()["data"]["text"].clone();
    cluster
        .apply_and_wait(&release("shop", r#"values: {text: "a-private, \"value\"\n---"}"#))
        .succeeds();
    assert_eq!(text(), "a-private, \"value\"\n---");
    cluster
        .run("logs shop chart")
        .says("release helm/shop-chart is at revision 1")
        .never_says("a-private");
    assert!(!cluster.sandbox.read("trace").contains("a-private"));

    cluster.apply_and_wait(&release("shop", "values: {text: second}")).succeeds();
    let revision = || cluster.describe("shop").outputs()["revision"].clone();
    assert_eq!(revision(), "2");
    cluster.run("retry shop --from chart --wait").succeeds().says("needed no upgrade");
    assert_eq!(revision(), "2");
    kube.patch("configmap/shop-chart", &json!({"data": {"text": "by hand"}}));
    cluster.until("shop", |it| {
        it.to_string().contains("ConfigMap helm/shop-chart differs in data.text")
    });
    cluster.run("sync shop --wait").succeeds();
    assert_eq!(text(), "second");

    cluster
        .apply_and_wait(&release("shop", "release: other"))
        .fails()
        .says("cannot be moved or renamed");
    cluster.run("delete --yes --wait shop").succeeds();
    assert_eq!(names(&kube, "configmaps,secrets"), "");
}

#[test]
fn a_run_upgrades_a_release_whose_hook_template_version_or_objects_differ() {
    let Some((cluster, kube)) = start_with_helm("unchanged") else { return };
    let hook = |text: &str| {
        let metadata = "{name: hook, annotations: {helm.sh/hook: pre-upgrade} }";
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{a: {text}}} }}")
    };
    let tasks = "[{name: chart, kind: Helm, spec: {chart: ., values: {text: a} } }]";
    let manifest = resource("shop", &format!("{{source: {{path: chart}}, tasks: {tasks}}}"));
    let revision_with = |path: &str, text: &str| {
        cluster.sandbox.write(&format!("chart/{path}"), text);
        cluster.apply_and_wait(&manifest).succeeds().says("runs deploy");
        cluster.describe("shop").outputs()["revision"].clone()
    };
    assert_eq!(revision_with("templates/hook.yaml", &hook("b")), "1");
    assert_eq!(revision_with("README.md", "A shop"), "1");
    assert_eq!(names(&kube, "configmaps"), "shop-chart");
    assert_eq!(revision_with("templates/hook.yaml", &hook("c")), "2");
    assert_eq!(revision_with("templates/settings.yaml", &SETTINGS.replace("text:", "t:")), "3");
    assert_eq!(revision_with("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.1}"), "4");
    kube.kubectl(&["delete", "configmap/shop-chart"]).succeeds();
    assert_eq!(revision_with("README.md", "The shop"), "5");

    cluster.sandbox.write("chart/part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}");
    let part = "[{name: part, version: 1.0.0, repository: 'file://part'}]";
    let whole = format!("{{apiVersion: v2, name: shop, version: 2.0.0, dependencies: {part}}}");
    assert_eq!(revision_with("Chart.yaml", &whole), "6");
    assert_eq!(revision_with("README.md", "A shop with a part"), "6");
}

#[test]
fn a_release_that_was_left_pending_is_recovered_and_one_that_existed_before_stays() {
    let Some((cluster, kube)) = start_with_helm("pending") else { return };
    for text in ["after-install", "after-upgrade"] {
        let mut killed = helm(
            &cluster,
            &kube,
            "upgrade --install theirs ./chart --set job=1 --wait --wait-for-jobs",
        );
        kube.until("job/migrate", |_| true);
        killed.kill();
        helm(&cluster, &kube, "list").finish().says("pending-");
        cluster
            .apply_and_wait(&release("shop", &format!("release: theirs, values: {{text: {text}}}")))
            .succeeds();
        assert_eq!(kube.get("configmap/theirs").unwrap()["data"]["text"], text);
        assert_eq!(names(&kube, "jobs"), "");
    }
    cluster.run("delete --yes --wait shop").succeeds();
    helm(&cluster, &kube, "list").finish().says("deployed");
}

#[test]
fn a_first_install_and_an_uninstall_that_were_killed_are_begun_afresh() {
    let Some((cluster, kube)) = start_with_helm("halfway") else { return };
    let program = cluster.sandbox.read("bin/helm");
    let pid = cluster.sandbox.path("helm.pid");
    let noting = format!("echo $$ >{}\nexec ", pid.display());
    cluster.sandbox.write_program("bin/helm", &program.replace("exec ", &noting));
    cluster.apply(&release("shop", "values: {job: true}")).succeeds();
    kube.until("job/migrate", |_| true);
    signal(cluster.sandbox.read("helm.pid").trim().parse().unwrap(), Signal::SIGKILL);
    cluster.run("wait shop").fails();
    let hook =
        JOB.replace("migrate}\nspec", "migrate, annotations: {helm.sh/hook: pre-delete} }\nspec");
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings} }";
    let ([(_, metadata), ..], objects) = (chart(), format!("---\n{settings}\n{hook}"));
    let files = [("c/Chart.yaml", &*metadata), ("c/templates/a.yaml", &*objects)];
    let tasks = "tasks: [{name: chart, kind: Helm, spec: {chart: ./c} }]";
    cluster.apply_and_wait(&manifest("shop", &files, tasks)).succeeds();
    cluster.run("logs shop chart").says("left pending-install: helm uninstall");
    assert_eq!(cluster.describe("shop").outputs()["revision"], "1");
    assert_eq!(names(&kube, "configmaps,jobs"), "settings");

    let mut killed = helm(&cluster, &kube, "uninstall shop-chart --wait");
    kube.until("job/migrate", |_| true);
    killed.kill();
    let hook = kube.get("job/migrate").unwrap()["metadata"]["uid"].take();
    cluster.run("sync shop").succeeds();
    kube.until("job/migrate", |job| job["metadata"]["uid"] != hook);
    end_job(&kube, true);
    eventually("the release to be installed again", || {
        cluster.run("logs shop chart").stdout.contains("is at revision 1").then_some(())
    });
    cluster.run("logs shop chart").says("left uninstalling: helm uninstall");
    helm(&cluster, &kube, "list --selector windlass/owner").finish().says("deployed");
}

#[test]
fn a_correction_keeps_the_version_that_a_repository_gave_and_a_strangers_release_stays() {
    let Some((cluster, kube)) = start_with_helm("repository") else { return };
    let folder = cluster.sandbox.path("repo");
    let server =
        HttpServer::start(move |request| match fs::read(folder.join(&request.target[1..])) {
            Ok(content) => Response::status(200).body(content),
            Err(_) => Response::status(404),
        });
    let run = |line: &str| helm(&cluster, &kube, line).finish().succeeds();
    let publish = |version: &str| {
        run(&format!("package chart --version {version} --destination repo"));
        run("repo index repo");
    };
    publish("1.0.0");
    let tasks = format!(
        "tasks: [{{name: t, kind: Helm, spec: {{chart: shop, repo: '{}'}} }}]",
        server.url()
    );
    cluster.apply_and_wait(&resource("shop", &format!("{{{tasks}}}"))).succeeds();
    publish("2.0.0");
    kube.kubectl(&["delete", "configmap/shop-t"]).succeeds();
    cluster.run("sync shop --wait").succeeds();
    assert_eq!(names(&kube, "configmaps"), "shop-t");
    run("list").says("shop-1.0.0");

    run("uninstall shop-t");
    run("install shop-t ./chart");
    cluster.run("delete --yes --wait shop").succeeds();
    run("list").says("deployed");
}

#[test]
fn files_of_values_are_laid_over_each_other_and_under_the_tasks_own() {
    let Some((cluster, kube)) = start_with_helm("helm-files") else { return };
    cluster.sandbox.write("shop/base.yaml", "text: base");
    cluster.sandbox.write("shop/eu,\"prod\".yaml", "text: prod");
    let apply = |fields: &str| {
        let task = format!("{{name: chart, kind: Helm, spec: {{chart: ./chart, {fields}}} }}");
        cluster.apply_and_wait(&resource(
            "shop",
            &format!("{{source: {{path: shop}}, tasks: [{task}]}}"),
        ))
    };
    let text = || kube.get("configmap/shop-chart").unwrap()["data"]["text"].clone();
    for (path, text) in chart() {
        cluster.sandbox.write(&format!("shop/{path}"), text);
    }

    apply(r#"valuesFiles: [base.yaml, 'eu,"prod".yaml']"#).succeeds();
    assert_eq!(text(), "prod");
    apply("valuesFiles: [base.yaml], values: {text: own}").succeeds();
    assert_eq!(text(), "own");
}
