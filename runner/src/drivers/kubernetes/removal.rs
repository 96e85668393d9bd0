//! Deleting objects, or letting go of them, and waiting until they are gone.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_proto::v1::{Observation, Verb};

use super::{
    contents,
    error::ApiError,
    marks::{Marks, Owner},
    object::ObjectRef,
    retention::{self, Occasion},
    session::{ClusterSession, Report},
    waiter::EarlyEnd,
    writing::{RACES, is_terminating},
};
use crate::attempt::DriverError;

/// Which objects may go. Only `Any` lets a namespace or a CRD take other objects with it.
#[derive(Clone, Copy)]
pub enum DeleteScope {
    /// Those that Windlass made, and that only this task holds.
    Task,
    /// Those that Windlass made or may `adopt`, and that only this resource's tasks hold.
    Resource { adopt: bool },
    /// All, since the task names them for that.
    Any,
}

impl DeleteScope {
    /// The marks of an object once `holder` has let go of it.
    pub fn released(self, live: &Value, holder: &Owner) -> Marks {
        let mut marks = Marks::of(live);
        match self {
            Self::Task => marks.release(holder),
            Self::Resource { adopt } => {
                if adopt {
                    marks.adopt(holder);
                }
                marks.release_resource(holder);
            }
            Self::Any => {}
        }
        marks
    }
}

