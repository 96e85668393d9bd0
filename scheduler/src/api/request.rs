//! The fields that many requests share.

use tonic::Status;
use windlass_core::{
    Action, AttemptId, Command, Generation, MalformedId, Reply, RequestId, RevisionRef, RunNumber,
};
use windlass_proto::v1;
use windlass_spec::{DEFAULT_NAMESPACE, Operation, Selector};

use crate::{access::Caller, refusal::invalid};

const ID_BYTES: usize = 256;
const REASON_BYTES: usize = 4096;

pub(super) fn command(caller: &Caller, request: Option<RequestId>, action: Action) -> Command {
    Command { request, requester: caller.requester.clone(), action }
}

/// The run and the sentence of a reply.
pub(super) fn done(reply: Reply) -> Result<(Option<RunNumber>, String), Status> {
    match reply {
        Reply::Done { run, message } => Ok((run, message)),
        _ => Err(mismatched()),
    }
}

/// For a reply of another kind than its command gets.
pub(super) fn mismatched() -> Status {
    invalid("request_id", "was used for another call; give each request its own")
}

pub(super) fn namespace(namespace: &str) -> &str {
    if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace }
}

pub(super) fn selector(text: &str) -> Result<Selector, Status> {
    text.parse().map_err(|message: String| invalid("selector", message))
}

pub(super) fn identifier<'a>(field: &str, id: &'a str) -> Result<&'a str, Status> {
    if id.len() > ID_BYTES {
        return Err(invalid(field, format!("is over the limit of {ID_BYTES} bytes")));
    }
    Ok(id)
}

pub(super) fn attempt(id: &str) -> Result<AttemptId, Status> {
    id.parse().map_err(|error: MalformedId| invalid("attempt_id", error.to_string()))
}

pub(super) fn reason(text: String) -> Result<String, Status> {
    if text.len() > REASON_BYTES {
        return Err(invalid("reason", format!("is over the limit of {REASON_BYTES} bytes")));
    }
    Ok(text)
}

/// A reason without which the call is refused.
pub(super) fn required_reason(text: String) -> Result<String, Status> {
    if text.trim().is_empty() { Err(invalid("reason", "is required")) } else { reason(text) }
}

pub(super) fn revision(generation: u32, run: u32) -> RevisionRef {
    RevisionRef {
        generation: (generation != 0).then_some(Generation(generation)),
        run: run_number(run),
    }
}

pub(super) fn page_size(size: i32, default: u32, most: u32) -> Result<u32, Status> {
    match u32::try_from(size) {
        Ok(0) => Ok(default),
        Ok(size) => Ok(size.min(most)),
        Err(_) => Err(invalid("page_size", "must not be negative")),
    }
}

pub(super) fn bad_page_token() -> Status {
    invalid("page_token", "is not a `next_page_token` of this call")
}

/// In proto3 a field that was left out is empty.
pub(super) fn given(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

pub(super) fn run_number(number: u32) -> Option<RunNumber> {
    (number != 0).then_some(RunNumber(number))
}

/// An operation with nothing in it is none.
pub(super) fn operation(operation: v1::Operation) -> Option<Operation> {
    let operation =
        Operation { retry_posthook: given(operation.retry_posthook), id: given(operation.id) };
    (operation != Operation::default()).then_some(operation)
}
