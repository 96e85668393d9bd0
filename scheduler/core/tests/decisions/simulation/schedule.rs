//! One schedule: a storm of random steps, and then a calm in which all must settle.

use std::{ops::Bound, time::Duration};

use fastrand::Rng;
use windlass_core::*;
use windlass_spec::{Disposal, Document};

use super::{
    client::{Client, help},
    manifests::{one_in, pick, secret},
    oracle::Oracle,
    runner::Runner,
};
use crate::{
    requests::{apply, name},
    store::Memory,
};

pub struct Schedule {
    rng: Rng,
    now: Time,
    store: Memory,
    fleet: Fleet,
    runners: [Runner; 2],
    client: Client,
    oracle: Oracle,
    /// The head of the git repository. Every other commit changes the files.
    commit: u32,
    calm: bool,
    steps: u64,
    verbose: bool,
}

/// What a schedule came to.
#[derive(PartialEq)]
pub struct Played {
    pub steps: u64,
    pub starts: u64,
    pub prunings: u64,
    records: Vec<Record>,
}

impl Schedule {
    pub fn play(seed: u64, verbose: bool) -> Played {
        let (mut rng, mut store, now) = (Rng::with_seed(seed), Memory::default(), Time(1_000_000));
        let mut oracle = Oracle::default();
        oracle.limit = rng.u32(1..3);
        let mut schedule = Self {
            fleet: store.load(rng.u64(..), now),
            runners: [
                Runner::new("east", rng.u32(1..4), &[("zone", "eu")]),
                Runner::new("west", 2, &[]),
            ],
            client: Client::new(&mut rng, oracle.limit),
            rng,
            now,
            store,
            oracle,
            commit: 0,
            calm: true,
            steps: 0,
            verbose,
        };
        schedule.storm();
        schedule.settle();
        schedule.assert_at_rest();
        let starts = schedule.oracle.starts.len() as u64;
        let prunings = schedule.oracle.parts.prunings;
        Played {
            steps: schedule.steps,
            starts,
            prunings,
            records: schedule.store.0.into_values().collect(),
        }
    }

    fn storm(&mut self) {
        let first = [self.client.command(apply(&secret("hunter"), false)), self.client.apply_all()];
        first.into_iter().for_each(|command| self.ask(command));
        self.calm = false;
        for _ in 0..self.rng.u32(10..160) {
            let at = self.rng.usize(..self.runners.len());
            let runner = &mut self.runners[at];
            match self.rng.u32(..100) {
                0..60 if runner.stream.is_none() && self.rng.bool() => runner.connect(),
                0..25 => self.deliver(at),
                25..50 => runner.receive(one_in(&mut self.rng, 8), &mut self.oracle),
                50..70 => drop(runner.work(&mut self.rng, false, self.commit, &mut self.oracle)),
                70..83 => {
                    let command = self
                        .client
                        .unanswered
                        .take()
                        .unwrap_or_else(|| self.client.draw(&mut self.rng));
                    self.ask(command);
                }
                83 | 84 => self.oracle.things.disturb(&mut self.rng),
                85..90 => {
                    let pause = pick(&mut self.rng, &[1, 1, 5, 12, 31, 70]);
                    self.pass(Duration::from_secs(pause));
                }
                90 | 91 => runner.repeat_itself(&mut self.rng),
                92 => runner.set_paused(!runner.paused && self.rng.bool()),
                93 if one_in(&mut self.rng, 4) => self.fleet.set_clock_skew(self.rng.i64(-1..9000)),
                93 => self.commit += 1,
                94 => self.restart(),
                95 => runner.connect(),
                // A runner dies or is cut off, and the scheduler sees the stream end or does not.
                fault => {
                    let attached = runner.stream.as_ref().is_some_and(|stream| stream.attached);
                    if fault < 98 {
                        runner.crash(&mut self.oracle)
                    } else {
                        runner.cut()
                    }
                    if attached && self.rng.bool() {
                        self.fleet.report(self.now, &runner.id, Report::Disconnected);
                        self.decide();
                    }
                }
            }
        }
    }

