//! Content digests.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// `sha256:` and 64 hex digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub String);

impl Digest {
    /// The digest of a JSON value, whose keys are always in order.
    pub(crate) fn of(value: &Value) -> Self {
        let hash = ring::digest::digest(&ring::digest::SHA256, value.to_string().as_bytes());
        let mut text = String::from("sha256:");
        for byte in hash.as_ref() {
            let _ = write!(text, "{byte:02x}");
        }
        Self(text)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
