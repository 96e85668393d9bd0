//! Rendering, order, readiness, and what is fatal.

use serde_json::json;

use super::{JOB, config_maps, end_job, manifest, names, start, widgets};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ params.replicas }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:{{ params.version }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes}
data:
  text: {{ vars.text }}
  where: {{ namespace }} in {{ run.plan }}
";

#[test]
fn a_workload_is_waited_for_at_its_new_generation_and_a_fix_supersedes_the_wait() {
    let Some((cluster, kube)) = start("rollout") else { return };
    let text = "a \"quote\", it's\n---\nkind: Secret # {x}";
    let apply = |version: &str| {
        let spec = format!(
            "params: {{replicas: 2, version: {version}, text: {}}},
             tasks: [{{name: web, kind: Apply, spec: {{resources: [web.yaml], labels: {{team: shop}},
                      vars: {{text: '{{{{ params.text }}}}'}} }} }}]",
            json!(text)
        );
        cluster.apply(&manifest("shop", &[("web.yaml", WEB)], &spec)).succeeds();
    };
    let says = |part: &str| cluster.until("shop", |it| it.message().contains(part));
    let roll = |generation: u32, available: u32| {
        let status = json!({"observedGeneration": generation, "replicas": 2, "updatedReplicas": 2, "readyReplicas": available, "availableReplicas": available});
        kube.set_status("deployment/web", &status);
    };
    apply("one");
    says("Deployment rollout/web: its controller has yet to see generation 1");
    roll(1, 1);
    says("1 of 2 pods are available");
    roll(1, 2);
    cluster.run("wait shop").succeeds();
    let notes = kube.get("configmap/notes").unwrap();
    assert_eq!(notes["data"], json!({"text": text, "where": "rollout in deploy"}));
    assert_eq!(
        notes["metadata"]["labels"],
        json!({"team": "shop", "windlass/namespace": "default", "windlass/resource": "shop"})
    );
    let web = kube.get("deployment/web").unwrap();
    assert_eq!(
        web["spec"]["template"]["metadata"]["labels"],
        json!({"app": "web", "team": "shop"})
    );

    apply("broken");
    says("yet to see generation 2");
    apply("stuck");
    says("yet to see generation 3");
    let overdue =
        json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    kube.set_status(
        "deployment/web",
        &json!({"observedGeneration": 3, "updatedReplicas": 1, "conditions": [overdue]}),
    );
    cluster.run("wait shop").fails().says("ProgressDeadlineExceeded");
    apply("fixed");
    says("yet to see generation 4");
    kube.set_status("deployment/web", &json!({"conditions": []}));
    roll(4, 2);
    cluster.run("wait shop").succeeds();
}

#[test]
fn a_custom_resource_follows_its_crd_and_is_judged_by_the_tasks_expressions() {
    let Some((cluster, kube)) = start("custom") else { return };
    let objects = format!(
        "{{apiVersion: custom.example.com/v1, kind: Widget, metadata: {{name: w, namespace: custom-made}}, spec: {{size: '{{{{ params.size }}}}'}} }}
{}---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: custom-made}} }}",
        widgets("custom.example.com")
    );
    let apply = |size: &str| {
        let spec = format!(
            r#"params: {{size: {size}}}, tasks: [{{name: w, kind: Apply, spec: {{resources: [all],
               waitFor: status.size == params.size, failWhen: 'condition("Failing").status == "True"'}} }}]"#
        );
        cluster
            .apply(&manifest("widget", &[("all/w.yaml", &objects), ("all/README", "no")], &spec))
            .succeeds();
        cluster.until("widget", |it| it.message().contains("Widget custom-made/w: "));
    };
    let report = |status| {
        let patch = json!({"status": status}).to_string();
        kube.kubectl(&[
            "patch",
            "-n",
            "custom-made",
            "widgets.custom.example.com/w",
            "--subresource=status",
            "--type=merge",
            "-p",
            &patch,
        ])
        .succeeds();
    };
    apply("small");
    report(json!({"size": "small"}));
    cluster.run("wait widget").succeeds();
    apply("large");
    report(
        json!({"conditions": [{"type": "Failing", "status": "True", "message": "out of steel"}]}),
    );
    cluster.run("wait widget").fails().says("out of steel");
}

