//! Reconciles one Resource object.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use kube::{ResourceExt, api::DynamicObject};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tonic::Code;
use windlass_client::Key;
use windlass_proto::{
    json::from_struct,
    v1::{ApproveRequest, DeleteRequest, RejectRequest, Resource},
};
use windlass_spec::{BlueprintSpec, Document, Labels};

use crate::{
    blueprint,
    crds::Kind,
    document::{self, APPROVE, ORPHAN, REJECT},
    error::{Error, Hold, Result, hold_in},
    objects::{Objects, has_finalizer},
    scheduler::Scheduler,
    secrets::Secrets,
    status::{Decision, Status},
};

/// Those of one namespace.
pub struct Resources {
    pub objects: Objects,
    pub secrets: Secrets,
    scheduler: Scheduler,
    namespace: String,
    /// What was last applied for each name. After a restart each is applied once more, to no effect.
    applied: Mutex<HashMap<String, Applied>>,
    hasher: RandomState,
}

#[derive(PartialEq)]
struct Applied {
    /// Of the manifest, Secrets and all.
    hash: u64,
    /// The generation that this gave it in Windlass. Any other is somebody else's spec.
    generation: u32,
}

enum Outcome {
    /// The object may go.
    Released,
    Report(Box<Status>, Option<Hold>),
}

impl Resources {
    pub fn new(cluster: &kube::Client, scheduler: Scheduler, namespace: &str) -> Self {
        Self {
            objects: Objects::new(cluster, Kind::Resource, Some(namespace)),
            secrets: Secrets::new(cluster, namespace),
            scheduler,
            namespace: namespace.into(),
            applied: Mutex::default(),
            hasher: RandomState::new(),
        }
    }

    /// Gives what keeps the object from Windlass, if anything does.
    pub async fn reconcile(&self, object: &DynamicObject) -> Result<Option<Hold>> {
        if !has_finalizer(object) {
            if !is_deleted(object) {
                self.objects.set_finalizer(object, true).await?;
            }
            return Ok(None);
        }
        let (status, hold) = match hold_in(self.mirror(object).await)? {
            Ok(Outcome::Released) => {
                self.applied.lock().remove(&object.name_any());
                return self.objects.set_finalizer(object, false).await.map(|()| None);
            }
            Ok(Outcome::Report(status, hold)) => (*status, hold),
            Err(hold) => (Status::written(object), Some(hold)),
        };
        self.objects.report(object, hold.iter().fold(status, Status::held)).await?;
        Ok(hold)
    }

    async fn mirror(&self, object: &DynamicObject) -> Result<Outcome> {
        if is_deleted(object) && self.objects.goes_with_its_kind(object).await? {
            return Ok(Outcome::Released);
        }
        let key = Key::new(&self.namespace, &object.name_any());
        let live = self.scheduler.client()?.find(&key).await?;
        let mut hold = match &live {
            Some(live) if is_deleted(object) && is_applied_for(live, object) => {
                hold_in(self.delete(object, live).await)?.err()
            }
            _ if is_deleted(object) => return Ok(Outcome::Released),
            _ => hold_in(self.apply(object, live.as_ref()).await)?.err(),
        };
        let client = self.scheduler.client()?;
        let mut live = client.find(&key).await?;
        if live.iter().flat_map(|it| &it.status).any(|it| it.pending_approvals > 0) {
            live = Some(client.resource_with_tasks(&key).await?);
        }
        let Some(live) = live.filter(|it| is_applied_for(it, object)) else {
            let mut status = Status::default();
            status.uid = Status::written(object).uid;
            return match hold {
                _ if is_deleted(object) => Ok(Outcome::Released),
                Some(hold) => Ok(Outcome::Report(Box::new(status), Some(hold))),
                None => Err(Error::Outdated),
            };
        };
        let generation = live.metadata.as_ref().map(|it| it.generation);
        if hold.is_none()
            && !is_deleted(object)
            && generation != self.applied.lock().get(&key.name).map(|it| it.generation)
        {
            return Err(Error::Outdated);
        }
        let mut status = Status::of(&live);
        hold = hold.or(hold_in(self.decide(object, &mut status).await)?.err());
        Ok(Outcome::Report(Box::new(status), hold))
    }

    /// Applies the object. If that is refused, the spec in force still gets its Secrets and `suspend`.
    /// Gives whether anything was sent.
    async fn apply(&self, object: &DynamicObject, live: Option<&Resource>) -> Result<bool> {
        let stored = live
            .and_then(|it| it.metadata.as_ref())
            .map(|it| it.annotations.clone())
            .unwrap_or_default();
        check_ownership(object, live, &stored)?;
        let sent = match document::of(Kind::Resource, object, &stored) {
            Ok(document) => self.send(object, document, live).await,
            Err(hold) => Err(hold.into()),
        };
        if let (Err(Error::Held(_)), Some(live)) =
            (&sent, live.filter(|it| is_applied_for(it, object)))
            && let Err(hold) =
                hold_in(self.send(object, document::in_force(object, live), Some(live)).await)?
        {
            tracing::debug!(cause = hold.message(), "the spec in force is left as it is");
        }
        sent
    }

    /// Applies a document with the Secrets that it names, unless Windlass has just those.
    async fn send(
        &self,
        object: &DynamicObject,
        document: Value,
        live: Option<&Resource>,
    ) -> Result<bool> {
        let name = object.name_any();
        let mut documents = self.secrets_of(&name, &document).await?;
        documents.push(document);
        let manifest: String = documents.iter().map(|it| format!("---\n{it}\n")).collect();
        let hash = self.hasher.hash_one(&manifest);
        let own = live.filter(|it| is_applied_for(it, object)).and_then(|it| it.metadata.as_ref());
        if own.is_some_and(|it| {
            self.applied.lock().get(&name) == Some(&Applied { hash, generation: it.generation })
        }) {
            return Ok(false);
        }
        self.objects.confirm(object).await?;
        let generation = self.scheduler.apply(manifest).await?.generation;
        self.applied.lock().insert(name, Applied { hash, generation });
        Ok(true)
    }

