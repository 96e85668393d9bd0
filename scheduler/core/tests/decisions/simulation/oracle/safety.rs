//! What must never happen, whatever the outcome.

use windlass_core::*;
use windlass_spec::Kind;

use super::Oracle;
use crate::simulation::world::Given;

pub fn assert_sealed(record: &Record) {
    if !record.sensitive {
        let text = str::from_utf8(&record.body).unwrap();
        assert!(!text.contains("hunter"), "a Secret is stored in clear: {text}");
    }
}

impl Oracle {
    pub(super) fn assert_may_send(&self, assignment: &Assignment, reach: &Namespaces) {
        let (id, task) = (assignment.id, &assignment.task);
        let entry = self.books.declared.get(id.task.resource).expect("its resource is gone");
        let namespace = entry.file.namespace;
        assert!(!self.books.held, "{task} was dispatched after a restore, and before a resume");
        assert!(reach.covers(namespace), "{task} went to a runner of another namespace");
        if assignment.kind == Kind::Managed {
            let current = self.books.declared.secrets.get(namespace).copied();
            assert_eq!(Given::of(assignment).key, current, "{task} was not given its Secret");
        }
        let runs = self.books.runs.get(&id.task.resource);
        let active = runs.and_then(|runs| runs.active());
        if task.verb == Verb::Observe {
            return assert!(active.is_none(), "an object is checked for drift during a run");
        }
        assert!(
            active.is_some() && runs.is_some_and(|runs| runs.awaits(id)),
            "{id} was sent, and is not stored as an open attempt of an active run"
        );
        assert!(
            !matches!(task.verb, Verb::Start | Verb::Stop)
                || active.is_some_and(|run| run.purpose != Purpose::Deletion),
            "a deletion starts or stops an object"
        );
    }

    pub(super) fn assert_starts_once(&mut self, assignment: &Assignment) {
        let (id, books) = (assignment.id, &mut self.books);
        assert!(self.starts.insert(id), "attempt {id} was started twice");
        if let Some(plan) = &assignment.approved_plan {
            assert!(books.applied_plans.insert(plan.clone()), "plan {plan} was applied twice");
        }
        // One that was abandoned on its way to a runner may still start.
        if assignment.repeatable || self.finished.contains(&id) {
            return;
        }
        let open = books.unknown.iter().find(|(other, instance)| {
            other.task.resource == id.task.resource && **instance == assignment.task
        });
        assert!(open.is_none(), "{id} started unasked, while the outcome of {open:?} is unknown");
        books.unknown.insert(id, assignment.task.clone());
    }

    pub(super) fn assert_made_once(&self, uid: Uid) {
        let entry = self.books.declared.get(uid).unwrap();
        for (role, orphaned) in entry.orphaned.into_iter().enumerate() {
            let count = self.world.machines.of(uid).filter(|it| it.role == role).count();
            assert!(
                count <= 1 || orphaned || self.unaccounted.contains(&uid),
                "a machine of {} was made twice",
                entry.file.name
            );
        }
    }

    pub(super) fn assert_group_limit(&self) {
        let limits = self.books.declared.entries().filter_map(|entry| {
            let run = self.books.runs.get(&entry.uid)?.active()?;
            entry.file.group.filter(|_| run.purpose == Purpose::Apply)
        });
        for (others, (limit, _)) in (0..).zip(limits) {
            assert!(others < limit, "a group has more runs than its limit of {limit}");
        }
    }

    /// Nothing is left to do. If it was `just_applied`, its machines are started or stopped.
    pub fn assert_at_rest(&self, resource: &Resource, just_applied: bool) {
        let entry = self.books.declared.get(resource.uid()).expect("no client declared it");
        let (file, status) = (&entry.file, resource.status());
        let blocked = status.activity == Activity::Blocked;
        assert!(
            !blocked
                || file.suspend
                || file.body.dependency.is_some()
                || !entry.goes_after.is_empty(),
            "{} is blocked: {status:?}",
            file.name
        );
        assert!(blocked || resource.operation().is_none(), "{} shows an operation", file.name);
        if self.unaccounted.contains(&entry.uid) || resource.deleting().is_some() {
            return;
        }
        self.assert_pruned(entry, resource);
        if let Some(started) = file.started.filter(|_| just_applied) {
            let wanted = if started { ObjectState::Running } else { ObjectState::Stopped };
            let mut governed = (self.world.machines.of(entry.uid))
                .filter(|it| file.body.has_machine(it.role) && !entry.orphaned[it.role]);
            assert!(governed.all(|it| it.state == wanted), "{} is not {wanted:?}", file.name);
        }
    }
}
