//! What Terraform and OpenTofu read.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Search, environment, text, texts};

const CONFIGURATION: [&str; 4] = ["*.tf", "*.tf.json", "*.tofu", "*.tofu.json"];
const IN_ROOT_MODULE: [&str; 5] = [
    "terraform.tfvars",
    "terraform.tfvars.json",
    "*.auto.tfvars",
    "*.auto.tfvars.json",
    ".terraform.lock.hcl",
];
const STATES: [&str; 2] = ["terraform.tfstate", "terraform.tfstate.d/*/terraform.tfstate"];

/// Returns the files that select another workspace than the task would use.
pub fn task(search: &mut Search, spec: &Value) -> Vec<PathBuf> {
    let mut selections = Vec::new();
    for folder in search.find(Path::new(""), spec["path"].as_str().unwrap_or_default()) {
        root_module(search, &folder);
        texts(&spec["varFiles"]).into_iter().for_each(|file| search.add_files(&folder, file));
        environment(search, &folder, spec);
        let selection = folder.join(".terraform/environment");
        if spec["workspace"].is_null()
            && spec["env"]["TF_WORKSPACE"].is_null()
            && !matches!(search.read(&selection).trim(), "" | "default")
        {
            selections.push(selection);
        }
    }
    selections
}

pub fn root_module(search: &mut Search, folder: &Path) {
    if !search.is_new("root module", folder) {
        return;
    }
    IN_ROOT_MODULE.iter().for_each(|pattern| search.add_files(folder, pattern));
    search.add_trees(folder, "terraform.d/plugins");
    for pattern in STATES {
        for state in search.find(folder, pattern) {
            // A move to another backend leaves an empty file behind.
            if !search.is_empty(&state) {
                search.add(state);
            }
        }
    }
    module(search, folder, folder);
}

fn module(search: &mut Search, root: &Path, folder: &Path) {
    if !search.is_new("module", folder) {
        return;
    }
    for pattern in CONFIGURATION {
        for file in search.find(folder, pattern) {
            let code = search.read(&file);
            search.add(file);
            for line in text::lines(&code).filter(|line| !line.starts_with("//")) {
                named_paths(search, root, folder, line);
            }
        }
    }
}

/// Adds what the strings of one line name, judged by the word in front of each.
fn named_paths(search: &mut Search, root: &Path, folder: &Path, line: &str) {
    // A string of a module starts at the root module, unless it says otherwise.
    let anchor = |literal: &str| match literal.strip_prefix("${path.module}") {
        Some(rest) => (folder, format!(".{rest}")),
        None => (root, literal.replace("${path.root}", ".").replace("${path.cwd}", ".")),
    };
    let line =
        line.replace("(path.module,", "(\"${path.module}\",").replace("(path.root,", "(\".\",");
    let pieces: Vec<_> = line.split('"').collect();
    for at in (1..pieces.len()).step_by(2) {
        let is_name = |c: char| c.is_alphanumeric() || c == '_';
        // In JSON the word is the string before.
        let before =
            if pieces[at - 1].trim() == ":" && at > 2 { pieces[at - 2] } else { pieces[at - 1] };
        let word = before.rsplit(|c| !is_name(c)).find(|word| !word.is_empty()).unwrap_or_default();
        let (start, path) = anchor(pieces[at]);
        match word {
            "fileset" => {
                let pattern = pieces.get(at + 2).unwrap_or(&"*").replace('{', "${");
                search.add_files(start, &format!("{path}/{pattern}"));
            }
            _ if !text::is_specific(&path) => {}
            "source" => {
                if pieces[at].starts_with('.') {
                    search.find(folder, &path).iter().for_each(|it| module(search, root, it));
                }
                search.add_files(start, &path);
            }
            "source_dir" | "source_file" => search.add_trees(start, &path),
            // The state of a `local` backend, or of `terraform_remote_state`.
            "path" if path.ends_with(".tfstate") => search.add_files(start, &path),
            _ if before.trim_end().ends_with('(') && word.contains("file") => {
                search.add_files(start, &path);
            }
            // What a resource writes may be there from a run by hand.
            _ if word.contains("filename") || word.contains("output") => {}
            // It is read by way of a local, or of a module's variable.
            _ if pieces[at].starts_with("${path.")
                && !path.contains("${")
                && !path.ends_with('.') =>
            {
                search.add_trees(start, &path);
            }
            _ => {}
        }
    }
}
