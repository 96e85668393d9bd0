//! From a kubeconfig to the settings of a connection.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::Timestamp;
use kube::{
    Config,
    config::{AuthInfo, AuthProviderConfig, Cluster, Kubeconfig, KubeconfigError},
};
use serde_json::Value;
use windlass_spec::ClusterAccess;

use super::proxy::Proxy;
use crate::{
    attempt::DriverError,
    process::{self, Reach},
};

pub struct Settings {
    pub config: Config,
    /// The PEM of the kubeconfig's certificate authority.
    pub authority: Option<Vec<u8>>,
    pub proxy: Option<Proxy>,
}

pub fn settings(cluster: &ClusterAccess) -> Result<Settings, DriverError> {
    let ClusterAccess { kubeconfig, context, namespace, .. } = cluster;
    for (field, value) in
        [("kubeconfig", kubeconfig), ("context", context), ("namespace", namespace)]
    {
        if value.as_ref().is_some_and(|value| value.trim().is_empty()) {
            return Err(DriverError::fatal(format!(
                "`{field}` is empty: leave it out to get the default"
            )));
        }
    }
    if kubeconfig.is_none() {
        check_own_files()?;
    }
    let read = kubeconfig.as_deref().map_or_else(Kubeconfig::read, Kubeconfig::from_yaml);
    let mut settings = match read {
        Ok(file) => select(file, context.as_deref()).map_err(unusable)?,
        // A kubeconfig that is there but broken must never lead to another cluster.
        Err(error) if is_missing(&error) && context.is_none() => in_cluster()?,
        // The parser would quote the text, credentials and all.
        Err(KubeconfigError::Parse(_)) => {
            return Err(DriverError::fatal(
                "the kubeconfig cannot be parsed; a task's `kubeconfig` is the file's text, not its path",
            ));
        }
        Err(error) => return Err(unusable(error)),
    };
    let name = &mut settings.config.default_namespace;
    if let Some(namespace) = namespace {
        name.clone_from(namespace);
    }
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(DriverError::fatal(format!(
            "`{name}` cannot be a namespace: use letters, digits and `-`"
        )));
    }
    Ok(settings)
}

/// Tasks can write to `HOME`, and so could link the runner's kubeconfig to another task's.
fn check_own_files() -> Result<(), DriverError> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths =
        env::split_paths(&listed).chain(env::home_dir().map(|it| it.join(".kube/config")));
    let is_hidden = |path: &PathBuf| path.canonicalize().is_ok_and(|it| process::is_hidden(&it));
    match paths.find(is_hidden) {
        Some(path) => Err(unusable(format!("{} leads to the runner's own files", path.display()))),
        None => Ok(()),
    }
}

/// Whether the runner has a cluster of its own.
pub fn has_own() -> bool {
    !Kubeconfig::read().is_err_and(|error| is_missing(&error)) || Config::incluster().is_ok()
}

pub fn unusable(cause: impl std::fmt::Display) -> DriverError {
    DriverError::fatal(format!("the kubeconfig cannot be used: {cause}"))
}

fn in_cluster() -> Result<Settings, DriverError> {
    let config = Config::incluster().map_err(|_| {
        DriverError::fatal(
            "this runner has no kubeconfig and is not in a pod: give the task a `kubeconfig`, \
             or pick another runner with `runnerSelector`",
        )
    })?;
    Ok(Settings { config, authority: None, proxy: None })
}

