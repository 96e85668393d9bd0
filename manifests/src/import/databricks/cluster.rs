//! One cluster of a bundle, with what its target overrides.

use serde_json::{Value, json};
use windlass_spec::tree::{self, same_word};

use super::{
    MODES,
    bundle::Bundle,
    variables::{SHORT_NAME, Variables},
};
use crate::import::{Field, literal, notes::did_you_mean};

/// The fields of the API's `create`.
const FIELDS: [&str; 35] = [
    "apply_policy_default_values",
    "autoscale",
    "autotermination_minutes",
    "aws_attributes",
    "azure_attributes",
    "cluster_log_conf",
    "cluster_name",
    "custom_tags",
    "data_security_mode",
    "dependency_mode",
    "docker_image",
    "driver_instance_pool_id",
    "driver_node_type_flexibility",
    "driver_node_type_id",
    "enable_elastic_disk",
    "enable_local_disk_encryption",
    "gcp_attributes",
    "init_scripts",
    "instance_pool_id",
    "is_single_node",
    "kind",
    "node_type_id",
    "num_workers",
    "policy_id",
    "remote_disk_throughput",
    "runtime_engine",
    "single_user_name",
    "spark_conf",
    "spark_env_vars",
    "spark_version",
    "ssh_public_keys",
    "total_initial_remote_disk_size",
    "use_ml_runtime",
    "worker_node_type_flexibility",
    "workload_type",
];

/// What a bundle's deployment gives a cluster that does not say.
const IDLE_MINUTES: u32 = 60;

/// The task's `cluster`.
pub fn fields(layers: &[Field], bundle: &Bundle, variables: &Variables) -> Value {
    let mut cluster = json!({"autotermination_minutes": IDLE_MINUTES});
    let developer = developer(bundle, variables);
    if let Some(name) = developer {
        cluster["custom_tags"]["dev"] = literal(name.into());
    }
    for tags in
        bundle.layers().map(|layer| layer.get("presets").get("tags")).filter(Field::is_given)
    {
        merge(&mut cluster["custom_tags"], &tags, variables);
    }
    for layer in layers {
        layer.get("permissions").unsupported("grant them in the workspace, and remove the field");
        for (key, field) in layer.entries() {
            if ["permissions", "lifecycle"].iter().any(|own| same_word(own, &key)) {
                continue;
            }
            let known = FIELDS.into_iter().find(|known| same_word(known, &key));
            if known.is_none() {
                let near = did_you_mean(&key, FIELDS);
                field.warn(format!("unknown key, sent as it is{}", near.unwrap_or_default()));
            }
            if known == Some("autoscale") && field.is_map() {
                let bounds = ["min_workers", "max_workers"].map(|key| (key, field.get(key)));
                for (key, bound) in bounds.iter().filter(|(_, bound)| bound.is_given()) {
                    as_map(&mut cluster["autoscale"], &field)[key] = variables.template(bound);
                }
            } else if field.is_given() {
                merge(&mut cluster[known.unwrap_or(&key)], &field, variables);
            }
        }
    }
    let prefix = bundle
        .last(|layer| layer.get("presets").get("name_prefix"))
        .map(|it| variables.template(&it));
    let prefix = prefix
        .filter(|it| it != "")
        .or(developer.map(|name| literal(format!("[dev {name}] ").into())));
    if let (Some(prefix), Some(Value::String(name))) = (prefix, cluster.get_mut("cluster_name")) {
        name.insert_str(0, prefix.as_str().unwrap_or_default());
    }
    if let Some(Value::Object(clients)) = cluster.pointer_mut("/workload_type/clients") {
        for client in ["notebooks", "jobs"] {
            clients.entry(client).or_insert(true.into());
        }
    }
    cluster
}

/// In a target for development: whose name its clusters carry.
fn developer<'a>(bundle: &Bundle, variables: &'a Variables) -> Option<&'a str> {
    let mode = bundle
        .last(|layer| layer.get("mode"))
        .filter(|it| it.choice(&MODES) == Some("development"))?;
    if variables.developer().is_none() {
        mode.warn(format!(
            "a cluster gets its `[dev NAME]` and its tag `dev` only with --param {SHORT_NAME}=NAME"
        ));
    }
    variables.developer()
}

/// Maps are merged by key and lists are joined, as a bundle's deployment does it.
fn merge(into: &mut Value, field: &Field, variables: &Variables) {
    if field.is_map() {
        let into = as_map(into, field);
        for (key, child) in field.entries().iter().filter(|(_, child)| child.is_given()) {
            merge(&mut into[key], child, variables);
        }
        return;
    }
    match (into, variables.template(field)) {
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (Value::Object(_), _) => {
            field.unsupported("it would be merged with a map; write its keys out")
        }
        (into, value) => *into = value,
    }
}

fn as_map<'a>(value: &'a mut Value, at: &Field) -> &'a mut Value {
    if !value.is_object() {
        if !value.is_null() {
            at.refuse("this would be merged with a value that is not written out as a map");
        }
        *value = json!({});
    }
    value
}

/// The resource's `lifecycle`, which cannot hold templates.
pub fn lifecycle(layers: &[Field], variables: &Variables) -> Value {
    let flag = |key| {
        let given = layers.iter().map(|layer| layer.get("lifecycle").get(key));
        let field =
            given.filter(Field::is_given).inspect(Field::ignore).collect::<Vec<_>>().pop()?;
        let value = variables.value(&field);
        let flag = value.as_bool().or_else(|| tree::boolean(value.as_str()?));
        if flag.is_none() {
            field.refuse("expected true or false");
        }
        flag
    };
    json!({"started": flag("started"), "preventDestroy": flag("prevent_destroy")})
}
