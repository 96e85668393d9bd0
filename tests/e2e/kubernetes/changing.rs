//! Changes to objects whose fields are immutable, or are filled by a controller.

use serde_json::{Value, json};

use super::{JOB, end_job, manifest, start};

#[test]
fn a_job_is_replaced_only_when_its_spec_has_changed_and_cannot_be_patched() {
    let Some((cluster, kube)) = start("jobs") else { return };
    let apply = |job: &str, more: &str| {
        let tasks = format!(
            "tasks: [{{name: t, kind: Apply, spec: {{resources: [o], wait: false, {more}}} }}]"
        );
        cluster.apply_and_wait(&manifest("app", &[("o", job)], &tasks))
    };
    let live = |pointer: &str| kube.get("job/migrate").unwrap().pointer(pointer).cloned();
    let (uid, image) = ("/metadata/uid", "/spec/template/spec/containers/0/image");
    let with_image = |name: &str| JOB.replace("image: migrate", &format!("image: '{name}'"));
    kube.apply(JOB);
    apply(&with_image("stuck"), "").fails().says("adopt: true");
    apply(&with_image("stuck"), "adopt: true").succeeds();
    apply(&with_image("fixed"), "").succeeds();
    assert_eq!(live(image), Some(json!("fixed")));
    end_job(&kube, true);

    let completed = live(uid);
    apply(&with_image("fixed"), "labels: {team: shop}").succeeds();
    apply(&(with_image("fixed") + "  ttlSecondsAfterFinished: 600"), "").succeeds();
    apply(&with_image(""), "").fails().says("image: Required value");
    assert_eq!(live(uid), completed);
    apply(&with_image("next"), "").succeeds();
    assert_eq!((live(image), live("/status/conditions")), (Some(json!("next")), None));
}

#[test]
fn a_job_that_expires_at_once_stays_until_its_result_is_seen() {
    let Some((cluster, kube)) = start("expiry") else { return };
    let job = format!("{JOB}  ttlSecondsAfterFinished: 0");
    let tasks = "tasks: [{name: t, kind: Apply, spec: {resources: [o]} }]";
    cluster.apply(&manifest("app", &[("o", &job)], tasks)).succeeds();
    let lifetime = || kube.until("job/migrate", |_| true)["spec"]["ttlSecondsAfterFinished"].take();
    assert_eq!(lifetime(), 600);
    end_job(&kube, true);
    cluster.run("wait app").succeeds();
    assert_eq!(lifetime(), 0);
}

const STORE: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  replicas: 1
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec: {containers: [{name: store, image: store}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

#[test]
fn a_tasks_labels_leave_a_stateful_sets_claims_as_they_are() {
    let Some((cluster, kube)) = start("claims") else { return };
    kube.apply(&STORE.replace("{name: data}", "{name: data, labels: {version: one}}"));
    let tasks = "tasks: [{name: t, kind: Apply, spec: {resources: [o], wait: false, labels: {version: two, team: shop}} }]";
    cluster.apply_and_wait(&manifest("app", &[("o", STORE)], tasks)).succeeds();
    let spec = kube.get("statefulset/store").unwrap()["spec"].take();
    assert_eq!(spec["template"]["metadata"]["labels"]["version"], "two");
    assert_eq!(spec["volumeClaimTemplates"][0]["metadata"]["labels"], json!({"version": "one"}));
}

#[test]
fn what_a_controller_fills_in_is_no_drift_and_survives_an_apply() {
    let Some((cluster, kube)) = start("filled") else { return };
    let objects = format!(
        "{STORE}---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: filled}}
aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{part-of: filled}}}}]}}
rules: []
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: witness}}, data: {{a: b}} }}"
    );
    let spec =
        "interval: 1s, tasks: [{name: t, kind: Apply, spec: {resources: [o], wait: false} }]";
    cluster.apply_and_wait(&manifest("app", &[("o", &objects)], spec)).succeeds();
    let rules: Value = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    kube.patch("clusterrole/filled", &json!({"rules": rules}));
    let scale = r#"patch statefulset/store --subresource=scale --field-manager=kube-controller-manager --type=merge -p {"spec":{"replicas":3}}"#;
    kube.kubectl(&scale.split(' ').collect::<Vec<_>>()).succeeds();
    kube.patch("configmap/witness", &json!({"data": {"a": "changed"}}));

    cluster.until("app", |it| it.to_string().contains("ConfigMap filled/witness"));
    assert_eq!(
        cluster.describe("app")["status"]["inventory"][0]["differences"],
        json!(["ConfigMap filled/witness differs in data.a"])
    );
    cluster.run("sync app --wait").succeeds();
    assert_eq!(kube.get("clusterrole/filled").unwrap()["rules"], rules);
}
