//! `kind: Terraform`.

mod apply;
mod approval;
mod attributes;
mod backend;
mod changes;
mod checkpoint;
mod declarations;
mod environment;
mod home;
mod init;
mod kept;
mod module;
mod plan;
mod plan_text;
mod planned_files;
mod preview;
mod program;
mod providers;
mod report;
mod rescue;
mod secret_attributes;
mod secret_variables;
mod source_ignore;
mod stable_path;
mod state;
mod tail;
mod tool;
mod webhooks;
mod workspace_name;

use std::path::Path;

use ring::digest::{SHA256, digest};
use windlass_proto::v1::{ObjectIdentity, Observation, Verb};
use windlass_spec::{JsonMap, TerraformSpec};

use self::{
    apply::{Subject, apply},
    approval::{Approved, Policy},
    changes::Changes,
    checkpoint::{Checkpoint, Location},
    kept::Kept,
    planned_files::Start,
    program::{PROGRAMS, Product, Writer},
    state::State,
    tool::{Tool, unusable},
};
pub use self::{
    providers::ProviderCache,
    rescue::{rescue_states, wind_down_applies},
};
use crate::{
    archive::hex,
    attempt::{Applied, Context, Driver, DriverError, Forecast},
};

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

    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(context).await
    }
}

/// Sets the module up, checks that it has the right state, and does what the verb asks.
async fn perform(context: &mut Context) -> Result<Applied, DriverError> {
    let spec: TerraformSpec = context.spec()?;
    let mut checkpoint = context.restore::<Checkpoint>()?;
    if let Some(checkpoint) = checkpoint.as_ref().filter(|_| !context.only_looks()) {
        checkpoint.check_finished(context)?;
    }
    let kept = Kept::open(context, &spec).await?;
    let destroying = context.intent() == Verb::Destroy;
    if destroying && checkpoint.is_none() && !may_hold_resources(context, kept.as_ref()).await? {
        // So even a module that cannot be read is no obstacle.
        return Ok(nothing_to_destroy(context));
    }
    let workspace = context.workspace().await?;
    let dir = module::find(context, &spec, &workspace).await?;
    let mut writer = Writer::default();
    if spec.binary.is_none() {
        let applied = checkpoint.as_ref().filter(|it| !it.only_read);
        writer = find_writer(context, applied, kept.as_ref(), &dir).await?;
    }
    let mut tool = Tool::new(context, &spec, (workspace, dir), &writer).await?;
    if let Some(checkpoint) = &checkpoint {
        tool.secret_attributes = checkpoint.secret_attributes.clone();
    }
    let approved = Approved::fetch(context, &tool).await?;
    let (location, _served) = init::initialize(context, &spec, &mut tool, kept.as_ref()).await?;
    let state = State::pull(context, &tool).await?;
    let found = (&location, &state);
    let starts_afresh = checkpoint.take_if(|it| it.is_of_unused_backend(found)).is_some();
    if destroying && starts_afresh && location != Location::Scheduler {
        return Ok(nothing_to_destroy(context));
    }
    tool.earlier_origins = Checkpoint::origins_with(checkpoint.as_ref(), &state);
    let only_read = checkpoint.as_ref().is_none_or(|it| it.only_read);
    if spec.binary.is_none() && writer.product.is_none() && !location.is_hosted() {
        check_writer(&tool, &state)?;
    }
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
    let policy = Policy::of(context, &spec, only_read && state.is_empty());
    if context.is_preview() {
        return preview::make(context, (&spec, policy), &mut tool, (&location, state))
            .await
            .map(Applied::Previewed);
    }
    if context.only_looks() {
        let identity = state.identity(location.place(), &tool.earlier_origins);
        let plan = plan::make(context, &spec, &mut tool, &location).await?;
        return Ok(observed(identity, plan.changes));
    }

    // What the state holds is the task's from here on, even if no plan is ever applied.
    if checkpoint.is_some() || starts_afresh || !state.is_empty() {
        let unfinished = checkpoint.as_ref().and_then(Checkpoint::unfinished);
        let mut seen = Checkpoint::of(&tool, &location, &state, unfinished);
        seen.only_read = only_read;
        seen.keep(context);
    }
    if destroying {
        // The scheduler refuses the checkpoint if another task has this state.
        context.checkpoints.stored(&context.stop).await?;
    }
    converge(context, (&spec, policy), &mut tool, (&location, state), approved).await
}

