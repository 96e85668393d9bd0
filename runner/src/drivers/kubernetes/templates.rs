//! From a task's files to its objects.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use windlass_spec::{
    Engine, JsonMap, Rendering, TemplateFile, stamp_configuration, tree::decode_text,
};

use super::{api::Api, kustomize, object::Object};
use crate::{
    archive,
    attempt::{Context, DriverError},
    process::Reach,
    scratch::blocking,
};

/// All that templates and expressions may name.
pub fn scope(rendering: &Rendering, api: &Api) -> Value {
    let mut scope = Value::Object(rendering.scope.clone());
    (scope["vars"], scope["namespace"]) = (json!(rendering.vars), json!(api.namespace()));
    scope
}

/// The documents of the files at `paths`, each with its file's name.
pub async fn render(
    context: &mut Context,
    api: &Api,
    paths: &[String],
    rendering: &Rendering,
) -> Result<Vec<(String, JsonMap)>, DriverError> {
    let root = context.workspace().await?.root();
    let mut inputs = Vec::new();
    for path in paths {
        let relative = archive::inside(Path::new(path)).map_err(DriverError::fatal)?;
        inputs.push(match kustomize::folder(&root, &relative) {
            Some(folder) => Input::Built {
                name: format!("what Kustomize built of `{path}`"),
                text: kustomize::build(context, folder).await?,
            },
            None => Input::Files(path.clone()),
        });
    }
    let (engine, scope) = (rendering.engine, scope(rendering, api));
    blocking(move || {
        let (mut names, mut documents) = (Vec::new(), Vec::new());
        for input in inputs {
            for (name, found) in input.read(&root, engine, &scope)? {
                documents.extend(found);
                names.resize(documents.len(), name);
            }
        }
        if engine == Some(Engine::Go) {
            let read = |name: &str| {
                let path = root.join(archive::inside(Path::new(name)).ok()?);
                Reach::of(&root).read(&path).and_then(decode_text).ok()
            };
            stamp_configuration(&mut documents, &scope, read);
        }
        Ok(names.into_iter().zip(documents).collect())
    })
    .await
}

/// One entry of `resources`.
enum Input {
    /// The path of a file or a folder.
    Files(String),
    Built {
        name: String,
        text: String,
    },
}

impl Input {
    /// The name and the documents of each file.
    fn read(
        self,
        root: &Path,
        engine: Option<Engine>,
        scope: &Value,
    ) -> Result<Vec<(String, Vec<JsonMap>)>, DriverError> {
        let read_file = |file: PathBuf| {
            let name = file.display().to_string();
            let text = Reach::of(root)
                .read(&root.join(&file))
                .and_then(decode_text)
                .map_err(|error| unreadable(&name, &error))?;
            let template = TemplateFile { name: &name, text: &text };
            let documents = template.render(engine, scope).map_err(DriverError::fatal)?;
            Ok((name, documents))
        };
        match self {
            Self::Files(path) => files(root, &path)?.into_iter().map(read_file).collect(),
            Self::Built { name, text } => {
                let built = TemplateFile { name: &name, text: &text };
                if let Some(read) = built.name_read().filter(|_| engine != Some(Engine::None)) {
                    return Err(DriverError::fatal(format!(
                        "{name} reads `{read}`, but a kustomization's files are no templates: say \
                         `engine: none` if the braces are meant for another program"
                    )));
                }
                let documents = built.parse().map_err(DriverError::fatal)?;
                Ok(vec![(name, documents)])
            }
        }
    }
}

/// kubectl leaves out a field that is null, where the server would store an empty value.
pub fn drop_nulls(fields: &mut JsonMap) {
    fn below(value: &mut Value) {
        match value {
            Value::Object(fields) => drop_nulls(fields),
            Value::Array(items) => items.iter_mut().for_each(below),
            _ => {}
        }
    }
    let is_list = is_list(fields);
    fields.retain(|name, value| !value.is_null() || is_list && name == "items");
    fields.values_mut().for_each(below);
}

fn is_list(document: &JsonMap) -> bool {
    document.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"))
        && matches!(document.get("items"), Some(Value::Array(_) | Value::Null))
}

/// The document itself, or the items of a list. Those of a typed list, such as a `RoleList`, need
/// not repeat its type.
fn unlisted(document: Value) -> Vec<Value> {
    if !document.as_object().is_some_and(is_list) {
        return vec![document];
    }
    let kind = document["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let items = document["items"].as_array().into_iter().flatten().cloned();
    let typed = items.map(|mut item| {
        if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
            (item["kind"], item["apiVersion"]) = (json!(kind), document["apiVersion"].clone());
        }
        item
    });
    typed.flat_map(unlisted).collect()
}

/// Makes objects of documents, and gives each its namespace. Of an object that is declared twice,
/// the later declaration counts.
pub async fn locate(
    api: &mut Api,
    documents: Vec<(String, JsonMap)>,
) -> Result<Vec<Object>, DriverError> {
    let mut objects = Vec::new();
    for (file, document) in documents {
        for body in unlisted(document.into()) {
            objects.push(
                Object::new(body)
                    .map_err(|message| DriverError::fatal(format!("{file}: {message}")))?,
            );
        }
    }
    for index in 0..objects.len() {
        let id = objects[index].id.clone();
        let served = api.discover(&id).await.map_err(|error| error.error("look up", &id))?;
        let namespaced = served
            .map(|it| it.namespaced)
            .or_else(|| objects.iter().find_map(|it| it.defines(&id)));
        objects[index].place(namespaced.unwrap_or(true), api.namespace());
    }
    let mut seen = BTreeSet::new();
    objects.reverse();
    objects.retain(|object| seen.insert(object.id.key()));
    objects.reverse();
    objects.sort_by_key(|object| object.id.rank());
    Ok(objects)
}

/// The file at `path`, or the manifests directly in the folder there.
fn files(root: &Path, path: &str) -> Result<Vec<PathBuf>, DriverError> {
    let relative = archive::inside(Path::new(path)).map_err(DriverError::fatal)?;
    if !root.join(&relative).is_dir() {
        return Ok(vec![relative]);
    }
    let entries =
        fs::read_dir(root.join(&relative)).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| unreadable(path, &error))?;
    let mut files: Vec<_> = entries.iter().map(|entry| relative.join(entry.file_name())).collect();
    files.retain(|file| {
        let ending = file.extension().unwrap_or_default();
        ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
            && !root.join(file).is_dir()
    });
    files.sort();
    // Taking this for "no objects" would prune them all.
    if files.is_empty() {
        return Err(DriverError::fatal(format!(
            "the folder `{path}` holds no .yaml, .yml or .json file"
        )));
    }
    Ok(files)
}

fn unreadable(name: &str, error: &io::Error) -> DriverError {
    match error.kind() {
        io::ErrorKind::NotFound => {
            DriverError::fatal(format!("the source has no file or folder `{name}`"))
        }
        _ => DriverError::fatal(format!("cannot read `{name}`: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_gives_its_manifests_whatever_the_case_of_their_endings() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["A.YAML", "b.yml", "notes.txt", "yaml"] {
            fs::write(dir.path().join(name), "").unwrap();
        }
        assert_eq!(files(dir.path(), ".").unwrap(), ["A.YAML", "b.yml"].map(PathBuf::from));
    }
}
