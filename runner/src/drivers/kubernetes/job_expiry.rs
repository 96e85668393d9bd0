//! Jobs that Kubernetes would delete as soon as they end. A task that waits for one has to see how it
//! ended, so the Job's time to live is longer until then.

use super::{api::Api, object::Object};
use crate::attempt::DriverError;

const FIELD: &str = "ttlSecondsAfterFinished";
/// Long enough for a runner to be replaced. The Job of a run that was cancelled goes after it.
const WHILE_AWAITED: u64 = 600;

fn short_lifetime(object: &Object) -> Option<u64> {
    let seconds = object.body["spec"][FIELD].as_u64();
    seconds.filter(|it| *it < WHILE_AWAITED && object.id.built_in() == Some("Job"))
}

/// `object` as it is applied by a task that waits.
pub fn postponed(object: &Object) -> Object {
    let mut object = object.clone();
    if short_lifetime(&object).is_some() {
        object.body["spec"][FIELD] = WHILE_AWAITED.into();
    }
    object
}

/// Gives each Job the time that its file declares.
pub async fn restore(api: &mut Api, objects: &[Object]) -> Result<(), DriverError> {
    for object @ Object { id, .. } in objects {
        let Some(seconds) = short_lifetime(object) else { continue };
        if let Some(mut live) = api.get(id).await.map_err(|error| error.error("read", id))? {
            live["spec"][FIELD] = seconds.into();
            api.replace(id, &live, false).await.map_err(|error| error.error("update", id))?;
        }
    }
    Ok(())
}
