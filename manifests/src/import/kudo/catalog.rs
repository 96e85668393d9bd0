//! The packages of one input, which Instances and other packages may name.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use windlass_spec::API_VERSION;

use super::{
    contents::{Contents, is_archive},
    package::Package,
};
use crate::{
    Place,
    import::{Field, Notes, format::Format, neighbours::Root},
};

pub struct Catalog<'a> {
    notes: &'a Notes,
    place: &'a Place,
    entries: Vec<Entry>,
    /// The OperatorVersions that Instances name.
    installed: BTreeSet<String>,
    /// Those that other packages install. It is filled once all have been added.
    children: OnceCell<BTreeSet<String>>,
    /// Those whose Blueprint has been given out.
    converted: BTreeSet<String>,
}

struct Entry {
    package: Package,
    given_as: Given,
}

enum Given {
    /// A folder or an archive, by its canonical path.
    Package(PathBuf),
    Document(Field, Format),
}

fn canonical(path: &Path) -> PathBuf {
    Path::new(".").join(path).canonicalize().unwrap_or_else(|_| path.into())
}

/// Where the package of a `KudoOperator` task is, if it is named by a path.
fn path_of(task: &Field, parent: &Package) -> Option<PathBuf> {
    let written = task.get("package").text().filter(|it| !it.contains("://"))?;
    (written.starts_with(['.', '/']) || is_archive(written.as_ref()))
        .then(|| parent.contents.folder().join(written))
}

impl<'a> Catalog<'a> {
    pub fn new(notes: &'a Notes, place: &'a Place) -> Self {
        Self {
            notes,
            place,
            entries: Vec::new(),
            installed: BTreeSet::new(),
            children: OnceCell::new(),
            converted: BTreeSet::new(),
        }
    }

    pub fn add_package(&mut self, location: &Path) {
        if self.at(location).is_none()
            && let Some(package) = Package::open(location, self.notes)
        {
            self.add(package, Given::Package(canonical(location)));
        }
    }

    /// Passes over a document that is not KUDO's.
    pub fn add_document(&mut self, Root { format, field: root, .. }: &Root, folder: &Path) {
        let package = match format {
            Format::Operator => Package::from_files(root, Contents::folder_at(folder)),
            Format::OperatorVersion => Package::from_object(root),
            Format::Instance => {
                return self
                    .installed
                    .extend(root.get("spec").get("operatorVersion").get("name").text());
            }
            _ => return,
        };
        self.add(package, Given::Document(root.clone(), *format));
    }

    fn add(&mut self, package: Package, given_as: Given) {
        let paths: Vec<_> = package
            .dependencies()
            .into_iter()
            .filter_map(|it| Some((path_of(&it, &package)?, it)))
            .collect();
        self.entries.push(Entry { package, given_as });
        for (path, task) in paths {
            match self.place.reaches(&path) {
                true => self.add_package(&path),
                false => task.get("package").refuse("this leads out of the source"),
            }
        }
    }

    fn at(&self, location: &Path) -> Option<usize> {
        let location = canonical(location);
        self.entries
            .iter()
            .position(|it| matches!(&it.given_as, Given::Package(path) if *path == location))
    }

    /// The package whose OperatorVersion has that name.
    pub fn named(&self, object_name: &str) -> Option<&Package> {
        self.entries.iter().map(|it| &it.package).find(|it| is_called(it, object_name))
    }

    /// The package that the `spec` of a `KudoOperator` task names.
    fn child(&self, task: &Field, parent: &Package) -> Option<usize> {
        let [version, app_version] =
            ["operatorVersion", "appVersion"].map(|key| task.get(key).filled());
        if let Some(path) = path_of(task, parent) {
            return self.at(&path);
        }
        let name = task.get("package").required().text()?;
        let fits = |it: &Package| {
            it.name == name
                && version.iter().all(|own| *own == it.version)
                && app_version.iter().all(|own| it.app_version.as_ref() == Some(own))
        };
        let found: Vec<_> =
            (0..self.entries.len()).filter(|index| fits(&self.entries[*index].package)).collect();
        let names: BTreeSet<_> =
            found.iter().map(|index| self.entries[*index].package.object_name()).collect();
        let version = version.map(|it| format!(" at version {it}")).unwrap_or_default();
        match names.len() {
            0 => task.get("package").refuse(format!("the package `{name}`{version} is not in the input, and no repository is asked: give it with another -f")),
            1 => {}
            _ => task.get("package").refuse(format!("the input has several packages `{name}`{version}: give `operatorVersion` and `appVersion`")),
        }
        found.first().copied()
    }

    fn children(&self, index: usize) -> Vec<usize> {
        let parent = &self.entries[index].package;
        parent.dependencies().iter().filter_map(|task| self.child(task, parent)).collect()
    }

    pub fn convert_package(&mut self, location: &Path) -> Vec<Value> {
        self.at(location).map(|index| self.convert(index)).unwrap_or_default()
    }

    pub fn convert_document(&mut self, root: &Field) -> Vec<Value> {
        let index = self
            .entries
            .iter()
            .position(|it| matches!(&it.given_as, Given::Document(own, _) if own.is(root)));
        root.ignore();
        let Some(index) = index else { return Vec::new() };
        let own = &self.entries[index].package;
        let mut packages = self.entries.iter().map(|it| &it.package);
        if !self.is_installed(own)
            && packages.any(|it| it.reference() == own.reference() && self.is_installed(it))
        {
            root.warn("left out: the Instances use another `appVersion` of this version");
            return Vec::new();
        }
        self.convert(index)
    }

    fn is_installed(&self, package: &Package) -> bool {
        self.installed.iter().any(|name| is_called(package, name))
    }

    /// The Blueprints of a package and of those that it installs, and a Resource unless the input has one.
    fn convert(&mut self, index: usize) -> Vec<Value> {
        let mut documents = Vec::new();
        self.add_blueprints(index, &mut Vec::new(), &mut documents);
        let Entry { package, given_as } = &self.entries[index];
        let children = self.children.get_or_init(|| {
            let all = (0..self.entries.len()).flat_map(|parent| self.children(parent));
            all.map(|child| self.entries[child].package.object_name()).collect()
        });
        if !children.contains(&package.object_name())
            && !self.is_installed(package)
            && !matches!(given_as, Given::Document(_, Format::OperatorVersion))
        {
            let (metadata, spec) =
                (json!({"name": package.name}), json!({"blueprint": package.reference()}));
            documents.push(json!({"apiVersion": API_VERSION, "kind": "Resource", "metadata": metadata, "spec": spec}));
        }
        documents
    }

    /// `parents` are the packages on the way to this one.
    fn add_blueprints(
        &mut self,
        index: usize,
        parents: &mut Vec<usize>,
        documents: &mut Vec<Value>,
    ) {
        let package = &self.entries[index].package;
        if parents.contains(&index) {
            return package.operator.get("tasks").refuse(format!(
                "`{}` installs itself, through its `KudoOperator` tasks",
                package.name
            ));
        }
        if !self.converted.insert(package.object_name()) {
            return;
        }
        documents.push(
            package.blueprint(&|task| Some(&self.entries[self.child(task, package)?].package)),
        );
        parents.push(index);
        self.children(index)
            .into_iter()
            .for_each(|child| self.add_blueprints(child, parents, documents));
        parents.pop();
    }
}

/// Early releases of KUDO left the application's version out.
fn is_called(package: &Package, object_name: &str) -> bool {
    package.object_name() == object_name
        || format!("{}-{}", package.name, package.version) == object_name
}
