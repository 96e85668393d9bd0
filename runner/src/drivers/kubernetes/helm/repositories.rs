//! Helm's settings for the repositories and registries of one attempt. Credentials reach Helm in
//! files of the attempt's own, and the runner's settings stay as they are.

use std::{ffi::OsStr, fs};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use windlass_spec::{ChartRepository, kubernetes_yaml};

use super::{
    task::Task,
    tool::{self, Tool},
};
use crate::attempt::{Context, DriverError, Workspace};
use crate::process::Reach;

const OCI: &str = "oci://";
/// Where Go looks for authorities on Linux, unless `SSL_CERT_DIR` names other folders.
const SYSTEM_AUTHORITIES: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

pub struct Repositories {
    tool: Tool,
    /// As in Helm's `repositories.yaml`.
    entries: Vec<Value>,
    plain_http: bool,
}

impl Repositories {
    /// Fetches the indexes for `references`: URLs, or names as a chart's dependencies give them.
    pub async fn prepare(
        task: &mut Task<'_>,
        tool: &Tool,
        references: &[String],
    ) -> Result<Self, DriverError> {
        let (context, declared) = (&mut *task.context, &task.spec.repositories);
        declared.iter().try_for_each(check).map_err(DriverError::fatal)?;
        let (registries, repositories): (Vec<_>, Vec<_>) =
            declared.iter().partition(|it| it.url.starts_with(OCI));
        let workspace = context.workspace().await?;
        let settings = tool.run(context, &["env"], &[]).await?;

        let mut known = Vec::new();
        for (index, repository) in repositories.iter().enumerate() {
            known.push(entry(&workspace, index, repository)?);
        }
        let own = runners_file(&settings, "HELM_REPOSITORY_CONFIG");
        known.extend(own["repositories"].as_array().cloned().unwrap_or_default());
        let entries = choose(&known, references).map_err(DriverError::fatal)?;

        let mut tool = tool.clone();
        let file = json!({"repositories": entries}).to_string();
        let file = workspace.write_aside("repositories.yaml", &file)?;
        tool.variables.insert("HELM_REPOSITORY_CONFIG".into(), file.into());
        tool.variables.insert("HELM_REPOSITORY_CACHE".into(), workspace.aside("indexes").into());
        if registries.iter().any(|it| it.username.is_some()) {
            let logins = with_logins(runners_file(&settings, "HELM_REGISTRY_CONFIG"), &registries);
            let file = workspace.write_aside("registries.json", &logins.to_string())?;
            tool.variables.insert("HELM_REGISTRY_CONFIG".into(), file.into());
        }
        trust(&mut tool, &workspace, &registries)?;

        let plain_http = registries.iter().any(|registry| {
            registry.plain_http && references.iter().any(|it| host(it) == host(&registry.url))
        });
        let this = Self { tool, entries, plain_http };
        this.fetch_indexes(context).await?;
        Ok(this)
    }

    /// What Helm calls the repository of the first reference that has one.
    pub fn first_name(&self) -> Option<&str> {
        self.entries.first()?["name"].as_str()
    }

    /// Runs a command that downloads charts.
    pub async fn run(
        &self,
        context: &mut Context,
        command: &[impl AsRef<str> + Sync],
        operand: &str,
    ) -> Result<(), DriverError> {
        let mut command: Vec<_> = command.iter().map(AsRef::as_ref).collect();
        command.extend(self.plain_http.then_some("--plain-http"));
        self.tool.run(context, &command, &[operand]).await.map(drop)
    }

    async fn fetch_indexes(&self, context: &mut Context) -> Result<(), DriverError> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let command = ["repo", "update"];
        let ended = self.tool.run_quietly(context, &command, &[]).await?;
        // Only the output has the cause, on the next line, and Helm 3 succeeds all the same.
        let mut lines = ended.output.lines().skip_while(|it| !it.starts_with("...Unable to get"));
        if let Some(cause) = lines.nth(1) {
            let message = format!("cannot fetch a repository's index: {}", cause.trim());
            return Err(tool::failure(message, None));
        }
        tool::conclude(context, &command, ended).await.map(drop)
    }
}

/// The errors quote no value, since each may come from a Secret.
fn check(repository: &ChartRepository) -> Result<(), &'static str> {
    let ChartRepository { url, name, username, password, ca, .. } = repository;
    if !url.contains("://") {
        Err("`repositories`: a `url` starts with `https://`, `http://` or `oci://`")
    } else if name.as_ref().is_some_and(|it| it.is_empty() || it.contains('/')) {
        Err("`repositories`: a `name` is a word without `/`")
    } else if username.is_some() != password.is_some() {
        Err("`repositories`: give both `username` and `password`, or neither")
    } else if ca.as_ref().is_some_and(|it| !it.contains("-----BEGIN CERTIFICATE-----")) {
        Err("`repositories`: `ca` is the PEM text of a certificate, not its path")
    } else {
        Ok(())
    }
}

fn entry(
    workspace: &Workspace,
    index: usize,
    repository: &ChartRepository,
) -> Result<Value, DriverError> {
    let ca = repository.ca.as_ref().map(|it| workspace.write_aside(&format!("ca-{index}.pem"), it));
    Ok(json!({
        "name": repository.name.clone().unwrap_or_else(|| format!("declared-{index}")),
        "url": repository.url,
        "username": repository.username,
        "password": repository.password,
        "caFile": ca.transpose()?.map(|path| path.display().to_string()),
        "pass_credentials_all": repository.pass_credentials,
    }))
}

