//! The shape of the core: which module may use what.

use std::{fs, path::Path};

/// A module imports only from the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["fleet"],
    &["preview"],
    &["resource", "dispatch"],
    &["stored"],
    &["planner"],
    &["history"],
    &["run", "requests", "inventory", "drift", "health", "source"],
    &["render"],
    &["revision"],
    &["model"],
];

struct File {
    /// From `src/`.
    path: String,
    /// Without its comments and its tests.
    code: String,
}

impl File {
    fn module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    /// The first word of each of its paths that start at the crate's root.
    fn imports(&self) -> Vec<&str> {
        let depth = self.path.trim_end_matches("/mod.rs").split('/').count();
        let climb = "super::".repeat(depth);
        let paths = self.code.split("crate::").skip(1).chain(self.code.split(&climb).skip(1));
        paths.flat_map(first_words).collect()
    }
}

/// Of a path, or of each path in a group such as `{a::{b, c}, d}`.
fn first_words(text: &str) -> Vec<&str> {
    let word = |at: usize| {
        let rest = text[at..].trim_start();
        &rest[..rest.find(|it: char| !it.is_alphanumeric() && !"_*".contains(it)).unwrap()]
    };
    if !text.starts_with('{') {
        return vec![word(0)];
    }
    let (mut words, mut depth) = (Vec::new(), 0);
    for (at, sign) in text.char_indices() {
        depth += i32::from(sign == '{') - i32::from(sign == '}');
        match (depth, sign) {
            (0, _) => break,
            (1, '{' | ',') => words.push(word(at + 1)),
            _ => {}
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn files() -> Vec<File> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut files, mut folders) = (Vec::new(), vec![root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if !path.ends_with("lib.rs") {
                let text = fs::read_to_string(&path).unwrap();
                let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
                let lines = lines.filter(|line| !line.trim_start().starts_with("//"));
                let path = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
                files.push(File { path, code: lines.collect::<Vec<_>>().join("\n") });
            }
        }
    }
    files
}

#[test]
fn imports_point_down_only() {
    let files = files();
    for file in &files {
        let (path, module) = (&file.path, file.module());
        let own = LAYERS.iter().position(|row| row.contains(&module));
        let below = LAYERS[own.unwrap_or_else(|| panic!("`{module}` has no layer")) + 1..].concat();
        // A name that the root exports is refused too, as it would hide its module.
        for import in file.imports() {
            assert!(import == module || below.contains(&import), "{path} imports `{import}`");
        }
    }
    let next = files.iter().find(|file| file.path == "planner/next.rs").unwrap();
    assert!(next.imports().contains(&"run"), "the test finds no imports");
}

#[test]
fn only_stored_uses_serde() {
    for File { path, code } in files().iter().filter(|file| file.module() != "stored") {
        assert!(!code.contains("serde::") && !code.contains("#[serde"), "{path} uses serde");
    }
}

#[test]
fn the_planner_is_lent_nothing_that_it_could_change() {
    for File { path, code } in files().iter().filter(|file| file.module() == "planner") {
        for word in [": &mut", "&mut self", "'a mut", "Outbox"] {
            assert!(!code.contains(word), "{path} has `{word}`");
        }
    }
}
