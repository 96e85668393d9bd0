//! What can still be read of a resource's record that cannot be loaded. Every format keeps these
//! fields where they are, so that an older release can say which resource it has set aside.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use windlass_spec::{DEFAULT_NAMESPACE, Metadata, ResourceSpec, Source};

use crate::model::{HandoverId, ObjectIdentity, Record, Uid};

/// Its name and labels, or else a name that is made of its uid.
pub(crate) fn salvage_metadata(uid: Uid, record: &Record) -> Metadata {
    #[derive(Deserialize)]
    struct Fields {
        metadata: Metadata,
    }
    fields(record).map(|it: Fields| it.metadata).unwrap_or_else(|| Metadata {
        name: format!("unreadable-{uid}"),
        namespace: DEFAULT_NAMESPACE.into(),
        labels: Default::default(),
        annotations: Default::default(),
        previous_name: None,
    })
}

/// The fleet's revision when it was written; 0 if that is not known.
pub(crate) fn salvage_revision(record: &Record) -> u64 {
    #[derive(Deserialize)]
    struct Fields {
        revision: u64,
    }
    fields(record).map_or(0, |it: Fields| it.revision)
}

/// The handover that it is in, if that is known.
pub(crate) fn salvage_handover(record: &Record) -> Option<HandoverId> {
    #[derive(Deserialize)]
    struct Fields {
        handover: u64,
    }
    fields(record).map(|it: Fields| HandoverId(it.handover))
}

/// A spec with only the `dependsOn` and the git source in the record of one, if those are known.
pub(crate) fn salvage_ties(record: &Record) -> ResourceSpec {
    let body: Value = record.decode().unwrap_or_default();
    let spec = &body["spec"];
    let git = Deserialize::deserialize(&spec["source"]["git"]).ok();
    ResourceSpec {
        depends_on: Deserialize::deserialize(&spec["dependsOn"]).unwrap_or_default(),
        source: git.map(|git| Source { git: Some(git), ..Source::default() }),
        ..ResourceSpec::default()
    }
}

/// The format that it says it has, if it says.
pub(super) fn salvage_format(record: &Record) -> Option<u32> {
    #[derive(Deserialize)]
    struct Body {
        format: u32,
    }
    record.decode().ok().map(|it: Body| it.format)
}

fn fields<T: DeserializeOwned>(record: &Record) -> Option<T> {
    #[derive(Deserialize)]
    struct Body<T> {
        resource: T,
    }
    record.decode().ok().map(|it: Body<T>| it.resource)
}

/// An inventory item's `order` and the identity of its object, if they are known.
pub(crate) fn salvage_identity(record: &Record) -> Option<(u32, ObjectIdentity)> {
    #[derive(Deserialize)]
    struct Body {
        item: Fields,
    }
    #[derive(Deserialize)]
    struct Fields {
        order: u32,
        identity: ObjectIdentity,
    }
    let Body { item } = serde_json::from_slice(&record.body).ok()?;
    Some((item.order, item.identity))
}
