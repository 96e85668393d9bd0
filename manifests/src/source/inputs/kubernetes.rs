//! What Helm, Kustomize and a task that applies manifests read.

use std::path::Path;

use serde_json::Value;

use super::{Search, text, texts};
use crate::source::rules::patterns;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const IN_CHART: [&str; 10] = [
    "Chart.yaml",
    "Chart.lock",
    "requirements.yaml",
    "requirements.lock",
    "values.yaml",
    "values.schema.json",
    ".helmignore",
    "templates/**",
    "crds/**",
    "charts/**",
];

pub fn helm_task(search: &mut Search, spec: &Value) {
    let top = Path::new("");
    texts(&spec["valuesFiles"]).into_iter().for_each(|file| search.add_files(top, file));
    if let (Some(name), Value::Null) = (spec["chart"].as_str(), &spec["repo"]) {
        for path in search.find(top, name) {
            chart(search, &path);
            search.add(path);
        }
    }
}

pub fn apply_task(search: &mut Search, spec: &Value) {
    for pattern in texts(&spec["resources"]) {
        for path in search.find(Path::new(""), pattern) {
            manifests(search, &path);
            if spec["recursive"] == true {
                ["**/*.yaml", "**/*.yml", "**/*.json"]
                    .iter()
                    .for_each(|it| search.add_files(&path, it));
            }
        }
    }
}

/// Adds a file of manifests, or what is applied of a folder.
pub fn manifests(search: &mut Search, path: &Path) {
    search.add(path.to_owned());
    if !kustomization(search, path) {
        ["*.yaml", "*.yml", "*.json"].iter().for_each(|pattern| search.add_files(path, pattern));
    }
}

/// Adds what Helm loads of `folder`, if that is a chart.
pub fn chart(search: &mut Search, folder: &Path) {
    if search.find(folder, "Chart.yaml").is_empty() || !search.is_new("chart", folder) {
        return;
    }
    let templates = search.find(folder, "templates/**");
    // Only through `.Files` does any other file of a chart reach a release.
    let reads_files = templates.iter().any(|file| search.read(file).contains(".Files"));
    let skipped = patterns(Path::new(""), search.read(&folder.join(".helmignore")).lines());
    for pattern in if reads_files { &["**"][..] } else { &IN_CHART[..] } {
        for file in search.find(folder, pattern) {
            let within = file.strip_prefix(folder).unwrap_or(&file);
            if !skipped.matched_path_or_any_parents(within, false).is_ignore() {
                search.add(file);
            }
        }
    }
    let declared = ["Chart.yaml", "requirements.yaml"].map(|name| search.read(&folder.join(name)));
    for rest in declared.iter().flat_map(|text| text.split("file://").skip(1)) {
        let path = text::words(rest).into_iter().next().unwrap_or_default();
        search.find(folder, &path).iter().for_each(|dependency| chart(search, dependency));
    }
}

/// Adds what Kustomize loads of `folder`, and returns whether that has a kustomization.
fn kustomization(search: &mut Search, folder: &Path) -> bool {
    let Some(file) = KUSTOMIZATIONS.iter().flat_map(|name| search.find(folder, name)).next() else {
        return false;
    };
    if !search.is_new("kustomization", folder) {
        return true;
    }
    let code = search.read(&file);
    search.add(file);
    // Each of its many fields that take a file names it outright.
    for word in text::lines(&code).flat_map(text::words).filter(|word| !word.contains('*')) {
        if word == "helmCharts" {
            search.add_trees(folder, "charts");
        }
        for path in search.find(folder, &word) {
            kustomization(search, &path);
            search.add(path);
        }
    }
    true
}
