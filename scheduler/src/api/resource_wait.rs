//! `Resources.Wait`.

use tonic::{Code, Status};
use windlass_core::{Activity, ConditionType, Name, Namespaces, Resource, Truth};
use windlass_proto::v1;

use super::{
    Api,
    outlet::PACE,
    request::given,
    resource_message::{Draft, Omit},
};
use crate::{
    access::Caller,
    engine::View,
    refusal::{self, invalid},
};

/// What is waited for.
#[derive(Clone)]
struct Goal {
    name: Name,
    commit: Option<String>,
    omit: Omit,
    /// Where the caller may be told why a child has failed.
    namespaces: Namespaces,
}

pub(super) async fn wait(
    api: &Api,
    caller: &Caller,
    name: Name,
    request: &v1::WaitRequest,
) -> Result<v1::Resource, Status> {
    let commit = given(request.commit.to_ascii_lowercase());
    let is_commit =
        |it: &String| (7..=64).contains(&it.len()) && it.bytes().all(|it| it.is_ascii_hexdigit());
    if !commit.iter().all(is_commit) {
        return Err(invalid("commit", "must be at least the first 7 hex digits of a commit"));
    }
    let watched = commit.is_none().then(|| name.clone());
    let omit = Omit { spec: request.omit_spec, outputs: false };
    let goal = Goal { name, commit, omit, namespaces: caller.namespaces().clone() };
    let mut changes = api.engine.read(|view| Ok(view.history.subscribe(watched))).await?;
    loop {
        let goal = goal.clone();
        if let Some(draft) = api.engine.read(move |view| goal.check(view)).await? {
            return draft.finish();
        }
        tokio::time::sleep(PACE).await;
        changes.changed().await.map_err(|_| api.engine.unavailable())?;
    }
}

impl Goal {
    /// The resource if all is Ready, nothing while any of it works, and otherwise the cause.
    fn check(&self, view: &View) -> Result<Option<Draft>, Status> {
        let resource = view.fleet.resource(&self.name).map_err(refusal::from_core)?;
        let mut all = vec![resource];
        match self.commit.as_ref().map(|it| resource.has_commit(it)) {
            None => {}
            Some(Some(true)) => all.extend(view.fleet.descendants(resource.uid())),
            Some(Some(false)) if resource.lacks_source() => {}
            Some(Some(false)) => return Ok(None),
            Some(None) => {
                let message = format!(
                    "{} has no git source; wait for the resource that follows the repository",
                    self.name
                );
                return Err(refusal::status(Code::InvalidArgument, message));
            }
        }
        if all.iter().any(|it| {
            it.status().activity == Activity::Working || it.status().conditions.is_empty()
        }) {
            return Ok(None);
        }
        match all.into_iter().find_map(|it| self.failure(it)) {
            Some(cause) => Err(refusal::status(Code::FailedPrecondition, cause)),
            None => Ok(Some(Draft::new(&view.fleet, resource, self.omit))),
        }
    }

    fn failure(&self, resource: &Resource) -> Option<String> {
        let (name, status) = (resource.name(), resource.status());
        let ready = status.conditions.iter().find(|it| it.kind == ConditionType::Ready)?;
        Some(match (ready.status, status.activity) {
            (Truth::True, Activity::Settled) if self.commit.is_some() && resource.is_withheld() => {
                format!("{name} has a change that has not run, as it says `automatic: false`")
            }
            (Truth::True, Activity::Settled) => return None,
            _ if !self.namespaces.covers(&name.namespace) => format!("{name} is not Ready"),
            (Truth::True, _) => format!("{name} is blocked: {}", ready.message),
            _ => format!("{name} is not Ready ({}): {}", ready.reason, ready.message),
        })
    }
}
