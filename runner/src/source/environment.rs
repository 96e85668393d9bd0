//! What git is told through its environment: no prompts, and credentials in neither argv nor any
//! file of settings.

use std::{
    ffi::{OsStr, OsString},
    fs::OpenOptions,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{self, Path},
};

use reqwest::Url;

use super::{Remote, SourceError};
use crate::{process::Variables, ssh};

/// Answers git's question from the environment, which only the runner's user can read.
const CREDENTIAL_COMMAND: &str = r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$WINDLASS_GIT_USERNAME" "$WINDLASS_GIT_PASSWORD"; }; f"#;
/// Variables that a runner inherits from a git hook or a CI job, and that point into another
/// repository or leave content out.
const FOREIGN: [&str; 9] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_QUARANTINE_PATH",
    "GIT_ATTR_SOURCE",
    "GIT_LFS_SKIP_SMUDGE",
    "GIT_LFS_SKIP_DOWNLOAD_ERRORS",
];
const SETTINGS: [(&str, &str); 14] = [
    // A commit gives the same files on every runner.
    ("core.autocrlf", "false"),
    ("core.eol", "lf"),
    ("core.symlinks", "true"),
    ("core.sparseCheckout", "false"),
    ("core.splitIndex", "false"),
    ("core.fsmonitor", ""),
    ("core.hooksPath", "/dev/null"),
    ("gc.autoDetach", "false"),
    // A pack grows on the disk as it arrives, which tells a slow host from a silent one.
    ("fetch.unpackLimit", "1"),
    // LFS content is downloaded in a step of its own.
    ("filter.lfs.process", ""),
    ("filter.lfs.smudge", ""),
    ("filter.lfs.clean", ""),
    ("filter.lfs.required", "false"),
    ("lfs.skipDownloadErrors", "false"),
];

/// The variables of the git commands for one remote, which they know as `origin`.
pub struct Environment(pub Variables);

impl Environment {
    /// Files of keys go into the private `folder`.
    pub fn new(base: &Variables, remote: &Remote, folder: &Path) -> Result<Self, SourceError> {
        let mut this = Self(base.clone());
        this.0.retain(|name, _| !FOREIGN.iter().any(|foreign| name == foreign));
        this.set("GIT_TERMINAL_PROMPT", "0");
        this.set("GIT_ASKPASS", "");
        this.set("SSH_ASKPASS_REQUIRE", "never");
        this.set("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
        this.set("LC_ALL", "C");
        for (key, value) in SETTINGS {
            this.configure(key, value);
        }
        // A relative path starts where the runner does, and a checkout runs elsewhere.
        let local = path::absolute(&remote.url).ok().filter(|path| path.exists());
        let local = local.filter(|_| super::remote::Host::of(&remote.url).is_none());
        this.configure("remote.origin.url", local.unwrap_or_else(|| (&remote.url).into()));
        this.use_password(remote)?;
        for (key, name) in [
            ("ca", "GIT_SSL_CAINFO"),
            ("sshKey", "WINDLASS_GIT_KEY"),
            ("knownHosts", "WINDLASS_GIT_HOSTS"),
        ] {
            if let Some(text) = remote.credentials.get(key) {
                let path = folder.join(name);
                let mut file =
                    OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
                file.write_all(ssh::file_text(text).as_bytes())?;
                this.set(name, path);
            }
        }
        Ok(this)
    }

    /// Makes git ask for the password, and only for the remote's own host.
    fn use_password(&mut self, Remote { url, credentials }: &Remote) -> Result<(), SourceError> {
        let password = credentials.get("password").or(credentials.get("token"));
        let origin = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let (Some(password), Some(origin)) = (password, origin) else {
            return Ok(());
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
        // The empty value drops the machine's own helpers, which would store the password.
        self.configure("credential.helper", "");
        let scoped = format!("credential.{}.helper", origin.origin().ascii_serialization());
        self.configure(&scoped, CREDENTIAL_COMMAND);
        Ok(())
    }

    /// Adds the Secret's key and hosts to the ssh command that git would choose. `configured` is
    /// the value of `core.sshCommand`.
    pub fn use_ssh(&mut self, remote: &Remote, configured: Option<&str>) {
        let mut options = String::new();
        if remote.credentials.contains_key("sshKey") {
            options += r#" -o IdentitiesOnly=yes -o IdentityAgent=none -i "$WINDLASS_GIT_KEY""#;
        }
        if remote.credentials.contains_key("knownHosts") {
            options +=
                r#" -o StrictHostKeyChecking=yes -o "UserKnownHostsFile=\"$WINDLASS_GIT_HOSTS\"""#;
        }
        if !options.is_empty() {
            // A connection that is open already was made with other credentials.
            options += " -o ControlPath=none";
        }
        let command = match self.get("GIT_SSH_COMMAND").or(configured) {
            Some(command) => command.trim(),
            None if self.get("GIT_SSH").is_none() => "ssh",
            None if options.is_empty() => return,
            None => r#""$GIT_SSH""#,
        };
        let (program, rest) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        // Of two values for one option, ssh takes the first.
        let command = match program == "ssh" || program.ends_with("/ssh") {
            true => format!("{program} -o BatchMode=yes{options} {rest}"),
            false => format!("{command}{options}"),
        };
        self.set("GIT_SSH_COMMAND", command.trim_end());
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    /// Adds a setting after those that the runner's own variables give.
    fn configure(&mut self, key: &str, value: impl Into<OsString>) {
        let index: u16 = self.get("GIT_CONFIG_COUNT").and_then(|it| it.parse().ok()).unwrap_or(0);
        self.set(&format!("GIT_CONFIG_KEY_{index}"), key);
        self.set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        self.set("GIT_CONFIG_COUNT", (u32::from(index) + 1).to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ssh(variable: Option<&str>, configured: Option<&str>, keys: &[&str]) -> Option<String> {
        let credentials = keys.iter().map(|key| (key.to_string(), String::new())).collect();
        let variables = variable.map(|name| (name.into(), "from-variable".into()));
        let mut environment = Environment(variables.into_iter().collect());
        environment.use_ssh(&Remote { url: String::new(), credentials }, configured);
        environment.get("GIT_SSH_COMMAND").map(String::from)
    }

    #[test]
    fn the_ssh_command_is_chosen_as_git_chooses_it() {
        assert_eq!(ssh(None, None, &[]).unwrap(), "ssh -o BatchMode=yes");
        assert_eq!(ssh(Some("GIT_SSH"), None, &[]), None);
        assert_eq!(ssh(Some("GIT_SSH"), Some("own -x"), &[]).unwrap(), "own -x");
        assert_eq!(ssh(Some("GIT_SSH_COMMAND"), Some("own"), &[]).unwrap(), "from-variable");
    }

    #[test]
    fn a_secrets_hosts_win_over_the_options_of_the_configured_command() {
        let command = ssh(None, Some("ssh -o StrictHostKeyChecking=no"), &["knownHosts"]).unwrap();
        let place = |option| command.find(option).unwrap();
        assert!(place("StrictHostKeyChecking=yes") < place("StrictHostKeyChecking=no"));
    }
}