    async fn secrets_of(&self, name: &str, document: &Value) -> Result<Vec<Value>> {
        let Document::Resource(resource) = document::parse(document)? else {
            return Err(Hold::invalid("expected a Resource").into());
        };
        let mut blueprint: Option<BlueprintSpec> = None;
        if let Some(named) = &resource.spec.blueprint {
            let missing = || {
                Hold::Missing(format!(
                    "there is no Blueprint `{}` of version `{}`",
                    named.name, named.version
                ))
            };
            let stored =
                blueprint::find(&self.scheduler, named.clone()).await?.ok_or_else(missing)?;
            blueprint = serde_json::from_value(json!(stored.spec.as_ref().map(from_struct))).ok();
        }
        // The scheduler names what is wrong with a spec that cannot be resolved.
        let resolved = windlass_spec::resolve_stored(&resource.spec, blueprint.as_ref());
        self.secrets
            .read(name, resolved.iter().flat_map(|it| it.secrets()).collect(), &self.scheduler)
            .await
    }

    /// A deletion that has failed is resumed when the object changes, as by a new mark.
    async fn delete(&self, object: &DynamicObject, live: &Resource) -> Result<()> {
        let orphan = document::is_set(object, ORPHAN)?;
        let is_under_way = live.metadata.as_ref().is_some_and(|it| it.delete_time.is_some());
        // The object's last edit may say what its deletion is to spare.
        let applied =
            if orphan { Ok(true) } else { hold_in(self.apply(object, Some(live)).await)? };
        let lifecycle =
            live.spec.as_ref().map(from_struct).and_then(|mut it| it.remove("lifecycle"));
        match applied {
            Ok(false) if is_under_way => return Ok(()),
            Err(hold) if is_under_way => return Err(hold.into()),
            Err(hold)
                if object.data["spec"]
                    .get("lifecycle")
                    .is_some_and(|it| Some(it) != lifecycle.as_ref()) =>
            {
                let cause = hold.message();
                return Err(Hold::DeleteRefused(format!(
                    "`spec.lifecycle` has changed, and cannot be applied: {cause}"
                ))
                .into());
            }
            _ => self.objects.confirm(object).await?,
        }
        let (name, namespace) = (object.name_any(), self.namespace.clone());
        self.scheduler
            .delete(DeleteRequest { name, namespace, orphan, ..Default::default() })
            .await
            .map(drop)
    }

    /// Approves or rejects what waits with the digest of an annotation. The run is first written to
    /// the status, so that an annotation that stays decides nothing in a later run.
    async fn decide(&self, object: &DynamicObject, status: &mut Status) -> Result<()> {
        let [approved, rejected] =
            [APPROVE, REJECT].map(|key| object.annotations().get(key).map(|it| it.trim()));
        let is_named = |digest: &str| [approved, rejected].contains(&Some(digest));
        let written = Status::written(object).decision.filter(|it| is_named(&it.digest));
        status.decision = written.clone();
        let waiting = status.approvals.iter().find(|it| is_named(&it.digest));
        let Some((approval, run)) = waiting.zip(status.last_run.as_ref()) else { return Ok(()) };
        let decision = Decision { digest: approval.digest.clone(), run: run.number };
        match written.filter(|it| it.digest == decision.digest) {
            None => status.decision = Some(decision),
            Some(written) if written != decision => {}
            Some(Decision { digest, .. }) => {
                let (name, namespace, client) =
                    (object.name_any(), self.namespace.clone(), self.scheduler.client()?);
                let reason = "by an annotation in Kubernetes".into();
                let answer = if rejected == Some(&digest) {
                    client
                        .reject(RejectRequest {
                            name,
                            namespace,
                            digest,
                            reason,
                            ..Default::default()
                        })
                        .await
                } else {
                    client
                        .approve(ApproveRequest {
                            name,
                            namespace,
                            digest,
                            reason,
                            ..Default::default()
                        })
                        .await
                };
                answer.map_err(|it| {
                    if it.is(Code::FailedPrecondition) { Error::Outdated } else { it.into() }
                })?;
            }
        }
        Ok(())
    }
}

fn is_deleted(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some()
}

fn is_applied_for(live: &Resource, object: &DynamicObject) -> bool {
    let uid = live.metadata.as_ref().and_then(|it| document::applied_for(&it.annotations));
    uid.is_some()
        && uid == object.metadata.uid.as_deref()
        && live.status.as_ref().is_none_or(|it| it.owner.is_empty())
}

/// A new object takes over the resource of its name. One that has lost it does not take it back, or
/// two clusters would undo each other without end.
fn check_ownership(
    object: &DynamicObject,
    live: Option<&Resource>,
    stored: &Labels,
) -> Result<(), Hold> {
    if let Some(parent) =
        live.and_then(|it| it.status.as_ref()).map(|it| &it.owner).filter(|it| !it.is_empty())
    {
        return Err(Hold::Conflict(format!("the resource of this name is a child of `{parent}`")));
    }
    let has_had_it = Status::written(object).uid.is_some();
    match document::applied_for(stored) {
        Some(other) if has_had_it && Some(other) != object.metadata.uid.as_deref() => {
            Err(Hold::Conflict(format!(
                "the object with the uid {other} has taken the resource over; to take it back, delete this one and create it again"
            )))
        }
        _ => Ok(()),
    }
}
