//! Tasks take their turns, until none is left.

use super::{
    Run, approval,
    objects::{ManagedObjects, ObjectEvent},
    scope::Scope,
    table::{DISABLED, TaskRow, TaskState},
    transitions::TaskMut,
    unchanged,
};
use crate::model::{Directive, Failure, Milestone, Purpose, TaskInstance, Time, Verb};

/// Gives their turn to all tasks that are due, and ends the run if none is left.
pub(crate) fn advance(run: &mut Run, scope: &mut Scope) {
    while let Some(index) = run.execution.tree.next_due() {
        enter(&mut run.task_mut(index, scope));
    }
    if run.execution.tree.is_done() {
        run.table.header.ended = Some(scope.env.calendar);
        run.header_changed = true;
        run.execution = Default::default();
        scope.out.push(Directive::Note(Milestone::RunEnded(run.uid, run.number())));
    }
}

/// Keeps a run's tasks out of the queue from now on, or lets them in again.
pub(crate) fn set_held(run: &mut Run, held: bool, scope: &mut Scope) {
    run.execution.held = held;
    for index in &run.execution.idle | &run.execution.busy {
        if matches!(run.task(index).row().state, TaskState::Held | TaskState::Queued { .. }) {
            run.task_mut(index, scope).enqueue();
        }
    }
}

fn enter(task: &mut TaskMut) {
    match task.run.table.rows.get(&task.index).map(|row| &row.state) {
        Some(state) if state.has_ended() => return task.run.execution.tree.finish(task.index),
        None if !task.get().may_start() => return task.run.execution.tree.finish(task.index),
        None => task.run.table.rows.insert(task.index, TaskRow::new(TaskState::Ahead, Time(0))),
        Some(TaskState::Ahead) => {}
        Some(_) => {
            // A loaded run: the task was under way.
            task.run.execution.held |= task.get().row().state == TaskState::Held;
            if let Some((runner, attempt)) = task.get().open_attempt() {
                task.scope.out.push(Directive::Hold(runner, attempt));
            }
            return task.track(true);
        }
    }
    task.edit().entered = task.scope.env.now;
    if !task.get().may_start() {
        return task.set_state(TaskState::NotStarted);
    }
    let definition = task.get().definition().clone();
    let instance = task.get().instance();
    if instance.section.is_inventory_action() && task.get().is_owned() {
        return match why_needless(task.run, instance, task.scope.objects) {
            Some(why) => task.set_state(TaskState::Skipped(why.into())),
            None => task.enqueue(),
        };
    }
    let enabled = match definition.when {
        None => Ok(true),
        Some(_) => task.get().context(task.scope).and_then(|context| {
            context
                .enables(&definition)
                .map_err(|error| task.scope.outputs.advise(error, definition.references()))
        }),
    };
    match enabled {
        Err(cause) => task.fail(Failure::fatal(cause)),
        Ok(false) => {
            if task.run.header().purpose == Purpose::Apply {
                task.scope.events.push(ObjectEvent::Disabled { task: definition.name.clone() });
            }
            task.set_state(TaskState::Skipped(DISABLED.into()));
        }
        Ok(true) if definition.kind.facts().approval => approval::ask(task),
        Ok(true) if unchanged::skip(task) => {}
        Ok(true) => task.enqueue(),
    }
}

/// Why an inventory action has nothing to do, if it has not.
fn why_needless(
    run: &Run,
    action: &TaskInstance,
    objects: &dyn ManagedObjects,
) -> Option<&'static str> {
    let failed_here = || {
        run.tasks().any(|(other, row)| {
            other.name == action.name
                && other.verb == Verb::Apply
                && row.is_some_and(|row| row.state == TaskState::Failed)
        })
    };
    let Some(object) = objects.facts(&action.name) else {
        return Some("it has not been created");
    };
    match action.verb {
        Verb::Start | Verb::Stop if !object.can_start_and_stop => {
            Some("its task cannot start or stop it")
        }
        Verb::Start if !object.made && failed_here() => Some("its launch has just failed"),
        _ => None,
    }
}
