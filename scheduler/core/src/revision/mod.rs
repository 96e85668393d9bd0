//! What a resource should be: its declaration, a generation of its spec, and the inputs to that.

mod declaration;
mod difference;
mod inputs;
mod spec;
mod stored_spec;

pub use self::stored_spec::StoredSpec;
pub(crate) use self::{
    declaration::{Declaration, Deleting},
    difference::Difference,
    inputs::{Inputs, Revision},
    spec::{CLEANUP, DEPLOYING, FollowedRef, ROLLBACK, Spec, owns},
    stored_spec::{Rollback, RollbackTrigger},
};
