//! How attempts and runs end.

use console::strip_ansi_codes;

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// No task has started.
    Pending,
    /// It makes progress.
    Running,
    /// It only waits.
    Waiting,
    /// It ended well.
    Succeeded,
    /// A task failed.
    Failed,
    /// Someone cancelled it.
    Cancelled,
    /// A change replaced it.
    Superseded,
}

/// What became of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttemptOutcome {
    /// It succeeded.
    Succeeded,
    /// It failed.
    Failed,
    /// It paused.
    Yielded,
    /// It was stopped on request.
    Cancelled,
    /// It was cut short.
    Interrupted,
    /// A person gave up on it.
    Abandoned,
}

/// Why a task or an attempt failed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Failure {
    /// The cause.
    pub message: String,
    /// Trying again would not help.
    pub fatal: bool,
    /// The process's exit code.
    pub exit_code: Option<i32>,
    /// The log's last lines.
    pub log_tail: Vec<String>,
}

impl Failure {
    pub(crate) fn fatal(message: impl Into<String>) -> Self {
        Self { message: message.into(), fatal: true, ..Self::default() }
    }

    /// The cause, with the last thing that the task said in words.
    pub(crate) fn summary(&self) -> String {
        let mut lines = self.log_tail.iter().rev().map(|line| strip_ansi_codes(line));
        match lines.find(|line| line.contains(char::is_alphanumeric)) {
            Some(line) => {
                format!("{} ({})", self.message, line.trim().chars().take(200).collect::<String>())
            }
            None => self.message.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_quotes_the_last_line_that_has_words_without_its_colours() {
        let summary = |lines: &[&str]| {
            let log_tail = lines.iter().map(ToString::to_string).collect();
            Failure { log_tail, ..Failure::fatal("failed") }.summary()
        };
        assert_eq!(summary(&["a", " \x1b[31mboom\x1b[0m", "}", "\x1b[0m", ""]), "failed (boom)");
        assert_eq!(summary(&["---"]), "failed");
    }
}
