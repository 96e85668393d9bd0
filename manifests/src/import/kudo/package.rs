//! One package, from its files or from its OperatorVersion, and the Blueprint that it becomes.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use serde_json::{Value, json};
use windlass_spec::{API_VERSION, JsonMap, tree::same_word};

use windlass_spec::tree::decode_text;

use super::{
    KUDO_API, OPERATOR, PARAMS,
    contents::Contents,
    parameters::Parameters,
    plans,
    tasks::Tasks,
    templates::{self, Templates},
};
use crate::import::{
    Field, Notes, Unread,
    object::{Identity, as_name, name_of_file},
};

const NO_VERSION: &str = "0.0.0";

pub struct Package {
    pub name: String,
    pub version: String,
    pub app_version: Option<String>,
    pub contents: Contents,
    pub parameters: Parameters,
    /// What has its `tasks` and `plans`.
    pub operator: Field,
    annotations: JsonMap,
}

impl Package {
    pub fn open(location: &Path, notes: &Notes) -> Option<Self> {
        let refuse = |error| {
            notes.refuse_file(
                &location.to_string_lossy(),
                format!("cannot be read as a KUDO package: {error}"),
            )
        };
        let contents = Contents::open(location).map_err(refuse).ok()?;
        let operator = document(&contents, OPERATOR, notes);
        if operator.is_none() && !notes.is_refused() {
            notes.refuse_file(&contents.name(OPERATOR), "it describes no package");
        }
        Some(Self::from_files(&operator?, contents))
    }

    /// The package that `operator` describes, whose other files are `contents`.
    pub fn from_files(operator: &Field, contents: Contents) -> Self {
        let params = document(&contents, PARAMS, operator.notes());
        for api_version in [operator].into_iter().chain(&params).map(|root| root.get("apiVersion"))
        {
            if api_version.filled().is_some_and(|version| version != KUDO_API) {
                api_version.refuse(format!("expected {KUDO_API}"));
            }
        }
        // Early packages say `version`.
        let [version, early] = ["operatorVersion", "version"].map(|key| operator.get(key).filled());
        let version = version.or(early).unwrap_or_else(|| {
            let message =
                format!("missing, so it is {NO_VERSION}; give one before you change the package");
            operator.get("operatorVersion").warn(message);
            NO_VERSION.into()
        });
        operator.get("namespaceManifest").leave_out("the namespace must exist already");
        let parameters = params.as_ref().map(Parameters::read).unwrap_or_default();
        params.inspect(|root| root.finish(Unread::Warn));
        Self {
            name: name(operator, &contents.location).unwrap_or_default(),
            version,
            app_version: operator.get("appVersion").filled(),
            contents,
            parameters,
            operator: operator.clone(),
            annotations: annotations(operator),
        }
    }

    pub fn from_object(root: &Field) -> Self {
        Identity::read(root, "OperatorVersion", &[KUDO_API]);
        let spec = root.get("spec");
        spec.get("operator").ignore();
        for key in ["connectionString", "upgradableFrom"] {
            spec.get(key).leave_out("KUDO never reads it");
        }
        let file = |(name, it): (String, Field)| {
            (Path::new(templates::FOLDER).join(name), it.text().unwrap_or_default().into_bytes())
        };
        let files: BTreeMap<_, _> = spec.get("templates").entries().into_iter().map(file).collect();
        Self {
            name: spec.get("operator").get("name").required().text().unwrap_or_default(),
            version: spec.get("version").required().text().unwrap_or_default(),
            app_version: spec.get("appVersion").filled(),
            contents: Contents::held(Path::new(root.file()), files),
            parameters: Parameters::of_list(&spec.get("parameters")),
            annotations: annotations(&spec),
            operator: spec,
        }
    }

    /// The name of its OperatorVersion.
    pub fn object_name(&self) -> String {
        [Some(&self.name), self.app_version.as_ref(), Some(&self.version)]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("-")
    }

    pub fn reference(&self) -> Value {
        json!({"name": self.name, "version": self.version})
    }

    /// The `spec` of each `KudoOperator` task.
    pub fn dependencies(&self) -> Vec<Field> {
        let tasks = Some(self.operator.get("tasks"))
            .filter(Field::is_list)
            .map(|it| it.items())
            .unwrap_or_default();
        let is_child = |it: &&Field| {
            it.peek("kind")
                .and_then(|it| it.text())
                .is_some_and(|it| same_word(it.trim(), "KudoOperator"))
        };
        tasks.iter().filter(is_child).map(|it| it.get("spec")).collect()
    }

    /// The texts from which its children get their values.
    pub fn parameter_files(&self) -> String {
        let names =
            self.dependencies().into_iter().filter_map(|it| it.get("parameterFile").filled());
        let texts = names.filter_map(|it| {
            self.contents
                .read(&format!("{}/{it}", super::templates::FOLDER))
                .and_then(decode_text)
                .ok()
        });
        Vec::from_iter(texts).join("\n")
    }

    /// `child` finds the package that the `spec` of a `KudoOperator` task names.
    pub fn blueprint<'a>(&'a self, child: &dyn Fn(&Field) -> Option<&'a Self>) -> Value {
        let templates = Templates::new(&self.contents, self.operator.notes());
        let mut tasks =
            Tasks::read(&self.operator.get("tasks"), &self.parameters, templates, child);
        let plans = plans::convert(&self.operator.get("plans"), &mut tasks);
        let mut vars = JsonMap::new();
        for (key, value) in [
            ("OperatorName", Some(&self.name)),
            ("OperatorVersion", Some(&self.version)),
            ("AppVersion", self.app_version.as_ref()),
        ] {
            vars.extend(value.map(|value| (key.to_owned(), value.as_str().into())));
        }
        if !self.parameters.unset.is_empty() {
            vars.insert("Unset".into(), self.parameters.unset.clone().into());
        }
        let (tasks, files) = tasks.finish(&vars);
        self.operator.finish(Unread::Warn);
        json!({
            "apiVersion": API_VERSION,
            "kind": "Blueprint",
            "metadata": {"name": self.name, "annotations": self.annotations},
            "spec": {
                "version": self.version,
                "parameters": self.parameters.declarations(&plans),
                "tasks": tasks,
                "plans": plans,
                "source": (!files.is_empty()).then(|| json!({"files": files})),
            },
        })
    }
}

/// `None` if the file is missing or empty.
fn document(contents: &Contents, path: &str, notes: &Notes) -> Option<Field> {
    let name = contents.name(path);
    let mut roots = match contents.read(path) {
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
