//! terraform-operator's `Terraform`. Its retry mark is one of ours, so the metadata carries it.

use serde_json::{Value, json};

use super::{
    BACKEND_FILE, NO_POD, TASK, inputs::Inputs, module, scripts::Stages, state::StateSecret,
};
use crate::import::{Field, literal, neighbours::Neighbours, object::Identity, term::Layers};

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

/// The Resource, after the Secret of its state if that is in the input.
pub fn convert(root: &Field, neighbours: &Neighbours) -> Vec<Value> {
    let identity = Identity::read(root, "Terraform", &VERSIONS);
    let spec = root.get("spec");
    let inputs = Inputs::new(&identity, neighbours);
    let located = module::locate(&spec, &inputs);
    account_for_the_rest(&spec, located.source.get("git").is_some());
    let stages = Stages::read(&spec, &inputs, credentials(&spec, &inputs));
    let (retry, env) = stages.terraform();
    let (mut task, state) = backend(&spec, &identity, env["TF_WORKSPACE"].as_str(), neighbours);
    task["path"] = located.path();
    task["env"] = env;
    task["approval"] = if spec.get("requireApproval").is_true() { "manual" } else { "auto" }.into();
    // The operator reads no folder of the user's, so such an object has never run.
    task["expectState"] = located.source.get("path").is_none().then_some(true).into();
    let hidden = spec.get("outputsToOmit").texts();
    let mut plans = json!({"deploy": stages.hooks(false, &located)});
    plans["deploy"]["tasks"] = json!([TASK]);
    let cleanup = stages.hooks(true, &located);
    if cleanup != json!({}) {
        plans["cleanup"] = cleanup;
    }
    let resource = identity.resource(json!({
        "source": located.source,
        "drift": "ignore",
        "dependsOn": inputs.into_dependencies(),
        "lifecycle": {"onDelete": if spec.get("ignoreDelete").is_true() { "orphan" } else { "destroy" }},
        "tasks": [{"name": TASK, "kind": "Terraform", "retry": retry, "sensitive": hidden, "spec": task}],
        "plans": plans,
    }));
    state.into_iter().chain([resource]).collect()
}

/// The fields of the task that say where the state is, and the Secret that it starts from.
fn backend(
    spec: &Field,
    identity: &Identity,
    workspace: Option<&str>,
    neighbours: &Neighbours,
) -> (Value, Option<Value>) {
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
    let default =
        StateSecret { suffix: identity.name.clone(), namespace: identity.namespace.clone() };
    let secret = text.as_ref().map_or(Some(default), |text| StateSecret::of_block(text, identity));
    if let Some((initial, secret)) =
        secret.as_ref().and_then(|it| it.take(workspace, identity, neighbours))
    {
        return (json!({"ignoreBackend": true, "initialState": initial}), Some(secret));
    }
    match &text {
        None => field.remark(format!(
            "unless the module has a backend, {}",
            secret.map(|it| it.advice(workspace)).unwrap_or_default()
        )),
        Some(text) if text.contains("in_cluster_config") => field.remark(
            "`in_cluster_config` works only on a runner in that cluster, which passes on \
             KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT; on another, use `config_path`",
        ),
        Some(_) => {}
    }
    (json!({"files": text.map(|text| json!({BACKEND_FILE: literal(text.into())}))}), None)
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
    for (name, term, _) in inputs.env(spec) {
        env.set(name, term);
    }
    env
}
