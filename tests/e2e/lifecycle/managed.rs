//! What is particular to `Managed`.

use std::{fs, net::TcpStream, path::Path};

use windlass_tests::{Cluster, repository};

use super::etl;

/// Its state is the file `thing`, which is missing while it is absent.
const OBSERVE: &str = r#"cat "$SANDBOX/thing" || echo absent"#;
const MAKE: &str = r#"echo running > "$SANDBOX/thing""#;
const DESTROY: &str = r#"record destroy "$WINDLASS_OUT_DISK_ID"; rm -f "$SANDBOX/thing""#;
const NAME_IT: &str = r#"echo disk-id=d-7 >> "$WINDLASS_OUTPUT""#;

fn managed(create: &str, rest: &str) -> String {
    etl(&format!(
        "tasks: [{{name: thing, kind: Managed, retry: {{attempts: 2, backoff: 10ms}}, spec: {{
           create: '{create}', observe: '{OBSERVE}', destroy: '{DESTROY}', {rest}}}}}]"
    ))
}

#[test]
fn an_edit_with_no_update_script_is_refused_and_says_so() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&managed(MAKE, "env: {SIZE: 1}")).succeeds();
    for edited in [managed(MAKE, "env: {SIZE: 2}"), managed("exit 0", "env: {SIZE: 1}")] {
        cluster.apply_and_wait(&edited).is_refused().says("update");
    }
    let updating = managed(MAKE, "env: {SIZE: 2}, update: record update $SIZE");
    cluster.apply_and_wait(&updating).succeeds();
    cluster.run("trigger etl deploy --wait").succeeds();
    assert_eq!(cluster.trace.lines(), ["update 2"]);
}

#[test]
fn a_new_value_or_drift_with_no_update_script_never_passes_for_applied() {
    let cluster = Cluster::start();
    let manifest =
        managed(MAKE, "env: {A: '{{ params.size }}', B: '{{ resource.annotations.b }}'}")
            .replace("{name: etl}", "{name: etl, annotations: {b: old}}");
    let apply = |size| cluster.feed(&format!("apply -f - --wait --param size={size}"), &manifest);
    apply(1).succeeds();
    apply(2).is_refused().says("no `update` script");
    cluster.sandbox.write("thing", "drift: it is blue\nrunning\n");
    cluster.run("sync etl --wait").fails().says("it is blue").says("no `update` script");
    cluster.sandbox.write("thing", "running\n");
    cluster.run("sync etl --wait").succeeds();
    cluster.run("annotate etl b=new").succeeds();
    cluster.run("trigger etl deploy --wait").fails().says("no `update` script");
}

#[test]
fn a_create_that_made_nothing_can_be_mended_with_no_update_script() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&managed("record create; exit 4", "")).fails().says("code 4");
    assert_eq!(cluster.trace.take(), ["create", "create"]);
    cluster.apply_and_wait(&managed(MAKE, "")).succeeds();
}

#[test]
fn the_outputs_of_a_failed_create_reach_destroy() {
    let cluster = Cluster::start();
    for made in [MAKE, "true"] {
        cluster.apply_and_wait(&managed(&format!("{NAME_IT}; {made}; exit 4"), "")).fails();
        cluster.run("delete etl --wait").succeeds();
        assert_eq!(cluster.trace.take(), ["destroy d-7"]);
    }
}

#[test]
fn destroy_never_runs_without_the_outputs_that_it_reads_on_what_is_absent() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&managed("exit 4", "")).fails();
    cluster.run("delete etl --wait").succeeds();
    assert!(cluster.trace.lines().is_empty());
}

#[test]
fn the_outputs_of_a_cancelled_create_reach_destroy() {
    let cluster = Cluster::start();
    cluster.apply(&managed(&format!("{NAME_IT}; record named; pass-gate never"), ""));
    cluster.trace.wait_for("named");
    cluster.run("delete etl --wait").succeeds();
    assert_eq!(cluster.trace.lines(), ["named", "destroy d-7"]);
}

#[test]
fn a_sensitive_output_reaches_the_scripts_and_nothing_else() {
    let cluster = Cluster::start();
    let manifest = managed(&format!("{NAME_IT}; {MAKE}"), "")
        .replace("kind: Managed", "kind: Managed, sensitive: [disk-id]")
        .replace("cat ", "echo $WINDLASS_OUT_DISK_ID; cat ");
    cluster.apply_and_wait(&manifest).succeeds().never_says("d-7");
    cluster.feed("diff --live -f -", &manifest).succeeds();
    cluster.run("describe etl").says("running (***)").never_says("d-7");
    cluster.run("delete etl --wait").succeeds().never_says("d-7");
    assert_eq!(cluster.trace.lines(), ["destroy d-7"]);
}

