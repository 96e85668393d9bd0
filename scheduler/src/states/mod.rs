//! The Terraform state that the scheduler keeps.
//!
//! It lies outside the fleet, as it outlives resources. The engine changes it between the fleet's
//! events, so that whether an attempt is current and what its write becomes are one decision.

mod error;
mod history;
mod renames;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use windlass_core::{AttemptId, Digest, Fleet, Name, PreviewAttempt, Rename, Resource, Time, Verb};
use windlass_spec::{Kind, nearest};

pub(crate) use self::{
    error::StateError,
    history::{File, History, Role, Version},
};
use self::{
    history::Author,
    renames::{follow_renames, move_in, owners},
};

/// The states of one resource, by task. They are stored as one.
pub(crate) type StatesByTask = BTreeMap<String, History>;

#[derive(Default)]
pub(crate) struct States {
    shelves: BTreeMap<Name, StatesByTask>,
    /// Those that may have changed, as the store has them.
    stored: BTreeMap<Name, StatesByTask>,
}

impl States {
    pub fn new(shelves: Vec<(Name, StatesByTask)>, fleet: &mut Fleet) -> Self {
        let states = Self { shelves: shelves.into_iter().collect(), stored: BTreeMap::new() };
        states.shelves.keys().for_each(|name| fleet.set_conflict(name, states.conflict(name)));
        states
    }

    /// Every state that has a version, with its resource and its task.
    pub fn all(&self) -> impl Iterator<Item = (&Name, &str, &History)> {
        let all = self.shelves.iter().flat_map(|(name, shelf)| {
            (shelf.iter()).map(move |(task, history)| (name, task.as_str(), history))
        });
        all.filter(|(.., history)| !history.versions.is_empty())
    }

    pub fn blobs(&self) -> impl Iterator<Item = Digest> {
        let versions = self.all().flat_map(|(.., history)| &history.versions);
        versions.map(|version| Digest(version.file.digest.clone()))
    }

    /// Whether a version of one of a resource's states has this content.
    pub fn has_blob(&self, name: &Name, digest: &Digest) -> bool {
        let histories = self.shelves.get(name).into_iter().flat_map(StatesByTask::values);
        histories.flat_map(|it| &it.versions).any(|version| version.file.digest == digest.0)
    }

    /// Whether a runner of a token has ever locked the state of a task, under this name of it.
    pub fn was_locked_by(&self, token: &str, name: &Name, task: &str) -> bool {
        let locker = (token.to_owned(), task.to_owned());
        let mut histories = self.shelves.get(name).into_iter().flat_map(StatesByTask::values);
        histories.any(|history| history.lockers.contains(&locker))
    }

    /// The number and the role of each version of a state.
    pub fn roles(&self, name: &Name, task: &str) -> Vec<(u32, Role)> {
        let history = self.shelves.get(name).and_then(|shelf| shelf.get(task));
        history.map(History::roles).unwrap_or_default()
    }

    /// Tells the fleet of the side versions, among the states that may have changed.
    pub fn report_conflicts(&self, fleet: &mut Fleet) {
        self.stored.keys().for_each(|name| fleet.set_conflict(name, self.conflict(name)));
    }

    fn conflict(&self, name: &Name) -> Option<String> {
        let mut histories = self.shelves.get(name)?.iter();
        histories
            .find_map(|(task, it)| check_unforked(it, name, task).err())
            .map(|it| it.to_string())
    }

    /// Moves a renamed resource's states to its new name. Any that lay there are set aside.
    pub fn follow(&mut self, Rename { from, to }: &Rename) {
        let from = Name::new(&from.metadata.namespace, &from.metadata.name);
        let Some(moving) = self.shelves.get_mut(&from).map(mem::take) else {
            return;
        };
        self.stored.entry(from).or_insert_with(|| moving.clone());
        let states = self.shelves.entry(to.clone()).or_default();
        self.stored.entry(to.clone()).or_insert_with(|| states.clone());
        moving.into_iter().for_each(|(task, history)| move_in(states, task, history));
    }

