//! Other tools' files, turned into manifests.
//!
//! An importer reads a document through [`Field`], which keeps track of what it has asked for.
//! Whatever is left is named with its line, so no field is dropped because nobody thought of it.

mod curator;
mod databricks;
mod field;
mod format;
mod kudo;
mod notes;
mod object;
mod placeholders;
mod print;
mod term;
mod terraform;

use std::path::{Path, PathBuf};

use serde_json::Value;
use windlass_spec::{
    Input, Origin, Problem,
    tree::{self, Content, Dialect, Node},
};

pub use self::{
    field::{Field, Unread},
    kudo::package_at,
    notes::Notes,
    print::reprint,
    term::literal,
};
use self::{format::Format, object::Neighbours};
use crate::{
    Files,
    error::{Error, Result},
};

/// One input, in whatever format.
pub struct Original<'a> {
    pub input: Input<'a>,
    /// What paths in it are relative to.
    pub folder: &'a Path,
    /// The input is `folder` itself, a KUDO package.
    pub is_package: bool,
}

pub struct Conversion {
    /// For each input, what takes its place; `None` if it is a manifest already.
    pub files: Vec<Option<Converted>>,
    pub warnings: Vec<Problem>,
}

/// The manifest that stands for one input.
#[derive(Default)]
pub struct Converted {
    pub text: String,
    /// For each document: where it starts in `text`, and where it came from.
    documents: Vec<(usize, Provenance)>,
}

enum Provenance {
    /// It was a native document, in a file with foreign ones.
    Copied(Origin),
    Imported(Origin),
}

impl Converted {
    /// Moves a problem of the manifest to the input, which is the text that the user can edit.
    pub fn trace(&self, problem: Problem) -> Problem {
        let line = problem.position.as_ref().map_or(0, |position| position.line as usize);
        let offset: usize = self.text.split_inclusive('\n').take(line).map(str::len).sum();
        let Problem { field, message, .. } = &problem;
        match self.documents.iter().rfind(|(start, _)| *start < offset) {
            Some((_, Provenance::Copied(origin))) => origin.problem(field, message),
            Some((_, Provenance::Imported(origin))) => {
                let traced = origin.problem(field, message);
                let position = traced.position.or(problem.position.clone());
                Problem { position, field: format!("once converted, {field}"), ..traced }
            }
            None => problem,
        }
    }

    fn push(&mut self, mut document: Value, provenance: Provenance) -> Result<()> {
        if matches!(provenance, Provenance::Imported(_)) {
            print::prune(&mut document);
        }
        self.documents.push((self.text.len(), provenance));
        self.text += &print::document(&document)?;
        Ok(())
    }
}

/// Converts what is foreign among the inputs of one apply. They may refer to each other.
pub fn convert(originals: &[Original], options: &Files) -> Result<Conversion> {
    let notes = Notes::default();
    let files: Vec<_> = originals.iter().map(|it| Documents::read(it.input, &notes)).collect();
    let all = || files.iter().flat_map(|file| &file.roots);
    if options.target.is_some() && !all().any(|(format, _)| *format == Format::Bundle) {
        // A bundle whose YAML is broken cannot be told from another file.
        if files.iter().all(|file| file.faults.is_empty()) {
            return Err(Error::input(
                "--target is for a Databricks bundle, and the input has none",
            ));
        }
    }
    let has_companions = all().any(|(format, _)| format.has_companions());
    let is_foreign = |format: Format| match format {
        Format::Native => false,
        Format::Companion => has_companions,
        _ => true,
    };
    let neighbours = Neighbours::new(all().filter(|(format, _)| is_foreign(*format)));
    let included: Vec<PathBuf> = (originals.iter().zip(&files))
        .flat_map(|(original, file)| file.roots.iter().map(move |root| (original, root)))
        .filter(|(_, (format, _))| *format == Format::Bundle)
        .flat_map(|(original, (_, root))| {
            databricks::included(root, original.folder, &options.place)
        })
        .filter_map(|path| path.canonicalize().ok())
        .collect();

    let mut results = Vec::new();
    for (original, file) in originals.iter().zip(&files) {
        let mut converted = Converted::default();
        let location = Path::new(original.input.name).canonicalize();
        if original.is_package {
            for document in kudo::convert(original.folder, &notes) {
                converted.push(document, Provenance::Imported(Origin::default()))?;
            }
        } else if location.is_ok_and(|it| included.contains(&it)) {
            // The bundle that includes it reads it.
        } else if file.has_list || file.roots.iter().any(|(format, _)| is_foreign(*format)) {
            file.faults.iter().for_each(|fault| notes.refuse(fault.clone()));
            for (format, root) in &file.roots {
                let imported = match format {
                    Format::TofuController => vec![terraform::from_controller(root, &neighbours)],
                    Format::TerraformOperator => vec![terraform::from_operator(root, &neighbours)],
                    Format::Curator => vec![curator::convert(root)],
                    Format::Bundle => databricks::convert(root, original.folder, options),
                    Format::Operator => kudo::from_operator(root, original.folder),
                    Format::Companion if has_companions => continue,
                    Format::Companion | Format::Native => {
                        // A faulty one is copied as it is, for the manifest's parser to refuse.
                        let copy = root.node().and_then(tree::normalize);
                        let copy = copy.unwrap_or_else(|| root.value_in(Dialect::Windlass));
                        converted.push(copy, Provenance::Copied(root.origin()))?;
                        continue;
                    }
                };
                root.finish(Unread::Refuse);
                for document in imported {
                    converted.push(document, Provenance::Imported(root.origin()))?;
                }
            }
        } else {
            results.push(None);
            continue;
        }
        results.push(Some(converted));
    }
    neighbours.finish();
    let findings = notes.take();
    if !findings.refusals.is_empty() {
        return Err(Error::Problems(findings.refusals));
    }
    Ok(Conversion { files: results, warnings: findings.warnings })
}

/// The documents of one file. If all are native, its faults are for the manifest's parser to name.
struct Documents {
    roots: Vec<(Format, Field)>,
    faults: Vec<Problem>,
    /// Some of `roots` are the items of a list, which the manifest's parser does not read.
    has_list: bool,
}

impl Documents {
    fn read(input: Input, notes: &Notes) -> Self {
        let (nodes, faults) = tree::read(input);
        let roots = (nodes.iter())
            .flat_map(|node| listed(node).unwrap_or(std::slice::from_ref(node)))
            .map(|it| (Format::of(it), Field::root(input.name, it.clone(), notes)));
        let has_list = nodes.iter().any(|node| listed(node).is_some());
        Self { roots: roots.collect(), faults, has_list }
    }
}

/// The objects of what `kubectl get -o yaml` prints for several.
fn listed(root: &Node) -> Option<&[Node]> {
    let kind = root.field("kind")?.value.text()?.to_ascii_lowercase();
    match &root.field("items")?.value.content {
        Content::List(items) if kind.ends_with("list") => Some(items),
        _ => None,
    }
}
