//! terraform-operator's `terraformModule`.

use serde_json::{Value, json};

use super::{
    inputs::Inputs,
    source::{Located, inside},
};
use crate::import::Field;

/// Hosts whose addresses Terraform takes for git's without a scheme.
const GIT_HOSTS: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];
const ARCHIVES: [&str; 6] = [".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz"];
/// The operator fetches only when its object changes.
const NEVER: &str = "87600h";

pub fn locate(spec: &Field, inputs: &Inputs) -> Located {
    let module = spec.get("terraformModule");
    let files = |files: Value| Located { source: json!({"files": files}), path: None };
    if !module.required().is_map() {
        return addressed(&module, spec);
    }
    module.get("version").leave_out("it is for a registry; use `?ref=` in `source`");
    // The operator's own spelling is the first.
    let selectors = ["configMapSeclector", "configMapSelector"].map(|key| module.get(key));
    let selector = selectors.iter().find(|selector| !selector.is_empty());
    // v1alpha1 has the second name.
    let sources = ["source", "address"].map(|key| module.get(key));
    let source = sources.iter().find(|source| source.filled().is_some());
    let inline = module.get("inline");
    // In the order in which the operator lets one win over another.
    let ways = [&inline].into_iter().chain(&selectors).chain(&sources);
    for other in ways.filter(|way| !way.is_empty()).skip(1) {
        other.leave_out("`inline` wins over `configMapSelector`, and that over `source`");
    }
    match (inline.filled(), selector, source) {
        (Some(text), _, _) => files(json!({"main.tf": text})),
        (None, None, Some(source)) => addressed(source, spec),
        (None, Some(selector), _) => {
            let key = selector.get("key");
            let mut all = inputs.files(selector).unwrap_or_default();
            if let Some(wanted) = key.filled().filter(|_| !all.is_empty()) {
                all.retain(|(name, _)| *name == wanted);
                match &mut all[..] {
                    [(name, _)] if !name.ends_with(".tf") && !name.ends_with(".json") => {
                        *name += ".tf"
                    }
                    [] => key.refuse(format!("the ConfigMap has no key `{wanted}`")),
                    _ => {}
                }
            }
            files(all.into_iter().collect())
        }
        (None, None, None) => {
            module.refuse("give one of `source`, `inline` and `configMapSelector`");
            files(Value::Null)
        }
    }
}

/// Reads an address of the form `[git::]URL[//FOLDER][?ref=REF]`, or a local path.
fn addressed(field: &Field, spec: &Field) -> Located {
    let written = field.text().unwrap_or_default();
    if written.is_empty() || written.starts_with(['.', '/']) {
        return Located { source: json!({"path": written}), path: None };
    }
    let address = written.strip_prefix("git::").unwrap_or(&written);
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    let (repository, folder) = rest.split_once("//").unwrap_or((rest, ""));
    let is_hosted = scheme.is_empty() && GIT_HOSTS.iter().any(|host| rest.starts_with(host));
    let is_scp = scheme.is_empty() && repository.contains('@') && repository.contains(':');
    if address.contains("::")
        || ARCHIVES.iter().any(|ending| repository.ends_with(ending))
        || scheme.is_empty() && !is_hosted && !is_scp
    {
        field.unsupported("a module comes from git or from a folder, such as ./infra");
    }
    let mut reference = "master";
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=').unwrap_or((pair, "")) {
            ("ref", name) => reference = name,
            ("depth", _) => {}
            (key, _) => {
                field.unsupported(format!("of an address's query only `ref` is read, not `{key}`"))
            }
        }
    }
    let url = [if is_hosted { "https://" } else { scheme }, repository].concat();
    let git =
        json!({"url": url, "ref": reference, "secret": secret(spec, &url), "interval": NEVER});
    Located { source: json!({"git": git}), path: inside(folder) }
}

/// The Secret that `scmAuthMethods` has for the host of `url`.
fn secret(spec: &Field, url: &str) -> Option<String> {
    let is_http = url.starts_with("http");
    let authority = url.rsplit("://").next()?.split('/').next()?;
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let mut found = None;
    for method in spec.get("scmAuthMethods").items() {
        if method.get("host").text().as_deref() != Some(host) {
            method.leave_out("only the module's own repository is signed in to");
            continue;
        }
        let [https, ssh] = ["https", "ssh"].map(|key| method.get("git").get(key));
        let (used, other, reference, key) = match is_http {
            true => (https, ssh, "tokenSecretRef", "token"),
            false => (ssh, https, "sshKeySecretRef", "sshKey"),
        };
        other.leave_out("the module's address uses the other protocol");
        if used.get("requireProxy").is_true() {
            used.get("requireProxy").unsupported("place a runner where it reaches the host");
        }
        let reference = used.get(reference);
        found = reference.get("name").filled().or(found);
        if reference.is_given() {
            reference.warn(format!(
                "this Secret has to be in the resource's namespace, with the key `{key}`"
            ));
        }
    }
    found
}
