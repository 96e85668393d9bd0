//! Applying a plan, and seeing to it that its state is stored however that ends.

use std::{
    ffi::OsString,
    sync::atomic::{AtomicBool, Ordering},
};

use windlass_proto::v1::WriteStateRequest;

use super::{
    changes::Changes,
    checkpoint::{Checkpoint, Location},
    plan, rescue,
    state::State,
    tail::Mode,
    tool::{Ended, Tool, arguments},
};
use crate::{
    attempt::{Context, DriverError, Failure},
    process,
};

/// How Terraform says that its backend did not take a state.
const UNSAVED: [&str; 3] =
    ["Failed to save state", "Failed to persist state", "Failed to serialize state"];

/// Which plan to apply.
pub enum Subject<'a> {
    /// The one in [`plan::file`].
    Saved,
    /// One that the service makes anew with these flags. It is confirmed only if it is allowed.
    Replanned { flags: &'a [OsString], allows: &'a (dyn Fn(&Changes) -> bool + Sync) },
}

/// Gives the new state, and a summary of what was done.
pub async fn apply(
    context: &mut Context,
    tool: &Tool,
    (location, before): (&Location, &State),
    subject: Subject<'_>,
) -> Result<(State, String), DriverError> {
    let request =
        WriteStateRequest { rescued: *location != Location::Scheduler, ..rescue::request(context) };
    rescue::prepare(context, tool, &request)?;
    let format = if location.is_hosted() { "-no-color" } else { "-json" };
    let mut words = arguments(&["-input=false", format]);
    match &subject {
        Subject::Saved => words.push(plan::file(tool).into()),
        Subject::Replanned { flags, .. } => words.extend_from_slice(flags),
    }
    let declined = AtomicBool::new(false);
    let confirm = |changes: &Changes| {
        let allowed = matches!(&subject, Subject::Replanned { allows, .. } if allows(changes));
        declined.store(!allowed, Ordering::Relaxed);
        allowed
    };
    let mode = if location.is_hosted() { Mode::Confirmed(&confirm) } else { Mode::Logged };

    let checkpoint = |state: &State, unfinished| Checkpoint::of(tool, location, state, unfinished);
    let unfinished = Some(context.assignment.run);
    let applying = async {
        context.checkpoint(&checkpoint(before, unfinished).outdated()).await?;
        context.progress("applying");
        tool.run_to_end(context, "apply", words, mode).await
    };
    let ended = match applying.await {
        Ok(ended) => ended,
        Err(error @ DriverError::Interrupted { .. }) => return Err(error),
        Err(unstarted) => {
            tool.workspace.scratch_folder().unpin();
            checkpoint(before, None).keep(context);
            return Err(unstarted);
        }
    };
    // Text does not tell reliably when the work begins.
    let may_have_begun = ended.report.began || location.is_hosted();
    if let Err(unstored) =
        check_stored(context, tool, &ended, request.rescued, may_have_begun).await
    {
        // This is the state that a person is to move, here or to another backend.
        if let Ok(Some(text)) =
            tool.workspace.reach().read_if_there(&tool.dir.join(rescue::ERRORED))
            && let Some(rescued) = State::read(text.into()).await
        {
            checkpoint(&rescued, unfinished).keep(context);
        }
        return Err(unstored);
    }

    checkpoint(before, None).outdated().keep(context);
    if context.stop.reason().is_some() {
        return Err(DriverError::Stopped);
    }
    let state = State::pull(context, tool).await;
    if let Ok(state) = &state {
        checkpoint(state, None).keep(context);
    }
    if declined.load(Ordering::Relaxed) {
        return Err(DriverError::transient(
            "the remote run planned something else than the plan before it, and was discarded",
        ));
    }
    if !ended.status.success() {
        // The state is whole, so another plan and apply make nothing twice.
        return Err(DriverError::Failed(Failure {
            fatal: false,
            ..ended.report.failure("apply", ended.status)
        }));
    }
    let (state, summary) = (state?, ended.report.changes.summary);
    // Terraform also succeeds if the service has discarded the run, or lets nobody confirm it.
    if summary.starts_with("Plan: ") && state.version() == before.version() {
        return Err(DriverError::transient(
            "the remote run was planned but not applied; the log has its address",
        ));
    }
    Ok((state, summary))
}

/// Hands an apply whose final state is not in its backend to a person.
async fn check_stored(
    context: &Context,
    tool: &Tool,
    Ended { status, report, .. }: &Ended,
    own_backend: bool,
    may_have_begun: bool,
) -> Result<(), DriverError> {
    let cause = match rescue::after_apply(context, tool).await {
        Ok(Some(_)) if !own_backend => return Ok(()),
        Ok(Some(version)) => format!(
            "its backend did not take the final state, which is kept as side version {version}. \
             Move it there with `windlass state pull` and `tofu state push`, then give \
             `windlass state choose --main`"
        ),
        Err(error) => format!("its final state could not be rescued: {error}"),
        Ok(None) if report.complains_of(&UNSAVED) => report.failure("apply", *status).message,
        // Any other code is a crash.
        Ok(None) if !may_have_begun || matches!(status.code(), Some(0 | 1)) => return Ok(()),
        Ok(None) => format!(
            "the apply {} before it stored its final state, which may lack objects that it made",
            process::describe(*status)
        ),
    };
    Err(DriverError::unknown(cause))
}
