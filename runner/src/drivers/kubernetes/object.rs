//! An object as a template declares it, and its name.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_spec::JsonMap;

/// The groups with a dot that Kubernetes itself serves, each less `.k8s.io`.
const BUILT_IN_GROUPS: [&str; 14] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

/// The order in which objects are applied. They are deleted the other way round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// What other objects are in, or are instances of.
    Foundation,
    /// What pods need before they start.
    Supply,
    Other,
    /// Its controller may be among the others.
    Custom,
    /// Until its server runs, it would refuse the rest.
    Webhook,
}

impl ObjectRef {
    pub fn of_namespace(name: &str) -> Self {
        Self {
            api_version: "v1".into(),
            kind: "Namespace".into(),
            namespace: None,
            name: name.into(),
        }
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// What tells it from every other object. The version does not.
    pub fn key(&self) -> String {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        format!("{}/{}/{namespace}/{}", self.group(), self.kind, self.name)
    }

    /// Its kind, if Kubernetes itself defines that.
    pub fn built_in(&self) -> Option<&str> {
        let listed =
            self.group().strip_suffix(".k8s.io").is_some_and(|it| BUILT_IN_GROUPS.contains(&it));
        (listed || !self.group().contains('.')).then_some(&self.kind)
    }

    pub fn rank(&self) -> Rank {
        match self.built_in() {
            Some("Namespace" | "CustomResourceDefinition") => Rank::Foundation,
            Some(
                "ServiceAccount" | "Secret" | "ConfigMap" | "Role" | "ClusterRole" | "RoleBinding"
                | "ClusterRoleBinding" | "PriorityClass" | "StorageClass" | "ResourceQuota"
                | "LimitRange",
            ) => Rank::Supply,
            Some("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
                Rank::Webhook
            }
            Some(_) => Rank::Other,
            None => Rank::Custom,
        }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// `body` is a map, and so are its `metadata`, labels and annotations, where it has them.
#[derive(Clone)]
pub struct Object {
    pub id: ObjectRef,
    pub body: Value,
}

impl Object {
    /// The error quotes no value.
    pub fn new(mut body: Value) -> Result<Self, String> {
        let text = |field: &str| {
            let value = field.split('.').fold(&body, |value, key| &value[key]);
            let text = value.as_str().filter(|text| !["", ".", ".."].contains(text));
            text.map(String::from).ok_or(format!("an object needs `{field}`, as text"))
        };
        let namespace = &body["metadata"]["namespace"];
        let namespace =
            (!namespace.is_null() && namespace != "").then(|| text("metadata.namespace"));
        let id = ObjectRef {
            api_version: text("apiVersion")?,
            kind: text("kind")?,
            name: text("metadata.name")?,
            namespace: namespace.transpose()?,
        };
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        };
        if !id.api_version.splitn(2, '/').all(is_word) {
            return Err(format!("{id}: `apiVersion` is VERSION or GROUP/VERSION"));
        }
        if id.name.contains(['/', '%']) {
            return Err(format!("{id}: a name cannot hold `/` or `%`"));
        }
        if !id.namespace.as_deref().is_none_or(is_word) {
            return Err(format!("{id}: a namespace is made of letters, digits and `-`"));
        }
        for field in ["labels", "annotations"] {
            if !matches!(body["metadata"][field], Value::Null | Value::Object(_)) {
                return Err(format!("{id}: `metadata.{field}` must be a map"));
            }
        }
        // A file that was exported from a cluster has them.
        if let Some(metadata) = body["metadata"].as_object_mut() {
            let set_by_server =
                ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
            metadata.retain(|key, _| !set_by_server.contains(&key.as_str()));
        }
        if id.built_in() == Some("Secret") {
            fold_string_data(&mut body).map_err(|message| format!("{id}: {message}"))?;
        }
        Ok(Self { id, body })
    }

    /// Puts it in `default` unless it names a namespace, or in none if its kind has none.
    pub fn place(&mut self, namespaced: bool, default: &str) {
        self.id.namespace = namespaced.then(|| self.id.namespace.take().unwrap_or(default.into()));
        if let Some(metadata) = self.body["metadata"].as_object_mut() {
            metadata.remove("namespace");
        }
    }

    /// Whether it runs to an end, after which it may be cleared away.
    pub fn is_one_off(&self) -> bool {
        match self.id.built_in() {
            Some("Job") => true,
            Some("Pod") => {
                self.body["spec"]["restartPolicy"].as_str().is_some_and(|it| it != "Always")
            }
            _ => false,
        }
    }

    /// If it is the CRD of `other`, whether that is namespaced.
    pub fn defines(&self, other: &ObjectRef) -> Option<bool> {
        let spec = &self.body["spec"];
        let mut versions = spec["versions"].as_array()?.iter().filter(|it| it["served"] == true);
        let group = spec["group"].as_str()?;
        let serves = versions.any(|it| {
            it["name"].as_str().is_some_and(|name| format!("{group}/{name}") == other.api_version)
        });
        let is_crd = self.id.built_in() == Some("CustomResourceDefinition");
        (is_crd && serves && spec["names"]["kind"] == *other.kind)
            .then(|| spec["scope"] == "Namespaced")
    }

    /// Labels it, and the pods that are made from it. Its own labels win, since selectors may rest
    /// on them. A Job's template and a StatefulSet's claims are immutable, and so are left alone.
    pub fn label(&mut self, labels: &BTreeMap<String, String>) {
        if labels.is_empty() {
            return;
        }
        let labels: JsonMap = labels.iter().map(|(key, it)| (key.clone(), json!(it))).collect();
        let template = match self.id.built_in() {
            None | Some("Job") => None,
            Some("CronJob") => self.body.pointer_mut("/spec/jobTemplate/spec/template"),
            Some(_) => self.body.pointer_mut("/spec/template"),
        };
        if let Some(template) = template {
            add_labels(template, labels.clone());
        }
        add_labels(&mut self.body, labels);
    }
}

/// Gives an object or a template those of `labels` that it lacks.
pub fn add_labels(object: &mut Value, labels: JsonMap) {
    let own = ["metadata", "labels"].iter().try_fold(object, |value, key| {
        let child = value.as_object_mut()?.entry(*key).or_insert(Value::Null);
        if child.is_null() {
            *child = json!({});
        }
        Some(child)
    });
    if let Some(own) = own.and_then(Value::as_object_mut) {
        for (key, value) in labels {
            own.entry(key).or_insert(value);
        }
    }
}

/// The server would keep for ever a key that leaves `stringData`, and quote a value that is no text.
fn fold_string_data(secret: &mut Value) -> Result<(), String> {
    for field in ["data", "stringData"] {
        match &secret[field] {
            Value::Null => {}
            Value::Object(entries) => {
                if let Some((key, _)) =
                    entries.iter().find(|(_, it)| !it.is_string() && !it.is_null())
                {
                    return Err(format!("`{field}.{key}` must be text: put it in quotes"));
                }
            }
            _ => return Err(format!("`{field}` must be a map")),
        }
    }
    if let Some(Value::Object(plain)) =
        secret.as_object_mut().and_then(|it| it.remove("stringData"))
    {
        for (key, value) in plain {
            secret["data"][key] = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
    }
    Ok(())
}

/// A name that Kubernetes accepts, made of names that Windlass does.
pub fn derived_name(parts: &[&str]) -> String {
    let joined = parts.join("-").to_ascii_lowercase();
    let words = joined.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}
