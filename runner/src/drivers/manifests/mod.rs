//! `kind: Manifests`. The runner reads and packs, and the scheduler decides what that means for each child.

mod calls;
mod reading;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use windlass_proto::v1::{ChildrenReport, Observation, Verb, apply_result::Action};
use windlass_spec::JsonMap;

use self::calls::Call;
use crate::attempt::{Applied, Context, Driver, DriverError, Forecast, plan_unless_approved};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Manifests;

/// The checkpoint.
#[derive(Default, Serialize, Deserialize)]
struct Pruning {
    /// The children whose pruning has been approved, until they are gone.
    approved: BTreeSet<String>,
}

#[tonic::async_trait]
impl Driver for Manifests {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let began = Instant::now();
        let documents = reading::read(context).await?;
        let report = calls::make(context, Call::Apply(documents)).await?;
        for it in &report.changed {
            let action = if it.action() == Action::Created { "created" } else { "updated" };
            let name = format!("{}/{}", it.namespace, it.name);
            context
                .log
                .line(&format!("{} {} {action}", it.kind, name.trim_start_matches('/')))
                .await;
        }
        keep_approval(context, &report.dropped)?;
        if !report.awaited.is_empty() {
            // Each try reads all the files again.
            return Ok(Applied::Yielded {
                after: PAUSE + began.elapsed() * 4,
                message: report.awaited,
            });
        }
        Ok(observed(report))
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        calls::make(context, Call::Inspect).await.map(observed)
    }

    async fn prune(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let report = calls::make(context, Call::Inspect).await?;
        let Pruning { approved } = context.restore()?.unwrap_or_default();
        let is_approved = report.dropped.iter().all(|it| approved.contains(it));
        if !report.question.is_empty() && !is_approved {
            let (message, text) = (report.question, report.dropped.join("\n"));
            if let Some(plan) = plan_unless_approved(context, &text).await? {
                return Ok(Applied::Proposed { message, text, plan });
            }
            context.checkpoint(&Pruning { approved: report.dropped.into_iter().collect() }).await?;
        }
        let report = calls::make(context, Call::Remove).await?;
        if !report.failures.is_empty() {
            return Err(DriverError::fatal(report.failures.join("; ")));
        }
        if let Some(first) = report.dropped.first() {
            return Ok(Applied::Yielded {
                after: PAUSE,
                message: format!("waiting for {first} to be deleted"),
            });
        }
        context.checkpoints.send_state(&Pruning::default());
        Ok(observed(report))
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.prune(context).await
    }

    /// The children's own previews follow.
    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let applies = context.intent() == Verb::Apply;
        let call = if applies { Call::Apply(reading::read(context).await?) } else { Call::Remove };
        let report = calls::make(context, call).await?;
        let text = (!report.question.is_empty())
            .then(|| format!("{}, and would wait for approval.", report.question));
        Ok(Applied::Previewed(Forecast { text: text.unwrap_or_default(), ..Forecast::default() }))
    }
}

/// An approval does not outlast a child's return to the files.
fn keep_approval(context: &mut Context, dropped: &[String]) -> Result<(), DriverError> {
    if let Some(Pruning { approved }) =
        context.restore()?.filter(|it: &Pruning| !it.approved.is_empty())
    {
        let approved = dropped.iter().filter(|it| approved.contains(*it)).cloned().collect();
        context.checkpoints.send_state(&Pruning { approved });
    }
    Ok(())
}

fn observed(report: ChildrenReport) -> Applied {
    let detail = match report.count {
        1 => "1 child".into(),
        count => format!("{count} children"),
    };
    let (surplus, differences) = (!report.dropped.is_empty(), report.differences);
    Applied::Observed(
        JsonMap::new(),
        Observation { detail, surplus, differences, ..Observation::default() },
    )
}
