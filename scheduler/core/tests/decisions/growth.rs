//! Ten times as much of anything may cost the core at most 15 times the allocations, and the store 15 times the bytes.

use std::{collections::VecDeque, time::Duration};

use serde_json::json;
use windlass_core::*;

use crate::{
    requests::*,
    rig::{resource, runner},
    store::{LEASE, Memory},
};

const SMALL: usize = 100;
/// The time between two reports, each of which is a batch of its own.
const PACE: Duration = Duration::from_micros(100);

/// A fleet whose runner lets everything succeed.
struct Bench {
    fleet: Fleet,
    now: Time,
    reports: VecDeque<Report>,
    /// What a `Manifests` task finds.
    files: String,
    commit: u32,
    allocations: u64,
    written: usize,
}

impl Bench {
    fn new() -> Self {
        let now = Time(1_000_000);
        let hello = Report::Hello {
            profile: profile("runner", 16, &[]),
            paused: None,
            attempts: Default::default(),
        };
        let fleet = Fleet::load(
            &mut Memory::default(),
            Settings { lease: LEASE, seed: 0, unpacked: usize::MAX },
            now,
        )
        .unwrap();
        let mut it = Self {
            fleet,
            now,
            reports: [hello].into(),
            files: String::new(),
            commit: 1,
            allocations: 0,
            written: 0,
        };
        it.work();
        it
    }

    /// One batch.
    fn count(&mut self, act: impl FnOnce(&mut Fleet, Time)) {
        let mut decisions = Decisions::default();
        let counted = allocation_counter::measure(|| {
            act(&mut self.fleet, self.now);
            decisions = self.fleet.decide(self.now);
        });
        self.allocations += counted.count_total;
        for change in decisions.changes {
            self.written += if let Change::Put(record) = change { record.body.len() } else { 1 };
        }
        decisions.effects.into_iter().for_each(|(_, effect)| self.obey(effect));
    }

    fn obey(&mut self, effect: Effect) {
        let report = match effect {
            Effect::Assign(it) => {
                if it.kind == windlass_spec::Kind::Manifests && it.task.verb == Verb::Apply {
                    let Action::Apply { documents, .. } = apply(&self.files, false) else { return };
                    let call = ChildrenCall::Apply { documents, doubt: None };
                    self.count(|fleet, now| {
                        drop(fleet.children(now, (runner().token(), it.id), call).unwrap())
                    });
                }
                if it.kind == windlass_spec::Kind::Terraform && it.task.verb != Verb::Observe {
                    // As if all were parts of one state that has been divided.
                    let parts = [it.id.task.resource.0 as u32].into();
                    let identity = Some(Box::new(ObjectIdentity {
                        origins: ["one".into()].into(),
                        digest: it.id.to_string(),
                        parts,
                    }));
                    let (attempt, data) = (it.id, vec![1]);
                    self.reports.push_back(Report::Checkpoint {
                        attempt,
                        sequence: 1,
                        data,
                        outputs: None,
                        identity,
                    });
                }
                let mut ending = done(json!({"ip": it.task.name}));
                if let Ending::Done { artifacts, observation, .. } = &mut ending {
                    let adopts = it.task.name.starts_with("adopts");
                    *observation =
                        adopts.then(|| Observation { adopted: true, ..Default::default() });
                    *artifacts = it.artifacts.first().map(|it| Digest(format!("sha256:{it}")));
                }
                Report::Result { attempt: it.id, log_lines: 0, ending }
            }
            Effect::StartCheck(it) => {
                Report::Check { job: it.job, passing: Some(true), message: String::new() }
            }
            Effect::ResolveSource { job, .. } => {
                let commit = self.commit.to_string();
                Report::Source { job, result: Ok(snapshot(&commit, &commit)) }
            }
            _ => return,
        };
        self.reports.push_back(report);
    }

    /// Goes on until nothing is due within a second.
    fn work(&mut self) {
        loop {
            let soon = self.fleet.next_timer().filter(|it| *it < self.now + Duration::from_secs(1));
            match (self.reports.pop_front(), soon) {
                (Some(report), _) => self.count(|fleet, now| fleet.report(now, &runner(), report)),
                (None, Some(due)) => {
                    self.now = self.now.max(due);
                    self.count(|fleet, now| fleet.report(now, &runner(), Report::Heartbeat));
                }
                (None, None) => return,
            }
            self.now = self.now + PACE;
        }
    }

