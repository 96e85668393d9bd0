//! The log lines about runs and attempts. Their fields have the same names on a runner.

use tracing::{Level, debug, enabled, info};
use windlass_core::{AttemptOutcome, Milestone};

use super::batch::Committed;

pub(super) fn write(batch: &Committed) {
    if enabled!(Level::INFO) {
        for milestone in batch.milestones {
            write_one(batch, milestone);
        }
    }
}

fn write_one(batch: &Committed, milestone: &Milestone) -> Option<()> {
    match *milestone {
        Milestone::RunBegan(uid, number) => {
            let (metadata, table) = batch.run(uid, number)?;
            let (namespace, resource, header) =
                (&metadata.namespace, &metadata.name, &table.header);
            let (plan, requester) = (header.plans.join(","), &header.requester);
            info!(namespace, resource, run = number.0, plan, cause = ?header.cause, requester, "run started");
        }
        Milestone::RunEnded(uid, number) => {
            let (metadata, table) = batch.run(uid, number)?;
            let (namespace, resource) = (&metadata.namespace, &metadata.name);
            let (outcome, why) = table.header.outcome()?;
            let why = Some(why).filter(|why| !why.is_empty());
            info!(namespace, resource, run = number.0, ?outcome, why, "run ended");
        }
        Milestone::AttemptBegan { id, waited, .. } if enabled!(Level::DEBUG) => {
            let (metadata, instance, row) = batch.task(id.task)?;
            let (namespace, resource) = (&metadata.namespace, &metadata.name);
            let (run, task, waited) = (id.task.run.0, &instance.name, waited.as_secs_f64());
            let runner = &*row.attempts.iter().find(|it| it.nonce == id.nonce)?.runner.0;
            debug!(namespace, resource, run, task, attempt = %id, runner, waited, "attempt given out");
        }
        Milestone::AttemptEnded { id, outcome, took } => {
            let routine = matches!(outcome, AttemptOutcome::Succeeded | AttemptOutcome::Yielded);
            if routine && !enabled!(Level::DEBUG) {
                return None;
            }
            let (metadata, instance, _) = batch.task(id.task)?;
            let (namespace, resource) = (&metadata.namespace, &metadata.name);
            let (run, task, seconds) = (id.task.run.0, &instance.name, took.as_secs_f64());
            if routine {
                debug!(namespace, resource, run, task, attempt = %id, ?outcome, seconds, "attempt ended");
            } else {
                info!(namespace, resource, run, task, attempt = %id, ?outcome, seconds, "attempt ended");
            }
        }
        Milestone::AttemptBegan { .. } | Milestone::CheckReported { .. } => {}
    }
    Some(())
}
