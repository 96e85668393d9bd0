//! Seeded schedules of a parent and its children: commits, broken files and tasks, changes by hand,
//! and restarts. Each step is checked against a reload.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use windlass_core::*;

use super::{
    dice::{one_in, pick},
    setting,
};
use crate::{requests::*, rig::*};

const CHILDREN: [&str; 4] = ["a", "b", "c", "d"];
const BY_HAND: u32 = 999;

/// The files of one commit.
#[derive(Clone, Default)]
struct Commit {
    /// Each child's version. A task of an odd one fails.
    children: BTreeMap<&'static str, u32>,
    /// `b` depends on `a`, where there are both.
    is_chained: bool,
    is_invalid: bool,
}

fn child(name: &str, version: u32, depends_on: &str) -> String {
    let task = format!("{{name: {name}, kind: Apply, spec: {{resources: [v{version}]}} }}");
    let rest = "lifecycle: {onDelete: destroy}, drift: ignore";
    resource(name, &format!("dependsOn: [{depends_on}], {rest}, tasks: [{task}]")) + "---\n"
}

impl Commit {
    fn documents(&self) -> Vec<Submitted> {
        let is_chained = |name| self.is_chained && name == "b" && self.children.contains_key("a");
        let texts = self
            .children
            .iter()
            .map(|(name, it)| child(name, *it, if is_chained(*name) { "a" } else { "" }));
        let Action::Apply { documents, .. } = apply(&texts.collect::<String>(), false) else {
            unreachable!()
        };
        documents
    }
}

struct Family {
    rig: Rig,
    rng: Rng,
    commits: Vec<Commit>,
    /// The version of each child's object that is out there.
    world: BTreeMap<String, u32>,
    /// The children that an applied commit has lacked, or that a person has deleted, since they were made.
    doomed: BTreeSet<String>,
    /// Those that a person has edited since the parent last applied its files.
    edited: BTreeSet<String>,
}

