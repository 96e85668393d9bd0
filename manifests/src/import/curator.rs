//! Open Cluster Management's `ClusterCurator`: a plan for each curation.

use serde_json::{Value, json};

use super::{
    Field, literal,
    object::Identity,
    term::{Layers, Term, member},
};

const VERSIONS: [&str; 2] =
    ["cluster.open-cluster-management.io/v1beta1", "cluster.open-cluster-management.io/v1alpha1"];

/// Annotations that name the Secret whose key `kubeconfig` leads to the hub, and to the cluster.
const HUB_SECRET: &str = "windlass/hub-kubeconfig-secret";
const CLUSTER_SECRET: &str = "windlass/cluster-kubeconfig-secret";
const FORCE: &str = "cluster.open-cluster-management.io/upgrade-allow-not-recommended-versions";

/// The curator waits for an install or a deletion without end, but a task needs a limit.
const LONG_TIMEOUT: &str = "24h";
const UPGRADE_MINUTES: i64 = 120;
/// The Secret of hooks whose section names none. It is the name that the curator's samples use.
const TOWER_SECRET: &str = "toweraccess";

pub fn convert(root: &Field) -> Value {
    let identity = Identity::read(root, "ClusterCurator", &VERSIONS);
    let spec = root.get("spec");
    let mut desired = desired_curation(&spec.get("desiredCuration"));
    spec.get("curatorJob").leave_out("make sure that this Job has ended before you apply");
    spec.get("scale").leave_out("the curator never scales");
    spec.get("providerCredentialPath").leave_out("hooks sign in with their `towerAuthSecret`");

    let curator = Curator { identity: &identity, inventory: spec.get("inventory").filled() };
    if curator.is_hosted() {
        root.get("metadata")
            .get("namespace")
            .remark("it differs from the name, so this is a hosted cluster");
    }
    let mut plans = json!({"deploy": {}});
    for action in ["install", "destroy"] {
        let section = spec.get(action);
        section
            .get("jobMonitorTimeout")
            .leave_out(format!("the {action} has {LONG_TIMEOUT} in all"));
        plans[action] =
            curator.plan(&section, action, curator.task(action, LONG_TIMEOUT, json!({})));
    }
    let upgrade = match spec.get("upgrade") {
        absent if !absent.is_given() => spec.get("update"),
        given => given,
    };
    if desired.take_if(|plan| *plan == "upgrade" && has_ended(root, &upgrade)).is_some() {
        spec.get("desiredCuration").warn(
            "left out: `status` shows that the curator has run this upgrade; remove `status` to \
             run it again, with its hooks",
        );
    }
    if let Some(plan) = curator.upgrade(root, &upgrade, desired == Some("upgrade")) {
        plans["upgrade"] = plan;
    }
    let mut resource = identity.resource(json!({
        "plan": desired,
        "automatic": false,
        "plans": plans,
    }));
    let operation = root.get("operation");
    let retry = operation.get("retryPosthook");
    let hooks = ["installPosthook", "upgradePosthook", "updatePosthook", "destroyPosthook"];
    if let Some(hook) = retry.filled().and_then(|_| retry.choice(&hooks)) {
        resource["operation"] = json!({
            "retryPosthook": hook.replace("update", "upgrade"),
            "id": operation.get("id").filled(),
        });
    }
    resource
}

fn desired_curation(field: &Field) -> Option<&'static str> {
    field.filled()?;
    match field.choice(&["install", "upgrade", "update", "destroy"])? {
        "update" => Some("upgrade"),
        plan => Some(plan),
    }
}

/// The curator leaves `desiredCuration: upgrade` in place, and knows by a message that it is over.
fn has_ended(root: &Field, upgrade: &Field) -> bool {
    let text = |parent: &Field, key| parent.get(key).text().unwrap_or_default();
    let wanted = ["desiredUpdate", "channel", "upstream"].map(|key| text(upgrade, key)).join(";");
    let parts = [text(upgrade, "upgradeType"), upgrade.get("nodePoolNames").texts().join(",")];
    // Earlier curators knew no parts.
    let early = parts.iter().all(String::is_empty).then(|| format!("Version ({wanted})"));
    let whole = format!("Version ({wanted};{})", parts.join(";"));
    root.get("status").get("conditions").items().iter().any(|condition| {
        let message = text(condition, "message");
        text(condition, "type") == "clustercurator-job"
            && text(condition, "status") == "True"
            && !message.contains("Failed")
            && early.iter().chain([&whole]).any(|it| message.contains(it))
    })
}

struct Curator<'a> {
    identity: &'a Identity,
    inventory: Option<String>,
}

