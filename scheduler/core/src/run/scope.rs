//! What a run reads and writes outside itself.

use windlass_spec::Metadata;

use super::objects::{ManagedObjects, ObjectEvent};
use crate::{
    model::{Env, Outbox},
    render::{OutputTable, Successes},
};

/// What its resource lends a run for one call.
pub(crate) struct Scope<'a> {
    pub env: &'a Env<'a>,
    pub out: &'a mut Outbox,
    pub metadata: &'a Metadata,
    /// The resource's name in attempts on its objects.
    pub owner: &'a str,
    /// As the resource's latest spec says, which may be newer than the run's.
    pub prevent_destroy: bool,
    pub outputs: &'a mut OutputTable,
    pub successes: &'a Successes,
    pub objects: &'a dyn ManagedObjects,
    /// `objects` shows none of these before the next call.
    pub events: Vec<ObjectEvent>,
}
