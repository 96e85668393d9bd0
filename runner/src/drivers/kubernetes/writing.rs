//! Writing an object, with its marks.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{
    error::ApiError,
    field_owners, filled,
    marks::Marks,
    object::Object,
    predecessor,
    readiness::{self, Readiness},
    session::ClusterSession,
    waiter::EarlyEnd,
};
use crate::attempt::{DriverError, Masks};

/// How often a write is made again at once, if the object has changed since it was read.
pub const RACES: usize = 8;
/// No object has this version. The server ignores it when it creates one, and otherwise reports a
/// conflict, so an object that someone else has just made is never taken for Windlass's own.
const ONLY_IF_ABSENT: &str = "1";
/// The annotation that tells which declared spec a Job or a run-once Pod has. The live spec cannot
/// tell, since admission may have changed it.
const SPEC_DIGEST: &str = "windlass/spec-digest";

enum Sent {
    Applied(Value),
    /// It could not be changed in place, and is yet to be made anew.
    OldOneDeleted,
}

/// Applies an object that the ledger lists.
pub async fn put(
    session: &mut ClusterSession<'_>,
    object: &Object,
    adopt: bool,
) -> Result<(), EarlyEnd> {
    let id = &object.id;
    let mut races = 0;
    loop {
        let live = session.api.get(id).await.map_err(|error| error.error("read", id))?;
        if live.as_ref().is_some_and(is_terminating) {
            session.pause(&format!("{id}: its earlier self is still being deleted")).await?;
            continue;
        }
        let mut marks = live.as_ref().map(Marks::of).unwrap_or_default();
        let resource = session.context.assignment.resource.clone();
        let is_inherited = (adopt || predecessor::is_of_instance(&object.body, &resource))
            && live.as_ref().is_some_and(|live| predecessor::owns(live, &resource));
        // A Job that has failed stays so, and no retry could ever pass.
        let failed = |live: &&Value| matches!(readiness::judge(id, live), Readiness::Failed(_));
        let replaceable = session.waiter.is_first && object.is_one_off() && marks.is_owned();
        if let Some(live) = live.as_ref().filter(|_| replaceable).filter(failed) {
            session.api.delete(id, live).await.map_err(|error| error.error("replace", id))?;
            session.context.log.line(&format!("{id} had failed, and is made again")).await;
            continue;
        }
        if adopt || is_inherited || live.is_none() {
            marks.adopt(&session.holder);
        }
        marks.hold(&session.holder);
        let mut applied = send_object(session, object, &marks, live.as_ref(), adopt).await;
        if let Ok(Sent::Applied(now)) = &applied
            && is_inherited
        {
            applied = predecessor::disown(&mut session.api, id, now, &resource).await.and(applied);
        }
        if !applied.as_ref().is_err_and(ApiError::is_lasting) {
            session.unwritten.remove(&id.key());
        }
        match applied {
            Ok(Sent::OldOneDeleted) => {
                session.context.log.line(&format!("{id} has changed, and is made again")).await;
            }
            Ok(Sent::Applied(_)) => {
                let outcome = match (live, marks.is_owned()) {
                    (None, _) => "created",
                    _ if is_inherited => "taken over",
                    (Some(_), true) => "applied",
                    (Some(_), false) => "applied; it existed before, and will not be deleted",
                };
                session.context.log.line(&format!("{id} {outcome}")).await;
                return Ok(());
            }
            Err(error) if error.has_code(409) && races < RACES => races += 1,
            Err(error) => return Err(discreet(error, object).error("apply", id).into()),
        }
    }
}

async fn send_object(
    session: &mut ClusterSession<'_>,
    object: &Object,
    marks: &Marks,
    live: Option<&Value>,
    adopt: bool,
) -> Result<Sent, ApiError> {
    let id = &object.id;
    let mut live = live.cloned();
    let mut body = stamped(object, marks, live.as_ref());
    if let Some(live) = &mut live
        && let Some(entries) =
            field_owners::rewritten(id, live, &body, &session.api.managers, adopt)
    {
        let version = &live["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version, "managedFields": entries}});
        *live = session.api.merge(id, &patch).await?;
        body = stamped(object, marks, Some(live));
    }
    let outdated = live.filter(|live| object.is_one_off() && has_another_spec(live, &body));
    match (session.api.apply(id, &body, false).await, outdated) {
        (Err(error), Some(live)) if error.has_code(422) => {
            // The server validates a new object before it finds the name taken.
            match session.api.create(id, &stamped(object, marks, None), true).await {
                Err(error) if !error.has_code(409) => return Err(error),
                _ if marks.is_owned() => session.api.delete(id, &live).await?,
                _ => {
                    let message = "its spec is immutable, and Windlass did not make it: say \
                                   `adopt: true` to have it replaced";
                    return Err(ApiError::Refused { code: 422, message: message.into() });
                }
            }
            Ok(Sent::OldOneDeleted)
        }
        (applied, _) => applied.map(Sent::Applied),
    }
}

/// Merges an object's fields into one that exists, and leaves no mark.
pub async fn merge(session: &mut ClusterSession<'_>, object: &Object) -> Result<(), DriverError> {
    let id = &object.id;
    session
        .api
        .merge(id, &object.body)
        .await
        .map_err(|error| discreet(error, object).error("patch", id))?;
    session.context.log.line(&format!("{id} patched")).await;
    Ok(())
}

/// Whether an object that runs only once was made from another spec than the [`stamped`] `body`.
pub fn has_another_spec(live: &Value, body: &Value) -> bool {
    live["metadata"]["annotations"][SPEC_DIGEST] != body["metadata"]["annotations"][SPEC_DIGEST]
}

pub fn is_terminating(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

/// What is sent to apply `object`, unless it is no longer as it was `live`.
pub fn marked(object: &Object, marks: &Marks, live: Option<&Value>) -> Value {
    let mut body = object.body.clone();
    marks.write(&mut body);
    filled::leave_alone(&object.id, &mut body, live.unwrap_or(&Value::Null));
    body["metadata"]["resourceVersion"] =
        live.map_or(ONLY_IF_ABSENT.into(), |live| live["metadata"]["resourceVersion"].clone());
    body
}

/// As [`marked`], and with the digest of its spec if it runs only once.
pub fn stamped(object: &Object, marks: &Marks, live: Option<&Value>) -> Value {
    let mut body = marked(object, marks, live);
    if object.is_one_off() {
        let digest = digest(&SHA256, object.body["spec"].to_string().as_bytes());
        body["metadata"]["annotations"][SPEC_DIGEST] = BASE64_STANDARD.encode(digest).into();
    }
    body
}

/// `error` with none of a Secret's values, which a server or its webhooks may quote.
pub fn discreet(mut error: ApiError, object: &Object) -> ApiError {
    if let ApiError::Refused { message, .. } | ApiError::Throttled { message, .. } = &mut error
        && let (Some("Secret"), Some(data)) =
            (object.id.built_in(), object.body["data"].as_object())
    {
        let encoded = data.values().filter_map(Value::as_str);
        let decoded = encoded
            .clone()
            .filter_map(|it| String::from_utf8(BASE64_STANDARD.decode(it).ok()?).ok());
        let mut masks = Masks::default();
        masks.add_distinctive(&encoded.map(String::from).chain(decoded).collect());
        *message = masks.apply(message);
    }
    error
}
