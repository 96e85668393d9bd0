//! `kind: Terraform`.

mod backend;
mod checkpoint;
mod module;
mod plan;
mod providers;
mod report;
mod rescue;
mod state;
mod tool;

use ring::digest::{SHA256, digest};
use windlass_proto::v1::{Observation, Verb, WriteStateRequest};
use windlass_spec::{JsonMap, PlanApproval, TerraformSpec};

use self::{
    checkpoint::{Checkpoint, Location},
    providers::read_if_there,
    report::TerraformReport,
    state::{Kept, State},
    tool::{Ended, PROGRAMS, Tool, arguments},
};
pub use self::{
    providers::ProviderCache,
    rescue::{rescue_states, wind_down_applies},
};
use crate::{
    archive::hex,
    attempt::{Applied, Context, Driver, DriverError, Failure},
    process,
};

/// How Terraform says that its backend did not take a state.
const UNSAVED: [&str; 3] =
    ["Failed to save state", "Failed to persist state", "Failed to serialize state"];
const NO_CHANGES: &str = "No changes";

pub struct Terraform;

#[tonic::async_trait]
impl Driver for Terraform {
    fn programs(&self) -> &[&str] {
        &PROGRAMS
    }

    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(context).await
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(context).await
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(context).await
    }
}

async fn perform(context: &mut Context) -> Result<Applied, DriverError> {
    let spec: TerraformSpec = context.spec()?;
    let checkpoint = context.restore::<Checkpoint>()?;
    let observing = context.assignment.verb() == Verb::Observe;
    if let Some(checkpoint) = checkpoint.as_ref().filter(|_| !observing) {
        checkpoint.check_finished(context)?;
    }
    let kept = Kept::open(context).await?;
    let destroying = context.assignment.verb() == Verb::Destroy;
    if destroying && checkpoint.is_none() && !may_hold_resources(context, kept.as_ref()).await? {
        // So even a module that cannot be read is no obstacle.
        return Ok(done(JsonMap::new(), "Nothing was applied"));
    }
    let workspace = context.workspace().await?;
    let dir = module::find(context, &spec, &workspace)?;
    let mut tool = Tool::new(context, &spec, workspace, dir)?;
    let approved = plan::fetch_approved(context, &tool).await?;
    let (location, _served) = module::initialize(context, &spec, &mut tool, kept.as_ref()).await?;
    let state = State::pull(context, &tool).await?;
    let found = (&location, &state);
    let leaving = location != Location::Scheduler
        && checkpoint.as_ref().is_none_or(Checkpoint::is_in_scheduler);
    let mut left = None;
    if let Some(kept) = kept.filter(|_| leaving) {
        left = State::read(kept.fetch(context, &tool.workspace).await?).await;
        if checkpoint.is_none() {
            checkpoint::check_adopted(context, found, left.as_ref())?;
        }
    }
    if let Some(checkpoint) = &checkpoint {
        checkpoint.check_state(context, found, left.as_ref())?;
    }
    if observing {
        return Ok(observed(plan::make(context, &spec, &tool).await?));
    }

    // What the state holds is the task's from here on, even if no plan is ever applied.
    if checkpoint.is_some() || !state.is_empty() {
        let unfinished = checkpoint.as_ref().and_then(Checkpoint::unfinished);
        Checkpoint::of(&location, &state, unfinished).keep(context);
    }

    let mut basis = None;
    if spec.approval == PlanApproval::Manual {
        basis = Some(plan::basis(context, &spec, &tool, &state).await?);
    }
    if approved.is_some() && approved == basis {
        return apply(context, &spec, &tool, found).await;
    }
    let stale = approved.map(|_| "The approved plan was stale, and this is a new one. ");
    context.log.line(stale.unwrap_or_default()).await;
    let Some(report) = plan::make(context, &spec, &tool).await? else {
        Checkpoint::of(&location, &state, None).keep(context);
        return Ok(done(state.into_outputs(), NO_CHANGES));
    };
    check_destruction(context, &report)?;
    if let Some(basis) = basis {
        let message = format!("{}{}", stale.unwrap_or_default(), report.summary);
        return plan::propose(context, &tool, &basis, message).await;
    }
    plan::show(context, &tool).await?;
    apply(context, &spec, &tool, found).await
}

async fn may_hold_resources(
    context: &mut Context,
    kept: Option<&Kept>,
) -> Result<bool, DriverError> {
    let Some(kept) = kept else {
        return Ok(false);
    };
    let workspace = context.workspace().await?;
    let state = State::read(kept.fetch(context, &workspace).await?).await;
    Ok(state.is_none_or(|state| !state.is_empty()))
}

