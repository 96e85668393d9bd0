//! `Resources.Wait`.

use tonic::{Code, Status};
use windlass_core::{Activity, ConditionType, Name, Truth};
use windlass_proto::v1;

use super::{
    Api,
    outlet::PACE,
    resource_message::{Draft, Omit},
};
use crate::{engine::View, refusal};

pub(super) async fn wait(api: &Api, name: Name, omit_spec: bool) -> Result<v1::Resource, Status> {
    let watched = name.clone();
    let subscribed = api.engine.read(|view| Ok(view.history.subscribe(Some(watched))));
    let mut changes = subscribed.await?;
    loop {
        let name = name.clone();
        if let Some(draft) = api.engine.read(move |view| ready(view, &name, omit_spec)).await? {
            return draft.finish();
        }
        tokio::time::sleep(PACE).await;
        changes.changed().await.map_err(|_| api.engine.unavailable())?;
    }
}

/// The resource if it is Ready, nothing while it works, and otherwise the cause.
fn ready(view: &View, name: &Name, omit_spec: bool) -> Result<Option<Draft>, Status> {
    let resource = view.fleet.resource(name).map_err(refusal::from_core)?;
    let status = resource.status();
    let ready = status.conditions.iter().find(|it| it.kind == ConditionType::Ready);
    match ready.filter(|_| status.activity != Activity::Working) {
        None => Ok(None),
        Some(it) if it.status == Truth::True && status.activity == Activity::Settled => {
            Ok(Some(Draft::new(resource, Omit { spec: omit_spec, outputs: false })))
        }
        Some(it) if it.status == Truth::True => Err(refusal::status(
            Code::FailedPrecondition,
            format!("{name} is blocked: {}", it.message),
        )),
        Some(it) => Err(refusal::status(
            Code::FailedPrecondition,
            format!("{name} is not Ready ({}): {}", it.reason, it.message),
        )),
    }
}
