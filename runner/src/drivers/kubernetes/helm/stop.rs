//! Keeping Helm from running post-install and post-upgrade hooks, which must wait for the workloads.
//!
//! Helm cannot be told to run only the hooks that come first. So the chart gets one more hook, the
//! stop, which precedes its own and which Helm cannot make: Helm ends there, having applied
//! everything. The stop is then taken out of the release, and the other hooks are run from there.

use super::{
    release::{HookEvent, Status},
    store::{History, Revision},
    task::Task,
    tool::{self, Tool},
};
use crate::attempt::{Context, DriverError};

pub const PATH: &str = "templates/windlass-stop.yaml";
pub const TEMPLATE: &str = r#"apiVersion: windlass.invalid/v1
kind: Stop
metadata:
  name: stop
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "-2147483648"
"#;

/// Runs a command of Helm's on a chart that has the stop. To end there is no failure.
pub async fn run_up_to(
    context: &mut Context,
    tool: &Tool,
    command: &[String],
    operands: &[&str],
) -> Result<(), DriverError> {
    let ended = tool.run_quietly(context, command, operands).await?;
    if !ended.complaint().contains(PATH) {
        return tool::conclude(context, command, ended).await.map(drop);
    }
    let warnings = ended.errors.split("Error: ").next().unwrap_or_default();
    for line in warnings.lines() {
        if !line.contains(PATH) {
            context.log.line(line).await;
        }
    }
    Ok(())
}

/// Records a revision that ended at the stop as Helm records one that it does not wait for.
pub async fn remove_from(
    task: &mut Task<'_>,
    history: &History,
    revision: &mut Revision,
    event: HookEvent,
) -> Result<(), DriverError> {
    let release = &mut revision.release;
    release.remove_template(PATH);
    // A hook may have run for an earlier event too.
    for hook in release.hooks_of(event) {
        release.set_phase(&hook, "");
    }
    release.set_status(Status::Deployed);
    release.describe(&format!("Applied; the {event} hooks have yet to pass"));
    task.write(revision).await?;
    for number in history.deployed_before(revision.number) {
        let mut earlier = task.read(number).await?;
        earlier.release.set_status(Status::Superseded);
        task.write(&mut earlier).await?;
    }
    Ok(())
}