    fn ask(&mut self, actions: impl IntoIterator<Item = Action>) {
        for action in actions {
            let command = Command { request: None, requester: "admin".into(), action };
            self.count(|fleet, now| drop(fleet.command(now, command).unwrap()));
        }
        self.work();
    }

    /// Applies it, and sees that all is Ready.
    fn deploy(&mut self, manifest: &str) {
        self.ask([apply(manifest, false)]);
        for it in self.fleet.outlines(std::ops::Bound::Unbounded) {
            assert_eq!(it.status().conditions[0].status, Truth::True, "{:?}", it.status());
        }
    }

    /// Takes the resource `r` through a first run, a change, a drift scan, a rollback and its deletion.
    fn live_through(&mut self, spec: &str) {
        for version in [1, 2] {
            self.deploy(&resource("r", &format!("params: {{v: {version}}}, {spec}")));
        }
        for action in [Action::Sync(name("r")), rollback("r", None), delete("r")] {
            self.ask([action]);
        }
        assert!(self.fleet.resource(&name("r")).is_err());
    }
}

fn delete(resource: &str) -> Action {
    Action::Delete { name: name(resource), etag: None, orphan: false }
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(", ")
}

/// Resources named `r0`, `r1` and so on.
fn many(count: usize, spec: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| format!("---\n{}", resource(&format!("r{n}"), &spec(n)))).collect()
}

const TASK: &str = "tasks: [{name: t, kind: Dummy}]";

#[track_caller]
fn assert_linear(play: impl Fn(&mut Bench, usize)) {
    let [small, large] = [SMALL, 10 * SMALL].map(|size| {
        let mut bench = Bench::new();
        play(&mut bench, size);
        (bench.allocations as f64, bench.written as f64)
    });
    let (allocations, bytes) = (large.0 / small.0, large.1 / small.1);
    assert!(
        allocations <= 15.0 && bytes <= 15.0,
        "{allocations:.1} times the allocations, {bytes:.1} times the bytes"
    );
}

#[test]
fn dependencies_of_one_resource() {
    assert_linear(|bench, size| {
        let (names, env) = (
            list(size, |n| format!("r{n}")),
            list(size, |n| format!("V{n}: '{{{{ deps.r{n}.outputs.ip }}}}'")),
        );
        let front = format!(
            "dependsOn: [{names}], tasks: [{{name: t, kind: Exec, spec: {{command: a, env: {{{env}}}}}}}]"
        );
        for version in [1, 2] {
            bench.deploy(&format!(
                "{}---\n{}",
                many(size, |_| format!("params: {{v: {version}}}, {TASK}")),
                resource("front", &front)
            ));
        }
    });
}

#[test]
fn dependants_of_one_resource() {
    assert_linear(|bench, size| {
        bench.deploy(
            &(resource("base", TASK) + &many(size, |_| format!("dependsOn: [base], {TASK}"))),
        );
        bench.ask([trigger("base", "deploy", "")]);
        bench.ask((0..size).map(|n| delete(&format!("r{n}"))));
    });
}

#[test]
fn a_chain_of_dependencies() {
    assert_linear(|bench, size| {
        bench.deploy(&many(size, |n| {
            format!("dependsOn: [{}], {TASK}", list(n.min(1), |_| format!("r{}", n - 1)))
        }));
        bench.ask([trigger("r0", "deploy", "")]);
        bench.ask((0..size).rev().map(|n| delete(&format!("r{n}"))));
    });
}

#[test]
fn members_of_a_group() {
    assert_linear(|bench, size| {
        for version in [1, 2] {
            bench.deploy(&many(size, |_| {
                format!("params: {{v: {version}}}, concurrency: {{group: g, limit: 5}}, {TASK}")
            }));
        }
    });
}

#[test]
fn followers_of_a_ref() {
    assert_linear(|bench, size| {
        bench.deploy(&many(size, |_| format!("source: {{git: {{url: 'https://git/a'}}}}, {TASK}")));
        bench.commit += 1;
        bench.ask([Action::Sync(name("r0"))]);
    });
}

