//! What an apply or a destroy would do, by one observation.

use windlass_proto::v1::{ThingState, Verb, object_change::Action};

use super::{ManagedObject, Stage, Tracked};
use crate::attempt::{Applied, Context, DriverError, Forecast, ObjectChange};

pub(super) async fn preview<T: ManagedObject>(
    mut object: T,
    context: &mut Context,
) -> Result<Applied, DriverError> {
    let destroys = context.intent() == Verb::Destroy;
    let mut tracked = Tracked::new(context)?;
    if destroys && tracked.record.stage == Stage::Unowned {
        return Ok(Applied::Previewed(Forecast::default()));
    }
    let seen = object.observe(&mut tracked).await?;
    let action = match (destroys, seen.state == ThingState::Absent) {
        (true, true) => None,
        (true, false) => Some(Action::Delete),
        (false, true) => Some(Action::Create),
        (false, false) => (seen.outdated || !seen.differences.is_empty()).then_some(Action::Update),
    };
    Ok(Applied::Previewed(Forecast {
        changes: Vec::from_iter(action.map(|action| ObjectChange::new(action, T::NOUN))),
        text: if destroys { String::new() } else { seen.differences.join("\n") },
        outputs: (action != Some(Action::Create)).then_some(tracked.outputs),
    }))
}
