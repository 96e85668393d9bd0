use serde_json::{Value, json};

use super::*;

fn task_text(kind: &str, spec: Value) -> String {
    format!(
        "params: {{v: 1}}, dependsOn: [my-db], tasks: [{{name: a-b, kind: {kind}, spec: {spec}}}]"
    )
}

fn render(kind: &str, spec: Value, v: Value) -> Result<Value, String> {
    let task = first_task(&task_text(kind, spec));
    task.render(&json!({"params": {"v": v}})).map_err(|error| error.to_string())
}

fn words(command: &str, v: Value) -> Value {
    render("Exec", json!({"command": command}), v).unwrap()["command"].take()
}

fn message(text: &str, v: Value) -> Result<Value, String> {
    render("Approval", json!({"message": text}), v).map(|mut spec| spec["message"].take())
}

fn command_manifest(command: &str) -> String {
    manifest(&task_text("Exec", json!({"command": command})))
}

#[test]
fn any_value_reaches_a_command_as_one_untouched_word() {
    for value in [
        "; rm x",
        "$(id) `id`",
        "it's \"so\" \\",
        "a\nb\n",
        "{{ 6*7 }}",
        "{% raw %}",
        "",
        " * | > ",
        "<&>",
    ] {
        let expected = json!(["echo", value, format!("--x={value}"), format!("a {value}")]);
        assert_eq!(
            words("echo {{ params.v }} --x={{params.v}} 'a {{ params.v }}'", json!(value)),
            expected
        );
    }
}

#[test]
fn a_command_is_split_as_a_shell_would_but_never_inside_an_expression() {
    assert_eq!(
        words("a  'b c' \"d \\\" e\" f\\ g '' \\\n h?x=1&y=2 '|' \\;", json!(1)),
        json!(["a", "b c", "d \" e", "f g", "", "h?x=1&y=2", "|", ";"])
    );
    assert_eq!(
        words("a {{ params.v | replace('x', '}} \"') }} {{ 2 > 1 }}", json!("x")),
        json!(["a", "}} \"", "true"])
    );
    assert_eq!(words("a {% raw %}{{.State}}{% endraw %}", json!(1)), json!(["a", "{{.State}}"]));
    assert_eq!(words("a {% if params.v %}-f{% endif %}", json!(false)), json!(["a"]));
    assert_eq!(words("{{ params.v }}", json!(["a", 1])), json!(["a", "1"]));
    assert_eq!(words("{{ params.v }}", json!("a b")), json!(["a b"]));
}

#[test]
fn shell_syntax_in_a_command_points_to_script() {
    for command in ["a | b", "a&&b", "a >f", "a 2>&1", "a; b", "a < f", "a &"] {
        refused(command_manifest(command), "use `script`");
    }
    refused(command_manifest("a 'b"), "never closed");
    refused(command_manifest(" "), "the command is empty");
    refused(command_manifest("a {% if run.failed %} -f {% endif %}"), "must end in the word");
}

#[test]
fn a_pasted_character_that_only_looks_like_syntax_is_named() {
    refused(command_manifest("echo\u{a0}a"), "no-break space (U+00A0)");
    refused(command_manifest("echo “a b”"), "typographic quote (U+201C)");
    refused(command_manifest("echo {{ run.id | default(“a”) }}"), "`“` (U+201C)");
    assert_eq!(words("echo it’s '“a\u{a0}b”'", json!(1)), json!(["echo", "it’s", "“a\u{a0}b”"]));

    let file = TemplateFile { name: "f", text: "a: {{ ‘b’ }}" };
    assert!(
        file.render(Some(windlass_spec::Engine::Jinja), &json!({}))
            .unwrap_err()
            .message
            .contains("(U+2018)")
    );
}

#[test]
fn a_script_is_not_a_template() {
    let script = json!({"script": "docker inspect -f '{{.State}}' ${#x} {% x"});
    assert_eq!(render("Exec", script.clone(), json!(1)), Ok(script));
    refused(
        manifest(&task_text("Exec", json!({"script": "echo {{ params.v }}"}))),
        "not a template",
    );
}

#[test]
fn values_are_encoded_in_a_urls_path_and_query_only() {
    let url = |url: &str, v: &str| {
        render("Webhook", json!({"url": url}), json!(v)).map(|mut spec| spec["url"].take())
    };
    assert_eq!(
        url("http://h/{{ params.v }}?q={{ params.v }}", "a/b&c #é").unwrap(),
        "http://h/a%2Fb%26c%20%23%C3%A9?q=a%2Fb%26c%20%23%C3%A9"
    );
    assert_eq!(url("{{ params.v }}", "https://h/a?b=c").unwrap(), "https://h/a?b=c");
    assert_eq!(url("http://{{ params.v }}/{{ params.v }}", "h:1").unwrap(), "http://h:1/h%3A1");
    assert_eq!(
        url("{{ params.v }}/x/{{ 'a b' }}", "http://h/api").unwrap(),
        "http://h/api/x/a%20b"
    );
    assert_eq!(url("http://h/{{ params.v | urlencode }}", "a b/c").unwrap(), "http://h/a%20b/c");
    assert!(url("http://h/a/{{ params.v }}/b", "..").is_err());
}

