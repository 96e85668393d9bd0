//! The file in which tasks record themselves.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::waiting::{PATIENCE, poll};

/// Lines that tasks append, with `record WORDS` or `echo WORDS >> "$TRACE"`.
#[derive(Clone)]
pub struct Trace(pub(crate) PathBuf);

impl Trace {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The lines so far, in order.
    pub fn lines(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.0).expect("the trace is readable");
        text.lines().map(str::to_owned).collect()
    }

    /// How often `line` was recorded.
    pub fn count(&self, line: &str) -> usize {
        self.lines().iter().filter(|it| *it == line).count()
    }

    /// The lines so far, leaving the trace empty. No task may be running.
    pub fn take(&self) -> Vec<String> {
        let lines = self.lines();
        fs::write(&self.0, "").expect("the trace is writable");
        lines
    }

    /// Waits until `line` is recorded.
    #[track_caller]
    pub fn wait_for(&self, line: &str) {
        self.wait_for_count(line, 1);
    }

    /// Waits until `line` is recorded at least `times` times.
    #[track_caller]
    pub fn wait_for_count(&self, line: &str, times: usize) {
        let found = poll(PATIENCE, || (self.count(line) >= times).then_some(()));
        assert!(found.is_some(), "`{line}` was not recorded {times} times: {:?}", self.lines());
    }
}