#[test]
fn children_of_a_parent() {
    assert_linear(|bench, size| {
        for version in [1, 2] {
            bench.files = many(size, |_| format!("params: {{v: {version}}}, {TASK}"));
            let spec = format!(
                "params: {{v: {version}}}, source: {{files: {{a: b}}}}, tasks: [{{name: t, kind: Manifests}}]"
            );
            bench.deploy(&resource("parent", &spec));
        }
    });
}

#[test]
fn later_stages_of_one_resource() {
    assert_linear(|bench, size| {
        let stage = |version| resource("stage", &format!("params: {{v: {version}}}, {TASK}"));
        bench.deploy(
            &(stage(1)
                + &many(size, |_| format!("promoteFrom: {{name: stage, params: [v]}}, {TASK}"))),
        );
        bench.deploy(&stage(2));
    });
}

#[test]
fn resources_under_a_freeze_and_readers_of_a_secret() {
    assert_linear(|bench, size| {
        let secret = |value| {
            format!(
                "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{a: {value}}}}}\n"
            )
        };
        bench.deploy(&(secret("x") + &many(size, |_| format!("rerunOn: [s], {TASK}"))));
        bench.ask([
            freeze("", None),
            apply(&secret("y"), false),
            Action::Unfreeze { id: 1, of_anyone: true },
        ]);
    });
}

#[test]
fn revisions_of_one_resource() {
    assert_linear(|bench, size| {
        (0..size)
            .for_each(|n| bench.deploy(&resource("r", &format!("params: {{v: {n}}}, {TASK}"))));
    });
}

#[test]
fn checks_of_one_resource() {
    assert_linear(|bench, size| {
        bench.live_through(&format!(
            "{TASK}, healthChecks: [{}]",
            list(size, |n| format!("{{name: c{n}, address: 'a:1'}}"))
        ));
    });
}

#[test]
fn parameters_of_one_resource() {
    assert_linear(|bench, size| {
        bench.live_through(&format!(
            "{TASK}, parameters: [{{name: v}}, {}]",
            list(size, |n| format!("{{name: p{n}, default: 1}}"))
        ));
    });
}

#[test]
fn scheduled_plans_of_one_resource() {
    assert_linear(|bench, size| {
        let plan = |n| format!("p{n}: {{schedule: {{cron: '0 3 * * *'}}, tasks: [t]}}");
        bench.live_through(&format!(
            "{TASK}, plans: {{deploy: {{tasks: [t]}}, {}}}",
            list(size, plan)
        ));
    });
}

fn assert_linear_in_tasks(fields: &str) {
    assert_linear(|bench, size| {
        let task = |n: usize| format!("{{name: t{n}, {fields}}}");
        bench.live_through(&format!("tasks: [{}]", list(size, task)));
    });
}

#[test]
fn tasks_with_outputs() {
    assert_linear_in_tasks("kind: Exec, spec: {command: 'a {{ params.v }}'}");
}

#[test]
fn tasks_that_are_unchanged() {
    assert_linear_in_tasks("kind: Exec, rerun: onChange, spec: {command: a}");
}

#[test]
fn tasks_that_own_objects() {
    assert_linear_in_tasks(
        "kind: Managed, spec: {create: a, observe: a, destroy: a, update: a, env: {V: '{{ params.v }}'}}",
    );
}

#[test]
fn removals_of_states_of_one_lineage() {
    assert_linear(|bench, size| {
        let module = "source: {files: {f: f}}, tasks: [{name: m, kind: Terraform, spec: {}}]";
        bench.deploy(&many(size, |_| module.into()));
        bench.deploy(&many(size, |_| format!("removed: {{m: destroy}}, {TASK}")));
        assert!(bench.fleet.resource(&name("r0")).unwrap().inventory().is_empty());
    });
}

#[test]
fn tasks_that_have_all_adopted_one_object() {
    assert_linear(|bench, size| {
        let spec = "{create: a, observe: a, destroy: a}";
        let task = |n: usize| format!("{{name: adopts{n}, kind: Managed, spec: {spec}}}");
        bench.live_through(&format!("tasks: [{}]", list(size, task)));
    });
}
