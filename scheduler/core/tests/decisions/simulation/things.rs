//! The things that `Managed` tasks make, as they really are.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use windlass_core::*;
use windlass_spec::Kind;

use super::manifests::pick;

struct Thing {
    state: ObjectState,
    edited_by_hand: bool,
}

#[derive(Default)]
pub struct Things {
    /// By resource and idempotency key.
    things: BTreeMap<(Uid, String), Thing>,
    /// Resources that may leave things behind: someone has orphaned or abandoned something.
    disowned: BTreeSet<Uid>,
}

impl Things {
    /// Does what an attempt does to its thing. `Err` if the thing's state does not allow it.
    pub fn act(&mut self, assignment: &Assignment) -> Option<Result<Observation, ()>> {
        if assignment.kind != Kind::Managed {
            return None;
        }
        let key = (assignment.id.task.resource, assignment.idempotency_key.clone());
        match (assignment.task.verb, self.things.get_mut(&key)) {
            (Verb::Apply, None) => {
                let thing = Thing { state: ObjectState::Running, edited_by_hand: false };
                self.things.insert(key.clone(), thing);
                let owned = self.things.keys().filter(|(uid, _)| *uid == key.0).count();
                assert!(owned == 1 || self.disowned.contains(&key.0), "a thing was made twice");
            }
            (Verb::Destroy, _) => drop(self.things.remove(&key)),
            (Verb::Observe | Verb::Prune, _) | (_, None) => {}
            (_, Some(thing)) if thing.state == ObjectState::Error => return Some(Err(())),
            (Verb::Apply, Some(thing)) => thing.edited_by_hand = false,
            (Verb::Start, Some(thing)) => thing.state = ObjectState::Running,
            (Verb::Stop, Some(thing)) => thing.state = ObjectState::Stopped,
        }
        let thing = self.things.get(&key);
        Some(Ok(Observation {
            state: Some(thing.map_or(ObjectState::Absent, |thing| thing.state)),
            detail: String::new(),
            differences: Vec::from_iter(
                thing.filter(|thing| thing.edited_by_hand).map(|_| "size".into()),
            ),
            ..Observation::default()
        }))
    }

    /// Someone starts, stops, breaks, edits or removes a thing by hand.
    pub fn disturb(&mut self, rng: &mut Rng) {
        let Some(key) = rng.choice(self.things.keys()).cloned() else {
            return;
        };
        let thing = self.things.get_mut(&key).unwrap();
        match rng.u32(..5) {
            0 => drop(self.things.remove(&key)),
            1 => thing.edited_by_hand = true,
            _ => {
                thing.state =
                    pick(rng, &[ObjectState::Running, ObjectState::Stopped, ObjectState::Error])
            }
        }
    }

    pub fn heal(&mut self) {
        for thing in self.things.values_mut().filter(|thing| thing.state == ObjectState::Error) {
            thing.state = ObjectState::Running;
        }
    }

    pub fn disown(&mut self, resource: Uid) {
        self.disowned.insert(resource);
    }

    fn of(&self, resource: Uid) -> impl Iterator<Item = &Thing> {
        let accounted = move |uid: &Uid| *uid == resource && !self.disowned.contains(uid);
        self.things.iter().filter(move |((uid, _), _)| accounted(uid)).map(|(_, thing)| thing)
    }

    pub fn assert_gone(&self, resource: Uid) {
        assert!(
            self.of(resource).next().is_none(),
            "resource {resource} was deleted, and its thing still stands"
        );
    }

    /// After an apply has settled, failed or not.
    pub fn assert_as_declared(&self, resource: &Resource) {
        if let Some(started) = resource.lifecycle().started {
            let wanted = if started { ObjectState::Running } else { ObjectState::Stopped };
            let name = &resource.metadata().name;
            assert!(
                self.of(resource.uid()).all(|thing| thing.state == wanted),
                "the thing of {name} is not {wanted:?}"
            );
        }
    }
}
