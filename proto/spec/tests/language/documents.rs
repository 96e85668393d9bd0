use serde_json::json;

use super::*;

const CLEAN: &str = "\
apiVersion: windlass/v1
kind: Resource
metadata:
  name: shop
spec:
  tasks:
    - name: a
      kind: Exec
      timeout: 90s
      spec:
        script: |
          echo é
          echo two
";

#[test]
fn encodings_line_ends_and_empty_documents_read_like_a_clean_file() {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    for variant in [
        format!("\u{feff}{CLEAN}").into_bytes(),
        CLEAN.replace('\n', "\r\n").into_bytes(),
        format!("---\n# nothing\n---\n{CLEAN}---\n...\n").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(read(variant).unwrap(), read(CLEAN).unwrap());
    }
    assert_eq!(read("# only a comment\n").unwrap(), []);
}

#[test]
fn bytes_that_are_not_text_are_refused_with_their_place() {
    refused(b"kind: Resource\nname: caf\xe9\n", "m.yaml:2:10: this is not UTF-8");
    refused(format!("{CLEAN}\0---\nmore"), "not UTF-8");
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged = "tasks: [&a {name: a, kind: Dummy, timeout: 5}, &b {name: b, kind: Dummy, timeout: 6}, {<<: [*a, *b], name: c}]";
    let plain = "tasks: [{name: a, kind: Dummy, timeout: 5s}, {name: b, kind: Dummy, timeout: 6s}, {name: c, kind: Dummy, timeout: 5s}]";
    assert_eq!(resource(&manifest(merged)), resource(&manifest(plain)));
}

#[test]
fn a_typo_gets_its_place_and_the_nearest_key() {
    assert_eq!(
        read(CLEAN.replace("timeout", "timout")).unwrap_err(),
        "m.yaml:9:7: spec.tasks[0].timout: unknown key `timout`; did you mean `timeout`?\n"
    );
    refused(
        CLEAN.replace("Exec", "Exce"),
        "8:13: spec.tasks[0].kind: unknown kind `Exce`; did you mean `Exec`?",
    );
    let mut kinds = Kind::ALL.map(|kind| kind.to_string());
    kinds.sort();
    refused(CLEAN.replace("Exec", "Sorcery"), &format!("expected one of {}", kinds.join(", ")));
    refused(CLEAN.replace("Resource", "Resourse"), "did you mean `Resource`?");
    refused(CLEAN.replace("windlass/v1", "windlass/v2"), "unknown apiVersion");
    assert_eq!(refused(CLEAN.replace("metadata", "metdata"), "`metadata`?").lines().count(), 1);
}

#[test]
fn all_errors_are_reported_together() {
    let text = manifest(
        "tasks: [{name: a, kind: Dummy, timeout: soon, retry: {attempts: 0}}], suspnd: true",
    ) + "---\n"
        + &manifest("plans: {deploy: {tasks: [b]}}");
    assert_eq!(
        refused(text, "m.yaml:9:33: spec.plans.deploy.tasks[0]: unknown task").lines().count(),
        4
    );
}

#[test]
fn the_schemas_keys_match_in_any_spelling_and_users_keys_are_left_alone() {
    let task = first_task(
        "Tasks: [{Name: a, KIND: exec, continue_on_error: True, On_Lost: RETRY, Spec: {Command: x, ENV: {my_Key: 1.10}}}]",
    );
    assert_eq!(task.spec, json!({"command": "x", "env": {"my_Key": "1.10"}}));
    assert!(task.continue_on_error);
    assert_eq!(task.on_lost, OnLost::Retry);
}

#[test]
fn duplicates_are_refused() {
    refused(manifest("params: {a: 1, a: 2}"), "duplicate key `a`");
    refused(manifest("dependsOn: [a], depends_on: [b]"), "duplicate key");
    refused(
        format!("{HEAD}---\n{HEAD}"),
        "m.yaml:7:12: metadata.name: duplicate Resource `shop` in namespace `default`: the first is at m.yaml:3",
    );
    refused(
        manifest("tasks: [{name: a, kind: Dummy}, {name: a, kind: Dummy}]"),
        "duplicate task name `a`",
    );
    refused(
        manifest("healthChecks: [{name: a, exec: x}, {name: a, exec: y}]"),
        "duplicate check name",
    );
}

