//! tofu-controller's `Terraform`.

use serde_json::{Value, json};

use super::{
    NO_POD, TASK, backend, checks,
    files::{CLI_CONFIG, Files, HOME},
    inputs::Inputs,
    outputs, source, webhooks,
};
use crate::import::{
    Field, literal,
    neighbours::Neighbours,
    object::Identity,
    term::{Layers, Term},
};

const VERSIONS: [&str; 2] =
    ["infra.contrib.fluxcd.io/v1alpha2", "infra.contrib.fluxcd.io/v1alpha1"];

/// Where the controller puts the variables. `tfVarsFiles` win over it, as do the module's own
/// `*.auto.tfvars` whose names sort later.
const VARIABLES_FILE: &str = "generated.auto.tfvars.json";

/// Fields without which the same things are made.
const LEFT_OUT: [(&str, &str); 10] = [
    ("serviceAccountName", "the task has the runner's identity"),
    ("alwaysCleanupRunnerPod", NO_POD),
    ("runnerTerminationGracePeriodSeconds", NO_POD),
    ("storeReadablePlan", "`windlass describe` shows a plan that waits"),
    ("enableInventory", "`windlass state pull` shows what was made"),
    ("refreshBeforeApply", "every plan refreshes"),
    ("upgradeOnInit", "the lock file decides the providers' versions"),
    ("branchPlanner", "pull requests are not planned"),
    ("tfstate", "a held lock is reported and tried again, and never broken"),
    ("plan", "a plan that may be applied always takes the lock"),
];

/// The Resource, after the Secret of its state if that is in the input.
pub fn convert(root: &Field, neighbours: &Neighbours) -> Vec<Value> {
    let identity = Identity::read(root, "Terraform", &VERSIONS);
    let spec = root.get("spec");
    account_for_the_rest(&spec);
    let located = source::locate(&spec, &identity, neighbours);
    let is_automatic = applies_unasked(&spec);
    let inputs = Inputs::new(&identity, neighbours);
    let (mut task, state) = backend::convert(&spec, &identity, &inputs, neighbours);
    task["renderTemplate"] = true.into();
    task["sourceIgnore"] = located.source.get("git").map(|_| true).into();
    task["planWebhooks"] = webhooks::convert(root).into();
    task["path"] = located.path();
    task["approval"] = if is_automatic { "auto" } else { "manual" }.into();
    task["vars"] = inputs.variables(&spec).template;
    task["varsFile"] = (task["vars"] != json!({})).then_some(VARIABLES_FILE).into();
    task["varFiles"] = source::variable_files(&spec);
    task["targets"] = literal(spec.get("targets").texts().into());
    let files = Files::read(&spec, &inputs);
    task["env"] = environment(&spec, &inputs, &files);
    task["homeFiles"] = files.home.into();
    files.module.into_iter().for_each(|(name, text)| task["files"][name] = text);
    let task = json!({"name": TASK, "kind": "Terraform", "retry": retry(&spec), "spec": task});
    let tasks: Vec<_> = [task].into_iter().chain(outputs::convert(&spec, &identity)).collect();

    let named = spec.get("dependsOn").items();
    named.iter().for_each(|it| inputs.check_namespace(it));
    let mut dependencies = inputs.into_dependencies();
    dependencies.extend(named.iter().filter_map(|it| it.get("name").required().text()));
    let drift = match spec.get("disableDriftDetection").is_true() {
        true => "ignore",
        false if is_automatic => "correct",
        false => "report",
    };
    let destroys = spec.get("destroyResourcesOnDeletion").is_true();
    let resource = identity.resource(json!({
        "source": located.source,
        "interval": spec.get("interval").duration(),
        "suspend": spec.get("suspend").boolean().filter(|suspend| *suspend),
        "drift": drift,
        "dependsOn": dependencies,
        "lifecycle": {"onDelete": if destroys { "destroy" } else { "orphan" }},
        "tasks": tasks,
        "healthChecks": checks::convert(&spec),
    }));
    state.into_iter().chain([resource]).collect()
}

fn account_for_the_rest(spec: &Field) {
    LEFT_OUT.iter().for_each(|(key, why)| spec.get(key).leave_out(why));
    spec.get("enterprise").unsupported("it has no counterpart");
    for (key, why) in [
        ("destroy", "use `windlass delete`, with `destroyResourcesOnDeletion`"),
        ("breakTheGlass", "there is no pod to enter; use `windlass suspend`"),
    ] {
        if spec.get(key).is_true() {
            spec.get(key).unsupported(why);
        }
    }
}

fn applies_unasked(spec: &Field) -> bool {
    let approval = spec.get("approvePlan");
    let is_auto = match approval.filled().map(|word| word.to_ascii_lowercase()).as_deref() {
        Some("auto") => true,
        Some("disable") => {
            approval.unsupported(
                "drift is seen only after an apply; leave it empty to approve by hand",
            );
            false
        }
        Some(_) => {
            approval.leave_out("the plan is made anew, and waits for `windlass approve`");
            false
        }
        None => false,
    };
    let is_forced = spec.get("force").is_true();
    if spec.get("planOnly").is_true() {
        spec.get("planOnly").remark("each plan waits, and `windlass approve` would apply it");
        return false;
    }
    is_auto || is_forced
}

fn environment(spec: &Field, inputs: &Inputs, files: &Files) -> Value {
    let template = spec.get("runnerPodTemplate");
    template.get("metadata").leave_out(NO_POD);
    let pod = template.get("spec");
    for key in [
        "image",
        "resources",
        "nodeSelector",
        "affinity",
        "tolerations",
        "priorityClassName",
        "securityContext",
    ] {
        pod.get(key).leave_out(NO_POD);
    }
    for key in ["initContainers", "hostAliases"] {
        pod.get(key).unsupported(format_args!("{NO_POD}; set the runner up instead"));
    }
    let mut layers = Layers::default();
    inputs.env_from(&pod, &mut layers);
    for (name, term, _) in inputs.env(&pod) {
        let at_home = term
            .template
            .as_str()
            .and_then(|it| it.strip_prefix(HOME))
            .filter(|_| !files.home.is_empty());
        let at_home = at_home.map(|path| Term::fixed(format!("~/{path}").into()));
        layers.set(name, at_home.unwrap_or(term));
    }
    if files.home.contains_key(CLI_CONFIG) {
        layers.set("TF_CLI_CONFIG_FILE".into(), Term::fixed(format!("~/{CLI_CONFIG}").into()));
    }
    if let Some(limit) = spec.get("parallelism").integer().filter(|limit| *limit > 0)
        && layers
            .set("TF_CLI_ARGS_apply".into(), Term::fixed(format!("-parallelism={limit}").into()))
            .is_some()
    {
        spec.get("parallelism")
            .unsupported("TF_CLI_ARGS_apply is set too; add `-parallelism` to that");
    }
    layers.into_term().template
}

fn retry(spec: &Field) -> Value {
    let limit = spec.get("remediation").get("retries");
    let attempts = limit.integer().filter(|attempts| {
        if *attempts < 0 {
            limit.leave_out("a task is not tried without end, but 5 times");
        }
        *attempts >= 0
    });
    let pause = spec.get("retryInterval").duration();
    let longest = spec.get("maxRetryInterval").duration();
    let longest = match spec.get("retryStrategy").choice(&["StaticInterval", "ExponentialBackoff"])
    {
        Some("ExponentialBackoff") => longest.or(Some("24h".into())),
        _ => pause.clone(),
    };
    json!({"attempts": attempts.map(|it| it.max(1)), "backoff": pause, "maxBackoff": longest})
}
