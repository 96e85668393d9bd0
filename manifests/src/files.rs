//! Which files are read, and how.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;
use serde_json::Value;
use windlass_spec::Labels;

use crate::{
    Manifests, Unparsed,
    error::{Error, Result},
    read::{self, ManifestText},
    subfolders, template,
};

/// The input of one apply.
#[derive(Default)]
pub struct Files {
    /// Files and folders. `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// Whether the folders below those are read too, if they hold manifests.
    pub recursive: bool,
    /// Values for each Resource's `params`.
    pub params: Labels,
    /// Of a Databricks bundle.
    pub target: Option<String>,
    /// If the files are Jinja templates, all that they may name.
    pub scope: Option<Value>,
    /// The canonical paths of files that are no templates even so.
    pub verbatim: BTreeSet<PathBuf>,
    /// Set in a preview: whether the scope may lack outputs that are yet to come.
    pub outputs_are_open: Option<bool>,
    /// Whose files they are.
    pub place: Place,
    /// If a scheduler can be asked: the labels of the resource that has a name.
    pub stored_labels: Option<Box<StoredLabels>>,
}

type StoredLabels = dyn Fn(&str) -> Result<Option<Labels>, String> + Send;

/// Whose files are read.
#[derive(Clone, Default, PartialEq)]
pub enum Place {
    /// The user's own, who may name any file, and whose git and environment count.
    #[default]
    Machine,
    /// Those of the workspace at this canonical path. Nothing outside it is read.
    Workspace(PathBuf),
}

impl Place {
    /// Whether `path` may be read. What is not there may be tried.
    pub(crate) fn reaches(&self, path: &Path) -> bool {
        let Self::Workspace(root) = self else { return true };
        let real = path.ancestors().find_map(|it| it.canonicalize().ok());
        real.is_some_and(|it| it.starts_with(root))
    }

    fn check_links(&self) -> Result<()> {
        let Self::Workspace(root) = self else { return Ok(()) };
        let entries = WalkBuilder::new(root).standard_filters(false).build().flatten();
        let mut links = entries.filter(ignore::DirEntry::path_is_symlink);
        match links.find(|link| !self.reaches(link.path())) {
            Some(link) => Err(outside(link.path())),
            None => Ok(()),
        }
    }
}

fn outside(path: &Path) -> Error {
    Error::input(format!("`{}` leads out of the source", path.display()))
}

impl Files {
    /// Documents that name no namespace go to `namespace`.
    pub fn read<'a>(&'a self, namespace: &'a str) -> Result<Unparsed<'a>> {
        self.place.check_links()?;
        if let Some(path) = self.paths.iter().find(|it| !self.place.reaches(it)) {
            return Err(outside(path));
        }
        let paths = if self.recursive { read::with_subfolders(self)? } else { self.paths.clone() };
        let mut files = read::read_all(&paths)?;
        if let Some(scope) = &self.scope {
            let mut templates = files.iter_mut().filter(|it| {
                !it.is_package && !it.locations.iter().any(|it| self.verbatim.contains(it))
            });
            templates.try_for_each(|file| template::render(file, scope, self.outputs_are_open))?;
        }
        Ok(Unparsed { options: self, files, namespace })
    }

    /// Whether nothing but their content can say that `files` are another tool's.
    pub(crate) fn may_be_native(&self, files: &[ManifestText]) -> bool {
        self.target.is_none() && !files.iter().any(|it| it.is_package)
    }

    /// Why `manifests`, which were read from these files, may lack documents that are still meant to
    /// be there. Nothing may be pruned then.
    pub fn doubt(&self, manifests: &Manifests) -> Result<Option<String>> {
        let emptied = if self.recursive { subfolders::emptied_below(self)? } else { None };
        let emptied = emptied.map(|file| file.display().to_string());
        if let Some(file) = manifests.blank_file().or(emptied.as_deref()) {
            return Ok(Some(format!("`{file}` is empty. Remove the file if that is meant")));
        }
        let unread = if self.recursive { Vec::new() } else { subfolders::manifests_below(self)? };
        let advice =
            |it: &PathBuf| format!("`{}` is not read. Give -R, or name files", it.display());
        Ok(unread.first().map(advice))
    }
}
