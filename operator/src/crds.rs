//! The CustomResourceDefinitions, made from the manifest's schema.
//!
//! They describe every field, for `kubectl explain`, and restrict none. An API server would drop a
//! misspelt key in silence, whereas the scheduler names it.

use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Map, Value, json};
use windlass_spec::KUBERNETES_API_VERSION;

const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Resource,
    /// Of the whole cluster, since every namespace of Windlass sees it.
    Blueprint,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Resource => "Resource",
            Self::Blueprint => "Blueprint",
        }
    }

    pub fn api(self) -> ApiResource {
        let (group, version) = KUBERNETES_API_VERSION.split_once('/').unwrap_or_default();
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, self.name()))
    }

    pub fn definition_name(self) -> String {
        let ApiResource { plural, group, .. } = self.api();
        format!("{plural}.{group}")
    }
}

pub fn list() -> Value {
    let schema = windlass_spec::schema();
    let items = [Kind::Resource, Kind::Blueprint].map(|kind| definition(kind, &schema));
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn definition(kind: Kind, schema: &Value) -> Value {
    let ApiResource { group, version, plural, .. } = kind.api();
    let mut branches = schema["allOf"].as_array().into_iter().flatten();
    let own = branches.find(|it| it["if"]["properties"]["kind"]["const"] == kind.name());
    let mut root = describe(own.map_or(&Value::Null, |it| &it["then"]), schema, &[]);
    root["type"] = "object".into();
    root["nullable"] = false.into();
    for key in ["apiVersion", "kind"] {
        root["properties"][key] = json!({"type": "string"});
    }
    root["properties"]["metadata"] = json!({"type": "object"});
    root["properties"]["status"] = json!({
        "description": "What the operator has last seen in Windlass.",
        "type": "object",
        OPEN: true,
        // Flux takes an object that has no status for a healthy one.
        "default": {"observedGeneration": -1},
    });
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let (scope, short, own_column) = match kind {
        Kind::Resource => (
            "Namespaced",
            "wl",
            json!({"name": "Run", "type": "integer", "jsonPath": ".status.lastRun.number"}),
        ),
        Kind::Blueprint => (
            "Cluster",
            "wlb",
            json!({"name": "Version", "type": "string", "jsonPath": ".spec.version"}),
        ),
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.definition_name()},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind.name(), "plural": plural, "shortNames": [short], "categories": ["windlass"]},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    {"name": "Ready", "type": "string", "jsonPath": ready("status")},
                    {"name": "Reason", "type": "string", "jsonPath": ready("reason")},
                    own_column,
                    {"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1},
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                ],
                "schema": {"openAPIV3Schema": root},
            }],
        },
    })
}

/// The descriptions in `node`, with references written out. `within` are those on the way to it.
fn describe(node: &Value, schema: &Value, within: &[&str]) -> Value {
    let mut alternatives =
        ["allOf", "anyOf"].iter().filter_map(|key| node[key].as_array()).flatten();
    let reference = node["$ref"].as_str().filter(|it| !within.contains(it));
    let target = reference.and_then(|it| Some((it, schema.pointer(it.strip_prefix('#')?)?)));
    let mut described = if let Some((reference, target)) = target {
        describe(target, schema, &[within, &[reference]].concat())
    } else if let Some(properties) = node["properties"].as_object() {
        let field = |(key, it): (&String, &Value)| (key.clone(), describe(it, schema, within));
        json!({"properties": properties.iter().map(field).collect::<Map<_, _>>()})
    } else if node["items"].is_object() {
        json!({"items": describe(&node["items"], schema, within)})
    } else {
        let structured = alternatives.find(|it| it.get("$ref").or(it.get("items")).is_some());
        structured.map_or(json!({}), |it| describe(it, schema, within))
    };
    described[OPEN] = true.into();
    // A null that the API server dropped would be drift to a GitOps tool.
    described["nullable"] = true.into();
    if let Some(text) = node.get("description") {
        described["description"] = text.clone();
    }
    described
}