impl Curator<'_> {
    /// Hive's clusters have a namespace of their own name. Only such a one has its own kubeconfig used.
    fn is_hosted(&self) -> bool {
        self.identity.namespace.as_ref().is_some_and(|it| *it != self.identity.name)
            && self.kubeconfig(CLUSTER_SECRET).is_none()
    }

    fn plan(&self, section: &Field, action: &str, task: Value) -> Value {
        section.get("overrideJob").unsupported("write the Job's steps as tasks of the plan");
        let [prehook, posthook] =
            [("prehook", "before"), ("posthook", "after")].map(|(key, when)| {
                let name = format!("read-{when}-{action}");
                let mut hooks: Vec<_> =
                    section.get(key).items().iter().map(|hook| self.hook(hook, &name)).collect();
                if !hooks.is_empty() {
                    let mut read = self.task(
                        "describe",
                        "10m",
                        json!({"withInfo": (action == "upgrade").then_some(true)}),
                    );
                    read["name"] = name.into();
                    hooks.insert(0, read);
                }
                hooks
            });
        let mut secret = section.get("towerAuthSecret").filled();
        if secret.is_none() && !(prehook.is_empty() && posthook.is_empty()) {
            section.get("towerAuthSecret").warn(format!(
                "missing, so the hooks take AWX's `host` and `token` from the Secret `{TOWER_SECRET}`"
            ));
            secret = Some(TOWER_SECRET.into());
        }
        json!({
            "towerAuthSecret": secret,
            "prehook": prehook,
            "tasks": [task],
            "posthook": posthook,
        })
    }

    /// What the task `reader` has found wins over the hook's own variables, as in the curator.
    fn hook(&self, hook: &Field, reader: &str) -> Value {
        let kind = hook.get("type");
        let kind = kind.filled().and_then(|_| kind.choice(&["Job", "Workflow"]));
        let [job_tags, skip_tags] = ["job_tags", "skip_tags"].map(|key| {
            let tags = hook.get(key);
            if kind == Some("Workflow") {
                tags.leave_out("the curator passes no tags to a workflow");
                return None;
            }
            tags.filled()
        });
        let mut vars = Layers::default();
        for (key, field) in hook.get("extra_vars").entries() {
            vars.set(key, Term::fixed(field.value()));
        }
        vars.spread(format!("{}.outputs", member("tasks", reader)));
        let mut launch = literal(json!({
            "name": hook.get("name").required().text(),
            "type": kind,
            "job_tags": job_tags,
            "skip_tags": skip_tags,
            "inventory": self.inventory,
        }));
        launch["extra_vars"] = vars.into_term().template;
        launch
    }

    fn kubeconfig(&self, annotation: &str) -> Option<String> {
        let secret = self.identity.annotations.get(annotation)?;
        Some(format!("{{{{ {}.kubeconfig }}}}", member("secrets", secret)))
    }

    fn task(&self, action: &str, timeout: &str, settings: Value) -> Value {
        let mut spec = literal(settings);
        spec["action"] = action.into();
        spec["cluster"] = self.identity.name.as_str().into();
        spec["namespace"] =
            self.identity.namespace.clone().filter(|it| *it != self.identity.name).into();
        spec["kubeconfig"] = self.kubeconfig(HUB_SECRET).into();
        json!({"name": format!("{action}-cluster"), "kind": "OpenShift", "timeout": timeout, "spec": spec})
    }

    /// `None` if the section names nothing to change.
    fn upgrade(&self, root: &Field, section: &Field, is_desired: bool) -> Option<Value> {
        let [version, intermediate, channel, upstream] =
            ["desiredUpdate", "intermediateUpdate", "channel", "upstream"]
                .map(|key| section.get(key).filled());
        let part = section.get("upgradeType");
        let part = part.filled().and_then(|_| part.choice(&["ControlPlane", "NodePools"]));
        let annotations = root.get("metadata").get("annotations").entries();
        let is_forced = annotations
            .iter()
            .any(|(key, it)| key == FORCE && it.text().as_deref() == Some("true"));
        let settings = json!({
            "version": version,
            "intermediateVersion": intermediate,
            "channel": channel,
            "upstream": upstream,
            "force": is_forced.then_some(true),
            "part": part,
            "nodePools": section.get("nodePoolNames").texts(),
        });
        // The curator gives its limit to each stage.
        let stages =
            if intermediate.is_some() || self.is_hosted() && part.is_none() { 2 } else { 1 };
        let minutes = section.get("monitorTimeout").integer().filter(|minutes| *minutes > 0);
        let mut task = self.task(
            "upgrade",
            &format!("{}m", minutes.unwrap_or(UPGRADE_MINUTES).saturating_mul(stages)),
            settings,
        );
        task["spec"]["clusterKubeconfig"] = self.kubeconfig(CLUSTER_SECRET).into();
        let plan = self.plan(section, "upgrade", task.clone());
        if version.is_none() && channel.is_none() && upstream.is_none() {
            if is_desired {
                let message = "missing; an upgrade needs it, or a `channel` or an `upstream`";
                section.get("desiredUpdate").refuse(message);
            }
            for key in ["prehook", "posthook"] {
                section.get(key).leave_out("there is no upgrade until `desiredUpdate` is set");
            }
            return None;
        }
        // The curator runs no hooks for a change of channel or upstream alone.
        if version.is_none() {
            for key in ["prehook", "posthook"] {
                section.get(key).leave_out("hooks run only when `desiredUpdate` is set");
            }
            return Some(json!({"tasks": [task]}));
        }
        Some(plan)
    }
}
