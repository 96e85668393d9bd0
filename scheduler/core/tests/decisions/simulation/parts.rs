//! The objects of `Apply` tasks, as they really are.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use windlass_core::*;
use windlass_spec::{Kind, Resolved};

#[derive(Default)]
struct Ledger {
    task: String,
    /// The latest attempt to apply it, and what that declared.
    attempted: Option<(AttemptId, Value)>,
    /// What the latest attempt that succeeded declared.
    applied: Option<Value>,
    surplus: bool,
}

#[derive(Default)]
pub struct Parts {
    /// By resource and idempotency key.
    ledgers: BTreeMap<(Uid, String), Ledger>,
    /// Resources that may leave objects behind.
    disowned: BTreeSet<Uid>,
    /// How many attempts have pruned.
    pub prunings: u64,
}

impl Parts {
    /// Does what an attempt does to its objects.
    pub fn act(&mut self, assignment: &Assignment) -> Option<Observation> {
        if assignment.kind != Kind::Apply {
            return None;
        }
        let key = (assignment.id.task.resource, assignment.idempotency_key.clone());
        self.prunings += u64::from(assignment.task.verb == Verb::Prune);
        match assignment.task.verb {
            Verb::Apply => {
                let ledger = self.ledgers.entry(key.clone()).or_default();
                let declared = assignment.spec["resources"].clone();
                ledger.surplus |= ledger.attempted.as_ref().is_some_and(|(_, it)| *it != declared);
                ledger.task.clone_from(&assignment.task.name);
                ledger.attempted = Some((assignment.id, declared));
            }
            Verb::Prune => self.ledgers.get_mut(&key).into_iter().for_each(|it| it.surplus = false),
            Verb::Destroy => drop(self.ledgers.remove(&key)),
            _ => {}
        }
        let surplus = self.ledgers.get(&key).is_some_and(|ledger| ledger.surplus);
        Some(Observation { surplus, ..Observation::default() })
    }

    pub fn succeeded(&mut self, attempt: AttemptId) {
        for ledger in self.ledgers.values_mut() {
            if let Some((_, declared)) = ledger.attempted.as_ref().filter(|(id, _)| *id == attempt)
            {
                ledger.applied = Some(declared.clone());
            }
        }
    }

    pub fn disown(&mut self, resource: Uid) {
        self.disowned.insert(resource);
    }

    fn of(&self, resource: Uid) -> impl Iterator<Item = &Ledger> {
        self.ledgers.iter().filter(move |((uid, _), _)| *uid == resource).map(|(_, ledger)| ledger)
    }

    /// An object may be on its way to any task of `spec`, so all of them must have taken theirs.
    pub fn assert_may_prune(&self, resource: Uid, spec: &Resolved) {
        let tasks = spec.plans.values().flat_map(|plan| plan.tasks());
        for task in tasks.filter(|task| task.kind == Kind::Apply) {
            let has_taken = |ledger: &Ledger| {
                ledger.task == task.name && ledger.applied.as_ref() == task.spec.get("resources")
            };
            assert!(
                self.of(resource).any(has_taken),
                "resource {resource} is pruned before `{}` has applied its objects",
                task.name
            );
        }
    }

    pub fn assert_gone(&self, resource: Uid) {
        assert!(
            self.disowned.contains(&resource) || self.of(resource).next().is_none(),
            "resource {resource} was deleted, and its objects are still there"
        );
    }

    /// At rest, a resource that is Ready has only what its tasks declare.
    pub fn assert_pruned(&self, resource: &Resource) {
        let (uid, status) = (resource.uid(), resource.status());
        let is_ready = |it: &Condition| it.kind == ConditionType::Ready && it.status == Truth::True;
        if status.activity != Activity::Settled
            || !status.conditions.iter().any(is_ready)
            || self.disowned.contains(&uid)
            || resource.owning_tasks().any(|task| task.continue_on_error)
        {
            return;
        }
        for Ledger { task, surplus, .. } in self.of(uid) {
            let is_declared = resource.owning_tasks().any(|it| it.name == *task);
            assert!(is_declared && !surplus, "`{task}` of resource {uid} was never pruned");
        }
    }
}
