//! What Windlass reads in a state.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use windlass_proto::v1::ObjectIdentity;
use windlass_spec::JsonMap;

use super::{
    attributes::Attributes,
    fingerprint,
    program::{Product, Writer},
    tool::Tool,
};
use crate::{
    attempt::{Context, DriverError, Masks},
    scratch::blocking,
};

const HIGHEST_PORT: u64 = 65535;
/// The format of a state that is read here.
const FORMAT: u64 = 4;

/// As much of a state as Windlass reads.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct State {
    version: u64,
    pub lineage: String,
    serial: u64,
    terraform_version: Option<String>,
    outputs: BTreeMap<String, Output>,
    resources: Vec<Resource>,
    encrypted_data: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    value: Value,
    sensitive: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    module: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    provider: String,
    instances: Vec<Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    index_key: Value,
    attributes: Attributes,
}

impl State {
    /// Reads the state, whatever its backend, and masks its sensitive outputs from here on.
    pub async fn pull(context: &mut Context, tool: &Tool) -> Result<Self, DriverError> {
        let at_hand = match tool.served.as_ref().map(|it| it.lock().clone()) {
            Some(Some(text)) => Self::read(text).await.filter(|it| it.version == FORMAT),
            Some(None) => Some(Self::default()),
            None => None,
        };
        let state = match at_hand {
            Some(state) => state,
            None => Self::ask(context, tool).await?,
        };
        for (name, output) in &state.outputs {
            if output.sensitive || context.assignment.sensitive_outputs.contains(name) {
                mask_output(&mut context.log.masks, &output.value);
                context.assignment.sensitive_outputs.push(name.clone());
            }
        }
        Ok(state)
    }

    async fn ask(context: &mut Context, tool: &Tool) -> Result<Self, DriverError> {
        let text = tool.capture(context, "state pull", &["-no-color"]).await?;
        if text.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        // The parser's message may quote a value.
        blocking(move || serde_json::from_slice(&text))
            .await
            .map_err(|_| DriverError::fatal("`state pull` printed something other than a state"))
    }

    /// Reads a state's file; `None` if only Terraform can, as when it has encrypted it.
    pub async fn read(text: Bytes) -> Option<Self> {
        let state: Self = blocking(move || serde_json::from_slice(&text)).await.ok()?;
        state.encrypted_data.is_none().then_some(state)
    }

    /// Whether it holds nothing that was made.
    pub fn is_empty(&self) -> bool {
        (self.resources.iter()).all(|it| it.mode != "managed" || it.instances.is_empty())
    }

    /// Differs after any write. A state that was never written has no lasting lineage.
    pub fn version(&self) -> Value {
        let lineage = (self.serial > 0).then_some(&self.lineage);
        json!([lineage, self.serial, self.contents()])
    }

    /// Of the attributes of every resource. A copy that was pushed to a backend has a new lineage, and is
    /// known by this. Ids alone would not do: many are names, which the states of two environments both have.
    pub fn digest(&self) -> String {
        let all = self.instances().map(|(it, one)| {
            json!([it.kind, one.attributes.id, one.attributes.checksum]).to_string()
        });
        fingerprint(String::from_iter(BTreeSet::from_iter(all)).as_bytes())
    }

    /// A state and its copy may since have been divided between two modules. So the parts are its
    /// resources, and the `place` in which another task would see all that is added later.
    pub fn identity(&self, place: Option<&str>, earlier_origins: &[String]) -> ObjectIdentity {
        let resources = self.instances().map(|(it, one)| match one.attributes.id.as_str() {
            // Some types have no id, or one for all: that of a `random_password` is "none".
            None | Some("" | "-" | "none") => json!([it.module, it.kind, it.name, one.index_key]),
            Some(id) => json!([it.kind, id]),
        });
        // A state that was never written has no lasting lineage.
        let lineage = (self.serial > 0 || !self.is_empty())
            .then(|| self.lineage.clone())
            .filter(|it| !it.is_empty());
        let parts = resources.chain(place.map(Value::from));
        ObjectIdentity {
            origins: earlier_origins.iter().cloned().chain(lineage).collect(),
            digest: self.digest(),
            parts: parts.map(|it| crc32fast::hash(it.to_string().as_bytes())).collect(),
        }
    }

    /// A state leaves out the outputs that are null, so `declared` names all.
    pub fn into_outputs(self, declared: &[String]) -> JsonMap {
        let nulls = declared.iter().map(|name| (name.clone(), Value::Null));
        nulls.chain(self.outputs.into_iter().map(|(name, output)| (name, output.value))).collect()
    }

    /// What it tells of the program that wrote it. `state pull` puts in its own version.
    pub fn writer(&self) -> Writer {
        let product = Product::of_providers(self.resources.iter().map(|it| it.provider.as_str()));
        // Only OpenTofu's own registry is proof; then the version could only mislead.
        let version = self.terraform_version.clone().filter(|_| product != Some(Product::OpenTofu));
        Writer { product, version, preferred: None }
    }

    /// As [`Self::writer`], for a state's file. Only OpenTofu encrypts one.
    pub async fn writer_of(text: Bytes) -> Writer {
        match blocking(move || serde_json::from_slice::<Self>(&text)).await {
            Ok(state) if state.encrypted_data.is_some() => {
                Writer { product: Some(Product::OpenTofu), ..Writer::default() }
            }
            Ok(state) if !state.is_empty() => state.writer(),
            _ => Writer::default(),
        }
    }

    /// Of the addresses and ids of its resources. Unlike the lineage, they survive a move.
    pub fn contents(&self) -> String {
        let instances = self.instances().map(|(it, one)| {
            json!([it.module, it.kind, it.name, one.index_key, one.attributes.id]).to_string()
        });
        fingerprint(String::from_iter(instances.collect::<BTreeSet<_>>()).as_bytes())
    }

    fn instances(&self) -> impl Iterator<Item = (&Resource, &Instance)> {
        let managed = self.resources.iter().filter(|it| it.mode == "managed");
        managed.flat_map(|it| it.instances.iter().map(move |one| (it, one)))
    }
}

/// Masks a sensitive output. The short parts of an object or a list, such as a user's name or a
/// port, are left alone: other text holds them by chance.
pub fn mask_output(masks: &mut Masks, value: &Value) {
    match value {
        Value::Array(_) | Value::Object(_) => mask_parts(masks, value),
        _ => masks.add_json(value),
    }
}

fn mask_parts(masks: &mut Masks, value: &Value) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| mask_parts(masks, it)),
        Value::Object(fields) => fields.values().for_each(|it| mask_parts(masks, it)),
        _ if value.as_u64().is_some_and(|it| it <= HIGHEST_PORT) => {}
        _ => masks.add_distinctive(value),
    }
}
