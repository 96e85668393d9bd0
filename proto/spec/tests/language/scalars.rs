//! What a value without quotes means.

use serde_json::{Value, json};

use super::*;

fn field(kind: &str, rest: &str, name: &str, value: &str) -> Value {
    let task = format!(
        "tasks: [{{name: t, kind: {kind}, spec: {{{rest}, {name}: {{a: [{value}], spark_version: v}} }} }}]"
    );
    first_task(&task).spec[name]["a"][0].clone()
}

#[test]
fn a_field_that_is_handed_to_a_tool_is_read_as_that_tool_reads_it() {
    for (text, helm, ansible, databricks) in [
        ("False", json!(false), json!(false), json!(false)),
        ("TRUE", json!(true), json!(true), json!(true)),
        ("no", json!(false), json!(false), json!("no")),
        ("Off", json!(false), json!(false), json!("Off")),
        ("y", json!(true), json!("y"), json!("y")),
        ("'no'", json!("no"), json!("no"), json!("no")),
        ("nO", json!("nO"), json!("nO"), json!("nO")),
        ("NULL", json!(null), json!(null), json!(null)),
        ("0644", json!(420), json!(420), json!(420)),
        ("0o17", json!(15), json!("0o17"), json!(15)),
        ("0x1F", json!(31), json!(31), json!(31)),
        ("1_000", json!(1000), json!(1000), json!(1000)),
        ("1e3", json!(1000), json!("1e3"), json!(1000)),
        (".5", json!(0.5), json!(0.5), json!(0.5)),
        ("0.0", json!(0), json!(0.0), json!(0)),
        ("3.0", json!("3.0"), json!(3.0), json!("3.0")),
        ("1.10", json!("1.10"), json!("1.10"), json!("1.10")),
        ("1.2.3", json!("1.2.3"), json!("1.2.3"), json!("1.2.3")),
        ("512Mi", json!("512Mi"), json!("512Mi"), json!("512Mi")),
        ("1234e56", json!("1234e56"), json!("1234e56"), json!("1234e56")),
    ] {
        assert_eq!(field("Helm", "chart: c", "values", text), helm, "{text}");
        assert_eq!(field("Ansible", "playbook: p", "extra_vars", text), ansible, "{text}");
        let awx = "template: t, towerAuthSecret: s";
        assert_eq!(field("AWX", awx, "extra_vars", text), ansible, "{text}");
        let workspace = "host: 'https://h', token: t";
        assert_eq!(field("DatabricksCluster", workspace, "cluster", text), databricks, "{text}");
    }
}

#[test]
fn yes_and_no_are_refused_where_nothing_gives_them_a_type() {
    for spec in [
        "params: {a: no}",
        "params: {a: {b: [ON]}}",
        "parameters: [{name: a}], params: {a: off}",
        "parameters: [{name: a, default: Yes}]",
        "parameters: [{name: a, type: object}], params: {a: {b: no}}",
        "tasks: [{name: t, kind: Terraform, spec: {vars: {a: no}}}]",
        "tasks: [{name: t, kind: Apply, spec: {resources: [a], vars: {a: no}}}]",
    ] {
        refused(manifest(spec), "could be a boolean or text");
    }
}

#[test]
fn a_parameters_type_says_what_a_word_means() {
    let params = resolved(
        "parameters: [{name: a, type: string, enum: [NO, SE]}, {name: b, type: boolean},
                      {name: c, type: string, default: True}, {name: d, type: boolean, default: on}],
         params: {a: NO, b: no}",
    );
    assert_eq!(json!(params.params), json!({"a": "NO", "b": false, "c": "True", "d": true}));
}

#[test]
fn a_word_on_the_command_line_means_what_it_would_in_the_file() {
    let text = manifest("parameters: [{name: any}, {name: text, type: string}]");
    let given = |name: &str, value: &str| {
        let input = Input { name: "m.yaml", bytes: text.as_bytes() };
        match parse(&[input], &[(name.into(), value.into())].into()).ok()?.remove(0).document {
            Document::Resource(resource) => resource.spec.params.get(name).cloned(),
            _ => None,
        }
    };
    assert_eq!(given("any", "False"), Some(json!(false)));
    assert_eq!(given("text", "no"), Some(json!("no")));
    assert_eq!(given("any", "no"), None);
    assert_eq!(given("any", "{{ deps.db.outputs.host }}"), None);
}

#[test]
fn a_template_in_a_parameter_is_refused_and_other_braces_stay() {
    for spec in [
        "params: {host: '{{ deps.db.outputs.host }}'}",
        "params: {hosts: [{url: 'http://{{outputs.host}}/'}]}",
        "parameters: [{name: a, default: '{{ secrets.db.password }}'}]",
    ] {
        refused(manifest(spec), "a parameter is not a template");
    }
    assert_eq!(resolved("params: {a: '{{ .Values.x }} {{instance}}'}").params.len(), 1);
    let stored = json!({"params": {"host": "{{ deps.db.outputs.host }}"}});
    assert!(resolve(&serde_json::from_value(stored).unwrap(), None).is_ok());
}

#[test]
fn text_that_says_no_is_false_in_a_condition() {
    let outputs =
        json!({"outputs": {"no": "no", "off": "Off", "false": "False", "yes": "yes", "nil": ""}});
    for (when, holds) in [
        ("no", false),
        ("FALSE", false),
        ("on", true),
        ("outputs.no", false),
        ("outputs.off", false),
        ("not outputs['false']", true),
        ("not outputs.yes", false),
        ("outputs.no and outputs.yes", false),
        ("outputs.no or outputs.off", false),
        ("outputs.no or outputs.yes", true),
        ("not (outputs.no or outputs.off | lower)", true),
        ("1 if outputs.no else 0", false),
        ("outputs.no == 'no' and outputs.gone is not defined", true),
        ("not outputs.gone | default('no') and 'a' not in outputs.no", true),
        ("(outputs.nil or 'no') == 'no'", true),
    ] {
        let task = first_task(&format!("tasks: [{{name: t, kind: Dummy, when: \"{when}\"}}]"));
        assert_eq!(task.enabled(&outputs), Ok(holds), "{when}");
    }
}

#[test]
fn a_secret_that_a_comma_has_cut_is_refused_and_not_quoted() {
    let secret = |data: &str| {
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData: {data}\n")
    };
    for data in
        ["{password: abc,tail}", "{password: abc, tail, user: me}", "{\n  password: abc,tail:1\n}"]
    {
        assert!(!refused(secret(data), "put the whole value in quotes").contains("tail"));
    }
    for data in ["{password: 'abc,tail', empty: ''}", "\n  password: abc,tail\n  empty:"] {
        assert!(read(secret(data)).is_ok(), "{data}");
    }
}
