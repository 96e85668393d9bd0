//! The inputs of one apply as the text of manifests, whichever tool they were written for.

use std::path::Path;

use windlass_spec::{Input, JsonMap, Labels, Parsed, Problem, tree::Dialect};

use crate::{
    Files, Place, Stray, documents,
    error::{Error, Result},
    import::{self, Converted, Original},
    read::ManifestText,
    template,
};

/// The inputs of one apply, read and converted.
pub struct Texts {
    pub(crate) files: Vec<ManifestText>,
    /// For each of `files`, what it was converted to, if it was.
    conversions: Vec<Option<Converted>>,
    pub(crate) params: Labels,
    /// Of the documents that name none.
    pub(crate) namespace: String,
    pub(crate) place: Place,
    warnings: Vec<Problem>,
    documents: Result<Vec<Parsed>, Vec<Problem>>,
}

impl Texts {
    pub(crate) fn parse(
        options: &Files,
        mut files: Vec<ManifestText>,
        namespace: &str,
    ) -> Result<Self> {
        let texts = |files, conversions, warnings, documents| Self {
            files,
            conversions,
            params: options.params.clone(),
            namespace: namespace.to_owned(),
            place: options.place.clone(),
            warnings,
            documents,
        };
        // Most inputs are manifests already, and may be large: those are read once.
        if options.may_be_native(&files)
            && let documents @ Ok(_) = parse(namespace, &files, &options.params)
        {
            let conversions = files.iter().map(|_| None).collect();
            return Ok(texts(files, conversions, Vec::new(), documents));
        }
        let originals: Vec<_> = (files.iter())
            .map(|file| Original {
                input: file.as_input(),
                folder: &file.folder,
                is_package: file.is_package,
            })
            .collect();
        let conversion = import::convert(&originals, options)?;
        for (file, converted) in files.iter_mut().zip(&conversion.files) {
            if let Some(converted) = converted {
                // The scheduler's messages count the lines of this text, and not of the file.
                file.name += " (converted)";
                file.bytes = converted.text.clone().into_bytes();
            }
        }
        let documents = parse(namespace, &files, &options.params);
        Ok(texts(files, conversion.files, conversion.warnings, documents))
    }

    /// What a conversion has left out.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// The documents, which must be sound and at least one.
    pub fn take_documents(&mut self, stray: Stray) -> Result<Vec<Parsed>> {
        let documents = std::mem::replace(&mut self.documents, Ok(Vec::new()));
        let documents = documents.map_err(|problems| self.refusal(problems))?;
        if documents.is_empty() {
            return Err(documents::no_documents());
        }
        if stray == Stray::Refuse {
            windlass_spec::confine(&documents, &self.namespace, "-n")
                .map_err(|it| self.refusal(it))?;
        }
        Ok(documents)
    }

    /// The refusal for problems of these texts, each at its place in what the user wrote.
    pub(crate) fn refusal(&self, problems: Vec<Problem>) -> Error {
        let trace = |problem: Problem| {
            let Some(at) = self.index_of(&problem) else { return problem };
            let problem = match &self.conversions[at] {
                Some(converted) => converted.trace(problem),
                None => problem,
            };
            template::trace(&self.files[at], problem)
        };
        Error::Problems(problems.into_iter().map(trace).collect())
    }

    /// All documents as one manifest, which applies as the inputs do.
    pub fn print(&self) -> Result<String> {
        let mut problems = self.documents.as_ref().err().cloned().unwrap_or_default();
        problems.retain(|problem| !self.is_value_to_come(problem));
        if !problems.is_empty() {
            return Err(self.refusal(problems));
        }
        let params =
            self.params.iter().map(|(name, text)| (name.clone(), Dialect::Windlass.scalar(text)));
        let params: JsonMap = params.collect();
        let texts = self.files.iter().map(|file| import::reprint(file.as_input(), &params));
        let text: String = texts.collect::<Result<_>>()?;
        if text.is_empty() { Err(documents::no_documents()) } else { Ok(text) }
    }

    /// A package may require a parameter that only the apply will give.
    fn is_value_to_come(&self, problem: &Problem) -> bool {
        let name = problem.field.strip_prefix("spec.params.");
        self.index_of(problem).is_some_and(|at| self.files[at].is_package)
            && name.is_some_and(|name| !self.params.contains_key(name))
    }

    /// The folders, other than the current one, from which a relative `source.path` starts. What
    /// [`Self::print`] gives must be saved there.
    pub fn folders_of_relative_paths(&self) -> Vec<&Path> {
        let here = Path::new(".").canonicalize().ok();
        let has_one = |file: &&ManifestText| {
            let own = self.documents.iter().flatten().filter(|it| it.origin.file() == file.name);
            let mut paths = own.filter_map(|parsed| documents::local_source(&parsed.document));
            Path::new(".").join(&file.folder).canonicalize().ok() != here
                && paths.any(|(path, _)| Path::new(path).is_relative())
        };
        self.files.iter().filter(has_one).map(|file| file.folder.as_path()).collect()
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
