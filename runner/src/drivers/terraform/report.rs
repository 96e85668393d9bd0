//! What a command of Terraform's has said so far, and what that makes of a failure.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitStatus,
};

use serde::Deserialize;

use super::changes::Changes;
use crate::{
    attempt::{DriverError, Failure},
    process,
};

/// What an error says, in lower case, when its cause may pass by itself.
const PASSING: [&str; 24] = [
    "state lock",
    "connection refused",
    "connection reset",
    "could not connect",
    "could not resolve host",
    "no such host",
    "dial tcp",
    "i/o timeout",
    "handshake timeout",
    "timed out",
    "deadline exceeded",
    "unexpected eof",
    "giving up after",
    "too many requests",
    "throttl",
    "rate exceeded",
    "rate limit",
    "internal server error",
    "bad gateway",
    "unavailable",
    "gateway timeout",
    "try again",
    "plugin did not respond",
    "no space left",
];

/// One line of `-json` output.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "@message")]
    message: String,
    #[serde(default, rename = "type")]
    kind: String,
    diagnostic: Option<Diagnostic>,
    change: Option<Change>,
    #[serde(default)]
    outputs: BTreeMap<String, OutputChange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Diagnostic {
    severity: String,
    summary: String,
    detail: String,
    range: Option<Range>,
    /// Of the resource that it is about.
    address: String,
    snippet: Snippet,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snippet {
    /// The line that it points to.
    code: String,
}

#[derive(Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u64,
}

#[derive(Deserialize)]
struct Change {
    resource: Address,
    action: String,
}

#[derive(Deserialize)]
struct Address {
    addr: String,
}

#[derive(Deserialize)]
struct OutputChange {
    #[serde(default)]
    action: String,
    #[serde(default)]
    sensitive: bool,
}

#[derive(Default)]
pub struct TerraformReport {
    pub changes: Changes,
    /// It has begun to change something.
    pub began: bool,
    /// Those that the module marks.
    pub sensitive_outputs: Vec<String>,
    errors: Vec<Diagnostic>,
}

/// What to show of one line.
#[derive(Default)]
pub struct LogLine {
    pub text: String,
    pub is_progress: bool,
}

impl TerraformReport {
    /// Takes one line, of `-json` output or of text.
    pub fn read(&mut self, line: &str) -> LogLine {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            self.changes.read_text(line);
            self.read_error(line);
            return LogLine { text: line.to_owned(), is_progress: false };
        };
        let mut log = event.message;
        match (event.kind.as_str(), event.change, event.diagnostic) {
            ("planned_change", Some(change), _) => {
                self.changes.add_resource(&change.resource.addr, &change.action);
            }
            ("outputs", ..) => {
                for (name, change) in &event.outputs {
                    self.changes.add_output(name, &change.action);
                    self.sensitive_outputs.extend(change.sensitive.then(|| name.clone()));
                }
            }
            ("change_summary", ..) => {
                log.trim_end_matches('.').clone_into(&mut self.changes.summary);
            }
            ("apply_start" | "provision_start", ..) => self.began = true,
            (_, _, Some(diagnostic)) => {
                log = format!("{}: {}", diagnostic.severity, diagnostic.words());
                if diagnostic.severity == "error" {
                    self.errors.push(diagnostic);
                }
            }
            _ => {}
        }
        let is_progress = event.kind.starts_with("apply_") || event.kind == "refresh_start";
        LogLine { text: log, is_progress }
    }

    /// `init` has `-json` only in recent releases, and a remote run has none, so their errors are
    /// read from their text.
    fn read_error(&mut self, line: &str) {
        // A remote run draws a frame around each.
        let line = line.strip_prefix("│ ").unwrap_or(line.trim_start_matches(['╷', '│', '╵']));
        if let Some(summary) = line.strip_prefix("Error: ") {
            return self
                .errors
                .push(Diagnostic { summary: summary.to_owned(), ..Diagnostic::default() });
        }
        let Some(error) = self.errors.last_mut() else {
            return;
        };
        if let Some(address) = line.strip_prefix("  with ") {
            address.trim_end_matches(',').clone_into(&mut error.address);
        } else if let Some(range) = place(line) {
            error.range.get_or_insert(range);
        } else if !line.is_empty() && (error.range.is_none() || !line.starts_with(' ')) {
            error.detail = format!("{} {}", error.detail, line.trim());
        }
    }

    /// Whether the summary of an error has one of these phrases.
    pub fn complains_of(&self, phrases: &[&str]) -> bool {
        (self.errors.iter()).any(|error| phrases.iter().any(|it| error.summary.contains(it)))
    }

    /// Whether all that failed is the reading of data sources, and no condition on them.
    pub fn only_reads_failed(&self) -> bool {
        let is_read = |error: &Diagnostic| {
            (error.address.starts_with("data.") || error.address.contains(".data."))
                && !error.summary.contains("condition failed")
        };
        !self.errors.is_empty() && self.errors.iter().all(is_read)
    }

    /// The words of the lines that declare the outputs which were refused as sensitive.
    pub fn refused_as_sensitive(&self) -> BTreeSet<&str> {
        let refused = self.errors.iter().filter(|it| it.summary.contains("refers to sensitive"));
        let heads = refused.filter_map(|it| it.snippet.code.split('{').next());
        heads.flat_map(|head| head.split([' ', '\t', '"'])).collect()
    }

    /// The failure of `step`. It is fatal if Terraform named causes, none of which may pass.
    pub fn failure(&self, step: &str, status: ExitStatus) -> Failure {
        let may_pass = |error: &Diagnostic| {
            let text = format!("{} {}", prose(&error.summary), prose(&error.detail));
            PASSING.iter().any(|phrase| text.contains(phrase))
        };
        let placed = self.errors.iter().find(|error| error.range.is_some());
        let message = match placed.or(self.errors.first()) {
            Some(error) => format!("{step} failed: {}", error.words()),
            None => format!("{step} {}", process::describe(status)),
        };
        Failure {
            message,
            fatal: !self.errors.is_empty() && !self.errors.iter().any(may_pass),
            exit_code: status.code(),
            retry_after: None,
        }
    }

    pub fn require_success(&self, step: &str, status: ExitStatus) -> Result<(), DriverError> {
        match status.success() {
            true => Ok(()),
            false => Err(DriverError::Failed(self.failure(step, status))),
        }
    }
}

