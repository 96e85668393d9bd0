//! The objects of `Managed` tasks.

use fastrand::Rng;
use windlass_core::*;

use crate::simulation::{dice::pick, files::MACHINES};

pub struct Instance {
    owner: Uid,
    /// The idempotency key, by which its task finds it.
    key: String,
    /// Its task's place in `MACHINES`.
    pub role: usize,
    pub state: ObjectState,
    /// It changes when the machine is made again.
    address: u64,
    edited_by_hand: bool,
}

#[derive(Default)]
pub struct Machines {
    existing: Vec<Instance>,
    made: u64,
}

/// The place of a task in `MACHINES`.
pub fn machine_of(task: &str) -> Option<usize> {
    MACHINES.iter().position(|names| names.contains(&task))
}

impl Machines {
    pub fn of(&self, resource: Uid) -> impl Iterator<Item = &Instance> {
        self.existing.iter().filter(move |it| it.owner == resource)
    }

    pub fn address(&self, assignment: &Assignment) -> Option<u64> {
        self.find(assignment).map(|at| self.existing[at].address)
    }

    /// Whether a machine's state allows what an attempt is to do.
    pub(super) fn allow(&self, assignment: &Assignment) -> bool {
        matches!(assignment.task.verb, Verb::Observe | Verb::Destroy)
            || self.find(assignment).is_none_or(|at| self.existing[at].state != ObjectState::Error)
    }

    pub(super) fn act(&mut self, assignment: &Assignment) {
        match (assignment.task.verb, self.find(assignment)) {
            (Verb::Apply, None) => {
                self.made += 1;
                self.existing.push(Instance {
                    owner: assignment.id.task.resource,
                    key: assignment.idempotency_key.clone(),
                    role: machine_of(&assignment.task.name).unwrap(),
                    state: ObjectState::Running,
                    address: self.made,
                    edited_by_hand: false,
                });
            }
            (Verb::Observe | Verb::Prune, _) | (_, None) => {}
            (Verb::Destroy, Some(at)) => drop(self.existing.remove(at)),
            (Verb::Apply, Some(at)) => self.existing[at].edited_by_hand = false,
            (Verb::Start, Some(at)) => self.existing[at].state = ObjectState::Running,
            (Verb::Stop, Some(at)) => self.existing[at].state = ObjectState::Stopped,
        }
    }

    pub(super) fn observe(&self, assignment: &Assignment) -> Observation {
        let machine = self.find(assignment).map(|at| &self.existing[at]);
        Observation {
            state: Some(machine.map_or(ObjectState::Absent, |it| it.state)),
            differences: Vec::from_iter(
                machine.filter(|it| it.edited_by_hand).map(|_| "size".into()),
            ),
            ..Observation::default()
        }
    }

    /// Someone starts, stops, breaks, edits or removes a machine by hand.
    pub fn disturb(&mut self, rng: &mut Rng) {
        let Some(at) = rng.choice(0..self.existing.len()) else {
            return;
        };
        let states = [ObjectState::Running, ObjectState::Stopped, ObjectState::Error];
        match rng.u32(..6) {
            0..3 => drop(self.existing.remove(at)),
            3 => self.existing[at].edited_by_hand = true,
            _ => self.existing[at].state = pick(rng, &states),
        }
    }

    pub fn heal(&mut self) {
        for machine in self.existing.iter_mut().filter(|it| it.state == ObjectState::Error) {
            machine.state = ObjectState::Running;
        }
    }

    fn find(&self, assignment: &Assignment) -> Option<usize> {
        let key = (assignment.id.task.resource, &assignment.idempotency_key);
        self.existing.iter().position(|it| (it.owner, &it.key) == key)
    }
}
