//! The files under `templates/`, which become the Blueprint's source.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use windlass_spec::{FileError, Position, Problem, TemplateFile, tree::decode_text};

use crate::import::{Field, Notes};

const FOLDER: &str = "templates";

pub(super) struct Templates {
    package: PathBuf,
    notes: Notes,
    /// Those that a task names, by their path in the package.
    used: BTreeMap<String, String>,
}

impl Templates {
    pub(super) fn new(package: &Path, notes: &Notes) -> Self {
        Self { package: package.to_owned(), notes: notes.clone(), used: BTreeMap::new() }
    }

    /// Takes in the template that `field` names, and gives its path in the source.
    pub(super) fn add(&mut self, field: &Field) -> Option<String> {
        let name = field.required().text()?;
        if !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))) {
            field.refuse(format!("expected a path below {FOLDER}/, without `..`"));
            return None;
        }
        let path = format!("{FOLDER}/{name}");
        if !self.used.contains_key(&path) {
            let file = self.package.join(&path);
            let text = fs::read(&file)
                .and_then(decode_text)
                .inspect_err(|error| field.refuse(format!("cannot read {path}: {error}")))
                .ok()?;
            let checked = TemplateFile { name: &file.to_string_lossy(), text: &text }.check_go();
            if let Err(FileError { file, line, message }) = checked {
                let position = Some(Position { file, line: line.unwrap_or(1), column: 1 });
                self.notes.refuse(Problem { position, field: String::new(), message });
            }
            self.used.insert(path.clone(), text);
        }
        Some(path)
    }

    /// Whether a template has a `kind:` line that names one of `kinds`.
    pub(super) fn may_hold(&self, path: &str, kinds: &[&str]) -> bool {
        let lines = self.used.get(path).into_iter().flat_map(|text| text.lines());
        let mut named = lines.filter_map(|line| line.trim_start().strip_prefix("kind:"));
        named.any(|rest| kinds.iter().any(|kind| rest.contains(kind)))
    }

    pub(super) fn finish(self) -> BTreeMap<String, String> {
        self.warn_unused(Path::new(FOLDER));
        self.used
    }

    fn warn_unused(&self, folder: &Path) {
        for entry in fs::read_dir(self.package.join(folder)).into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let name = path.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.warn_unused(&path);
            } else if name.contains(".yaml") && !self.used.contains_key(&*name) {
                self.notes.warn_file(&entry.path().to_string_lossy(), "left out: no task names it");
            }
        }
    }
}
