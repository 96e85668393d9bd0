//! Files as editors, Windows and web pages leave them: each gives the same result as a clean one,
//! or a message that names the cause.

use serde_json::json;
use windlass_tests::{Cluster, RunnerSetup, Sandbox, resource};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn exec(spec: &str) -> String {
    resource(
        "app",
        &format!("\n  tasks:\n    - name: t\n      kind: Exec\n      spec:\n        {spec}"),
    )
}

#[test]
fn every_spelling_of_a_file_is_read_like_the_clean_one() {
    let cluster = Cluster::start();
    let clean = "\
apiVersion: windlass/v1
kind: Resource
metadata: {name: app}
spec:
  tasks:
    - name: one
      kind: Exec
      gracePeriod: 1m
      spec:
        script: |
          record größe
          record ✓
    - {name: two, kind: Exec, gracePeriod: 1m, spec: {script: \"record größe\\nrecord ✓\\n\"}}
";
    cluster.apply_and_wait(clean).succeeds();
    let marked = format!("\u{feff}{clean}");
    let (head, _) = clean.split_once("    - {name: two").unwrap();
    let merged =
        head.replace("- name: one", "- &one\n      name: one") + "    - {<<: *one, name: two}\n";
    let spellings: [(&str, Vec<u8>); 7] = [
        ("bom", marked.clone().into()),
        ("crlf", clean.replace('\n', "\r\n").into()),
        ("utf-16le", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("merge-keys", merged.into()),
        ("empty-documents", format!("---\n---\n# none\n---\n{clean}---\n").into()),
        (
            "letter-case",
            clean.replace("gracePeriod", "grace_period").replace("kind: Exec", "Kind: exec").into(),
        ),
    ];
    for (name, content) in spellings {
        cluster.sandbox.write(name, content);
        cluster.run(&format!("apply -f {name} --wait")).succeeds().says("unchanged");
    }
    assert_eq!(cluster.trace.lines(), ["größe", "✓", "größe", "✓"]);
}

#[test]
fn what_cannot_be_read_for_sure_is_refused_by_its_cause() {
    let cli = Sandbox::new().cli();
    let latin1 = resource("app", "{params: {a: größe}}").chars().map(|c| c as u8).collect();
    let cases: [(Vec<u8>, &str); 8] = [
        (latin1, "save it as UTF-8"),
        (utf16(&exec("command: make"))[2..].into(), "save it as UTF-8"),
        (resource("app", "\n\tparams: {}").into(), "tabs"),
        (resource("app", "{params: {version: “1.4”}}").into(), "typographic quote (U+201C)"),
        (exec("command:\u{a0}make").into(), "no-break space (U+00A0)"),
        (exec("command: make\u{a0}all").into(), "no-break space (U+00A0)"),
        (exec("command: echo “a b”").into(), "typographic quote (U+201C)"),
        (exec("command: echo {{ outputs.a | default(“b”) }}").into(), "`“` (U+201C)"),
    ];
    for (manifest, cause) in cases {
        cli.feed("validate -f -", manifest).is_refused().says(cause);
    }
}

#[test]
fn typography_in_quotes_survives_being_printed_and_read_again() {
    let cluster = Cluster::with(&[], []);
    let params = json!({"title": "“Hello”", "dash": "– a", "padded": "a\u{a0}"});
    let manifest = resource("app", &json!({"params": params}).to_string());
    cluster.apply(&manifest);
    for printed in [cluster.run("get app -o yaml"), cluster.feed("import -f -", &manifest)] {
        cluster.apply(&printed.succeeds().stdout).says("unchanged");
    }
    assert_eq!(cluster.json("get app")["spec"]["params"], params);
}

#[test]
fn scripts_and_outputs_from_windows_work_or_name_the_cause() {
    let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    let script = "true\r\nprintf '\\357\\273\\277a=1\\r\\nb=2\\r\\n' > \"$WINDLASS_OUTPUT\"\r\n";
    cluster.apply_and_wait(&exec(&format!("script: {}", json!(script)))).succeeds();
    assert_eq!(cluster.json("outputs app"), json!({"a": "1", "b": "2"}));

    for (content, cause) in [
        ("#!/bin/sh\r\ntrue\r\n", "its lines end in CRLF"),
        ("\u{feff}#!/bin/sh\ntrue\n", "starts with a byte order mark"),
    ] {
        cluster.sandbox.write_program("source/run.sh", content);
        let manifest = exec("command: ./run.sh\n  source: {path: source}");
        cluster.apply_and_wait(&manifest).fails().says(cause);
    }
}

#[test]
fn a_token_file_may_have_any_line_end_and_a_byte_order_mark() {
    let cluster = Cluster::with(&[], []);
    let line = format!("{}\r\n", cluster.scheduler.admin_token());
    for content in [line.clone().into(), format!("\u{feff}{line}").into(), utf16(&line)] {
        cluster.sandbox.write("saved.token", content);
        let command = format!("--server {} --token-file saved.token", cluster.scheduler.url());
        cluster.sandbox.cli().run_with(&command, &["token", "whoami"]).succeeds().says("admin");
    }
}
