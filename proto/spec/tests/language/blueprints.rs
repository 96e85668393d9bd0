use serde_json::json;

use super::*;

const BLUEPRINT: &str = "\
apiVersion: windlass/v1
kind: Blueprint
metadata: {name: web}
spec:
  version: 1.10
  parameters:
    - {name: image, type: string, required: true, immutable: true}
    - {name: replicas, type: integer, default: '2', trigger: scale}
    - {name: size, enum: [small, large], default: small}
  runnerSelector: {zone: eu, os: linux}
  suspend: true
  tasks:
    - {name: a, kind: Exec, spec: {command: 'run {{ params.image }}'}}
    - {name: b, kind: Dummy}
  plans:
    scale: {tasks: [{name: resize, kind: Dummy}]}
---
";

fn using(spec: &str) -> String {
    BLUEPRINT.to_owned() + &manifest(&format!("blueprint: {{name: web, version: 1.10}}, {spec}"))
}

fn merged(spec: &str) -> Resolved {
    match &read(using(spec)).unwrap()[..] {
        [Document::Blueprint(blueprint), Document::Resource(resource)] => {
            let stored: BlueprintSpec = serde_json::from_value(json!(blueprint.spec)).unwrap();
            assert_eq!(stored, blueprint.spec);
            resolve(&resource.spec, Some(&stored)).unwrap()
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn params_take_their_declared_types_and_defaults() {
    assert_eq!(
        json!(merged("params: {image: 1.4}").params),
        json!({"image": "1.4", "replicas": 2, "size": "small"})
    );
}

#[test]
fn params_that_break_their_declarations_are_refused() {
    refused(using(""), "`image` is required");
    refused(
        using("params: {image: x, replicas: many}"),
        "spec.params.replicas: expected an integer",
    );
    refused(using("params: {image: x, size: huge}"), "expected one of \"small\", \"large\"");
    refused(
        using("params: {image: x, replica: 1}"),
        "undeclared parameter `replica`; did you mean `replicas`?",
    );
    refused(using("params: {image: x}, parameters: [{name: size}]"), "the Blueprint declares");
}

#[test]
fn a_resources_own_settings_win_by_name() {
    let merged = merged(
        "params: {image: x}, suspend: false, runnerSelector: {zone: us}, tasks: [{name: c, kind: Dummy}, {name: a, kind: Approval}]",
    );
    let tasks: Vec<_> =
        merged.plans["deploy"].tasks().map(|task| (&*task.name, task.kind)).collect();
    assert_eq!(tasks, [("a", Kind::Approval), ("b", Kind::Dummy), ("c", Kind::Dummy)]);
    assert_eq!(json!(merged.runner_selector), json!({"os": "linux", "zone": "us"}));
    assert!(!merged.suspend);
}

#[test]
fn a_blueprint_is_checked_on_its_own_and_reported_once() {
    let broken = using("params: {image: x}").replace("trigger: scale", "trigger: scael");
    assert_eq!(
        refused(broken, "m.yaml:8:53: spec.parameters[1].trigger: unknown plan").lines().count(),
        1
    );
    refused(BLUEPRINT.replace("params.image", "params.imgae"), "did you mean `image`?");
    refused(BLUEPRINT.repeat(2), "duplicate Blueprint");
    assert!(read(BLUEPRINT.to_owned() + &BLUEPRINT.replace("1.10", "1.1")).is_ok());
}

#[test]
fn a_blueprint_that_is_not_in_the_input_is_left_to_the_scheduler() {
    let spec = resource(&manifest("blueprint: {name: web, version: 2}, plan: scale")).spec;
    assert_eq!(resolve(&spec, None).unwrap_err()[0].field, "spec.blueprint");
}

#[test]
fn overrides_are_typed_like_scalars_in_the_file() {
    let overrides = [("a", "3"), ("b", "1.10"), ("c", "1.4"), ("d", "{{ 6*7 }}")]
        .map(|(k, v)| (k.into(), v.into()));
    let text = manifest("params: {a: 1, c: '1.4'}");
    let parsed = parse(&[Input { name: "f", bytes: text.as_bytes() }], &overrides.into()).unwrap();
    let Document::Resource(resource) = &parsed[0].document else { panic!("not a resource") };
    assert_eq!(
        json!(resource.spec.params),
        json!({"a": 3, "b": "1.10", "c": "1.4", "d": "{{ 6*7 }}"})
    );
}
