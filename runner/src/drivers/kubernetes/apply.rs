//! `kind: Apply` and `kind: Toggle`.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;
use windlass_proto::v1::{Observation, Verb};
use windlass_spec::{ApplySpec, DeclaredObjects, Engine, JsonMap, ObjectCondition, ToggleSpec};

use super::{
    drift,
    error::ApiError,
    job_expiry,
    marks::Marks,
    object::{Object, ObjectRef, Rank},
    readiness::{self, Readiness, Rules},
    removal::DeleteScope,
    session::{ClusterSession, EarlyEnd, Report, has_nothing_to_destroy},
    templates,
};
use crate::attempt::{Applied, Context, Driver, DriverError};

/// How long a new custom resource is given to get a status. Some kinds that could have one never do.
const FIRST_REPORT: Duration = Duration::from_secs(10);

pub struct Apply;
pub struct Toggle;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    Present,
    Patched,
    Absent,
}

#[tonic::async_trait]
impl Driver for Apply {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let ApplySpec { patch, objects } = context.spec()?;
        perform(context, &objects, Ok(if patch { Aim::Patched } else { Aim::Present })).await
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.apply(context).await
    }

    async fn prune(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.apply(context).await
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.apply(context).await
    }
}

#[tonic::async_trait]
impl Driver for Toggle {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let ToggleSpec { parameter, objects } = context.spec()?;
        let value = objects.rendering.scope.get("params").and_then(|params| params.get(&parameter));
        let word = value.map(|value| value.as_str().map_or(value.to_string(), String::from));
        let aim = match word.as_deref() {
            Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(Aim::Present),
            Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(Aim::Absent),
            Some(_) => {
                Err(DriverError::fatal(format!("parameter `{parameter}` must be true or false")))
            }
            None => Err(DriverError::fatal(format!(
                "parameter `{parameter}` has no value: give it true or false"
            ))),
        };
        perform(context, &objects, aim).await
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.apply(context).await
    }

    async fn prune(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.apply(context).await
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.apply(context).await
    }
}

/// An `aim` that is in error does not stand in the way of destroying.
async fn perform(
    context: &mut Context,
    spec: &DeclaredObjects,
    aim: Result<Aim, DriverError>,
) -> Result<Applied, DriverError> {
    if has_nothing_to_destroy(context) {
        return Ok(Applied::Done(JsonMap::new()));
    }
    let verb = context.assignment.verb();
    let mut session = ClusterSession::begin(context, &spec.cluster, &spec.rendering).await?;
    let ended = match verb {
        Verb::Prune | Verb::Destroy => session.clear().await,
        Verb::Observe => session.observe(spec, aim?).await,
        _ => session.pursue(spec, aim?).await,
    };
    session.end(ended)
}