#[test]
fn a_whole_expression_keeps_its_type_unless_its_field_has_one() {
    let spec = json!({"url": "http://h", "gate": "{{ params.v[0] }}", "interval": "{{ params.v[1] }}",
        "headers": {"X": "{{ params.v[1] }}"}, "body": {"all": " {{- params.v -}} ", "text": "v={{ params.v }}\n"}});
    let rendered = render("Webhook", spec, json!([true, 90])).unwrap();
    let webhook: WebhookSpec = serde_json::from_value(rendered).unwrap();
    assert_eq!(
        (webhook.gate, webhook.interval.as_secs(), &*webhook.headers["X"], &*webhook.method),
        (true, 90, "90", "POST")
    );
    assert_eq!(webhook.body, Some(json!({"all": [true, 90], "text": "v=[true,90]\n"})));
    assert_eq!(
        render("Dummy", json!({"wantErr": "{{ params.v }}"}), json!("true")),
        Ok(json!({"wantErr": true}))
    );
    let exec = render(
        "Exec",
        json!({"script": "x", "env": "{{ params.v }}"}),
        json!({"A": 1, "B": "{{ x }}"}),
    );
    assert_eq!(exec.unwrap()["env"], json!({"A": "1", "B": "{{ x }}"}));
}

#[test]
fn booleans_print_in_lower_case() {
    let text = "{{ params.v }} {{ params.v | string }} {{ [params.v, 1] | join(',') }}";
    assert_eq!(message(text, json!(true)).unwrap(), "true true true,1");
}

