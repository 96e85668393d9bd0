//! Installing, upgrading, correcting and uninstalling.

use std::fs;

use serde_json::json;
use windlass_tests::tool;

use super::{CHART, Rig, SETTINGS, marker, with_both};
use crate::kubernetes::{names, widgets};

with_both! {
    a_correction_restores_the_stored_manifest_and_keeps_generated_keys,
    crds_follow_the_chart_and_one_that_has_gone_blocks_nothing,
}

const KEY: &str = "
apiVersion: v1
kind: Secret
metadata:
  name: key
  labels: {app.kubernetes.io/managed-by: someone}
stringData:
  key: {{ randAlphaNum 24 }}
";

/// A default that the values repeat, which only a client-side release can hold.
const REPEATED_ENV: &str = "
apiVersion: v1
kind: PodTemplate
metadata: {name: worker}
template:
  spec:
    containers:
      - name: main
        image: worker
        env: [{name: LEVEL, value: low}, {name: LEVEL, value: high}]
";

#[test]
fn a_release_is_installed_upgraded_and_uninstalled_and_its_values_stay_private() {
    let Some(rig) = Rig::start("helm", "life") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/NOTES.txt", "Your text is {{ .Values.text }}");
    rig.deploy(r#"values: {text: "a-private, \"value\"\n---"}"#).succeeds();
    assert_eq!(rig.text(), "a-private, \"value\"\n---");
    cluster.run("logs shop t").says("helm-life/shop-t is at revision 1").never_says("a-private");
    assert!(!cluster.sandbox.read("trace").contains("a-private"));

    cluster.sandbox.write("src/base.yaml", "text: base");
    cluster.sandbox.write("src/eu,\"prod\".yaml", "text: prod");
    rig.deploy(r#"valuesFiles: [base.yaml, 'eu,"prod".yaml']"#).succeeds();
    assert_eq!(rig.text(), "prod");
    rig.deploy("valuesFiles: [base.yaml], values: {text: own}").succeeds();
    assert_eq!(rig.text(), "own");
    let cipher = "ENC[AES256_GCM,data:AA,type:str]";
    cluster.sandbox.write("src/secret.yaml", format!("text: {cipher}\nsops:\n  mac: {cipher}\n"));
    rig.deploy("valuesFiles: [secret.yaml]").fails().says("secret.yaml is encrypted");
    assert_eq!(rig.text(), "own");

    rig.deploy("release: other").fails().says("cannot be moved or renamed");
    cluster.run("delete --yes --wait shop").succeeds();
    assert_eq!(names(kube, "configmaps,secrets"), "");
}

#[test]
fn a_run_upgrades_only_a_release_whose_hook_template_or_version_differs() {
    let Some(rig) = Rig::start("helm", "unchanged") else { return };
    let revision_with = |path: &str, text: &str| {
        rig.write(path, text);
        rig.deploy("values: {text: a}").succeeds().says("runs deploy");
        rig.cluster.describe("shop").outputs()["revision"].clone()
    };
    assert_eq!(revision_with("templates/hook.yaml", &marker("one", "post-upgrade")), "1");
    rig.kube.kubectl(&["delete", "configmap/settings"]).succeeds();
    assert_eq!(revision_with("README.md", "A shop"), "1");
    rig.cluster.run("logs shop t").says("needed no upgrade");
    assert_eq!(names(&rig.kube, "configmaps"), "settings");
    assert_eq!(revision_with("templates/hook.yaml", &marker("two", "post-upgrade")), "2");
    assert_eq!(revision_with("README.md", "The shop"), "2");
    assert_eq!(revision_with("templates/settings.yaml", &SETTINGS.replace("text:", "t:")), "3");
    assert_eq!(revision_with("Chart.yaml", &CHART.replace("1.0.0", "1.0.1")), "4");
}

fn a_correction_restores_the_stored_manifest_and_keeps_generated_keys(program: &str) {
    let Some(rig) = Rig::start(program, "correction") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/key.yaml", KEY);
    rig.write("templates/hook.yaml", &marker("hook", "pre-upgrade"));
    rig.deploy("values: {text: right}").succeeds();
    let key = rig.field("secret/key", "/data/key");
    cluster.run("sync shop --wait").succeeds().says("in sync");
    assert_eq!(cluster.runs("shop").len(), 1, "Helm's own label is no drift");

    kube.patch("configmap/settings", &json!({"data": {"text": "by hand"}}));
    kube.kubectl(&["delete", "secret/key"]).succeeds();
    cluster.run("sync shop --wait").succeeds();
    cluster.run("logs shop t").says("differs in data.text");
    assert_eq!((rig.text(), rig.field("secret/key", "/data/key")), (json!("right"), key.clone()));
    assert_eq!((rig.history(), names(kube, "configmaps")), ("deployed".into(), "settings".into()));

    // Helm must still take the repaired field for its own, and remove it.
    rig.write("templates/settings.yaml", &SETTINGS.replace("text:", "other:"));
    rig.helm("upgrade shop-t src/chart --set text=theirs");
    assert_eq!(rig.field("configmap/settings", "/data"), json!({"other": "theirs"}));
    cluster.run("sync shop --wait").succeeds();
    assert_eq!((rig.text(), rig.field("secret/key", "/data/key")), (json!("right"), key));
}

#[test]
fn a_release_of_helm_3_stays_client_side_under_helm_4_and_is_uninstalled_by_helm_3() {
    let Some(helm_3) = tool("helm3", "Helm") else { return };
    let Some(rig) = Rig::start("helm", "mixed") else { return };
    let Rig { cluster, kube } = &rig;
    let helm_4 = cluster.sandbox.read("bin/helm");
    let use_program = |script: &str| cluster.sandbox.write_program("bin/helm", script);
    let helm_3 = format!("#!/bin/sh\nexec {} \"$@\"\n", helm_3.display());
    rig.write("templates/worker.yaml", REPEATED_ENV);
    use_program(&helm_3);
    rig.helm("install shop-t src/chart");

    use_program(&helm_4);
    rig.deploy("adopt: true, values: {text: adopted}").succeeds();
    assert_eq!(rig.helm("get metadata shop-t -o json").json()["applyMethod"], "csa");
    cluster.run("sync shop --wait").succeeds();
    assert_eq!(cluster.runs("shop").len(), 1, "a repeated name is no drift");
    let image = "/template/spec/containers/0/image";
    let edit = json!([{"op": "replace", "path": image, "value": "by-hand"}]).to_string();
    kube.kubectl(&["patch", "podtemplate/worker", "--type=json", "-p", &edit]).succeeds();
    cluster.run("sync shop --wait").succeeds();
    assert_eq!(rig.field("podtemplate/worker", image), "worker");

    use_program(&helm_3);
    cluster.run("delete --yes --wait shop").succeeds();
    assert_eq!(names(kube, "configmaps,secrets,podtemplates"), "");
}

fn crds_follow_the_chart_and_one_that_has_gone_blocks_nothing(program: &str) {
    let Some(rig) = Rig::start(program, "crds") else { return };
    let Rig { cluster, kube } = &rig;
    let group = format!("{program}.crds.example.com");
    let (crd, widget) = (format!("crd/widgets.{group}"), format!("widgets.{group}/w"));
    let instance = |version: &str| {
        let text =
            format!("{{apiVersion: {group}/{version}, kind: Widget, metadata: {{name: w}} }}");
        rig.write("templates/widget.yaml", &format!("---\n{text}"));
    };
    let part = "[{name: part, version: 1.0.0, condition: part.enabled}]";
    rig.write("Chart.yaml", &CHART.replace('}', &format!(", dependencies: {part}}}")));
    rig.write("values.yaml", "part: {enabled: false}");
    rig.write("charts/part/Chart.yaml", &CHART.replace("shop", "part"));
    rig.write("charts/part/crds/off.yaml", &widgets(&format!("off.{group}")));
    rig.write("crds/widgets.yaml", &widgets(&group));
    instance("v1");
    rig.deploy("").succeeds();

    let second = "    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object} } }\n";
    rig.write("crds/widgets.yaml", &(widgets(&group) + second));
    instance("v2");
    rig.deploy("").succeeds();
    assert_eq!(rig.field(&crd, "/spec/versions/1/name"), "v2");
    assert!(kube.get(&widget).is_some());
    assert_eq!(kube.get(&format!("crd/widgets.off.{group}")), None);

    kube.kubectl(&["delete", &crd]).succeeds();
    cluster.run("sync shop --wait").succeeds();
    assert!(kube.get(&widget).is_some());

    kube.kubectl(&["delete", &crd]).succeeds();
    if program == "helm" {
        for path in ["crds/widgets.yaml", "templates/widget.yaml"] {
            fs::remove_file(cluster.sandbox.path("src/chart").join(path)).unwrap();
        }
        rig.deploy("values: {text: without}").succeeds();
        assert_eq!(rig.text(), "without");
    }
    cluster.run("delete --yes --wait shop").succeeds();
    assert_eq!(names(kube, "configmaps,secrets"), "");
}
