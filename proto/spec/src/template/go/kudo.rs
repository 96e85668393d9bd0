//! What KUDO gives its templates, and what it adds to their objects.

use gotmpl::Value;
use serde_json::{Value as Json, json};

use super::arguments::{dict, text};
use super::format::from_json;
use super::sprig::sha256;
use crate::JsonMap;
use crate::template::check_workspace_path;
use crate::template::jinja::into_text;

/// The keys of `vars` that describe a package.
const PACKAGE: [&str; 3] = ["OperatorName", "OperatorVersion", "AppVersion"];
/// Kinds whose pods are replaced when their template changes.
const ROLLING: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

pub(super) fn variables(context: &Json) -> Value {
    let (vars, run) = (&context["vars"], &context["run"]);
    let word = |value: &Json| text(into_text(value.clone()));
    let parameter = |(name, value): (&String, &Json)| match value {
        Json::Bool(_) | Json::Number(_) => (name.as_str().into(), word(value)),
        _ => (name.as_str().into(), from_json(value)),
    };
    let parameters = |maps: &[&Json]| {
        dict(maps.iter().filter_map(|map| map.as_object()).flatten().map(parameter))
    };
    let fixed = [
        ("Name", word(&context["resource"]["name"])),
        ("Namespace", word(&context["namespace"])),
        ("PlanName", word(&run["plan"])),
        ("PhaseName", word(&run["phase"])),
        ("StepName", word(&run["step"])),
        ("Params", parameters(&[&vars["Unset"], &context["params"]])),
        ("Pipes", parameters(&[&context["outputs"]])),
        ("Vars", parameters(&[vars])),
    ];
    let package = PACKAGE.map(|name| (name, word(&vars[name])));
    dict(fixed.into_iter().chain(package).map(|(name, value)| (name.into(), value)))
}

/// Packages select their pods by these labels without writing them, and count on a new version
/// to replace the pods.
pub(super) fn decorate(object: &mut JsonMap, context: &Json) {
    let Some(operator) = context["vars"]["OperatorName"].as_str() else {
        return;
    };
    let instance = context["resource"]["name"].as_str().unwrap_or_default();
    let label = |target: &mut JsonMap| {
        for (key, value) in
            [("heritage", "kudo"), ("kudo.dev/operator", operator), ("kudo.dev/instance", instance)]
        {
            mark(target, "labels", key, value);
        }
    };
    label(object);
    let kind = object.get("kind").and_then(Json::as_str).unwrap_or_default().to_owned();
    let Some(spec) = object.get_mut("spec") else {
        return;
    };
    let templates: &[&str] = match kind.as_str() {
        "CronJob" => &["/jobTemplate", "/jobTemplate/spec/template"],
        "Job" | "ReplicaSet" | "ReplicationController" => &["/template"],
        kind if ROLLING.contains(&kind) => &["/template"],
        _ => return,
    };
    for path in templates {
        if let Some(Json::Object(template)) = spec.pointer_mut(path) {
            label(template);
            if ROLLING.contains(&kind.as_str()) {
                let version = into_text(context["vars"]["OperatorVersion"].clone());
                mark(template, "annotations", "kudo.dev/operator-version", &version);
            }
        }
    }
    if let Some(Json::Array(claims)) = spec.get_mut("volumeClaimTemplates") {
        claims.iter_mut().filter_map(Json::as_object_mut).for_each(label);
    }
}

/// Annotates the pod template of each workload with a digest of the ConfigMaps and Secrets that it
/// mounts, so that its pods are replaced when those change.
///
/// They are looked for in the Go templates that `vars.Configuration` names, which `read` fetches.
/// One that does not render is passed over: the task that applies it reports that.
pub fn stamp_configuration(
    objects: &mut [JsonMap],
    context: &Json,
    read: impl Fn(&str) -> Option<String>,
) {
    let names = context["vars"]["Configuration"].as_array().into_iter().flatten();
    let configuration: Vec<Json> = names
        .filter_map(Json::as_str)
        .filter(|name| check_workspace_path(name).is_ok())
        .filter_map(|name| {
            crate::TemplateFile { name, text: &read(name)? }
                .render(Some(crate::Engine::Go), context)
                .ok()
        })
        .flatten()
        .map(Json::from)
        .filter(|object| {
            object["metadata"]["annotations"]["kudo.dev/skip-hash-calculation"].is_null()
        })
        .collect();
    for object in objects {
        if !object.get("kind").and_then(Json::as_str).is_some_and(|kind| ROLLING.contains(&kind)) {
            continue;
        }
        let Some(template) = object.get_mut("spec").and_then(|spec| spec.get_mut("template"))
        else {
            continue;
        };
        let mounted = configuration.iter().filter(|object| mounts(&template["spec"], object));
        let content: Json =
            mounted.map(|it| json!([it["data"], it["stringData"], it["binaryData"]])).collect();
        if let (Json::Object(template), false) = (template, content == json!([])) {
            mark(
                template,
                "annotations",
                "kudo.dev/dependencies-hash",
                &sha256(&content.to_string()),
            );
        }
    }
}

fn mounts(pod: &Json, object: &Json) -> bool {
    let name = &object["metadata"]["name"];
    let any = |list: &str, path: &str| {
        pod[list].as_array().into_iter().flatten().any(|item| item.pointer(path) == Some(name))
    };
    match object["kind"].as_str() {
        Some("ConfigMap") => any("volumes", "/configMap/name"),
        Some("Secret") => any("volumes", "/secret/secretName") || any("imagePullSecrets", "/name"),
        _ => false,
    }
}

/// Metadata of the wrong type is left for the API server to refuse.
fn mark(target: &mut JsonMap, section: &str, key: &str, value: &str) {
    fn child<'a>(parent: &'a mut JsonMap, key: &str) -> Option<&'a mut JsonMap> {
        let child = parent.entry(key).or_insert(Json::Null);
        if child.is_null() {
            *child = json!({});
        }
        child.as_object_mut()
    }
    if let Some(section) = child(target, "metadata").and_then(|metadata| child(metadata, section)) {
        section.insert(key.into(), value.into());
    }
}
