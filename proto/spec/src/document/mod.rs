//! From the text of an apply to checked documents.

mod blank;
mod dialect;
mod editor;
mod envelope;
mod lookalikes;
mod origin;
pub(crate) mod shape;
mod text;
pub mod tree;
mod unquoted;
mod walk;
mod yaml;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

pub use editor::schema;
pub use origin::Origin;
pub(crate) use walk::conform;

use crate::limits::PROBLEMS;
use crate::manifest::check_document;
use crate::{
    BlueprintSpec, DEFAULT_NAMESPACE, Document, FieldError, Labels, Problem, ResourceDocument,
    SecretDocument, check_name, resolve,
};

/// One file of an apply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Input<'a> {
    /// What problems call it.
    pub name: &'a str,
    /// YAML or JSON, in UTF-8 or in UTF-16 with a byte order mark.
    pub bytes: &'a [u8],
}

/// Leaves the text out, since it may hold a Secret's values.
impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A document and where it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    /// What was read.
    pub document: Document,
    /// Where.
    pub origin: Origin,
}

/// Reads the documents of one apply, and makes every check that needs no stored state.
/// `params` override those of every Resource. Inputs that hold no document give an empty list.
pub fn parse(inputs: &[Input], params: &Labels) -> Result<Vec<Parsed>, Vec<Problem>> {
    parse_in(DEFAULT_NAMESPACE, inputs, params)
}

/// As [`parse`], with the Resources and Secrets that name no namespace put in `namespace`.
pub fn parse_in(
    namespace: &str,
    inputs: &[Input],
    params: &Labels,
) -> Result<Vec<Parsed>, Vec<Problem>> {
    check_name(namespace)
        .map_err(|message| vec![Problem { position: None, field: "namespace".into(), message }])?;
    let mut problems = Vec::new();
    let mut parsed = read(inputs, &mut problems);
    for Parsed { document, origin } in &mut parsed {
        if let Document::Resource(ResourceDocument { metadata, .. })
        | Document::Secret(SecretDocument { metadata, .. }) = document
            && !origin.names_namespace()
        {
            namespace.clone_into(&mut metadata.namespace);
        }
        if let Document::Blueprint(blueprint) = document {
            blueprint.is_namespaced = origin.names_namespace();
        }
        if let Document::Resource(resource) = document {
            params.iter().for_each(|(name, text)| resource.override_param(name, text));
            if resource.spec.blueprint.is_none() {
                let errors = resource.settle_unquoted(None).into_iter();
                problems.extend(errors.map(|error| origin.problem(&error.field, error.message)));
            }
        }
    }
    find_duplicates(&parsed, &mut problems);
    check(&parsed, &mut problems);
    if problems.is_empty() {
        return Ok(parsed);
    }
    let cut = problems.len() > PROBLEMS;
    problems.truncate(PROBLEMS);
    problems.sort_by(|a, b| a.position.cmp(&b.position));
    problems.dedup();
    if cut {
        let message = format!("only the first {PROBLEMS} problems are shown");
        problems.push(Problem { position: None, field: String::new(), message });
    }
    Err(problems)
}

/// Refuses the documents that name another namespace than `namespace`, which the user gave as `setting`.
pub fn confine(documents: &[Parsed], namespace: &str, setting: &str) -> Result<(), Vec<Problem>> {
    let stray = |Parsed { document, origin }: &Parsed| {
        let own = document.namespace();
        (own != namespace && !own.is_empty()).then(|| {
            let message =
                format!("it is `{own}`, but {setting} says `{namespace}`: leave one of them out");
            origin.problem("metadata.namespace", message)
        })
    };
    let problems: Vec<_> = documents.iter().filter_map(stray).take(PROBLEMS).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

fn read(inputs: &[Input], problems: &mut Vec<Problem>) -> Vec<Parsed> {
    let mut usage = yaml::Usage::default();
    let mut parsed = Vec::new();
    for input in inputs {
        parsed.extend(read_one(*input, &mut usage, problems));
        if usage.is_exceeded() {
            return Vec::new();
        }
    }
    parsed
}

fn read_one(input: Input, usage: &mut yaml::Usage, problems: &mut Vec<Problem>) -> Vec<Parsed> {
    let (roots, mut flaws) = yaml::read(input.bytes, usage);
    let (file, mut parsed) = (Arc::<str>::from(input.name), Vec::new());
    for root in roots {
        if usage.is_exceeded() || problems.len() + flaws.len() > PROBLEMS {
            break;
        }
        match envelope::document(&root) {
            Ok(document) => {
                parsed.push(Parsed { document, origin: Origin::new(file.clone(), root) })
            }
            Err(found) => flaws.extend(found),
        }
    }
    problems.extend(flaws.into_iter().map(|flaw| flaw.within(input.name)));
    parsed
}

fn find_duplicates(parsed: &[Parsed], problems: &mut Vec<Problem>) {
    let mut seen = HashMap::new();
    for Parsed { document, origin } in parsed {
        let (kind, name) = (document.kind(), &document.metadata().name);
        let (scope, within) = match document {
            Document::Blueprint(blueprint) => ("at version", &blueprint.spec.version),
            _ => ("in namespace", &document.metadata().namespace),
        };
        let first: &Origin =
            seen.entry((kind, name, within, document.namespace())).or_insert(origin);
        if !std::ptr::eq(first, origin) {
            let line = first.position("metadata.name").map_or(1, |position| position.line);
            let message = format!(
                "duplicate {kind} `{name}` {scope} `{within}`: the first is at {}:{line}",
                first.file()
            );
            problems.push(origin.problem("metadata.name", message));
        }
    }
}

fn check(parsed: &[Parsed], problems: &mut Vec<Problem>) {
    let place = |origin: &Origin, errors: Vec<FieldError>, problems: &mut Vec<Problem>| {
        problems
            .extend(errors.into_iter().map(|error| origin.problem(&error.field, error.message)));
    };
    // A faulty Blueprint is reported once, not again for each resource that uses it.
    let mut sound: HashMap<(&str, &str, &str), &BlueprintSpec> = HashMap::new();
    for Parsed { document, origin } in parsed {
        if problems.len() > PROBLEMS {
            return;
        }
        let errors = check_document(document);
        if let (Document::Blueprint(blueprint), []) = (document, &errors[..]) {
            sound.insert(
                (blueprint.namespace(), &blueprint.metadata.name, &blueprint.spec.version),
                &blueprint.spec,
            );
        }
        place(origin, errors, problems);
    }
    for Parsed { document, origin } in parsed {
        let Document::Resource(resource) = document else {
            continue;
        };
        let named = resource.spec.blueprint.as_ref();
        let blueprint = named.and_then(|named| {
            let find = |namespace| sound.get(&(namespace, &*named.name, &*named.version));
            find(&resource.metadata.namespace).or_else(|| find(""))
        });
        if problems.len() <= PROBLEMS && named.is_some() == blueprint.is_some() {
            let mut resource = Cow::Borrowed(resource);
            if !resource.unquoted.is_empty() {
                place(origin, resource.to_mut().settle_unquoted(blueprint.copied()), problems);
            }
            let errors = resolve(&resource.spec, blueprint.copied()).err();
            place(origin, errors.unwrap_or_default(), problems);
        }
    }
}
