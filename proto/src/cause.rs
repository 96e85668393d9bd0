//! Errors in words.

use std::{error::Error, iter::successors};

use tonic::Status;

/// The innermost cause of `error`. Network errors bury "Connection refused" several levels down.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

/// What went wrong with the connection, in plain words. `None` if `status` is the server's answer.
pub fn connection_failure(status: &Status) -> Option<String> {
    const CLOSED: &str = "the connection was closed before the answer was complete";
    /// How tonic's messages start for a response that just ends. They come with no source.
    const CUT_SHORT: [&str; 2] = ["Unexpected EOF", "protocol error: missing grpc-status"];

    let Some(source) = status.source() else {
        let is_cut_short = CUT_SHORT.iter().any(|start| status.message().starts_with(start));
        return is_cut_short.then(|| CLOSED.into());
    };
    let root = root_cause(source);
    let mut causes = successors(Some(source), |&cause| cause.source());
    // HTTP/2 keeps only the text of the errors beneath it.
    let is_about_tls = root.contains("alert") || root.contains("certificate");
    Some(if is_about_tls || causes.any(|cause| cause.is::<tonic::ConnectError>()) {
        root
    } else if root.contains("timed out") {
        "it stopped answering".into()
    } else {
        CLOSED.into()
    })
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_broken_connection_is_told_without_the_words_of_its_protocol() {
        let told = |root: &str| {
            connection_failure(&Status::from_error(io::Error::other(root).into())).unwrap()
        };
        assert!(told("stream error received: unexpected internal error").contains("was closed"));
        assert_eq!(told("operation timed out"), "it stopped answering");
        assert!(told("received fatal alert: CertificateRequired").contains("CertificateRequired"));
        assert!(connection_failure(&Status::internal("Unexpected EOF decoding stream.")).is_some());
        assert_eq!(connection_failure(&Status::unavailable("a standby")), None);
    }
}
