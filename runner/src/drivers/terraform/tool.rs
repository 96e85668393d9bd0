//! Running `tofu` or `terraform` in a module's folder.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::ExitStatus,
    time::Duration,
};

use tokio::time::sleep;
use windlass_spec::TerraformSpec;

use super::report::TerraformReport;
use crate::{
    attempt::{Context, DriverError, Workspace},
    process::{self, Variables},
    scratch::blocking,
};

/// In the order of preference.
pub const PROGRAMS: [&str; 2] = ["tofu", "terraform"];

/// Its output goes to files. A pipe would close with the runner, and end Terraform at its next
/// line with no state written.
const REDIRECT: &str = r#"out=$1 err=$2; shift 2; exec "$@" >>"$out" 2>>"$err""#;
const TAIL_INTERVAL: Duration = Duration::from_millis(50);

/// Variables that would move its files or its state, or change what its commands do and print.
const OVERRIDDEN: [&str; 4] = [
    "TF_DATA_DIR",
    "TF_WORKSPACE",
    "TF_CLI_ARGS",
    "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE",
];

pub struct Tool {
    program: String,
    pub workspace: Workspace,
    /// The root module.
    pub dir: PathBuf,
    pub variables: Variables,
}

/// How a command ended, and what it said.
pub struct Ended {
    pub status: ExitStatus,
    pub report: TerraformReport,
}

impl Tool {
    pub fn new(
        context: &Context,
        spec: &TerraformSpec,
        workspace: Workspace,
        dir: PathBuf,
    ) -> Result<Self, DriverError> {
        let mut variables = context.variables();
        variables.entry("CHECKPOINT_DISABLE".into()).or_insert("1".into());
        variables.extend((spec.env.iter()).map(|(name, value)| (name.into(), value.into())));
        variables.retain(|name, _| !OVERRIDDEN.iter().any(|it| name == it));
        variables.insert("TF_IN_AUTOMATION".into(), "1".into());
        let names = match &spec.binary {
            Some(name) => vec![name.as_str()],
            None => PROGRAMS.to_vec(),
        };
        let found = |name: &&&str| process::find_program(name, &variables, &dir).is_some();
        let program = names.iter().find(found).ok_or_else(|| {
            DriverError::fatal(format!(
                "`{}` is not on this runner's PATH; install it, or pick a runner with `runnerSelector`",
                names.join("` or `")
            ))
        })?;
        Ok(Self { program: (*program).to_owned(), workspace, dir, variables })
    }

    /// Writes a file that only this attempt reads, and gives `flag=PATH`.
    pub fn flag_file(
        &self,
        flag: &str,
        name: &str,
        content: &str,
    ) -> Result<OsString, DriverError> {
        let path = self.workspace.aside(name);
        fs::write(&path, content).map_err(unusable(&path))?;
        Ok(flag_path(flag, &path))
    }

    /// Runs a command that changes nothing, so that a stop is all there is to say of it.
    pub async fn run(
        &self,
        context: &mut Context,
        arguments: Vec<OsString>,
    ) -> Result<Ended, DriverError> {
        let ended = self.run_to(context, arguments, None).await?;
        context.stop.reason().map_or(Ok(ended), |_| Err(DriverError::Stopped))
    }

    /// Runs a command for what it prints, which stays out of the log.
    pub async fn capture(
        &self,
        context: &mut Context,
        words: &[&str],
    ) -> Result<Vec<u8>, DriverError> {
        let path = self.workspace.aside("captured");
        File::create(&path).map_err(unusable(&path))?;
        let ended = self.run_to(context, arguments(words), Some(&path)).await?;
        if context.stop.reason().is_some() {
            return Err(DriverError::Stopped);
        }
        let step = words.first().unwrap_or(&"");
        ended.report.require_success(step, ended.status)?;
        blocking(move || fs::read(&path).map_err(unusable(&path))).await
    }

    /// Runs a command to its end, also after a stop, and feeds the log and the progress.
    pub async fn run_to(
        &self,
        context: &mut Context,
        arguments: Vec<OsString>,
        stdout: Option<&Path>,
    ) -> Result<Ended, DriverError> {
        let path = self.workspace.aside("said");
        let file = File::create(&path).and_then(|_| File::open(&path));
        let mut tail = Tail {
            file: file.map_err(unusable(&path))?,
            unended: Vec::new(),
            report: TerraformReport::default(),
        };
        let mut words = self::arguments(&["-c", REDIRECT, "sh"]);
        words.extend([stdout.unwrap_or(&path).into(), path.as_path().into()]);
        words.push(self.program.as_str().into());
        words.extend(arguments);
        let process = context.spawn("/bin/sh", words, self.variables.clone(), &self.dir).await?;

        // In a task of its own, so that a log that is held up never holds up a stop.
        let (stop, grace) = (context.stop.clone(), context.grace_period());
        let mut life = tokio::spawn(async move {
            (process.supervise_alone(stop.requested(), stop.grace(grace))).await
        });
        let status = loop {
            tokio::select! {
                status = &mut life => break status.map_err(io::Error::other).flatten(),
                () = sleep(TAIL_INTERVAL) => tail.catch_up(context, false).await,
            }
        };
        tail.catch_up(context, true).await;
        let lost =
            |error| DriverError::unknown(format!("lost track of `{}`: {error}", self.program));
        Ok(Ended { status: status.map_err(lost)?, report: tail.report })
    }
}

struct Tail {
    file: File,
    unended: Vec<u8>,
    report: TerraformReport,
}

impl Tail {
    async fn catch_up(&mut self, context: &mut Context, last: bool) {
        // What cannot be read now is read at the next call.
        let _ = self.file.read_to_end(&mut self.unended);
        let whole = match last {
            true => self.unended.len(),
            false => memchr::memrchr(b'\n', &self.unended).map_or(0, |end| end + 1),
        };
        let (mut log, mut progress) = (String::new(), None);
        for line in String::from_utf8_lossy(&self.unended[..whole]).lines() {
            let told = self.report.hear(line);
            log.push_str(&told.log);
            log.push('\n');
            if told.is_progress {
                progress = Some(told.log);
            }
        }
        self.unended.drain(..whole);
        if let Some(progress) = progress {
            context.progress(&progress);
        }
        context.log.line(&log).await;
    }
}

pub fn arguments(words: &[&str]) -> Vec<OsString> {
    words.iter().map(Into::into).collect()
}

pub fn flag_path(flag: &str, path: &Path) -> OsString {
    let mut word = OsString::from(format!("{flag}="));
    word.push(path);
    word
}

pub fn unusable(path: &Path) -> impl Fn(io::Error) -> DriverError {
    move |error| DriverError::transient(format!("cannot use {}: {error}", path.display()))
}
