//! The manifests below the folders that `-f` names.
//!
//! Sources lie there too, with YAML of their own. So a subfolder counts only if one of its files is
//! plainly a manifest, and is then read whole, as if `-f` named it.

use std::{
    collections::BTreeSet,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use ignore::WalkBuilder;
use regex::Regex;
use windlass_spec::tree::{decode_text, is_blank};

use super::read::is_manifest;
use crate::error::{Error, Result};

static TELLTALE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "Resource|Blueprint|Terraform|GitRepository|ClusterCurator";
    Regex::new(&format!(r#"(?m)apiVersion\W+windlass/|^kind: *["']?({kinds})\b"#))
        .expect("the pattern is valid")
});

/// One manifest of each folder below `arguments` that has one and is not among them, in order.
pub fn manifests_below(arguments: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut seen: BTreeSet<_> = arguments.iter().filter_map(|it| it.canonicalize().ok()).collect();
    let mut found = Vec::new();
    for path in files_below(arguments)? {
        if let Some(folder) = path.parent().and_then(|it| it.canonicalize().ok())
            && !seen.contains(&folder)
            && !path.canonicalize().is_ok_and(|it| seen.contains(&it))
            && is_plainly_one(&path)
        {
            seen.insert(folder);
            found.push(path);
        }
    }
    Ok(found)
}

/// A file that may have been a folder's only manifest, until its generator failed. One with a comment
/// or a `---` is taken to be meant, as in the skeleton of an Ansible role.
pub fn emptied_below(arguments: &[PathBuf]) -> Result<Option<PathBuf>> {
    let is_emptied = |path: &PathBuf| {
        let text = fs::read(path).and_then(decode_text);
        text.is_ok_and(|text| is_blank(&text) && !text.contains(['#', '-']))
    };
    let (emptied, others): (Vec<_>, Vec<_>) =
        files_below(arguments)?.into_iter().partition(is_emptied);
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
                Err(error) => return Err(Error::system("search for manifests")(error)),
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
        let found = manifests_below(&[root.path().into()]).unwrap();
        assert_eq!(found, ["a/b/one.json", "typo/x.yaml"].map(|it| root.path().join(it)));
        let named = manifests_below(&[root.path().into(), root.path().join("a/b")]).unwrap();
        assert_eq!(named, [root.path().join("typo/x.yaml")]);

        let emptied = |name: &str, text: &str| {
            fs::write(root.path().join(name), text).unwrap();
            emptied_below(&[root.path().into()]).unwrap()
        };
        assert_eq!(emptied("chart/more.yaml", ""), None);
        assert_eq!(emptied("typo/x.yaml", "---\n# defaults\n"), None);
        assert_eq!(emptied("typo/x.yaml", "null\n"), Some(root.path().join("typo/x.yaml")));
    }
}
