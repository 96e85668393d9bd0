//! What a field's text is used for, and so how it is rendered and what it must be.

use serde::Deserialize;
use serde_json::Value;
use url::{Host, Url};

/// The `x-role` of a field in a kind's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// Words for a process; a string is split before substitution.
    Command,
    /// Never a template.
    Script,
    /// A map of environment variables.
    Env,
    /// A map of HTTP headers.
    Headers,
    /// A path that stays in the workspace.
    Path,
    /// An http or https URL.
    Url,
    /// The same, where `http://` may be left out.
    ProbeUrl,
    /// `HOST:PORT`, or a URL that gives both.
    Address,
}

/// Messages quote nothing, since a value may come from a Secret.
type Verdict<T = ()> = Result<T, &'static str>;

impl Role {
    /// Checks a value that has no templates left, and brings it into its final form.
    pub(super) fn settle(self, value: &mut Value) -> Verdict {
        match (self, value) {
            (Self::Command, Value::Array(words)) => {
                if words.first().is_none_or(|program| program == "") {
                    return Err("the command is empty");
                }
                words.iter().filter_map(Value::as_str).try_for_each(refuse_nul)?;
            }
            (Self::Env | Self::Headers, Value::Object(map)) => {
                for (key, value) in map {
                    self.check_key(key)?;
                    let text = value.as_str().unwrap_or_default();
                    refuse_nul(text)?;
                    if self == Self::Headers && text.contains(|c: char| c.is_control() && c != '\t')
                    {
                        return Err(
                            "a header cannot hold a line break or control character; `| trim` removes a final one",
                        );
                    }
                }
            }
            (Self::Path, Value::String(path)) => check_workspace_path(path)?,
            (Self::Url | Self::ProbeUrl, Value::String(url)) => {
                if self == Self::ProbeUrl && !has_scheme(url) {
                    url.insert_str(0, "http://");
                }
                let web = |url: Url| matches!(url.scheme(), "http" | "https");
                let has_host =
                    url.split_once("://").is_some_and(|(_, rest)| !rest.starts_with('/'));
                if !(has_host && Url::parse(url).is_ok_and(web)) {
                    return Err("expected a URL such as https://HOST/PATH");
                }
            }
            (Self::Address, Value::String(address)) => {
                *address = host_and_port(address.trim())
                    .ok_or("expected HOST:PORT, with a port from 1 to 65535")?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn check_key(self, key: &str) -> Verdict {
        let in_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        match self {
            Self::Env if key.is_empty() || key.contains(['=', '\0']) => {
                Err("a variable's name cannot be empty, or hold `=` or a NUL")
            }
            Self::Headers if key.is_empty() || !key.chars().all(in_token) => {
                Err("not a valid name for a header")
            }
            _ => Ok(()),
        }
    }
}

/// Refuses a path that could name something outside the folder that it is joined to.
pub(crate) fn check_workspace_path(path: &str) -> Verdict {
    if path.is_empty() || path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err("expected a path inside the workspace: relative, and without `..`");
    }
    refuse_nul(path)
}

fn refuse_nul(text: &str) -> Verdict {
    if text.contains('\0') { Err("a process cannot be given a NUL character") } else { Ok(()) }
}

fn has_scheme(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']))
}

fn host_and_port(address: &str) -> Option<String> {
    let (host, port) = if has_scheme(address) {
        let url = Url::parse(address).ok()?;
        (Host::parse(url.host_str()?).ok()?, url.port_or_known_default()?)
    } else {
        let (host, port) = address.rsplit_once(':')?;
        (Host::parse(host).ok()?, port.parse().ok()?)
    };
    (port != 0).then(|| format!("{host}:{port}"))
}
