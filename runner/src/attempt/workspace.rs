//! The fresh folder in which an attempt or a check runs.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use windlass_proto::v1;

use super::Halt;
use crate::{
    archive::{self, Archive, ArchiveError},
    scratch::{Folder, blocking},
    services::Services,
};

/// Removed when the last clone is dropped.
#[derive(Clone)]
pub struct Workspace(Arc<Folder>);

impl Workspace {
    pub async fn prepare(
        services: &Services,
        content: v1::Workspace,
    ) -> Result<Self, ArchiveError> {
        let mut archives = Vec::new();
        for digest in &content.archives {
            archives.push(services.archives.get(digest, &services.link, &services.scratch).await?);
        }
        let scratch = services.scratch.clone();
        blocking(move || {
            let workspace = Self(Arc::new(scratch.folder().map_err(ArchiveError::Stream)?));
            let root = workspace.root();
            fs::create_dir(&root).map_err(ArchiveError::Stream)?;
            for (path, text) in &content.files {
                archive::write_file(
                    &root,
                    Path::new(path),
                    text.starts_with("#!"),
                    text.as_bytes(),
                )?;
            }
            for cached in archives {
                archive::unpack(File::open(&cached.path).map_err(ArchiveError::Stream)?, &root)?;
            }
            Ok(workspace)
        })
        .await
    }

    /// The folder that holds the source.
    pub fn root(&self) -> PathBuf {
        self.aside("work")
    }

    /// A place for one of the runner's own files, where the task does not come across it.
    pub fn aside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Packs `paths` and all that is under them. Blocks.
    pub(super) fn pack(&self, paths: &[String]) -> Result<Archive, Halt> {
        let halt = |error| Halt::archive("pack the artifacts", &error);
        let root = self.root();
        let mut entries = Vec::new();
        for path in paths {
            entries.extend(archive::walk(&root, Path::new(path)).map_err(|error| match error {
                ArchiveError::File { cause, .. }
                    if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    Halt::fatal(format!("the artifact `{path}` is not in the task's workspace"))
                }
                error => halt(error),
            })?);
        }
        Archive::pack_in(self.0.path(), &root, &entries).map_err(halt)
    }
}
