//! One signed request, in the form that Standard Webhooks describes.

use std::{fs, path::Path, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use reqwest::{Client, StatusCode, Url, header::CONTENT_TYPE, redirect};
use ring::hmac;
use windlass_proto::trust::Verifier;
use windlass_spec::tree::decode_text;

use super::message::Alert;
use crate::telemetry::TelemetryError;

const SHORTEST_SECRET: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Webhook {
    url: Url,
    key: hmac::Key,
    client: Client,
}

/// The URL is left out: many hold a token.
#[derive(Debug, thiserror::Error)]
pub(super) enum Undelivered {
    /// The receiver objects to this very alert, which must not hold up the others.
    #[error("the receiver answered {0}")]
    Rejected(StatusCode),
    #[error("the receiver answered {0}")]
    Refused(StatusCode),
    #[error("{0}")]
    Unreachable(String),
}

impl Webhook {
    pub fn new(url: &Url, secret_file: &Path) -> Result<Self, TelemetryError> {
        let text = fs::read(secret_file)
            .and_then(decode_text)
            .map_err(|error| TelemetryError::SecretFile(secret_file.into(), error))?;
        let key = key(&text).ok_or_else(|| TelemetryError::Secret(secret_file.into()))?;
        windlass_proto::install_crypto();
        let mut client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none());
        if url.scheme() == "http" {
            // It has to work on a machine with no certificates.
            client = client.tls_certs_only([]);
        } else if let Ok(config) = Verifier::system().and_then(Verifier::client_config) {
            // On a machine with no certificates it is `build` that says so.
            client = client.tls_backend_preconfigured(config);
        }
        Ok(Self { url: url.clone(), key, client: client.build().map_err(TelemetryError::Client)? })
    }

    pub async fn send(&self, alert: &Alert) -> Result<(), Undelivered> {
        let now = Timestamp::now().as_second();
        let request = (self.client.post(self.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &alert.id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signature(&self.key, &alert.id, now, &alert.body))
            .body(alert.body.clone());
        match request.send().await.map_err(unreachable)?.status() {
            status if status.is_success() => Ok(()),
            status if matches!(status.as_u16(), 413 | 422) => Err(Undelivered::Rejected(status)),
            status => Err(Undelivered::Refused(status)),
        }
    }
}

fn unreachable(error: reqwest::Error) -> Undelivered {
    Undelivered::Unreachable(windlass_proto::root_cause(&error.without_url()))
}

fn key(text: &str) -> Option<hmac::Key> {
    let bytes = match text.trim().strip_prefix("whsec_") {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok()?,
        None => text.trim().into(),
    };
    (bytes.len() >= SHORTEST_SECRET).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn signature(key: &hmac::Key, id: &str, time: i64, body: &str) -> String {
    let tag = hmac::sign(key, format!("{id}.{time}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_text_or_base64_and_not_short() {
        let sign = |secret: &str| key(secret).map(|key| signature(&key, "1-2", 3, "{}"));
        let encoded = format!("whsec_{}\r\n", BASE64_STANDARD.encode("sixteen letters!"));
        assert!(sign("sixteen letters!").is_some());
        assert_eq!(sign("sixteen letters!\n"), sign(&encoded));
        assert_eq!(["", "short", "whsec_this is not base64"].map(sign), [None, None, None]);
    }
}
