//! The inputs of one apply as the text of manifests, whichever tool they were written for.

use std::path::{Path, PathBuf};

use windlass_spec::{Input, JsonMap, Labels, Parsed, Problem, tree::Dialect};

use super::{
    Stray,
    read::{self, ManifestText},
};
use crate::{
    error::{Error, Result},
    import::{self, Converted, Options, Original},
    view::{Line, Tone, out},
};

pub struct Texts {
    pub(super) files: Vec<ManifestText>,
    /// For each of `files`, what it was converted to, if it was.
    conversions: Vec<Option<Converted>>,
    pub(super) params: Labels,
    /// Of the documents that name none.
    pub(super) namespace: String,
    documents: Result<Vec<Parsed>, Vec<Problem>>,
}

impl Texts {
    /// Tells the user what a conversion leaves out.
    pub fn read(paths: &[PathBuf], namespace: String, options: Options) -> Result<Self> {
        let mut files = read::read_all(paths)?;
        // Most inputs are manifests already, and may be large: those are read once.
        let may_be_native = options.target.is_none() && !files.iter().any(|it| it.is_package);
        if may_be_native && let documents @ Ok(_) = parse(&namespace, &files, &options.params) {
            let conversions = files.iter().map(|_| None).collect();
            return Ok(Self { files, conversions, params: options.params, namespace, documents });
        }
        let originals: Vec<_> = (files.iter())
            .map(|file| Original {
                input: file.as_input(),
                folder: &file.folder,
                is_package: file.is_package,
            })
            .collect();
        let conversion = import::convert(&originals, &options)?;
        conversion.warnings.iter().for_each(|warning| warn(warning.to_string()));
        for (file, converted) in files.iter_mut().zip(&conversion.files) {
            if let Some(converted) = converted {
                // The scheduler's messages count the lines of this text, and not of the file.
                file.name += " (converted)";
                file.bytes = converted.text.clone().into_bytes();
            }
        }
        let documents = parse(&namespace, &files, &options.params);
        Ok(Self {
            files,
            conversions: conversion.files,
            params: options.params,
            namespace,
            documents,
        })
    }

    /// The documents, which must be sound and at least one.
    pub fn take_documents(&mut self, stray: Stray) -> Result<Vec<Parsed>> {
        let documents = std::mem::replace(&mut self.documents, Ok(Vec::new()));
        let documents = documents.map_err(|problems| self.refusal(problems))?;
        if documents.is_empty() {
            return Err(super::no_documents());
        }
        if stray == Stray::Refuse {
            super::confine(&documents, &self.namespace).map_err(|it| self.refusal(it))?;
        }
        Ok(documents)
    }

    /// The refusal for problems of these texts, each at its place in what the user wrote.
    pub(super) fn refusal(&self, problems: Vec<Problem>) -> Error {
        let trace = |problem: Problem| match self.index_of(&problem).map(|at| &self.conversions[at])
        {
            Some(Some(converted)) => converted.trace(problem),
            _ => problem,
        };
        Error::Manifests(problems.into_iter().map(trace).collect())
    }

    /// All documents as one manifest, which applies as the inputs do.
    pub fn print(&self) -> Result<String> {
        match &self.documents {
            Ok(documents) => self.warn_of_paths(documents),
            Err(problems) => {
                let mut problems = problems.clone();
                problems.retain(|problem| !self.is_value_to_come(problem));
                if !problems.is_empty() {
                    return Err(self.refusal(problems));
                }
            }
        }
        let params =
            self.params.iter().map(|(name, text)| (name.clone(), Dialect::Windlass.scalar(text)));
        let params: JsonMap = params.collect();
        let texts = self.files.iter().map(|file| import::reprint(file.as_input(), &params));
        let text: String = texts.collect::<Result<_>>()?;
        if text.is_empty() { Err(super::no_documents()) } else { Ok(text) }
    }

    /// A package may require a parameter that only the apply will give.
    fn is_value_to_come(&self, problem: &Problem) -> bool {
        let name = problem.field.strip_prefix("spec.params.");
        self.index_of(problem).is_some_and(|at| self.files[at].is_package)
            && name.is_some_and(|name| !self.params.contains_key(name))
    }

    /// A relative `source.path` starts at its manifest, and so depends on where that is saved.
    fn warn_of_paths(&self, documents: &[Parsed]) {
        let here = Path::new(".").canonicalize().ok();
        for file in self
            .files
            .iter()
            .filter(|it| Path::new(".").join(&it.folder).canonicalize().ok() != here)
        {
            let own = documents.iter().filter(|parsed| parsed.origin.file() == file.name);
            let mut paths = own.filter_map(|parsed| super::local_source(&parsed.document));
            if paths.any(|(path, _)| Path::new(path).is_relative()) {
                let folder = file.folder.display();
                warn(format!("`source.path` is relative: save the output in `{folder}`"));
            }
        }
    }

    fn index_of(&self, problem: &Problem) -> Option<usize> {
        let name = &problem.position.as_ref()?.file;
        self.files.iter().position(|file| file.name == *name)
    }
}

fn parse(
    namespace: &str,
    files: &[ManifestText],
    params: &Labels,
) -> Result<Vec<Parsed>, Vec<Problem>> {
    let inputs: Vec<Input> = files.iter().map(ManifestText::as_input).collect();
    windlass_spec::parse_in(namespace, &inputs, params)
}

fn warn(message: String) {
    out::note(Line::toned("warning: ", Tone::Wary).text(message));
}
