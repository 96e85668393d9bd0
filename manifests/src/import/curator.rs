//! Open Cluster Management's `ClusterCurator`: a plan for each curation.

use serde_json::{Value, json};

use super::{Field, literal, object::Identity, term::member};

const VERSIONS: [&str; 2] =
    ["cluster.open-cluster-management.io/v1beta1", "cluster.open-cluster-management.io/v1alpha1"];

/// Annotations that name the Secret whose key `kubeconfig` leads to the hub, and to the cluster.
const HUB_SECRET: &str = "windlass/hub-kubeconfig-secret";
const CLUSTER_SECRET: &str = "windlass/cluster-kubeconfig-secret";
const FORCE: &str = "cluster.open-cluster-management.io/upgrade-allow-not-recommended-versions";

/// The curator waits for Hive without end, but a task needs a limit.
const HIVE_TIMEOUT: &str = "24h";
const UPGRADE_MINUTES: i64 = 120;
/// The Secret of hooks whose section names none. It is the name that the curator's samples use.
const TOWER_SECRET: &str = "toweraccess";

/// The same whatever the curator says, since a new source would count as a change of every plan.
const FILES: [(&str, &str); 3] = [
    (
        "cluster-deployment.yaml",
        "apiVersion: hive.openshift.io/v1\nkind: ClusterDeployment\nmetadata:\n  \
         name: \"{{ resource.name }}\"\n",
    ),
    (
        "release.yaml",
        "apiVersion: hive.openshift.io/v1\nkind: ClusterDeployment\nmetadata:\n  \
         name: \"{{ resource.name }}\"\n  annotations:\n    hive.openshift.io/reconcile-pause: null\n",
    ),
    (
        "cluster-version.yaml",
        "apiVersion: config.openshift.io/v1\nkind: ClusterVersion\nmetadata:\n  name: version\n\
         spec: {{ vars.spec | toyaml }}\n",
    ),
];

pub fn convert(root: &Field) -> Value {
    let identity = Identity::read(root, "ClusterCurator", &VERSIONS);
    let spec = root.get("spec");
    let mut desired = desired_curation(&spec.get("desiredCuration"));
    spec.get("curatorJob").leave_out("make sure that this Job has ended before you apply");
    spec.get("scale").leave_out("the curator never scales");
    spec.get("providerCredentialPath").leave_out("hooks sign in with their `towerAuthSecret`");

    let curator = Curator { identity: &identity, inventory: spec.get("inventory").filled() };
    let (install, destroy) = (spec.get("install"), spec.get("destroy"));
    let mut plans = json!({
        "deploy": {},
        "install": curator.plan(&install, curator.install(&install)),
        "destroy": curator.plan(&destroy, curator.destroy(&destroy)),
    });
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
        "source": {"files": FILES.into_iter().collect::<Value>()},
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
    root.get("status").get("conditions").items().iter().any(|condition| {
        let message = text(condition, "message");
        text(condition, "type") == "clustercurator-job"
            && text(condition, "status") == "True"
            && [';', ')'].iter().any(|end| message.contains(&format!("Version ({wanted}{end}")))
    })
}

/// The expression for whether the live object has a condition with that status.
fn condition(kind: &str, status: &str) -> String {
    format!(
        "status.conditions | selectattr('type', 'eq', '{kind}') \
         | selectattr('status', 'eq', '{status}') | list | length > 0"
    )
}

struct Curator<'a> {
    identity: &'a Identity,
    inventory: Option<String>,
}

