//! `kind: DatabricksCluster`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Facts, KindSpec, Verbs};
use crate::{FieldError, JsonMap};

const ONE_CREDENTIAL: &str = "give either `token`, or `clientId` and `clientSecret`";

/// An all-purpose cluster in a Databricks workspace.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "DatabricksFields")]
pub struct DatabricksClusterSpec {
    /// The workspace's URL.
    pub host: String,
    /// How to sign in.
    pub credential: DatabricksCredential,
    /// The fields of the Clusters API's `create`.
    pub cluster: JsonMap,
    /// A cluster to adopt, if the task has none yet.
    pub cluster_id: Option<String>,
    /// Whether a cluster of the same name keeps the task from creating one.
    pub unique_name: bool,
}

/// How to sign in to a Databricks workspace.
#[derive(Clone, PartialEq, Eq)]
pub enum DatabricksCredential {
    /// A personal access token.
    Token(String),
    /// A service principal, through OAuth's client credentials.
    Client {
        /// Its client id.
        id: String,
        /// Its secret.
        secret: String,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DatabricksFields {
    /// The URL of the Databricks workspace.
    #[schemars(extend("x-role" = "url"))]
    host: String,
    /// A personal access token. Set either this, or `clientId` and `clientSecret`.
    token: Option<String>,
    /// A service principal's client id, for OAuth.
    client_id: Option<String>,
    /// The service principal's OAuth secret.
    client_secret: Option<String>,
    /// The cluster's settings, with the field names of the Clusters API's `create` call.
    #[schemars(extend("x-yaml" = "go"))]
    cluster: JsonMap,
    /// The id of an existing cluster to adopt, if the task has no cluster yet.
    cluster_id: Option<String>,
    /// If true, the task fails instead of creating its first cluster when the name is used by a
    /// cluster that no task created.
    #[serde(default)]
    unique_name: bool,
}

impl TryFrom<DatabricksFields> for DatabricksClusterSpec {
    type Error = &'static str;

    fn try_from(fields: DatabricksFields) -> Result<Self, Self::Error> {
        let credential = match (fields.token, fields.client_id, fields.client_secret) {
            (Some(token), None, None) => DatabricksCredential::Token(token),
            (None, Some(id), Some(secret)) => DatabricksCredential::Client { id, secret },
            _ => return Err(ONE_CREDENTIAL),
        };
        check_cluster(&fields.cluster)?;
        if fields.cluster_id.as_ref().is_some_and(|id| id.trim().is_empty()) {
            return Err("`clusterId` is empty: leave it out to have a cluster created");
        }
        Ok(Self {
            host: fields.host,
            credential,
            cluster: fields.cluster,
            cluster_id: fields.cluster_id,
            unique_name: fields.unique_name,
        })
    }
}

fn check_cluster(cluster: &JsonMap) -> Result<(), &'static str> {
    if cluster.contains_key("cluster_id") {
        return Err(
            "`cluster_id` is no setting: to adopt a cluster, give `clusterId` beside `cluster`",
        );
    }
    if !cluster.contains_key("spark_version") {
        return Err("a cluster needs a `spark_version`");
    }
    match cluster.get("custom_tags") {
        None | Some(Value::Object(_) | Value::String(_) | Value::Null) => Ok(()),
        Some(_) => Err("`custom_tags` is a map of names to values"),
    }
}

impl KindSpec for DatabricksClusterSpec {
    type Fields = DatabricksFields;

    const FACTS: Facts = Facts { reports_adoption: true, ..Facts::defaults("DatabricksCluster") };

    fn prepare(spec: &mut JsonMap) -> Result<(), FieldError> {
        let given = ["token", "clientId", "clientSecret"].map(|key| spec.contains_key(key));
        if !matches!(given, [true, false, false] | [false, true, true]) {
            return Err(FieldError::new("", ONE_CREDENTIAL));
        }
        // A cluster that is one whole template is checked once it is rendered.
        (spec.get("cluster").and_then(Value::as_object))
            .map_or(Ok(()), check_cluster)
            .map_err(|message| FieldError::new("cluster", message))
    }

    fn verbs(_spec: &Value) -> Verbs {
        Verbs { observe: true, start_stop: true, destroy: true, prune: false, preview: true }
    }
}
