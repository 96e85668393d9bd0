use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::workspace::Entry;

/// A folder whose `app` is the source of a Terraform task.
struct Tree(TempDir);

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| tree.write(name, text));
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn git(&self, lines: &[&str]) {
        for line in lines {
            let mut git = Command::new("git");
            git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&self.0);
            let output = git.args(line.split(' ')).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    }

    /// The files and links that are packed.
    fn select(&self) -> Result<Vec<String>, SourceError> {
        let selector = Selector::new([self.path("app/applied.yaml")].into(), Place::Machine);
        let task = Task { kind: Kind::Terraform, spec: json!({}), artifacts: Vec::new() };
        let mut contents = selector.select_for(&self.path("app"), &[task])?.contents;
        contents.retain(|_, entry| *entry != Entry::Folder);
        Ok(contents.keys().map(|path| path.display().to_string()).collect())
    }

    #[track_caller]
    fn packed(&self) -> Vec<String> {
        self.select().unwrap()
    }

    #[track_caller]
    fn undecided(&self) -> Vec<String> {
        match self.select() {
            Err(SourceError::Undecided { paths, .. }) => {
                paths.iter().map(|path| path.display().to_string()).collect()
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn state_keys_and_the_manifests_stay_out_but_hidden_files_go_in() {
    let names = [
        "app/.env",
        "app/applied.yaml",
        "app/other.yaml",
        "app/tf/.terraform/plugin",
        "app/sub/.windlass/db",
        "app/data/secrets.key",
        "app/data/admin.token",
    ];
    assert_eq!(Tree::new(&names.map(|name| (name, ""))).packed(), [".env", "other.yaml"]);
}

#[test]
fn a_parents_gitignore_counts_only_within_its_repository() {
    let tree = Tree::new(&[
        (".gitignore", "*.log"),
        ("app/.gitignore", "*.tmp\n.gitignore"),
        ("app/a.log", ""),
        ("app/a.tmp", ""),
        ("app/a.txt", ""),
    ]);
    assert_eq!(tree.packed(), ["a.log", "a.txt"]);
    tree.write(".git/HEAD", "");
    assert_eq!(tree.packed(), ["a.txt"]);
    tree.write("app/.git/HEAD", "");
    assert_eq!(tree.packed(), ["a.log", "a.txt"]);
}

#[test]
fn windlassignore_overrules_what_git_tracks_which_overrules_gitignore() {
    let tree = Tree::new(&[
        (".gitignore", "*.tgz\nvendor/"),
        ("app/.windlassignore", "*.md\n!built.tgz\n!/vendor/deep/wanted"),
        ("app/README.md", ""),
        ("app/dist/built.tgz", ""),
        ("app/dist/fetched.tgz", ""),
        ("app/vendor/deep/other", ""),
        ("app/vendor/deep/wanted", ""),
        ("app/vendor/lib/tracked", ""),
        ("app/vendor/lib/untracked", ""),
    ]);
    tree.git(&["init", "add --force app/README.md app/vendor/lib/tracked"]);
    assert_eq!(tree.packed(), ["dist/built.tgz", "vendor/deep/wanted", "vendor/lib/tracked"]);
}

#[test]
fn an_ignored_input_is_refused_until_it_is_said_to_be_in_or_out() {
    let tree = Tree::new(&[
        (".git/HEAD", ""),
        (".gitignore", "*.tfstate\nprivate/\n*.log"),
        ("app/debug.log", ""),
        ("app/private/values", ""),
        ("app/terraform.tfstate", "{}"),
    ]);
    symlink("private/values", tree.path("app/terraform.tfvars")).unwrap();
    assert_eq!(tree.undecided(), ["private/values", "terraform.tfstate"]);
    tree.write("app/.windlassignore", "!/private/values\n/terraform.tfstate");
    assert_eq!(tree.packed(), ["private/values", "terraform.tfvars"]);
}

#[test]
fn a_workspace_that_was_selected_by_hand_is_refused() {
    let tree = Tree::new(&[("app/.terraform/environment", "default"), ("app/main.tf", "")]);
    assert_eq!(tree.packed(), ["main.tf"]);
    tree.write("app/.terraform/environment", "prod");
    assert!(matches!(tree.select(), Err(SourceError::Workspace(_))));
    tree.write("app/.windlassignore", ".terraform");
    assert_eq!(tree.packed(), ["main.tf"]);
}

#[test]
fn a_link_is_followed_only_to_what_its_repository_would_upload() {
    let tree = Tree::new(&[("app/a", ""), ("shared/b", ""), ("shared/c.key", "")]);
    symlink(tree.path("shared"), tree.path("app/absolute")).unwrap();
    assert!(matches!(tree.select(), Err(SourceError::Link(_))));
    tree.write(".git/config", "");
    tree.write(".gitignore", "*.key");
    symlink("../.git/config", tree.path("app/settings")).unwrap();
    assert_eq!(tree.packed(), ["a", "absolute/b"]);

    tree.write("d.key", "");
    symlink("../d.key", tree.path("app/key")).unwrap();
    assert_eq!(tree.undecided(), ["d.key"]);
    tree.write(".windlassignore", "!/d.key");
    assert_eq!(tree.packed(), ["a", "absolute/b", "key"]);
}

#[test]
fn what_is_not_checked_out_is_refused_unless_it_is_left_out() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    let tree = Tree::new(&[
        (".gitattributes", "*.bin filter=lfs"),
        (".gitmodules", "[submodule \"lib\"]\npath = app/lib\nurl = ../lib"),
        ("app/model.bin", pointer),
        ("app/sample.txt", pointer),
        ("app/sparse", ""),
    ]);
    let pin = format!("update-index --add --cacheinfo 160000,{},app/lib", "1".repeat(40));
    tree.git(&["init", "add app/sparse", "update-index --skip-worktree app/sparse", &pin]);
    fs::remove_file(tree.path("app/sparse")).unwrap();
    assert!(matches!(tree.select(), Err(SourceError::Submodule(_))));
    tree.write("app/.windlassignore", "lib/");
    assert!(matches!(tree.select(), Err(SourceError::Sparse(_))));
    tree.write("app/.windlassignore", "lib/\nsparse");
    assert!(matches!(tree.select(), Err(SourceError::Pointer(_))));
    tree.write("app/model.bin", "content");
    assert_eq!(tree.packed(), ["model.bin", "sample.txt"]);
}

#[test]
fn a_manifest_with_a_secret_stays_out_though_it_is_not_being_applied() {
    let (own, kubernetes) =
        ("apiVersion: windlass/v1\nkind: Secret", "apiVersion: v1\nkind: Secret");
    let tree = Tree::new(&[
        ("app/secrets.yaml", kubernetes),
        ("app/prod/secrets.yml", own),
        ("app/objects/secret.yaml", kubernetes),
    ]);
    assert_eq!(tree.packed(), ["objects/secret.yaml"]);

    let selector = Selector::new([tree.path("app/applied.yaml")].into(), Place::Machine);
    let task = Task { kind: Kind::Apply, spec: json!({"resources": ["."]}), artifacts: Vec::new() };
    let contents = selector.select_for(&tree.path("app"), &[task]).unwrap().contents;
    assert!(contents.contains_key(Path::new("secrets.yaml")));
}

#[test]
fn an_ignored_path_that_a_local_or_a_module_is_given_counts_as_read() {
    let code = "locals { f = \"${path.module}/local.yaml\" }\nsource_path = \"${path.module}/fn\"\n\
                filename = \"${path.module}/made.ini\"";
    let names = ["app/local.yaml", "app/fn/node_modules/a.js", "app/made.ini"].map(|it| (it, "x"));
    let tree = Tree::new(&names);
    tree.write("app/main.tf", code);
    tree.write("app/.gitignore", "local.yaml\nnode_modules\nmade.ini");
    assert_eq!(tree.undecided(), ["fn/node_modules/a.js", "local.yaml"]);
}