/// The entries that `references` need. Helm would fail for want of the index of any other.
fn choose(known: &[Value], references: &[String]) -> Result<Vec<Value>, String> {
    let mut entries: Vec<Value> = Vec::new();
    for reference in references {
        let bare = reference.trim_end_matches('/');
        let url = |entry: &Value| Some(entry["url"].as_str()?.trim_end_matches('/').to_owned());
        let entry = if let Some(name) = bare.strip_prefix('@').or(bare.strip_prefix("alias:")) {
            let named = known.iter().find(|it| it["name"] == name).cloned();
            Some(named.ok_or_else(|| {
                format!(
                    "`{name}` is no folder of the source, and no repository: give one of \
                     `repositories` that `name`"
                )
            })?)
        } else if !bare.contains("://") || bare.starts_with(OCI) || bare.starts_with("file://") {
            None
        } else if bare.split('?').next().is_some_and(|it| it.ends_with(".tgz")) {
            let holds = |it: &&Value| url(it).is_some_and(|it| bare.starts_with(&format!("{it}/")));
            known.iter().find(holds).cloned()
        } else {
            let found = known.iter().chain(&entries).find(|it| url(it).as_deref() == Some(bare));
            let name = format!("undeclared-{}", entries.len());
            Some(found.cloned().unwrap_or_else(|| json!({"name": name, "url": reference})))
        };
        if let Some(entry) = entry.filter(|new| entries.iter().all(|it| it["name"] != new["name"]))
        {
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// The content of the file that the output of `helm env` has as `variable`, or null.
fn runners_file(settings: &str, variable: &str) -> Value {
    let path = settings.lines().find_map(|line| line.strip_prefix(variable)?.strip_prefix('='));
    let text = path.and_then(|path| Reach::MACHINE.read_text(path.trim_matches('"').as_ref()).ok());
    let read = |text: String| serde_json::from_str(&text).or_else(|_| kubernetes_yaml(&text)).ok();
    text.and_then(read).unwrap_or_default()
}

/// The runner's logins to registries, under those of the task. A credential helper would come
/// before them.
fn with_logins(own: Value, registries: &[&ChartRepository]) -> Value {
    let map = |field: &str| own[field].as_object().cloned().unwrap_or_default();
    let (mut logins, mut helpers) = (map("auths"), map("credHelpers"));
    for ChartRepository { url, username, password, .. } in registries {
        if let (Some(username), Some(password)) = (username, password) {
            let login = BASE64_STANDARD.encode(format!("{username}:{password}"));
            let server = match host(url) {
                "docker.io" | "registry-1.docker.io" => "https://index.docker.io/v1/",
                other => other,
            };
            logins.insert(server.into(), json!({"auth": login}));
            helpers.remove(server);
        }
    }
    json!({"auths": logins, "credHelpers": helpers})
}

/// Adds the registries' authorities to the system's. Helm's own flag would replace those, and one
/// command may fetch from both private and public registries.
fn trust(
    tool: &mut Tool,
    workspace: &Workspace,
    registries: &[&ChartRepository],
) -> Result<(), DriverError> {
    let authorities: Vec<_> = registries.iter().filter_map(|it| it.ca.as_deref()).collect();
    if authorities.is_empty() {
        return Ok(());
    }
    let folder = workspace.aside("authorities");
    fs::create_dir_all(&folder)
        .map_err(|error| DriverError::transient(format!("cannot store `ca`: {error}")))?;
    workspace.write_aside("authorities/registries.pem", &authorities.join("\n"))?;
    let given = tool.variables.get(OsStr::new("SSL_CERT_DIR"));
    let others = given.map_or(SYSTEM_AUTHORITIES.into(), |it| it.to_string_lossy());
    let folders = format!("{}:{others}", folder.display());
    tool.variables.insert("SSL_CERT_DIR".into(), folders.into());
    Ok(())
}

fn host(url: &str) -> &str {
    url.trim_start_matches(OCI).split('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reference_gets_its_own_repository_once_and_no_other_hosts_credentials() {
        let known = [
            json!({"name": "team", "url": "https://a.example/charts/", "password": "p"}),
            json!({"name": "unused", "url": "https://b.example"}),
        ];
        let chosen = |references: &[&str]| {
            let references: Vec<_> = references.iter().map(|it| (*it).to_owned()).collect();
            let entries = choose(&known, &references)?;
            Ok::<_, String>(entries.iter().map(|it| it["name"].clone()).collect::<Value>())
        };
        let team = ["@team", "alias:team", "https://a.example/charts"];
        assert_eq!(chosen(&team), Ok(json!(["team"])));
        assert_eq!(chosen(&["https://a.example/charts/shop-1.0.0.tgz"]), Ok(json!(["team"])));
        let unknown = ["https://a.example/charts2", "https://a.example/charts2/"];
        assert_eq!(chosen(&unknown), Ok(json!(["undeclared-0"])));
        let none = ["", "file://../base", "oci://a.example", "https://b.example.org/shop.tgz"];
        assert_eq!(chosen(&none), Ok(json!([])));
        assert!(chosen(&["@other"]).unwrap_err().contains("`other`"));
    }
}
