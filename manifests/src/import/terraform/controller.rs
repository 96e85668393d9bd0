//! tofu-controller's `Terraform`.

use serde_json::{Value, json};

use super::{
    BACKEND_FILE, NO_POD, TASK, checks,
    inputs::{Inputs, check_passed_on},
    source, state_advice,
};
use crate::import::{
    Field, literal,
    object::{Identity, Neighbours},
    term::Layers,
};

const VERSIONS: [&str; 2] =
    ["infra.contrib.fluxcd.io/v1alpha2", "infra.contrib.fluxcd.io/v1alpha1"];

/// Where the controller puts the variables. Terraform lets `tfVarsFiles` win over such a file.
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

const UNSUPPORTED: [(&str, &str); 4] = [
    ("cloud", "put the `cloud` block in the module"),
    ("cliConfigSecretRef", "put the configuration on the runner, and set TF_CLI_CONFIG_FILE"),
    ("fileMappings", "pass the Secret's values as variables"),
    ("enterprise", "it has no counterpart"),
];

pub fn convert(root: &Field, neighbours: &Neighbours) -> Value {
    let identity = Identity::read(root, "Terraform", &VERSIONS);
    let spec = root.get("spec");
    account_for_the_rest(&spec);
    let located = source::locate(&spec, &identity, neighbours);
    let is_automatic = applies_unasked(&spec);
    let inputs = Inputs::new(&identity, neighbours);
    let mut task = backend(&spec, &identity, &inputs);
    task["path"] = located.path();
    task["approval"] = if is_automatic { "auto" } else { "manual" }.into();
    let variables = inputs.variables(&spec);
    if spec.get("tfVarsFiles").is_empty() || variables.template == json!({}) {
        task["vars"] = variables.template;
    } else {
        let text = format!("{{{{ {} | tojson }}}}", variables.into_expression());
        task["files"][VARIABLES_FILE] = text.into();
    }
    task["varFiles"] = source::variable_files(&spec);
    task["targets"] = literal(spec.get("targets").texts().into());
    task["env"] = environment(&spec.get("runnerPodTemplate"), &inputs);

    let mut dependencies = inputs.into_dependencies();
    for dependency in spec.get("dependsOn").items() {
        let namespace = dependency.get("namespace");
        if namespace.filled().is_some_and(|other| other != identity.namespace()) {
            namespace.unsupported("a resource depends only on those of its own namespace");
        }
        dependencies.extend(dependency.get("name").required().text());
    }
    let drift = match spec.get("disableDriftDetection").is_true() {
        true => "ignore",
        false if is_automatic => "correct",
        false => "report",
    };
    let destroys = spec.get("destroyResourcesOnDeletion").is_true();
    identity.resource(json!({
        "source": located.source,
        "interval": spec.get("interval").duration(),
        "suspend": spec.get("suspend").boolean().filter(|suspend| *suspend),
        "drift": drift,
        "dependsOn": dependencies,
        "lifecycle": {"onDelete": if destroys { "destroy" } else { "orphan" }},
        "tasks": [{"name": TASK, "kind": "Terraform", "retry": retry(&spec), "spec": task}],
        "healthChecks": checks::convert(&spec),
    }))
}

fn account_for_the_rest(spec: &Field) {
    LEFT_OUT.iter().for_each(|(key, why)| spec.get(key).leave_out(why));
    UNSUPPORTED.iter().for_each(|(key, why)| spec.get(key).unsupported(why));
    for (key, why) in [
        ("destroy", "use `windlass delete`, with `destroyResourcesOnDeletion`"),
        ("breakTheGlass", "there is no pod to enter; use `windlass suspend`"),
    ] {
        if spec.get(key).is_true() {
            spec.get(key).unsupported(why);
        }
    }
    if spec.get("parallelism").integer().is_some_and(|limit| limit != 0) {
        spec.get("parallelism").unsupported("Terraform runs with its default");
    }
    for webhook in spec.get("webhooks").items() {
        match webhook.get("enabled").boolean() {
            Some(false) => webhook.leave_out("it is not enabled"),
            _ => webhook.unsupported("no service is asked about a plan; approve plans by hand"),
        }
    }
    spec.get("writeOutputsToSecret").leave_out(
        "no Secret is written; `windlass outputs` shows them, and a Terraform of the same input \
         that reads this Secret gets them",
    );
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

/// The fields of the task that say where the state is.
fn backend(spec: &Field, identity: &Identity, inputs: &Inputs) -> Value {
    let config = spec.get("backendConfig");
    let is_disabled = config.get("disable").is_true();
    let custom = config.get("customConfiguration").filled();
    let is_own = is_disabled || custom.is_some();
    for key in ["secretSuffix", "inClusterConfig", "configPath", "labels"] {
        config.get(key).leave_out("the state is not kept in a Kubernetes Secret");
    }
    // The controller takes no object without a `sourceRef`, so such a one has no state yet.
    if !is_own && spec.get("sourceRef").is_given() {
        config.remark(state_advice(identity));
    }
    let workspace = spec.get("workspace").filled().filter(|name| name != "default");
    let mut settings = Layers::default();
    inputs.gather(&spec.get("backendConfigsFrom"), "keys", &mut settings);
    if !is_own {
        let why = "it needs a backend of the module's own, and `backendConfig.disable`";
        spec.get("backendConfigsFrom").unsupported(why);
        if workspace.is_some() {
            spec.get("workspace").unsupported(why);
        }
    }
    let block = custom.map(|text| format!("terraform {{\n{}\n}}\n", text.trim_end()));
    json!({
        "workspace": literal(workspace.into()),
        "backendConfig": settings.into_term().template,
        "files": block.map(|block| json!({BACKEND_FILE: literal(block.into())})),
    })
}

fn environment(template: &Field, inputs: &Inputs) -> Value {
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
    for key in ["volumes", "volumeMounts", "initContainers", "hostAliases"] {
        pod.get(key).unsupported(format_args!("{NO_POD}; set the runner up instead"));
    }
    let mut layers = Layers::default();
    inputs.env_from(&pod, &mut layers);
    for (name, term, place) in inputs.env(&pod) {
        check_passed_on(&name, &place);
        layers.set(name, term);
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
