//! What kubeconfigs' `exec` plugins have answered. A task that waits comes back every few seconds,
//! and its plugin must not log in each time.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::capture::capture;
use crate::attempt::{Context, DriverError, Masks};

/// How long a credential is kept that names no expiry.
const DEFAULT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// An attempt does not start with a credential that has less time left.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// Held in memory only.
#[derive(Default)]
pub struct ClusterCredentials(Mutex<HashMap<CredentialKey, (Credential, Timestamp)>>);

/// It names the resource, since a plugin runs among that resource's files and variables.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CredentialKey(String);

/// The `status` of an ExecCredential.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl CredentialKey {
    pub fn new(context: &Context, server: &Uri, plugin: &ExecConfig) -> Self {
        let resource = [&context.assignment.namespace, &context.assignment.resource];
        let call = json!([plugin.command, plugin.args, variables(plugin), plugin.cluster]);
        Self(json!([resource, server.to_string(), call]).to_string())
    }
}

impl ClusterCredentials {
    pub(super) fn get(&self, key: &CredentialKey, now: Timestamp) -> Option<Credential> {
        let mut kept = self.0.lock();
        kept.retain(|_, (_, expiry)| expiry.duration_since(now) > MARGIN);
        kept.get(key).map(|(credential, _)| credential.clone())
    }

    pub(super) fn keep(&self, key: CredentialKey, credential: Credential, now: Timestamp) {
        let named = credential.expiration_timestamp.as_ref().and_then(|it| it.parse().ok());
        self.0.lock().insert(key, (credential, named.unwrap_or(now + DEFAULT_LIFETIME)));
    }

    pub(super) fn forget(&self, key: &CredentialKey) {
        self.0.lock().remove(key);
    }
}

impl Credential {
    /// Runs a plugin as any process of the task. Left to the client, it would see all of the
    /// runner's environment.
    pub async fn ask(context: &mut Context, plugin: &ExecConfig) -> Result<Self, DriverError> {
        #[derive(Deserialize)]
        struct Answer {
            status: Credential,
        }

        let program = plugin.command.as_deref().unwrap_or_default();
        let mut all = context.variables();
        all.extend(variables(plugin).into_iter().map(|(name, value)| (name.into(), value.into())));
        let question = json!({
            "apiVersion": plugin.api_version,
            "kind": "ExecCredential",
            "spec": {"interactive": false, "cluster": plugin.cluster},
        });
        all.insert("KUBERNETES_EXEC_INFO".into(), question.to_string().into());
        let arguments = plugin.args.as_deref().unwrap_or_default();
        let ended = capture(context, program, arguments, all).await?;
        let subject = format!("the kubeconfig's credential plugin `{program}`");
        if !ended.status.success() {
            return Err(DriverError::transient(format!("{subject} failed: {}", ended.complaint())));
        }
        serde_json::from_str(&ended.output)
            .map(|Answer { status }| status)
            .map_err(|_| DriverError::fatal(format!("{subject} printed no ExecCredential")))
    }

    /// Makes it `user`'s, and masks its token.
    pub fn install(self, user: &mut AuthInfo, masks: &mut Masks) {
        self.token.iter().for_each(|token| masks.add(token));
        user.token = self.token.map(Into::into);
        if let Some((certificate, key)) = self.client_certificate_data.zip(self.client_key_data) {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
    }
}

fn variables(plugin: &ExecConfig) -> BTreeMap<&String, &String> {
    plugin.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_kept_until_shortly_before_it_expires() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (expiry, last) in [(Some("1970-01-01T00:01:00Z"), 49), (None, 3589)] {
            let (kept, key) = (ClusterCredentials::default(), CredentialKey("a".into()));
            let status = json!({"token": "t", "expirationTimestamp": expiry});
            kept.keep(key.clone(), serde_json::from_value(status).unwrap(), at(0));
            assert!(kept.get(&CredentialKey("b".into()), at(0)).is_none());
            assert!(kept.get(&key, at(last)).is_some());
            assert!(kept.get(&key, at(last + 1)).is_none());
        }
    }
}
