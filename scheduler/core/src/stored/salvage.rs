//! What can still be read of a resource's record that cannot be loaded. Every format keeps these
//! fields where they are, so that an older release can say which resource it has set aside.

use serde::{Deserialize, de::DeserializeOwned};
use windlass_spec::{DEFAULT_NAMESPACE, Metadata};

use crate::model::{HandoverId, Record, Uid};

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

/// The `dependsOn` in the record of a spec, if that is known.
pub(crate) fn salvage_dependencies(record: &Record) -> Vec<String> {
    #[derive(Deserialize)]
    struct Body {
        spec: Spec,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        depends_on: Vec<String>,
    }
    record.decode().map(|it: Body| it.spec.depends_on).unwrap_or_default()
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
