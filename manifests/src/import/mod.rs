//! Other tools' files, turned into manifests.
//!
//! An importer reads a document through [`Field`], which keeps track of what it has asked for.
//! Whatever is left is named with its line, so no field is dropped because nobody thought of it.

mod curator;
mod databricks;
mod field;
mod flux;
mod format;
mod kudo;
mod neighbours;
mod notes;
mod object;
mod placeholders;
mod print;
mod term;
mod terraform;

use std::path::{Path, PathBuf};

use serde_json::Value;
use windlass_spec::{
    Input, Labels, Origin, Problem,
    tree::{self, Content, Dialect, Node},
};

pub use self::{
    field::{Field, Unread},
    kudo::package_at,
    notes::Notes,
    print::reprint,
    term::literal,
};
use self::{
    format::Format,
    neighbours::{Neighbours, Root},
};
use crate::{
    Files,
    error::{Error, Result},
};

/// One input, in whatever format.
pub struct Original<'a> {
    pub input: Input<'a>,
    /// What paths in it are relative to.
    pub folder: &'a Path,
    /// The input is `folder` itself: a KUDO package, or its archive.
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
    let mut files: Vec<_> = originals.iter().map(|it| Documents::read(it.input, &notes)).collect();
    if files.iter().any(|file| file.has(|it| it == Format::TofuController)) {
        files.iter_mut().for_each(|file| file.substitute(&options.params));
    }
    // A bundle whose YAML is broken cannot be told from another file.
    if options.target.is_some()
        && !files.iter().any(|file| file.has(|it| it == Format::Bundle) || !file.faults.is_empty())
    {
        return Err(Error::input("--target is for a Databricks bundle, and the input has none"));
    }
    let has_companions = files.iter().any(|file| file.has(Format::has_companions));
    let is_foreign =
        |format: Format| format != Format::Native && (has_companions || !format.is_companion());
    let roots = || {
        (originals.iter().zip(&files))
            .flat_map(|(original, file)| file.roots.iter().map(move |root| (original, root)))
    };
    let neighbours =
        Neighbours::new(roots().map(|(_, root)| root).filter(|it| is_foreign(it.format)));
    let included: Vec<PathBuf> = (roots().filter(|(_, root)| root.format == Format::Bundle))
        .flat_map(|(original, root)| {
            databricks::included(&root.field, original.folder, &options.place)
        })
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    let mut packages = kudo::Catalog::new(&notes, &options.place);
    originals.iter().filter(|it| it.is_package).for_each(|it| packages.add_package(it.folder));
    roots().for_each(|(original, root)| packages.add_document(root, original.folder));
    let mut bundles = databricks::Bundles::new(options);

    let mut results = Vec::new();
    for (original, file) in originals.iter().zip(&files) {
        let mut converted = Converted::default();
        let location = Path::new(original.input.name).canonicalize();
        if original.is_package {
            for document in packages.convert_package(original.folder) {
                converted.push(document, Provenance::Imported(Origin::default()))?;
            }
        } else if location.is_ok_and(|it| included.contains(&it)) {
            // The bundle that includes it reads it.
        } else if file.has_list || file.has(is_foreign) {
            file.faults.iter().for_each(|fault| notes.refuse(fault.clone()));
            for Root { format, field: root, .. } in &file.roots {
                let imported = match format {
                    Format::TofuController => terraform::from_controller(root, &neighbours),
                    Format::TerraformOperator => terraform::from_operator(root, &neighbours),
                    Format::Curator => vec![curator::convert(root)],
                    Format::Bundle => bundles.convert(root, original.folder),
                    Format::Operator | Format::OperatorVersion => packages.convert_document(root),
                    Format::Instance => kudo::from_instance(root, &packages, &neighbours),
                    Format::Companion | Format::State if has_companions => continue,
                    Format::Companion | Format::State | Format::Native => {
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
    roots: Vec<Root>,
    faults: Vec<Problem>,
    /// Some of `roots` are the items of a list, which the manifest's parser does not read.
    has_list: bool,
}

impl Documents {
    fn read(input: Input, notes: &Notes) -> Self {
        let (nodes, faults) = tree::read(input);
        let roots = (nodes.iter())
            .flat_map(|node| listed(node).unwrap_or(std::slice::from_ref(node)))
            .map(|it| Root::new(Format::of(it), Field::root(input.name, it.clone(), notes)));
        let has_list = nodes.iter().any(|node| listed(node).is_some());
        Self { roots: roots.collect(), faults, has_list }
    }

    fn has(&self, is_wanted: impl Fn(Format) -> bool) -> bool {
        self.roots.iter().any(|it| is_wanted(it.format))
    }

    fn substitute(&mut self, values: &Labels) {
        for root in self
            .roots
            .iter_mut()
            .filter(|it| matches!(it.format, Format::TofuController | Format::Companion))
        {
            if let Some((node, faults)) =
                root.field.node().and_then(|it| flux::substitute(root.field.file(), it, values))
            {
                (root.field, root.faults) = (root.field.holding(node), faults);
            }
        }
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
