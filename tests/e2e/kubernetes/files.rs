//! Which files are templates, and which folders Kustomize builds.

use windlass_tests::{Cluster, Kubernetes, tool};

use super::{config_maps, manifest, names, start};

const LEGEND: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: panel}, data: {legend: '{{namespace}}'} }";

fn task(spec: &str) -> String {
    format!("tasks: [{{name: t, kind: Apply, spec: {{{spec}}} }}]")
}

#[test]
fn a_file_that_could_be_a_template_or_not_needs_an_engine() {
    let Some((cluster, kube)) = start("engines") else { return };
    let files = [("a.yaml", &*config_maps(&["early"])), ("b.yaml", LEGEND)];
    let apply = |engine: &str| {
        cluster.apply_and_wait(&manifest(
            "app",
            &files,
            &task(&format!("resources: [.], {engine}")),
        ))
    };
    apply("").fails().says("b.yaml:1").says("engine: none");
    assert_eq!(names(&kube, "configmaps"), "");
    for (engine, legend) in [("engine: none", "{{namespace}}"), ("engine: jinja", "engines")] {
        apply(engine).succeeds();
        assert_eq!(kube.get("configmap/panel").unwrap()["data"]["legend"], legend);
    }
}

#[test]
fn kubectl_builds_a_kustomization_where_there_is_no_kustomize() {
    let Some(kube) = Kubernetes::start("builders") else { return };
    let Some(kubectl) = tool("kubectl", "Kubernetes") else { return };
    let mut cluster = Cluster::with(&[], []);
    let only = cluster.sandbox.path("only");
    cluster.add_runner(kube.runner("a").env("PATH", only.to_str().unwrap()));
    let apply = |name: &str, kustomization: &str| {
        let files = [("k/a.yaml", &*config_maps(&["a"])), ("k/kustomization.yml", kustomization)];
        cluster.apply_and_wait(&manifest(name, &files, &task("resources: [k/kustomization.yml]")))
    };
    apply("app", "resources: [a.yaml]\nnamePrefix: my-").fails().says("neither `kustomize` nor");
    cluster.sandbox.write_program(
        "only/kubectl",
        &format!("#!/bin/sh\nexec '{}' \"$@\"\n", kubectl.display()),
    );
    cluster.run("retry app --wait").succeeds();
    apply("lacking", "resources: [absent.yaml]").fails().says("Kustomize cannot build");
    apply("braces", "resources: [a.yaml]\ncommonAnnotations: {a: '{{ params.a }}'}")
        .fails()
        .says("reads `params`");
    assert_eq!(names(&kube, "configmaps"), "my-a");
}
