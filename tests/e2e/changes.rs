//! What a change runs, and when.

use windlass_proto::{json::from_struct, v1::GetRunRequest};
use windlass_tests::{Cluster, block_on, resource};

fn blueprint(version: &str) -> String {
    let document = "
apiVersion: windlass/v1
kind: Blueprint
metadata: {name: db}
spec:
  version: 'VERSION'
  parameters:
    - {name: engine, type: string, required: true, immutable: true, enum: [postgres, mysql]}
    - {name: size, type: integer, default: 1}
    - {name: replicas, type: integer, default: 1, trigger: scale}
  tasks:
    - {name: work, kind: Exec, spec: {command: 'record {{ run.plan }} {{ params.size }} {{ params.replicas }}'}}
  plans:
    install: {tasks: [work]}
    update: {tasks: [work]}
    upgrade: {tasks: [work]}
    scale: {tasks: [work]}
    repair: {tasks: [work]}
";
    format!("---{}", document.replace("VERSION", version))
}

fn instance(version: &str, rest: &str) -> String {
    resource("app", &format!("{{blueprint: {{name: db, version: '{version}'}}, {rest}}}"))
}

#[test]
fn each_kind_of_change_runs_its_own_plan() {
    let cluster = Cluster::start();
    cluster.apply(&(blueprint("1") + &blueprint("2")));
    let steps: [(&str, &str, &[&str]); 7] = [
        ("1", "params: {engine: mysql}", &["install 1 1"]),
        ("1", "params: {engine: mysql, size: 2}", &["update 2 1"]),
        ("1", "params: {engine: mysql, size: 2, replicas: 3}", &["scale 2 3"]),
        ("1", "params: {engine: mysql}", &["update 1 1", "scale 1 1"]),
        ("2", "params: {engine: mysql}", &["upgrade 1 1"]),
        ("2", "params: {engine: mysql}, plan: repair", &["repair 1 1"]),
        ("2", "params: {engine: mysql}", &[]),
    ];
    for (version, rest, expected) in steps {
        cluster.apply_and_wait(&instance(version, rest)).succeeds();
        assert_eq!(cluster.trace.take(), expected, "version {version}, {rest}");
    }
    assert_eq!(cluster.runs("app").len(), 6);
}

#[test]
fn what_a_blueprint_forbids_is_refused_with_the_cause() {
    let cluster = Cluster::start();
    let good = blueprint("1") + &instance("1", "params: {engine: mysql}");
    cluster.apply_and_wait(&good).succeeds();
    let cases = [
        (instance("1", "params: {engine: postgres}"), ["engine", "immutable"]),
        (instance("1", "params: {engine: oracle}"), ["engine", "postgres"]),
        (instance("1", "params: {}"), ["engine", "required"]),
        (instance("1", "params: {engine: mysql, size: big}"), ["size", "integer"]),
        (instance("1", "params: {engine: mysql, sise: 2}"), ["sise", "did you mean `size`"]),
        (instance("9", "params: {engine: mysql}"), ["db", "9"]),
        (blueprint("1").replace("default: 1}", "default: 5}"), ["db", "never changes"]),
    ];
    for (manifest, [what, why]) in cases {
        cluster.feed("apply -f -", manifest).is_refused().says(what).says(why);
    }
    cluster.run("delete db --kind Blueprint --version 1 --yes").is_refused().says("app");
    assert_eq!(cluster.feed("diff -f -", good).succeeds().stdout, "");
}

#[test]
fn diff_and_dry_run_say_what_would_run_and_why_and_store_nothing() {
    let cluster = Cluster::start();
    let first = blueprint("1") + &instance("1", "params: {engine: mysql, replicas: 2}");
    cluster.feed("apply -f - --dry-run", &first).succeeds().says("would run install");
    assert!(cluster.items("get").is_empty());
    cluster.apply_and_wait(&first).succeeds();

    let second = first.replace("replicas: 2", "replicas: 3");
    for (command, code) in [("diff -f -", 1), ("apply -f - --dry-run", 0)] {
        let shown = cluster.feed(command, &second).exits(code);
        let shown = shown.says("would run scale").says("parameter `replicas` changed");
        shown.says("- spec.params.replicas: 2").says("+ spec.params.replicas: 3");
    }
    cluster.feed("diff -f -", &first).succeeds();
    assert_eq!(cluster.runs("app").len(), 1);
}

