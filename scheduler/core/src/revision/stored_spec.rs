//! A spec as it was applied.

use std::sync::Arc;

use windlass_spec::BlueprintRef;

use crate::model::Digest;

/// A spec as it was applied. It never changes, and is seldom read, so it is kept as its record's
/// text, which takes a fraction of the memory.
#[derive(Clone, Debug)]
pub struct StoredSpec {
    pub(crate) body: Arc<[u8]>,
    pub(crate) blueprint: Option<BlueprintRef>,
    /// It has a source of its own, and not only its Blueprint's.
    pub(crate) has_source: bool,
    /// The content of its own `source.path`, or of its Blueprint's.
    pub(crate) upload: Option<Digest>,
}
