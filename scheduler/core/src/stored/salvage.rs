//! What can still be read of a resource's record that cannot be loaded. Every format keeps these
//! fields where they are, so that an older release can say which resource it has set aside.

use serde::{Deserialize, de::DeserializeOwned};
use windlass_spec::{DEFAULT_NAMESPACE, Metadata};

use crate::model::{Record, Uid};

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
