//! Running `tofu` or `terraform` in a module's folder.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::ExitStatus,
    time::Duration,
};

use serde_json::Value;
use tokio::time::sleep;
use windlass_proto::v1::Verb;
use windlass_spec::TerraformSpec;

use super::{
    backend::ServedState,
    environment::{self, ExtraArguments},
    home, plan,
    program::{Fit, Release, Writer},
    report::TerraformReport,
    rescue,
    secret_attributes::SecretAttributes,
    stable_path::StablePath,
    tail::{Mode, Tail},
};
use crate::{
    attempt::{Context, DriverError, Workspace},
    known_answers::Question,
    process::{self, Variables},
    scratch::blocking,
    secrets::sops,
};

/// Its output goes to files. A pipe would close with the runner, and end Terraform at its next
/// line with no state written.
const REDIRECT: &str = r#"in=$1 out=$2 err=$3; shift 3; exec "$@" <"$in" >>"$out" 2>>"$err""#;
const TAIL_INTERVAL: Duration = Duration::from_millis(50);

/// Variables that only say where Terraform keeps its own files, which is the runner's choice.
const OVERRIDDEN: [&str; 2] = ["TF_DATA_DIR", "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"];

pub struct Tool {
    program: String,
    pub release: Release,
    pub workspace: Workspace,
    /// The root module.
    pub dir: PathBuf,
    stable_path: Option<StablePath>,
    pub variables: Variables,
    pub extra: ExtraArguments,
    /// The backend's workspace, unless it is the default one.
    pub backend_workspace: Option<String>,
    /// The task's `varFiles` and `vars`, as files relative to `dir`. The later one wins.
    pub var_files: Vec<PathBuf>,
    pub secret_attributes: SecretAttributes,
    /// See [`super::checkpoint::Checkpoint::origins_with`].
    pub earlier_origins: Vec<String>,
    /// Set if the scheduler keeps the state.
    pub served: Option<ServedState>,
}

/// How a command ended, and what it said.
pub struct Ended {
    pub status: ExitStatus,
    pub report: TerraformReport,
    /// What [`Mode::Held`] has kept from the log.
    pub held: String,
}

impl Tool {
    /// With the task's `binary`, or else the program that suits the state's `writer`.
    pub async fn new(
        context: &mut Context,
        spec: &TerraformSpec,
        (workspace, dir): (Workspace, PathBuf),
        writer: &Writer,
    ) -> Result<Self, DriverError> {
        let mut variables = context.variables();
        variables.entry("CHECKPOINT_DISABLE".into()).or_insert("1".into());
        variables.extend((spec.env.iter()).map(|(name, value)| (name.into(), value.into())));
        variables.retain(|name, _| !OVERRIDDEN.iter().any(|it| name == it));
        variables.insert("TF_IN_AUTOMATION".into(), "1".into());
        let stable_path = StablePath::claim(context, &workspace).await?;
        home::lay_out(&workspace, stable_path.as_ref(), &spec.home_files, &mut variables)?;
        let mut var_files: Vec<_> = spec.var_files.iter().map(PathBuf::from).collect();
        if context.intent() == Verb::Apply {
            let names = fs::read_dir(&dir).into_iter().flatten().flatten().map(|it| it.file_name());
            let automatic = names.filter(|name| {
                name == "terraform.tfvars.json"
                    || name.as_encoded_bytes().ends_with(b".auto.tfvars.json")
            });
            for file in var_files.iter().cloned().chain(automatic.map(PathBuf::from)) {
                sops::refuse_encrypted(workspace.reach(), &dir.join(&file), &file)?;
            }
        }
        if !spec.vars.is_empty() && spec.vars_file.is_none() {
            let vars = Value::Object(spec.vars.clone()).to_string();
            var_files.push(workspace.write_aside("vars.tfvars.json", &vars)?);
        }
        let mut tool = Self {
            program: String::new(),
            release: Release::default(),
            extra: ExtraArguments::take(&mut variables, spec)?,
            backend_workspace: environment::take_workspace(&mut variables, spec)?,
            stable_path,
            workspace,
            dir,
            variables,
            var_files,
            secret_attributes: SecretAttributes::default(),
            earlier_origins: Vec::new(),
            served: None,
        };
        context.visible.extend(tool.stable_path.as_ref().map(StablePath::link));
        match &spec.binary {
            Some(name) => tool.choose(context, &[name], &Writer::default()).await?,
            None => tool.choose(context, &writer.candidates(), writer).await?,
        }
        Ok(tool)
    }

