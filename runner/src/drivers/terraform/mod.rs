//! `kind: Terraform`.

mod backend;
mod memory;
mod module;
mod plan;
mod providers;
mod rescue;
mod state;
mod story;
mod tool;

use ring::digest::{SHA256, digest};
use windlass_proto::v1::{Observation, Verb, WriteStateRequest};
use windlass_spec::{JsonMap, PlanApproval, TerraformSpec};

use self::{
    memory::{Location, Memory},
    providers::read_if_there,
    state::{Kept, State},
    story::Story,
    tool::{Ended, PROGRAMS, Tool, arguments},
};
pub use self::{
    providers::ProviderCache,
    rescue::{rescue_states, wind_down_applies},
};
use super::Driver;
use crate::{
    archive::hex,
    attempt::{Applied, Context, Failure, Halt},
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

    async fn apply(&self, context: &mut Context) -> Result<Applied, Halt> {
        perform(context).await
    }

    async fn tend(&self, context: &mut Context) -> Result<Applied, Halt> {
        match context.assignment.verb() {
            Verb::Observe | Verb::Destroy => perform(context).await,
            _ => Err(Halt::fatal("a module can be neither started nor stopped")),
        }
    }
}

async fn perform(context: &mut Context) -> Result<Applied, Halt> {
    let spec: TerraformSpec = context.spec()?;
    let memory = Memory::recall(context)?;
    let observing = context.assignment.verb() == Verb::Observe;
    if let Some(memory) = memory.as_ref().filter(|_| !observing) {
        memory.check_finished(context)?;
    }
    let kept = Kept::open(context).await?;
    let destroying = context.assignment.verb() == Verb::Destroy;
    if destroying && memory.is_none() && !may_hold_resources(context, kept.as_ref()).await? {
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
    let leaving =
        location != Location::Scheduler && memory.as_ref().is_none_or(Memory::is_in_scheduler);
    let mut left = None;
    if let Some(kept) = kept.filter(|_| leaving) {
        left = State::read(kept.fetch(context, &tool.workspace).await?).await;
        if memory.is_none() {
            memory::check_adopted(context, found, left.as_ref())?;
        }
    }
    if let Some(memory) = &memory {
        memory.check_state(context, found, left.as_ref())?;
    }
    if observing {
        return Ok(observed(plan::make(context, &spec, &tool).await?));
    }

    // What the state holds is the task's from here on, even if no plan is ever applied.
    if memory.is_some() || !state.is_empty() {
        let unfinished = memory.as_ref().and_then(Memory::unfinished);
        Memory::of(&location, &state, unfinished).keep(context);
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
    let Some(story) = plan::make(context, &spec, &tool).await? else {
        Memory::of(&location, &state, None).keep(context);
        return Ok(done(state.into_outputs(), NO_CHANGES));
    };
    check_destruction(context, &story)?;
    if let Some(basis) = basis {
        let message = format!("{}{}", stale.unwrap_or_default(), story.summary);
        return plan::propose(context, &tool, &basis, message).await;
    }
    plan::show(context, &tool).await?;
    apply(context, &spec, &tool, found).await
}

async fn may_hold_resources(context: &mut Context, kept: Option<&Kept>) -> Result<bool, Halt> {
    let Some(kept) = kept else {
        return Ok(false);
    };
    let workspace = context.workspace().await?;
    let state = State::read(kept.fetch(context, &workspace).await?).await;
    Ok(state.is_none_or(|state| !state.is_empty()))
}

fn check_destruction(context: &Context, story: &Story) -> Result<(), Halt> {
    let doomed = story.doomed();
    if !context.assignment.prevent_destroy || doomed.is_empty() {
        return Ok(());
    }
    Err(Halt::fatal(format!(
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
) -> Result<Applied, Halt> {
    let variables = plan::variables_again(context, spec, tool).await?;
    let request =
        WriteStateRequest { rescued: *location != Location::Scheduler, ..rescue::request(context) };
    rescue::prepare(context, tool, &request)?;
    let mut words = arguments(&["apply", "-input=false", "-json"]);
    words.extend(variables);
    words.push(plan::file(tool).into());
    let unfinished = Some(context.assignment.run);
    let intent = Memory::of(location, before, unfinished).outdated().encode();
    let applying = async {
        context.checkpoint(intent).await?;
        context.progress("applying");
        tool.run_to(context, words, None).await
    };
    let ended = match applying.await {
        Ok(ended) => ended,
        Err(halt @ Halt::Interrupted { .. }) => return Err(halt),
        Err(unstarted) => {
            Memory::of(location, before, None).keep(context);
            return Err(unstarted);
        }
    };
    if let Err(unstored) = check_stored(context, tool, &ended, request).await {
        // This is the state that a person is to move, here or to another backend.
        if let Ok(Some(text)) = read_if_there(&tool.dir.join(rescue::ERRORED))
            && let Some(rescued) = State::read(text.into()).await
        {
            Memory::of(location, &rescued, unfinished).keep(context);
        }
        return Err(unstored);
    }

    Memory::of(location, before, None).outdated().keep(context);
    if context.stop.reason().is_some() {
        return Err(Halt::Stopped);
    }
    let state = State::pull(context, tool).await;
    if let Ok(state) = &state {
        Memory::of(location, state, None).keep(context);
    }
    if !ended.status.success() {
        // The state is whole, so another plan and apply make nothing twice.
        return Err(Halt::Failed(Failure {
            fatal: false,
            ..ended.story.failure("apply", ended.status)
        }));
    }
    Ok(done(state?.into_outputs(), &ended.story.summary))
}

/// Hands an apply whose final state is not in its backend to a person.
async fn check_stored(
    context: &Context,
    tool: &Tool,
    Ended { status, story }: &Ended,
    request: WriteStateRequest,
) -> Result<(), Halt> {
    let own_backend = request.rescued;
    let cause = match rescue::after_apply(context, tool, request).await {
        Ok(Some(_)) if !own_backend => return Ok(()),
        Ok(Some(version)) => format!(
            "its backend did not take the final state, which is kept as side version {version}. \
             Move it there with `windlass state pull` and `tofu state push`, then give \
             `windlass state choose --main`"
        ),
        Err(error) => format!("its final state could not be rescued: {error}"),
        Ok(None) if story.complains_of(&UNSAVED) => story.failure("apply", *status).message,
        // Any other code is a crash.
        Ok(None) if !story.began || matches!(status.code(), Some(0 | 1)) => return Ok(()),
        Ok(None) => format!(
            "the apply {} before it stored its final state, which may lack things that it made",
            process::describe(*status)
        ),
    };
    Err(Halt::unknown(cause))
}

fn done(outputs: JsonMap, summary: &str) -> Applied {
    let seen = Observation { detail: summary.to_owned(), ..Observation::default() };
    Applied::Observed(outputs, seen)
}

fn observed(plan: Option<Story>) -> Applied {
    let Some(story) = plan else {
        return done(JsonMap::new(), NO_CHANGES);
    };
    let changes = story.changes.iter();
    let mut differences: Vec<_> = changes.map(|(at, action)| format!("{at}: {action}")).collect();
    if differences.is_empty() {
        differences.push(story.summary.clone());
    }
    let seen = Observation { detail: story.summary, differences, ..Observation::default() };
    Applied::Observed(JsonMap::new(), seen)
}

fn fingerprint(bytes: &[u8]) -> String {
    hex(digest(&SHA256, bytes).as_ref())
}
