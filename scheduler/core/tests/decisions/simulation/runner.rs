//! A model of a runner and its stream. It keeps the protocol's promises, and no others.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::LazyLock,
    time::Duration,
};

use fastrand::Rng;
use serde_json::json;
use windlass_core::*;
use windlass_spec::{Kind, capabilities};

use super::{
    dice::{one_in, pick},
    oracle::Oracle,
    world::content_at,
};
use crate::{
    requests::{done, failed, profile, snapshot},
    store::LEASE,
};

const KINDS: [Kind; 5] = [Kind::Apply, Kind::Dummy, Kind::Exec, Kind::Managed, Kind::Probe];

struct Held {
    assignment: Box<Assignment>,
    cancelled: bool,
    checkpoints: u64,
    ending: Option<Ending>,
}

/// Messages on their way. Within a stream they keep their order, and all go when it is cut.
#[derive(Default)]
pub struct Stream {
    pub up: VecDeque<Report>,
    pub down: VecDeque<Effect>,
    /// The scheduler has had the hello, and so knows of this stream.
    pub attached: bool,
}

pub struct Runner {
    pub id: RunnerId,
    pub profile: Profile,
    pub stream: Option<Stream>,
    pub paused: bool,
    /// When the scheduler last heard it.
    pub heard: Time,
    journal: BTreeMap<AttemptId, Held>,
    settled: BTreeSet<AttemptId>,
    checks: BTreeSet<JobId>,
    resolutions: BTreeSet<JobId>,
    /// Reports that may be said again, long after.
    said: Vec<Report>,
}

impl Runner {
    pub fn new(name: &str, slots: u32, labels: &[(&str, &str)], namespaces: Namespaces) -> Self {
        // Every runner's record lists these, so it announces only those that manifests use.
        static OFFER: LazyLock<Profile> = LazyLock::new(|| Profile {
            kinds: KINDS.iter().map(ToString::to_string).collect(),
            capabilities: KINDS.into_iter().flat_map(capabilities).collect(),
            ..profile("", 0, &[])
        });
        let labels = labels.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
        Self {
            id: RunnerId(name.into()),
            profile: Profile { name: name.into(), slots, labels, namespaces, ..OFFER.clone() },
            stream: None,
            paused: false,
            heard: Time(0),
            journal: BTreeMap::new(),
            settled: BTreeSet::new(),
            checks: BTreeSet::new(),
            resolutions: BTreeSet::new(),
            said: Vec::new(),
        }
    }

    pub fn connect(&mut self) {
        self.cut();
        self.stream = Some(Stream::default());
        let attempts = self.journal.keys().copied().collect();
        self.say(Report::Hello { profile: self.profile.clone(), paused: self.pause(), attempts });
        for attempt in self.journal.keys().copied().collect::<Vec<_>>() {
            self.say_result(attempt);
        }
    }

    pub fn cut(&mut self) {
        self.stream = None;
        self.checks.clear();
        self.resolutions.clear();
    }

    pub fn crash(&mut self, oracle: &mut Oracle) {
        self.cut();
        self.interrupt(|_| true, oracle);
    }

    /// Stops the repeatable attempts if its lease has ended.
    pub fn tick(&mut self, now: Time, oracle: &mut Oracle) {
        if self.heard + LEASE <= now {
            self.interrupt(|assignment| assignment.repeatable, oracle);
        }
    }

    fn interrupt(&mut self, which: impl Fn(&Assignment) -> bool, oracle: &mut Oracle) {
        for attempt in self.running() {
            if which(&self.journal[&attempt].assignment) {
                self.end(attempt, Ending::Interrupted("cut short".into()), oracle);
            }
        }
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        self.say(Report::Capacity { slots: self.profile.slots, paused: self.pause() });
    }

    fn pause(&self) -> Option<String> {
        self.paused.then(|| "short of disk".into())
    }

    /// Takes the next message from the scheduler. One that is `repeated` comes again.
    pub fn receive(&mut self, repeated: bool, oracle: &mut Oracle) {
        let Some(stream) = &mut self.stream else {
            return;
        };
        let Some(effect) = stream.down.pop_front() else {
            return;
        };
        // Only an assignment that it has accepted can be told from its repeat.
        if repeated && !self.paused {
            stream.down.push_back(effect.clone());
        }
        match effect {
            Effect::Assign(assignment) => {
                let attempt = assignment.id;
                if self.journal.contains_key(&attempt) || self.settled.contains(&attempt) {
                    return;
                }
                if self.paused {
                    self.say(Report::Result { attempt, log_lines: 0, ending: Ending::Declined });
                } else {
                    oracle.started(&assignment);
                    let held = Held { assignment, cancelled: false, checkpoints: 0, ending: None };
                    self.journal.insert(attempt, held);
                }
            }
            Effect::Cancel(attempt) => {
                if let Some(held) = self.journal.get_mut(&attempt) {
                    held.cancelled = true;
                }
            }
            Effect::ResultStored(attempt) => {
                if self.journal.get(&attempt).is_some_and(|held| held.ending.is_some()) {
                    self.journal.remove(&attempt);
                    self.settled.insert(attempt);
                }
            }
            Effect::StartCheck(order) => self.checks.extend([order.job]),
            Effect::StopCheck(job) => self.checks.retain(|check| *check != job),
            Effect::ResolveSource { job, .. } => self.resolutions.extend([job]),
            Effect::Detach => self.cut(),
            Effect::CheckpointStored(..) => {}
        }
    }

