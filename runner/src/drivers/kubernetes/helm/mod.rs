//! `kind: Helm`.
//!
//! Helm renders, applies and uninstalls. The waiting is done here, between attempts, so that it
//! holds no slot. A release is read from Helm's own records, which are the same in Helm 3 and 4.

mod chart;
mod crds;
mod hooks;
mod objects;
mod outline;
mod preview;
mod recovery;
mod release;
mod repair;
mod repositories;
mod stop;
mod store;
mod surplus;
mod task;
mod tool;
mod unserved;
mod upgrade;
mod waiting;

use windlass_proto::v1::{Observation, ThingState, Verb};
use windlass_spec::JsonMap;

use self::{
    release::Status,
    task::Task,
    tool::{PROGRAM, Tool},
    upgrade::Upgraded,
};
use super::{
    retention::Occasion,
    session::{has_nothing_to_destroy, nothing_destroyed},
    waiter::EarlyEnd,
};
use crate::attempt::{Applied, Context, Driver, DriverError};

pub struct Helm;

#[tonic::async_trait]
impl Driver for Helm {
    fn programs(&self) -> &[&str] {
        &[PROGRAM]
    }

    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let mut task = Task::open(context).await?;
        let ended = deploy(&mut task).await;
        task.end(ended)
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let mut task = Task::open(context).await?;
        let history = task.history().await?;
        let surplus = !task.record.surplus.is_empty();
        let mut seen = Observation { surplus, ..Observation::default() };
        match (history.latest(), task.as_left(&history).await?) {
            (None, _) => seen.set_state(ThingState::Absent),
            (_, Some(left)) => seen.differences = repair::differences(&mut task, &left).await?,
            (Some(latest), None) => seen.differences.push(format!(
                "the release is {} at revision {}, and is not as the task left it at revision {}",
                latest.status, latest.number, task.record.revision
            )),
        }
        Ok(Applied::Observed(JsonMap::new(), seen))
    }

    async fn prune(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let mut task = Task::open(context).await?;
        let ended = surplus::prune(&mut task, Occasion::Prune).await;
        task.end(ended.map(|()| Applied::Observed(JsonMap::new(), Observation::default())))
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        if has_nothing_to_destroy(context) {
            return Ok(Applied::Done(JsonMap::new()));
        }
        let mut task = Task::open(context).await?;
        let ended = destroy(&mut task).await;
        task.end(ended)
    }

    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        if has_nothing_to_destroy(context) {
            return Ok(nothing_destroyed(context));
        }
        let mut task = Task::open(context).await?;
        let forecast = match task.context.intent() {
            Verb::Destroy => preview::destroy(&mut task).await,
            _ => preview::deploy(&mut task).await,
        };
        forecast.map(Applied::Previewed)
    }
}

async fn deploy(task: &mut Task<'_>) -> Result<Applied, EarlyEnd> {
    let history = recovery::settled(task).await?;
    task.check_not_anothers(&history)?;
    let left = task.as_left(&history).await?;
    let mut upgraded = Upgraded::Applied;
    let mut revision = match left {
        Some(left) if task.waiter.state.written => left,
        left => {
            task.waiter.state.written = false;
            let revision;
            (revision, upgraded) = upgrade::write(task, &history, left).await?;
            if task.record.unfinished {
                recovery::clear_after_failures(task, &revision).await?;
            }
            task.waiter.state.written = true;
            revision
        }
    };
    if upgraded != Upgraded::Awaited {
        waiting::finish(task, &mut revision).await?;
    }
    (task.record.unfinished, task.record.owed_hooks) = (false, None);

    let number = revision.number;
    let remark = if upgraded == Upgraded::Needless { ", and needed no upgrade" } else { "" };
    let detail = format!("release {} is at revision {number}{remark}", task.store);
    task.context.log.line(&detail).await;
    let outputs = task.outputs(number);
    let surplus = !task.record.surplus.is_empty();
    Ok(Applied::Observed(outputs, Observation { detail, surplus, ..Observation::default() }))
}

async fn destroy(task: &mut Task<'_>) -> Result<Applied, EarlyEnd> {
    let mut history = task.history().await?;
    if task.owns(&history) && history.latest().is_some_and(|it| it.status != Status::Uninstalling) {
        history = recovery::settled(task).await?;
    }
    let outcome = match history.latest() {
        None => "is gone",
        Some(_) if task.owns(&history) => {
            let tool = Tool::new(task).await?;
            recovery::uninstall(task, &tool, &history).await?;
            "is gone"
        }
        Some(_) => "is left: this task did not install it",
    };
    surplus::prune(task, Occasion::Deletion).await?;
    task.context.log.line(&format!("release {} {outcome}", task.store)).await;
    Ok(Applied::Done(JsonMap::new()))
}
