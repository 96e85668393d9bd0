//! Which task and attempt a request for logs means.

use tonic::Status;
use windlass_core::{StopReason, TaskIndex, TaskState};

use crate::{
    api::{run_message::indexes, run_reads::not_found},
    engine::RunSnapshot,
};

/// The task called `name`, or with no name any task. Of several, the one that failed, or else the
/// one that started last. `None` if there is no name and no task has started.
pub(super) fn task(run: &RunSnapshot, name: &str) -> Result<Option<TaskIndex>, Status> {
    let (header, rows) = (&run.table.header, &run.table.rows);
    let called: Vec<_> = (indexes(run).zip(&*header.instances))
        .filter(|(_, instance)| name.is_empty() || instance.is_called(name))
        .map(|(index, _)| index)
        .collect();
    let rank = |index: &TaskIndex| {
        let row = rows.get(index)?;
        let halted = matches!(header.stop_reason, Some(StopReason::Failed(it, _)) if it == *index);
        let started = row.attempts.last().map(|attempt| attempt.started);
        let failed = row.state == TaskState::Failed;
        (halted || started.is_some()).then_some((halted, failed, started, *index))
    };
    if let Some((.., index)) = called.iter().filter_map(rank).max() {
        return Ok(Some(index));
    }
    if name.is_empty() {
        return Ok(None);
    }
    called.first().copied().map(Some).ok_or_else(|| {
        let names = header.instances.iter().map(|instance| &instance.name);
        let hint = windlass_spec::nearest(name, names).map(|it| format!("; did you mean `{it}`?"));
        not_found(format!("run {} has no task `{name}`{}", header.number, hint.unwrap_or_default()))
    })
}

/// The number of a task's latest attempt, or 0 if it has had none.
pub(super) fn latest_attempt(run: &RunSnapshot, index: TaskIndex) -> u32 {
    let latest = run.table.rows.get(&index).and_then(|row| row.attempts.last());
    latest.map_or(0, |attempt| attempt.number)
}

/// Refuses an attempt that is not kept, or is yet to come.
pub(super) fn check_attempt(
    run: &RunSnapshot,
    index: TaskIndex,
    number: u32,
) -> Result<(), Status> {
    let attempts = run.table.rows.get(&index).map_or(&[][..], |row| &row.attempts);
    if attempts.iter().any(|attempt| attempt.number == number) {
        return Ok(());
    }
    Err(not_found(match latest_attempt(run, index) {
        latest if number < latest => format!("attempt {number} of the task is no longer kept"),
        latest => format!("the task has no attempt {number}; it has had {latest}"),
    }))
}