#[test]
fn a_last_line_that_is_no_state_creates_nothing() {
    let cluster = Cluster::start();
    cluster.sandbox.write("thing", "Up 3 hours\n");
    let shown = cluster.apply_and_wait(&managed("record create", "")).fails();
    shown.says("`Up 3 hours`").says("absent, running, stopped");
    assert!(cluster.trace.lines().is_empty());
}

#[test]
fn the_example_manages_a_real_server() {
    let cluster = Cluster::start();
    let examples = repository().join("examples");
    let program = fs::read(examples.join("managed-server/serverctl.py")).unwrap();
    cluster.sandbox.write("managed-server/serverctl.py", program);
    let on = fs::read_to_string(examples.join("managed-server.yaml")).unwrap();
    cluster.apply_and_wait(&on).succeeds();
    let outputs = cluster.json("outputs managed-server");
    let [url, folder] = ["url", "folder"].map(|key| outputs[key].as_str().unwrap());
    let listens =
        || TcpStream::connect(url.trim_start_matches("http://").trim_end_matches('/')).is_ok();
    assert!(listens());

    let page = Path::new(folder).join("site/index.html");
    fs::write(&page, "defaced").unwrap();
    cluster.feed("diff --live -f -", &on).fails().says("index.html is not the greeting");
    cluster.run("sync managed-server --wait").succeeds();
    assert_eq!(fs::read_to_string(&page).unwrap(), "Hello from a managed server\n");

    cluster.apply_and_wait(&on.replace("{started: true}", "{started: false}")).succeeds();
    assert!(!listens());
    cluster.apply_and_wait(&on).succeeds();
    assert!(listens());
    cluster.run("delete managed-server --wait").succeeds();
    assert!(!listens() && !Path::new(folder).exists());
}

#[test]
fn a_destroy_script_that_fails_can_be_given_up_on_by_orphaning() {
    let cluster = Cluster::start();
    let manifest = managed(MAKE, "").replace("rm -f", "exit 5;");
    cluster.apply_and_wait(&manifest).succeeds();
    cluster.run("delete etl --wait").fails().says("code 5");
    cluster.run("delete etl --orphan --wait").succeeds();
    assert!(cluster.items("get").is_empty());
    assert_eq!(cluster.sandbox.read("thing"), "running\n");
}

#[test]
fn an_object_that_another_resource_has_too_is_destroyed_only_after_a_retry() {
    let manifest = managed(&format!("is-open allowed; {MAKE}"), "update: record update");
    let second = manifest.replace("name: etl", "name: second");
    for failed_first in [true, false] {
        let cluster = Cluster::start();
        if failed_first {
            cluster.apply_and_wait(&second).fails();
        }
        cluster.sandbox.open("allowed");
        cluster.apply_and_wait(&manifest).succeeds();
        if failed_first {
            cluster.run("retry second --wait").succeeds();
        } else {
            // It adopts the object, and later has to make it again.
            cluster.apply_and_wait(&second).succeeds();
            fs::remove_file(cluster.sandbox.path("thing")).unwrap();
            cluster.run("trigger second deploy --wait").succeeds();
        }
        cluster.run("delete etl --wait").fails().says("`thing` of default/second");
        assert_eq!(cluster.sandbox.read("thing"), "running\n");
        cluster.run("retry etl --wait").succeeds();
        assert!(!cluster.sandbox.path("thing").exists());
    }
}

#[test]
fn a_create_that_times_out_is_adopted_only_by_a_later_run() {
    let cluster = Cluster::start();
    let create = format!("record create; {MAKE}; pass-gate never");
    let manifest = managed(&create, "update: record update");
    let manifest = manifest.replace("kind: Managed", "kind: Managed, timeout: 4s");
    let shown = cluster.apply_and_wait(&manifest).fails();
    shown.says("may have made part of the object");
    assert_eq!(cluster.trace.take(), ["create"]);
    cluster.run("retry etl --wait").succeeds();
    cluster.run("trigger etl deploy --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["update"]);
}

#[test]
fn an_env_that_names_another_object_is_refused_while_the_former_exists() {
    let cluster = Cluster::start();
    let named = |name| {
        managed(MAKE, &format!("env: {{NAME: {name}}}, update: exit 0")).replace("/thing", "/$NAME")
    };
    let exists = |name| cluster.sandbox.path(name).exists();
    cluster.apply_and_wait(&named("one")).succeeds();
    cluster.apply_and_wait(&named("two")).fails().says("the former one still exists");
    assert!(!exists("two"));

    fs::remove_file(cluster.sandbox.path("one")).unwrap();
    cluster.run("retry etl --wait").succeeds();
    cluster.apply_and_wait(&named("three")).fails();
    cluster.run("delete etl --wait").succeeds();
    assert_eq!(["two", "three"].map(exists), [false, false]);
}