/// The library's own loader is not used, since it refuses values of `NO_PROXY` that kubectl takes,
/// and lets that variable override a `proxy-url`.
fn select(file: Kubeconfig, chosen: Option<&str>) -> Result<Settings, String> {
    let name = chosen.or(file.current_context.as_deref()).ok_or("it has no current context")?;
    let context = file.contexts.iter().find(|it| it.name == name);
    let context = context.and_then(|it| it.context.as_ref());
    let context = context.ok_or_else(|| format!("it has no context `{name}`"))?;
    let cluster = file.clusters.iter().find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| format!("it has no cluster `{}`", context.cluster))?;
    let authority = authority(cluster)?;
    let user = file.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
    let mut user = user.and_then(|it| it.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
        plugin.cluster = Some(cluster.try_into().map_err(|it: KubeconfigError| it.to_string())?);
    }
    load_files(&mut user)?;
    if let Some(provider) = user.auth_provider.take() {
        user.token = Some(id_token(&provider, Timestamp::now())?.into());
    }

    let server = given(&cluster.server).ok_or("its cluster has no `server`")?;
    let mut config = Config::new(server.parse().map_err(|_| "its `server` is not a URL")?);
    config.default_namespace = given(&context.namespace).unwrap_or("default").into();
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = given(&cluster.tls_server_name).map(String::from);
    config.auth_info = user;
    let proxy = match given(&cluster.proxy_url) {
        Some(url) => Some(Proxy::parse(url, "proxy-url")?),
        None => Proxy::from_variables(&config.cluster_url, |name| env::var(name).ok())?,
    };
    Ok(Settings { config, authority, proxy })
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

fn read(path: &str) -> Result<Vec<u8>, String> {
    Reach::MACHINE.read(Path::new(path)).map_err(|error| format!("cannot read `{path}`: {error}"))
}

/// Left to the client, a `tokenFile` could name the runner's own token.
fn load_files(user: &mut AuthInfo) -> Result<(), String> {
    let load = |path: Option<String>| given(&path).map(read).transpose();
    // As with kubectl, the file comes before `token`, which stands in if it cannot be read.
    match load(user.token_file.take()) {
        Ok(Some(token)) => user.token = Some(String::from_utf8_lossy(&token).trim().into()),
        Err(error) if user.token.is_none() => return Err(error),
        _ => {}
    }
    let (certificate, key) = (user.client_certificate.take(), user.client_key.take());
    if user.client_certificate_data.is_none() {
        user.client_certificate_data = load(certificate)?.map(|it| BASE64_STANDARD.encode(it));
    }
    if user.client_key_data.is_none() {
        user.client_key_data = load(key)?.map(|it| BASE64_STANDARD.encode(it).into());
    }
    Ok(())
}

fn authority(cluster: &Cluster) -> Result<Option<Vec<u8>>, String> {
    match (given(&cluster.certificate_authority_data), given(&cluster.certificate_authority)) {
        (Some(data), _) => (BASE64_STANDARD.decode(data.split_whitespace().collect::<String>()))
            .map(Some)
            .map_err(|_| "`certificate-authority-data` is not base64".into()),
        (None, Some(path)) => read(path).map(Some),
        (None, None) => Ok(None),
    }
}

/// The token is never refreshed: many issuers then revoke the refresh token, and a runner cannot
/// write the new one back to where the kubeconfig came from.
fn id_token(provider: &AuthProviderConfig, now: Timestamp) -> Result<&str, String> {
    if provider.name != "oidc" {
        return Err(format!(
            "use an `exec` plugin in place of the `auth-provider` {}",
            provider.name
        ));
    }
    let expiry = |token: &str| {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()
    };
    let token = provider.config.get("id-token").map(String::as_str);
    token.filter(|it| expiry(it).is_some_and(|expiry| expiry > now.as_second())).ok_or_else(|| {
        "its `auth-provider` has no valid `id-token`, and Windlass does not refresh one: use an \
         `exec` plugin"
            .into()
    })
}

fn is_missing(error: &KubeconfigError) -> bool {
    env::var_os("KUBECONFIG").is_none()
        && match error {
            KubeconfigError::ReadConfig(cause, _) => cause.kind() == io::ErrorKind::NotFound,
            other => matches!(other, KubeconfigError::FindPath),
        }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_token_is_used_only_until_it_expires() {
        let token = format!("a.{}.b", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 100}"#));
        let provider = json!({"name": "oidc", "config": {"id-token": token}});
        let provider = serde_json::from_value(provider).unwrap();
        let at = |second| id_token(&provider, Timestamp::from_second(second).unwrap());
        assert_eq!(at(99), Ok(&*token));
        assert!(at(100).unwrap_err().contains("`exec`"));
    }
}
