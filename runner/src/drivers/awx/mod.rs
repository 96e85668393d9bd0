//! `kind: AWX`. The job outlives any one attempt, and is launched once.

mod api;
mod error;
mod events;
mod follow;
mod job;
mod launching;
mod nodes;
mod pace;
mod record;
mod stopping;
mod template;

use std::fmt::Display;

use windlass_spec::{AwxServer, AwxSpec, JsonMap};

use self::{
    api::Api,
    error::ApiError,
    follow::Tree,
    job::{Job, JobRef},
    pace::{Pace, retry_through_outage},
    record::Launch,
};
use super::playbook;
use crate::attempt::{Applied, Context, Driver, DriverError, Masks, StopReason};

pub struct Awx;

#[tonic::async_trait]
impl Driver for Awx {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let spec: AwxSpec = playbook::spec(context)?;
        let launch = record::decode(&context.assignment.checkpoint)?;
        let mut api = Api::new(context.services.clone(), &spec).map_err(|error| match launch {
            Some(_) => DriverError::unknown(format!("cannot look for the AWX job: {error}")),
            None => error.into(),
        })?;
        if let Some(launch) = &launch {
            api.prefix.clone_from(&launch.prefix);
        }
        context.assignment.masked.retain(|value| is_secret(value, &spec.server));
        context.log.masks = Masks::of(&context.assignment);
        if context.assignment.cancelled {
            context.stop.request(StopReason::Cancelled);
        }
        let mut attempt = Attempt { context, spec: &spec, api, launch, tree: None };
        match attempt.run_job().await {
            Err(DriverError::Stopped) => attempt.wind_down().await.map(Applied::Done),
            ended => ended.map(Applied::Done),
        }
    }
}

/// Some keys of the Secret are none: the job's URL is made of them.
fn is_secret(value: &String, server: &AwxServer) -> bool {
    [&server.token, &server.password].contains(&value)
        || ![&server.host, &server.api_prefix, &server.username].contains(&value)
}

struct Attempt<'a> {
    context: &'a mut Context,
    spec: &'a AwxSpec,
    api: Api,
    /// The launch whose job may be running.
    launch: Option<Launch>,
    /// What has been read of the job. It outlasts a stop, so that nothing is logged twice.
    tree: Option<Tree>,
}

impl Attempt<'_> {
    async fn run_job(&mut self) -> Result<JsonMap, DriverError> {
        let (job, verb) = match self.resume().await? {
            Some(job) => (job, "following"),
            None => (self.start().await?, "launched"),
        };
        let (title, stop) = (self.title(job), self.context.stop.clone());
        self.context.log.line(&format!("{verb} {title}")).await;
        if let Some(launch) = self.launch.as_ref().filter(|it| !it.ignored.is_empty()) {
            let cancel = retry_through_outage(|| job.cancel(&self.api));
            let fields = launch.ignored.join(", ");
            stop.unless_requested(cancel).await?.map_err(|error| {
                self.in_doubt(&format!("it ignored {fields}, and cannot be canceled: {error}"))
            })?;
            return Err(DriverError::fatal(format!(
                "{title} was started without {fields}, and so has been canceled; \
                 check what it did, and the template's prompts"
            )));
        }
        stop.unless_requested(self.follow(job)).await?
    }

    /// Follows the job to its end, and gives its outputs.
    async fn follow(&mut self, job: JobRef) -> Result<JsonMap, DriverError> {
        let (title, mut pace) = (self.title(job), Pace::new());
        let tree = self.tree.get_or_insert_with(|| Tree::new(job));
        loop {
            let error = match tree.poll(&self.api, self.context).await {
                Ok(true) => break,
                Ok(false) => None,
                Err(error) if error.may_pass() => Some(error),
                Err(error) => return Err(self.in_doubt(&error)),
            };
            let status = error.as_ref().map_or(tree.progress(), ToString::to_string);
            self.context.progress(&format!("{title}: {status}"));
            pace.pause(error.as_ref()).await;
        }
        self.context.log.trim_tail(playbook::is_recap);
        let mut outputs = tree.outcome(&title)?;
        outputs.insert("awx_job_id".into(), job.id.into());
        outputs.insert("awx_job_url".into(), self.api.page_of(job).into());
        Ok(outputs)
    }

    async fn end_of(&self, job: JobRef) -> Result<Job, ApiError> {
        let mut pace = Pace::new();
        loop {
            let state = retry_through_outage(|| job.read(&self.api)).await?;
            if state.has_ended() {
                return Ok(state);
            }
            pace.pause(None).await;
        }
    }

    fn title(&self, job: JobRef) -> String {
        format!("AWX {job} ({})", self.api.page_of(job))
    }

    /// Ends the attempt in such a way that nothing is launched beside a job that may be running.
    fn in_doubt(&self, why: &dyn Display) -> DriverError {
        let launch = self.launch.as_ref();
        let here = launch.filter(|launch| launch.host == self.api.host());
        let subject = match here.and_then(|launch| launch.job) {
            Some(job) => self.title(job),
            None => format!("the launch of the AWX template `{}`", self.spec.template),
        };
        DriverError::unknown(format!("cannot tell what became of {subject}: {why}"))
    }
}