impl Curator<'_> {
    fn plan(&self, section: &Field, task: Value) -> Value {
        section.get("overrideJob").unsupported("write the Job's steps as tasks of the plan");
        let [prehook, posthook] = ["prehook", "posthook"].map(|key| {
            section.get(key).items().iter().map(|hook| self.hook(hook)).collect::<Vec<_>>()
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

    fn hook(&self, hook: &Field) -> Value {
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
        let vars = hook.get("extra_vars");
        let vars: Value = vars.entries().into_iter().map(|(key, it)| (key, it.value())).collect();
        literal(json!({
            "name": hook.get("name").required().text(),
            "type": kind,
            "extra_vars": vars,
            "job_tags": job_tags,
            "skip_tags": skip_tags,
            "inventory": self.inventory,
        }))
    }

    fn kubeconfig(&self, annotation: &str) -> Option<String> {
        let secret = self.identity.annotations.get(annotation)?;
        Some(format!("{{{{ {}.kubeconfig }}}}", member("secrets", secret)))
    }

    /// A task on the ClusterDeployment, which is named after the cluster as the curator is.
    fn on_hub(&self, section: &Field, name: &str, kind: &str, mut spec: Value) -> Value {
        let why =
            format!("Hive gets {HIVE_TIMEOUT} for all its work, and no limit for starting it");
        section.get("jobMonitorTimeout").leave_out(why);
        let Identity { name: cluster, namespace, .. } = self.identity;
        spec["namespace"] = namespace.as_ref().unwrap_or(cluster).as_str().into();
        spec["kubeconfig"] = self.kubeconfig(HUB_SECRET).into();
        json!({"name": name, "kind": kind, "timeout": HIVE_TIMEOUT, "spec": spec})
    }

    fn install(&self, section: &Field) -> Value {
        let stopped =
            [condition("ProvisionStopped", "True"), condition("RequirementsMet", "False")];
        let spec = json!({
            "resources": ["release.yaml"],
            "patch": true,
            "waitFor": "spec.installed or status.installedTimestamp or status.webConsoleURL",
            "failWhen": stopped.join(" or "),
        });
        self.on_hub(section, "install-cluster", "Apply", spec)
    }

    fn destroy(&self, section: &Field) -> Value {
        let spec = json!({"resources": ["cluster-deployment.yaml"]});
        self.on_hub(section, "destroy-cluster", "Delete", spec)
    }

    /// `None` if the section names nothing to change.
    fn upgrade(&self, root: &Field, section: &Field, is_desired: bool) -> Option<Value> {
        (section.get("intermediateUpdate"))
            .unsupported("acknowledge the removed APIs, and upgrade one minor version at a time");
        for key in ["upgradeType", "nodePoolNames"] {
            section.get(key).unsupported("hosted clusters are not upgraded");
        }
        let [version, channel, upstream] =
            ["desiredUpdate", "channel", "upstream"].map(|key| section.get(key).filled());
        let minutes = section.get("monitorTimeout").integer().filter(|minutes| *minutes > 0);
        let mut wanted = json!({"channel": channel, "upstream": upstream});
        super::print::prune(&mut wanted);
        let mut spec = json!({
            "resources": ["cluster-version.yaml"],
            "patch": true,
            "kubeconfig": self.kubeconfig(CLUSTER_SECRET),
            "waitFor": "true",
        });
        if let Some(version) = &version {
            // An earlier update's image would win over the version, and its `force` would stay on.
            wanted["desiredUpdate"] = json!({"version": version, "image": null, "force": null});
            spec["waitFor"] = "status.history[0].version == vars.spec.desiredUpdate.version \
                               and status.history[0].state == 'Completed'"
                .into();
            spec["failWhen"] = condition("Failing", "True").into();
        }
        spec["vars"] = literal(json!({"spec": wanted}));
        let timeout = format!("{}m", minutes.unwrap_or(UPGRADE_MINUTES));
        let task =
            json!({"name": "upgrade-cluster", "kind": "Apply", "timeout": timeout, "spec": spec});
        let plan = self.plan(section, task.clone());

        for (_, force) in
            root.get("metadata").get("annotations").entries().iter().filter(|(key, _)| key == FORCE)
        {
            if force.is_true() {
                force.unsupported("only a version that the cluster offers is installed");
            }
        }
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
        if is_desired && self.kubeconfig(CLUSTER_SECRET).is_none() {
            section.remark(format!(
                "this upgrades the cluster that the runner's own kubeconfig leads to; for \
                 another, name a Secret in the annotation `{CLUSTER_SECRET}`"
            ));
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
