//! From templates to what a runner is given.

mod assignment;
mod context;
mod outputs;
mod sources;

pub(crate) use self::{
    assignment::{Attempted, decode_checkpoint, draft_assignment, encode_checkpoint},
    context::{Context, DISTINCTIVE_BYTES},
    outputs::{ByTask, OutputTable, Rank},
    sources::{Sources, secret_context},
};