    /// Hands over what has changed since the last call. A look or a refusal leaves nothing behind.
    pub fn take_changed(&mut self) -> Vec<(Name, StatesByTask)> {
        let mut changed = Vec::new();
        for (name, stored) in mem::take(&mut self.stored) {
            let Some(mut shelf) = self.shelves.remove(&name) else { continue };
            shelf.retain(|_, history| *history != History::default());
            if shelf != stored {
                changed.push((name.clone(), shelf.clone()));
            }
            if !shelf.is_empty() {
                self.shelves.insert(name, shelf);
            }
        }
        changed
    }

    /// Gives an attempt the main version and, unless it only observes or previews, the lock.
    pub fn open(
        &mut self,
        fleet: &Fleet,
        token: &str,
        id: AttemptId,
    ) -> Result<Option<File>, StateError> {
        if let Some(PreviewAttempt { resource, task, .. }) = fleet.attempts().of_preview(id) {
            let history = self.edit(fleet, resource, task);
            check_unforked(history, resource, task)?;
            return Ok(history.main().map(|main| main.file.clone()));
        }
        let attempt = fleet.attempts().current(id).ok_or(StateError::Stale)?;
        let (name, task) = (&attempt.resource, &attempt.task);
        let owner = owners(fleet, name).find(|(other, _)| other == task);
        self.adopt(fleet, name, task);
        let history = self.edit(fleet, name, task);
        if attempt.verb != Verb::Observe {
            if let Some(holder) = lock_holder(fleet, history).filter(|holder| *holder != id) {
                return Err(StateError::Locked(holder.task.run.0));
            }
            check_unforked(history, name, task)?;
            history.locker = id.to_string();
            history.lockers.insert((token.to_owned(), task.clone()));
            history.owner = owner.map(|(_, key)| key.to_owned()).unwrap_or_default();
        }
        Ok(history.main().map(|main| main.file.clone()))
    }

    /// Stores what an attempt wrote, and gives its version. A late one is a side version.
    pub fn write(
        &mut self,
        fleet: &Fleet,
        (name, task): (&Name, &str),
        (id, file): (AttemptId, File),
        rescued: bool,
        time: Time,
    ) -> u32 {
        let writer = id.to_string();
        // Its task may have been renamed since, which its lock would have followed.
        let mut shelf = self.shelves.get(name).into_iter().flatten();
        let locked = shelf.find(|(_, history)| history.locker == writer);
        let task = locked.map_or(task, |(task, _)| task).to_owned();
        let history = self.edit(fleet, name, &task);
        if let Some(number) = history.written(&writer, &file) {
            return number;
        }
        let (role, how) = match lock_holder(fleet, history) {
            _ if rescued => (Role::Side, ", refused by its backend"),
            Some(holder) if holder == id => (Role::Main, ""),
            _ => (Role::Side, ", after its attempt was over"),
        };
        let author = Author { writer, origin: format!("run {}{how}", id.task.run), time };
        history.add(role, file, author)
    }

    /// Makes a person's file the main version.
    pub fn push(
        &mut self,
        fleet: &Fleet,
        (name, task): (&Name, &str),
        (request, file): (String, File),
        force: bool,
        time: Time,
    ) -> Result<&History, StateError> {
        if !force {
            check_task(fleet, name, task)?;
        }
        let history = self.edit(fleet, name, task);
        if history.written(&request, &file).is_some() {
            return Ok(history);
        }
        check_unlocked(fleet, history)?;
        let stored = history.main().map(|main| &main.file);
        match stored.filter(|stored| !force && **stored != file) {
            Some(stored) if stored.lineage != file.lineage => return Err(StateError::Unrelated),
            Some(stored) if stored.serial >= file.serial => {
                return Err(StateError::Behind { given: file.serial, stored: stored.serial });
            }
            _ => {}
        }
        let author = Author { writer: request, origin: "pushed".into(), time };
        history.add(Role::Main, file, author);
        Ok(history)
    }

