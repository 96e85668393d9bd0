//! The `Runners` service.

use tonic::{Request, Response, Status};
use windlass_core::{Namespaces, RunnerStatus};
use windlass_proto::v1::{self, runners_server::Runners};

use super::{Api, request, run_message::timestamp};
use crate::access;

#[tonic::async_trait]
impl Runners for Api {
    async fn list(
        &self,
        request: Request<v1::ListRunnersRequest>,
    ) -> Result<Response<v1::ListRunnersResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let selector = request::selector(&it.selector)?;
        let listed = self.engine.read(move |view| {
            let matching = (view.fleet.runners())
                .filter(|it| caller.namespaces().overlaps(&it.profile.namespaces))
                .filter(|it| selector.matches(&it.profile.labels));
            Ok(matching.map(|it| message(it, caller.namespaces())).collect::<Vec<_>>())
        });
        let mut runners = listed.await?;
        runners.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        Ok(Response::new(v1::ListRunnersResponse { runners }))
    }
}

fn message(runner: RunnerStatus, shown: &Namespaces) -> v1::Runner {
    let namespaces = runner.profile.namespaces.listed().filter(|it| shown.covers(it));
    v1::Runner {
        id: runner.id.identity().to_owned(),
        token_name: runner.id.token().to_owned(),
        namespaces: namespaces.cloned().collect(),
        name: runner.profile.name.clone(),
        labels: runner.profile.labels.clone(),
        kinds: runner.profile.kinds.iter().cloned().collect(),
        capabilities: runner.profile.capabilities.iter().cloned().collect(),
        tools: runner.profile.tools.clone(),
        slots: runner.profile.slots,
        busy: runner.busy as u32,
        checks: runner.checks as u32,
        connected: runner.connected,
        pause_reason: runner.paused.unwrap_or_default().to_owned(),
        last_seen_time: Some(timestamp(runner.last_seen)),
        version: runner.profile.version.clone(),
    }
}
