use serde_json::{Value, json};

use super::{kudo, print, stamp_configuration};
use crate::TemplateFile;

fn context() -> Value {
    json!({
        "resource": {"name": "cache"},
        "namespace": "shop",
        "run": {"plan": "deploy", "phase": "main", "step": "nodes"},
        "outputs": {"cert": "cache.cert"},
        "params": {"NODES": 3, "TLS": false, "PORTS": [80, 1_000_000, 0.5], "LIMITS": {"b": 1, "a": "x"}},
        "vars": {"OperatorName": "kv", "OperatorVersion": "1.2.0", "Unset": {"NODES": "", "NOTE": "", "ZONES": null}},
    })
}

fn assert_prints(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        let printed = print(source, super::GoDialect::Kudo, &kudo::variables(&context()))
            .map(|printed| printed.text);
        assert_eq!(printed.map_err(|fault| fault.message).as_deref(), Ok(*expected), "{source}");
    }
}

fn objects(text: &str) -> Value {
    json!(
        TemplateFile { name: "t.yaml", text }.render(Some(crate::Engine::Go), &context()).unwrap()
    )
}

fn error(text: &str) -> String {
    TemplateFile { name: "t.yaml", text }
        .render(Some(crate::Engine::Go), &context())
        .unwrap_err()
        .to_string()
}

#[test]
fn templates_see_kudos_variables() {
    assert_prints(&[
        ("{{ .Name }} {{ .Namespace }} {{ .Pipes.cert }}", "cache shop cache.cert"),
        ("{{ .PlanName }} {{ .PhaseName }} {{ .StepName }}", "deploy main nodes"),
        ("{{ .OperatorName }} {{ .OperatorVersion }} [{{ .AppVersion }}]", "kv 1.2.0 []"),
        ("[{{ .Params.NOTE }}]{{ range .Params.ZONES }}x{{ end }}", "[]"),
    ]);
}

