//! What a process left, and assertions on it.

use std::fmt;

use serde_json::Value;

/// What a process left.
#[derive(Clone)]
pub struct Output {
    /// Its command line.
    pub command: String,
    /// Its exit code; none if a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code}, got {:?}\n{self}", self.code);
        self
    }

    /// Asserts exit code 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts exit code 1: the work failed.
    #[track_caller]
    pub fn fails(self) -> Self {
        self.exits(1)
    }

    /// Asserts exit code 2: bad input or a refusal.
    #[track_caller]
    pub fn is_refused(self) -> Self {
        self.exits(2)
    }

    /// Asserts that standard output or standard error holds `part`.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert!(self.holds(part), "expected `{part}` in\n{self}");
        self
    }

    /// Asserts that neither holds `part`.
    #[track_caller]
    pub fn never_says(self, part: &str) -> Self {
        assert!(!self.holds(part), "did not expect `{part}` in\n{self}");
        self
    }

    fn holds(&self, part: &str) -> bool {
        self.stdout.contains(part) || self.stderr.contains(part)
    }

    /// The lines of standard output.
    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().collect()
    }

    /// Standard output, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON: {error}\n{self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 60;
        writeln!(f, "$ {:.300}", self.command)?;
        for (stream, text) in [("out", &self.stdout), ("err", &self.stderr)] {
            for line in text.lines().skip(text.lines().count().saturating_sub(SHOWN)) {
                writeln!(f, "  {stream}| {line:.400}")?;
            }
        }
        Ok(())
    }
}
