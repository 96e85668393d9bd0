//! Releases that failed, that a killed Helm left, or that another Helm is working on.

use std::fs;

use serde_json::json;
use windlass_tests::{Signal, signal};

use super::{Rig, SETTINGS, job, marker, with_both};
use crate::kubernetes::{config_maps, end_job, names};

with_both! {
    a_failed_first_install_is_made_again_with_its_hooks_over_what_it_left,
}

/// Dates the record of revision `$1` years back.
const AGE: &str = r#"secret=sh.helm.release.v1.shop-t.v$1
old=$(kubectl get secret "$secret" -o 'jsonpath={.data.release}' | base64 -d | base64 -d | gunzip |
  sed -E 's/"2[0-9]{3}(-..-..T)/"2001\1/g' | gzip | base64 -w0 | base64 -w0)
kubectl patch secret "$secret" -p "{\"data\": {\"release\": \"$old\"}}"
"#;

impl Rig {
    #[track_caller]
    fn age(&self, revision: u32) {
        let cli = self.cluster.sandbox.cli().env("KUBECONFIG", self.kube.kubeconfig_path());
        cli.shell(&format!("set -- {revision}\n{AGE}")).succeeds();
    }

    #[track_caller]
    fn until_waiting_for_helm(&self) {
        self.cluster.until("shop", |it| it.task("t").to_string().contains("another Helm"));
    }
}

fn a_failed_first_install_is_made_again_with_its_hooks_over_what_it_left(program: &str) {
    let Some(rig) = Rig::start(program, "reinstall") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/job.yaml", &job(""));
    rig.write("templates/more.yaml", &config_maps(&["dropped"]));
    rig.write("templates/hook.yaml", &marker("hook", "pre-install"));
    rig.begin("values: {text: first}");
    end_job(kube, false);
    cluster.run("wait shop").fails();
    let uid = |object: &str| rig.field(object, "/metadata/uid");
    let (settings, hook) = (uid("configmap/settings"), uid("configmap/hook"));

    fs::remove_file(cluster.sandbox.path("src/chart/templates/more.yaml")).unwrap();
    rig.write("templates/settings.yaml", &SETTINGS.replace("text:", "other:"));
    rig.begin("values: {text: second}");
    end_job(kube, true);
    cluster.run("wait shop").succeeds();
    assert_ne!(uid("configmap/hook"), hook);
    assert_eq!(uid("configmap/settings"), settings);
    assert_eq!(rig.field("configmap/settings", "/data"), json!({"other": "second"}));
    assert_eq!(names(kube, "configmaps"), "hook settings");
}

#[test]
fn a_revision_that_the_tasks_own_helm_left_pending_is_recovered_at_once() {
    let Some(rig) = Rig::start("helm", "killed") else { return };
    let Rig { cluster, kube } = &rig;
    rig.deploy("").succeeds();
    rig.write("templates/hook.yaml", &job("helm.sh/hook: pre-upgrade"));
    rig.begin("values: {text: second}");
    kube.until("job/migrate", |_| true);
    signal(cluster.sandbox.read("helm.pid").trim().parse().unwrap(), Signal::SIGKILL);
    cluster.run("wait shop").fails();
    assert_eq!(rig.history(), "deployed pending-upgrade");

    rig.write("templates/hook.yaml", "");
    rig.deploy("values: {text: third}").succeeds();
    assert_eq!((rig.text(), rig.history()), (json!("third"), "superseded failed deployed".into()));
}

#[test]
fn another_helm_is_waited_for_until_it_ends_or_is_long_silent_and_its_release_stays() {
    let Some(rig) = Rig::start("helm", "stranger") else { return };
    let Rig { cluster, kube } = &rig;
    let sandbox = &cluster.sandbox;
    sandbox.write("theirs/Chart.yaml", super::CHART);
    sandbox.write("theirs/templates/job.yaml", job(""));
    let line = "upgrade --install shop-t ./theirs --wait --wait-for-jobs";

    let mut live = rig.spawn_helm(line);
    kube.until("job/migrate", |_| true);
    rig.begin("values: {text: after-the-live}");
    rig.until_waiting_for_helm();
    assert_eq!(rig.history(), "pending-install");
    end_job(kube, true);
    live.finish().succeeds();
    cluster.run("wait shop").succeeds();
    assert_eq!(rig.text(), "after-the-live");

    let mut killed = rig.spawn_helm(line);
    kube.until("job/migrate", |_| true);
    killed.kill();
    rig.begin("values: {text: after-the-dead}");
    rig.until_waiting_for_helm();
    rig.age(3);
    cluster.run("wait shop").succeeds();
    assert_eq!((rig.text(), names(kube, "jobs")), (json!("after-the-dead"), String::new()));

    cluster.run("delete --yes --wait shop").succeeds();
    assert_eq!(rig.history(), "superseded superseded failed deployed");
}

#[test]
fn an_uninstall_that_was_killed_is_finished_and_the_release_is_installed_anew() {
    let Some(rig) = Rig::start("helm", "uninstalling") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/hook.yaml", &job("helm.sh/hook: pre-delete"));
    rig.deploy("").succeeds();
    let mut killed = rig.spawn_helm("uninstall shop-t --wait");
    let hook = kube.until("job/migrate", |_| true)["metadata"]["uid"].take();
    killed.kill();
    rig.age(1);

    cluster.run("sync shop").succeeds();
    kube.until("job/migrate", |job| job["metadata"]["uid"] != hook);
    end_job(kube, true);
    cluster.until("shop", |_| rig.history() == "deployed");
    rig.helm("list --selector windlass/owner").says("shop-t");
}
