//! The manifests of one apply, read and checked before anything is sent.

mod changes;
mod read;
mod source;
mod subfolders;
mod tasks;
mod texts;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use windlass_proto::v1::{ApplyRequest, ManifestFile, SourceUpload};
use windlass_spec::{
    Document, Labels, Parsed, Problem,
    limits::PROBLEMS,
    tree::{decode_text, is_blank},
};

pub use self::{
    changes::FileChanges,
    read::with_subfolders,
    subfolders::{emptied_below, manifests_below},
    texts::Texts,
};
use self::{changes::MOST_RESOURCES, read::ManifestText, source::Packer, tasks::SourceTasks};
use crate::{
    client::Client,
    error::{Error, Result},
    key::Key,
};

/// What becomes of a document that names another namespace than the apply's.
#[derive(Clone, Copy, PartialEq)]
pub enum Stray {
    Keep,
    Refuse,
}

/// Whether the scheduler is to have the sources, or only to hear their digests.
#[derive(Clone, Copy, PartialEq)]
pub enum Sources {
    Upload,
    Withhold,
}

pub struct Manifests {
    files: Vec<ManifestText>,
    params: Labels,
    /// Of the documents that name none.
    namespace: String,
    documents: Vec<Parsed>,
    sources: LocalSources,
}

/// The documents that name each `source.path`, by its canonical path: the index of each, and its
/// upload with no digest yet.
type LocalSources = BTreeMap<PathBuf, Vec<(usize, SourceUpload)>>;

impl Manifests {
    pub fn check(mut texts: Texts, stray: Stray) -> Result<Self> {
        let documents = texts.take_documents(stray)?;
        let sources =
            locate_sources(&texts.files, &documents).map_err(|problems| texts.refusal(problems))?;
        let Texts { files, params, namespace, .. } = texts;
        Ok(Self { files, params, namespace, documents, sources })
    }

    pub fn count(&self) -> usize {
        self.documents.len()
    }

    /// The name of a file that has nothing in it.
    pub fn blank_file(&self) -> Option<&str> {
        let is_empty =
            |file: &&ManifestText| decode_text(file.bytes.clone()).is_ok_and(|it| is_blank(&it));
        self.files.iter().filter(|file| !file.is_package).find(is_empty).map(|file| &*file.name)
    }

    /// The documents that are Resources.
    pub fn keys(&self) -> Vec<Key> {
        let documents = self.documents.iter().map(|parsed| &parsed.document);
        documents
            .filter(|document| matches!(document, Document::Resource(_)))
            .map(|it| Key::new(&it.metadata().namespace, &it.metadata().name))
            .collect()
    }

    /// The names that the Resources had until now.
    pub fn previous_keys(&self) -> impl Iterator<Item = Key> {
        let all = self.documents.iter().map(|parsed| parsed.document.metadata());
        all.filter_map(|it| Some(Key::new(&it.namespace, it.previous_name.as_ref()?)))
    }

    /// The kinds that the Resources have under `tasks`.
    pub fn kinds(&self) -> BTreeSet<String> {
        let resources = self.documents.iter().filter_map(|parsed| match &parsed.document {
            Document::Resource(resource) => Some(&resource.spec.tasks),
            Document::Blueprint(_) | Document::Secret(_) => None,
        });
        resources.flatten().map(|task| task.kind.to_string()).collect()
    }

    /// Packs each source once, and finds how it differs from the stored one.
    pub async fn into_request(
        self,
        client: &Client,
        handling: Sources,
    ) -> Result<(ApplyRequest, FileChanges)> {
        let are_few = self.keys().len() <= MOST_RESOURCES;
        let mut changes = FileChanges::default();
        let applied = self.files.iter().flat_map(|file| file.locations.clone());
        let packer = Arc::new(Packer::new(applied.collect()));
        let mut source_tasks = SourceTasks::new(client, &self.documents);
        let mut sources = Vec::new();
        for (root, named) in self.sources {
            let (indexes, uploads): (Vec<_>, Vec<_>) = named.into_iter().unzip();
            let (packer, tasks) = (Arc::clone(&packer), source_tasks.of(&indexes).await?);
            let packing = tokio::task::spawn_blocking(move || packer.pack(&root, &tasks));
            let archive = Arc::new(packing.await.map_err(Error::system("pack a source"))??);
            if handling == Sources::Upload {
                client.upload(&archive).await?;
            }
            for upload in uploads.iter().filter(|it| are_few && it.kind == "Resource") {
                changes.add(client, upload, &archive).await?;
            }
            sources.extend(
                uploads
                    .into_iter()
                    .map(|upload| SourceUpload { digest: archive.digest.clone(), ..upload }),
            );
        }
        let files = self
            .files
            .into_iter()
            .map(|file| ManifestFile { name: file.name, content: file.bytes.into() });
        let request = ApplyRequest {
            files: files.collect(),
            sources,
            params: self.params,
            namespace: self.namespace,
            ..Default::default()
        };
        Ok((request, changes))
    }
}

fn no_documents() -> Error {
    Error::usage("the input holds no documents")
}

fn confine(documents: &[Parsed], namespace: &str) -> Result<(), Vec<Problem>> {
    let stray = |Parsed { document, origin }: &Parsed| {
        let own = &document.metadata().namespace;
        (own != namespace && !matches!(document, Document::Blueprint(_))).then(|| {
            let message =
                format!("it is `{own}`, but -n says `{namespace}`: leave one of them out");
            origin.problem("metadata.namespace", message)
        })
    };
    let problems: Vec<_> = documents.iter().filter_map(stray).take(PROBLEMS).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

/// A document's `source.path`, and its upload with no digest yet.
fn local_source(document: &Document) -> Option<(&str, SourceUpload)> {
    let (source, namespace, version) = match document {
        Document::Resource(it) => (it.spec.source.as_ref(), it.metadata.namespace.as_str(), ""),
        Document::Blueprint(it) => (it.spec.source(), "", it.spec.version()),
        Document::Secret(_) => return None,
    };
    let upload = SourceUpload {
        kind: document.kind().to_owned(),
        namespace: namespace.to_owned(),
        name: document.metadata().name.clone(),
        version: version.to_owned(),
        digest: String::new(),
    };
    Some((source?.path.as_ref()?, upload))
}

fn locate_sources(
    files: &[ManifestText],
    documents: &[Parsed],
) -> Result<LocalSources, Vec<Problem>> {
    let folders: BTreeMap<&str, &PathBuf> =
        files.iter().map(|file| (file.name.as_str(), &file.folder)).collect();
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    let mut problems = Vec::new();
    for (index, Parsed { document, origin }) in documents.iter().enumerate() {
        let Some((path, upload)) = local_source(document) else {
            continue;
        };
        let folder = folders.get(origin.file());
        let path = folder.map_or_else(|| path.into(), |folder| folder.join(path));
        match source::locate(&path) {
            Ok(root) => sources.entry(root).or_default().push((index, upload)),
            Err(cause) => problems.push(origin.problem(
                "spec.source.path",
                format!("cannot use the folder `{}`: {cause}", path.display()),
            )),
        }
    }
    if problems.is_empty() { Ok(sources) } else { Err(problems) }
}
