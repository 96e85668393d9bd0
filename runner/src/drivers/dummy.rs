//! `kind: Dummy`.

use std::time::Duration;

use windlass_spec::{DummySpec, JsonMap};

use crate::attempt::{Applied, Context, Driver, DriverError};

const ASKED_TO_FAIL: &str = "failed, as `wantErr` asks";

pub struct Dummy;

#[tonic::async_trait]
impl Driver for Dummy {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        match context.spec()? {
            DummySpec { want_err: true, fatal: true, .. } => Err(DriverError::fatal(ASKED_TO_FAIL)),
            DummySpec { want_err: true, .. } => Err(DriverError::transient(ASKED_TO_FAIL)),
            DummySpec { done: true, .. } => Ok(Applied::Done(JsonMap::new())),
            DummySpec { done: false, .. } => Ok(Applied::Yielded {
                after: Duration::from_secs(60),
                message: "it never finishes, since `done` is false".into(),
            }),
        }
    }
}