#[test]
fn a_render_error_names_the_field_and_never_a_value() {
    assert!(
        message("{{ outputs.db_host }}", json!(1))
            .unwrap_err()
            .starts_with("message: `outputs.db_host` is undefined")
    );
    for (kind, spec, field) in [
        ("Dummy", json!({"wantErr": "{{ params.v }}"}), "wantErr"),
        ("Webhook", json!({"url": "{{ params.v }}"}), "url"),
        ("Webhook", json!({"url": "http://h", "method": "{{ params.v }}"}), "method"),
        ("Webhook", json!({"url": "http://h", "headers": {"X": "{{ params.v }}"}}), "headers"),
        ("Webhook", json!({"url": "http://h", "body": ["{{ outputs[params.v] }}"]}), "body[0]"),
        ("Webhook", json!({"url": "http://h", "body": "{{ [outputs.x] }}"}), "body"),
        ("Probe", json!({"address": "{{ params.v }}"}), "address"),
        ("Exec", json!({"script": "x", "workdir": "{{ params.v }}"}), "workdir"),
        ("Exec", json!({"script": "x", "env": {"A": "{{ params.v | int }}"}}), "env.A"),
    ] {
        let error = render(kind, spec, json!("../hunter2\n")).unwrap_err();
        assert!(error.starts_with(&format!("{field}: ")) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn work_and_output_are_capped() {
    for text in [
        "{{ 'x' * 90000000 * params.v }}",
        "{{ 'x' * 5000000 }}",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
    ] {
        assert!(message(text, json!(1)).unwrap_err().contains("limit"), "{text}");
    }
}

#[test]
fn references_are_the_longest_static_paths() {
    let text = "{{ secrets['my-db'].password }} {{ outputs[params.v] }} {% for x in deps.my_db.outputs.list %}{{ x.y }}{{ loop.index }}{% endfor %}\
        {% set n = range(2) %}{{ n }} {{ tasks.a_b.outputs.z[0].w }} {% set run = run.id %}";
    let task = first_task(&task_text("Approval", json!({"message": text})));
    let paths: Vec<_> = task.references().iter().map(|reference| reference.0.join(" ")).collect();
    assert_eq!(
        paths,
        [
            "deps my_db outputs list",
            "outputs",
            "params v",
            // For the budget of templates that do more than look values up.
            "resource namespace",
            "run id",
            "secrets my-db password",
            "tasks a_b outputs z"
        ]
    );
}

#[test]
fn names_that_can_never_be_defined_are_refused() {
    for (expression, cause) in [
        ("params.w", "`params.w` is undefined"),
        ("params.v.x", "`params.v.x` is undefined"),
        ("parms.v", "did you mean `params`?"),
        ("v", "did you mean `params.v`?"),
        ("tasks.a_c.outputs.x", "unknown task"),
        ("tasks.a_b.output.x", "did you mean `outputs`?"),
        ("deps.other.outputs.x", "not in `dependsOn`"),
        ("resource.nmae", "did you mean `name`?"),
        ("secrets[params.v].x", "must be written out"),
        ("params.v | uper", "unknown filter `uper`"),
        ("params.v.upper()", "no methods"),
        ("params.v +", "not a valid template"),
    ] {
        refused(command_manifest(&format!("x {{{{ {expression} }}}}")), cause);
    }
    refused(
        manifest("tasks: [{name: a, kind: Dummy, when: params.w}]"),
        "tasks[0].when: `params.w` is undefined",
    );
    refused(
        manifest(
            "parameters: [{name: w}], tasks: [{name: a, kind: Exec, spec: {command: 'x {{ params.w }}'}}]",
        ),
        "a value or a default",
    );
}

#[test]
fn a_guard_lets_a_name_be_undefined_at_any_depth() {
    let text = "{{ params.w | default(1) }}{{ tasks.a_b.outputs.x | default(2) }}{% if params.x is defined %}{{ params.x }}{% endif %}{{ run.previousParams.v | default(3) }}";
    assert_eq!(message(text, json!(1)).unwrap(), "123");
    assert!(read(manifest("tasks: [{name: a, kind: Exec, when: params.w is defined, spec: {command: 'x {{ params.w }}'}}]")).is_ok());
}

#[test]
fn when_is_an_expression_with_or_without_braces() {
    let enabled = |when: &str, x: Value| {
        let task = first_task(&format!("tasks: [{{name: a, kind: Dummy, when: {when}}}]"));
        task.enabled(&json!({"outputs": {"x": x}})).map_err(|error| error.field)
    };
    assert_eq!(enabled("outputs.x > 1", json!(2)), Ok(true));
    assert_eq!(enabled("'{{ outputs.x > 1 }}'", json!(1)), Ok(false));
    assert_eq!(enabled("outputs.x", json!("false")), Ok(false));
    assert_eq!(enabled("false", json!(1)), Ok(false));
    assert_eq!(enabled("outputs.y", json!(1)), Err("when".into()));
    refused(
        manifest("tasks: [{name: a, kind: Dummy, when: '{{ outputs.x }} == 1'}]"),
        "expected one expression",
    );
}

#[test]
fn lines_of_a_command_are_never_joined_unasked() {
    refused(command_manifest("echo a\necho b\n"), "`>-`");
    assert_eq!(words("\na \\\n 'b\nc' {{ 1 +\n1 }}\n\n", json!(1)), json!(["a", "b\nc", "2"]));
}

#[test]
fn text_is_never_compared_with_a_number() {
    for text in [
        "{{ params.v > 5 }}",
        "{{3==params.v}}",
        "{{ not params.v != 1 + 2 }}",
        "{{ 1 < 2 <= params['v'] | trim }}",
        "{{ params.v in [1, 3] }}",
        "{{ params.v not in [1, 3] }}",
        "{{ params.v is gt 5 }}",
        "{{ params.v is not none and (params.v >= 2.5) == true }}",
        "é {{- 'a' if params.v < 5 else 'b' }}",
        "{% for n in [1] if n == params.v %}x{% endfor %}",
        "{% set big = {'k': params.v > 5} %}",
        "{% if 1 not in [1] %}{% elif params.v > 5 %}{% endif %}",
    ] {
        let error = message(text, json!("3")).unwrap_err();
        assert!(error.contains("compared with a number: `| int`"), "{text}: {error}");
    }
    let error = message("{{ params.v == true }}", json!("true")).unwrap_err();
    assert!(error.contains("compared with a boolean"), "{error}");
    for text in [
        "{{ params.v | int < 5 }}",
        "{{ params.v == '3' }}",
        "{{ params.v in [1, '3'] }}",
        "{{ params.v is string or params.v > 5 }}",
        "{{ params.v != none }}",
    ] {
        assert_eq!(message(text, json!("3")), Ok(json!("true")), "{text}");
    }
    let task = first_task("tasks: [{name: a, kind: Dummy, when: outputs.k > 5}]");
    let enabled = |k: Value| task.enabled(&json!({"outputs": {"k": k}}));
    assert_eq!((enabled(json!(3)), enabled(json!(7))), (Ok(false), Ok(true)));
    assert!(enabled(json!("3")).unwrap_err().message.contains("`| int`"));
}