#[test]
fn a_secret_reruns_only_the_resources_that_list_it() {
    let cluster = Cluster::start();
    let secret = |key: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: tls}}, stringData: {{key: {key}}}}}\n"
        )
    };
    let tasks = "tasks: [{name: t, kind: Exec, spec: {command: 'record {{ resource.name }} {{ secrets.tls.key }}'}}]";
    let resources = resource("listed", &format!("{{rerunOn: [tls], {tasks}}}"))
        + &resource("other", &format!("{{{tasks}}}"));
    cluster.apply_and_wait(&(secret("first") + &resources)).succeeds();
    cluster.trace.take();
    cluster.apply(&secret("second"));
    cluster.settled("listed");
    cluster.settled("other");
    assert_eq!(cluster.trace.lines(), ["listed second"]);
}

/// Version `bad` fails, and then backs off for ten minutes.
fn versioned(version: &str) -> String {
    let spec = "
  params: {version: VALUE}
  tasks:
    - name: release
      kind: Exec
      retry: {attempts: 2, backoff: 10m}
      spec: {env: {V: '{{ params.version }}'}, script: record start $V; pass-gate go; record end $V; test $V != bad}";
    resource("app", &spec.replace("VALUE", version))
}

fn states(cluster: &Cluster) -> Vec<serde_json::Value> {
    cluster.runs("app").iter().map(|run| run["state"].clone()).collect()
}

#[test]
fn a_fix_replaces_a_run_that_is_in_a_ten_minute_back_off() {
    let cluster = Cluster::start();
    cluster.sandbox.open("go");
    cluster.apply(&versioned("bad"));
    cluster.until_task("app", "release", "Retrying");
    cluster.apply_and_wait(&versioned("good")).succeeds();
    assert_eq!(states(&cluster), ["Superseded", "Succeeded"]);
    assert_eq!(cluster.trace.lines(), ["start bad", "end bad", "start good", "end good"]);
}

#[test]
fn changes_never_interrupt_a_running_task_and_merge_into_one_run() {
    for (first, state) in [("v1", "Succeeded"), ("bad", "Superseded")] {
        let cluster = Cluster::start();
        cluster.apply(&versioned(first));
        cluster.trace.wait_for(&format!("start {first}"));
        cluster.apply(&versioned("v2"));
        cluster.apply(&versioned("v3"));
        assert_eq!(states(&cluster), ["Running"]);
        cluster.sandbox.open("go");
        cluster.run("wait app").succeeds();
        assert_eq!(states(&cluster), [state, "Succeeded"]);
        assert_eq!(cluster.trace.lines()[1..], [&format!("end {first}"), "start v3", "end v3"]);
    }
}

#[test]
fn no_apply_clears_a_suspension_but_one_made_in_the_file() {
    let cluster = Cluster::start();
    cluster.sandbox.open("go");
    cluster.apply_and_wait(&(versioned("v1") + "  suspend: true\n")).fails().says("suspended");
    cluster.apply_and_wait(&versioned("v2")).succeeds();

    cluster.run("suspend app").succeeds();
    cluster.apply_and_wait(&(versioned("v3") + "  suspend: false\n")).fails().says("suspended");
    assert_eq!(cluster.describe("app").condition("Suspended").0, "True");
    assert_eq!(cluster.trace.take(), ["start v2", "end v2"]);
    cluster.run("resume app --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["start v3", "end v3"]);
}

#[test]
fn an_old_run_still_has_its_spec_and_says_whether_it_became_ready() {
    let mut cluster = Cluster::start();
    let commands = ["true", "false", "echo"];
    for command in commands {
        let task = format!("{{name: a, kind: Exec, spec: {{command: '{command}'}}}}");
        cluster.apply_and_wait(&resource("app", &format!("{{tasks: [{task}]}}")));
    }
    cluster.scheduler.restart();
    for (run, command) in (1..).zip(commands) {
        let request =
            GetRunRequest { name: "app".into(), run, with_spec: true, ..Default::default() };
        let run = block_on(cluster.scheduler.api().runs().get(request)).unwrap().into_inner();
        assert_eq!(from_struct(&run.spec.unwrap())["tasks"][0]["spec"]["command"], command);
        assert_eq!(run.ready_time.is_some(), command != "false");
    }
}
