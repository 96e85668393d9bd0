//! `Debug` for the messages that may hold a Secret's value: their name, and nothing else.

use std::fmt;

use crate::v1;

macro_rules! redacted {
    ($($message:ty),*) => {$(
        impl fmt::Debug for $message {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($message)).finish_non_exhaustive()
            }
        }
    )*};
}

redacted!(
    v1::ApplyRequest,
    v1::Assignment,
    v1::attempt_result::Done,
    v1::attempt_result::Previewed,
    v1::Checkpoint,
    v1::CreateTokenRequest,
    v1::CreateTokenResponse,
    v1::DiffRequest,
    v1::PreviewRequest,
    v1::ResolveSource,
    v1::StartCheck
);
