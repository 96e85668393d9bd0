//! From a task's template files to its objects.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use windlass_spec::{
    Engine, JsonMap, Rendering, TemplateFile, stamp_configuration, tree::decode_text,
};

use super::{api::Api, object::Object};
use crate::{
    archive,
    attempt::{Context, DriverError},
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
    let (paths, engine, scope) = (paths.to_vec(), rendering.engine, scope(rendering, api));
    blocking(move || {
        let (mut names, mut documents) = (Vec::new(), Vec::new());
        for path in &paths {
            for file in files(&root, path)? {
                let name = file.display().to_string();
                let text = fs::read(root.join(&file))
                    .and_then(decode_text)
                    .map_err(|error| unreadable(&name, &error))?;
                let template = TemplateFile { name: &name, text: &text };
                let rendered = match engine {
                    Engine::Jinja => template.render_jinja(&scope),
                    Engine::Go => template.render_go(&scope),
                };
                documents.extend(rendered.map_err(DriverError::fatal)?);
                names.resize(documents.len(), name);
            }
        }
        if engine == Engine::Go {
            let read = |name: &str| {
                let path = root.join(archive::inside(Path::new(name)).ok()?);
                fs::read(path).and_then(decode_text).ok()
            };
            stamp_configuration(&mut documents, &scope, read);
        }
        Ok(names.into_iter().zip(documents).collect())
    })
    .await
}

/// The objects of the files at `paths`, in the order in which they are applied.
pub async fn objects(
    context: &mut Context,
    api: &mut Api,
    paths: &[String],
    rendering: &Rendering,
) -> Result<Vec<Object>, DriverError> {
    let documents = render(context, api, paths, rendering).await?;
    let mut objects = locate(api, documents).await?;
    objects.iter_mut().for_each(|object| object.label(&rendering.labels));
    Ok(objects)
}

/// Makes objects of documents, and gives each its namespace. Of an object that is declared twice,
/// the later declaration counts.
pub async fn locate(
    api: &mut Api,
    documents: Vec<(String, JsonMap)>,
) -> Result<Vec<Object>, DriverError> {
    let mut objects = Vec::new();
    for (file, mut document) in documents {
        let is_list =
            document.get("kind").and_then(Value::as_str).is_some_and(|it| it.ends_with("List"));
        let bodies = match document.get_mut("items") {
            Some(Value::Array(items)) if is_list => std::mem::take(items),
            _ => vec![document.into()],
        };
        for body in bodies {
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
