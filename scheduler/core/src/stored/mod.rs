//! The stored format. No other module says how anything is serialised.

mod decisions;
mod packed;
mod records;
mod salvage;
mod v2;

pub use self::decisions::{Decisions, Removal, Rename};
pub(crate) use self::{
    packed::{PackedRecords, Packer},
    records::*,
    salvage::{
        salvage_handover, salvage_identity, salvage_metadata, salvage_revision, salvage_ties,
    },
    v2::{
        LoadedResource, LoadedSpec, RunnerRecord, item_record, load_revision, resource_record,
        revision_record, spec_record,
    },
};
