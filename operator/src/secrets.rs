//! The Secrets that a resource names, read from its own namespace.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass_proto::v1::ListSecretsRequest;
use windlass_spec::API_VERSION;

use crate::{
    error::{Blocker, Result},
    scheduler::Scheduler,
};

pub struct Secrets {
    api: Api<Secret>,
    namespace: String,
    /// For each Secret, the resources that have read it since it last changed.
    readers: Mutex<HashMap<String, BTreeSet<String>>>,
}

impl Secrets {
    pub fn new(cluster: &kube::Client, namespace: &str) -> Self {
        Self {
            api: Api::namespaced(cluster.clone(), namespace),
            namespace: namespace.into(),
            readers: Mutex::default(),
        }
    }

    /// The resources that have to read a Secret again, now that it has changed.
    pub fn take_readers(&self, secret: &str) -> BTreeSet<String> {
        self.readers.lock().remove(secret).unwrap_or_default()
    }

    /// The documents of those of `names` that the cluster has. Windlass itself must have the others.
    pub async fn read(
        &self,
        reader: &str,
        names: BTreeSet<&str>,
        scheduler: &Scheduler,
    ) -> Result<Vec<Value>> {
        let (mut documents, mut absent) = (Vec::new(), Vec::new());
        // A template may write `_` for `-`, and no name in Kubernetes has a `_`.
        for name in names.into_iter().map(|it| it.replace('_', "-")).collect::<BTreeSet<_>>() {
            self.readers.lock().entry(name.clone()).or_default().insert(reader.into());
            let is_name = windlass_spec::check_name(&name).is_ok();
            let found = if is_name { self.api.get_opt(&name).await } else { Ok(None) };
            match found.map_err(|error| {
                Blocker::Unavailable(format!("cannot read the Secret `{name}`: {error}"))
            })? {
                Some(secret) if !is_binary(&secret) => documents.push(self.document(&name, secret)),
                _ => absent.push(name),
            }
        }
        if !absent.is_empty() {
            let request =
                ListSecretsRequest { namespace: self.namespace.clone(), ..Default::default() };
            let stored = scheduler.client()?.secrets(request).await?;
            absent.retain(|name| !stored.iter().any(|it| it.name.replace('_', "-") == *name));
        }
        match absent.first() {
            Some(name) => {
                Err(Blocker::Missing(format!("there is no Secret `{name}` in this namespace"))
                    .into())
            }
            None => Ok(documents),
        }
    }

    /// Values that are not text are left out: no template could read them.
    fn document(&self, name: &str, secret: Secret) -> Value {
        let values = secret.data.into_iter().flatten();
        let texts: BTreeMap<_, _> =
            values.filter_map(|(key, it)| Some((key, String::from_utf8(it.0).ok()?))).collect();
        let metadata = json!({"name": name, "namespace": self.namespace});
        json!({"apiVersion": API_VERSION, "kind": "Secret", "metadata": metadata, "stringData": texts})
    }
}

/// Its copy would be empty, and replace what an import has stored: a Terraform state is such a one.
fn is_binary(secret: &Secret) -> bool {
    let values = Vec::from_iter(secret.data.iter().flat_map(BTreeMap::values));
    !values.is_empty() && values.iter().all(|it| str::from_utf8(&it.0).is_err())
}