    async fn choose(
        &mut self,
        context: &mut Context,
        names: &[&str],
        writer: &Writer,
    ) -> Result<(), DriverError> {
        let mut possible = None;
        for name in names {
            if process::find_program(name, &self.variables, &self.dir).is_none() {
                continue;
            }
            self.program = (*name).to_owned();
            let (services, question) =
                (context.services.clone(), Question::version(name, &self.variables, &self.dir));
            let asking = async {
                let printed = self.capture(context, "version", &[]).await;
                printed.map(|it| String::from_utf8_lossy(&it).into_owned())
            };
            self.release = Release::parse(&services.known_answers.get(question, asking).await?);
            match writer.fit(&self.release) {
                Fit::Exact => return Ok(()),
                Fit::Possible if possible.is_none() => {
                    possible = Some((self.program.clone(), self.release.clone()));
                }
                Fit::Possible | Fit::Wrong => {}
            }
        }
        (self.program, self.release) = possible.ok_or_else(|| match writer.product {
            // The next attempt may reach another runner.
            Some(product) => DriverError::transient(format!(
                "the state was written by {product}, and this runner has no `{}`. Install it, pick \
                 a runner with `runnerSelector`, or set `binary` to change programs",
                product.program()
            )),
            None => DriverError::fatal(format!(
                "`{}` is not on this runner's PATH; install it, or pick a runner with `runnerSelector`",
                names.join("` or `")
            )),
        })?;
        Ok(())
    }

    /// Runs a command that changes nothing, so that a stop is all there is to say of it.
    pub async fn run(
        &self,
        context: &mut Context,
        command: &str,
        arguments: Vec<OsString>,
        mode: Mode<'_>,
    ) -> Result<Ended, DriverError> {
        let ended = self.run_to_end(context, command, arguments, mode).await?;
        context.stop.reason().map_or(Ok(ended), |_| Err(DriverError::Stopped))
    }

    /// Runs a command for what it prints, which stays out of the log.
    pub async fn capture(
        &self,
        context: &mut Context,
        command: &str,
        words: &[&str],
    ) -> Result<Vec<u8>, DriverError> {
        let path = self.workspace.aside("captured");
        self.workspace.reach().create(&path).map_err(unusable(&path))?;
        let ended = self.run(context, command, arguments(words), Mode::Captured(&path)).await?;
        ended.report.require_success(command, ended.status)?;
        let workspace = self.workspace.clone();
        blocking(move || workspace.reach().read(&path).map_err(unusable(&path))).await
    }

    /// Runs a command to its end, also after a stop, and feeds the log and the progress. The command
    /// gets the task's variables if it takes them.
    pub async fn run_to_end(
        &self,
        context: &mut Context,
        command: &str,
        arguments: Vec<OsString>,
        mode: Mode<'_>,
    ) -> Result<Ended, DriverError> {
        let mut tail = Tail::open(&self.workspace, mode)?;
        let mut words = self::arguments(&["-c", REDIRECT, "sh"]);
        words.extend(tail.streams().map(Into::into));
        words.push(self.program.as_str().into());
        words.extend(command.split(' ').map(Into::into));
        // An apply with no saved plan makes its own.
        let plans = command == "apply" && !arguments.contains(&plan::file(self).into());
        let takes_variables = plans || self.release.takes_variables(command);
        let var_files = self.var_files.iter().filter(|_| takes_variables);
        words.extend(var_files.map(|path| flag_path("-var-file", path)));
        words.extend(arguments);
        let mut variables = self.variables.clone();
        variables.extend(self.extra.variable(command, takes_variables));
        let dir = self.stable_path.as_ref().and_then(|it| it.to(&self.dir));
        let dir = dir.as_ref().unwrap_or(&self.dir);
        let process = context.spawn("/bin/sh", words, variables, dir).await?;

        // In a task of its own, so that a log that is held up never holds up a stop.
        let (stop, grace) = (context.stop.clone(), context.grace_period());
        let folder = self.workspace.scratch_folder();
        let mut life = tokio::spawn(async move {
            let requested = async {
                stop.requested().await;
                rescue::note_stop(&folder);
            };
            (process.supervise_alone(requested, stop.grace(grace))).await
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
        Ok(Ended { status: status.map_err(lost)?, report: tail.report, held: tail.held })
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
