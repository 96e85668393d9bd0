//! From a kubeconfig to a client's settings.

use std::{env, io};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{
    Config,
    config::{ExecConfig, KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use serde_json::{Value, json};
use windlass_spec::ClusterAccess;

use super::capture::capture;
use crate::attempt::{Context, DriverError};

pub async fn configure(
    context: &mut Context,
    cluster: &ClusterAccess,
) -> Result<Config, DriverError> {
    let ClusterAccess { kubeconfig, context: chosen, namespace } = cluster;
    for (field, value) in
        [("kubeconfig", kubeconfig), ("context", chosen), ("namespace", namespace)]
    {
        if value.as_ref().is_some_and(|value| value.trim().is_empty()) {
            return Err(DriverError::fatal(format!(
                "`{field}` is empty: leave it out to get the default"
            )));
        }
    }
    let read = kubeconfig.as_deref().map_or_else(Kubeconfig::read, Kubeconfig::from_yaml);
    let options = KubeConfigOptions { context: chosen.clone(), ..KubeConfigOptions::default() };
    let mut config = match read {
        Ok(file) => Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?,
        // A kubeconfig that is there but broken must never lead to another cluster.
        Err(error) if is_missing(&error) && chosen.is_none() => Config::incluster().map_err(|_| {
            DriverError::fatal(
                "this runner has no kubeconfig and is not in a pod: give the task a `kubeconfig`, \
                 or pick another runner with `runnerSelector`",
            )
        })?,
        Err(error) => return Err(unusable(error)),
    };
    if let Some(namespace) = namespace {
        config.default_namespace.clone_from(namespace);
    }
    if !config.default_namespace.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        let name = &config.default_namespace;
        return Err(DriverError::fatal(format!(
            "`{name}` cannot be a namespace: use letters, digits and `-`"
        )));
    }
    if config.auth_info.auth_provider.is_some() {
        return Err(DriverError::fatal(
            "the kubeconfig has an `auth-provider`: use an `exec` plugin",
        ));
    }
    if let Some(plugin) = config.auth_info.exec.take() {
        let credential = ask_plugin(context, plugin).await?;
        let pem = |key: &str| credential[key].as_str().map(|pem| BASE64_STANDARD.encode(pem));
        let user = &mut config.auth_info;
        user.token = credential["token"].as_str().map(Into::into);
        if let (Some(certificate), Some(key)) = (pem("clientCertificateData"), pem("clientKeyData"))
        {
            (user.client_certificate_data, user.client_key_data) =
                (Some(certificate), Some(key.into()));
        }
    }
    // The task's own `retry` paces another try, and shows why there is one.
    config.default_retry = false;
    Ok(config)
}

fn is_missing(error: &KubeconfigError) -> bool {
    env::var_os("KUBECONFIG").is_none()
        && match error {
            KubeconfigError::ReadConfig(cause, _) => cause.kind() == io::ErrorKind::NotFound,
            other => matches!(other, KubeconfigError::FindPath),
        }
}

fn unusable(error: KubeconfigError) -> DriverError {
    match error {
        // The parser would quote the text, credentials and all.
        KubeconfigError::Parse(_) => DriverError::fatal(
            "the kubeconfig cannot be parsed; a task's `kubeconfig` is the file's text, not its path",
        ),
        other => DriverError::fatal(format!("the kubeconfig cannot be used: {other}")),
    }
}

/// Runs a credential plugin as any process of the task. Left to the client, it would see all of the
/// runner's environment.
async fn ask_plugin(context: &mut Context, plugin: ExecConfig) -> Result<Value, DriverError> {
    let program = plugin.command.unwrap_or_default();
    let mut variables = context.variables();
    for entry in plugin.env.iter().flatten() {
        if let (Some(name), Some(value)) = (entry.get("name"), entry.get("value")) {
            variables.insert(name.into(), value.into());
        }
    }
    let question = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": false, "cluster": plugin.cluster},
    });
    variables.insert("KUBERNETES_EXEC_INFO".into(), question.to_string().into());
    let ended = capture(context, &program, &plugin.args.unwrap_or_default(), variables).await?;
    let subject = format!("the kubeconfig's credential plugin `{program}`");
    if !ended.status.success() {
        return Err(DriverError::transient(format!("{subject} failed: {}", ended.complaint())));
    }
    let answer = serde_json::from_str::<Value>(&ended.output).ok();
    let credential = answer.and_then(|answer| answer.get("status").cloned());
    credential.ok_or_else(|| DriverError::fatal(format!("{subject} printed no ExecCredential")))
}
