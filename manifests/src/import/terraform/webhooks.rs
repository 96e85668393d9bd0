//! tofu-controller's `webhooks`.

use serde_json::{Value, json};
use windlass_spec::tree::Dialect;

use crate::import::{Field, literal};

pub fn convert(root: &Field) -> Vec<Value> {
    let mut object = root.node().map(|it| it.free_form(Dialect::Kubernetes)).unwrap_or_default();
    object.as_object_mut().map(|it| it.remove("status"));
    // What a server has noted in it would make each export a change.
    object["metadata"].as_object_mut().into_iter().for_each(|it| {
        it.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()))
    });
    let webhook = |webhook: &Field| {
        if webhook.get("enabled").boolean() == Some(false) {
            webhook.leave_out("it is not enabled");
            return None;
        }
        webhook.get("stage").choice(&["post-planning"]);
        let payload = webhook.get("payloadType").choice(&["SpecAndPlan", "SpecOnly", "PlanOnly"]);
        Some(literal(json!({
            "url": webhook.get("url").required().text(),
            "object": (payload != Some("PlanOnly")).then_some(&object),
            "sendPlan": (payload == Some("SpecOnly")).then_some(false),
            "test": webhook.get("testExpression").required().text(),
            "message": webhook.get("errorMessageTemplate").filled(),
        })))
    };
    root.get("spec").get("webhooks").items().iter().filter_map(webhook).collect()
}
