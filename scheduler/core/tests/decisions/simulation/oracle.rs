//! The invariants. They are judged by what is stored and by what runners really do, and never by
//! the core's own bookkeeping.

use std::collections::{BTreeMap, BTreeSet};

use windlass_core::*;
use windlass_spec::{BlueprintDocument, Kind, Plan, Resolved, ResourceSpec, resolve};

use super::{parts::Parts, things::Things};
use crate::store::Memory;

#[derive(Default)]
pub struct Oracle {
    /// The `limit` of the one concurrency group.
    pub limit: u32,
    /// Every attempt that a runner has started.
    pub starts: BTreeSet<AttemptId>,
    /// Started `onLost: wait` attempts, by task, of whose outcome the scheduler has not been told.
    unknown: BTreeMap<AttemptId, TaskInstance>,
    /// Those whose runner has an outcome to tell.
    finished: BTreeSet<AttemptId>,
    /// The approved plans that attempts have been started with.
    applied_plans: BTreeSet<Digest>,
    /// The runs that have not ended.
    active: BTreeMap<Uid, RunNumber>,
    /// The spec that each active run is frozen to.
    specs: BTreeMap<Uid, Resolved>,
    /// The active runs that hold a place in the group.
    in_group: BTreeSet<Uid>,
    /// The reasons of the runs that requests have started.
    fired: BTreeSet<(Uid, String)>,
    /// How many runs have begun, corrections of drift aside.
    pub runs: u64,
    pub things: Things,
    pub parts: Parts,
}

fn decode<T: serde::de::DeserializeOwned>(record: &Record, field: &str) -> T {
    let value: serde_json::Value = serde_json::from_slice(&record.body).unwrap();
    serde_json::from_value(if field.is_empty() { value } else { value[field].clone() }).unwrap()
}

impl Oracle {
    pub fn started(&mut self, assignment: &Assignment) {
        let id = assignment.id;
        assert!(self.starts.insert(id), "attempt {id} was started twice");
        if let Some(plan) = &assignment.approved_plan {
            assert!(self.applied_plans.insert(plan.clone()), "plan {plan} was applied twice");
        }
        if !assignment.repeatable {
            let same = |(other, instance): &(&AttemptId, &TaskInstance)| {
                other.task.resource == id.task.resource && **instance == assignment.task
            };
            let open = self.unknown.iter().find(same).map(|(other, _)| other);
            assert!(
                open.is_none(),
                "{} started again, unasked, while the outcome of {open:?} is unknown",
                assignment.task
            );
            if !self.finished.contains(&id) {
                self.unknown.insert(id, assignment.task.clone());
            }
        }
    }

    pub fn ended(&mut self, attempt: AttemptId, ending: &Ending) {
        if !matches!(ending, Ending::Interrupted(_)) {
            self.finished.insert(attempt);
        }
        if matches!(ending, Ending::Done { .. }) {
            self.parts.succeeded(attempt);
        }
    }

    /// A report has reached the scheduler, and its commit has been made.
    pub fn delivered(&mut self, report: &Report) {
        if let Report::Result { attempt, .. } = report
            && self.finished.contains(attempt)
        {
            self.unknown.remove(attempt);
        }
    }

    /// A person has given leave to repeat these attempts, started yet or not.
    pub fn abandoned(&mut self, attempts: Vec<AttemptId>) {
        for attempt in attempts {
            self.unknown.remove(&attempt);
            self.finished.insert(attempt);
            self.things.disown(attempt.task.resource);
            self.parts.disown(attempt.task.resource);
        }
    }

    /// Judges a transaction against the store that it is about to change, and commits it.
    pub fn commit(&mut self, store: &mut Memory, changes: &[Change]) {
        let mut begun = Vec::new();
        for change in changes {
            match change {
                Change::Put(record) => self.judge(record, store.0.get(&record.key), &mut begun),
                Change::DeleteResource(uid) => {
                    self.things.assert_gone(*uid);
                    self.parts.assert_gone(*uid);
                    self.forget(*uid);
                }
                _ => {}
            }
            store.commit(std::slice::from_ref(change));
        }
        for (uid, header) in begun {
            if self.active.get(&uid) == Some(&header.number) {
                let spec = frozen_spec(store, uid, header.generation());
                if spec.concurrency.is_some() && header.purpose == Purpose::Apply {
                    self.in_group.insert(uid);
                }
                self.specs.insert(uid, spec);
            }
        }
        assert!(
            self.in_group.len() <= self.limit as usize,
            "more runs than the group's limit: {:?}",
            self.in_group
        );
    }

