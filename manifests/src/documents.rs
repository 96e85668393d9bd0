//! The manifests of one apply, checked before anything is sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use windlass_proto::v1::{ApplyRequest, SourceUpload};
use windlass_spec::{BlueprintRef, Document, Labels, Parsed, Problem, ResourceDocument};

use crate::{
    Place, Selector, StoredBlueprints, Texts,
    error::{Error, Result},
    read::ManifestText,
    source,
    tasks::{SourceTasks, Task},
};

/// What becomes of a document that names another namespace than the apply's.
#[derive(Clone, Copy, PartialEq)]
pub enum Stray {
    /// It goes where it says.
    Keep,
    /// The apply is refused.
    Refuse,
}

/// Sound documents, whose sources are there.
pub struct Manifests {
    files: Vec<ManifestText>,
    params: Labels,
    /// Of the documents that name none.
    namespace: String,
    place: Place,
    documents: Vec<Parsed>,
    sources: LocalSources,
}

/// The documents that name each `source.path`, by its canonical path: the index of each, and its
/// upload with no digest yet.
type LocalSources = BTreeMap<PathBuf, Vec<(usize, SourceUpload)>>;

/// A folder that documents name as `source.path`.
pub struct LocalSource {
    /// Its canonical path.
    pub root: PathBuf,
    /// One for each of those documents, with no digest yet.
    pub uploads: Vec<SourceUpload>,
    pub(crate) tasks: Vec<Task>,
}

impl Manifests {
    /// Makes every check that needs no scheduler.
    pub fn check(mut texts: Texts, stray: Stray) -> Result<Self> {
        let documents = texts.take_documents(stray)?;
        let sources = locate_sources(&texts, &documents).map_err(|it| texts.refusal(it))?;
        let Texts { files, params, namespace, place, .. } = texts;
        Ok(Self { files, params, namespace, place, documents, sources })
    }

    /// In the order in which they were read.
    pub fn documents(&self) -> impl ExactSizeIterator<Item = &Document> {
        self.documents.iter().map(|parsed| &parsed.document)
    }

    /// The documents that are Resources.
    pub fn resources(&self) -> impl Iterator<Item = &ResourceDocument> {
        self.documents().filter_map(|document| match document {
            Document::Resource(resource) => Some(resource),
            Document::Blueprint(_) | Document::Secret(_) => None,
        })
    }

    /// Whether the file at this canonical path is among those that were read.
    pub fn has_read(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.locations.iter().any(|it| it == path))
    }

    /// The name of a file that has nothing in it.
    pub(crate) fn blank_file(&self) -> Option<&str> {
        self.files.iter().find(|file| file.is_blank).map(|file| &*file.name)
    }

    /// The Blueprints that are not in the input, and whose tasks will run in one of its sources.
    /// Each comes with the namespace that uses it.
    pub fn missing_blueprints(&self) -> BTreeSet<(String, BlueprintRef)> {
        let none = StoredBlueprints::new();
        let known = SourceTasks::new(&self.documents, &none);
        let with_path =
            |it: &&ResourceDocument| it.spec.source.as_ref().is_some_and(|it| it.path.is_some());
        let lacking = self.resources().filter(with_path).filter(|it| known.blueprint(it).is_none());
        lacking
            .filter_map(|it| Some((it.metadata.namespace.clone(), it.spec.blueprint.clone()?)))
            .collect()
    }

    /// Each source once.
    pub fn sources(&self, stored: &StoredBlueprints) -> Vec<LocalSource> {
        let tasks = SourceTasks::new(&self.documents, stored);
        let source = |(root, named): (&PathBuf, &Vec<(usize, SourceUpload)>)| LocalSource {
            root: root.clone(),
            uploads: named.iter().map(|(_, upload)| upload.clone()).collect(),
            tasks: tasks.of(named.iter().map(|(index, _)| *index)),
        };
        self.sources.iter().map(source).collect()
    }

    /// What says which files of those sources are packed.
    pub fn selector(&self) -> Selector {
        let applied = self.files.iter().flat_map(|file| file.locations.clone());
        Selector::new(applied.collect(), self.place.clone())
    }

    /// `sources` are the uploads of [`Self::sources`], with their digests.
    pub fn into_request(self, sources: Vec<SourceUpload>) -> ApplyRequest {
        ApplyRequest {
            files: self.files.into_iter().map(ManifestText::into_message).collect(),
            sources,
            params: self.params,
            namespace: self.namespace,
            ..Default::default()
        }
    }
}

pub fn no_documents() -> Error {
    Error::input("the input holds no documents")
}

/// A document's `source.path`, and its upload with no digest yet.
pub fn local_source(document: &Document) -> Option<(&str, SourceUpload)> {
    let path = document.source_path()?;
    let version = match document {
        Document::Blueprint(it) => it.spec.version(),
        Document::Resource(_) | Document::Secret(_) => "",
    };
    let upload = SourceUpload {
        kind: document.kind().to_owned(),
        namespace: document.namespace().to_owned(),
        name: document.metadata().name.clone(),
        version: version.to_owned(),
        digest: String::new(),
    };
    Some((path, upload))
}

fn locate_sources(texts: &Texts, documents: &[Parsed]) -> Result<LocalSources, Vec<Problem>> {
    let folders: BTreeMap<&str, &PathBuf> =
        texts.files.iter().map(|file| (file.name.as_str(), &file.folder)).collect();
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    let mut problems = Vec::new();
    for (index, Parsed { document, origin }) in documents.iter().enumerate() {
        let Some((path, upload)) = local_source(document) else {
            continue;
        };
        let folder = folders.get(origin.file());
        let path = folder.map_or_else(|| path.into(), |folder| folder.join(path));
        match source::locate(&path, &texts.place) {
            Ok(root) => sources.entry(root).or_default().push((index, upload)),
            Err(cause) => problems.push(origin.problem(
                "spec.source.path",
                format!("cannot use the folder `{}`: {cause}", path.display()),
            )),
        }
    }
    if problems.is_empty() { Ok(sources) } else { Err(problems) }
}