#[test]
fn free_form_scalars_are_numbers_only_if_they_print_back_the_same() {
    let params = resolved("params: {a: 1.10, b: 'no', c: 0644, d: 3, e: 1.5, f: true, g: True, h: '3', i: 3.0, j: 12345678901234567890, k: ~, l: !!str 4, m: -0}").params;
    let expected = json!({"a": "1.10", "b": "no", "c": "0644", "d": 3, "e": 1.5, "f": true, "g": true,
        "h": "3", "i": "3.0", "j": "12345678901234567890", "k": null, "l": "4", "m": "-0"});
    assert_eq!(json!(params), expected);
}

#[test]
fn what_get_prints_applies_again_unchanged() {
    let first = resource(&manifest(
        "params: {v: 1.10, n: 3, s: '😀'}, interval: 5400, concurrency: {group: g, limit: 3}, source: {git: {url: u, ref: 1.10}},
         parameters: [{name: v, type: string, enum: [1.10]}, {name: n}, {name: s}],
         healthChecks: [{name: c, kind: httpGet, address: 'h:1', expectStatus: 204}],
         plans: {deploy: {posthook: [{name: h, kind: Webhook, spec: {url: 'http://h', method: put, body: {a: [1, 'no']}}}]}}",
    ));
    let mut shown = json!(first);
    assert_eq!(shown["spec"]["interval"], "1h30m");
    assert_eq!(serde_json::from_value::<ResourceDocument>(shown.clone()).unwrap(), first);
    shown["apiVersion"] = json!(API_VERSION);
    shown["kind"] = json!("Resource");
    shown["status"] = json!({"conditions": []});
    shown["metadata"]["generation"] = json!(4);
    shown["spec"]["concurrency"]["limit"] = json!(3.0);
    assert_eq!(resource(&shown.to_string()), first);
    assert_eq!(resource(&format!("{:#}", json!([shown])).replace("  ", "\t")), first);
    assert_eq!(resource(&shown.to_string().replace('😀', "\\ud83d\\ude00")), first);
}

#[test]
fn an_unquoted_template_is_explained() {
    refused(format!("{HEAD}spec:\n  plan: {{{{ params.x }}}}\n"), "needs quotes");
}

#[test]
fn kubectls_copy_of_a_secret_does_not_stay_among_its_annotations() {
    let text = "{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: \
                {team: a, kubectl.kubernetes.io/last-applied-configuration: hunter2}}}";
    let parsed = parse(&[Input { name: "s", bytes: text.as_bytes() }], &Labels::new()).unwrap();
    assert_eq!(json!(parsed[0].document.metadata().annotations), json!({"team": "a"}));
}

#[test]
fn a_secret_is_decoded_and_never_quoted() {
    let head = "apiVersion: v1\nkind: Secret\ntype: Opaque\nmetadata: {name: s}\n";
    let text = format!("{head}data: {{a: aHVudGVyMg==, b: eA==}}\nstringData: {{b: 0123}}\n");
    let parsed = parse(&[Input { name: "s", bytes: text.as_bytes() }], &Labels::new()).unwrap();
    let Document::Secret(secret) = &parsed[0].document else { panic!("not a secret") };
    assert_eq!(json!(secret.data), json!({"a": "hunter2", "b": "0123"}));
    let debug = format!("{parsed:?}");
    assert!(!debug.contains("hunter2") && !debug.contains("aHVudGVyMg"));
    for slip in [
        "data: {a: hunter2!}",
        "stringData: hunter2",
        "stringData: {a: [hunter2]}",
        "stringData: {a: *hunter2}",
        "stringData: {a: !hunter2 }",
        "stringData: {a: \"hunter2}",
        "stringData:\n  a: &hunter2\n",
    ] {
        assert!(!refused(format!("{head}{slip}"), "m.yaml:").contains("hunter2"), "{slip}");
    }
}

#[test]
fn paths_cannot_leave_the_workspace() {
    for spec in [
        "source: {files: {../x: a}}",
        "source: {files: {/etc/x: a}}",
        "source: {git: {url: u, path: a/../../b}}",
        "tasks: [{name: a, kind: Dummy, artifacts: [/tmp]}]",
        "tasks: [{name: a, kind: Exec, spec: {command: x, workdir: ..}}]",
    ] {
        refused(manifest(spec), "inside the workspace");
    }
    refused(manifest("source: {git: {url: --upload-pack=x}}"), "start with `-`");
    refused(manifest("source: {git: {url: u, ref: -x}}"), "start with `-`");
    refused(manifest("source: {path: ., files: {}}"), "exactly one");
    refused(manifest("source: {files: {a: x, a/b: y}}"), "also given as a file");
}