    fn judge(&mut self, record: &Record, old: Option<&Record>, begun: &mut Vec<(Uid, RunHeader)>) {
        let text = String::from_utf8_lossy(&record.body);
        assert!(
            record.sensitive || !text.contains("hunter"),
            "a Secret is stored in clear: {text}"
        );
        match record.key {
            Key::Task(..) => {
                let ended = old.is_some_and(|old| decode::<TaskRow>(old, "").state.has_ended());
                assert!(!ended || old == Some(record), "the result of {:?} was undone", record.key);
            }
            Key::Run(uid, number) => {
                let header: RunHeader = decode(record, "");
                if let Some(old) = old.map(|old| decode::<RunHeader>(old, "")) {
                    assert!(
                        old.ended.is_none() || old == header,
                        "the end of run {uid}/{number} was undone"
                    );
                    assert!(
                        old.stop_reason.is_none() || old.stop_reason == header.stop_reason,
                        "the halt of run {uid}/{number} was undone"
                    );
                } else {
                    self.runs += u64::from(header.cause != Cause::Drift);
                    let other = self.active.insert(uid, number);
                    assert!(
                        other.is_none(),
                        "run {uid}/{number} began while run {other:?} was active"
                    );
                    let asked = header.reason.contains("request");
                    assert!(
                        !asked || self.fired.insert((uid, header.reason.clone())),
                        "{} fired twice",
                        header.reason
                    );
                    begun.push((uid, header.clone()));
                }
                if header.ended.is_some() && self.active.get(&uid) == Some(&number) {
                    self.forget(uid);
                }
            }
            _ => {}
        }
    }

    fn forget(&mut self, uid: Uid) {
        self.active.remove(&uid);
        self.specs.remove(&uid);
        self.in_group.remove(&uid);
    }

    /// Judges an assignment against the store, as it is sent.
    pub fn assigned(&self, assignment: &Assignment, store: &mut Memory) {
        let TaskId { resource, run, index } = assignment.id.task;
        if assignment.task.verb == Verb::Observe {
            return assert!(
                !self.active.contains_key(&resource),
                "a thing is looked at during a run"
            );
        }
        let Some(table) = store.table(resource, run).filter(|table| table.header.ended.is_none())
        else {
            panic!("{} was assigned in a run that is not stored as active", assignment.id);
        };
        let stored = table.rows[&index].open_attempt().map(|attempt| attempt.nonce);
        assert_eq!(stored, Some(assignment.id.nonce), "an attempt was sent before it was stored");

        let instance = &assignment.task;
        let plans = &self.specs[&resource].plans;
        let moves = matches!(instance.verb, Verb::Start | Verb::Stop);
        assert!(
            !moves || table.header.purpose != Purpose::Deletion,
            "a deletion starts or stops a thing"
        );
        if assignment.kind == Kind::Apply && table.header.purpose == Purpose::Removal {
            self.parts.assert_may_prune(resource, &self.specs[&resource]);
        }
        let state = |at: usize| table.rows.get(&TaskIndex(at as u32)).map(|row| &row.state);
        for (at, other) in table.header.instances.iter().enumerate().take(index.position()) {
            let tolerated = || {
                let mut tasks = plans.get(&*other.plan).into_iter().flat_map(|plan| plan.tasks());
                tasks.any(|task| task.name == other.name && task.continue_on_error)
            };
            let kept =
                table.rows.get(&TaskIndex(at as u32)).is_some_and(|row| row.kept_from.is_some());
            let cleared = match state(at) {
                state if instance.section >= Section::Finally => {
                    state.is_none_or(TaskState::has_ended)
                }
                Some(TaskState::Failed) => kept || tolerated(),
                state => state.is_some_and(TaskState::has_passed),
            };
            assert!(
                cleared || width(plans, other, instance) > 1,
                "{instance} started while {other} was {:?}",
                state(at)
            );
        }
        let in_step = |(at, other): &(usize, &TaskInstance)| {
            (&other.plan, other.section, &other.step)
                == (&instance.plan, instance.section, &instance.step)
                && state(*at).is_some_and(|state| !state.has_ended() && *state != TaskState::Ahead)
        };
        let under_way = table.header.instances.iter().enumerate().filter(in_step).count();
        assert!(
            under_way <= width(plans, instance, instance) as usize,
            "{under_way} tasks are under way beside {instance}"
        );
    }
}

/// How many may run at once at the level where the paths of two tasks part.
fn width(plans: &BTreeMap<String, Box<Plan>>, a: &TaskInstance, b: &TaskInstance) -> u32 {
    let (Some(first), Some(second), true) = (&a.step, &b.step, a.plan == b.plan) else {
        return 1;
    };
    let plan = &plans[&*a.plan];
    let phase = plan.phases.iter().find(|phase| *phase.name == *second.0).unwrap();
    match (first.0 == second.0, first.1 == second.1) {
        (false, _) => plan.width,
        (true, false) => phase.width,
        (true, true) => phase.steps.iter().find(|step| *step.name == *second.1).unwrap().width,
    }
}

fn frozen_spec(store: &Memory, uid: Uid, generation: Generation) -> Resolved {
    let spec: ResourceSpec = decode(&store.0[&Key::Spec(uid, generation)], "spec");
    let blueprint = spec.blueprint.clone().map(|named| Key::Blueprint(named.name, named.version));
    let blueprint =
        blueprint.map(|key| decode::<BlueprintDocument>(&store.0[&key], "document").spec);
    resolve(&spec, blueprint.as_ref()).unwrap()
}
