//! What is shown of a resource whose records cannot be read.

use std::sync::Arc;

use windlass_spec::resolve_stored;

use super::{PartRecords, Resource};
use crate::{
    model::{Record, Time, Uid},
    planner::{self, Obstacle},
    revision::{Spec, StoredSpec},
    stored::{salvage_handover, salvage_metadata, salvage_ties},
};

/// A resource with no tasks, whose Ready says `why`. It keeps its ties to other resources, as far as
/// those can be read. It must be neither reconciled nor stored.
pub(crate) fn stand_in(
    uid: Uid,
    revision: u64,
    (record, parts): (&Record, &PartRecords),
    why: String,
    now: Time,
) -> Resource {
    let metadata = salvage_metadata(uid, record);
    let mut resource = Resource { revision, ..Resource::blank(uid, &metadata, now) };
    resource.declaration.edit().handover = salvage_handover(record);
    let newest = parts.specs.iter().max_by_key(|(generation, _)| generation);
    let empty = newest.map(|(_, spec)| salvage_ties(spec)).unwrap_or_default();
    let resolved = resolve_stored(&empty, None).expect("an empty spec has nothing to build");
    let stored = StoredSpec::new(&empty, None, None);
    let spec = Spec::new(&metadata.namespace, resource.generation(), stored, resolved);
    resource.history.add_spec(Arc::new(spec));
    resource.status.set(planner::unreadable_status(why, now));
    resource.obstacle = Some(Obstacle::STUCK);
    resource
}