#[test]
fn a_new_custom_resource_is_not_ready_before_its_controller_could_report() {
    let Some((cluster, kube)) = start("unreported") else { return };
    kube.apply(&widgets("unreported.example.com"));
    let widget = "{apiVersion: unreported.example.com/v1, kind: Widget, metadata: {name: w} }";
    let tasks = "tasks: [{name: t, kind: Apply, spec: {resources: [o]} }]";
    cluster.apply(&manifest("app", &[("o", widget)], tasks)).succeeds();
    cluster.until("app", |it| it.message().contains("its controller has yet to report on it"));
    let stalled = json!({"type": "Stalled", "status": "True", "message": "no such size"});
    kube.set_status("widgets.unreported.example.com/w", &json!({"conditions": [stalled]}));
    cluster.run("wait app").fails().says("no such size");
}

#[test]
fn what_cannot_pass_is_fatal_at_once_and_a_retry_replaces_a_failed_job() {
    let Some((cluster, kube)) = start("fatal") else { return };
    let task = "tasks: [{name: t, kind: Apply, spec: {resources: [o.yaml]} }]";
    let unserved = config_maps(&["early"])
        + "---\n{apiVersion: no.example.com/v1, kind: Gadget, metadata: {name: g} }";
    for (name, text, cause) in [
        ("unserved", &*unserved, "does not serve Gadget in no.example.com/v1"),
        (
            "invalid",
            "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: Odd} }",
            "cannot apply Service fatal/s",
        ),
        ("misspelt", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, dta: {} }", ".dta"),
        (
            "quantity",
            "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: lots} } }",
            "quantities must match",
        ),
        (
            "nameless",
            "{apiVersion: v1, kind: ConfigMap}",
            "o.yaml: an object needs `metadata.name`",
        ),
        (
            "number",
            "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 80417} }",
            "`stringData.pin` must be text",
        ),
    ] {
        cluster
            .apply_and_wait(&manifest(name, &[("o.yaml", text)], task))
            .fails()
            .says(cause)
            .never_says("80417");
        assert_eq!(
            cluster.describe(name).task("t")["attempts"].as_array().unwrap().len(),
            1,
            "{name}"
        );
    }
    assert_eq!(names(&kube, "configmaps"), "");
    cluster.run("delete --yes --wait invalid").succeeds();

    cluster.apply(&manifest("job", &[("o.yaml", JOB)], task)).succeeds();
    end_job(&kube, false);
    cluster.run("wait job").fails().says("Job fatal/migrate has failed: Failed=True (so it went)");
    cluster.run("retry job").succeeds();
    end_job(&kube, true);
    cluster.run("wait job").succeeds();

    let hasty = task.replace("kind:", "timeout: 4s, kind:");
    let never = JOB.replace("{name: migrate}", "{name: never}");
    cluster
        .apply_and_wait(&manifest("slow", &[("o.yaml", &never)], &hasty))
        .fails()
        .says("still waiting for Job fatal/never");
}

#[test]
fn a_patch_changes_an_object_and_leaves_no_claim_on_it() {
    let Some((cluster, kube)) = start("patch") else { return };
    let patch =
        [("p.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {c: d} }")];
    let spec = manifest(
        "p",
        &patch,
        "tasks: [{name: t, kind: Apply, spec: {resources: [p.yaml], patch: true} }]",
    );
    cluster.apply_and_wait(&spec).fails().says("not found");
    kube.apply(&config_maps(&["theirs"]));
    cluster.run("retry p --wait").succeeds();
    cluster.run("delete --yes --wait p").succeeds();
    let theirs = kube.get("configmap/theirs").unwrap();
    assert_eq!(theirs["data"], json!({"a": "b", "c": "d"}));
    assert!(theirs["metadata"]["annotations"].is_null() && theirs["metadata"]["labels"].is_null());
}

#[test]
fn objects_whose_names_alone_fill_a_mebibyte_are_all_applied() {
    let Some((cluster, kube)) = start("many") else { return };
    let wanted: Vec<_> = (0..3600).map(|n| format!("c{n}-{}", "x".repeat(240))).collect();
    let all = config_maps(&wanted.iter().map(String::as_str).collect::<Vec<_>>());
    let spec = "tasks: [{name: all, kind: Apply, spec: {resources: [all.yaml]}}]";
    cluster.apply(&manifest("many", &[("all.yaml", &all)], spec)).succeeds();
    // Each wait has its own patience.
    for name in wanted.iter().step_by(600) {
        kube.until(&format!("configmap/{name}"), |_| true);
    }
    cluster.run("wait many").succeeds();
    assert_eq!(names(&kube, "configmaps").matches("-xxx").count(), wanted.len());
}