    fn ask(&mut self, command: Command) {
        let lost = self.lost_attempts(&command.action);
        self.excuse_orphans(&command.action);
        let reply = self.fleet.command(self.now, command.clone());
        if self.verbose {
            println!("{} {:.300}\n  -> {reply:?}", self.now, format!("{:?}", command.action));
        }
        let answered = self.decide();
        if reply.is_ok() && answered.is_some() {
            self.oracle.abandoned(lost);
        }
        if answered != Some(true) {
            self.client.unanswered = Some(command);
        }
    }

    /// Things that a command may leave standing are not missed when their resource goes.
    fn excuse_orphans(&mut self, action: &Action) {
        let orphans = |submitted: &Submitted| match &submitted.document {
            Document::Resource(it)
                if it.spec.removed.values().any(|it| *it == Disposal::Orphan) =>
            {
                Some(name(&it.metadata.name))
            }
            _ => None,
        };
        let names = match action {
            Action::Delete { name, orphan: true, .. } => vec![name.clone()],
            Action::Apply { documents, .. } => documents.iter().filter_map(orphans).collect(),
            _ => Vec::new(),
        };
        for resource in names.iter().filter_map(|name| self.fleet.resource(name).ok()) {
            self.oracle.things.disown(resource.uid());
            if matches!(action, Action::Delete { .. }) {
                self.oracle.parts.disown(resource.uid());
            }
        }
    }

    /// The attempts that a command gives leave to repeat.
    fn lost_attempts(&self, action: &Action) -> Vec<AttemptId> {
        let (Action::Cancel { name, abandon: true, .. }
        | Action::Retry(name, Retry { abandon: true, .. })) = action
        else {
            return Vec::new();
        };
        let Some((resource, run)) =
            self.fleet.resource(name).ok().and_then(|found| Some((found.uid(), found.last_run()?)))
        else {
            return Vec::new();
        };
        let lost = run.rows.iter().filter(|(_, row)| matches!(row.state, TaskState::Lost { .. }));
        lost.map(|(index, row)| AttemptId {
            task: TaskId { resource, run: run.header.number, index: *index },
            nonce: row.attempts.last().unwrap().nonce,
        })
        .collect()
    }

    /// Gives the scheduler some of what a runner has sent, as one batch.
    fn deliver(&mut self, at: usize) {
        let runner = &mut self.runners[at];
        let Some(stream) = runner.stream.as_mut().filter(|stream| !stream.up.is_empty()) else {
            return;
        };
        let count = if stream.attached { self.rng.usize(1..=stream.up.len()) } else { 1 };
        let batch: Vec<_> = stream.up.drain(..count).collect();
        (stream.attached, runner.heard) = (true, self.now);
        for report in &batch {
            if self.verbose {
                println!("{} {} {report:?}", self.now, runner.id);
            }
            self.fleet.report(self.now, &runner.id, report.clone());
        }
        if self.decide().is_some() {
            batch.iter().for_each(|report| self.oracle.delivered(report));
        }
    }

