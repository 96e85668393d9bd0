//! The files under `templates/`, which become the Blueprint's source.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use windlass_spec::{FileError, Position, Problem, TemplateFile, tree::decode_text};

use super::contents::Contents;
use crate::import::{Field, Notes};

pub const FOLDER: &str = "templates";

pub(super) struct Templates<'a> {
    package: &'a Contents,
    notes: Notes,
    /// Those that a task names, by their path in the package.
    used: BTreeMap<String, String>,
}

impl<'a> Templates<'a> {
    pub(super) fn new(package: &'a Contents, notes: &Notes) -> Self {
        Self { package, notes: notes.clone(), used: BTreeMap::new() }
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
            let text = self
                .package
                .read(&path)
                .and_then(decode_text)
                .inspect_err(|error| field.refuse(format!("cannot read {path}: {error}")))
                .ok()?;
            let checked = TemplateFile { name: &self.package.name(&path), text: &text }.check_go();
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

    /// Adds a file that is none of the package's.
    pub(super) fn add_own(&mut self, path: String, text: String) {
        self.used.insert(path, text);
    }

    pub(super) fn finish(self) -> BTreeMap<String, String> {
        for path in self.package.list(FOLDER) {
            let name = path.to_string_lossy();
            if name.contains(".yaml") && !self.used.contains_key(&*name) {
                self.notes.warn_file(&self.package.name(&path), "left out: no task names it");
            }
        }
        self.used
    }
}
