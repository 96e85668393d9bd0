//! `kind: Exec`.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use windlass_spec::{ExecSpec, JsonMap, Program};

use crate::{
    archive,
    attempt::{Applied, Context, Driver, DriverError, Failure, Log, Workspace, outputs, own_exit},
    process::{self, Sink},
};

pub struct Exec;

#[tonic::async_trait]
impl Driver for Exec {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let spec: ExecSpec = context.spec()?;
        run(context, &spec).await.map(Applied::Done)
    }
}

/// Runs the program, and gives its outputs.
pub(super) async fn run(context: &mut Context, spec: &ExecSpec) -> Result<JsonMap, DriverError> {
    let workspace = context.workspace().await?;
    let dir = working_directory(&workspace, spec.workdir.as_deref())?;
    let (program, arguments) = command_line(&spec.program, &workspace)?;
    let output = workspace.write_aside("output", "")?;

    let mut variables = context.variables();
    variables.extend(spec.env.iter().map(|(name, value)| (name.into(), value.into())));
    variables.insert("WINDLASS_OUTPUT".into(), output.clone().into());
    let process = context.spawn(program, arguments, variables, &dir).await?;

    let (stop, grace) = (&context.stop, context.grace_period());
    let sensitive = &context.assignment.sensitive_outputs;
    let mut sink = TaskOutput { log: &mut context.log, output: &output, sensitive };
    let exit = process.supervise(&mut sink, stop.requested(), stop.grace(grace)).await;
    sink.learn_sensitive_outputs();
    let written = outputs::read(&output);
    // The workspace goes in the background, but these values go before the result does.
    let _ = fs::remove_file(&output);

    let status = own_exit(exit)?;
    if status.success() {
        return written.and_then(|text| outputs::parse(&text)).map_err(DriverError::fatal);
    }
    let subject = match spec.program {
        Program::Command(_) => format!("`{program}`"),
        Program::Script(_) => "the script".into(),
    };
    Err(DriverError::Failed(Failure {
        message: format!("{subject} {}", process::describe(status)),
        fatal: status.code().is_some_and(|code| spec.fatal_exit_codes.contains(&code)),
        exit_code: status.code(),
        retry_after: None,
    }))
}

fn working_directory(workspace: &Workspace, workdir: Option<&str>) -> Result<PathBuf, DriverError> {
    let Some(workdir) = workdir else {
        return Ok(workspace.root());
    };
    let mut dir = workspace.root();
    dir.extend(&archive::inside(Path::new(workdir)).map_err(DriverError::fatal)?);
    if !dir.is_dir() {
        return Err(DriverError::fatal(format!(
            "the workdir `{workdir}` is not a folder of the workspace"
        )));
    }
    Ok(dir)
}

pub(super) fn command_line<'a>(
    program: &'a Program,
    workspace: &Workspace,
) -> Result<(&'a str, Vec<OsString>), DriverError> {
    match program {
        Program::Command(words) => {
            let (program, rest) =
                words.split_first().ok_or_else(|| DriverError::fatal("the command is empty"))?;
            Ok((program, rest.iter().map(Into::into).collect()))
        }
        Program::Script(text) => {
            // YAML gives a block Unix line ends, but JSON leaves them as they were saved.
            let path = workspace.write_aside("script", &text.replace("\r\n", "\n"))?;
            let (interpreter, option) = interpreter(text);
            Ok((interpreter, option.map(OsString::from).into_iter().chain([path.into()]).collect()))
        }
    }
}

/// Reads a `#!` line as Linux does: a program, and all the rest as one argument. The script is not
/// executed itself, so that it also runs from a `noexec` mount.
fn interpreter(script: &str) -> (&str, Option<&str>) {
    let Some(line) = script.lines().next().and_then(|line| line.strip_prefix("#!")) else {
        return ("/bin/sh", Some("-e"));
    };
    match line.trim().split_once([' ', '\t']) {
        Some((program, option)) => (program, Some(option.trim_start())),
        None => (line.trim(), None),
    }
}

/// Feeds the log, first looking for sensitive outputs that the task has written so far.
pub(super) struct TaskOutput<'a> {
    pub log: &'a mut Log,
    pub output: &'a Path,
    pub sensitive: &'a [String],
}

impl TaskOutput<'_> {
    pub(super) fn learn_sensitive_outputs(&mut self) {
        if self.sensitive.is_empty() {
            return;
        }
        for (name, value) in outputs::salvage(&outputs::read(self.output).unwrap_or_default()) {
            if self.sensitive.contains(&name) {
                self.log.masks.add_json(&value);
            }
        }
    }
}

impl Sink for TaskOutput<'_> {
    fn linger(&self) -> Duration {
        outputs::linger(self.sensitive)
    }

    async fn write(&mut self, bytes: &[u8]) {
        self.learn_sensitive_outputs();
        self.log.write(bytes).await;
    }
}
