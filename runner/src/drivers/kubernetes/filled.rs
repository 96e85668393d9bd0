//! The fields that a file declares and the cluster fills in. An apply leaves them as they are, and
//! they are no drift.

use serde_json::Value;

use super::object::ObjectRef;

/// The annotations that ask a controller to write an object's `caBundle`.
const INJECTORS: [&str; 4] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
];
/// The field managers under which autoscalers set `replicas`.
const AUTOSCALERS: [&str; 3] = ["kube-controller-manager", "k3s", "keda"];

/// Changes `body`, which is about to be applied over `live`, so that it overwrites no such field.
pub fn leave_alone(id: &ObjectRef, body: &mut Value, live: &Value) {
    let placeholders: Vec<String> = match id.built_in() {
        Some("ClusterRole") if body["aggregationRule"].is_object() => {
            return remove(body, "/rules");
        }
        Some("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            let count = body["webhooks"].as_array().map_or(0, Vec::len);
            (0..count).map(|at| format!("/webhooks/{at}/clientConfig/caBundle")).collect()
        }
        Some("CustomResourceDefinition") => {
            vec!["/spec/conversion/webhook/clientConfig/caBundle".into()]
        }
        Some("APIService") => vec!["/spec/caBundle".into()],
        Some("PersistentVolumeClaim") => vec!["/spec/volumeName".into()],
        Some("Secret") if body["type"] == "kubernetes.io/tls" => {
            // They must be there when the Secret is made.
            let filled = |pointer: &&str| live.pointer(pointer).is_some_and(|it| it != "");
            ["/data/tls.crt", "/data/tls.key"]
                .into_iter()
                .filter(filled)
                .map(String::from)
                .collect()
        }
        Some("Job") => return keep_labels(body, live, "/spec/template"),
        Some("StatefulSet") => {
            let count = body["spec"]["volumeClaimTemplates"].as_array().map_or(0, Vec::len);
            return (0..count).for_each(|at| {
                keep_labels(body, live, &format!("/spec/volumeClaimTemplates/{at}"))
            });
        }
        _ => return,
    };
    let annotations = &body["metadata"]["annotations"];
    let is_injected = !live.is_null() && INJECTORS.iter().any(|it| annotations.get(it).is_some());
    for pointer in placeholders {
        // `Cg==` is a line break, which generators write where the server once took no empty value.
        let is_blank = body.pointer(&pointer).is_some_and(|it| it == "" || it == "Cg==");
        let was_replaced = is_injected && live.pointer(&pointer) != body.pointer(&pointer);
        if is_blank || was_replaced && pointer.ends_with("caBundle") {
            remove(body, &pointer);
        }
    }
}

pub fn is_autoscaled(live: &Value) -> bool {
    live["metadata"]["managedFields"].as_array().into_iter().flatten().any(|entry| {
        entry["subresource"] == "scale" && AUTOSCALERS.iter().any(|it| entry["manager"] == *it)
    })
}

/// An immutable template keeps the labels that it has beside those of the file: taking one away
/// would be refused, or would repeat a Job.
fn keep_labels(body: &mut Value, live: &Value, template: &str) {
    let labels = live.pointer(&format!("{template}/metadata/labels")).and_then(Value::as_object);
    if let (Some(template), Some(labels)) = (body.pointer_mut(template), labels) {
        super::object::add_labels(template, labels.clone());
    }
}

fn remove(body: &mut Value, pointer: &str) {
    if let Some((parent, field)) = pointer.rsplit_once('/')
        && let Some(Value::Object(parent)) = body.pointer_mut(parent)
    {
        parent.remove(field);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sent(kind: &str, mut body: Value, live: &Value) -> Value {
        let id = ObjectRef { kind: kind.into(), ..ObjectRef::of_namespace("a") };
        leave_alone(&id, &mut body, live);
        body
    }

    #[test]
    fn a_placeholder_is_not_sent_but_a_real_value_is() {
        let hooks = |bundles: [Value; 3]| json!({"webhooks": bundles.map(|it| json!({"clientConfig": it}))});
        let body = hooks(["", "Cg==", "real"].map(|it| json!({"caBundle": it})));
        let left = hooks([json!({}), json!({}), json!({"caBundle": "real"})]);
        assert_eq!(sent("ValidatingWebhookConfiguration", body, &Value::Null), left);

        let secret = json!({"type": "kubernetes.io/tls", "data": {"tls.crt": "", "tls.key": ""}});
        assert_eq!(sent("Secret", secret.clone(), &Value::Null), secret);
        let issued = json!({"data": {"tls.crt": "YQ==", "tls.key": "Yg=="}});
        assert_eq!(sent("Secret", secret, &issued)["data"], json!({}));
    }

    #[test]
    fn an_immutable_template_keeps_the_labels_that_it_has() {
        let set = |metadata| json!({"spec": {"volumeClaimTemplates": [{"metadata": metadata}]}});
        let live = set(json!({"name": "data", "labels": {"team": "shop"}}));
        assert_eq!(sent("StatefulSet", set(json!({"name": "data"})), &live), live);
    }
}
