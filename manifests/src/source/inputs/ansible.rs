//! What Ansible reads.

use std::path::Path;

use serde_json::Value;

use super::{Search, environment, text, texts};

const VARIABLES: [&str; 2] = ["group_vars", "host_vars"];
const BESIDE_PLAYBOOK: [&str; 9] = [
    "roles",
    "collections",
    "library",
    "module_utils",
    "*_plugins",
    "vars",
    "files",
    "templates",
    "tasks",
];
/// The settings of `ansible.cfg` that name something to read, beside `inventory`.
const SETTINGS: [&str; 8] = [
    "roles_path",
    "collections_path*",
    "library",
    "module_utils",
    "*_plugins",
    "*password_file",
    "vault_identity_list",
    "private_key_file",
];
/// The keys whose values are prose, or paths on the managed host.
const NOT_LOCAL: [&str; 7] = ["name", "msg", "hosts", "dest", "path", "creates", "removes"];

pub fn task(search: &mut Search, spec: &Value) {
    let top = Path::new("");
    for file in search.find(top, spec["playbook"].as_str().unwrap_or_default()) {
        playbook(search, &file);
    }
    spec["inventory"].as_str().into_iter().for_each(|path| inventory(search, top, path));
    texts(&spec["requirements"]).into_iter().for_each(|path| search.add_files(top, path));
    environment(search, top, spec);
    for file in search.find(top, spec["env"]["ANSIBLE_CONFIG"].as_str().unwrap_or("ansible.cfg")) {
        configuration(search, &file);
    }
}

pub fn configuration(search: &mut Search, file: &Path) {
    search.add(file.to_owned());
    let folder = file.parent().unwrap_or(file);
    for line in text::lines(&search.read(file)) {
        let words = text::paths(line);
        let Some((key, paths)) = words.split_first().filter(|_| !line.starts_with(';')) else {
            continue;
        };
        if key == "inventory" {
            paths.iter().for_each(|path| inventory(search, folder, path));
        } else if SETTINGS.iter().any(|setting| text::fits(key, setting)) {
            paths.iter().for_each(|path| search.add_trees(folder, path));
        }
    }
}

pub fn inventory(search: &mut Search, folder: &Path, pattern: &str) {
    if !text::is_specific(pattern) {
        return;
    }
    search.add_trees(folder, pattern);
    for path in search.find(folder, pattern) {
        if let Some(beside) = path.parent().filter(|_| !search.is_folder(&path)) {
            VARIABLES.iter().for_each(|name| search.add_trees(beside, name));
        }
    }
}

pub fn playbook(search: &mut Search, file: &Path) {
    if let Some(folder) = file.parent().filter(|_| search.is_new("playbook", file)) {
        VARIABLES.iter().chain(&BESIDE_PLAYBOOK).for_each(|name| search.add_trees(folder, name));
        named_paths(search, folder, file);
    }
}

/// Adds a file of plays, tasks or variables, and what it names. `home` is its playbook's folder.
fn named_paths(search: &mut Search, home: &Path, file: &Path) {
    if !search.is_new("tasks", file) {
        return;
    }
    search.add(file.to_owned());
    let code = search.read(file).replace("{{ playbook_dir }}", ".");
    for line in text::lines(&code) {
        let words = text::paths(line);
        let key = words.first().and_then(|key| key.rsplit('.').next()).unwrap_or_default();
        if NOT_LOCAL.contains(&key) {
            continue;
        }
        for (word, folder) in
            words.iter().flat_map(|it| [(it, home), (it, file.parent().unwrap_or(home))])
        {
            for path in search.find(folder, word) {
                match key {
                    "import_playbook" => playbook(search, &path),
                    "src" | "dir" | "role" if word != key => search.add_trees(folder, word),
                    _ if word.ends_with(".yml") || word.ends_with(".yaml") => {
                        named_paths(search, home, &path);
                    }
                    _ => search.add(path),
                }
            }
        }
    }
}