impl Diagnostic {
    fn words(&self) -> String {
        let place = self.range.as_ref();
        let place = place.map(|range| format!("{}:{}: ", range.filename, range.start.line));
        let detail: Vec<_> = self.detail.split_whitespace().collect();
        let stop = if detail.is_empty() { "" } else { ". " };
        let (place, detail) = (place.unwrap_or_default(), detail.join(" "));
        format!("{place}{}{stop}{detail}", self.summary)
    }
}

/// A message in lower case, without what the user may have named: quoted text, addresses and paths.
fn prose(message: &str) -> String {
    let lower = message.to_lowercase().replace("\\\"", "");
    let (mut unquoted, mut rest) = (String::new(), lower.as_str());
    while let Some(start) = rest.find(['"', '`']) {
        let (before, quoted) = rest.split_at(start);
        let (mark, inside) = quoted.split_at(1);
        unquoted.extend([before, " "]);
        rest = inside.split_once(mark).map_or(inside, |(_, after)| after);
    }
    unquoted.push_str(rest);
    let is_name =
        |word: &str| word != "i/o" && word.trim_end_matches('.').contains(['.', '/', '_']);
    let words = unquoted.split_whitespace().filter(|word| !is_name(word));
    words.collect::<Vec<_>>().join(" ")
}

/// Reads `  on main.tf line 2, in resource ...`.
fn place(line: &str) -> Option<Range> {
    let (filename, rest) = line.strip_prefix("  on ")?.split_once(" line ")?;
    let line = rest.split([',', ':']).next()?.parse().ok()?;
    Some(Range { filename: filename.to_owned(), start: Position { line } })
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn failure(text: &str) -> Failure {
        let mut report = TerraformReport::default();
        text.lines().for_each(|line| drop(report.read(line)));
        report.failure("init", ExitStatus::from_raw(1 << 8))
    }

    #[test]
    fn bad_configuration_is_fatal_and_has_its_file_and_line() {
        let found =
            failure("Error: Invalid expression\n\n  on a.tf line 2:\n   2: b =\n\nExpected more.");
        assert_eq!(found.message, "init failed: a.tf:2: Invalid expression. Expected more.");
        assert!(found.fatal);
    }

    #[test]
    fn a_network_error_may_pass_wherever_its_line_was_broken() {
        assert!(!failure("Error: Failed to query\n\nread: connection\nreset by peer").fatal);
    }

    #[test]
    fn the_users_own_names_never_make_an_error_pass() {
        for text in [
            "Error: Unsupported argument\n\nAn argument named \"throttling\" is not expected.",
            "Error: Invalid expression\n\n  on throttle.tf line 2:\n   2: unavailable =",
            "Error: Cycle: local.throttle, module.unavailable",
            "Error: Unreadable module directory\n\nlstat modules/throttle: no such file",
        ] {
            assert!(failure(text).fatal, "{text}");
        }
        for text in [
            "Error: Get \"https://example.com/a\": read: i/o timeout",
            "Error: reading \"a\": ThrottlingException: slow down",
            "Error: a stray \" and then: Service Unavailable.",
        ] {
            assert!(!failure(text).fatal, "{text}");
        }
    }

    #[test]
    fn a_failed_read_is_told_from_a_failed_condition_and_a_failed_resource() {
        for (summary, address, is_read) in [
            ("no matching VPC found", "module.a.data.aws_vpc.main", true),
            ("Resource postcondition failed", "data.aws_caller_identity.me", false),
            ("access denied", "aws_vpc.main", false),
            ("no valid credentials", "", false),
        ] {
            let diagnostic =
                serde_json::json!({"severity": "error", "summary": summary, "address": address});
            let mut report = TerraformReport::default();
            report.read(&serde_json::json!({"@message": "", "diagnostic": diagnostic}).to_string());
            assert_eq!(report.only_reads_failed(), is_read, "{summary}");
        }
    }

    #[test]
    fn an_end_with_no_cause_may_pass() {
        assert!(!failure("panic").fatal);
    }
}
