//! The files of a bundle, and the target that is chosen of it.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use ignore::{WalkBuilder, overrides::OverrideBuilder};

use super::deployment::Deployment;
use crate::{Files, Place, import::Field};

pub struct Bundle {
    pub name: Option<String>,
    /// The root, and then what it includes.
    pub files: Vec<Field>,
    pub target: Option<Target>,
    pub deployment: Deployment,
}

pub struct Target {
    pub name: String,
    pub is_default: bool,
    /// What each file says of it.
    pub layers: Vec<Field>,
    /// The values of variables that the user keeps for it outside the bundle's files.
    pub overrides: Vec<Field>,
}

impl Bundle {
    /// `None` once the choice of a target has been refused.
    pub fn read(root: &Field, folder: &Path, options: &Files) -> Option<Self> {
        let wanted = options.target.as_deref();
        let mut files = vec![root.clone()];
        for path in included(root, folder, &options.place) {
            let name = path.display().to_string();
            match fs::read(&path) {
                Ok(bytes) => files.extend(root.notes().read(&name, &bytes)),
                Err(error) => root.get("include").refuse(format!("cannot read `{name}`: {error}")),
            }
        }
        let about = root.get("bundle");
        for (key, field) in about.entries() {
            if !key.eq_ignore_ascii_case("name") {
                field.leave_out("it concerns the bundle's own deployment");
            }
        }
        let targets: Vec<_> = files.iter().flat_map(|file| file.get("targets").entries()).collect();
        let mut names: Vec<&str> = targets.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let mut marked = targets.iter().filter(|(_, target)| target.get("default").is_true());
        let default = marked.next().map(|(name, _)| name.as_str());
        for (_, again) in marked.filter(|(name, _)| Some(name.as_str()) != default) {
            again.get("default").refuse("another target is the default already");
        }
        let default = default.or(names.first().copied().filter(|_| names.len() == 1));
        let chosen = wanted.or(default);
        if chosen.map_or(!names.is_empty(), |chosen| !names.contains(&chosen)) {
            let fault =
                wanted.map_or("none is the default".into(), |it| format!("none is called `{it}`"));
            let advice = match names.join(", ") {
                names if names.is_empty() => "leave --target out".to_owned(),
                names => format!("give --target with one of {names}"),
            };
            root.get("targets").refuse(format!("{fault}: {advice}"));
            return None;
        }
        let (own, others): (Vec<_>, _) =
            targets.iter().partition(|(name, _)| Some(name.as_str()) == chosen);
        others.iter().for_each(|(_, other)| other.ignore());
        let kept = folder.join(".databricks/bundle").join(chosen.unwrap_or("default"));
        let deployment = Deployment::read(&kept, &options.place, root.notes());
        let target = chosen.map(|name| Target {
            name: name.to_owned(),
            is_default: chosen == default,
            layers: own.into_iter().map(|(_, layer)| layer.clone()).collect(),
            overrides: overrides(root, &kept, &options.place),
        });
        Some(Self { name: about.get("name").filled(), files, target, deployment })
    }

    /// The files and then the target: a later one wins.
    pub fn layers(&self) -> impl Iterator<Item = &Field> {
        self.files.iter().chain(self.target.iter().flat_map(|target| &target.layers))
    }

    /// A setting as the last layer that has it gives it.
    pub fn last(&self, setting: impl Fn(&Field) -> Field) -> Option<Field> {
        self.layers().map(setting).filter(Field::is_given).inspect(Field::ignore).last()
    }
}

fn overrides(root: &Field, folder: &Path, place: &Place) -> Vec<Field> {
    let path = folder.join("variable-overrides.json");
    let name = path.display().to_string();
    if !place.reaches(&path) {
        root.notes().refuse_file(&name, "is outside the source");
        return Vec::new();
    }
    match fs::read(&path) {
        Ok(bytes) => return root.notes().read(&name, &bytes),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => root.notes().refuse_file(&name, format!("cannot be read: {error}")),
    }
    Vec::new()
}

/// The files that a bundle's `include` names, each pattern's in order of name.
pub fn included(root: &Field, folder: &Path, place: &Place) -> Vec<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let itself = Path::new(root.file()).canonicalize().ok();
    let mut paths = Vec::new();
    for field in root.get("include").items() {
        let Some(pattern) = field.required().text() else { continue };
        let fixed = pattern.split(['*', '?', '[']).next().unwrap_or_default();
        if !place.reaches(&folder.join(fixed)) {
            field.refuse("this leads out of the source");
            continue;
        }
        let found = if pattern.contains(['*', '?', '[']) {
            matches(folder, &pattern).unwrap_or_else(|error| {
                field.refuse(format!("cannot look for these files: {error}"));
                Vec::new()
            })
        } else {
            vec![folder.join(pattern)]
        };
        for path in found {
            let is_itself = itself.is_some() && path.canonicalize().ok() == itself;
            if !is_itself && !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}

fn matches(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, ignore::Error> {
    let parts: Vec<_> = pattern.split('/').filter(|part| *part != ".").collect();
    let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '['])).count();
    let (base, rest) = (folder.join(parts[..fixed].join("/")), &parts[fixed..]);
    if !base.is_dir() {
        return Ok(Vec::new());
    }
    let wanted = OverrideBuilder::new(&base).add(&format!("/{}", rest.join("/")))?.build()?;
    let walk = WalkBuilder::new(&base)
        .standard_filters(false)
        .overrides(wanted)
        .max_depth(Some(rest.len()))
        .sort_by_file_path(Path::cmp)
        .build();
    let paths = walk.map(|entry| entry.map(ignore::DirEntry::into_path));
    Ok(paths.collect::<Result<Vec<_>, _>>()?.into_iter().filter(|path| path.is_file()).collect())
}
