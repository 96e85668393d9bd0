//! Waiting for workloads, and the hooks that follow them.

use serde_json::json;
use windlass_tests::resource;

use super::{Rig, job, marker, with_both};
use crate::{
    faults::proxy::{Flow, Proxy},
    kubernetes::{end_job, names},
};

with_both! {
    a_wait_holds_no_slot_a_fix_supersedes_it_and_the_last_hooks_follow_it,
}

const WORKLOAD: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: {{ .Values.image }}
";

impl Rig {
    /// Waits until the workload has `image`, and the task has yielded to wait for it.
    #[track_caller]
    fn until_waiting_for(&self, image: &str) {
        let containers = "/spec/template/spec/containers/0/image";
        self.kube.until("statefulset/web", |it| it.pointer(containers) == Some(&json!(image)));
        self.cluster.until("shop", |it| {
            it.state_of("t") == "Waiting" && it.task("t").to_string().contains("StatefulSet")
        });
    }

    #[track_caller]
    fn roll_out(&self) {
        let generation = self.field("statefulset/web", "/metadata/generation");
        let status = json!({"observedGeneration": generation, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1});
        self.kube.set_status("statefulset/web", &status);
    }
}

fn a_wait_holds_no_slot_a_fix_supersedes_it_and_the_last_hooks_follow_it(program: &str) {
    let Some(rig) = Rig::start(program, "waiting") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/web.yaml", WORKLOAD);
    let hooks = [("a", "pre-install"), ("b", "post-install"), ("c", "pre-upgrade")];
    let hooks = hooks.map(|(name, event)| marker(name, event)).concat();
    let last = job("helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: hook-succeeded");
    rig.write("templates/hooks.yaml", &(hooks + &last));

    rig.begin("values: {image: typo}");
    rig.until_waiting_for("typo");
    let other = resource("other", "{tasks: [{name: t, kind: Exec, spec: {command: 'true'}}]}");
    cluster.apply_and_wait(&other).succeeds();
    rig.begin("values: {image: first}");
    rig.until_waiting_for("first");
    assert_eq!(names(kube, "configmaps,jobs"), "a settings");
    rig.roll_out();
    cluster.run("wait shop").succeeds();
    assert_eq!(names(kube, "configmaps,jobs"), "a b settings");

    rig.begin("values: {image: second}");
    rig.until_waiting_for("second");
    assert_eq!(names(kube, "configmaps,jobs"), "a b c settings");
    rig.roll_out();
    kube.until("job/migrate", |_| true);
    assert_ne!(cluster.describe("shop").ready().0, "True");
    end_job(kube, true);
    cluster.run("wait shop").succeeds();
    assert_eq!(names(kube, "jobs"), "");
    assert_eq!(rig.history(), "failed superseded deployed");
    rig.helm("get all shop-t").never_says("windlass");
    rig.helm("history shop-t").says("Upgrade complete");
    cluster.run("logs shop t").never_says("windlass-stop");
}

#[test]
fn a_hook_that_is_deleted_as_it_ends_still_decides_the_result() {
    let Some(rig) = Rig::start("helm", "brief-hook") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/hook.yaml", &job("helm.sh/hook: post-install"));
    let end = |succeeded: bool| {
        end_job(kube, succeeded);
        kube.kubectl(&["delete", "job/migrate"]).succeeds();
        cluster.run("wait shop")
    };
    rig.begin("");
    end(false).fails().says("post-install hook").says("so it went");
    assert_eq!(rig.history(), "failed");
    cluster.run("retry shop").succeeds();
    end(true).succeeds();
}

#[test]
fn a_workload_that_stays_unready_fails_the_revision_unless_it_is_not_waited_for() {
    let Some(rig) = Rig::start("helm", "unready") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/web.yaml", WORKLOAD);
    rig.write("templates/hook.yaml", &marker("hook", "post-install,post-upgrade"));
    rig.deploy("wait: false, values: {image: first}").succeeds();
    assert_eq!(names(kube, "configmaps"), "hook settings");

    rig.write("templates/job.yaml", &job(""));
    rig.begin("values: {image: second}");
    end_job(kube, false);
    cluster.run("wait shop").fails().says("Job helm-unready/migrate has failed");
    assert_eq!(rig.history(), "superseded failed");
}

#[test]
fn helm_itself_waits_for_a_job_that_is_soon_deleted() {
    let Some(rig) = Rig::start("helm", "brief-job") else { return };
    rig.write("templates/job.yaml", &(job("") + "  ttlSecondsAfterFinished: 0\n"));
    rig.begin("");
    rig.kube.until("job/migrate", |_| true);
    assert_eq!(rig.history(), "pending-install");
    end_job(&rig.kube, true);
    rig.cluster.run("wait shop").succeeds();
}

#[test]
fn an_outage_of_the_cluster_costs_no_attempt_while_a_workload_or_a_hook_is_waited_for() {
    let Some(rig) = Rig::start("helm", "outage") else { return };
    let Rig { cluster, kube } = &rig;
    rig.write("templates/web.yaml", WORKLOAD);
    rig.write("templates/hook.yaml", &job("helm.sh/hook: post-install"));
    let proxy = Proxy::to(kube.socket_address());
    let kubeconfig =
        kube.kubeconfig().replace(kube.socket_address(), &proxy.url()["http://".len()..]);
    let fields = format!("chart: chart, values: {{image: a}}, kubeconfig: {}", json!(kubeconfig));
    cluster.apply(&super::shop(&fields).replace("backoff: 10ms", "attempts: 1"));
    let outage = || {
        proxy.set(Flow::Cut);
        cluster.until("shop", |it| it.task("t").to_string().contains("waiting for the cluster"));
        proxy.set(Flow::Open);
    };
    rig.until_waiting_for("a");
    outage();
    rig.roll_out();
    cluster.until("shop", |it| it.task("t").to_string().contains("waiting for the hook"));
    outage();
    end_job(kube, true);
    cluster.run("wait shop").succeeds();
}
