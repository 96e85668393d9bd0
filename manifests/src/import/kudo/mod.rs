//! A KUDO package becomes a Blueprint, and a Resource that uses it.

mod parameters;
mod plans;
mod tasks;
mod templates;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_spec::{API_VERSION, JsonMap};

use super::object::{as_name, name_of_file};
use super::{Field, Notes, Unread};
use parameters::Parameters;
use tasks::Tasks;
use templates::Templates;

const OPERATOR: &str = "operator.yaml";
const PARAMS: &str = "params.yaml";
const KUDO_API: &str = "kudo.dev/v1beta1";
const NO_VERSION: &str = "0.0.0";

/// The folder of the package that `path` is, or whose `operator.yaml` it is.
pub fn package_at(path: &Path) -> Option<PathBuf> {
    let folder = if path.ends_with(OPERATOR) { path.parent()? } else { path };
    let roots = Notes::default().read(OPERATOR, &fs::read(folder.join(OPERATOR)).ok()?);
    let has = |key| roots.iter().any(|root| root.peek(key).is_some());
    // Manifests may have that file name too. One whose YAML is broken has no keys to go by.
    (!has("kind") && (has("plans") || folder.join(PARAMS).is_file())).then(|| folder.to_owned())
}

pub fn convert(folder: &Path, notes: &Notes) -> Vec<Value> {
    let Some(operator) = document(&folder.join(OPERATOR), notes) else {
        if !notes.is_refused() {
            notes.refuse_file(&folder.join(OPERATOR).to_string_lossy(), "it describes no package");
        }
        return Vec::new();
    };
    from_operator(&operator, folder)
}

/// The package that `operator` describes, whose other files are in `folder`.
pub fn from_operator(operator: &Field, folder: &Path) -> Vec<Value> {
    let notes = operator.notes();
    let params = document(&folder.join(PARAMS), notes);
    for api_version in [operator].into_iter().chain(&params).map(|root| root.get("apiVersion")) {
        if api_version.filled().is_some_and(|version| version != KUDO_API) {
            api_version.refuse(format!("expected {KUDO_API}"));
        }
    }
    let name = name(operator, folder);
    // Early packages say `version`.
    let [version, early] = ["operatorVersion", "version"].map(|key| operator.get(key).filled());
    let version = version.or(early).or_else(|| {
        let message =
            format!("missing, so it is {NO_VERSION}; give one before you change the package");
        operator.get("operatorVersion").warn(message);
        Some(NO_VERSION.into())
    });
    let app_version = operator.get("appVersion").filled();
    operator.get("namespaceManifest").leave_out("the namespace must exist already");

    let mut parameters = params.as_ref().map(Parameters::read).unwrap_or_default();
    let mut tasks = Tasks::read(&operator.get("tasks"), &parameters, Templates::new(folder, notes));
    let plans = plans::convert(&operator.get("plans"), &mut tasks);
    parameters.check_triggers(&plans);

    let mut vars = JsonMap::new();
    for (key, value) in
        [("OperatorName", &name), ("OperatorVersion", &version), ("AppVersion", &app_version)]
    {
        vars.extend(value.as_deref().map(|value| (key.to_owned(), value.into())));
    }
    if !parameters.unset.is_empty() {
        vars.insert("Unset".into(), parameters.unset.into());
    }
    let (tasks, files) = tasks.finish(&vars);
    let annotations = annotations(operator);
    for root in [operator].into_iter().chain(&params) {
        root.finish(Unread::Warn);
    }
    let source = (!files.is_empty()).then(|| json!({"files": files}));
    vec![
        json!({
            "apiVersion": API_VERSION,
            "kind": "Blueprint",
            "metadata": {"name": name, "annotations": annotations},
            "spec": {
                "version": version,
                "parameters": parameters.declared,
                "tasks": tasks,
                "plans": plans,
                "source": source,
            },
        }),
        json!({
            "apiVersion": API_VERSION,
            "kind": "Resource",
            "metadata": {"name": name},
            "spec": {"blueprint": {"name": name, "version": version}},
        }),
    ]
}

/// `None` if the file is missing or empty.
fn document(path: &Path, notes: &Notes) -> Option<Field> {
    let name = path.to_string_lossy();
    let mut roots = match fs::read(path) {
        Ok(bytes) => notes.read(&name, &bytes).into_iter(),
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => {
            notes.refuse_file(&name, format!("cannot be read: {error}"));
            return None;
        }
    };
    let root = roots.next()?;
    if let Some(second) = roots.next() {
        second.refuse("expected one document in this file, with a map at its top");
    }
    Some(root)
}

/// With no name of its own it has its file's, or its folder's if the file is `operator.yaml`.
fn name(operator: &Field, folder: &Path) -> Option<String> {
    let name = operator.get("name").filled().or_else(|| {
        if !Path::new(operator.file()).ends_with(OPERATOR) {
            return name_of_file(operator.file());
        }
        as_name(Path::new(".").join(folder).canonicalize().ok()?.file_name()?)
    });
    if name.is_none() {
        operator.get("name").refuse("missing, and there is no file to take a name from");
    }
    name
}

/// What describes the package, and has no effect.
fn annotations(operator: &Field) -> JsonMap {
    let maintainer = |person: &Field| match person.is_map() {
        true => ["name", "email"].map(|key| person.get(key).text().unwrap_or_default()).join(" "),
        false => person.text().unwrap_or_default(),
    };
    let maintainers: Vec<_> = operator.get("maintainers").items().iter().map(maintainer).collect();
    let texts = ["description", "url", "appVersion", "kudoVersion", "kubernetesVersion"];
    (texts.map(|key| (key, operator.get(key).text().unwrap_or_default())).into_iter())
        .chain([("maintainers", maintainers.join(", "))])
        .filter(|(_, text)| !text.is_empty())
        .map(|(key, text)| (format!("kudo.dev/{key}"), text.trim().into()))
        .collect()
}
