//! The manifests below the folders of an apply.
//!
//! Sources lie there too, with YAML of their own. So a subfolder counts only if one of its files is
//! plainly a manifest and no document names it as its source. It is then read whole.

use std::{
    collections::BTreeSet,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use ignore::WalkBuilder;
use regex::Regex;
use windlass_spec::{
    Kind,
    limits::APPLY_BYTES,
    tree::{self, decode_text, is_blank},
};

use crate::{
    Files,
    error::{Error, Result},
    read::{self, is_manifest},
    tasks, template,
};

static TELLTALE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "Resource|Blueprint|Terraform|GitRepository|OCIRepository|ClusterCurator";
    Regex::new(&format!(r#"(?m)apiVersion\W+(k8s\.)?windlass/|^kind: *["']?({kinds})\b"#))
        .expect("the pattern is valid")
});

/// One manifest of each folder below the paths that has one and is not among them, in order.
pub fn manifests_below(files: &Files) -> Result<Vec<PathBuf>> {
    Ok(first_manifests(&files.paths, outside_sources(files)?))
}

fn first_manifests(arguments: &[PathBuf], below: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen: BTreeSet<_> = arguments.iter().filter_map(|it| it.canonicalize().ok()).collect();
    let mut found = Vec::new();
    for path in below {
        if let Some(folder) = path.parent().and_then(|it| it.canonicalize().ok())
            && !seen.contains(&folder)
            && !path.canonicalize().is_ok_and(|it| seen.contains(&it))
            && is_plainly_one(&path)
        {
            seen.insert(folder);
            found.push(path);
        }
    }
    found
}

/// The files below the paths, less those in the folders that documents name as their sources.
fn outside_sources(files: &Files) -> Result<Vec<PathBuf>> {
    let mut below = files_below(&files.paths)?;
    if below.iter().all(|file| files.paths.iter().any(|it| file.parent() == Some(it))) {
        return Ok(below);
    }
    let manifests = first_manifests(&files.paths, below.clone());
    let folders = manifests.iter().filter_map(|it| it.parent());
    let read = files.paths.iter().map(PathBuf::as_path).chain(folders).flat_map(read::expand);
    // Standard input can be read once only.
    let read = read.flatten().filter(|it| it.is_file());
    let named: Vec<_> = read.map(|file| (sources_named_in(&file, files), file)).collect();
    let is_within = |sources: &BTreeSet<&Path>, file: &Path| {
        let folder = file.parent().and_then(|it| Path::new(".").join(it).canonicalize().ok());
        folder.is_some_and(|folder| folder.ancestors().any(|it| sources.contains(it)))
    };
    let all = named.iter().flat_map(|(sources, _)| sources).map(PathBuf::as_path).collect();
    // A document that is itself part of a source has no say.
    let counted = named.iter().filter(|(_, file)| !is_within(&all, file));
    let sources = counted.flat_map(|(sources, _)| sources).map(PathBuf::as_path).collect();
    below.retain(|file| !is_within(&sources, file));
    Ok(below)
}

/// The canonical paths of the folders that the documents in `file` keep for themselves. One that holds
/// the file is not among them, or `source: {path: .}` would hide every manifest. Whatever is wrong
/// with the file is told when it is read in earnest.
fn sources_named_in(file: &Path, files: &Files) -> Vec<PathBuf> {
    let Ok(mut text) = read::read(file, APPLY_BYTES) else { return Vec::new() };
    let own = Path::new(".").join(&text.folder).canonicalize().unwrap_or_default();
    if files.scope.as_ref().is_some_and(|scope| template::render(&mut text, scope, None).is_err()) {
        return Vec::new();
    }
    let mut folders = Vec::new();
    for document in tree::read(text.as_input()).0.iter().filter_map(tree::normalize) {
        let spec = &document["spec"];
        let Some(source) = spec["source"]["path"].as_str().map(|it| own.join(it)) else { continue };
        let tasks = tasks::definitions(&spec["tasks"], &spec["plans"]).into_iter();
        let parents = tasks.filter(|(_, task)| task.kind == Kind::Manifests);
        folders.extend(parents.filter_map(|(_, it)| Some(source.join(it.spec["path"].as_str()?))));
        folders.push(source);
    }
    folders.iter().flat_map(|it| it.canonicalize()).filter(|it| !own.starts_with(it)).collect()
}

/// A file that may have been a folder's only manifest, until its generator failed. One with a comment
/// or a `---` is taken to be meant, as in the skeleton of an Ansible role.
pub fn emptied_below(files: &Files) -> Result<Option<PathBuf>> {
    let is_emptied = |path: &PathBuf| {
        let text = fs::read(path).and_then(decode_text);
        text.is_ok_and(|text| is_blank(&text) && !text.contains(['#', '-']))
    };
    let (emptied, others): (Vec<_>, Vec<_>) =
        outside_sources(files)?.into_iter().partition(is_emptied);
    let filled: BTreeSet<_> = others.iter().map(|path| path.parent()).collect();
    Ok(emptied.iter().find(|path| !filled.contains(&path.parent())).cloned())
}

/// All that are named as manifests are, outside hidden folders.
fn files_below(arguments: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for top in arguments.iter().filter(|it| it.is_dir()) {
        let mut walk = WalkBuilder::new(top);
        walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_name(Ord::cmp);
        for entry in walk.build() {
            match entry {
                Ok(entry) => found.extend(Some(entry.into_path()).filter(|it| is_manifest(it))),
                // A link that leads nowhere, or back up, holds nothing more.
                Err(error)
                    if error.io_error().is_none_or(|it| it.kind() == ErrorKind::NotFound) => {}
                Err(error) => {
                    return Err(Error::input(format!("cannot search for manifests: {error}")));
                }
            }
        }
    }
    Ok(found)
}

fn is_plainly_one(path: &Path) -> bool {
    fs::read(path).and_then(decode_text).is_ok_and(|text| TELLTALE.is_match(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_with_a_manifest_count_and_each_once() {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("top.yaml", "apiVersion: windlass/v1"),
            ("a/b/one.json", r#"{"apiVersion": "windlass/v1"}"#),
            ("a/b/two.yaml", "apiVersion: windlass/v1"),
            ("chart/values.yaml", "kind: ResourceQuota"),
            (".windlass/x.yaml", "apiVersion: windlass/v1"),
            ("typo/x.yaml", "apiVersion: windlas/v1\nkind: Resource"),
        ] {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let files = |paths: &[PathBuf]| Files { paths: paths.into(), ..Files::default() };
        let found = manifests_below(&files(&[root.path().into()])).unwrap();
        assert_eq!(found, ["a/b/one.json", "typo/x.yaml"].map(|it| root.path().join(it)));
        let named =
            manifests_below(&files(&[root.path().into(), root.path().join("a/b")])).unwrap();
        assert_eq!(named, [root.path().join("typo/x.yaml")]);

        let emptied = |name: &str, text: &str| {
            fs::write(root.path().join(name), text).unwrap();
            emptied_below(&files(&[root.path().into()])).unwrap()
        };
        assert_eq!(emptied("chart/more.yaml", ""), None);
        assert_eq!(emptied("typo/x.yaml", "---\n# defaults\n"), None);
        assert_eq!(emptied("typo/x.yaml", "null\n"), Some(root.path().join("typo/x.yaml")));
    }
}
