//! A state follows the thing that owns it, whatever its task is called.

use windlass_core::{Fleet, Name};

use super::{History, StatesByTask};

/// The task and the key of each entry in a resource's inventory.
pub(super) fn owners<'a>(
    fleet: &'a Fleet,
    name: &Name,
) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let resource = fleet.resource(name).ok().into_iter();
    let items = resource.flat_map(|resource| resource.inventory());
    items.map(|item| (item.task, item.key))
}

/// Moves each state to the name that its owner has now. One that lay there is set aside.
pub(super) fn follow_renames<'a>(
    shelf: &mut StatesByTask,
    owners: impl Iterator<Item = (&'a str, &'a str)>,
) {
    let mut moving = Vec::new();
    for (task, key) in owners {
        let left = shelf.extract_if(.., |old, history| history.owner == key && old != task);
        moving.extend(left.map(|(_, history)| (task, history)));
    }
    for (task, history) in moving {
        move_in(shelf, task.to_owned(), history);
    }
}

/// Gives a task a state. One that it had is kept under a name that no task has.
pub(super) fn move_in(shelf: &mut StatesByTask, task: String, history: History) {
    let Some(displaced) = shelf.insert(task.clone(), history) else {
        return;
    };
    let mut names = (1..).map(|count| format!("{task}~{count}"));
    let free = names.find(|name| !shelf.contains_key(name));
    let displaced = History { owner: String::new(), ..displaced };
    shelf.extend(free.map(|name| (name, displaced)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_follow_their_owners_and_none_is_overwritten() {
        let owned = |(task, owner): (&str, &str)| {
            let history = History { owner: owner.into(), ..History::default() };
            (task.to_owned(), history)
        };
        let mut shelf = StatesByTask::from([("a", "1"), ("b", "2"), ("c", "gone")].map(owned));
        follow_renames(&mut shelf, [("b", "1"), ("c", "2")].into_iter());
        assert_eq!(shelf, StatesByTask::from([("b", "1"), ("c", "2"), ("c~1", "")].map(owned)));
    }
}
