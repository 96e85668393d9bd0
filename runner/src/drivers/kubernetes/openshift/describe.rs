//! What the hub knows of a cluster, as the variables that the curator gives its hooks.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use windlass_spec::{JsonMap, kubernetes_yaml};

use super::{hub::Hub, object};
use crate::attempt::DriverError;

/// Each is left out if its object is missing.
pub async fn outputs(hub: &mut Hub, with_info: bool) -> Result<JsonMap, DriverError> {
    let mut outputs = JsonMap::new();
    // The curator looks for them under the namespace's name, and so finds none of a hosted cluster.
    if hub.cluster != hub.namespace {
        return Ok(outputs);
    }
    if let Some(mut deployment) = hub.find(&hub.deployment()).await? {
        outputs.insert("cluster_deployment".into(), deployment["spec"].take());
    }
    let secret =
        object("v1", "Secret", Some(&hub.namespace), &format!("{}-install-config", hub.cluster));
    if let Some(live) = hub.find(&secret).await? {
        let config = install_config(&live).ok_or_else(|| {
            DriverError::fatal(format!("{secret} has no readable `install-config.yaml`"))
        })?;
        outputs.insert("install_config".into(), config);
    }
    if with_info && let Some(info) = hub.find(&hub.info()).await? {
        outputs.insert("cluster_info".into(), cluster_info(&info));
    }
    Ok(outputs)
}

/// The pull secret and the SSH key lie beside these parts.
fn install_config(secret: &Value) -> Option<Value> {
    let text = BASE64_STANDARD.decode(secret["data"]["install-config.yaml"].as_str()?).ok()?;
    let config = kubernetes_yaml(str::from_utf8(&text).ok()?).ok()?;
    Some(
        ["networking", "compute", "controlPlane", "platform"]
            .map(|key| (key, as_text(&config[key])))
            .into_iter()
            .collect(),
    )
}

/// With every scalar as text, and without logins.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let is_login = |key: &str| key == "username" || key.to_lowercase().contains("password");
            fields
                .iter()
                .filter(|(key, _)| !is_login(key))
                .map(|(key, it)| (key, as_text(it)))
                .collect()
        }
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Null => "".into(),
        Value::String(_) => value.clone(),
        other => other.to_string().into(),
    }
}

fn cluster_info(live: &Value) -> Value {
    let status = &live["status"];
    let mut distribution = status["distributionInfo"]["ocp"].clone();
    distribution.as_object_mut().map(|it| it.remove("managedClusterClientConfig"));
    let mut info = json!({
        "clusterName": live["metadata"]["name"],
        "apiServer": live["spec"]["masterEndpoint"],
        "kubeVendor": status["kubeVendor"].as_str().unwrap_or_default(),
        "cloudVendor": status["cloudVendor"].as_str().unwrap_or_default(),
        "kubeVersion": status["version"].as_str().unwrap_or_default(),
        "clusterID": status["clusterID"],
        "distributionInfo": if status["distributionInfo"]["type"] == "OCP" { distribution } else { Value::Null },
    });
    info.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    info
}
