//! `kind: Probe`: a gate that tries once in each attempt, and yields between tries.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use windlass_spec::{JsonMap, ProbeSpec, ProbeTarget, format_duration};

use crate::{
    attempt::{Applied, Context, Driver, DriverError},
    probes::{Finding, Prober},
};

/// The checkpoint.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Gate {
    /// A gate that another run began does not count against this one.
    run: u32,
    opened_unix_millis: i64,
    passes: u32,
}

pub struct Probe;

#[tonic::async_trait]
impl Driver for Probe {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let spec: ProbeSpec = context.spec()?;
        let run = context.assignment.run;
        let saved = context.restore::<Gate>()?.filter(|gate| gate.run == run);
        let now = || Timestamp::now().as_millisecond();
        let mut gate = saved.unwrap_or(Gate { run, opened_unix_millis: now(), passes: 0 });

        let finding = try_once(context, &spec).await?;
        gate.passes = if finding.passed { gate.passes + 1 } else { 0 };
        if gate.passes >= spec.success_threshold {
            context.log.line(&finding.message).await;
            return Ok(Applied::Done(JsonMap::new()));
        }

        let mut message = finding.message;
        if finding.passed {
            message += &format!(" ({} of {} in a row)", gate.passes, spec.success_threshold);
        }
        let elapsed = u64::try_from(now() - gate.opened_unix_millis).unwrap_or(0);
        let left = spec.timeout.saturating_sub(Duration::from_millis(elapsed));
        if left.is_zero() {
            context.log.line(&message).await;
            let timeout = format_duration(spec.timeout);
            return Err(DriverError::fatal(format!(
                "the probe did not pass within {timeout}: {message}"
            )));
        }
        if saved != Some(gate) {
            context.checkpoint(&gate).await?;
        }
        let pause = spec.interval.max(finding.retry_after.unwrap_or_default());
        Ok(Applied::Yielded { after: pause.min(left), message })
    }
}

async fn try_once(context: &mut Context, spec: &ProbeSpec) -> Result<Finding, DriverError> {
    let workspace = match spec.target {
        ProbeTarget::Exec { .. } => Some(context.workspace().await?),
        _ => None,
    };
    let prober = Prober {
        services: &context.services,
        spec,
        masks: &context.log.masks,
        workspace: workspace.as_ref(),
        variables: &context.variables(),
    };
    let finding = prober.try_once(context.stop.requested()).await.ok_or(DriverError::Stopped)?;
    if finding.hopeless {
        return Err(DriverError::fatal(finding.message));
    }
    Ok(finding)
}
