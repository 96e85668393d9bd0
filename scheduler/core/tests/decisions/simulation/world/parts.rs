//! The objects of `Apply` tasks, as sets of bits. One exists for as long as some task holds it.

use windlass_core::*;

use super::Given;

/// The parts that one task has applied, and has not let go of.
pub struct Holding {
    owner: Uid,
    /// The idempotency key.
    key: String,
    pub task: String,
    pub parts: u64,
}

#[derive(Default)]
pub struct Parts(Vec<Holding>);

impl Parts {
    pub fn of(&self, resource: Uid) -> impl Iterator<Item = &Holding> {
        self.0.iter().filter(move |it| it.owner == resource)
    }

    /// The parts that would cease to exist if this attempt were carried out now.
    pub fn doomed_by(&self, assignment: &Assignment) -> u64 {
        let own = self.find(assignment);
        let others = self.0.iter().enumerate().filter(|(at, _)| Some(*at) != own);
        let released = match assignment.task.verb {
            Verb::Destroy => own.map_or(0, |at| self.0[at].parts),
            Verb::Prune => self.surplus(assignment),
            _ => 0,
        };
        others.fold(released, |doomed, (_, other)| doomed & !other.parts)
    }

    pub(super) fn act(&mut self, assignment: &Assignment) {
        match (assignment.task.verb, self.find(assignment)) {
            (Verb::Apply, None) => self.0.push(Holding {
                owner: assignment.id.task.resource,
                key: assignment.idempotency_key.clone(),
                task: assignment.task.name.clone(),
                parts: declared(assignment),
            }),
            (Verb::Apply, Some(at)) => self.0[at].parts |= declared(assignment),
            (Verb::Prune, Some(at)) => self.0[at].parts &= declared(assignment),
            (Verb::Destroy, Some(at)) => drop(self.0.remove(at)),
            _ => {}
        }
    }

    pub(super) fn observe(&self, assignment: &Assignment) -> Observation {
        Observation { surplus: self.surplus(assignment) != 0, ..Observation::default() }
    }

    fn surplus(&self, assignment: &Assignment) -> u64 {
        self.find(assignment).map_or(0, |at| self.0[at].parts & !declared(assignment))
    }

    fn find(&self, assignment: &Assignment) -> Option<usize> {
        let key = (assignment.id.task.resource, &assignment.idempotency_key);
        self.0.iter().position(|it| (it.owner, &it.key) == key)
    }
}

fn declared(assignment: &Assignment) -> u64 {
    Given::of(assignment).parts.unwrap()
}