fn check_destruction(context: &Context, report: &TerraformReport) -> Result<(), DriverError> {
    let doomed = report.doomed();
    if !context.assignment.prevent_destroy || doomed.is_empty() {
        return Ok(());
    }
    Err(DriverError::fatal(format!(
        "`lifecycle.preventDestroy` stops this plan; undo the change, or lift that and retry. It \
         would destroy or replace {}",
        doomed.join(", ")
    )))
}

/// Applies the plan that lies ready, and sees to it that its state is stored however it ends.
async fn apply(
    context: &mut Context,
    spec: &TerraformSpec,
    tool: &Tool,
    (location, before): (&Location, &State),
) -> Result<Applied, DriverError> {
    let variables = plan::variables_again(context, spec, tool).await?;
    let request =
        WriteStateRequest { rescued: *location != Location::Scheduler, ..rescue::request(context) };
    rescue::prepare(context, tool, &request)?;
    let mut words = arguments(&["apply", "-input=false", "-json"]);
    words.extend(variables);
    words.push(plan::file(tool).into());
    let unfinished = Some(context.assignment.run);
    let intent = Checkpoint::of(location, before, unfinished).outdated();
    let applying = async {
        context.checkpoint(&intent).await?;
        context.progress("applying");
        tool.run_to(context, words, None).await
    };
    let ended = match applying.await {
        Ok(ended) => ended,
        Err(error @ DriverError::Interrupted { .. }) => return Err(error),
        Err(unstarted) => {
            Checkpoint::of(location, before, None).keep(context);
            return Err(unstarted);
        }
    };
    if let Err(unstored) = check_stored(context, tool, &ended, request).await {
        // This is the state that a person is to move, here or to another backend.
        if let Ok(Some(text)) = read_if_there(&tool.dir.join(rescue::ERRORED))
            && let Some(rescued) = State::read(text.into()).await
        {
            Checkpoint::of(location, &rescued, unfinished).keep(context);
        }
        return Err(unstored);
    }

    Checkpoint::of(location, before, None).outdated().keep(context);
    if context.stop.reason().is_some() {
        return Err(DriverError::Stopped);
    }
    let state = State::pull(context, tool).await;
    if let Ok(state) = &state {
        Checkpoint::of(location, state, None).keep(context);
    }
    if !ended.status.success() {
        // The state is whole, so another plan and apply make nothing twice.
        return Err(DriverError::Failed(Failure {
            fatal: false,
            ..ended.report.failure("apply", ended.status)
        }));
    }
    Ok(done(state?.into_outputs(), &ended.report.summary))
}

/// Hands an apply whose final state is not in its backend to a person.
async fn check_stored(
    context: &Context,
    tool: &Tool,
    Ended { status, report }: &Ended,
    request: WriteStateRequest,
) -> Result<(), DriverError> {
    let own_backend = request.rescued;
    let cause = match rescue::after_apply(context, tool, request).await {
        Ok(Some(_)) if !own_backend => return Ok(()),
        Ok(Some(version)) => format!(
            "its backend did not take the final state, which is kept as side version {version}. \
             Move it there with `windlass state pull` and `tofu state push`, then give \
             `windlass state choose --main`"
        ),
        Err(error) => format!("its final state could not be rescued: {error}"),
        Ok(None) if report.complains_of(&UNSAVED) => report.failure("apply", *status).message,
        // Any other code is a crash.
        Ok(None) if !report.began || matches!(status.code(), Some(0 | 1)) => return Ok(()),
        Ok(None) => format!(
            "the apply {} before it stored its final state, which may lack things that it made",
            process::describe(*status)
        ),
    };
    Err(DriverError::unknown(cause))
}

fn done(outputs: JsonMap, summary: &str) -> Applied {
    let seen = Observation { detail: summary.to_owned(), ..Observation::default() };
    Applied::Observed(outputs, seen)
}

fn observed(plan: Option<TerraformReport>) -> Applied {
    let Some(report) = plan else {
        return done(JsonMap::new(), NO_CHANGES);
    };
    let changes = report.changes.iter();
    let mut differences: Vec<_> = changes.map(|(at, action)| format!("{at}: {action}")).collect();
    if differences.is_empty() {
        differences.push(report.summary.clone());
    }
    let seen = Observation { detail: report.summary, differences, ..Observation::default() };
    Applied::Observed(JsonMap::new(), seen)
}

fn fingerprint(bytes: &[u8]) -> String {
    hex(digest(&SHA256, bytes).as_ref())
}
