//! The `Runners` service.

use std::time::Duration;

use tonic::{Request, Response, Status};
use windlass_core::{Fleet, Namespaces, Profile, RunnerId, Time};
use windlass_proto::v1::{self, runners_server::Runners};
use windlass_spec::Selector;

use super::{Api, request, run_message::timestamp};
use crate::access;

/// How long a runner that is gone stays listed, unless it has Lost tasks.
const GONE_LISTED: Duration = Duration::from_hours(24);

#[tonic::async_trait]
impl Runners for Api {
    async fn list(
        &self,
        request: Request<v1::ListRunnersRequest>,
    ) -> Result<Response<v1::ListRunnersResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let (selector, now) = (request::selector(&it.selector)?, self.engine.clock.calendar());
        let listed = self.engine.read(move |view| {
            let listing = Listing { fleet: &view.fleet, shown: caller.namespaces(), selector };
            let gone = it.with_gone.then(|| listing.gone(now)).into_iter().flatten();
            Ok(Vec::from_iter(listing.leased().chain(gone)))
        });
        let mut runners = listed.await?;
        runners.sort_by(|a, b| (a.gone, &a.name, &a.id).cmp(&(b.gone, &b.name, &b.id)));
        Ok(Response::new(v1::ListRunnersResponse { runners }))
    }
}

struct Listing<'a> {
    fleet: &'a Fleet,
    /// The caller's.
    shown: &'a Namespaces,
    selector: Selector,
}

impl Listing<'_> {
    fn leased(&self) -> impl Iterator<Item = v1::Runner> {
        self.fleet.runners().filter_map(|it| {
            Some(v1::Runner {
                busy: it.busy as u32,
                checks: it.checks as u32,
                connected: it.connected,
                pause_reason: it.paused.unwrap_or_default().to_owned(),
                ..self.message(it.id, it.profile, it.last_seen)?
            })
        })
    }

    fn gone(&self, now: Time) -> impl Iterator<Item = v1::Runner> {
        self.fleet.gone_runners().filter_map(move |(id, profile, last_seen)| {
            let runner = v1::Runner { gone: true, ..self.message(id, profile, last_seen)? };
            (now < last_seen + GONE_LISTED || !runner.lost_tasks.is_empty()).then_some(runner)
        })
    }

    /// `None` unless it is to be listed.
    fn message(&self, id: &RunnerId, profile: &Profile, last_seen: Time) -> Option<v1::Runner> {
        if !(self.shown.overlaps(&profile.namespaces) && self.selector.matches(&profile.labels)) {
            return None;
        }
        let lost = self
            .fleet
            .attempts()
            .lost_tasks(id)
            .filter(|(it, ..)| self.shown.covers(&it.namespace));
        let lost = lost.map(|(resource, run, task)| v1::LostTask {
            name: resource.name,
            namespace: resource.namespace,
            run: run.0,
            task: task.to_owned(),
        });
        Some(v1::Runner {
            id: id.identity().to_owned(),
            token_name: id.token().to_owned(),
            namespaces: profile
                .namespaces
                .listed()
                .filter(|it| self.shown.covers(it))
                .cloned()
                .collect(),
            name: profile.name.clone(),
            labels: profile.labels.clone(),
            kinds: profile.kinds.iter().cloned().collect(),
            capabilities: profile.capabilities.iter().cloned().collect(),
            tools: profile.tools.clone(),
            slots: profile.slots,
            last_seen_time: Some(timestamp(last_seen)),
            version: profile.version.clone(),
            lost_tasks: lost.collect(),
            ..v1::Runner::default()
        })
    }
}