#[test]
fn scalar_parameters_are_strings_and_numbers_in_collections_are_floats() {
    assert_prints(&[
        (r#"{{ eq .Params.NODES "3" }} {{ if .Params.TLS }}truthy{{ end }}"#, "true truthy"),
        ("{{ .Params.PORTS }} {{ .Params.LIMITS }}", "[80 1e+06 0.5] map[a:x b:1]"),
        (r#"{{ index .Params.PORTS 1 | printf "%d%%, %v" 5 }}"#, "5%, 1e+06"),
        (
            r#"{{ printf "%q %s" (list "a" "b") (camelcase "HTTP_server") }}"#,
            r#"["a" "b"] HttpServer"#,
        ),
        ("{{ .Params.ZONES }}", "<no value>"),
    ]);
}

#[test]
fn sprig_functions_give_what_they_give_in_go() {
    assert_prints(&[
        (r#"{{ add "2" 3.9 "x" }} {{ div 7 2 }} {{ max 1 "4" }} {{ int "1.5" }}"#, "5 3 4 0"),
        (
            "{{ until (int .Params.NODES) }} {{ untilStep 5 0 -2 }} {{ seq 3 }}",
            "[0 1 2] [5 3 1] 1 2 3",
        ),
        (r#"{{ "a\nb" | indent 2 }}|{{ "a" | nindent 1 }}"#, "  a\n  b|\n a"),
        (r#"{{ quote "a\"\n" 1 }} {{ "" | default "d" | upper }}"#, r#""a\"\n" "1" D"#),
        (r#"{{ "aGk=" | b64dec }} {{ "a!" | b64dec }}"#, "hi illegal base64 data at input byte 1"),
        (r#"{{ splitList "," "b,a,b" | uniq | sortAlpha | join "-" }}"#, "a-b"),
        (r#"{{ (split ":" "h:80")._1 }} {{ trunc 2 "abc" }} {{ trunc -2 "abc" }}"#, "80 ab bc"),
        (
            r#"{{ regexReplaceAll "(a+)b" "aab" "${1}!" }} {{ snakecase "HTTPServer" }}"#,
            "aa! http_server",
        ),
        (r#"{{ dict "k" "<" "n" (list 1) | toJson }}"#, r#"{"k":"\u003c","n":[1]}"#),
        (r#"{{ merge (dict "a" 1 "b" "") (dict "a" 2 "b" 2 "c" 2) }}"#, "map[a:1 b:2 c:2]"),
        (
            r#"{{ dict "a10" (list "no" "x: y") "a9" "1\n2\n" "b" dict | toYaml }}"#,
            "a9: |\n  1\n  2\na10:\n- \"no\"\n- 'x: y'\nb: {}\n",
        ),
    ]);
}

#[test]
fn assignment_and_set_reach_the_outer_variable() {
    assert_prints(&[
        ("{{ $n := 0 }}{{ range until 4 }}{{ $n = add $n . }}{{ end }}{{ $n }}", "6"),
        (
            r#"{{ $d := dict }}{{ range list "a" "b" }}{{ $_ := set $d . 1 }}{{ end }}{{ $d }}"#,
            "map[a:1 b:1]",
        ),
        (r#"{{ define "x" }}<{{ . }}>{{ end }}{{ template "x" .Name }}"#, "<cache>"),
    ]);
    assert!(error(r#"{{ set .Params "a" 1 }}"#).contains("changes only a variable"));
}

#[test]
fn errors_name_the_templates_line() {
    let loop_first = "{{- range until 5 }}\nk{{ . }}: 1\n{{- end }}\n";
    for (rest, expected) in [
        ("a: {{ .Params.NOPE }}", "t.yaml:4: `.NOPE` is not defined"),
        ("a: {{ if }}", "t.yaml:4: not a valid Go template"),
        ("{{ if false }}\n{{ else if lt 1 .Name }}{{ end }}", "t.yaml:5: incompatible types"),
        ("{{ if false }}\n{{ uper 1 }}{{ end }}", "t.yaml:5: unknown function `uper`"),
        ("a: {{ randAlpha 8 }}", "t.yaml:4: the function `randAlpha` is not available"),
        ("a: {{ until .Params.NODES }}", "t.yaml:4: `until`: argument 1 is of type string"),
        ("{{ $x := 1 -}}\n\na: 1\nb: c: d\ne: 1\n", "t.yaml:7: not valid YAML"),
        ("---\n{{ .Name }}\n", "t.yaml:5: expected a Kubernetes object"),
    ] {
        let message = error(&format!("{loop_first}{rest}"));
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_runaway_template_is_stopped() {
    for source in [
        r#"{{ repeat 9999999999 "x" }}"#,
        "{{ until 9999999999 }}",
        "{{ range 9999999999 }}{{ end }}",
        r#"{{ range 9999 }}{{ repeat 9999 "x" }}{{ end }}"#,
        r#"{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}"#,
        "{{ $l := list }}{{ range 9999 }}{{ $l = list $l }}{{ end }}",
        r#"{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}"#,
    ] {
        assert!(error(source).contains("limit"), "{source}");
    }
}

#[test]
fn a_packages_objects_get_kudos_labels_but_selectors_do_not() {
    let set = &objects(
        "kind: StatefulSet\nspec:\n  selector: {matchLabels: {app: a}}\n  template: {metadata: {labels: }}\n  volumeClaimTemplates: [{}]",
    )[0];
    let labels =
        json!({"heritage": "kudo", "kudo.dev/operator": "kv", "kudo.dev/instance": "cache"});
    for path in ["", "/spec/template", "/spec/volumeClaimTemplates/0"] {
        assert_eq!(set.pointer(&format!("{path}/metadata/labels")), Some(&labels), "{path}");
    }
    assert_eq!(set["spec"]["selector"], json!({"matchLabels": {"app": "a"}}));
    let plain = TemplateFile { name: "t", text: "kind: Pod" }
        .render(Some(crate::Engine::Go), &json!({}))
        .unwrap();
    assert_eq!(json!(plain), json!([{"kind": "Pod"}]));
}

#[test]
fn a_pod_template_changes_with_the_configuration_that_it_mounts_and_no_other() {
    let maps = "kind: ConfigMap\nmetadata: {name: used}\ndata: {a: '{{ .Params.A }}'}\n---\n\
                kind: ConfigMap\nmetadata: {name: other}\ndata: {b: '{{ .Params.B }}'}";
    let text = "kind: Deployment\nspec: {template: {spec: {volumes: [{configMap: {name: used}}]}}}";
    let stamped = |a: u8, b: u8| {
        let context = json!({"params": {"A": a, "B": b}, "vars": {"Configuration": ["maps.yaml"]}});
        let mut objects =
            TemplateFile { name: "t", text }.render(Some(crate::Engine::Go), &context).unwrap();
        stamp_configuration(&mut objects, &context, |_| Some(maps.into()));
        objects
    };
    assert_ne!(stamped(1, 1), stamped(2, 1));
    assert_eq!(stamped(1, 1), stamped(1, 2));
}

#[test]
fn yaml_that_gos_reader_lets_pass_is_read() {
    for (text, expected) in [
        ("a: 1\na: 2", json!(2)),
        ("a: [\n  1,\n]", json!([1])),
        ("a:\n  b: [\n  1\n  ]", json!({"b": [1]})),
        ("a:\n  b: \"x\n  y\"", json!({"b": "x y"})),
        ("a:\n  b: 'x\ny'", json!({"b": "x y"})),
        ("a: |\n  \n  x\n", json!("\nx\n")),
        ("a:\tx\t\n", json!("x")),
    ] {
        assert_eq!(objects(text)[0]["a"], expected, "{text}");
    }
}
