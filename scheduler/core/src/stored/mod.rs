//! The stored format. No other module derives or names anything of serde.

mod decisions;
mod records;
mod v1;

pub use self::decisions::{Decisions, Removal};
pub(crate) use self::{
    records::*,
    v1::{LoadedResource, resource_record},
};