enum Fate {
    Gone,
    Going(String),
    Left(&'static str),
    /// It would have gone, but for what is in it or on it.
    Spared(String),
}

/// Prunes or destroys, as the attempt's verb says. Neither reads a template.
pub async fn clear(session: &mut ClusterSession<'_>) -> Result<Report, EarlyEnd> {
    let mut doomed = session.ledger.surplus.clone();
    if session.context.assignment.verb() == Verb::Destroy {
        doomed.extend(session.ledger.kept.clone());
    } else {
        let going = would_be_deleted(session, &doomed).await?;
        retention::ask(session.context, &going).await?;
    }
    let spared = spared_for(session, &doomed).await?;
    doomed.extend(spared);
    let Observation { detail, .. } = remove(session, doomed, DeleteScope::Task).await?;
    session.ledger.surplus.clear();
    Ok(Report { seen: Observation { detail, ..Observation::default() }, ..Report::default() })
}

/// Those of the task's `objects` that nothing keeps once it lets go of them, each as it is live.
pub async fn would_be_deleted(
    session: &mut ClusterSession<'_>,
    objects: &[ObjectRef],
) -> Result<Vec<(ObjectRef, Value)>, DriverError> {
    let mut going = Vec::new();
    for id in objects {
        let Some(live) = session.api.get(id).await.map_err(|error| error.error("read", id))? else {
            continue;
        };
        let mut marks = Marks::of(&live);
        marks.release(&session.holder);
        if marks.is_abandoned() && why_kept(&live, Occasion::Prune).is_none() {
            going.push((id.clone(), live));
        }
    }
    Ok(going)
}

pub fn why_kept(live: &Value, occasion: Occasion) -> Option<String> {
    let marked = retention::kept_by(live, occasion).map(|key| format!("its `{key}` says so"));
    marked.or_else(|| retention::is_in_a_release(live).then(|| "a Helm release holds it".into()))
}

/// The namespaces and CRDs of `objects` that have stayed only for what is in them.
async fn spared_for(
    session: &mut ClusterSession<'_>,
    objects: &[ObjectRef],
) -> Result<Vec<ObjectRef>, DriverError> {
    let mut known: BTreeSet<_> = objects.iter().map(ObjectRef::key).collect();
    let mut spared = Vec::new();
    for id in objects {
        let containers = contents::containers(&mut session.api, id).await;
        for container in containers.map_err(|error| error.error("look up", id))? {
            if !known.insert(container.key()) {
                continue;
            }
            match session.api.get(&container).await {
                Ok(Some(live)) if Marks::of(&live).is_abandoned() => spared.push(container),
                Err(error) if !error.is_lasting() => {
                    return Err(error.error("read", &container));
                }
                // Few tasks may read them, and the others could not delete them either.
                _ => {}
            }
        }
    }
    Ok(spared)
}

/// Tells which objects are gone, and which were spared. One rank goes at a time, so that a
/// controller outlives the custom resources that it has to finalize.
pub async fn remove(
    session: &mut ClusterSession<'_>,
    mut objects: Vec<ObjectRef>,
    scope: DeleteScope,
) -> Result<Observation, EarlyEnd> {
    objects.sort_by_key(ObjectRef::rank);
    let (mut gone, mut spared, mut deleted) = (Vec::new(), Vec::new(), BTreeSet::new());
    while let Some(rank) = objects.last().map(ObjectRef::rank) {
        let wave = objects.split_off(objects.partition_point(|it| it.rank() < rank));
        let mut waiting = None;
        for id in wave.into_iter().rev() {
            let fate = dispose(session, &id, scope, &mut deleted).await;
            match fate.map_err(|error| error.error("delete", &id))? {
                Fate::Gone => {
                    session.context.log.line(&format!("{id} is gone")).await;
                    gone.push(id.key());
                }
                Fate::Left(why) => session.context.log.line(&format!("{id} is left: {why}")).await,
                Fate::Spared(why) => {
                    let line = format!("{id} is left: {why}");
                    session.context.log.line(&line).await;
                    spared.push(line);
                }
                Fate::Going(why) => {
                    waiting.get_or_insert(format!("{id} to be deleted{why}"));
                    objects.push(id);
                }
            }
        }
        if let Some(what) = waiting {
            session.pause(&what).await?;
        }
    }
    Ok(Observation { deleted_parts: gone, detail: spared.join("; "), ..Observation::default() })
}

async fn dispose(
    session: &mut ClusterSession<'_>,
    id: &ObjectRef,
    scope: DeleteScope,
    deleted: &mut BTreeSet<String>,
) -> Result<Fate, ApiError> {
    let Some(id) = &session.api.current_version(id).await? else {
        return Ok(Fate::Gone);
    };
    let mut races = 0;
    loop {
        let Some(live) = session.api.get(id).await? else {
            return Ok(Fate::Gone);
        };
        let before = Marks::of(&live);
        let mut marks = scope.released(&live, &session.holder);
        let is_asked = matches!(scope, DeleteScope::Any);
        let occasion = match session.context.assignment.verb() {
            Verb::Destroy => Occasion::Deletion,
            _ => Occasion::Prune,
        };
        if let Some(why) = why_kept(&live, occasion).filter(|_| !is_asked && marks.is_abandoned()) {
            match session.api.merge(id, &marks.patch(&live)).await {
                Err(error) if error.has_code(409) && races < RACES => races += 1,
                other => return other.map(|_| Fate::Spared(why)),
            }
            continue;
        }
        let doomed = is_asked || marks.is_abandoned();
        if doomed && is_terminating(&live) {
            return Ok(Fate::Going(finalizers(&live)));
        }
        // A controller has made another of the same name.
        if doomed && deleted.contains(&id.key()) {
            return Ok(Fate::Gone);
        }
        let obstacle = match doomed && !is_asked {
            true => contents::obstacle(&mut session.api, id, &live).await?,
            false => None,
        };
        if obstacle.is_some() && before.is_owned() {
            marks.hold_for_contents();
        }
        let written = match obstacle {
            None if doomed => {
                session.api.delete(id, &live).await.map(|()| deleted.extend([id.key()]))
            }
            _ if !marks.has_holders_of(&before) => {
                session.api.merge(id, &marks.patch(&live)).await.map(drop)
            }
            Some(why) => return Ok(Fate::Spared(why)),
            None if marks.is_owned() => return Ok(Fate::Left("another task holds it")),
            None => return Ok(Fate::Left("Windlass did not make it")),
        };
        match written {
            Err(error) if error.has_code(409) && races < RACES => races += 1,
            other => other?,
        }
    }
}

fn finalizers(live: &Value) -> String {
    let lists = [&live["metadata"]["finalizers"], &live["spec"]["finalizers"]];
    let names = lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => names,
        names => format!(": it has the finalizers {names}"),
    }
}
