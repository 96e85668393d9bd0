//! The verbs, written once for every kind whose object has states.
//!
//! A kind gives the primitives of [`ManagedObject`], none of which waits for a state. `table` decides
//! which of them to call, and does all the waiting.

mod preview;
mod table;
mod tracked;
mod waiting;

use serde::{Serialize, de::DeserializeOwned};
use windlass_proto::v1::ThingState;

use table::{Action, perform};
pub use tracked::{Stage, Tracked};

use crate::attempt::{Applied, Context, Driver, DriverError};

/// A kind of task that manages one object with states. That makes it a [`Driver`].
pub trait Kind: Sync {
    type Object: ManagedObject;

    /// The object that the attempt's task declares.
    fn object(&self, context: &mut Context) -> Result<Self::Object, DriverError>;
}

#[tonic::async_trait]
impl<K: Kind> Driver for K {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(self.object(context)?, Action::Apply, context).await
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(self.object(context)?, Action::Observe, context).await
    }

    async fn start(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(self.object(context)?, Action::Start, context).await
    }

    async fn stop(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(self.object(context)?, Action::Stop, context).await
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        perform(self.object(context)?, Action::Destroy, context).await
    }

    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        preview::preview(self.object(context)?, context).await
    }
}

/// What one observation of an object found.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub state: ThingState,
    /// The service's own word for the state, and its reason.
    pub detail: String,
    /// How it differs from what the task declares.
    pub differences: Vec<String>,
    /// The task has changed in a way that the object cannot show, so it needs an update all the same.
    pub outdated: bool,
}

/// How a service took a request.
#[derive(Debug)]
pub enum Answer {
    Accepted,
    /// Not in its present state, for this reason. The object is observed again before the next step.
    NotNow(String),
}

/// What can be done to one object. Each call but `observe` follows the observation that called for it.
#[tonic::async_trait]
pub trait ManagedObject: Send {
    /// What the kind keeps from attempt to attempt, for as long as the object lasts.
    type Checkpoint: Default + Serialize + DeserializeOwned + Send + Sync;

    /// What messages call it, such as "the cluster".
    const NOUN: &'static str;

    /// Changes nothing in the service.
    async fn observe(
        &mut self,
        tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<Observation, DriverError>;

    /// Notes what is about to be created. That is stored before `create` is called.
    fn intend(&self, checkpoint: &mut Self::Checkpoint);

    async fn create(
        &mut self,
        tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<Answer, DriverError>;

    /// Brings it into line, without starting it.
    async fn update(
        &mut self,
        tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<Answer, DriverError>;

    /// Notes that the object is as the task declares it.
    fn confirm(&self, checkpoint: &mut Self::Checkpoint);

    /// Keeps its service from forgetting it. It exists, and has been applied or stopped.
    async fn retain(
        &mut self,
        _tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<(), DriverError> {
        Ok(())
    }

    /// Whether `start` and `stop` may be called.
    fn can_start(&self) -> bool;

    async fn start(
        &mut self,
        tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<Answer, DriverError>;

    async fn stop(
        &mut self,
        tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<Answer, DriverError>;

    async fn destroy(
        &mut self,
        tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<Answer, DriverError>;

    /// Removes what an unfinished `create` may have left, though the object is seen as absent.
    async fn sweep(
        &mut self,
        _tracked: &mut Tracked<'_, Self::Checkpoint>,
    ) -> Result<(), DriverError> {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
