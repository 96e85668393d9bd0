//! Many resources: rollouts, dependencies and selectors.

use windlass_tests::{Cluster, resource};

/// A Blueprint's version and `size` resources of it. A release records its start and its end, and
/// fails if the version is `bad` and the gate `mended` is closed.
fn fleet(version: &str, size: usize) -> String {
    let blueprint = "
apiVersion: windlass/v1
kind: Blueprint
metadata: {name: web}
spec:
  version: VERSION
  concurrency: {group: web, limit: 5, haltAfterFailures: 2}
  tasks:
    - name: release
      kind: Exec
      spec:
        script: |
          echo start VERSION >> $TRACE
          echo end VERSION >> $TRACE
          test VERSION != bad || is-open mended
";
    let member = |n| resource(&format!("web-{n}"), "{blueprint: {name: web, version: VERSION}}");
    (blueprint.to_owned() + &(0..size).map(member).collect::<String>()).replace("VERSION", version)
}

#[test]
fn a_bad_version_reaches_at_most_6_of_200_and_the_good_one_reaches_all() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&fleet("first", 200)).succeeds();
    cluster.apply_and_wait(&fleet("bad", 200)).fails().says("halted");
    let reached = cluster.trace.count("start bad");
    assert!((2..=6).contains(&reached), "{reached} received the bad version");
    assert_eq!(cluster.items("get --condition Ready=TaskFailed").len(), reached);

    cluster.apply_and_wait(&fleet("good", 200)).succeeds();
    assert_eq!(cluster.trace.count("start good"), 200);
    assert_eq!(cluster.trace.count("start bad"), reached);
    assert_eq!(cluster.items("get --condition Ready").len(), 200);
    let mut running = 0;
    for line in cluster.trace.lines() {
        running += if line.starts_with("start") { 1 } else { -1 };
        assert!(running <= 5, "more than the limit ran at once");
    }
}

#[test]
fn resume_lifts_the_halt_of_a_group() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&fleet("bad", 12)).fails();
    let failed = cluster.trace.count("start bad");
    assert_eq!(cluster.items("get --condition Ready=GroupHalted").len(), 12 - failed);
    cluster.sandbox.open("mended");
    cluster.run("resume --group web").succeeds();
    for n in 0..12 {
        cluster.settled(&format!("web-{n}"));
    }
    assert_eq!(cluster.items("get --condition Ready").len(), 12 - failed);
}

#[test]
fn a_halted_rollout_tells_each_cause_once_and_is_mended_with_a_selector() {
    let cluster = Cluster::start();
    let shops = |version| fleet(version, 12).replace("{name: web-", "{labels: {a: b}, name: web-");
    cluster.apply_and_wait(&shops("first")).succeeds().says("12 resources: 12 done, 0 failed");
    let diff = cluster.feed("diff -f -", shops("bad"));
    diff.says(r#"- spec.version: "first""#).says("- spec.tasks[release].spec.script");

    let halted = cluster.apply_and_wait(&shops("bad")).fails();
    let failed = cluster.trace.count("start bad");
    let held = 12 - failed;
    let halted = halted.says(&format!("0 done, {failed} failed, {held} held back"));
    assert_eq!(halted.stderr.matches("error: ").count(), 2, "{}", halted.stderr);
    halted.says("Likewise:   web-1").says("\n  windlass resume --group web");
    cluster.run("get web-11").says("GroupHalted").says("web first→bad");
    let described = cluster.run("describe web-11").says("web, 5 at a time, halts at 2 failures");
    described.says("halted by the failures of web-0, web-1").says("windlass describe web-0");
    cluster.run("describe web-0").says("this is one");
    cluster.run("cancel -l a=b").succeeds().says(&format!("{failed} of 12 passed over"));
    cluster.run("approve -l a=b").succeeds().says("12 of 12 passed over");

    cluster.sandbox.open("mended");
    let mended = cluster.run("retry -l a=b --wait").succeeds();
    mended.says(&format!("{held} of 12 passed over")).says("12 done, 0 failed");
    assert_eq!(cluster.trace.count("start bad"), 12 + failed);
    cluster.run("get web-11").says("web bad");
}

#[test]
fn a_place_in_a_group_is_held_until_ready() {
    let cluster = Cluster::start();
    let spec = "
  concurrency: {group: db}
  tasks: [{name: t, kind: Exec, spec: {command: 'record {{ resource.name }}'}}]
  healthChecks: [{name: up, exec: is-open up, interval: 50ms}]";
    cluster.apply(&resource("first", spec));
    cluster.apply(&resource("second", spec));
    cluster.until("first", |it| it.condition("HealthCheck").1 == "HealthChecking");
    assert_eq!(cluster.describe("second").ready().1, "WaitingForGroup");
    cluster.sandbox.open("up");
    cluster.run("wait second").succeeds();
    assert_eq!(cluster.trace.lines(), ["first", "second"]);
}

fn database(host: &str) -> String {
    let spec = r#"
  tasks: [{name: t, kind: Exec, spec: {script: 'echo host=HOST > "$WINDLASS_OUTPUT"; test HOST != none'}}]
  healthChecks: [{name: up, exec: is-open up, interval: 50ms}]"#;
    resource("db", &spec.replace("HOST", host))
}

const APP: &str = "{dependsOn: [db], tasks: [{name: t, kind: Exec, spec: {command: 'record {{ deps.db.outputs.host }}'}}]}";

#[test]
fn a_dependant_waits_for_ready_and_follows_the_outputs_that_it_uses() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&(resource("app", APP) + &database("none"))).fails().says("`db`");
    cluster.apply(&database("one"));
    cluster.until("db", |it| it.condition("HealthCheck").1 == "HealthChecking");
    assert_eq!(cluster.describe("app").ready().1, "DependencyNotReady");
    cluster.sandbox.open("up");
    cluster.run("wait app").succeeds();

    cluster.run("annotate db windlass/retry=1 --wait").succeeds();
    cluster.run("wait app").succeeds();
    cluster.apply_and_wait(&database("two")).succeeds();
    cluster.run("wait app").succeeds();
    assert_eq!(cluster.trace.lines(), ["one", "two"]);
}

