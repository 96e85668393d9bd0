use serde_json::{Value, json};

use super::TemplateFile;

const HOSTILE: &str = "it's \"x\"\n---\nkind: Secret # {{ 1 }}\n\u{fdd0}slotx0_\n\n";

fn render(text: &str) -> Result<Value, String> {
    let context = json!({"params": {
        "text": HOSTILE, "n": 3, "digits": "007", "empty": "", "on": true,
        "map": {"a": HOSTILE, "b": [1, "no"]}, "list": [{"name": "x"}],
    }});
    let file = TemplateFile { name: "t.yaml", text };
    file.render(Some(crate::Engine::Jinja), &context)
        .map(|objects| json!(objects))
        .map_err(|error| error.to_string())
}

fn assert_renders(cases: &[(&str, Value)]) {
    for (text, expected) in cases {
        assert_eq!(render(text), Ok(json!([{"a": expected}])), "{text}");
    }
}

#[test]
fn a_value_with_quotes_newlines_and_dashes_stays_one_scalar() {
    assert_renders(&[
        ("a: {{ params.text }}", json!(HOSTILE)),
        ("a: \"{{ params.text }}\"", json!(HOSTILE)),
        ("a: '<{{- params.text -}}>'", json!(format!("<{HOSTILE}>"))),
        ("a: [{{ params.text }}, b] # {{ params.text }}", json!([HOSTILE, "b"])),
        ("a: |\n  x={{ params.text }}\n", json!(format!("x={HOSTILE}\n"))),
        ("a:\n  {{ params.text }}: 1", json!({HOSTILE: 1})),
        (
            "{% macro m(x) %}b: {{ x }}{% endmacro %}a: {{ m(params.text) }}",
            json!(format!("b: {HOSTILE}")),
        ),
        (
            "{% set x %}{{ params.text }}{% endset %}a: {{ x | upper }}",
            json!(HOSTILE.to_uppercase()),
        ),
        ("a: {% filter lower %}{{ params.text }}{% endfilter %}", json!(HOSTILE.to_lowercase())),
    ]);
}

