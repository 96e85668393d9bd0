//! Order holds within a plan and through the whole graph, for runs and for destruction.

use windlass_core::*;

use super::{
    Oracle,
    declared::{Entry, Life},
    runs::Batch,
};
use crate::simulation::{
    files::{FILLERS, File, RELEASE},
    world::{Given, content_at, machine_of},
};

impl Oracle {
    pub(super) fn assert_may_begin(&self, uid: Uid, run: &RunHeader, batch: &Batch) {
        let Some(entry) = self.books.declared.get(uid) else {
            return;
        };
        let name = entry.file.name;
        match run.purpose {
            Purpose::Lifecycle => return,
            Purpose::Deletion => {
                let left = entry.goes_after.iter().filter_map(|it| self.books.declared.get(*it));
                let left = left
                    .filter(|it| it.life == Life::Deleting && !self.unaccounted.contains(&it.uid));
                let left = left.filter(|it| self.world.has_objects(it.uid));
                let left: Vec<_> = left.map(|it| it.file.name).collect();
                return assert!(left.is_empty(), "Order: {name} is torn down before {left:?}");
            }
            _ => {}
        }
        let busy = self.busy_upstream(entry, batch);
        assert!(busy.is_none(), "Order: {name} began a run while {busy:?} had one active");
        if run.purpose == Purpose::Apply {
            for upstream in self.books.declared.upstream(entry) {
                self.assert_went_first(upstream, entry, run);
            }
        }
    }

    fn assert_went_first(&self, upstream: &Entry, entry: &Entry, run: &RunHeader) {
        let (first, name) = (upstream.file.name, entry.file.name);
        if upstream.file.is_manual()
            || upstream.diverted
            || self.unaccounted.contains(&upstream.uid)
        {
            return;
        }
        let mut behind = self.behind(upstream, Given::default());
        behind.retain(|task| !upstream.skipped.contains(*task));
        assert!(behind.is_empty(), "Order: {name} runs before {behind:?} of {first}");

        let content = |it: &Entry| self.world.deployed(it.uid, RELEASE)?.given.content;
        let new = run.commit().map(|commit| content_at(commit.parse().unwrap()));
        assert!(
            !upstream.file.git || new <= content(upstream) || upstream.skipped.contains(RELEASE),
            "Order: version {new:?} of the repository reaches {name} before {first}"
        );
    }

    /// An approval lets no task go while its resource is suspended, or something upstream has a run
    /// active.
    pub(super) fn assert_gates_rechecked(&self, batch: &Batch) {
        for (uid, index) in batch.released.iter().filter(|(uid, _)| batch.approved.contains(uid)) {
            let (Some(entry), Some(runs)) =
                (self.books.declared.get(*uid), self.books.runs.get(uid))
            else {
                continue;
            };
            let task = &runs.latest.instances[index.position()];
            // It may hold the place in its group that something upstream waits for.
            let may_be_awaited = entry.file.group.is_some()
                && self.books.declared.upstream(entry).any(|it| it.file.group.is_some());
            if task.section >= Section::Finally || runs.latest.purpose == Purpose::Deletion {
                continue;
            }
            assert!(
                !entry.suspended && !entry.file.suspend,
                "Order: {task} went on while suspended"
            );
            let busy = self.busy_upstream(entry, batch).filter(|_| !may_be_awaited);
            assert!(busy.is_none(), "Order: {task} went on while {busy:?} had a run active");
        }
    }

    /// A resource upstream that has had one run active all through a transaction. A run that is
    /// itself held back by a failure keeps no one from a repair.
    fn busy_upstream(&self, entry: &Entry, batch: &Batch) -> Option<&'static str> {
        let busy = self.books.declared.upstream(entry).find(|it| {
            let runs = self.books.runs.get(&it.uid).filter(|runs| runs.active().is_some());
            runs.is_some_and(|runs| runs.rows.values().all(|row| row.state != TaskState::Held))
                && batch.begun.iter().all(|(uid, _)| *uid != it.uid)
        });
        busy.map(|it| it.file.name)
    }

    /// A deletion destroys no machine before the objects that its plan makes later.
    pub(super) fn assert_destroyed_in_order(&self, assignment: &Assignment) {
        let (uid, task) = (assignment.id.task.resource, &assignment.task);
        let entry = self.books.declared.get(uid).unwrap();
        let body = &entry.file.body;
        let Some(role) = machine_of(&task.name).filter(|role| body.has_machine(*role)) else {
            return;
        };
        if task.verb != Verb::Destroy || self.unaccounted.contains(&uid) {
            return;
        }
        let is_later = |it: usize| it > role && body.has_machine(it) && !entry.orphaned[it];
        let is_planned = |name: &str| body.appliers().any(|(task, _)| task == name);
        assert!(
            !self.world.machines.of(uid).any(|it| is_later(it.role))
                && !self.world.parts.of(uid).any(|it| is_planned(&it.task)),
            "Order: {task} goes before an object that its plan makes later"
        );
    }

    pub(super) fn assert_in_plan_order(&self, assignment: &Assignment) {
        let (TaskId { resource, index, .. }, instance) = (assignment.id.task, &assignment.task);
        let runs = &self.books.runs[&resource];
        let entry = self.books.declared.get(resource).unwrap();
        let file = &entry.generations[&runs.latest.generation()];
        let row = |at: usize| runs.rows.get(&TaskIndex(at as u32));
        let state = |at: usize| row(at).map(|row| &row.state);
        let instances = || runs.latest.instances.iter().enumerate();
        for (at, other) in instances().take(index.position()) {
            let cleared = match state(at) {
                state if instance.section >= Section::Finally => {
                    state.is_none_or(TaskState::has_ended)
                }
                Some(TaskState::Failed) => {
                    row(at).is_some_and(|row| row.kept_from.is_some()) || tolerates(file, other)
                }
                state => state.is_some_and(TaskState::has_passed),
            };
            assert!(
                cleared || width(file, other, instance) > 1,
                "Order: {instance} started while {other} was {:?}",
                state(at)
            );
        }
        let in_step = |(at, other): &(usize, &TaskInstance)| {
            state(*at).is_some_and(|state| !state.has_ended() && *state != TaskState::Ahead)
                && (&other.plan, other.section, &other.step)
                    == (&instance.plan, instance.section, &instance.step)
        };
        let under_way = instances().filter(in_step).count();
        assert!(
            under_way <= width(file, instance, instance) as usize,
            "Order: {under_way} tasks are under way beside {instance}"
        );
    }
}

fn tolerates(file: &File, task: &TaskInstance) -> bool {
    let mut fillers = FILLERS.iter().zip(&file.body.fillers);
    !task.section.is_inventory_action()
        && (file.body.tolerant && task.name == "k1"
            || fillers.any(|(name, filler)| *name == task.name && filler.continue_on_error))
}

/// How many may run at once at the level where the paths of two tasks part.
fn width(file: &File, a: &TaskInstance, b: &TaskInstance) -> u32 {
    let (Some(first), Some(second), true) = (&a.step, &b.step, a.plan == b.plan) else {
        return 1;
    };
    let phases = &file.plans[&*a.plan].phases;
    let phase = phases.member(&second.0);
    match (first.0 == second.0, first.1 == second.1) {
        (false, _) => phases.width,
        (true, false) => phase.width,
        (true, true) => phase.member(&second.1).width,
    }
}
