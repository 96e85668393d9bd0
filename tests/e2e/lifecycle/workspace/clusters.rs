//! The stand-in's clusters, and the calls that each state allows.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Refusal;

/// Smaller than any client asks for, so that every list has pages.
const PAGE: usize = 2;
/// Other people's clusters, which have the name that the tests use and come first in a list.
const STRANGERS: usize = 3;
const FIELDS: [&str; 10] = [
    "autoscale",
    "autotermination_minutes",
    "cluster_id",
    "cluster_name",
    "custom_tags",
    "node_type_id",
    "num_workers",
    "spark_conf",
    "spark_env_vars",
    "spark_version",
];

/// A cluster that is on its way shows that to one `get`, and has arrived by the next.
pub struct Clusters {
    all: Vec<Value>,
    serial: usize,
    /// No cluster arrives while this is set.
    pub frozen: bool,
    /// Every launch fails while this is set.
    pub out_of_capacity: bool,
    /// The ids of those that are kept however long they are stopped.
    pub pinned: BTreeSet<String>,
}

impl Default for Clusters {
    fn default() -> Self {
        let stranger = |number| {
            json!({
                "cluster_id": format!("stranger-{number}"), "cluster_name": "etl", "state": "RUNNING",
                "spark_version": "15.4.x", "custom_tags": {"windlass-owner": "someone-else"},
            })
        };
        Self {
            all: (0..STRANGERS).map(stranger).collect(),
            serial: 0,
            frozen: false,
            out_of_capacity: false,
            pinned: BTreeSet::new(),
        }
    }
}

impl Clusters {
    pub fn made(&self) -> impl Iterator<Item = &Value> {
        self.all.iter().skip(STRANGERS)
    }

    pub fn newest(&mut self) -> &mut Value {
        self.all[STRANGERS..].last_mut().unwrap()
    }

    /// Adds a running cluster, as a bundle's deployment would, and gives its id.
    pub fn deploy(&mut self, fields: Value) -> Value {
        let id = self.answer("create", fields).unwrap()["cluster_id"].take();
        self.newest()["state"] = "RUNNING".into();
        id
    }

    /// Removes the newest cluster, as a person in the console would.
    pub fn remove(&mut self) {
        self.all.pop();
    }

    pub(super) fn answer(&mut self, call: &str, body: Value) -> Result<Value, Refusal> {
        match call {
            "list" => return Ok(self.page(&body)),
            "create" => {
                self.serial += 1;
                let id = format!("0101-{:06}-test", self.serial);
                self.all.push(configured(body, &id, "PENDING")?);
                return Ok(json!({"cluster_id": id}));
            }
            _ => {}
        }
        let id = body["cluster_id"].as_str().unwrap_or_default().to_owned();
        let Some(index) = self.all.iter().position(|it| it["cluster_id"] == id) else {
            return Err(invalid(format!("Cluster {id} does not exist")));
        };
        if index < STRANGERS {
            return Err((403, "PERMISSION_DENIED", format!("Cluster {id} is not yours")));
        }
        let cluster = &mut self.all[index];
        let state = cluster["state"].as_str().unwrap().to_owned();
        match (call, state.as_str()) {
            ("get", _) => {
                let shown = cluster.clone();
                if !self.frozen {
                    arrive(cluster, &state, self.out_of_capacity);
                }
                return Ok(shown);
            }
            ("edit", "RUNNING") => *cluster = configured(body, &id, "RESTARTING")?,
            ("edit", "TERMINATED") => *cluster = configured(body, &id, "TERMINATED")?,
            ("resize", "RUNNING") => {
                let fields = cluster.as_object_mut().unwrap();
                fields.remove("autoscale");
                for (field, value) in body.as_object().unwrap() {
                    if !matches!(field.as_str(), "cluster_id" | "num_workers" | "autoscale") {
                        return Err(invalid(format!("resize takes no {field}")));
                    }
                    fields.insert(field.clone(), value.clone());
                }
                cluster["state"] = "RESIZING".into();
            }
            ("start", "TERMINATED") => {
                cluster["state"] = "PENDING".into();
                cluster["state_message"] = "".into();
            }
            ("delete", "RUNNING") => cluster["state"] = "TERMINATING".into(),
            ("delete", "TERMINATING" | "TERMINATED") => {}
            ("pin", _) => drop(self.pinned.insert(id)),
            ("unpin", _) => drop(self.pinned.remove(&id)),
            ("permanent-delete", _) if !self.pinned.contains(&id) => drop(self.all.remove(index)),
            _ => {
                let message = format!("Cluster {id} is in unexpected state {state}.");
                return Err((400, "INVALID_STATE", message));
            }
        }
        Ok(json!({}))
    }

    fn page(&self, query: &Value) -> Value {
        let start = query["page_token"].as_str().map_or(0, |token| token.parse().unwrap());
        let clusters: Vec<_> = self.all.iter().skip(start).take(PAGE).collect();
        let mut page = json!({"clusters": clusters});
        if start + PAGE < self.all.len() {
            page["next_page_token"] = (start + PAGE).to_string().into();
        }
        page
    }
}

fn invalid(message: String) -> Refusal {
    (400, "INVALID_PARAMETER_VALUE", message)
}

fn arrive(cluster: &mut Value, from: &str, out_of_capacity: bool) {
    cluster["state"] = match from {
        "PENDING" | "RESTARTING" if out_of_capacity => {
            cluster["state_message"] = "no capacity in the zone".into();
            cluster["termination_reason"] =
                json!({"code": "CLOUD_PROVIDER_LAUNCH_FAILURE", "type": "CLOUD_FAILURE"});
            "TERMINATED"
        }
        "PENDING" | "RESTARTING" | "RESIZING" => "RUNNING",
        "TERMINATING" => "TERMINATED",
        settled => settled,
    }
    .into();
}

/// The cluster that a `create` or an `edit` asks for, with the service's defaults.
fn configured(body: Value, id: &str, state: &str) -> Result<Value, Refusal> {
    if !body["spark_version"].is_string() {
        return Err(invalid("Missing required field: spark_version".into()));
    }
    let mut cluster = json!({
        "node_type_id": "m5.large", "driver_node_type_id": "m5.large", "enable_elastic_disk": true,
        "autotermination_minutes": 120, "aws_attributes": {"zone_id": "auto", "first_on_demand": 0},
        "default_tags": {"Vendor": "Databricks", "ClusterId": id}, "cluster_source": "API",
        "creator_user_name": "robot", "cluster_id": id, "state": state, "state_message": "",
    });
    for (field, value) in body.as_object().unwrap() {
        let text_only = matches!(field.as_str(), "custom_tags" | "spark_conf" | "spark_env_vars");
        let all_text = value.as_object().is_some_and(|map| map.values().all(Value::is_string));
        if !FIELDS.contains(&field.as_str()) || text_only && !all_text {
            return Err(invalid(format!("Invalid value for {field}")));
        }
        cluster[field] = value.clone();
    }
    Ok(cluster)
}
