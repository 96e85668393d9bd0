//! `kind: Apply` and `kind: Toggle`.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde_json::Value;
use windlass_proto::v1::{Observation, Verb};
use windlass_spec::{ApplySpec, DeclaredObjects, Engine, ObjectCondition, ToggleSpec};

use super::{
    drift,
    error::ApiError,
    job_expiry,
    marks::Marks,
    object::{Object, ObjectRef, Rank},
    preview,
    readiness::{self, Readiness, Rules},
    removal::{self, DeleteScope},
    retention::Occasion,
    session::{ClusterSession, Report, has_nothing_to_destroy, nothing_destroyed, previewed},
    templates,
    waiter::EarlyEnd,
    writing,
};
use crate::attempt::{Applied, Context, Driver, DriverError, ObjectChange};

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

    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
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

    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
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
        return Ok(nothing_destroyed(context));
    }
    let verb = context.assignment.verb();
    let mut session = ClusterSession::begin(context, &spec.cluster, &spec.rendering).await?;
    let ended = match verb {
        Verb::Preview => return dry_run(&mut session, spec, aim?).await.map(previewed),
        Verb::PreviewDestroy => {
            let all = [&session.ledger.kept[..], &session.ledger.surplus].concat();
            return preview::remove(&mut session, &all, (DeleteScope::Task, Occasion::Deletion))
                .await
                .map(previewed);
        }
        Verb::Prune | Verb::Destroy => removal::clear(&mut session).await,
        Verb::Observe => observe(&mut session, spec, aim?).await,
        _ => pursue(&mut session, spec, aim?).await,
    };
    session.end(ended)
}

async fn objects(
    session: &mut ClusterSession<'_>,
    spec: &DeclaredObjects,
    aim: Aim,
) -> Result<Vec<Object>, DriverError> {
    let DeclaredObjects { resources, rendering, .. } = spec;
    let mut documents = Vec::new();
    if !resources.is_empty() {
        documents = templates::render(session.context, &session.api, resources, rendering).await?;
    }
    documents.extend(spec.objects.iter().map(|object| ("`objects`".into(), object.clone())));
    // In a patch a null deletes its field, and to KUDO it is an empty value.
    if aim != Aim::Patched && rendering.engine != Some(Engine::Go) {
        documents.iter_mut().for_each(|(_, document)| templates::drop_nulls(document));
    }
    let mut objects = templates::locate(&mut session.api, documents).await?;
    objects.iter_mut().for_each(|object| object.label(&rendering.labels));
    Ok(objects)
}

async fn observe(
    session: &mut ClusterSession<'_>,
    spec: &DeclaredObjects,
    aim: Aim,
) -> Result<Report, EarlyEnd> {
    let mut report = Report::default();
    if aim == Aim::Present {
        let objects = objects(session, spec, aim).await?;
        let deleted = &session.context.assignment.deleted_parts;
        report.seen.differences =
            drift::differences(&mut session.api, &objects, Some(&session.holder), deleted).await?;
    }
    Ok(report)
}

async fn pursue(
    session: &mut ClusterSession<'_>,
    spec: &DeclaredObjects,
    aim: Aim,
) -> Result<Report, EarlyEnd> {
    let mut objects = objects(session, spec, aim).await?;
    let mut declared: Vec<_> = objects.iter().map(|object| object.id.clone()).collect();
    let mut seen = Observation::default();
    if aim == Aim::Absent {
        let scope = DeleteScope::Resource { adopt: spec.adopt };
        seen = removal::remove(session, std::mem::take(&mut declared), scope).await?;
        let named: Vec<_> = objects.iter().map(|object| object.id.key()).collect();
        session.ledger.kept.retain(|kept| !named.contains(&kept.key()));
    } else {
        let rules = rules(spec, templates::scope(&spec.rendering, &session.api))?;
        let has_custom = declared.iter().any(|id| id.built_in().is_none());
        if session.context.assignment.section == "correct" {
            objects = correctable(session, objects).await?;
        }
        let waits = spec.wait != Some(false);
        if !session.waiter.state.written {
            if aim == Aim::Present && spec.prune != Some(false) {
                check_evidence(session, spec, &declared).await?;
            }
            let postponed: Option<Vec<_>> =
                waits.then(|| objects.iter().map(job_expiry::postponed).collect());
            write(session, postponed.as_ref().unwrap_or(&objects), aim, spec.adopt).await?;
        }
        if waits {
            await_rules(session, &objects, rules, has_custom).await?;
            job_expiry::restore(&mut session.api, &objects).await?;
        }
    }
    if spec.prune != Some(false) {
        session.ledger.settle(&declared);
    }
    Ok(Report { seen, ..Report::default() })
}

