//! terraform-operator's `Terraform`. Its retry mark is one of ours, so the metadata carries it.

use serde_json::{Value, json};

use super::{
    BACKEND_FILE, NO_POD, TASK,
    inputs::{Inputs, check_passed_on},
    module,
    scripts::Stages,
    state_advice,
};
use crate::import::{
    Field, literal,
    object::{Identity, Neighbours},
    term::Layers,
};

const VERSIONS: [&str; 3] =
    ["tf.galleybytes.com/v1beta1", "tf.isaaguilar.com/v1alpha2", "tf.isaaguilar.com/v1alpha1"];

/// Where v1alpha1 has its scripts.
const EARLY_SCRIPTS: [&str; 8] = [
    "prerunScript",
    "postrunScript",
    "preInitScript",
    "postInitScript",
    "prePlanScript",
    "postPlanScript",
    "preApplyScript",
    "postApplyScript",
];

const OUTPUTS: &str = "`windlass outputs` shows every output, and hides those marked `sensitive`";

/// Fields without which the same things are made.
const LEFT_OUT: [(&str, &str); 10] = [
    ("terraformVersion", "the runner's own `tofu` or `terraform` runs"),
    ("serviceAccount", "the task has the runner's identity"),
    ("images", NO_POD),
    ("keepCompletedPods", NO_POD),
    ("keepLatestPodsOnly", NO_POD),
    ("persistentVolumeSize", NO_POD),
    ("storageClassName", NO_POD),
    ("outputsSecret", OUTPUTS),
    ("outputsToInclude", OUTPUTS),
    ("writeOutputsToStatus", OUTPUTS),
];

pub fn convert(root: &Field, neighbours: &Neighbours) -> Value {
    let identity = Identity::read(root, "Terraform", &VERSIONS);
    let spec = root.get("spec");
    let inputs = Inputs::new(&identity, neighbours);
    let located = module::locate(&spec, &inputs);
    account_for_the_rest(&spec, located.source.get("git").is_some());
    let stages = Stages::read(&spec, &inputs, credentials(&spec, &inputs));
    let (retry, env) = stages.terraform();
    let backend = backend(&spec, &identity);
    let task = json!({
        "path": located.path(),
        "env": env,
        "files": backend.map(|text| json!({BACKEND_FILE: literal(text.into())})),
        "approval": if spec.get("requireApproval").is_true() { "manual" } else { "auto" },
    });
    let hidden = spec.get("outputsToOmit").texts();
    let mut plans = json!({"deploy": stages.hooks(false, &located)});
    plans["deploy"]["tasks"] = json!([TASK]);
    let cleanup = stages.hooks(true, &located);
    if cleanup != json!({}) {
        plans["cleanup"] = cleanup;
    }
    identity.resource(json!({
        "source": located.source,
        "drift": "ignore",
        "dependsOn": inputs.into_dependencies(),
        "lifecycle": {"onDelete": if spec.get("ignoreDelete").is_true() { "orphan" } else { "destroy" }},
        "tasks": [{"name": TASK, "kind": "Terraform", "retry": retry, "sensitive": hidden, "spec": task}],
        "plans": plans,
    }))
}

fn backend(spec: &Field, identity: &Identity) -> Option<String> {
    // v1alpha1 has the second name.
    let [field, early] = ["backend", "customBackend"].map(|key| spec.get(key));
    let field = if field.is_given() {
        early.leave_out("`backend` wins");
        field
    } else if early.is_given() {
        early
    } else {
        field
    };
    let text = field.filled();
    match &text {
        None => {
            field.remark(format!("unless the module has a backend, {}", state_advice(identity)))
        }
        Some(text) if text.contains("in_cluster_config") => field.remark(
            "`in_cluster_config` works only on a runner in that cluster, which passes on \
             KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT; on another, use `config_path`",
        ),
        Some(_) => {}
    }
    text
}

fn account_for_the_rest(spec: &Field, is_from_git: bool) {
    for runner in ["terraformRunner", "scriptRunner", "setupRunner"] {
        for ending in ["", "Version", "PullPolicy"] {
            spec.get(&[runner, ending].concat()).leave_out(NO_POD);
        }
    }
    for key in EARLY_SCRIPTS {
        spec.get(key).unsupported("write it under `taskOptions`, as later versions do");
    }
    LEFT_OUT.iter().for_each(|(key, why)| spec.get(key).leave_out(why));
    if !is_from_git {
        spec.get("scmAuthMethods")
            .leave_out("what the module fetches uses the runner's credentials");
    }
    spec.get("sshTunnel").unsupported("place a runner where it reaches the hosts");
    let setup = spec.get("setup");
    setup.get("cleanupDisk").leave_out("every attempt has a fresh workspace");
    setup
        .get("resourceDownloads")
        .unsupported("add the files to the module, or fetch them in `preinit`");
    for (_, plugin) in spec.get("plugins").entries() {
        if plugin.get("must").is_true() {
            plugin.unsupported(NO_POD);
        } else {
            plugin.leave_out(NO_POD);
        }
    }
}

/// The environment of every stage.
fn credentials(spec: &Field, inputs: &Inputs) -> Layers {
    let mut env = Layers::default();
    for credential in spec.get("credentials").items() {
        for key in ["aws", "serviceAccountAnnotations"] {
            credential.get(key).unsupported("give the runner this identity, and remove the field");
        }
        let secret = credential.get("secretNameRef");
        if secret.is_given() {
            for key in ["namespace", "key"] {
                secret
                    .get(key)
                    .leave_out("every key of the Secret in the resource's namespace is used");
            }
            inputs.whole_secret(&secret, &mut env);
        }
    }
    // Before `taskOptions`, the environment stood here.
    for (name, term, place) in inputs.env(spec) {
        check_passed_on(&name, &place);
        env.set(name, term);
    }
    env
}
