//! The five verbs, written once for every kind whose thing has states.
//!
//! A kind gives the primitives of [`Thing`], none of which waits for a state. [`perform`] decides
//! which of them to call, and does all the waiting.

mod holding;
mod table;
mod waiting;

use serde::{Serialize, de::DeserializeOwned};
use windlass_proto::v1::ThingState;

pub use holding::{Holding, Stage};
pub use table::perform;

use crate::attempt::Halt;

/// What one look at a thing found.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub state: ThingState,
    /// The service's own word for the state, and its reason.
    pub detail: String,
    /// How it differs from what the task declares.
    pub differences: Vec<String>,
    /// The task has changed in a way that the thing cannot show, so it needs an update all the same.
    pub outdated: bool,
}

/// How a service took a request.
#[derive(Debug)]
pub enum Answer {
    Accepted,
    /// Not as things stand, for this reason. The thing is looked at again before the next step.
    NotNow(String),
}

/// What can be done to one thing. Each call but `observe` follows the look that called for it.
#[tonic::async_trait]
pub trait Thing: Send {
    /// What the kind keeps from attempt to attempt, for as long as the thing lasts.
    type Memory: Default + Serialize + DeserializeOwned + Send + Sync;

    /// What messages call it, such as "the cluster".
    const NOUN: &'static str;

    /// Changes nothing in the service.
    async fn observe(&mut self, held: &mut Holding<'_, Self::Memory>) -> Result<Sighting, Halt>;

    /// Notes what is about to be created. That is stored before `create` is called.
    fn intend(&self, memory: &mut Self::Memory);

    async fn create(&mut self, held: &mut Holding<'_, Self::Memory>) -> Result<Answer, Halt>;

    /// Brings it into line, without starting it.
    async fn update(&mut self, held: &mut Holding<'_, Self::Memory>) -> Result<Answer, Halt>;

    /// Notes that the thing is as the task declares it.
    fn confirm(&self, memory: &mut Self::Memory);

    /// Whether `start` and `stop` may be called.
    fn can_start(&self) -> bool;

    async fn start(&mut self, held: &mut Holding<'_, Self::Memory>) -> Result<Answer, Halt>;

    async fn stop(&mut self, held: &mut Holding<'_, Self::Memory>) -> Result<Answer, Halt>;

    async fn destroy(&mut self, held: &mut Holding<'_, Self::Memory>) -> Result<Answer, Halt>;

    /// Removes what an unfinished `create` may have left, though the thing is seen as absent.
    async fn sweep(&mut self, _held: &mut Holding<'_, Self::Memory>) -> Result<(), Halt> {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
