//! Getting a job: the one that an earlier attempt launched, or else a new one.

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use windlass_spec::JsonMap;

use super::{
    Attempt,
    error::ApiError,
    job::JobRef,
    pace::{Pace, retry_briefly, retry_through_outage},
    record::{Launch, MARKER, Record},
    template,
};
use crate::{attempt::DriverError, drivers::playbook::facts};

/// A request whose reply was lost may still be on its way into AWX's database.
const SEARCHES: u32 = 6;
/// Tries of a launch that AWX is known not to have carried out.
const LAUNCH_TRIES: u32 = 5;

#[derive(Deserialize)]
struct Launched {
    #[serde(flatten)]
    job: JobRef,
    #[serde(default)]
    ignored_fields: JsonMap,
}

impl Attempt<'_> {
    /// The job of the stored launch. `None` means that a new one may be launched.
    pub(super) async fn resume(&mut self) -> Result<Option<JobRef>, DriverError> {
        let Some(launch) = self.launch.clone() else {
            return Ok(None);
        };
        let assignment = &self.context.assignment;
        let (run, attempt) = (assignment.run, assignment.attempt);
        let located = self.context.stop.unless_requested(self.locate(&launch));
        let Some(job) = located.await?? else {
            self.launch = None;
            return Ok(None);
        };
        let is_retry = !self.is_abandoned(&launch) && launch.attempt != attempt;
        if is_retry && !self.succeeds(job).await? {
            self.launch = None;
            return Ok(None);
        }
        let named = self.named(launch, job);
        let launch = self.context.stop.unless_requested(named).await??;
        self.store(Some(Launch { run, attempt, ..launch })).await?;
        Ok(Some(job))
    }

    /// The job, or why it is not known.
    async fn look_for(&self, launch: &Launch) -> Result<Result<JobRef, String>, DriverError> {
        if launch.host != self.api.host() {
            let why = format!("it was sent to {}, and `host` has changed", launch.host);
            return Ok(Err(why));
        }
        let api = &self.api;
        let found = async {
            if let Some(job) = launch.job {
                return retry_through_outage(|| job.read(api)).await.map(|_| Some(job));
            }
            let mut pace = Pace::new();
            for _ in (0..SEARCHES).filter(|_| launch.marker.is_some()) {
                if let Some(job) = retry_through_outage(|| launch.search(api)).await? {
                    return Ok(Some(job));
                }
                pace.pause(None).await;
            }
            Ok(None)
        };
        match found.await {
            Ok(Some(job)) => Ok(Ok(job)),
            Ok(None) if launch.marker.is_some() => {
                Ok(Err("its reply was lost, and no job of the template has its marker".into()))
            }
            Ok(None) => Ok(Err(
                "its reply was lost, and the template takes no variables to know its job by".into(),
            )),
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => {
                Ok(Err(error.to_string()))
            }
            Err(error) => Err(self.in_doubt(&error)),
        }
    }

    /// The job of `launch`. That there is none is believed only after `retry --abandon`.
    pub(super) async fn locate(&self, launch: &Launch) -> Result<Option<JobRef>, DriverError> {
        match self.look_for(launch).await? {
            Ok(job) => Ok(Some(job)),
            Err(_) if self.is_abandoned(launch) => Ok(None),
            Err(why) => Err(self.in_doubt(&why)),
        }
    }

    /// `launch` with its job. If the reply that lists the dropped fields was lost, the job shows them.
    pub(super) async fn named(
        &self,
        mut launch: Launch,
        job: JobRef,
    ) -> Result<Launch, DriverError> {
        if launch.job.replace(job).is_none() && !launch.overrides.is_empty() {
            let path = job.path();
            let has = retry_through_outage(|| self.api.get::<Value>(&path, &[])).await;
            let has = has.map_err(|error| self.in_doubt(&error))?;
            // AWX trims the text that it is given.
            let dropped = launch.overrides.iter().filter(|(name, sent)| match sent.as_str() {
                Some(text) => has[name].as_str().map(str::trim) != Some(text.trim()),
                None => has[name] != **sent,
            });
            launch.ignored = dropped.map(|(name, _)| name.clone()).collect();
        }
        Ok(launch)
    }

    /// Only `retry --abandon` carries a checkpoint into another run.
    fn is_abandoned(&self, launch: &Launch) -> bool {
        launch.run != self.context.assignment.run
    }

    /// Waits for the end of a job that a failed attempt launched.
    async fn succeeds(&self, job: JobRef) -> Result<bool, DriverError> {
        let title = self.title(job);
        self.context.progress(&format!("waiting for {title} to end"));
        let ended = self.context.stop.unless_requested(self.end_of(job)).await?;
        Ok(ended.map_err(|error| self.in_doubt(&error))?.succeeded())
    }

    pub(super) async fn start(&mut self) -> Result<JobRef, DriverError> {
        let (stop, assignment) = (self.context.stop.clone(), &self.context.assignment);
        let (run, attempt) = (assignment.run, assignment.attempt);
        let marker = format!("{}-{run}-{attempt}", assignment.idempotency_key);
        let mut facts = facts(&self.spec.facts, &self.spec.launch.extra_vars, assignment)?;
        facts[MARKER] = marker.as_str().into();
        let prefix = retry_briefly(|| self.api.discover());
        self.api.prefix = stop.unless_requested(prefix).await??;
        let request = retry_briefly(|| template::prepare(&self.api, self.spec, &facts));
        let request = stop.unless_requested(request).await??;
        let mut launch = Launch {
            run,
            attempt,
            host: self.api.host().into(),
            prefix: self.api.prefix.clone(),
            template: request.template,
            after: request.newest_job,
            marker: request.has_facts.then_some(marker),
            job: None,
            overrides: request.overrides,
            ignored: Vec::new(),
        };

        let (mut pace, mut tries) = (Pace::new(), 1);
        let launched = loop {
            match self.send(&launch, &request.body).await? {
                Err(error) if error.did_nothing() => {
                    self.store(None).await?;
                    if !error.is_transient() || tries == LAUNCH_TRIES {
                        return Err(error.into());
                    }
                    stop.unless_requested(pace.pause(Some(&error))).await?;
                    tries += 1;
                }
                answer => break answer,
            }
        };
        let job = match launched {
            Ok(launched) => {
                launch.ignored = launched.ignored_fields.keys().cloned().collect();
                launched.job
            }
            Err(error) => {
                let line = format!("{error}; looking for the job");
                self.context.log.line(&line).await;
                let found = stop.unless_requested(self.look_for(&launch)).await??;
                let job = found.map_err(|why| self.in_doubt(&why))?;
                launch = stop.unless_requested(self.named(launch, job)).await??;
                job
            }
        };
        launch.job = Some(job);
        self.store(Some(launch)).await?;
        Ok(job)
    }

    /// Stores the intent, and then sends the request. A stop waits for the reply, which names the
    /// job that is to be cancelled or handed on.
    async fn send(
        &mut self,
        intent: &Launch,
        body: &Value,
    ) -> Result<Result<Launched, ApiError>, DriverError> {
        if let Err(error) = self.store(Some(intent.clone())).await {
            self.store(None).await?;
            return Err(error);
        }
        let path = format!("{}/launch", intent.template.path());
        tokio::select! {
            answer = self.api.post(&path, body) => Ok(answer),
            () = self.context.stop.overdue(self.time_limit()) => Err(DriverError::Stopped),
        }
    }

    /// The checkpoint is sent even if a stop has been requested, but is then not waited for.
    async fn store(&mut self, launch: Option<Launch>) -> Result<(), DriverError> {
        self.launch = launch;
        self.context.checkpoint(&Record { launch: self.launch.clone() }).await
    }
}