/// Applies the approved plan if it still holds. Otherwise plans, and applies or asks.
async fn converge(
    context: &mut Context,
    (spec, policy): (&TerraformSpec, Policy),
    tool: &mut Tool,
    (location, state): (&Location, State),
    approved: Option<Approved>,
) -> Result<Applied, DriverError> {
    let basis = approval::basis(context, spec, tool, &state);
    let current = approved.as_ref().filter(|it| it.basis == basis);
    if let Some(approved) = current.filter(|it| it.details.unsaved.is_none()) {
        approved.restore(tool).await?;
        tool.secret_attributes = approved.details.secret_attributes.clone();
        context.assignment.sensitive_outputs.extend_from_slice(&approved.details.sensitive_outputs);
        let (state, summary) = apply(context, tool, (location, &state), Subject::Saved).await?;
        return Ok(finished(context, state, &approved.details.outputs, &summary));
    }

    let marker = tool.workspace.aside("planning");
    let start = Start::now(tool.workspace.reach(), &marker).map_err(unusable(&marker))?;
    let mut plan = plan::make(context, spec, tool, location).await?;
    webhooks::ask(context, spec, tool, &plan).await?;
    let mut shown = String::new();
    if let Some(changes) = &plan.changes {
        policy.check(changes)?;
        shown = plan.show(context, tool).await?;
    }
    if let Some(changes) = plan.changes.as_mut().filter(|_| context.external.is_some()) {
        changes.describe(&context.log.masks.apply(&shown));
    }
    let Some(changes) = &plan.changes else {
        Checkpoint::of(tool, location, &state, None).keep(context);
        return Ok(finished(context, state, &plan.outputs, NO_CHANGES));
    };
    let agreed = current.and_then(|it| it.details.unsaved.as_ref());
    let is_agreed = |changes: &Changes| agreed.is_some_and(|it| *it == changes.digest());
    let mut stale = "";
    if approved.is_some() && !is_agreed(changes) {
        stale = "The approved plan was stale, and this is a new one. ";
        context.log.line(stale).await;
    }
    if let Some(question) = policy.question(changes).filter(|_| !is_agreed(changes)) {
        let advice = policy.misses_state(changes).then(|| module::state_advice(context));
        let message = format!("{stale}{question}{}", advice.unwrap_or_default());
        return approval::propose(
            context,
            (tool, location),
            (&plan, &shown, start),
            &basis,
            message,
        )
        .await;
    }
    let allows = |changes: &Changes| {
        policy.check(changes).is_ok() && (policy.question(changes).is_none() || is_agreed(changes))
    };
    let subject = match &plan.unsaved {
        Some(flags) => Subject::Replanned { flags, allows: &allows },
        None => Subject::Saved,
    };
    let (state, summary) = apply(context, tool, (location, &state), subject).await?;
    Ok(finished(context, state, &plan.outputs, &summary))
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

/// What can be told, before `init`, of the program that the state belongs to.
async fn find_writer(
    context: &mut Context,
    checkpoint: Option<&Checkpoint>,
    kept: Option<&Kept>,
    module: &Path,
) -> Result<Writer, DriverError> {
    let mut writer = Writer::default();
    if let Some(kept) = kept.filter(|_| checkpoint.is_none_or(Checkpoint::is_in_scheduler)) {
        let workspace = context.workspace().await?;
        writer = State::writer_of(kept.fetch(context, &workspace).await?).await;
    }
    // A state that has been pushed since says more than the checkpoint.
    let known = checkpoint.and_then(|it| it.program);
    if known.is_some() && writer.product.is_none_or(|it| Some(it) == known) {
        return Ok(Writer { product: known, ..Writer::default() });
    }
    // The other program would not keep to the lock file's checksums.
    writer.preferred = Product::of_lock_file(module).filter(|_| checkpoint.is_none());
    Ok(writer)
}

/// The state in a module's own backend can be read only after a program has been chosen.
fn check_writer(tool: &Tool, state: &State) -> Result<(), DriverError> {
    match (state.writer().product, tool.release.product) {
        (Some(writer), Some(chosen)) if writer != chosen => Err(DriverError::fatal(format!(
            "the state in the module's backend was written by {writer}. Set `binary: {}` to keep \
             it so, or `binary: {}` to hand it to {chosen}",
            writer.program(),
            chosen.program()
        ))),
        _ => Ok(()),
    }
}

fn nothing_to_destroy(context: &Context) -> Applied {
    match context.is_preview() {
        true => Applied::Previewed(Forecast::default()),
        false => done(JsonMap::new(), "Nothing was applied"),
    }
}

fn finished(context: &Context, state: State, declared: &[String], summary: &str) -> Applied {
    let is_gone = context.assignment.verb() == Verb::Destroy;
    done(state.into_outputs(if is_gone { &[] } else { declared }), summary)
}

fn done(outputs: JsonMap, summary: &str) -> Applied {
    let seen = Observation { detail: summary.to_owned(), ..Observation::default() };
    Applied::Observed(outputs, seen)
}

fn observed(identity: ObjectIdentity, changes: Option<Changes>) -> Applied {
    let seen = Observation {
        detail: changes.as_ref().map_or(NO_CHANGES, Changes::headline).to_owned(),
        differences: changes.map(|it| it.differences()).unwrap_or_default(),
        identity: Some(identity),
        ..Observation::default()
    };
    Applied::Observed(JsonMap::new(), seen)
}

fn fingerprint(bytes: &[u8]) -> String {
    hex(digest(&SHA256, bytes).as_ref())
}