    /// Takes one step of its own accord, which goes well if it is `calm`. False if it has nothing
    /// to do.
    pub fn work(&mut self, rng: &mut Rng, calm: bool, oracle: &mut Oracle) -> bool {
        let (running, commit) = (self.running(), oracle.world.commit);
        if let Some(job) = self.resolutions.pop_first() {
            let found = snapshot(&content_at(commit).to_string(), &commit.to_string());
            let result = if calm || !one_in(rng, 6) { Ok(found) } else { Err("no route".into()) };
            self.say(Report::Source { job, result });
        } else if !running.is_empty() && (calm || !one_in(rng, 6)) {
            let attempt = pick(rng, &running);
            self.progress(attempt, rng, calm, oracle);
        } else if let Some(job) = rng.choice(self.checks.iter().copied()) {
            let passing = if calm {
                Some(true)
            } else {
                pick(rng, &[Some(true), Some(true), Some(false), None])
            };
            if calm {
                self.checks.remove(&job);
            }
            self.say(Report::Check { job, passing, message: format!("{passing:?}") });
        } else {
            return false;
        }
        true
    }

    fn progress(&mut self, attempt: AttemptId, rng: &mut Rng, calm: bool, oracle: &mut Oracle) {
        let held = self.journal.get_mut(&attempt).unwrap();
        let mut ending = match rng.u32(..16) {
            // It may finish before a cancel takes hold.
            4.. if held.cancelled => Ending::Cancelled,
            _ if calm => done(json!({})),
            0 => failed(true),
            10 | 11
                if held.assignment.kind == Kind::Managed
                    && matches!(held.assignment.task.verb, Verb::Apply | Verb::Destroy) =>
            {
                Ending::Proposed {
                    message: "a plan".into(),
                    text: String::new(),
                    plan: Digest(attempt.to_string()),
                }
            }
            1 | 4 => failed(false),
            2 if held.assignment.kind != Kind::Managed => Ending::Yielded {
                after: Duration::from_secs(rng.u64(..20)),
                message: "gate".into(),
            },
            5 if held.assignment.task.verb != Verb::Observe => {
                held.checkpoints += 1;
                let sequence = held.checkpoints;
                return self.say(Report::Checkpoint {
                    attempt,
                    sequence,
                    data: vec![rng.u8(..)],
                    outputs: None,
                    identity: None,
                });
            }
            3 | 6..10 if held.assignment.kind != Kind::Managed => done(json!({"o": rng.u32(..2)})),
            _ => done(json!({})),
        };
        let assignment = &held.assignment;
        match &mut ending {
            Ending::Done { .. } if !oracle.world.can_succeed(assignment) => ending = failed(true),
            Ending::Done { observation, outputs, .. } => {
                oracle.succeeded(assignment);
                *observation = oracle.world.observe(assignment);
                outputs.extend(oracle.address(assignment).map(|it| ("address".into(), it.into())));
            }
            Ending::Failed { .. } => oracle.counts.faults += 1,
            _ => {}
        }
        self.end(attempt, ending, oracle);
    }

    fn end(&mut self, attempt: AttemptId, ending: Ending, oracle: &mut Oracle) {
        oracle.ended(attempt, &ending);
        self.journal.get_mut(&attempt).unwrap().ending = Some(ending);
        self.say_result(attempt);
    }

    fn running(&self) -> Vec<AttemptId> {
        self.journal.iter().filter(|(_, held)| held.ending.is_none()).map(|(id, _)| *id).collect()
    }

    fn say_result(&mut self, attempt: AttemptId) {
        if let Some(ending) = self.journal[&attempt].ending.clone() {
            self.say(Report::Result { attempt, log_lines: 1, ending });
        }
    }

    fn say(&mut self, report: Report) {
        if matches!(&report, Report::Checkpoint { .. } | Report::Source { .. })
            || matches!(&report, Report::Result { ending, .. } if !matches!(ending, Ending::Declined))
        {
            self.said.push(report.clone());
        }
        if let Some(stream) = &mut self.stream {
            stream.up.push_back(report);
        }
    }

    pub fn repeat_itself(&mut self, rng: &mut Rng) {
        if let (Some(stream), Some(report)) = (&mut self.stream, rng.choice(&self.said)) {
            stream.up.push_back(report.clone());
        }
    }

    pub fn holds_nothing(&self) -> bool {
        self.journal.is_empty()
    }
}
