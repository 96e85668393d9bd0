//! What a command or a script names, and what the tools that it calls load by themselves.

use std::{collections::HashSet, path::Path};

use serde_json::Value;

use super::{Search, ansible, environment, kubernetes, terraform, text, texts};

const SCRIPTS: [&str; 7] = ["script", "create", "observe", "update", "start", "stop", "destroy"];
/// The words after which a path is written, not read.
const BEFORE_OUTPUT: [&str; 6] = [">", "-o", "-out", "--output", "tee", "touch"];

pub fn task(search: &mut Search, spec: &Value) {
    texts(&spec["pod"]).into_iter().for_each(|file| search.add_files(Path::new(""), file));
    for folder in search.find(Path::new(""), spec["workdir"].as_str().unwrap_or_default()) {
        environment(search, &folder, spec);
        script(search, &folder, &texts(&spec["command"]).join(" "));
        for code in SCRIPTS.iter().filter_map(|field| spec[field].as_str()) {
            script(search, &folder, code);
        }
    }
}

fn script(search: &mut Search, start: &Path, code: &str) {
    let mut folder = start.to_owned();
    let mut written = HashSet::new();
    let code = code.replace("\\\n", " ").replace('>', " > ");
    for command in text::lines(&code).flat_map(|line| line.split([';', '&', '|'])) {
        let words = text::words(command);
        let after = |marks: &[&str]| -> Vec<&String> {
            words.windows(2).filter(|it| marks.contains(&it[0].as_str())).map(|it| &it[1]).collect()
        };
        written.extend(after(&BEFORE_OUTPUT).into_iter().cloned());
        match words.first().map(String::as_str) {
            Some("rm" | "echo") => continue,
            Some("cd") => {
                folder =
                    words.get(1).and_then(|to| search.find(&folder, to).pop()).unwrap_or(folder)
            }
            _ => {}
        }
        let calls = |tools: &[&str]| words.iter().any(|word| tools.contains(&word.as_str()));
        if calls(&["terraform", "tofu"]) {
            let to = after(&["-chdir"]).pop().map_or(".", String::as_str);
            search.find(&folder, to).iter().for_each(|it| terraform::root_module(search, it));
        }
        if calls(&["ansible-playbook"]) {
            ansible::configuration(search, &folder.join("ansible.cfg"));
            after(&["-i", "--inventory"])
                .iter()
                .for_each(|it| ansible::inventory(search, &folder, it));
        }
        for word in words.iter().filter(|word| !written.contains(*word)) {
            for path in search.find(&folder, word) {
                if calls(&["helm"]) {
                    kubernetes::chart(search, &path);
                } else if calls(&["kubectl", "kustomize"]) {
                    kubernetes::manifests(search, &path);
                } else if calls(&["ansible-playbook"]) && text::fits(word, "*.y*ml") {
                    ansible::playbook(search, &path);
                }
                if word.ends_with(".sh") && search.is_new("script", &path) {
                    let called = search.read(&path);
                    script(search, &folder, &called);
                }
                if text::is_specific(word) {
                    search.add(path);
                }
            }
        }
    }
}
