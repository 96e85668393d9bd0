//! When each object is reconciled.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::{FutureExt, Stream, StreamExt, future::join_all, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, PartialObjectMeta},
};
use kube_runtime::{
    Controller, WatchStreamExt,
    controller::{self, Action},
    reflector::ObjectRef,
    watcher,
};
use tokio::time::sleep;
use tokio_stream::wrappers::WatchStream;
use windlass_client::{Client, ResourceWatch};
use windlass_proto::v1::WatchResourcesRequest;

use crate::{
    blueprint::Blueprints,
    crds::Kind,
    error::{Blocker, Error, Result},
    objects::Objects,
    resource::Resources,
    scheduler::Scheduler,
};

/// How many objects of one namespace are reconciled at once.
const CONCURRENCY: u16 = 8;
/// For what no watch tells of: a Blueprint that arrives, or a dependant that goes.
const SOON: Duration = Duration::from_secs(3);
const LATER: Duration = Duration::from_secs(30);
const RARELY: Duration = Duration::from_secs(300);

/// Ends at SIGTERM or SIGINT.
pub async fn run(
    cluster: kube::Client,
    client: Client,
    namespaces: BTreeSet<String>,
    with_blueprints: bool,
) {
    let scheduler = Scheduler::new(client);
    let mut all: Vec<_> =
        namespaces.iter().map(|it| resources(&cluster, &scheduler, it).boxed()).collect();
    if with_blueprints {
        all.push(blueprints(&cluster, &scheduler).boxed());
    }
    join_all(all).await;
}

async fn resources(cluster: &kube::Client, scheduler: &Scheduler, namespace: &str) {
    let resources = Arc::new(Resources::new(cluster, scheduler.clone(), namespace));
    let (reader, within) = (resources.clone(), namespace.to_owned());
    let secrets = Api::<PartialObjectMeta<Secret>>::namespaced(cluster.clone(), namespace);
    // Its own back-off keeps a lack of rights to Secrets from slowing the other watches.
    let readers = watcher(secrets, watcher::Config::default())
        .default_backoff()
        .touched_objects()
        .flat_map(move |changed| {
            let changed =
                changed.inspect_err(|error| tracing::warn!(%error, "cannot watch Secrets"));
            stream::iter(
                changed.map(|it| reader.secrets.take_readers(&it.name_any())).unwrap_or_default(),
            )
        });
    let names = stream::select(readers, changes(scheduler.patient(), namespace));
    controller(&resources.objects, Kind::Resource, scheduler)
        .reconcile_on(
            names.map(move |name| ObjectRef::new_with(&name, Kind::Resource.api()).within(&within)),
        )
        .run(
            |object, it| async move { it.reconcile(&object).await.map(next) },
            after_failure,
            resources,
        )
        .for_each(log)
        .await;
}

async fn blueprints(cluster: &kube::Client, scheduler: &Scheduler) {
    let blueprints = Arc::new(Blueprints::new(cluster, scheduler.clone()));
    controller(&blueprints.objects, Kind::Blueprint, scheduler)
        .run(
            |object, it| async move { it.reconcile(&object).await.map(next) },
            after_failure,
            blueprints,
        )
        .for_each(log)
        .await;
}

fn controller(objects: &Objects, kind: Kind, scheduler: &Scheduler) -> Controller<DynamicObject> {
    Controller::new_with(objects.api.clone(), watcher::Config::default(), kind.api())
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .reconcile_all_on(WatchStream::from_changes(scheduler.outage.clone()).map(drop))
        .shutdown_on_signal()
}

/// The names of the resources that change in Windlass.
fn changes(client: Client, namespace: &str) -> impl Stream<Item = String> + use<> {
    let request = WatchResourcesRequest {
        namespace: namespace.into(),
        omit_spec: true,
        omit_outputs: true,
        ..Default::default()
    };
    let start = (ResourceWatch::new(&client, request), BTreeSet::new());
    let moments = stream::unfold(start, |(mut watch, mut known)| async {
        let mut names = BTreeSet::new();
        match watch.next().await {
            Ok(moment) => {
                // What a complete moment leaves out is gone.
                if moment.complete {
                    names.append(&mut known);
                }
                for (key, resource) in moment.changes {
                    if resource.is_some() {
                        known.insert(key.name.clone())
                    } else {
                        known.remove(&key.name)
                    };
                    names.insert(key.name);
                }
            }
            Err(error) => {
                tracing::warn!(%error, "cannot watch the scheduler");
                sleep(SOON).await;
            }
        }
        Some((stream::iter(names), (watch, known)))
    });
    moments.flatten()
}

fn next(blocker: Option<Blocker>) -> Action {
    Action::requeue(match blocker {
        None => RARELY,
        Some(Blocker::Missing(_) | Blocker::DeleteRefused(_) | Blocker::Unavailable(_)) => SOON,
        Some(Blocker::Invalid(_) | Blocker::Conflict(_)) => LATER,
    })
}

fn after_failure<T>(_: Arc<DynamicObject>, _: &Error, _: Arc<T>) -> Action {
    Action::requeue(SOON)
}

async fn log<T>(result: Result<T, controller::Error<Error, watcher::Error>>) {
    use controller::Error::{ObjectNotFound, ReconcilerFailed};
    match result {
        Ok(_) | Err(ObjectNotFound(_) | ReconcilerFailed(Error::Outdated, _)) => {}
        Err(ReconcilerFailed(error, object)) => tracing::warn!(%object, %error, "cannot reconcile"),
        Err(error) => tracing::warn!("{:#}", anyhow::Error::from(error)),
    }
}
