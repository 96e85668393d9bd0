//! Template files, which render to Kubernetes objects.

mod detection;
pub(super) mod emit;
mod manifests;
pub(super) mod objects;
pub(super) mod scalar;
mod slots;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::manifests::RenderedManifests;
use super::{GoDialect, Job, delegate, go};
use crate::{Engine, JsonMap};

/// A file of Kubernetes objects, with templates in it.
#[derive(Clone, Copy, Debug)]
pub struct TemplateFile<'a> {
    /// What errors call it.
    pub name: &'a str,
    /// Its content.
    pub text: &'a str,
}

/// Why a template file gave no objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct FileError {
    /// The file's name.
    pub file: String,
    /// A line of the file as it is written, counted from 1.
    pub line: Option<u32>,
    /// What went wrong.
    pub message: String,
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl TemplateFile<'_> {
    /// The objects that the file gives over the keys of `context`.
    ///
    /// In Jinja no value can change the YAML around it. Go renders to text, with KUDO's variables.
    /// With no `engine`, the file is Jinja if it is a template, and is read as it is if it is none.
    /// One that could be either is refused.
    pub fn render(
        &self,
        engine: Option<Engine>,
        context: &Value,
    ) -> Result<Vec<JsonMap>, FileError> {
        let source = self.source();
        let job = || Job::File { name: self.name.into(), text: self.text.into(), engine };
        let is_evaluated = engine != Some(Engine::None) && detection::first_tag(source).is_some();
        if is_evaluated && let Some(answer) = delegate(job, context) {
            return answer.map_err(|why| self.error(why.into()))?;
        }
        let objects = match engine {
            None => detection::read(source, context),
            Some(Engine::Jinja) => slots::render(source, context),
            Some(Engine::Go) => go::render(source, context),
            Some(Engine::None) => plain(source),
        };
        objects.map_err(|fault| self.error(fault))
    }

    /// The Windlass manifests that a Jinja template gives, or `None` if the file has no tag.
    pub fn render_manifests(
        &self,
        context: &Value,
    ) -> Result<Option<RenderedManifests>, FileError> {
        if detection::first_tag(self.source()).is_none() {
            return Ok(None);
        }
        let job = || Job::Manifests { name: self.name.into(), text: self.text.into() };
        if let Some(answer) = delegate(job, context) {
            return answer.map_err(|why| self.error(why.into()))?;
        }
        manifests::render(self.source(), context).map(Some).map_err(|fault| self.error(fault))
    }

    /// The text that a Go template gives.
    pub fn render_go(&self, dialect: GoDialect, context: &Value) -> Result<String, FileError> {
        let job = || Job::GoText { name: self.name.into(), text: self.text.into(), dialect };
        if let Some(answer) = delegate(job, context) {
            return answer.map_err(|why| self.error(why.into()))?;
        }
        go::render_text(self.source(), dialect, context).map_err(|fault| self.error(fault))
    }

    /// The first of Windlass's names that a tag in the file reads, such as `params`.
    pub fn name_read(&self) -> Option<&str> {
        detection::name_read(self.source())
    }

    /// Reads a file that has no templates.
    pub fn parse(&self) -> Result<Vec<JsonMap>, FileError> {
        plain(self.source()).map_err(|fault| self.error(fault))
    }

    /// Checks the syntax of a Go template, and that each function it calls exists.
    pub fn check_go(&self) -> Result<(), FileError> {
        go::check(self.source()).map_err(|fault| self.error(fault))
    }

    fn source(&self) -> &str {
        self.text.strip_prefix('\u{feff}').unwrap_or(self.text)
    }

    fn error(&self, Fault { line, message }: Fault) -> FileError {
        let line = line.and_then(|line| line.try_into().ok());
        FileError { file: self.name.to_owned(), line, message }
    }
}

fn plain(source: &str) -> Result<Vec<JsonMap>, Fault> {
    // JSON objects may follow each other with no `---`, which YAML does not allow.
    if source.trim_start().starts_with('{')
        && let Ok(objects) = serde_json::Deserializer::from_str(source).into_iter().collect()
    {
        return Ok(objects);
    }
    let mut printed = Printed::default();
    printed.push_source(source, 1);
    printed.objects(&objects::Verbatim)
}

/// Reads one YAML value as Kubernetes' own tools do.
pub fn kubernetes_yaml(text: &str) -> Result<Value, String> {
    let documents = objects::documents(text, &objects::Verbatim).map_err(|fault| fault.message)?;
    Ok(documents.into_iter().next().map_or(Value::Null, |(_, value)| value))
}

/// A [`FileError`] that does not know its file yet.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: Option<usize>,
    pub message: String,
}

impl Fault {
    pub(super) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { line: None, message }
    }
}

/// Tells the line of an offset in a template.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub(super) fn of(source: &str) -> Self {
        Self(source.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub(super) fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}

/// What a template printed, and where each line of it came from.
#[derive(Default)]
pub(super) struct Printed {
    pub text: String,
    /// For each line of `text` that has begun, a line of the template.
    origins: Vec<usize>,
}

impl Printed {
    /// Adds the template's own text, which starts on `line`.
    pub(super) fn push_source(&mut self, text: &str, line: usize) {
        for (offset, piece) in text.split_inclusive('\n').enumerate() {
            self.push_value(piece, line + offset);
        }
    }

    /// Adds text that comes from `line`, however many lines it has.
    pub(super) fn push_value(&mut self, text: &str, line: usize) {
        for piece in text.split_inclusive('\n') {
            if self.text.is_empty() || self.text.ends_with('\n') {
                self.origins.push(line);
            }
            self.text += piece;
        }
    }

    /// The objects in the text. A fault names the template's line.
    pub(super) fn objects(&self, dialect: &impl objects::Dialect) -> Result<Vec<JsonMap>, Fault> {
        let object = |(line, value)| match value {
            Value::Object(object) => Ok(object),
            _ => Err(Fault::at(line, "expected a Kubernetes object, with `apiVersion` and `kind`")),
        };
        self.documents(dialect)?.into_iter().map(object).collect()
    }

    /// The documents in the text, each with the template's line that it starts on.
    fn documents(&self, dialect: &impl objects::Dialect) -> Result<Vec<(usize, Value)>, Fault> {
        let origin =
            |line: usize| self.origins.get(line.saturating_sub(1)).or(self.origins.last()).copied();
        let found = objects::documents(&self.text, dialect)
            .map_err(|fault| Fault { line: fault.line.and_then(origin), ..fault })?;
        Ok(found.into_iter().map(|(line, value)| (origin(line).unwrap_or(line), value)).collect())
    }
}
