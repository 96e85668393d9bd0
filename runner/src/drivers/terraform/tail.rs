//! Following what a running command prints, and answering the questions of a remote run.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use nix::{libc::O_NOFOLLOW, sys::stat, unistd::mkfifo};

use super::{changes::Changes, report::TerraformReport, tool::unusable};
use crate::attempt::{Context, DriverError, Workspace};

/// A remote run asks these whatever `-input` says.
const CONFIRM: [&str; 2] = [
    "Do you want to perform these actions in workspace",
    "Do you really want to destroy all resources in workspace",
];
const CANCEL: &str = "Do you want to cancel the remote operation?";
const OVERRIDE_POLICY: &str = "Do you want to override";

/// What is done with a command's output.
#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Logged,
    /// Its standard output goes to this file, and the rest to the log.
    Captured(&'a Path),
    /// A plan that may run remotely. Its text is kept from the log, as it may hold secrets.
    Held,
    /// An apply that may run remotely. If it shows a plan and asks, this decides.
    Confirmed(&'a (dyn Fn(&Changes) -> bool + Sync)),
}

pub struct Tail<'a> {
    mode: Mode<'a>,
    path: PathBuf,
    file: File,
    /// The command's standard input, if it may ask.
    answers: Option<(PathBuf, File)>,
    unended: Vec<u8>,
    /// Within a list of outputs, which would show those that only the task calls sensitive.
    in_outputs: bool,
    pub report: TerraformReport,
    pub held: String,
}

impl<'a> Tail<'a> {
    pub fn open(workspace: &Workspace, mode: Mode<'a>) -> Result<Self, DriverError> {
        let path = workspace.aside("printed");
        let file = workspace
            .reach()
            .create(&path)
            .and_then(|_| workspace.reach().open(&path))
            .map_err(unusable(&path))?;
        let mut answers = None;
        if matches!(mode, Mode::Held | Mode::Confirmed(_)) {
            let path = workspace.aside("answers");
            let pipe = open_pipe(&path).map_err(unusable(&path))?;
            answers = Some((path, pipe));
        }
        Ok(Self {
            mode,
            path,
            file,
            answers,
            unended: Vec::new(),
            in_outputs: false,
            report: TerraformReport::default(),
            held: String::new(),
        })
    }

    /// The command's standard input, output and error.
    pub fn streams(&self) -> [&Path; 3] {
        let input = self.answers.as_ref().map_or(Path::new("/dev/null"), |(path, _)| path);
        match self.mode {
            Mode::Captured(output) => [input, output, &self.path],
            _ => [input, &self.path, &self.path],
        }
    }

    pub async fn catch_up(&mut self, context: &mut Context, last: bool) {
        // What cannot be read now is read at the next call.
        let _ = self.file.read_to_end(&mut self.unended);
        let whole = match last {
            true => self.unended.len(),
            false => memchr::memrchr(b'\n', &self.unended).map_or(0, |end| end + 1),
        };
        let printed: Vec<_> = self.unended.drain(..whole).collect();
        let (mut log, mut progress) = (String::new(), None);
        for line in String::from_utf8_lossy(&printed).lines() {
            // A remote run's log has colours in spite of `-no-color`.
            let line = console::strip_ansi_codes(line);
            let mut shown = self.report.read(&line);
            // A new id may be a sensitive output, which is known only after the apply.
            if !context.assignment.sensitive_outputs.is_empty()
                && shown.text.contains(": Creation complete")
                && let Some(at) = shown.text.rfind(" [id=")
            {
                shown.text.truncate(at);
            }
            self.answer(&line, context.stop.reason().is_some());
            if self.lists_outputs(&line) {
                continue;
            }
            log.push_str(&shown.text);
            log.push('\n');
            if shown.is_progress {
                progress = Some(shown.text);
            }
        }
        if let Some(progress) = progress {
            context.progress(&progress);
        }
        match self.mode {
            Mode::Held => self.held += &log,
            _ => context.log.line(&log).await,
        }
    }

    fn answer(&mut self, line: &str, is_stopping: bool) {
        let Some((_, pipe)) = &mut self.answers else {
            return;
        };
        let agrees = if CONFIRM.iter().any(|question| line.starts_with(question)) {
            !is_stopping
                && matches!(self.mode, Mode::Confirmed(allows) if allows(&self.report.changes))
        } else if line.starts_with(CANCEL) {
            is_stopping
        } else if line.starts_with(OVERRIDE_POLICY) {
            false
        } else {
            return;
        };
        // With no answer the command waits, and the task times out.
        let _ = pipe.write_all(if agrees { b"yes\n" } else { b"no\n" });
    }

    fn lists_outputs(&mut self, line: &str) -> bool {
        if matches!(line, "Changes to Outputs:" | "Outputs:") {
            self.in_outputs = matches!(self.mode, Mode::Confirmed(_));
        } else if ["Do you ", "Error: ", "╷", "Apply complete!"]
            .iter()
            .any(|it| line.starts_with(it))
        {
            self.in_outputs = false;
        }
        self.in_outputs
    }
}

/// Opened for reading too, so that opening it waits for nobody.
fn open_pipe(path: &Path) -> io::Result<File> {
    if !fs::exists(path)? {
        mkfifo(path, stat::Mode::S_IRUSR | stat::Mode::S_IWUSR)?;
    }
    OpenOptions::new().read(true).write(true).custom_flags(O_NOFOLLOW).open(path)
}