impl Family {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let drift = pick(&mut rng, &["report", "correct"]);
        let rest = "source: {git: {url: 'file:///r'}}, interval: 20s, tasks: [{name: all, kind: Manifests}]";
        let first = Commit { children: [("a", 0), ("b", 0)].into(), ..Commit::default() };
        let (world, doomed, edited) = Default::default();
        Self {
            rig: Rig::with(&format!("drift: {drift}, {rest}")),
            rng,
            commits: vec![first],
            world,
            doomed,
            edited,
        }
    }

    fn push(&mut self) {
        let mut commit = self.commits.last().unwrap().clone();
        let (name, version) = (pick(&mut self.rng, &CHILDREN), 2 * self.commits.len() as u32);
        match self.rng.u32(..6) {
            0 | 1 if commit.children.len() > 1 => drop(commit.children.remove(name)),
            2 => drop(commit.children.insert(name, version + 1)),
            3 => commit.is_chained = !commit.is_chained,
            _ => drop(commit.children.insert(name, version)),
        }
        commit.is_invalid = one_in(&mut self.rng, 8);
        self.commits.push(commit);
    }

    fn meddle(&mut self) {
        let target = pick(&mut self.rng, &CHILDREN);
        if self.rig.fleet.resource(&name(target)).is_err() {
        } else if self.rng.bool() {
            self.edited.insert(target.into());
            _ = self.rig.ask(apply(&child(target, 2 * BY_HAND, ""), false));
        } else if self
            .rig
            .ask(Action::Delete { name: name(target), etag: None, orphan: false })
            .is_ok()
        {
            self.doomed.insert(target.into());
        }
    }

    /// Answers a fetch, or ends an attempt. Says whether there was one.
    fn work(&mut self) -> bool {
        if let Some(Effect::ResolveSource { job, .. }) = self.rig.told.pop() {
            let head = (self.commits.len() - 1).to_string();
            self.rig.report(Report::Source { job, result: Ok(snapshot(&head, &head)) });
        } else if !self.rig.running.is_empty() {
            let attempt = self.rig.running.remove(self.rng.usize(..self.rig.running.len()));
            let ending = if attempt.resource.name == "r" {
                self.as_parent(&attempt)
            } else {
                self.as_child(&attempt)
            };
            self.rig.report(Report::Result { attempt: attempt.id, log_lines: 0, ending });
        }
        !self.rig.told.is_empty() || !self.rig.running.is_empty()
    }

    fn as_child(&mut self, attempt: &Assignment) -> Ending {
        let name = &attempt.resource.name;
        let version: u32 = attempt.spec["resources"][0].as_str().unwrap()[1..].parse().unwrap();
        match attempt.task.verb {
            Verb::Destroy => {
                assert!(
                    self.doomed.contains(name),
                    "{name} is destroyed, though it has always been declared"
                );
                self.world.remove(name);
            }
            _ if version % 2 == 1 => return failed(true),
            _ => drop(self.world.insert(name.clone(), version)),
        }
        done(json!({}))
    }

    fn as_parent(&mut self, attempt: &Assignment) -> Ending {
        let digest = &attempt.workspace.as_ref().unwrap().archives[0].0;
        let commit = self.commits[digest["sha256:".len()..].parse::<usize>().unwrap()].clone();
        let call = match attempt.task.verb {
            Verb::Apply if commit.is_invalid => return failed(true),
            Verb::Apply => ChildrenCall::Apply { documents: commit.documents(), doubt: None },
            Verb::Observe => ChildrenCall::Inspect,
            _ => ChildrenCall::Remove,
        };
        let wait =
            Ending::Yielded { after: std::time::Duration::from_secs(1), message: String::new() };
        let report = self.rig.fleet.children(self.rig.now, (runner().token(), attempt.id), call);
        self.rig.decide();
        let report = match report {
            Err(_) => return failed(true),
            Ok(report) => report,
        };
        match attempt.task.verb {
            Verb::Apply => {
                self.edited.clear();
                let lacking = CHILDREN.into_iter().filter(|it| !commit.children.contains_key(it));
                self.doomed.extend(lacking.map(String::from));
                report
                    .changed
                    .iter()
                    .filter(|it| it.edit == Edit::Created)
                    .for_each(|it| _ = self.doomed.remove(&it.name.name));
            }
            Verb::Prune if !report.failures.is_empty() => return failed(true),
            Verb::Prune if !report.dropped.is_empty() => return wait,
            _ => {}
        }
        if report.awaited.is_some() {
            return wait;
        }
        let seen = Observation {
            surplus: !report.dropped.is_empty(),
            differences: report.differences,
            ..Default::default()
        };
        Ending::Done {
            inputs_digest: None,
            outputs: Default::default(),
            tainted: Vec::new(),
            artifacts: None,
            observation: Some(seen),
        }
    }

    /// A parent that is Ready has put out the commit that it shows, but for what a person has edited.
    fn check(&self) {
        let parent = self.rig.get("r");
        if !self.rig.ready().starts_with("True") || parent.status().activity != Activity::Settled {
            return;
        }
        let commit =
            &self.commits[parent.source().unwrap().commit.unwrap().parse::<usize>().unwrap()];
        assert!(!commit.is_invalid, "Ready at an invalid commit");
        for name in CHILDREN.into_iter().filter(|it| !self.edited.contains(*it)) {
            assert_eq!(
                self.world.get(name),
                commit.children.get(name),
                "Ready, but {name} differs"
            );
        }
    }

    fn play(seed: u64) {
        let mut it = Self::new(seed);
        for _ in 0..60 {
            match it.rng.u32(..20) {
                0 | 1 => it.push(),
                2 => _ = it.rig.ask(Action::Sync(name("r"))),
                3 => it.rig.pass(10),
                4 if it.rng.bool() => it.meddle(),
                5 if it.rng.bool() => {
                    it.rig.restart();
                    it.rig.hello();
                }
                _ => _ = it.work(),
            }
            it.check();
        }
        // One good commit mends all, with no one's help.
        let version = 2 * it.commits.len() as u32;
        it.commits.push(Commit {
            children: [("a", version), ("c", version)].into(),
            ..Commit::default()
        });
        for _ in 0..20 {
            it.rig.pass(5);
            (0..200).find(|_| !it.work()).expect("the work never ends");
            it.check();
        }
        assert!(it.rig.ready().starts_with("True"), "{}: {}", it.rig.ready(), it.rig.message());
        assert_eq!(it.world, [("a".into(), version), ("c".into(), version)].into());
    }
}

#[test]
fn a_parent_is_ready_only_at_its_commit_and_a_good_commit_mends_all() {
    let first = setting("SIMULATION_SEED", 0);
    for seed in first..first + setting("FAMILY_SCHEDULES", 100) {
        assert!(std::panic::catch_unwind(|| Family::play(seed)).is_ok(), "seed {seed} fails");
    }
}
