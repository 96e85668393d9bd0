//! Who did something to a run, in words.

/// Such as "cancelled by admin: wrong window".
pub(crate) fn by(verb: &str, requester: &str, reason: &str) -> String {
    match reason {
        "" => format!("{verb} by {requester}"),
        _ => format!("{verb} by {requester}: {reason}"),
    }
}
