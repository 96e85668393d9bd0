//! The rules of the manifest language, through the crate's public interface.
#![cfg(test)]

mod blueprints;
mod checks;
mod documents;
mod hooks;
mod lifecycle;
mod limits;
mod plans;
mod scalars;
mod templates;
mod values;

use std::sync::Arc;

use windlass_spec::*;

const HEAD: &str = "apiVersion: windlass/v1\nkind: Resource\nmetadata: {name: shop}\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Document>, String> {
    match parse(&[Input { name: "m.yaml", bytes: bytes.as_ref() }], &Labels::new()) {
        Ok(parsed) => Ok(parsed.into_iter().map(|parsed| parsed.document).collect()),
        Err(problems) => Err(problems.iter().map(|problem| format!("{problem}\n")).collect()),
    }
}

/// A Resource whose spec is the given inside of a flow map.
fn manifest(spec: &str) -> String {
    format!("{HEAD}spec: {{{spec}}}\n")
}

fn resource(text: &str) -> ResourceDocument {
    match read(text).unwrap().pop() {
        Some(Document::Resource(resource)) => resource,
        other => panic!("not a resource: {other:?}"),
    }
}

fn resolved(spec: &str) -> Resolved {
    resolve(&resource(&manifest(spec)).spec, None).unwrap()
}

fn first_task(spec: &str) -> Arc<Task> {
    resolved(spec).plans["deploy"].tasks().next().unwrap().clone()
}

#[track_caller]
fn refused(text: impl AsRef<[u8]>, cause: &str) -> String {
    let Err(problems) = read(text) else { panic!("accepted, though it should say {cause:?}") };
    assert!(problems.contains(cause), "expected {cause:?} in:\n{problems}");
    problems
}