impl ClusterSession<'_> {
    async fn objects(
        &mut self,
        spec: &DeclaredObjects,
        aim: Aim,
    ) -> Result<Vec<Object>, DriverError> {
        let DeclaredObjects { resources, rendering, .. } = spec;
        let mut documents =
            templates::render(self.context, &self.api, resources, rendering).await?;
        // In a patch a null deletes its field, and to KUDO it is an empty value.
        if aim != Aim::Patched && rendering.engine != Some(Engine::Go) {
            documents.iter_mut().for_each(|(_, document)| templates::drop_nulls(document));
        }
        let mut objects = templates::locate(&mut self.api, documents).await?;
        objects.iter_mut().for_each(|object| object.label(&rendering.labels));
        Ok(objects)
    }

    async fn observe(&mut self, spec: &DeclaredObjects, aim: Aim) -> Result<Report, EarlyEnd> {
        let mut report = Report::default();
        if aim == Aim::Present {
            let objects = self.objects(spec, aim).await?;
            let deleted = &self.context.assignment.deleted_parts;
            report.seen.differences =
                drift::differences(&mut self.api, &objects, Some(&self.holder), deleted).await?;
        }
        Ok(report)
    }

    async fn pursue(&mut self, spec: &DeclaredObjects, aim: Aim) -> Result<Report, EarlyEnd> {
        let mut objects = self.objects(spec, aim).await?;
        let mut declared: Vec<_> = objects.iter().map(|object| object.id.clone()).collect();
        let mut seen = Observation::default();
        if aim == Aim::Absent {
            let scope = DeleteScope::Resource { adopt: spec.adopt };
            seen = self.remove(std::mem::take(&mut declared), scope).await?;
            let named: Vec<_> = objects.iter().map(|object| object.id.key()).collect();
            self.ledger.kept.retain(|kept| !named.contains(&kept.key()));
        } else {
            let rules = rules(spec, templates::scope(&spec.rendering, &self.api))?;
            let has_custom = declared.iter().any(|id| id.built_in().is_none());
            if self.context.assignment.section == "correct" {
                objects = self.correctable(objects).await?;
            }
            let waits = spec.wait != Some(false);
            if !self.wait.written {
                let postponed: Option<Vec<_>> =
                    waits.then(|| objects.iter().map(job_expiry::postponed).collect());
                self.write(postponed.as_ref().unwrap_or(&objects), aim, spec.adopt).await?;
            }
            if waits {
                self.await_rules(&objects, &rules, has_custom).await?;
                job_expiry::restore(&mut self.api, &objects).await?;
            }
        }
        if spec.prune != Some(false) {
            self.ledger.settle(&declared);
        }
        Ok(Report { seen, ..Report::default() })
    }

    /// If the task `has_custom` resources, its own rules are about those alone.
    async fn await_rules(
        &mut self,
        objects: &[Object],
        rules: &Rules,
        has_custom: bool,
    ) -> Result<(), EarlyEnd> {
        let reporting = self.reporting(objects).await?;
        let timeout = FIRST_REPORT.min(self.context.timeout() / 2);
        self.await_ready(objects, |Object { id, .. }, live| {
            let is_guess = rules.wait_for.is_none() && reporting.contains(&id.key());
            if is_guess && readiness::is_unreported(live, timeout) {
                Readiness::Waiting("its controller has yet to report on it".into())
            } else if has_custom && id.built_in().is_some() {
                readiness::judge(id, live)
            } else {
                rules.judge(id, live)
            }
        })
        .await
    }

    /// The keys of the custom resources that a controller can be expected to report on.
    async fn reporting(&mut self, objects: &[Object]) -> Result<BTreeSet<String>, DriverError> {
        let mut keys = BTreeSet::new();
        for Object { id, .. } in objects.iter().filter(|object| object.id.built_in().is_none()) {
            let served = self.api.discover(id).await.map_err(|error| error.error("look up", id))?;
            keys.extend(served.filter(|it| it.reports).map(|_| id.key()));
        }
        Ok(keys)
    }

    /// A correction repeats no Job, and undoes nothing that another task has done since.
    async fn correctable(&mut self, objects: Vec<Object>) -> Result<Vec<Object>, DriverError> {
        let mut own = Vec::new();
        for object in objects.into_iter().filter(|object| !object.is_one_off()) {
            let id = &object.id;
            let live = self.api.get(id).await.map_err(|error| error.error("read", id))?;
            let is_anothers = self.context.assignment.deleted_parts.contains(&id.key())
                || live.is_some_and(|live| Marks::of(&live).is_superseded(&self.holder));
            own.extend((!is_anothers).then_some(object));
        }
        Ok(own)
    }

    async fn write(&mut self, objects: &[Object], aim: Aim, adopt: bool) -> Result<(), EarlyEnd> {
        for Object { id, .. } in objects {
            if !self.is_served(id).await? && !objects.iter().any(|it| it.defines(id).is_some()) {
                let (api_version, kind) = (id.api_version.clone(), id.kind.clone());
                return Err(ApiError::NotServed { api_version, kind }.error("apply", id).into());
            }
        }
        if aim == Aim::Present {
            self.unwritten = self.ledger.intend(objects.iter().map(|object| &object.id));
        }
        self.save().await?;
        for wave in objects.chunk_by(|a, b| a.id.rank() == b.id.rank()) {
            for object in wave {
                while !self.is_served(&object.id).await? {
                    self.pause(&format!("the cluster to serve the kind of {}", object.id)).await?;
                }
                match aim {
                    Aim::Patched => self.merge(object).await?,
                    _ => self.put(object, adopt).await?,
                }
            }
            if wave.iter().all(|object| object.id.rank() == Rank::Foundation) {
                self.await_ready(wave, |object, live| readiness::judge(&object.id, live)).await?;
            }
        }
        self.wait.written = true;
        Ok(())
    }

    async fn is_served(&mut self, id: &ObjectRef) -> Result<bool, DriverError> {
        Ok(self.api.discover(id).await.map_err(|error| error.error("look up", id))?.is_some())
    }

    /// Waits until all of `objects` are ready at once. A failure of any ends the wait.
    pub async fn await_ready(
        &mut self,
        objects: &[Object],
        judge: impl Fn(&Object, &Value) -> Readiness,
    ) -> Result<(), EarlyEnd> {
        loop {
            let mut unready = Vec::new();
            for object @ Object { id, .. } in objects {
                if self.wait.finished.contains(&id.key()) {
                    continue;
                }
                let Some(live) = self.api.get(id).await.map_err(|error| error.error("read", id))?
                else {
                    self.wait.written = false;
                    return Err(match object.is_one_off() {
                        true => DriverError::fatal(format!(
                            "{id} was deleted before its result was seen"
                        )),
                        false => DriverError::transient(format!(
                            "{id} was deleted while it was waited for"
                        )),
                    }
                    .into());
                };
                match judge(object, &live) {
                    Readiness::Ready => {
                        self.wait.finished.extend(object.is_one_off().then(|| id.key()))
                    }
                    Readiness::Waiting(why) => unready.push(format!("{id}: {why}")),
                    Readiness::Failed(why) => {
                        return Err(DriverError::fatal(format!("{id} has failed: {why}")).into());
                    }
                }
            }
            match &unready[..] {
                [] => return Ok(()),
                [only] => self.pause(only).await?,
                [first, rest @ ..] => {
                    self.pause(&format!("{first}; and for {} more", rest.len())).await?
                }
            }
        }
    }
}

fn rules(spec: &DeclaredObjects, scope: Value) -> Result<Rules, DriverError> {
    let compile = |field: &str, source: &Option<String>| {
        let compiled = source.as_ref().map(|it| Ok((ObjectCondition::compile(it)?, it.clone())));
        compiled
            .transpose()
            .map_err(|error: String| DriverError::fatal(format!("`{field}`: {error}")))
    };
    Ok(Rules {
        wait_for: compile("waitFor", &spec.wait_for)?,
        fail_when: compile("failWhen", &spec.fail_when)?,
        scope,
    })
}
