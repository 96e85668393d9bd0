//! Nothing is destroyed that is still declared, or on missing evidence; and all else is in the end.

use windlass_core::*;

use super::{
    Oracle,
    declared::{Entry, Life},
    ready::{is_withheld, ready_message},
};
use crate::simulation::{
    files::{APPLIERS, Machine},
    world::machine_of,
};

impl Oracle {
    pub(super) fn assert_may_tear_down(&self, uid: Uid, run: &RunHeader) {
        let Some(entry) = self.books.declared.get(uid) else {
            return;
        };
        let name = entry.file.name;
        let tears_down = run.purpose == Purpose::Deletion
            || run.instances.iter().any(|it| it.section == Section::Destroy)
            || run.plans.iter().any(|plan| plan == "cleanup");
        assert!(
            !(tears_down && entry.file.prevent_destroy),
            "Destruction: {name} is torn down in spite of `preventDestroy`"
        );
        assert!(
            run.purpose != Purpose::Deletion || entry.life == Life::Deleting,
            "Destruction: {name} is deleted unasked"
        );
    }

    pub(super) fn assert_may_destroy(&self, assignment: &Assignment) {
        let (uid, task) = (assignment.id.task.resource, &assignment.task);
        let entry = self.books.declared.get(uid).unwrap();
        if !matches!(task.verb, Verb::Destroy | Verb::Prune) || entry.life == Life::Deleting {
            return;
        }
        let (name, body) = (entry.file.name, &entry.file.body);
        assert!(!entry.file.prevent_destroy, "Destruction: {task} in spite of `preventDestroy`");
        if let Some(role) = machine_of(&task.name) {
            let is_removed = body.machines[role] == Machine::Destroyed;
            return assert!(is_removed, "Destruction: {task}, which {name} does not remove");
        }
        if self.unaccounted.contains(&uid) {
            return;
        }
        // Any task may be about to take a part over, so each must have applied its own.
        for (other, parts) in body.appliers() {
            let deployed = self.world.deployed(uid, other);
            assert!(
                deployed.is_some_and(|it| it.succeeded && it.given.parts == Some(parts)),
                "Destruction: {task} of {name}, before `{other}` has applied its parts"
            );
        }
        let takers = self.books.declared.entries().filter(|it| !self.unaccounted.contains(&it.uid));
        let moving = takers.filter_map(|it| entry.handed_over.get(&it.file.slot).copied());
        let declared = moving.chain(body.appliers().map(|(_, parts)| parts));
        let lost = self.world.parts.doomed_by(assignment) & declared.fold(0, |all, it| all | it);
        assert!(lost == 0, "Destruction: {task} of {name} deletes the declared parts {lost}");
    }

    pub(super) fn assert_nothing_left(&self, uid: Uid) {
        let entry = self.books.declared.get(uid).unwrap();
        let name = entry.file.name;
        assert!(entry.life != Life::Declared, "Destruction: {name} is forgotten unasked");
        assert!(
            entry.life == Life::Orphaned
                || self.unaccounted.contains(&uid)
                || self.world.machines.of(uid).all(|it| entry.orphaned[it.role])
                    && self.world.parts.of(uid).next().is_none(),
            "Destruction: {name} was deleted, and its objects are still there"
        );
    }

    /// At rest, a resource that is Ready has only what it declares, or says why not.
    pub(super) fn assert_pruned(&self, entry: &Entry, resource: &Resource) {
        let (file, body) = (&entry.file, &entry.file.body);
        let Some(message) = ready_message(resource) else {
            return;
        };
        if file.prevent_destroy
            || file.suspend
            || entry.diverted
            || !entry.skipped.is_empty()
            || is_withheld(entry, message)
            || message.contains("pruning waits")
        {
            return;
        }
        for holding in self.world.parts.of(entry.uid) {
            let at = APPLIERS.iter().position(|task| *task == holding.task).unwrap();
            // What a task of a plan that is run by hand has dropped stays until it next runs.
            let applied = self.world.deployed(entry.uid, &holding.task);
            let has_run =
                applied.is_some_and(|it| it.succeeded && it.given.parts == Some(body.parts[at]));
            assert!(
                holding.parts & !body.parts[at] == 0 || body.parts[at] != 0 && !has_run,
                "Destruction: `{}` of {} was never pruned",
                holding.task,
                file.name
            );
        }
        let mut machines = self.world.machines.of(entry.uid).filter(|it| !entry.orphaned[it.role]);
        assert!(
            machines.all(|it| body.machines[it.role] != Machine::Destroyed),
            "Destruction: a machine that {} removes is still there",
            file.name
        );
    }
}
