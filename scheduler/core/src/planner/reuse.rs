//! Which results a retry keeps.

use std::collections::BTreeMap;

use windlass_spec::Task;

use crate::{
    model::{AttemptOutcome, Section, TaskIndex, TaskInstance, Time},
    requests::Start,
    revision::Difference,
    run::{Compiled, Rows, Run, TaskRow, TaskState, compile},
};

/// Whether `--from TEXT` names a task instance: by the task's name, or else by its section.
pub(super) fn find_start(instances: &[TaskInstance], text: &str) -> Option<usize> {
    let section =
        || instances.iter().position(|instance| instance.section.name().eq_ignore_ascii_case(text));
    instances.iter().position(|instance| instance.is_called(text)).or_else(section)
}

/// A retry of `earlier`, to be laid over a newly compiled tree.
pub(super) struct Reuse<'a> {
    pub earlier: &'a Run,
    pub start: &'a Start,
    pub skip: &'a [String],
    /// Whether a task must run again because of a change, given its earlier definition.
    pub changed: &'a dyn Fn(&TaskInstance, &Task, Option<&Task>) -> bool,
    /// From what the earlier run was given, to what the new one is.
    pub difference: &'a Difference<'a>,
}

impl Reuse<'_> {
    /// The rows that the new run starts with. Inventory actions keep nothing: they are drawn up
    /// afresh, and do only what is still to do.
    pub fn rows(&self, whole: &Compiled, now: Time) -> Rows {
        let (old_index, new_index) =
            (planned(&self.earlier.header().instances), planned(&whole.instances));
        let new = Compiled {
            instances: new_index
                .iter()
                .map(|index| whole.instances[index.position()].clone())
                .collect(),
            tasks: new_index.iter().map(|index| whole.tasks[index.position()].clone()).collect(),
            ..Compiled::default()
        };
        let old = compile(&self.earlier.spec().resolved, &self.earlier.header().plans, &[]);
        let places: BTreeMap<&TaskInstance, usize> = old.instances.iter().zip(0..).collect();
        let before = |at: usize| places.get(&new.instances[at]).copied();
        let result = |at| self.earlier.table().rows.get(old_index.get(before(at)?)?);
        let differs = |at: usize| {
            self.difference.reaches(&new.tasks[at], before(at).map(|at| &*old.tasks[at]))
        };
        // A `when` that was false is asked again if what the task reads has changed.
        let may_hold_now = |at: usize, row: &TaskRow| {
            let was_passed_over = matches!(row.state, TaskState::Skipped(_)) && !row.is_left_out();
            was_passed_over && new.tasks[at].when.is_some() && differs(at)
        };
        let passed =
            |at| result(at).is_some_and(|row| row.state.has_passed() && !may_hold_now(at, row));
        let count = new.instances.len();
        let first = |test: &dyn Fn(usize) -> bool| (0..count).find(|at| test(*at)).unwrap_or(count);
        let section = |at: usize| new.instances[at].section;
        // A new plan is as unfinished as a task that failed. So is a new hook, which may be the one
        // that failed under another name.
        let unfinished = |at: usize| match before(at) {
            Some(_) => !passed(at),
            None => {
                section(at) > Section::Phases
                    || !self
                        .earlier
                        .header()
                        .plans
                        .iter()
                        .any(|plan| **plan == *new.instances[at].plan)
            }
        };

        // A failure stays forgiven only while its task still says `continueOnError`.
        let tolerated = |at: usize| {
            result(at).is_some_and(|row| row.tolerated) && new.tasks[at].continue_on_error
        };
        let cleared =
            |at| result(at).is_some_and(|row| row.is_cleared() && row.tolerated == tolerated(at));

        // A change in the meantime may have taken the starting point away.
        let named = match self.start {
            Start::From(text) => find_start(&new.instances, text),
            _ => None,
        };
        let start = match self.start {
            Start::Unfinished | Start::From(_) => first(&unfinished).min(named.unwrap_or(count)),
            Start::Posthook => first(&|at| {
                unfinished(at)
                    && (section(at) > Section::Phases || before(at).is_none())
                    && !tolerated(at)
            }),
            Start::AfterSetup => match first(&|at| section(at) != Section::Setup) {
                after if (0..after).all(cleared) => after,
                _ => 0,
            },
            Start::Setup => 0,
        };
        let is_changed = |at: usize| {
            (self.changed)(&new.instances[at], &new.tasks[at], before(at).map(|at| &*old.tasks[at]))
        };
        let changed = first(&is_changed);
        // An approval covers the work that follows it, as it was shown.
        let last_different =
            |limit| (0..count).rev().find(|at| section(*at) <= limit && differs(*at));
        let (changed_work, changed_hook) =
            (last_different(Section::Phases), last_different(Section::Finally));
        // From here on, a task runs again even if it has succeeded.
        let repeated = match self.start {
            Start::AfterSetup | Start::Setup => start,
            _ => named.unwrap_or(count),
        };

        let mut rows = Rows::default();
        for (at, instance) in new.instances.iter().enumerate() {
            let earlier = result(at);
            let approval = instance.kind.facts().approval;
            let guarded =
                if instance.section > Section::Phases { changed_hook } else { changed_work };
            // What runs again before an approval may change what it would show.
            let granted = at < start.min(changed)
                && earlier.is_some_and(|row| matches!(row.state, TaskState::Approved(_)));
            let keep = match earlier {
                _ if at >= changed => false,
                Some(_) if approval => granted && guarded < Some(at),
                Some(row) if at < start => row.is_cleared(),
                Some(row) => {
                    let settled = row.is_left_out() || row.state == TaskState::Succeeded;
                    at < repeated && settled && instance.section != Section::Finally
                }
                None => false,
            };
            let skipped = |why: &str| Some(TaskRow::new(TaskState::Skipped(why.into()), now));
            let row = match (earlier, before(at)) {
                (Some(row), Some(place)) if keep => {
                    let origin = (self.earlier.number(), old_index[place]);
                    Some(TaskRow { kept_from: row.kept_from.or(Some(origin)), ..row.clone() })
                }
                // What differs does not run now, but no later retry may take it for approved.
                _ if granted && guarded < Some(start.min(changed)) => {
                    skipped("granted earlier, for tasks that have changed since")
                }
                _ if approval => None,
                _ if self.skip.iter().any(|text| instance.is_called(text)) => {
                    Some(TaskRow::left_out(now))
                }
                _ if at < start.min(changed) => skipped("before the retry's starting point"),
                // What was abandoned may have been done: its retry must be recognised as the same.
                (Some(row), _) if is_in_doubt(row) && !differs(at) => Some(TaskRow {
                    inherited_key: row.inherited_key.clone(),
                    checkpoint: row.checkpoint.clone(),
                    ..TaskRow::new(TaskState::Ahead, now)
                }),
                _ => None,
            };
            rows.extend(row.map(|row| (new_index[at], row)));
        }
        rows
    }
}

/// Where the task instances of plans are among all of a run's.
fn planned(instances: &[TaskInstance]) -> Vec<TaskIndex> {
    (0..instances.len())
        .filter(|at| !instances[*at].section.is_inventory_action())
        .map(TaskIndex::at)
        .collect()
}

/// Whether the last that is known of a task is an abandoned attempt, in this run or before it.
fn is_in_doubt(row: &TaskRow) -> bool {
    let outcome = row.attempts.last().and_then(|attempt| attempt.end).map(|end| end.outcome);
    row.inherited_key.is_some() && matches!(outcome, None | Some(AttemptOutcome::Abandoned))
}
