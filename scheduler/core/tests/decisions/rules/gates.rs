//! Which gate holds back which kind of run.

use std::collections::BTreeSet;

use serde_json::json;
use windlass_core::{Purpose::*, *};

use crate::{requests::*, rig::*};

const KINDS: [Purpose; 5] = [Apply, Trigger, Correction, Lifecycle, Deletion];

/// A gate, how it is closed on the resource `r`, and the kinds of run that it holds back.
type Row = (&'static str, fn(&mut Scene), &'static [Purpose]);

const GATES: &[Row] = &[
    ("none", |_| {}, &[]),
    ("source", Scene::stall_fetch, &[Apply, Trigger, Correction]),
    ("run", |it| it.ask(trigger("r", "backup", "")), &KINDS),
    ("restore", Scene::restore, &KINDS),
    (
        "suspension",
        |it| it.ask(Action::Suspend(name("r"))),
        &[Apply, Trigger, Correction, Lifecycle],
    ),
    ("upstream", |it| it.apply("base", &tasks("changed")), &[Apply, Trigger, Correction]),
    ("dependencies", Scene::fail_base, &[Apply]),
    ("dependants", Scene::delete_dependant, &[Deletion]),
    ("group halt", Scene::fail_peer, &[Apply]),
    ("group limit", Scene::start_peer, &[Apply]),
    ("freeze", |it| it.ask(freeze("", None)), &[Apply, Correction, Lifecycle, Deletion]),
    (
        "window",
        |it| it.add("windows: [{cron: '0 12 * * *', duration: 1h}]"),
        &[Apply, Correction, Lifecycle],
    ),
    ("promotion", |it| it.add("promoteFrom: {name: none, params: [p]}"), &[Apply, Trigger]),
    ("drift scan", |it| it.ask(Action::Observe(name("r"))), &KINDS),
];

const OWNER: &str = "{name: m, kind: Managed, spec: {create: c, observe: o, update: u, start: s, \
                     stop: s, destroy: d}}";
const GROUP: &str = "concurrency: {group: g, limit: 1, haltAfterFailures: 1}";

/// A resource `r` that is Ready, and whose object has drifted.
struct Scene {
    rig: Rig,
    /// The attempts that keep a gate closed, and so never end.
    stuck: BTreeSet<AttemptId>,
    git_answers: bool,
    /// Further fields of its spec.
    more: String,
}

impl Scene {
    fn new() -> Self {
        let mut scene = Self {
            rig: Rig::new(),
            stuck: BTreeSet::new(),
            git_answers: true,
            more: String::new(),
        };
        scene.apply("base", &tasks("first"));
        scene.declare("params: {p: 1}");
        scene.work();
        assert_eq!(scene.rig.ready(), "True AppliedSucceed");
        scene
    }

    fn ask(&mut self, action: Action) {
        self.rig.ask(action).unwrap();
    }

    fn apply(&mut self, name: &str, spec: &str) {
        self.rig.apply(&resource(name, spec));
    }

    fn declare(&mut self, fields: &str) {
        let plan =
            |task| format!("{{phases: [{{name: p, steps: [{{name: s, tasks: [{task}]}}]}}]}}");
        let spec = format!(
            "{fields}, dependsOn: [base], {GROUP}, source: {{git: {{url: 'file:///repository'}}}}, \
             tasks: [{OWNER}, {{name: b, kind: Dummy}}], plans: {{deploy: {}, backup: {}}}",
            plan("m"),
            plan("b")
        );
        self.apply("r", &format!("{}{spec}", self.more));
    }

    fn add(&mut self, field: &str) {
        self.more = format!("{field}, ");
        self.declare("params: {p: 1}");
        self.work();
    }

    /// Lets all work end that is not stuck.
    fn work(&mut self) {
        loop {
            let free = self.rig.running.iter().position(|it| !self.stuck.contains(&it.id));
            let report = match (free, self.rig.told.pop()) {
                (_, Some(Effect::ResolveSource { job, .. })) if self.git_answers => {
                    Report::Source { job, result: Ok(snapshot("files", "commit")) }
                }
                (_, Some(_)) => continue,
                (Some(at), None) => success(&self.rig.running.remove(at)),
                (None, None) => return,
            };
            self.rig.report(report);
        }
    }

    /// Asks for a run of this kind, and says whether it began.
    fn starts(&mut self, kind: Purpose) -> bool {
        self.stuck = self.rig.running.iter().map(|it| it.id).collect();
        let (uid, before) = (self.rig.get("r").uid(), self.rig.run().header.number);
        match kind {
            Apply => self.declare("params: {p: 2}"),
            Trigger => self.ask(trigger("r", "backup", "")),
            Correction => self.ask(Action::Sync(name("r"))),
            Lifecycle => self.declare("params: {p: 1}, lifecycle: {started: false}"),
            Deletion => self.delete("r"),
            Removal => unreachable!("a removal follows a run that applies the spec"),
        }
        self.work();
        let latest = self.rig.fleet.by_uid(uid).map(|it| &it.last_run().unwrap().header);
        latest.is_none_or(|run| run.number > before && run.purpose == kind)
    }

    fn delete(&mut self, resource: &str) {
        self.ask(Action::Delete { name: name(resource), etag: None, orphan: false });
    }

    fn stall_fetch(&mut self) {
        self.git_answers = false;
        self.declare("params: {p: 1}");
    }

    fn restore(&mut self) {
        self.rig.fleet.restored(self.rig.now);
        self.rig.hello();
    }

    fn delete_dependant(&mut self) {
        self.apply("top", &format!("dependsOn: [r], tasks: [{OWNER}]"));
        self.work();
        self.delete("top");
    }

    fn fail_base(&mut self) {
        self.apply("base", &tasks("changed"));
        self.rig.end("changed", failed(true));
    }

    fn start_peer(&mut self) {
        self.apply("peer", &format!("{GROUP}, {}", tasks("peer")));
    }

    fn fail_peer(&mut self) {
        self.start_peer();
        self.rig.end("peer", failed(true));
    }
}

/// Every drift check finds a difference.
fn success(assignment: &Assignment) -> Report {
    let mut ending = done(json!({}));
    if let (Verb::Observe, Ending::Done { observation, .. }) = (assignment.task.verb, &mut ending) {
        let (state, differences) = (Some(ObjectState::Running), vec!["size".into()]);
        *observation = Some(Observation { state, differences, ..Observation::default() });
    }
    Report::Result { attempt: assignment.id, log_lines: 0, ending }
}

#[test]
fn each_gate_holds_back_its_kinds_of_run_and_no_others() {
    for (gate, close, expected) in GATES {
        let is_held_back = |kind: &Purpose| {
            let mut scene = Scene::new();
            close(&mut scene);
            !scene.starts(*kind)
        };
        let held_back: Vec<_> = KINDS.into_iter().filter(is_held_back).collect();
        assert_eq!(held_back, *expected, "with the gate `{gate}` closed");
    }
}