    /// Dismisses the side versions, and goes on from `version` if one is given.
    pub fn choose(
        &mut self,
        fleet: &Fleet,
        (name, task): (&Name, &str),
        (request, version): (String, Option<u32>),
        time: Time,
    ) -> Result<&History, StateError> {
        let history = self.edit(fleet, name, task);
        let mut versions = history.versions.iter();
        let chosen = versions.find(|it| version.is_none_or(|number| it.number == number));
        let file = chosen.ok_or(StateError::Unknown)?.file.clone();
        if history.written(&request, &file).is_some() {
            return Ok(history);
        }
        check_unlocked(fleet, history)?;
        history.recast(Role::Side, Role::Dismissed);
        if let Some(number) = version {
            let author =
                Author { writer: request, origin: format!("version {number}, chosen"), time };
            history.add(Role::Main, file, author);
        }
        Ok(history)
    }

    /// Gives a task that has no state the one that nothing owns under its `previousName`.
    fn adopt(&mut self, fleet: &Fleet, name: &Name, task: &str) {
        let Ok(resource) = fleet.resource(name) else {
            return;
        };
        let shelf = self.edit_shelf(fleet, name);
        let defined = resource.owning_tasks().find(|it| it.name == task);
        if let Some(previous) = defined.and_then(|it| it.previous_name.as_deref())
            && !terraform_tasks(resource).contains(previous)
            && shelf.get(task).is_none_or(|it| it.versions.is_empty())
            && let Some(history) = shelf.remove(previous)
        {
            shelf.insert(task.to_owned(), history);
        }
    }

    fn edit(&mut self, fleet: &Fleet, name: &Name, task: &str) -> &mut History {
        self.edit_shelf(fleet, name).entry(task.to_owned()).or_default()
    }

    fn edit_shelf(&mut self, fleet: &Fleet, name: &Name) -> &mut StatesByTask {
        let shelf = self.shelves.entry(name.clone()).or_default();
        self.stored.entry(name.clone()).or_insert_with(|| shelf.clone());
        follow_renames(shelf, owners(fleet, name));
        shelf
    }
}

/// The attempt that holds a state's lock.
pub(crate) fn lock_holder(fleet: &Fleet, history: &History) -> Option<AttemptId> {
    let locker = history.locker.parse().ok();
    locker.filter(|id| fleet.attempts().current(*id).is_some())
}

fn check_unlocked(fleet: &Fleet, history: &History) -> Result<(), StateError> {
    lock_holder(fleet, history).map_or(Ok(()), |id| Err(StateError::Locked(id.task.run.0)))
}

fn check_unforked(history: &History, name: &Name, task: &str) -> Result<(), StateError> {
    history.side().map_or(Ok(()), |side| {
        Err(StateError::Forked { side: side.number, name: name.clone(), task: task.to_owned() })
    })
}

/// The tasks of the spec and of the inventory that have a use for a state.
fn terraform_tasks(resource: &Resource) -> BTreeSet<&str> {
    let defined = resource.owning_tasks().map(|it| (&*it.name, it.kind));
    let owned = resource.inventory().into_iter();
    let all = defined.chain(owned.map(|it| (it.task, it.kind)));
    all.filter_map(|(task, kind)| (kind == Kind::Terraform).then_some(task)).collect()
}

/// A state may come before its resource, but one under a misspelt task would never be used.
fn check_task(fleet: &Fleet, name: &Name, task: &str) -> Result<(), StateError> {
    let tasks = fleet.resource(name).ok().map(terraform_tasks);
    let Some(tasks) = tasks.filter(|tasks| !tasks.contains(task)) else {
        return Ok(());
    };
    let advice = match nearest(task, tasks.iter().copied()) {
        Some(near) => format!("did you mean `{near}`? "),
        None if tasks.is_empty() => String::new(),
        None => format!("it has `{}`. ", Vec::from_iter(tasks).join("`, `")),
    };
    Err(StateError::NoSuchTask { task: task.to_owned(), advice })
}
