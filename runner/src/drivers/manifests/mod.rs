//! `kind: Manifests`. The runner reads and packs, and the scheduler decides what that means for each child.

mod calls;
mod reading;

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use windlass_proto::v1::{ChildrenReport, Observation, Verb, apply_result::Action};
use windlass_spec::JsonMap;

use self::calls::Call;
use crate::attempt::{Applied, Context, Driver, DriverError, Forecast, plan_unless_approved};

/// So many children may be pruned unasked, however few there are in all.
const UNASKED: usize = 3;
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
        let documents = reading::read(context).await?;
        let report = calls::make(context, Call::Apply(documents)).await?;
        if report.is_temporary {
            return Ok(Applied::Yielded { after: PAUSE, message: report.refusal });
        }
        for it in &report.changed {
            let action = if it.action() == Action::Created { "created" } else { "updated" };
            let name = format!("{}/{}", it.namespace, it.name);
            context
                .log
                .line(&format!("{} {} {action}", it.kind, name.trim_start_matches('/')))
                .await;
        }
        keep_approval(context, &report.dropped)?;
        Ok(observed(report))
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        calls::make(context, Call::Inspect).await.map(observed)
    }

    async fn prune(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let report = calls::make(context, Call::Inspect).await?;
        let Pruning { approved } = context.restore()?.unwrap_or_default();
        let is_approved = report.dropped.iter().all(|it| approved.contains(it));
        if let Some(message) = question(&report).filter(|_| !is_approved) {
            let text = report.dropped.join("\n");
            if let Some(plan) = plan_unless_approved(context, &text).await? {
                return Ok(Applied::Proposed { message, text, plan });
            }
            context.checkpoint(&Pruning { approved: report.dropped.into_iter().collect() }).await?;
        }
        self.destroy(context).await
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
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

    /// The children's own previews follow.
    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let applies = context.intent() == Verb::Apply;
        let call = if applies { Call::Apply(reading::read(context).await?) } else { Call::Remove };
        let report = calls::make(context, call).await?;
        if report.is_temporary {
            return Err(DriverError::transient(report.refusal));
        }
        let text = question(&report)
            .filter(|_| applies)
            .map(|it| format!("{it}, and would wait for approval."));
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

/// What to ask, if over a third of the children would go.
fn question(report: &ChildrenReport) -> Option<String> {
    let (dropped, count) = (report.dropped.len(), report.count as usize);
    (dropped > UNASKED && dropped * 3 > count)
        .then(|| format!("Pruning would delete {dropped} of {count} children"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_asks_past_a_third_and_past_three() {
        for (dropped, count, asks) in [(3, 3, false), (4, 4, true), (4, 11, true), (4, 12, false)] {
            let report = ChildrenReport {
                dropped: vec![String::new(); dropped],
                count,
                ..Default::default()
            };
            assert_eq!(question(&report).is_some(), asks, "{dropped} of {count}");
        }
    }
}