/// What [`pursue`], and the pruning after it, would do.
async fn dry_run(
    session: &mut ClusterSession<'_>,
    spec: &DeclaredObjects,
    aim: Aim,
) -> Result<Vec<ObjectChange>, DriverError> {
    let objects = objects(session, spec, aim).await?;
    let declared: Vec<_> = objects.iter().map(|object| object.id.clone()).collect();
    let mut changes = Vec::new();
    if aim == Aim::Absent {
        let scope = DeleteScope::Resource { adopt: spec.adopt };
        changes = preview::remove(session, &declared, (scope, Occasion::Prune)).await?;
    }
    for object in &objects {
        changes.push(match aim {
            Aim::Absent => continue,
            Aim::Patched => preview::merge(session, object).await?,
            Aim::Present if spec.wait == Some(false) => {
                preview::put(session, object, spec.adopt).await?
            }
            Aim::Present => {
                preview::put(session, &job_expiry::postponed(object), spec.adopt).await?
            }
        });
    }
    if aim != Aim::Patched && spec.prune != Some(false) {
        if aim == Aim::Present {
            check_evidence(session, spec, &declared).await?;
        }
        session.ledger.settle(&declared);
        let surplus = session.ledger.surplus.clone();
        changes.extend(
            preview::remove(session, &surplus, (DeleteScope::Task, Occasion::Prune)).await?,
        );
    }
    Ok(changes)
}

/// Fails if an object would be pruned whose file may only have moved, or have come out empty.
async fn check_evidence(
    session: &mut ClusterSession<'_>,
    spec: &DeclaredObjects,
    declared: &[ObjectRef],
) -> Result<(), DriverError> {
    let mut ledger = session.ledger.clone();
    ledger.settle(declared);
    if !ledger.surplus.is_empty()
        && let Some(doubt) =
            templates::doubt(session.context, &spec.resources, &spec.rendering).await?
        && let Some((id, _)) = removal::would_be_deleted(session, &ledger.surplus).await?.first()
    {
        return Err(DriverError::fatal(format!("{id} would be pruned, but {doubt}")));
    }
    Ok(())
}

/// If the task `has_custom` resources, its own rules are about those alone.
async fn await_rules(
    session: &mut ClusterSession<'_>,
    objects: &[Object],
    rules: Rules,
    has_custom: bool,
) -> Result<(), EarlyEnd> {
    let reporting = reporting(session, objects).await?;
    let timeout = FIRST_REPORT.min(session.context.timeout() / 2);
    let judge = move |id: &ObjectRef, live: &Value| {
        let is_guess = rules.wait_for.is_none() && reporting.contains(&id.key());
        if is_guess && readiness::is_unreported(live, timeout) {
            Readiness::Waiting("its controller has yet to report on it".into())
        } else if has_custom && id.built_in().is_some() {
            readiness::judge(id, live)
        } else {
            rules.judge(id, live)
        }
    };
    session.await_ready(objects, Arc::new(judge)).await
}

/// The keys of the custom resources that a controller can be expected to report on.
async fn reporting(
    session: &mut ClusterSession<'_>,
    objects: &[Object],
) -> Result<BTreeSet<String>, DriverError> {
    let mut keys = BTreeSet::new();
    for Object { id, .. } in objects.iter().filter(|object| object.id.built_in().is_none()) {
        let served = session.api.discover(id).await.map_err(|error| error.error("look up", id))?;
        keys.extend(served.filter(|it| it.reports).map(|_| id.key()));
    }
    Ok(keys)
}

/// A correction repeats no Job, and undoes nothing that another task has done since.
async fn correctable(
    session: &mut ClusterSession<'_>,
    objects: Vec<Object>,
) -> Result<Vec<Object>, DriverError> {
    let mut own = Vec::new();
    for object in objects.into_iter().filter(|object| !object.is_one_off()) {
        let id = &object.id;
        let live = session.api.get(id).await.map_err(|error| error.error("read", id))?;
        let is_anothers = session.context.assignment.deleted_parts.contains(&id.key())
            || live.is_some_and(|live| Marks::of(&live).is_superseded(&session.holder));
        own.extend((!is_anothers).then_some(object));
    }
    Ok(own)
}

async fn write(
    session: &mut ClusterSession<'_>,
    objects: &[Object],
    aim: Aim,
    adopt: bool,
) -> Result<(), EarlyEnd> {
    for Object { id, .. } in objects {
        if !is_served(session, id).await? && !objects.iter().any(|it| it.defines(id).is_some()) {
            let (api_version, kind) = (id.api_version.clone(), id.kind.clone());
            return Err(ApiError::NotServed { api_version, kind }.error("apply", id).into());
        }
    }
    if aim == Aim::Present {
        session.unwritten = session.ledger.intend(objects.iter().map(|object| &object.id));
    }
    session.save().await?;
    for wave in objects.chunk_by(|a, b| a.id.rank() == b.id.rank()) {
        for object in wave {
            while !is_served(session, &object.id).await? {
                session.pause(&format!("the cluster to serve the kind of {}", object.id)).await?;
            }
            match aim {
                Aim::Patched => writing::merge(session, object).await?,
                _ => writing::put(session, object, adopt).await?,
            }
        }
        if wave.iter().all(|object| object.id.rank() == Rank::Foundation) {
            session.await_ready(wave, Arc::new(readiness::judge)).await?;
        }
    }
    session.waiter.state.written = true;
    Ok(())
}

async fn is_served(session: &mut ClusterSession<'_>, id: &ObjectRef) -> Result<bool, DriverError> {
    Ok(session.api.discover(id).await.map_err(|error| error.error("look up", id))?.is_some())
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
