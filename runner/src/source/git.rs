//! Running `git` for one request: no prompts, and credentials in neither argv nor any config.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::OpenOptions,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use reqwest::Url;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::SourceError;
use crate::{
    process::{self, Captured, Exit, Launch, Process, Variables},
    scratch::Folder,
    services::Services,
    ssh,
};

/// Answers git's question from the environment, which only the runner's user can read.
const CREDENTIAL_COMMAND: &str = r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$WINDLASS_GIT_USERNAME" "$WINDLASS_GIT_PASSWORD"; }; f"#;
/// Variables that a runner started from a git hook inherits, and that point into another repository.
const FOREIGN: [&str; 6] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_QUARANTINE_PATH",
];

pub struct Git<'a> {
    services: &'a Services,
    variables: Variables,
    /// Holds the request's key files and its export.
    pub folder: Folder,
    /// Where a relative `url` starts from.
    dir: PathBuf,
    stop: &'a CancellationToken,
    deadline: Instant,
}

impl<'a> Git<'a> {
    pub fn new(
        services: &'a Services,
        url: &str,
        credentials: &BTreeMap<String, String>,
        stop: &'a CancellationToken,
        deadline: Instant,
    ) -> Result<Self, SourceError> {
        let folder = services.scratch.folder()?;
        let dir = std::env::current_dir().unwrap_or_else(|_| folder.path().to_owned());
        let mut variables = services.variables.clone();
        variables.retain(|name, _| !FOREIGN.iter().any(|foreign| name == foreign));
        let mut git = Self { services, variables, folder, dir, stop, deadline };
        git.set("GIT_TERMINAL_PROMPT", "0");
        git.set("GIT_ASKPASS", "");
        git.set("SSH_ASKPASS_REQUIRE", "never");
        git.set("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
        git.set("LC_ALL", "C");

        let fixed = [
            ("core.autocrlf", "false"),
            ("core.hooksPath", "/dev/null"),
            ("gc.autoDetach", "false"),
            ("maintenance.autoDetach", "false"),
        ];
        let mut settings = fixed.map(|(key, value)| (key.to_owned(), value)).to_vec();
        settings.extend(git.use_password(url, credentials)?);
        git.set("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.into_iter().enumerate() {
            git.set(&format!("GIT_CONFIG_KEY_{index}"), key);
            git.set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.use_ssh(credentials)?;
        if let Some(ca) = credentials.get("ca") {
            git.set_file("GIT_SSL_CAINFO", ca)?;
        }
        Ok(git)
    }

    /// Returns the settings that make git ask for the password, and only for the host of `url`.
    fn use_password(
        &mut self,
        url: &str,
        credentials: &BTreeMap<String, String>,
    ) -> Result<Vec<(String, &'static str)>, SourceError> {
        let password = credentials.get("password").or(credentials.get("token"));
        let origin = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let (Some(password), Some(origin)) = (password, origin) else {
            return Ok(Vec::new());
        };
        let username = credentials.get("username").map_or("x-access-token", String::as_str);
        for (name, value) in
            [("WINDLASS_GIT_USERNAME", username), ("WINDLASS_GIT_PASSWORD", password)]
        {
            let value = value.trim_end_matches(['\r', '\n']);
            if value.contains(['\r', '\n', '\0']) {
                return Err(SourceError::Credentials);
            }
            self.set(name, value);
        }
        let scoped = format!("credential.{}.helper", origin.origin().ascii_serialization());
        // The empty value drops the machine's own helpers, which would store the password.
        Ok(vec![("credential.helper".into(), ""), (scoped, CREDENTIAL_COMMAND)])
    }

    fn use_ssh(&mut self, credentials: &BTreeMap<String, String>) -> Result<(), SourceError> {
        let mut options = String::new();
        if let Some(key) = credentials.get("sshKey") {
            self.set_file("WINDLASS_GIT_KEY", key)?;
            options += r#" -o IdentitiesOnly=yes -o IdentityAgent=none -i "$WINDLASS_GIT_KEY""#;
        }
        if let Some(hosts) = credentials.get("knownHosts") {
            self.set_file("WINDLASS_GIT_HOSTS", hosts)?;
            options +=
                r#" -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\"$WINDLASS_GIT_HOSTS\"""#;
        }
        if !options.is_empty() || !self.variables.contains_key(&OsString::from("GIT_SSH_COMMAND")) {
            self.set("GIT_SSH_COMMAND", format!("ssh -o BatchMode=yes{options}"));
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    /// Points the variable `name` at a private file that holds `text`.
    fn set_file(&mut self, name: &str, text: &str) -> Result<(), SourceError> {
        let path = self.folder.path().join(name);
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
        file.write_all(ssh::file_text(text).as_bytes())?;
        self.set(name, path);
        Ok(())
    }

    /// Runs a git command on the bare repository `repository`, and returns what it printed.
    pub async fn run(&self, repository: &Path, words: &[&str]) -> Result<String, SourceError> {
        let mut variables = self.variables.clone();
        variables.insert("GIT_DIR".into(), repository.into());
        let launch = Launch {
            program: "git",
            arguments: words.iter().map(Into::into).collect(),
            variables,
            dir: &self.dir,
            runner: &self.services.runner,
            marker: &process::job_marker(),
        };
        let process = Process::spawn(launch).await?;
        let mut output = Captured::default();
        let end = async {
            self.stop.run_until_cancelled(sleep_until(self.deadline)).await;
        };
        match process.supervise(&mut output, end, async {}).await? {
            Exit::Own(status) if status.success() => Ok(output.text()),
            Exit::Own(_) => Err(SourceError::Git(output.text())),
            Exit::Stopped => Err(SourceError::TimedOut),
        }
    }

    /// The object that `revision` names in `repository`, if there is one.
    pub async fn object(
        &self,
        repository: &Path,
        revision: &str,
    ) -> Result<Option<String>, SourceError> {
        match self
            .run(repository, &["rev-parse", "--quiet", "--verify", "--end-of-options", revision])
            .await
        {
            Ok(output) => Ok(output.lines().next_back().map(String::from)),
            Err(SourceError::Git(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
