//! Helm's records of a release: one Secret or ConfigMap for each revision.

use std::{
    ffi::OsStr,
    fmt,
    io::{self, Read, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use kube::api::{ListParams, PostParams};
use serde::Deserialize;
use serde_json::{Value, json};

use super::release::{Release, Status};
use crate::{
    attempt::{Context, DriverError},
    drivers::kubernetes::{api::Api, object::ObjectRef},
};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Kubernetes stores 1 MiB at most, which no real release expands to this.
const RELEASE_BYTES: u64 = 256 << 20;
/// Helm refuses a longer name.
const NAME_CHARS: usize = 53;

pub struct Store {
    in_secrets: bool,
    namespace: String,
    release: String,
}

/// What the labels say of a revision.
pub struct Entry {
    pub number: u64,
    pub status: Status,
    labels: Value,
}

/// A release's revisions, the oldest first.
pub struct History(Vec<Entry>);

pub struct Revision {
    pub number: u64,
    pub release: Release,
    /// The object that holds it, as it was read.
    holder: Value,
}

impl Store {
    pub fn new(context: &Context, namespace: &str, release: &str) -> Result<Self, DriverError> {
        let variables = context.variables();
        let driver = variables.get(OsStr::new("HELM_DRIVER")).map(|it| it.to_string_lossy());
        let in_secrets = match driver.as_deref().unwrap_or_default() {
            "" | "secret" | "secrets" => true,
            "configmap" | "configmaps" => false,
            other => {
                return Err(DriverError::fatal(format!(
                    "HELM_DRIVER is `{other}`: Windlass reads releases only from Secrets and ConfigMaps"
                )));
            }
        };
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        if !(1..=NAME_CHARS).contains(&release.len()) || !release.chars().all(is_allowed) {
            return Err(DriverError::fatal(format!(
                "`{release}` cannot name a release: set `release` to at most {NAME_CHARS} small \
                 letters, digits, `-` and `.`"
            )));
        }
        Ok(Self { in_secrets, namespace: namespace.into(), release: release.into() })
    }

    pub async fn history(&self, api: &mut Api) -> Result<History, DriverError> {
        let options = ListParams::default().labels(&format!("owner=helm,name={}", self.release));
        let page = api.send(&self.holder(1), |all| all.list_metadata(&options)).await;
        let page = page.map_err(|error| error.error("read the release", self))?;
        let page: Value = serde_json::from_str(&page).map_err(|_| self.unreadable())?;
        let entries = page["items"].as_array().into_iter().flatten().map(|item| {
            let labels = item["metadata"]["labels"].clone();
            let number = labels["version"].as_str()?.parse().ok()?;
            Some(Entry { number, status: Status::deserialize(&labels["status"]).ok()?, labels })
        });
        let mut entries = entries.collect::<Option<Vec<_>>>().ok_or_else(|| self.unreadable())?;
        entries.sort_by_key(|entry| entry.number);
        Ok(History(entries))
    }

    pub async fn read(&self, api: &mut Api, number: u64) -> Result<Revision, DriverError> {
        let holder = api.get(&self.holder(number)).await;
        let holder = holder.map_err(|error| error.error("read the release", self))?;
        let holder = holder.ok_or_else(|| self.changed_meanwhile())?;
        let release = holder["data"]["release"].as_str().and_then(|text| self.decode(text));
        Ok(Revision { number, release: release.ok_or_else(|| self.unreadable())?, holder })
    }

    /// Stores a revision that was read, unless someone has changed it since.
    pub async fn write(&self, api: &mut Api, revision: &mut Revision) -> Result<(), DriverError> {
        let (id, mut holder) = (self.holder(revision.number), revision.holder.clone());
        let encoded = self.encode(&revision.release).map_err(|_| self.unreadable())?;
        holder["data"]["release"] = encoded.into();
        holder["metadata"]["labels"]["status"] = json!(revision.release.status());
        let body = holder.to_string().into_bytes();
        let stored = api.send(&id, |all| all.replace(&id.name, &PostParams::default(), body)).await;
        let stored = stored.map_err(|error| error.error("record the release", self))?;
        revision.holder = serde_json::from_str(&stored).map_err(|_| self.unreadable())?;
        Ok(())
    }

    pub fn changed_meanwhile(&self) -> DriverError {
        DriverError::transient(format!("someone changed the release {self} meanwhile"))
    }

    fn holder(&self, number: u64) -> ObjectRef {
        ObjectRef {
            api_version: "v1".into(),
            kind: if self.in_secrets { "Secret" } else { "ConfigMap" }.into(),
            namespace: Some(self.namespace.clone()),
            name: format!("sh.helm.release.v1.{}.v{number}", self.release),
        }
    }

    fn decode(&self, text: &str) -> Option<Release> {
        let mut bytes = BASE64_STANDARD.decode(text).ok()?;
        if self.in_secrets {
            bytes = BASE64_STANDARD.decode(bytes).ok()?;
        }
        if !bytes.starts_with(&GZIP_MAGIC) {
            return Release::parse(&bytes);
        }
        let mut json = Vec::new();
        GzDecoder::new(&*bytes).take(RELEASE_BYTES).read_to_end(&mut json).ok()?;
        Release::parse(&json)
    }

    fn encode(&self, release: &Release) -> io::Result<String> {
        // As tightly as Helm does, since a large release only just fits.
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer.write_all(&serde_json::to_vec(release)?)?;
        let text = BASE64_STANDARD.encode(packer.finish()?);
        Ok(if self.in_secrets { BASE64_STANDARD.encode(text) } else { text })
    }

    /// It quotes nothing, since a record holds the values.
    fn unreadable(&self) -> DriverError {
        DriverError::fatal(format!("Helm's record of the release {self} cannot be read"))
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.release)
    }
}

impl Entry {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels[name].as_str()
    }

    pub fn has_label(&self, name: &str, value: &str) -> bool {
        self.labels[name] == value
    }
}

