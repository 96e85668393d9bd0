//! Keeping manifests that hold a Secret out of sources. Every task of a source can read all of it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use windlass_spec::{
    API_VERSION, Input,
    tree::{self, Content, Node, decode_text, same_word},
};

use super::{Contents, Entry};

/// Spares most files the parser.
static SECRET_KIND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)kind\W+secret\b").expect("the pattern is valid"));

/// Takes those manifests out of `contents`, whose files are named from `root`. A file that only has
/// Secrets with `apiVersion: v1` may be meant for a cluster, and goes if `is_manifest` says so of its
/// path in the archive and its path from `root`. Blocks.
pub fn leave_out_secrets(
    root: &Path,
    contents: &mut Contents,
    is_manifest: impl Fn(&Path, &Path) -> bool,
) {
    contents.retain(|path, entry| {
        let Entry::File(file) = entry else { return true };
        let text = text_of(root, file).filter(|text| SECRET_KIND.is_match(text));
        !text.is_some_and(|text| holds_secret(&text, || is_manifest(path, file)))
    });
}

/// For a source whose tasks apply the manifests in it: keeps them, and marks the archive as private if
/// one may hold a Secret. Blocks.
pub fn mark_if_secret(root: &Path, contents: &mut Contents) {
    let may_hold_one = |entry: &Entry| match entry {
        Entry::File(file) => text_of(root, file).is_some_and(|text| SECRET_KIND.is_match(&text)),
        _ => false,
    };
    if contents.values().any(may_hold_one) {
        contents.insert(PathBuf::new(), Entry::PrivateMark);
    }
}

/// For a source whose tasks are not known: whether `file` lies beside a Windlass manifest, and no
/// manifest or kustomization there names it.
pub fn is_beside_a_manifest(root: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let folder = file.parent().and_then(|it| fs::read_dir(root.join(it)).ok());
    let siblings: Vec<PathBuf> =
        folder.into_iter().flatten().flatten().map(|it| it.path()).collect();
    let others = siblings.iter().filter(|it| it.file_name() != file.file_name());
    let texts: Vec<_> = others.filter_map(|it| text_of(root, it)).collect();
    let any_has = |word: &str| texts.iter().any(|text| text.contains(word));
    any_has(API_VERSION) && !any_has(&name)
}

/// What cannot be read fails when it is packed.
fn text_of(root: &Path, file: &Path) -> Option<String> {
    let ending = file.extension()?;
    ["yaml", "yml", "json"].iter().find(|it| ending.eq_ignore_ascii_case(it))?;
    fs::read(root.join(file)).and_then(decode_text).ok()
}

fn holds_secret(text: &str, is_manifest: impl FnOnce() -> bool) -> bool {
    let says = |document: &Node, key: &str, word: &str| {
        let Content::Map(entries) = &document.content else { return false };
        let values = entries.iter().filter(|entry| same_word(&entry.key, key));
        values.filter_map(|entry| entry.value.text()).any(|text| same_word(text, word))
    };
    let (documents, _) = tree::read(Input { name: "", bytes: text.as_bytes() });
    let any = |key, word| documents.iter().any(|document| says(document, key, word));
    any("kind", "Secret") && (any("apiVersion", API_VERSION) || is_manifest())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_counts_in_a_manifest_and_not_in_a_file_for_a_cluster() {
        let (own, kubernetes) = ("apiVersion: windlass/v1\n", "apiVersion: v1\n");
        assert!(holds_secret(&format!("{own}kind: Secret"), || false));
        assert!(holds_secret(r#"{"kind": "Secret", "apiVersion": "windlass/v1"}"#, || false));
        assert!(holds_secret(
            &format!("{own}kind: Resource\n---\n{kubernetes}kind: Secret"),
            || false
        ));
        assert!(holds_secret(&format!("{kubernetes}kind: Secret"), || true));
        assert!(!holds_secret(&format!("{kubernetes}kind: Secret"), || false));
        assert!(!holds_secret(&format!("{own}kind: Resource\ntext: |\n  kind: Secret"), || true));
    }

    #[test]
    fn with_no_tasks_known_the_manifests_beside_a_file_decide() {
        let root = tempfile::tempdir().unwrap();
        let secret = "apiVersion: v1\nkind: Secret";
        let mut contents = Contents::new();
        fs::create_dir(root.path().join("objects")).unwrap();
        for (name, text) in [
            ("app.yaml", "apiVersion: windlass/v1\nkind: Resource\nresources: [named.yaml]"),
            ("named.yaml", secret),
            ("objects/a.yaml", secret),
            ("secrets.yaml", secret),
        ] {
            fs::write(root.path().join(name), text).unwrap();
            contents.insert(name.into(), Entry::File(name.into()));
        }
        leave_out_secrets(root.path(), &mut contents, |_, it| {
            is_beside_a_manifest(root.path(), it)
        });
        let kept = ["app.yaml", "named.yaml", "objects/a.yaml"].map(PathBuf::from);
        assert_eq!(Vec::from_iter(contents.into_keys()), kept);
    }
}
