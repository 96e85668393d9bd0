//! The inputs of one apply, as they were read.

use memchr::memmem;
use windlass_proto::v1::{ApplyRequest, UnparsedFiles};

use crate::{Files, Stray, Texts, error::Result, read::ManifestText};

/// With more documents than this, parsing them takes a good part of an apply's time.
const MANY_DOCUMENTS: usize = 100;

/// Files that have been read, and rendered if they are templates.
pub struct Unparsed<'a> {
    pub(crate) options: &'a Files,
    pub(crate) files: Vec<ManifestText>,
    /// Of the documents that name none.
    pub(crate) namespace: &'a str,
}

impl Unparsed<'_> {
    /// Parses them, and converts those of other tools.
    pub fn parse(self) -> Result<Texts> {
        Texts::parse(self.options, self.files, self.namespace)
    }

    /// For a large input, the apply that leaves the parsing to the scheduler alone. That refuses it as
    /// invalid if it has a mistake, a local source or another tool's format: [`Self::parse`] it then.
    pub fn large_request(&self, stray: Stray) -> Option<ApplyRequest> {
        let documents = |it: &ManifestText| memmem::find_iter(&it.bytes, "\n---").count() + 1;
        let is_large = self.files.iter().map(documents).sum::<usize>() > MANY_DOCUMENTS;

        (is_large && self.options.may_be_native(&self.files)).then(|| ApplyRequest {
            unparsed: Some(UnparsedFiles {
                files: self.files.iter().cloned().map(ManifestText::into_message).collect(),
                single_namespace: stray == Stray::Refuse,
            }),
            params: self.options.params.clone(),
            namespace: self.namespace.to_owned(),
            ..Default::default()
        })
    }
}