impl History {
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// `None` if the release is not installed, though Helm may have kept its history.
    pub fn latest(&self) -> Option<&Entry> {
        self.0.last().filter(|entry| entry.status != Status::Uninstalled)
    }

    pub fn next_number(&self) -> u64 {
        self.0.last().map_or(1, |entry| entry.number + 1)
    }

    /// The revisions before `number` that are deployed.
    pub fn deployed_before(&self, number: u64) -> Vec<u64> {
        let deployed = self.0.iter().filter(|it| it.status == Status::Deployed);
        deployed.map(|it| it.number).filter(|it| *it < number).collect()
    }

    /// The revisions that failed in a row just before `number`, the oldest first.
    pub fn failures_before(&self, number: u64) -> Vec<u64> {
        let earlier = self.0.iter().rev().skip_while(|it| it.number >= number);
        let mut failed: Vec<_> =
            earlier.take_while(|it| it.status == Status::Failed).map(|it| it.number).collect();
        failed.reverse();
        failed
    }

    /// Whether there are revisions before `number`, and all have failed. Helm prunes old records,
    /// so the first must be among them.
    pub fn only_failed_before(&self, number: u64) -> bool {
        self.failures_before(number).first() == Some(&1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_has_never_succeeded_only_if_every_revision_from_the_first_has_failed() {
        use Status::{Deployed, Failed, Superseded};
        for (first, statuses, expected) in [
            (1, &[Failed][..], true),
            (1, &[Failed, Failed], true),
            (1, &[], false),
            (1, &[Deployed, Failed], false),
            (1, &[Failed, Superseded, Failed], false),
            (7, &[Failed, Failed], false),
        ] {
            let entry = |(number, &status)| Entry { number, status, labels: Value::Null };
            let history = History((first..).zip(statuses).map(entry).collect());
            let found = history.only_failed_before(history.next_number());
            assert_eq!(found, expected, "{statuses:?} from {first}");
        }
    }
}
