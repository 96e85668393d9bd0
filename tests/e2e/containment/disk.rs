//! The runner's copies of sources.

use std::fs;

use windlass_tests::{Cluster, RunnerSetup, eventually, files_under, resource};

#[test]
fn continuous_checks_do_not_each_keep_a_copy_of_a_large_source() {
    let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    cluster.sandbox.write("source/large", vec![7; 24 << 20]);
    let check = |n| format!("{{name: c{n}, exec: test -s large, continuous: true, interval: 1h}}");
    let checks: Vec<_> = (0..10).map(check).collect();
    let spec = format!("{{source: {{path: source}}, healthChecks: [{}]}}", checks.join(", "));
    cluster.apply_and_wait(&resource("app", &spec)).succeeds();
    // Two fit the budget, and two are unpacked ahead.
    eventually("the other copies to go", || {
        let files = files_under(&cluster.sandbox.path("runners/a/scratch"));
        (files.iter().filter(|it| it.ends_with("large")).count() <= 4).then_some(())
    });
}

#[test]
fn what_a_cleaner_has_removed_is_fetched_again() {
    let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    cluster.sandbox.write_program("source/ok.sh", "#!/bin/sh\nrecord $1\n");
    let spec =
        "{source: {path: source}, tasks: [{name: t, kind: Exec, spec: {command: ./ok.sh task}}],
        healthChecks: [{name: c, exec: ./ok.sh check, continuous: true, interval: 100ms}]}";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    for file in files_under(&cluster.sandbox.path("runners/a/scratch")) {
        let _ = fs::remove_file(file);
    }
    cluster.trace.take();
    cluster.trace.wait_for_count("check", 2);
    cluster.run("trigger app deploy --wait").succeeds();
}

#[test]
fn a_managed_output_too_large_for_a_variable_reaches_the_later_scripts() {
    let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    let spec = r#"
  tasks:
    - name: t
      kind: Managed
      spec:
        create: touch "$SANDBOX/made"; echo doc=$(head -c 900000 /dev/zero | tr '\0' x) > "$WINDLASS_OUTPUT"
        observe: test -e "$SANDBOX/made" && echo running || echo absent
        destroy: record ${#WINDLASS_OUT_DOC} $(wc -c < "$WINDLASS_OUT_DOC_FILE"); rm "$SANDBOX/made""#;
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    cluster.run("delete app --yes --wait").succeeds();
    assert_eq!(cluster.trace.lines(), ["900000 900000"]);
}
