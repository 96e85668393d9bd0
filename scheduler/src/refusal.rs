//! Refusals as gRPC statuses, small enough for any client's limit on trailers.

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, FieldViolation, StatusExt};
use windlass_core::Refusal;
use windlass_spec::Problem;

/// Many clients drop a response whose trailers exceed 8 KiB. These bound the two large ones, the
/// first after percent-encoding, and the second before base64.
const MESSAGE_BYTES: usize = 1500;
const VIOLATION_BYTES: usize = 3500;

/// How the name of each input from `ApplyRequest.resources` starts.
pub(crate) const RESOURCES: &str = "resources[";

const FIELD_BYTES: usize = 200;
const DESCRIPTION_BYTES: usize = 1000;

/// A status whose message may hold a user's text, of any length.
pub(crate) fn status(code: Code, message: impl AsRef<str>) -> Status {
    Status::new(code, clip(message.as_ref(), MESSAGE_BYTES, header_bytes))
}

pub(crate) fn from_core(refusal: Refusal) -> Status {
    match refusal {
        Refusal::Documents(list) => problems(&list),
        Refusal::Invalid(message) => status(Code::InvalidArgument, message),
        Refusal::NotFound(message) => status(Code::NotFound, message),
        Refusal::Precondition(message) => status(Code::FailedPrecondition, message),
        Refusal::Denied(message) => status(Code::PermissionDenied, message),
        Refusal::Conflict(message) => status(Code::Aborted, message),
    }
}

/// INVALID_ARGUMENT, for one field of a request.
pub(crate) fn invalid(field: &str, message: impl Into<String>) -> Status {
    problems(&[Problem { position: None, field: field.to_owned(), message: message.into() }])
}

/// INVALID_ARGUMENT, with as many of the problems as fit, in both the message and the details.
pub(crate) fn problems(problems: &[Problem]) -> Status {
    let more = |shown: usize| match problems.len() - shown {
        0 => None,
        1 => Some("and 1 more problem".to_owned()),
        left => Some(format!("and {left} more problems")),
    };

    let problems = || problems.iter().map(in_request);
    let texts = problems().map(|problem| problem.to_string());
    let lines = texts.map(|text| clip(&text, DESCRIPTION_BYTES, header_bytes));
    let size = |line: &String| line.chars().map(header_bytes).sum::<usize>() + 3;
    let mut lines = fitting(lines, MESSAGE_BYTES, size);
    lines.extend(more(lines.len()));
    let message = lines.join("\n");

    let violations = problems().map(|problem| {
        FieldViolation::new(
            clip(&problem.field, FIELD_BYTES, char::len_utf8),
            clip(&problem.to_string(), DESCRIPTION_BYTES, char::len_utf8),
        )
    });
    // The details repeat the message.
    let room = VIOLATION_BYTES + MESSAGE_BYTES / 2 - message.len().min(MESSAGE_BYTES);
    let size = |it: &FieldViolation| it.field.len() + it.description.len() + 9;
    let mut violations = fitting(violations, room, size);
    violations.extend(more(violations.len()).map(|text| FieldViolation::new("", text)));

    let details = ErrorDetails::with_bad_request(violations);
    Status::with_error_details(Code::InvalidArgument, message, details)
}

/// A resource that came as a message has a path in the request, and no lines that its sender knows.
fn in_request(problem: &Problem) -> Problem {
    let mut problem = problem.clone();
    if let Some(place) = problem.position.take_if(|it| it.file.starts_with(RESOURCES)) {
        let dot = if problem.field.is_empty() { "" } else { "." };
        problem.field = [&place.file, dot, &problem.field].concat();
    }
    problem
}

fn fitting<T>(items: impl Iterator<Item = T>, room: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let mut used = 0;
    let fits = |item: &T| {
        used += size(item);
        used <= room
    };
    items.take_while(fits).collect()
}

/// Cuts the middle out of a long text: its end often says what to do.
fn clip(text: &str, room: usize, size: fn(char) -> usize) -> String {
    if text.chars().map(size).sum::<usize>() <= room {
        return text.to_owned();
    }
    let head = fitting(text.chars(), room / 2, |c| size(*c));
    let tail = fitting(text.chars().rev(), room / 2 - 3, |c| size(*c));
    let dots = ['.'; 3];
    (head.iter().chain(&dots).chain(tail.iter().rev())).collect()
}

/// The most that a character takes in `grpc-message`.
fn header_bytes(character: char) -> usize {
    match character {
        '"' | '#' | '%' | '<' | '>' | '?' | '`' | '{' | '}' => 3,
        _ if character.is_ascii_graphic() => 1,
        _ => 3 * character.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trailer_bytes(status: Status) -> usize {
        let response = status.into_http::<()>();
        let headers = response.headers().iter();
        headers.map(|(name, value)| name.as_str().len() + value.len() + 32).sum()
    }

    fn repeated(message: &str, count: usize) -> Status {
        let problem = Problem { position: None, field: "spec.x".into(), message: message.into() };
        problems(&vec![problem; count])
    }

    #[test]
    fn problems_are_in_both_the_message_and_the_details() {
        let status = repeated("is wrong", 2);
        assert_eq!(status.message(), "spec.x: is wrong\nspec.x: is wrong");
        let violations = status.get_details_bad_request().unwrap().field_violations;
        assert_eq!(violations.len(), 2);
        assert_eq!(violations[0].field, "spec.x");
        assert_eq!(violations[0].description, "spec.x: is wrong");
    }

    #[test]
    fn any_number_of_problems_fits_in_the_trailers_and_the_rest_are_counted() {
        for message in ["x".into(), "x".repeat(300), "é ".repeat(9000), "x".repeat(9000)] {
            let status = repeated(&message, 500);
            let shown = status.message().lines().count() - 1;
            assert!(shown > 0);
            assert!(status.message().ends_with(&format!("and {} more problems", 500 - shown)));
            assert!(trailer_bytes(status) < 8 << 10);
        }
    }

    #[test]
    fn a_long_message_keeps_its_start_and_its_end() {
        let status = status(Code::NotFound, format!("start{}end", "é".repeat(9000)));
        assert!(status.message().starts_with("start") && status.message().ends_with("end"));
        assert!(trailer_bytes(status) < 8 << 10);
    }
}