#[test]
fn a_cycle_and_the_deletion_of_a_dependency_are_refused() {
    let cluster = Cluster::start();
    cluster.sandbox.open("up");
    cluster.apply_and_wait(&(resource("app", APP) + &database("one"))).succeeds();
    let closing = database("one") + "  dependsOn: [app]\n";
    cluster.feed("apply -f -", closing).is_refused().says("cycle").says("app").says("db");
    cluster.run("delete db --yes").is_refused().says("app");
    assert_eq!(cluster.describe("db")["metadata"]["generation"], 1);

    for name in ["app", "db"] {
        cluster.run(&format!("label {name} stack=shop")).succeeds();
    }
    cluster.run("delete -l stack=shop --yes --wait").succeeds();
    assert!(cluster.items("get").is_empty());
}

#[test]
fn a_selector_acts_on_the_matching_resources_alone() {
    let cluster = Cluster::start();
    let spec =
        "{tasks: [{name: t, kind: Exec, spec: {script: record $WINDLASS_RESOURCE; pass-gate go}}]}";
    let members = [("one", "web"), ("two", "web"), ("other", "db")];
    cluster.apply(
        &members
            .map(|(name, tier)| resource(&format!("{name}, labels: {{tier: {tier}}}"), spec))
            .concat(),
    );
    for (name, _) in members {
        cluster.trace.wait_for(name);
    }
    let counts = || members.map(|(name, _)| cluster.trace.count(name));
    cluster.run("cancel -l tier=web --wait").succeeds();
    assert_eq!(cluster.describe("other").run()["state"], "Running");
    cluster.sandbox.open("go");
    cluster.run("retry -l tier=web --wait").succeeds();
    assert_eq!(counts(), [2, 2, 1]);

    cluster.run("suspend -l tier=web").succeeds();
    cluster.run("annotate -l tier windlass/retry=1").succeeds();
    cluster.run("wait -l tier!=web").succeeds();
    assert_eq!(counts(), [2, 2, 2]);
    cluster.run("suspend other").succeeds();
    cluster.run("get other").says("AppliedSucceed,Suspended");
    cluster.run("resume -l tier=web --wait").succeeds();
    assert_eq!(counts(), [3, 3, 2]);

    cluster.run("delete -l tier=wbe --yes").is_refused().says("tier=wbe");
    cluster.run("delete -l tier=web --yes --wait").succeeds();
    assert_eq!(cluster.items("get").len(), 1);
}