    /// Lets time pass, in which a runner's heartbeats may or may not get through.
    fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
        for runner in &mut self.runners {
            if runner.stream.as_ref().is_some_and(|stream| stream.attached)
                && (self.calm || !one_in(&mut self.rng, 4))
            {
                self.fleet.report(self.now, &runner.id, Report::Heartbeat);
                runner.heard = self.now;
            }
            runner.tick(self.now, &mut self.oracle);
        }
        self.decide();
    }

    /// Ends a batch. `None` if its commit failed; `Some(false)` if that was made, but reported as
    /// failed or followed by a crash.
    fn decide(&mut self) -> Option<bool> {
        self.steps += 1;
        let decisions = self.fleet.decide(self.now);
        let fault = if self.calm || decisions.changes.is_empty() { 99 } else { self.rng.u32(..40) };
        if fault > 0 {
            self.oracle.commit(&mut self.store, &decisions.changes);
            self.store.assert_holds(&self.fleet, self.now);
        }
        if fault < 2 {
            self.restart();
            return (fault > 0).then_some(false);
        }
        for (id, effect) in decisions.effects {
            if self.verbose {
                println!("  => {id} {:.200}", format!("{effect:?}"));
            }
            if let Effect::Assign(assignment) = &effect {
                self.oracle.assigned(assignment, &mut self.store);
            }
            let runner = self.runners.iter_mut().find(|runner| runner.id == id).unwrap();
            if let Some(stream) = runner.stream.as_mut().filter(|stream| stream.attached) {
                stream.down.push_back(effect);
            }
        }
        Some(true)
    }

    fn restart(&mut self) {
        if self.verbose {
            println!("{} the scheduler restarts", self.now);
        }
        self.runners.iter_mut().for_each(Runner::cut);
        self.fleet = self.store.load(self.rng.u64(..), self.now);
        self.decide();
    }

    /// With no more faults, and people at hand, every resource must come to rest.
    fn settle(&mut self) {
        self.calm = true;
        self.oracle.things.heal();
        if let Some(command) = self.client.unanswered.take() {
            self.ask(command);
        }
        self.runners.iter_mut().for_each(|runner| runner.set_paused(false));
        self.rest();
        self.client.manifests.iter_mut().for_each(|manifest| manifest.wake());
        let command = self.client.apply_all();
        self.ask(command);
        self.rest();
    }

    fn rest(&mut self) {
        for _ in 0..200 {
            while self.exchange() {}
            let resources = || self.fleet.resources(Bound::Unbounded);
            let awake = resources().filter(|resource| {
                resource.spec().read().suspend != Some(true)
                    || resource.status().active_run.is_some()
            });
            let needed = awake.filter_map(help).find(|action| match action {
                Action::Resume(name) => {
                    self.fleet.resource(name).unwrap().spec().read().suspend != Some(true)
                }
                _ => true,
            });
            if let Some(action) = needed {
                let command = self.client.command(action);
                self.ask(command);
            } else if resources().all(|resource| resource.status().activity != Activity::Working) {
                return;
            } else {
                self.pass(Duration::from_secs(20));
            }
        }
        let statuses: Vec<_> =
            self.fleet.resources(Bound::Unbounded).map(Resource::status).collect();
        panic!("it never settles: {statuses:#?}");
    }

    /// One round of messages and work. False if there was none.
    fn exchange(&mut self) -> bool {
        let mut busy = false;
        for at in 0..self.runners.len() {
            let runner = &mut self.runners[at];
            if runner.stream.is_none() {
                runner.connect();
            }
            while runner.stream.as_ref().is_some_and(|stream| !stream.down.is_empty()) {
                runner.receive(false, &mut self.oracle);
            }
            while runner.work(&mut self.rng, true, self.commit, &mut self.oracle) {}
            busy |= runner.stream.as_ref().is_none_or(|stream| !stream.up.is_empty());
            self.deliver(at);
        }
        busy
    }

    /// At rest, nothing is left over, and neither a restart nor the same files start anything.
    fn assert_at_rest(&mut self) {
        assert!(self.runners.iter().all(Runner::holds_nothing), "a runner still holds an attempt");
        assert!(self.fleet.runners().all(|runner| runner.busy == 0), "a slot is still taken");
        for resource in self.fleet.resources(Bound::Unbounded) {
            let (status, name) = (resource.status(), &resource.metadata().name);
            let blocked = status.activity == Activity::Blocked;
            assert!(
                !blocked || resource.spec().read().depends_on.len() == 1,
                "{name} is blocked: {status:?}"
            );
            assert!(blocked || resource.operation().is_none(), "{name} still shows its operation");
            self.oracle.things.assert_as_declared(resource);
            self.oracle.parts.assert_pruned(resource);
        }
        let again = self.fleet.decide(self.now);
        assert!(
            again.changes.is_empty() && again.effects.is_empty(),
            "reconciling again changed something"
        );

        let before = self.oracle.runs;
        self.restart();
        let command = self.client.apply_all();
        self.ask(command);
        self.rest();
        assert_eq!(self.oracle.runs, before, "the same files started something");
    }
}
