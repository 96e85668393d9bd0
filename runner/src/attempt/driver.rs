//! What a kind of task implements.

use windlass_proto::v1::Verb;

use super::{Applied, Context, DriverError};

/// Executes the attempts of one kind, with one method for each verb. Time-outs, artifacts and the
/// masking of messages are done around it.
#[tonic::async_trait]
pub trait Driver: Sync {
    /// The programs of which it needs one, if it needs any.
    fn programs(&self) -> &[&str] {
        &[]
    }

    /// Does the task's work.
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Err(unsupported(context))
    }

    /// Reports how what `apply` made differs from the task, and changes nothing.
    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Err(unsupported(context))
    }

    /// Starts what `apply` made.
    async fn start(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Err(unsupported(context))
    }

    /// Stops what `apply` made.
    async fn stop(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Err(unsupported(context))
    }

    /// Removes what `apply` made and the task no longer declares.
    async fn prune(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Err(unsupported(context))
    }

    /// Removes all that `apply` made.
    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Err(unsupported(context))
    }

    /// Says what `apply` and `prune` would do, or `destroy` if the context says so. It changes nothing.
    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Err(unsupported(context))
    }
}

/// Calls the method for the assignment's verb.
pub(super) async fn call(
    driver: &dyn Driver,
    context: &mut Context,
) -> Result<Applied, DriverError> {
    match Verb::try_from(context.assignment.verb) {
        Ok(Verb::Apply) => driver.apply(context).await,
        Ok(Verb::Observe) => driver.observe(context).await,
        Ok(Verb::Start) => driver.start(context).await,
        Ok(Verb::Stop) => driver.stop(context).await,
        Ok(Verb::Prune) => driver.prune(context).await,
        Ok(Verb::Destroy) => driver.destroy(context).await,
        Ok(Verb::Preview | Verb::PreviewDestroy) => driver.preview(context).await,
        // A verb that is not known must never be taken for apply, which creates.
        Ok(Verb::Unspecified) | Err(_) => {
            Err(DriverError::fatal("this runner does not know the task's verb; upgrade it"))
        }
    }
}

fn unsupported(context: &Context) -> DriverError {
    let verb = context.assignment.verb().as_str_name().trim_start_matches("VERB_").to_lowercase();
    DriverError::fatal(format!("the kind `{}` does not support `{verb}`", context.assignment.kind))
}