#[test]
fn a_whole_expression_keeps_its_type_unless_it_is_quoted() {
    assert_renders(&[
        ("{% set n = params.n %}a: {{ n }}", json!(3)),
        ("a: \"{{ params.n }}\"", json!("3")),
        ("a: {{ params.n }}{{ params.n }}", json!("33")),
        ("a: {{ params.digits }}", json!("007")),
        ("a: {{ params.empty }}", json!("")),
        ("a: {{ params.on }}", json!(true)),
        ("a: x{{ 1 if false }}", json!("x")),
        ("a: {{ params.list }}", json!(r#"[{"name":"x"}]"#)),
    ]);
}

#[test]
fn only_toyaml_adds_structure() {
    let map = json!({"a": HOSTILE, "b": [1, "no"]});
    assert_renders(&[
        ("a: {{ params.map | toyaml }}", map.clone()),
        ("a:\n  {{ params.map | toyaml | indent(2) }}\n\n", map.clone()),
        ("a:\n  c: 1\n  {{ params.map | toyaml }}", json!({"a": HOSTILE, "b": [1, "no"], "c": 1})),
        ("a:\n  - y1\n  {{ params.list | toyaml }}", json!(["y1", {"name": "x"}])),
        ("a:\n  {{ [] | toyaml }}\n  - b", json!(["b"])),
        ("a:\n  {{ {} | toyaml }}", json!({})),
        ("a: |\n  {{ params.list | toyaml }}\n", json!("- name: x\n")),
        ("a: {{ params.list | toyaml | string }}", json!("- name: x")),
        ("a: {{ 'x\ny' | indent(2) }}", json!("x\n  y")),
    ]);
}

#[test]
fn blocks_make_documents_and_empty_ones_are_skipped() {
    let text = "# none\n{% for i in range(2) %}\n---\nn: {{ i }}\n{% endfor %}\n---\n";
    assert_eq!(render(text), Ok(json!([{"n": 0}, {"n": 1}])));
}

#[test]
fn the_files_own_scalars_mean_what_they_mean_to_kubectl() {
    assert_renders(&[
        (
            "a: [0644, 0x1f, 1_000, 1e3, 1.50, yes, Off, ~]",
            json!([420, 31, 1000, 1000, 1.5, true, false, null]),
        ),
        (
            "a: [1.2.3, 1Gi, '1', !!str 1, 2024-01-02, -inf, 1:30]",
            json!(["1.2.3", "1Gi", "1", "1", "2024-01-02", "-inf", "1:30"]),
        ),
        ("a: [&x {c: 1}, {<<: *x, c: 2}, {c: 2, <<: *x}]", json!([{"c": 1}, {"c": 2}, {"c": 1}])),
        ("a: {<<: [{c: 1}, {c: 2}], d: 1, d: 2}", json!({"c": 1, "d": 2})),
        ("a: [!!binary aGk=, !!int '3']", json!(["hi", 3])),
    ]);
}

#[test]
fn errors_name_the_file_and_the_templates_line() {
    let loop_first = "{% for i in range(5) -%}\nk{{ i }}: {{ params.text }}\n{% endfor -%}\n";
    for (rest, start, part) in [
        ("a: {{ params.nope }}", "t.yaml:4: ", "params.nope"),
        ("\na: {{ .Name }}", "t.yaml:5: ", "engine: go"),
        ("a: {{ 1 | shout }}", "t.yaml:4: ", "shout"),
        ("a: {{ params.digits > 1 }}", "t.yaml:4: ", "compared with a number"),
        ("a: 1\nb: c: d\ne: 1", "t.yaml:5: ", "not valid YAML"),
        ("kind: A\nkind: B", "t.yaml:5: ", "twice"),
        ("a: |\n  echo ${#list[@]}\n  echo ${#}", "t.yaml:5: ", "Jinja comment"),
        ("---\n- a", "t.yaml:5: ", "expected a Kubernetes object"),
        ("{% include 'x' %}", "t.yaml:4: ", "cannot include"),
    ] {
        let message = render(&format!("{loop_first}{rest}")).unwrap_err();
        assert!(message.starts_with(start) && message.contains(part), "{message}");
    }
}

#[test]
fn a_file_that_is_only_parsed_keeps_its_braces() {
    let objects = TemplateFile { name: "t.yaml", text: "a: '{{ b }}'\n---\nc: 1" }.parse();
    assert_eq!(json!(objects.unwrap()), json!([{"a": "{{ b }}"}, {"c": 1}]));
}

#[test]
fn a_plain_files_keys_and_json_are_read_as_kubectl_reads_them() {
    let parse = |text| json!(TemplateFile { name: "t", text }.parse().unwrap());
    assert_eq!(parse("{on: a, 010: b, 'no': c}"), json!([{"true": "a", "8": "b", "no": "c"}]));
    assert_eq!(parse("{\n\t\"a\": 1\n}\n{\"b\": 2}"), json!([{"a": 1}, {"b": 2}]));
}

fn detect(text: &str) -> Result<Value, String> {
    let context = json!({"params": {"n": 3}, "tasks": {}, "resource": {}, "namespace": "shop"});
    let objects = TemplateFile { name: "t.yaml", text }.render(None, &context);
    objects.map(|objects| json!(objects[0])).map_err(|error| error.to_string())
}

#[test]
fn a_file_with_another_programs_braces_is_plain() {
    for value in [
        "test ${#list[@]} = 0 && exit; echo ${#}",
        "{{namespace}}/{{pod}} {{resource}}",
        "{{ $labels.namespace }} lacks {{ $labels.resource.name }}",
        "{{ template \"run.title\" . }}",
        "{{inputs.parameters.size}} {{steps.a.outputs.result}}",
        "{% for host in groups.all %}{{ host }}{% endfor %}",
        "{{ is never closed",
    ] {
        assert_eq!(detect(&format!("a: '{value}'")), Ok(json!({"a": value})));
    }
    assert_eq!(detect("a: 1 # {{ namespace }}"), Ok(json!({"a": 1})));
}

#[test]
fn a_file_that_reads_windlasss_names_or_is_no_manifest_as_it_stands_is_a_template() {
    for (text, expected) in [
        ("a: 'v{{ params.n }}'", json!({"a": "v3"})),
        ("a: '{{-params[\"n\"]}} {{ namespace }}'", json!({"a": "3 shop"})),
        ("a: '{{ params | length }}'", json!({"a": "1"})),
        ("a: '{{ params.n }}{% raw %}${#b} {{ c }}{% endraw %}'", json!({"a": "3${#b} {{ c }}"})),
        ("a: {{ namespace }}", json!({"a": "shop"})),
        ("metadata: {name: '{{ namespace }}-a'}", json!({"metadata": {"name": "shop-a"}})),
        ("{% for i in range(2) %}\nk{{ i }}: 1\n{% endfor %}", json!({"k0": 1, "k1": 1})),
    ] {
        assert_eq!(detect(text), Ok(expected), "{text}");
    }
}

#[test]
fn a_file_that_could_be_either_is_refused() {
    for value in [
        "{{namespace}}",
        "{% raw %}{{ pod }}{% endraw %}",
        "a {# note #} b",
        "{{ params.n }} {{ pod }}",
        "{{ params.n }} ${#a} ${#}",
        "{{ params.n }",
        "{{tasks.build.outputs.result}}",
        "{{ secrets.db.password }}",
        "{{ .Params.SIZE }}",
    ] {
        let message = detect(&format!("a: '{value}'")).unwrap_err();
        assert!(message.contains("`engine: none`"), "{value}: {message}");
    }
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let doubling: String =
        (1..40).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1)).collect();
    assert!(render(&format!("k0: &k0 x\n{doubling}")).unwrap_err().contains("limit"));
    let nested = |levels| format!("a: {}{}", "[".repeat(levels), "]".repeat(levels));
    assert!(render(&nested(60)).is_ok());
    assert!(render(&nested(110)).unwrap_err().contains("limit"));
}
