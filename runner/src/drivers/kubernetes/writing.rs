//! Writing an object, with its marks.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    error::ApiError,
    marks::Marks,
    object::Object,
    readiness::{self, Readiness},
    session::{ClusterSession, EarlyEnd},
};
use crate::attempt::{DriverError, Masks};

/// How often a write is made again at once, if the object has changed since it was read.
pub const RACES: usize = 8;
/// No object has this version. The server ignores it when it creates one, and otherwise reports a
/// conflict, so an object that someone else has just made is never taken for Windlass's own.
const ONLY_IF_ABSENT: &str = "1";

impl ClusterSession<'_> {
    /// Applies an object that the ledger lists.
    pub async fn put(&mut self, object: &Object, adopt: bool) -> Result<(), EarlyEnd> {
        let id = &object.id;
        let mut races = 0;
        loop {
            let live = self.api.get(id).await.map_err(|error| error.error("read", id))?;
            if live.as_ref().is_some_and(is_terminating) {
                self.pause(&format!("{id}: its earlier self is still being deleted")).await?;
                continue;
            }
            let mut marks = live.as_ref().map(Marks::of).unwrap_or_default();
            // A Job that has failed stays so, and no retry could ever pass.
            let failed = |live: &&Value| matches!(readiness::judge(id, live), Readiness::Failed(_));
            let replaceable = self.is_first && object.is_one_off() && marks.is_owned();
            if let Some(live) = live.as_ref().filter(|_| replaceable).filter(failed) {
                self.api.delete(id, live).await.map_err(|error| error.error("replace", id))?;
                self.context.log.line(&format!("{id} had failed, and is made again")).await;
                continue;
            }
            if adopt || live.is_none() {
                marks.adopt(&self.holder);
            }
            marks.hold(&self.holder);
            let applied = self.api.apply(id, &marked(object, &marks, live.as_ref()), false).await;
            if !applied.as_ref().is_err_and(ApiError::is_lasting) {
                self.unwritten.remove(&id.key());
            }
            match applied {
                Ok(_) => {
                    let outcome = match (live, marks.is_owned()) {
                        (None, _) => "created",
                        (Some(_), true) => "applied",
                        (Some(_), false) => "applied; it existed before, and will not be deleted",
                    };
                    self.context.log.line(&format!("{id} {outcome}")).await;
                    return Ok(());
                }
                Err(error) if error.has_code(409) && races < RACES => races += 1,
                Err(error) => return Err(discreet(error, object).error("apply", id).into()),
            }
        }
    }

    /// Merges an object's fields into one that exists, and leaves no mark.
    pub async fn merge(&mut self, object: &Object) -> Result<(), DriverError> {
        let id = &object.id;
        self.api
            .merge(id, &object.body)
            .await
            .map_err(|error| discreet(error, object).error("patch", id))?;
        self.context.log.line(&format!("{id} patched")).await;
        Ok(())
    }
}

pub fn is_terminating(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

/// What is sent to apply `object`, unless it is no longer as it was `live`.
pub fn marked(object: &Object, marks: &Marks, live: Option<&Value>) -> Value {
    let mut body = object.body.clone();
    marks.write(&mut body);
    body["metadata"]["resourceVersion"] =
        live.map_or(ONLY_IF_ABSENT.into(), |live| live["metadata"]["resourceVersion"].clone());
    body
}

/// `error` with none of a Secret's values, which a server or its webhooks may quote.
pub fn discreet(error: ApiError, object: &Object) -> ApiError {
    match (error, object.body["data"].as_object()) {
        (ApiError::Refused { code, message }, Some(data))
            if object.id.built_in() == Some("Secret") =>
        {
            let encoded = data.values().filter_map(Value::as_str);
            let decoded = encoded
                .clone()
                .filter_map(|it| String::from_utf8(BASE64_STANDARD.decode(it).ok()?).ok());
            let mut masks = Masks::default();
            masks.add_distinctive(&encoded.map(String::from).chain(decoded).collect());
            ApiError::Refused { code, message: masks.apply(&message) }
        }
        (error, _) => error,
    }
}
