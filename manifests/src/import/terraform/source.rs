//! tofu-controller's `sourceRef` and `path`.

use serde_json::{Value, json};

use crate::import::{Field, literal, neighbours::Neighbours, object::Identity};

const WHOLE: &str = "every file of the repository is fetched";

/// Where a module's files are.
pub struct Located {
    /// A resource's `source`.
    pub source: Value,
    /// The module's folder in that, unless it is the whole.
    pub path: Option<String>,
}

impl Located {
    pub fn path(&self) -> Value {
        literal(self.path.clone().into())
    }
}

/// A path's parts, without those that lead nowhere.
pub fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

/// A path inside a source, or `None` for its top.
pub fn inside(path: &str) -> Option<String> {
    Some(parts(path).join("/")).filter(|path| !path.is_empty())
}

pub fn locate(spec: &Field, identity: &Identity, neighbours: &Neighbours) -> Located {
    let path = spec.get("path").filled().unwrap_or_else(|| ".".into());
    let reference = spec.get("sourceRef");
    if !reference.is_given() {
        return Located { source: json!({"path": path}), path: None };
    }
    reference.get("apiVersion").ignore();
    let namespace = reference.get("namespace").filled().or(identity.namespace.clone());
    let (kind, name) = (reference.get("kind"), reference.get("name"));
    let find = |kind| Some(neighbours.find(kind, namespace.as_deref(), &name)?.get("spec"));
    let source = match kind.required().choice(&["GitRepository", "OCIRepository", "Bucket"]) {
        Some(kind @ "GitRepository") => {
            json!({"git": find(kind).map(|it| git(&it, &path, identity))})
        }
        Some(kind @ "OCIRepository") => {
            json!({"oci": find(kind).map(|it| oci(&it, &path, identity))})
        }
        other => {
            other.inspect(|_| kind.unsupported("use a GitRepository or an OCIRepository, or drop `sourceRef` to make `path` local"));
            name.ignore();
            Value::Null
        }
    };
    Located { source, path: inside(&path) }
}

/// The key and value of the first of `keys` that a `ref` has, as Flux lets one win over another.
fn reference<const N: usize>(
    spec: &Field,
    keys: [&'static str; N],
) -> Option<(&'static str, String)> {
    keys.map(|key| Some((key, spec.get("ref").get(key).filled()?))).into_iter().flatten().next()
}

fn git(spec: &Field, module: &str, identity: &Identity) -> Value {
    let mut git = repository(spec, module, identity);
    match reference(spec, ["commit", "name", "semver", "tag", "branch"]) {
        Some(("semver", range)) => git["semver"] = range.into(),
        named => git["ref"] = named.map_or("master".into(), |(_, name)| name).into(),
    }
    if !spec.get("recurseSubmodules").is_true() {
        git["submodules"] = false.into();
    }
    spec.get("gitImplementation").leave_out("the runner's `git` fetches");
    spec.get("accessFrom").leave_out("the GitRepository becomes part of what refers to it");
    spec.get("sparseCheckout").leave_out(WHOLE);
    spec.get("include").unsupported("a source is one repository");
    git
}

fn oci(spec: &Field, module: &str, identity: &Identity) -> Value {
    let mut oci = repository(spec, module, identity);
    if let Some((key, value)) = reference(spec, ["digest", "semver", "tag"]) {
        oci[key] = value.into();
    }
    spec.get("ref").get("semverFilter").unsupported("write it into the range, or name a tag");
    spec.get("certSecretRef").unsupported("have the runner trust the registry's certificate");
    spec.get("layerSelector").get("operation").choice(&["extract", "copy"]);
    oci["layer"] = spec.get("layerSelector").get("mediaType").filled().into();
    oci["insecure"] = spec.get("insecure").is_true().then_some(true).into();
    oci
}

/// What both kinds have.
fn repository(spec: &Field, module: &str, identity: &Identity) -> Value {
    let secret = spec.get("secretRef").get("name");
    if secret.is_given() {
        secret.remark(format!(
            "Windlass needs this Secret too, in namespace `{}`",
            identity.namespace()
        ));
    }
    spec.get("timeout").leave_out("a fetch has its own limit");
    let ignore = spec.get("ignore");
    if ignore.text().is_some_and(|rules| keeps_whole(&rules, module)) {
        ignore.leave_out(WHOLE);
    } else {
        ignore.unsupported(format_args!("{WHOLE}; remove it if it hides no file of the module"));
    }
    let provider = spec.get("provider");
    if provider.filled().is_some_and(|name| name != "generic") {
        provider.unsupported("sign in with a `secretRef`");
    }
    spec.get("serviceAccountName").unsupported("sign in with a `secretRef`");
    spec.get("proxySecretRef").unsupported("place a runner where it reaches the host");
    spec.get("verify").unsupported("signatures are not verified");
    if spec.get("suspend").is_true() {
        spec.get("suspend").unsupported("suspend the Terraform instead");
    }
    json!({"url": spec.get("url").required().text(), "interval": spec.get("interval").duration(), "secret": secret.filled()})
}

/// Whether a GitRepository's `ignore` only picks folders, of which one holds all of the module.
fn keeps_whole(rules: &str, module: &str) -> bool {
    let rules = rules.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let kept: Option<Vec<_>> =
        rules.skip_while(|rule| *rule == "/*").map(|rule| rule.strip_prefix("!/")).collect();
    kept.is_some_and(|kept| kept.iter().any(|folder| parts(module).starts_with(&parts(folder))))
}

/// `tfVarsFiles`, which start at the top of the source, as seen from the module.
pub fn variable_files(spec: &Field) -> Value {
    let module = spec.get("path").text().unwrap_or_default();
    let module = parts(&module);
    let relative = |field: &Field| {
        let file = field.required().text()?;
        let file = parts(&file);
        let shared = module.iter().zip(&file).take_while(|(a, b)| a == b).count();
        if shared < module.len() && !spec.get("sourceRef").is_given() {
            field.unsupported("only the folder `path` is uploaded; move the file into it");
        }
        Some("../".repeat(module.len() - shared) + &file[shared..].join("/"))
    };
    literal(spec.get("tfVarsFiles").items().iter().filter_map(relative).collect())
}
