//! The Windlass manifest language, with no I/O.
//!
//! [`parse`] turns text into documents, [`resolve`] turns a resource's spec into plans and checks,
//! and [`Task::render`] fills a task's templates in for a runner.

mod cache;
mod capabilities;
mod deferred;
mod diff;
mod document;
mod duration;
mod interner;
mod kinds;
mod labels;
pub mod limits;
mod manifest;
mod problem;
mod suggest;
mod template;
mod unknown;
mod versions;

pub use capabilities::{
    GIT_CAPABILITY, INPUTS_CAPABILITY, PREVIEW_CAPABILITY, SOURCES_CAPABILITY, capabilities,
    program_capability,
};
pub use deferred::{Deferred, ExternalSecret, SecretValues};
pub use diff::{FieldChange, field_changes};
pub use document::{Input, Origin, Parsed, confine, parse, parse_in, schema, tree};
pub use duration::{Period, format_duration, parse_duration};
pub use kinds::*;
pub use labels::{Labels, Selector, check_label_key};
pub use manifest::*;
pub use problem::{FieldError, Position, Problem};
pub use suggest::nearest;
pub use template::{
    Allowance, DISTINCTIVE_BYTES, Evaluator, Fields, FileError, GoDialect, MASK, ObjectCondition,
    Reference, RenderedManifests, TemplateError, TemplateFile, TemplateValues, evaluate,
    isolate_templates, keys_read, kubernetes_yaml, spells, stamp_configuration,
};
pub use unknown::{UNKNOWN_OUTPUT, first_unknown_read, holds_unknown};
pub use versions::{VersionRange, parse_version};

/// A JSON object.
pub type JsonMap = serde_json::Map<String, serde_json::Value>;
pub use interner::Interner;
