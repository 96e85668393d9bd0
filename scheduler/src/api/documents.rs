//! The documents that an apply holds, in any of its forms.

use std::collections::HashMap;

use serde_json::{Value, json};
use tonic::Status;
use windlass_core::Submitted;
use windlass_proto::{json::from_struct, v1};
use windlass_spec::{API_VERSION, Document, Input, Parsed, Problem};

use super::request;
use crate::{
    digest,
    refusal::{self, invalid},
};

/// Parses all that a request holds, and pairs each document with its upload and its etag.
pub(super) fn read(request: &v1::ApplyRequest) -> Result<Vec<Submitted>, Status> {
    let fallback = request::namespace(&request.namespace);
    let parsed = parse(request, fallback)?;
    if parsed.is_empty() {
        return Err(Status::invalid_argument(
            "there are no documents to apply in `manifest`, `resources` or `files`",
        ));
    }
    if let Some(unparsed) = &request.unparsed {
        let namespace = unparsed.single_namespace.then_some(fallback);
        check_self_contained(&parsed, namespace).map_err(|it| refusal::problems(&it))?;
    }

    let mut etags: HashMap<_, _> = (request.resources.iter())
        .filter_map(|resource| resource.metadata.as_ref())
        .map(|it| (("Resource", or(&it.namespace, fallback), &*it.name, ""), &it.etag))
        .filter(|(_, etag)| !etag.is_empty())
        .collect();
    let mut uploads = HashMap::new();
    for (index, source) in request.sources.iter().enumerate() {
        let field = format!("sources[{index}]");
        let digest =
            digest::parse(source.digest.clone()).map_err(|it| invalid(&field, it.to_string()))?;
        let key = if source.kind.eq_ignore_ascii_case("Blueprint") {
            ("Blueprint", &*source.namespace, &*source.name, &*source.version)
        } else if source.kind.is_empty() || source.kind.eq_ignore_ascii_case("Resource") {
            ("Resource", or(&source.namespace, fallback), &*source.name, "")
        } else {
            return Err(invalid(&field, "its kind must be Resource or Blueprint"));
        };
        if uploads.insert(key, (index, digest)).is_some() {
            return Err(invalid(&field, "an earlier source is for the same document"));
        }
    }
    let extras: Vec<_> = (parsed.iter().map(|it| identity(&it.document)))
        .map(|key| (uploads.remove(&key).map(|(_, digest)| digest), etags.remove(&key).cloned()))
        .collect();
    if let Some((index, _)) = uploads.into_values().min() {
        return Err(invalid(&format!("sources[{index}]"), "it names no document of this apply"));
    }
    let submit = |(Parsed { document, origin }, (upload, etag))| Submitted {
        document,
        origin,
        upload,
        etag,
    };
    Ok(parsed.into_iter().zip(extras).map(submit).collect())
}

/// Makes the checks that are otherwise the client's. With `namespace`, no document may name another.
fn check_self_contained(parsed: &[Parsed], namespace: Option<&str>) -> Result<(), Vec<Problem>> {
    if let Some(it) = parsed.iter().find(|it| it.document.source_path().is_some()) {
        let message = "an apply with `unparsed` takes no uploads; send this document in `files`";
        return Err(vec![it.origin.problem("spec.source.path", message)]);
    }
    namespace.map_or(Ok(()), |namespace| windlass_spec::confine(parsed, namespace, "the request"))
}

fn parse(request: &v1::ApplyRequest, namespace: &str) -> Result<Vec<Parsed>, Status> {
    let mut texts = Vec::new();
    for (index, resource) in request.resources.iter().enumerate() {
        let name = format!("{}{index}]", refusal::RESOURCES);
        if !or(&resource.kind, "Resource").eq_ignore_ascii_case("Resource") {
            let advice = "must be Resource; give other kinds as text, in `manifest` or `files`";
            return Err(invalid(&format!("{name}.kind"), advice));
        }
        texts.push((name, manifest(resource, namespace).to_string()));
    }
    let unparsed = request.unparsed.iter().flat_map(|it| &it.files);
    let files: Vec<_> = request.files.iter().chain(unparsed).collect();
    let places: Vec<_> = (0..files.len()).map(|index| format!("files[{index}]")).collect();

    let mut inputs = Vec::new();
    if !request.manifest.is_empty() {
        inputs.push(Input { name: "manifest", bytes: request.manifest.as_bytes() });
    }
    inputs.extend(texts.iter().map(|(name, text)| Input { name, bytes: text.as_bytes() }));
    for (file, place) in files.iter().zip(&places) {
        inputs.push(Input { name: or(&file.name, place), bytes: &file.content });
    }
    windlass_spec::parse_in(namespace, &inputs, &request.params).map_err(|mut problems| {
        let is_in_manifest = |it: &Problem| it.position.iter().any(|it| it.file == "manifest");
        if let Some(advice) = misplaced(&request.manifest)
            && let Some(problem) = problems.iter_mut().find(|it| is_in_manifest(it))
        {
            problem.message = format!("{}; {advice}", problem.message);
        }
        refusal::problems(&problems)
    })
}

/// What went wrong on its way into JSON, for a `manifest` that was refused.
fn misplaced(manifest: &str) -> Option<&'static str> {
    let line = manifest.trim();
    if line.contains('\n') || line.starts_with('{') {
        None
    } else if line.contains("\\n") {
        Some("`manifest` is one line with `\\n` in it, so its line ends were escaped twice")
    } else if line.contains(": ") {
        Some("`manifest` is one line, so its line ends were lost: in JSON they are `\\n`")
    } else {
        Some("`manifest` takes the text itself, not a file's name; base64 goes in `files`")
    }
}

/// In proto3 a field that was left out is empty.
fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}

/// Kind, namespace, name and version.
fn identity(document: &Document) -> (&str, &str, &str, &str) {
    let metadata = document.metadata();
    match document {
        Document::Blueprint(it) => {
            (document.kind(), it.namespace(), &metadata.name, it.spec.version())
        }
        _ => (document.kind(), &metadata.namespace, &metadata.name, ""),
    }
}

/// A resource's message as a document, so that one parser checks every form of input.
fn manifest(resource: &v1::Resource, fallback: &str) -> Value {
    let metadata = resource.metadata.clone().unwrap_or_default();
    let mut document = json!({
        "apiVersion": or(&resource.api_version, API_VERSION),
        "kind": "Resource",
        "metadata": {
            "name": metadata.name,
            "namespace": or(&metadata.namespace, fallback),
            "labels": metadata.labels,
            "annotations": metadata.annotations,
        },
        "spec": resource.spec.as_ref().map(from_struct).unwrap_or_default(),
    });
    if !metadata.previous_name.is_empty() {
        document["metadata"]["previousName"] = json!(metadata.previous_name);
    }
    if let Some(operation) = resource.operation.clone().and_then(request::operation) {
        document["operation"] = json!(operation);
    }
    document
}
