//! What is shown of a resource whose records cannot be read.

use std::sync::Arc;

use windlass_spec::{Metadata, ResourceSpec, resolve_stored};

use super::Resource;
use crate::{
    model::{Time, Uid},
    planner::{self, Obstacle},
    revision::{Spec, StoredSpec},
};

impl Resource {
    /// One with an empty spec, whose Ready says `why`. It must be neither reconciled nor stored.
    pub(crate) fn stand_in(
        uid: Uid,
        revision: u64,
        metadata: &Metadata,
        why: String,
        now: Time,
    ) -> Self {
        let mut resource = Self { revision, ..Self::blank(uid, metadata, now) };
        let empty = ResourceSpec::default();
        let resolved = resolve_stored(&empty, None).expect("an empty spec has nothing to build");
        let stored = StoredSpec::new(&empty, None);
        let spec = Spec::new(&metadata.namespace, resource.generation(), stored, resolved);
        resource.history.add_spec(Arc::new(spec));
        resource.status.set(planner::unreadable_status(why, now));
        resource.obstacle = Some(Obstacle::STUCK);
        resource
    }
}
