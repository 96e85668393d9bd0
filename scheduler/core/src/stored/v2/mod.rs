//! Format 2. It is format 1 with more fields and words, and with a record for each inventory item, so
//! these definitions read both. Every name here is on disk:
//! never change one, and give a new field a default.
//!
//! Each definition mirrors a live type, and the compiler holds the two together. A live field or
//! variant cannot be added or renamed until its definition says how it is stored.

/// Has each live type written and read as its definition says.
macro_rules! stored_as {
    ($($live:ty: $definition:ty,)*) => {$(
        impl serde::Serialize for $live {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$definition>::serialize(self, to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $live {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$definition>::deserialize(from)
            }
        }
    )*};
}

mod fleet;
mod history;
mod ids;
mod item;
mod parts;
mod receipt;
mod release;
mod resource;
mod run;
mod spec;

pub(crate) use self::{
    fleet::RunnerRecord,
    item::{item_record, load_item},
    release::{load_revision, revision_record},
    resource::{LoadedResource, resource_record},
    spec::{LoadedSpec, spec_record},
};

/// A resource's record says so. One of a higher format is set aside, as this release would drop what
/// it does not know.
const FORMAT: u32 = 2;

/// For the fields that a record leaves out while they have nothing to say.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
