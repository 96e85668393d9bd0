//! The clusters that a bundle has deployed, by the state that the Databricks CLI keeps beside it.

use std::{collections::BTreeMap, fs, io::ErrorKind, path::Path};

use serde_json::Value;
use windlass_spec::tree::decode_text;

use crate::{Place, import::Notes};

#[derive(Default)]
pub struct Deployment {
    /// The id of each cluster, by its key.
    pub ids: BTreeMap<String, String>,
    /// Whose development deployment it is.
    pub developer: Option<String>,
}

impl Deployment {
    /// The CLI has two engines, each with a file. As to the CLI, the higher serial is the current one.
    pub fn read(folder: &Path, place: &Place, notes: &Notes) -> Self {
        let [terraform, direct] = ["terraform/terraform.tfstate", "resources.json"]
            .map(|name| state(&folder.join(name), place, notes));
        let clusters: Vec<(&str, &Value, &Value)> = if direct["serial"].as_u64()
            >= terraform["serial"].as_u64()
            && !direct.is_null()
        {
            let entries = direct["state"].as_object().into_iter().flatten();
            entries
                .filter_map(|(path, it)| {
                    Some((path.strip_prefix("resources.clusters.")?, &it["__id__"], &it["state"]))
                })
                .collect()
        } else {
            let resources = terraform["resources"].as_array().into_iter().flatten();
            let clusters =
                resources.filter(|it| it["type"] == "databricks_cluster" && it["mode"] != "data");
            let named = clusters
                .filter_map(|it| Some((it["name"].as_str()?, &it["instances"][0]["attributes"])));
            named.map(|(key, fields)| (key, &fields["id"], fields)).collect()
        };
        let developer = |fields: &Value| {
            Some(
                fields["cluster_name"]
                    .as_str()?
                    .strip_prefix("[dev ")?
                    .split_once("] ")?
                    .0
                    .to_owned(),
            )
        };
        Self {
            ids: clusters
                .iter()
                .filter_map(|(key, id, _)| Some((key.to_string(), id.as_str()?.to_owned())))
                .collect(),
            developer: clusters.iter().find_map(|(_, _, fields)| developer(fields)),
        }
    }
}

/// Null if there is none.
fn state(path: &Path, place: &Place, notes: &Notes) -> Value {
    let read = match fs::read(path).and_then(decode_text) {
        _ if !place.reaches(path) => Err("it is outside the source".into()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
        Err(error) => Err(error.to_string()),
        Ok(text) => serde_json::from_str(&text).map_err(|error| error.to_string()),
    };
    read.unwrap_or_else(|cause| {
        notes.refuse_file(
            &path.to_string_lossy(),
            format!("cannot tell what the bundle has deployed: {cause}"),
        );
        Value::Null
    })
}
