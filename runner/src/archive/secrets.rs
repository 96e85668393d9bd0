//! Keeping manifests that hold a Secret out of sources. Every task of a source can read all of it.

use std::{fs, path::Path};

use windlass_spec::{
    API_VERSION, Input,
    tree::{self, Content, Node, decode_text, same_word},
};

use super::{Contents, Entry};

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
        let ending = path.extension().unwrap_or_default();
        let is_data = ["yaml", "yml", "json"].iter().any(|it| ending.eq_ignore_ascii_case(it));
        // What cannot be read fails when it is packed.
        let text = is_data.then(|| fs::read(root.join(&*file)).and_then(decode_text).ok());
        !text.flatten().is_some_and(|text| holds_secret(&text, is_manifest(path, file)))
    });
}

fn holds_secret(text: &str, is_manifest: bool) -> bool {
    if !is_manifest && !text.contains(API_VERSION) {
        return false;
    }
    let says = |document: &Node, key: &str, word: &str| {
        let Content::Map(entries) = &document.content else { return false };
        let values = entries.iter().filter(|entry| same_word(&entry.key, key));
        values.filter_map(|entry| entry.value.text()).any(|text| same_word(text, word))
    };
    let (documents, _) = tree::read(Input { name: "", bytes: text.as_bytes() });
    let any = |key, word| documents.iter().any(|document| says(document, key, word));
    any("kind", "Secret") && (is_manifest || any("apiVersion", API_VERSION))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_counts_in_a_manifest_and_not_in_a_file_for_a_cluster() {
        let (own, kubernetes) = ("apiVersion: windlass/v1\n", "apiVersion: v1\n");
        assert!(holds_secret(&format!("{own}kind: Secret"), false));
        assert!(holds_secret(r#"{"kind": "Secret", "apiVersion": "windlass/v1"}"#, false));
        assert!(holds_secret(
            &format!("{own}kind: Resource\n---\n{kubernetes}kind: Secret"),
            false
        ));
        assert!(holds_secret(&format!("{kubernetes}kind: Secret"), true));
        assert!(!holds_secret(&format!("{kubernetes}kind: Secret"), false));
        assert!(!holds_secret(&format!("{own}kind: Resource\ntext: |\n  kind: Secret"), true));
    }
}
