//! What `Apply`, `Toggle` and `Delete` would do, by the server's dry runs.

use windlass_proto::v1::object_change::Action;

use super::{
    error::ApiError,
    forecast,
    marks::Marks,
    object::{Object, ObjectRef},
    predecessor,
    readiness::{self, Readiness},
    removal::{DeleteScope, why_kept},
    retention::Occasion,
    session::ClusterSession,
    writing::{RACES, has_another_spec, stamped},
};
use crate::attempt::{DriverError, ObjectChange};

/// Of [`super::writing::put`].
pub async fn put(
    session: &mut ClusterSession<'_>,
    object: &Object,
    adopt: bool,
) -> Result<ObjectChange, DriverError> {
    let (id, api, mut races) = (&object.id, &mut session.api, 0);
    loop {
        let live = api.get(id).await.map_err(|error| error.error("read", id))?;
        let mut marks = live.as_ref().map(Marks::of).unwrap_or_default();
        let resource = &session.context.assignment.resource;
        if adopt || live.as_ref().is_none_or(|live| predecessor::owns(live, resource)) {
            marks.adopt(&session.holder);
        }
        marks.hold(&session.holder);
        let body = stamped(object, &marks, live.as_ref());
        let one_off = live.as_ref().filter(|_| object.is_one_off());
        let is_outdated = one_off.is_some_and(|live| has_another_spec(live, &body));
        match one_off.map(|live| readiness::judge(id, live)) {
            Some(Readiness::Failed(_)) if marks.is_owned() => {
                return Ok(forecast::change(api, Action::Replace, id));
            }
            Some(_) if !is_outdated => return Ok(forecast::change(api, Action::Keep, id)),
            _ => {}
        }
        match api.apply(id, &body, true).await {
            Err(error) if error.has_code(409) && races < RACES => races += 1,
            Err(error) if error.has_code(422) && is_outdated && marks.is_owned() => {
                return Ok(forecast::change(api, Action::Replace, id));
            }
            answered => return forecast::write(api, object, live.as_ref(), answered),
        }
    }
}

/// Of [`super::writing::merge`]. A patch does not make its task a holder of the object.
pub async fn merge(
    session: &mut ClusterSession<'_>,
    object: &Object,
) -> Result<ObjectChange, DriverError> {
    let (id, api) = (&object.id, &mut session.api);
    let Some(live) = api.get(id).await.map_err(|error| error.error("read", id))? else {
        return Err(DriverError::Awaits(format!("{id}, which does not exist yet,")));
    };
    let answered = api.merge(id, &object.body).await;
    Ok(ObjectChange { part: String::new(), ..forecast::write(api, object, Some(&live), answered)? })
}

/// Of [`super::removal::remove`].
pub async fn remove(
    session: &mut ClusterSession<'_>,
    objects: &[ObjectRef],
    (scope, occasion): (DeleteScope, Occasion),
) -> Result<Vec<ObjectChange>, DriverError> {
    let mut changes = Vec::new();
    for id in objects {
        let unread = |error: ApiError| error.error("read", id);
        let Some(served) = session.api.current_version(id).await.map_err(unread)? else { continue };
        let Some(live) = session.api.get(&served).await.map_err(unread)? else { continue };
        let marks = scope.released(&live, &session.holder);
        let action = match scope {
            DeleteScope::Any => Action::Delete,
            _ if !marks.is_abandoned() || why_kept(&live, occasion).is_some() => continue,
            DeleteScope::Resource { .. } => Action::Delete,
            DeleteScope::Task => Action::Prune,
        };
        changes.push(forecast::change(&session.api, action, id));
    }
    Ok(changes)
}
