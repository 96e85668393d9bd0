//! The stored format. No other module says how anything is serialised.

mod decisions;
mod records;
mod v1;

pub use self::decisions::{Decisions, Removal};
pub(crate) use self::{
    records::*,
    v1::{LoadedResource, resource_record},
};