#[test]
fn an_origin_places_a_problem_at_the_deepest_part_that_exists() {
    let text = format!("{HEAD}Spec:\n  params:\n    a.b: 1\n  depends_on:\n    - x\n    - y\n");
    let parsed = parse(&[Input { name: "f", bytes: text.as_bytes() }], &Labels::new()).unwrap();
    let line = |field| parsed[0].origin.problem(field, "").position.unwrap().line;
    assert_eq!(
        [line("spec.params.a.b"), line("spec.dependsOn[1]"), line("spec.plans.x")],
        [6, 9, 4]
    );
    assert_eq!(Origin::default().problem("spec", "bad").to_string(), "spec: bad");
}

#[test]
fn the_editors_schema_is_closed_and_has_only_standard_keywords() {
    let schema = schema();
    let task = &schema["definitions"]["TaskDefinition"];
    assert_eq!(task["additionalProperties"], false);
    assert_eq!(task["allOf"].as_array().unwrap().len(), Kind::ALL.len());
    let text = schema.to_string();
    assert!(!text.contains("\"x-"));
    for reference in text.split("\"$ref\":\"#").skip(1) {
        assert!(schema.pointer(reference.split('"').next().unwrap()).is_some());
    }
}

#[test]
fn a_value_that_is_left_out_is_empty() {
    let text = "apiVersion: windlass/v1\nkind: Resource\nmetadata:\n  name: a\n  labels:\n    empty:\n    tilde: ~\nspec:\n  tasks:\n  params:\n    none:\n  plans:\n    deploy:\n";
    let resource = resource(text);
    assert_eq!(json!(resource.metadata.labels), json!({"empty": "", "tilde": "~"}));
    assert_eq!(json!(resource.spec), json!({"params": {"none": null}, "plans": {"deploy": {}}}));
}

#[test]
fn a_character_that_passes_for_yamls_own_is_refused_by_name() {
    for (params, cause) in [
        ("version: “1.4”", "a typographic quote (U+201C)"),
        ("a: {b: ‘x, y’}", "a typographic quote (U+2018)"),
        ("a: {b: “{{ x }}”}", "a typographic quote (U+201C)"),
        ("\u{a0}version: 1", "a no-break space (U+00A0)"),
        ("version:\u{a0}1", "a no-break space (U+00A0)"),
        ("version:\u{a0}1\n    size: 2", "a no-break space (U+00A0)"),
        ("version: 1\u{a0}", "a no-break space (U+00A0)"),
        ("version\u{200b}: 1", "an invisible character (U+200B)"),
        ("zones:\n      – eu", "a typographic dash (U+2013)"),
        ("zones:\n      -\u{a0}eu", "a no-break space (U+00A0)"),
    ] {
        refused(format!("{CLEAN}  params:\n    {params}\n"), cause);
    }
    refused(format!("```yaml\n{CLEAN}```\n"), "line 1 is a Markdown fence");
}

#[test]
fn typography_in_quotes_or_in_running_text_is_kept() {
    let params = "  params:\n    a: '“x”\u{a0}'\n    b: it’s 5\u{a0}km – or “so”\n";
    let kept = json!({"a": "“x”\u{a0}", "b": "it’s 5\u{a0}km – or “so”"});
    assert_eq!(json!(resource(&format!("{CLEAN}{params}")).spec.params), kept);
}

#[test]
fn concatenated_files_may_each_start_with_a_byte_order_mark() {
    let file = |name| manifest("").replace("shop", name);
    let (a, b) = (file("a"), file("b"));
    for text in [
        format!("\u{feff}---\n{a}\u{feff}---\n{b}"),
        format!("\u{feff}{a}---\n\u{feff}{b}"),
        format!("\u{feff}{a}\u{feff}# b\r\n---\r\n{b}"),
    ] {
        assert_eq!(read(text).unwrap().len(), 2);
    }
}

#[test]
fn a_maps_own_key_wins_over_a_merged_one_in_any_spelling() {
    let plans =
        resolved("tasks: [&t {name: a, kind: Dummy}, {<<: *t, Name: b}, {<<: [{NAME: c}, *t]}]")
            .plans;
    let names: Vec<_> = plans["deploy"].tasks().map(|task| &task.name).collect();
    assert_eq!(names, ["a", "b", "c"]);
    refused(manifest("tasks: [{name: a, Name: b, kind: Dummy}]"), "duplicate key");
}
