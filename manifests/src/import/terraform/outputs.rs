//! tofu-controller's `writeOutputsToSecret`.

use serde_json::{Value, json};

use super::{TASK, inputs::renaming};
use crate::import::{Field, literal, object::Identity, term::member};

/// Names the Secret whose key `kubeconfig` leads to the cluster, if the runner's own does not.
const CLUSTER_SECRET: &str = "windlass/kubeconfig-secret";

/// The task that writes the Secret to Kubernetes.
pub fn convert(spec: &Field, identity: &Identity) -> Option<Value> {
    let secret = spec.get("writeOutputsToSecret");
    secret.node()?;
    let cluster = identity.annotations.get(CLUSTER_SECRET);
    if cluster.is_none() && !spec.get("sourceRef").is_given() {
        secret.leave_out(format!(
            "an object with no `sourceRef` is in no cluster, unless the annotation `{CLUSTER_SECRET}` names one; \
             a Terraform of the same input that reads this Secret gets the outputs"
        ));
        return None;
    }
    let outputs = format!("tasks.{TASK}.outputs");
    let listed = secret.get("outputs").texts();
    let value = |(output, key)| (key, format!("{{{{ {} | string }}}}", member(&outputs, output)));
    let data = match listed.is_empty() {
        true => format!("{{{{ {outputs} | strings }}}}").into(),
        false => listed.iter().map(|it| renaming(it)).map(value).collect::<Value>(),
    };
    let mut metadata = json!({"name": secret.get("name").required().text()});
    for key in ["labels", "annotations"].into_iter().filter(|key| !secret.get(key).is_empty()) {
        metadata[key] = secret
            .get(key)
            .entries()
            .into_iter()
            .map(|(name, it)| (name, it.text().unwrap_or_default()))
            .collect();
    }
    Some(json!({
        "name": "write-outputs",
        "kind": "Apply",
        "spec": {
            "namespace": "{{ resource.namespace }}",
            "kubeconfig": cluster.map(|it| format!("{{{{ {}.kubeconfig }}}}", member("secrets", it))),
            "adopt": true,
            "objects": [{"apiVersion": "v1", "kind": "Secret", "metadata": literal(metadata), "stringData": data}],
        },
    }))
}
