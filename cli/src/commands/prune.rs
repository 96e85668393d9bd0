//! `windlass apply --prune`: deleting the resources that match a selector and are not in the input.

use std::{collections::BTreeSet, mem, time::Instant};

use windlass_manifests::Manifests;
use windlass_proto::v1::{
    ApplyRequest, DeleteRequest, Disposal, ListResourcesRequest, Metadata, Resource,
};

use super::{
    arguments::{Files, Scope, Waiting},
    batch::Batch,
    deletions,
};
use crate::{
    client::Client,
    error::{Error, Exit, Result},
    key::{ALL_NAMESPACES, Key},
    manifests,
    status::ResourceExt,
    view::{Line, Tone, inventory, out},
    wait::Wait,
};

pub struct Prune<'a> {
    scope: &'a Scope,
    applied: Vec<Key>,
    kept: BTreeSet<Key>,
    /// Why the input may lack resources that are still meant to be there.
    doubt: Option<String>,
}

impl<'a> Prune<'a> {
    /// A generator that failed gives no resources, which must not come to mean "delete them all".
    pub fn new(scope: &'a Scope, files: &Files, manifests: &Manifests) -> Result<Self> {
        let applied = manifests::keys(manifests);
        if applied.is_empty() {
            return Err(Error::usage(
                "the input holds no Resource, so --prune would take all that match; \
                 for that, use `windlass delete -l SELECTOR`",
            ));
        }
        // In a dry run, one that would be renamed still has its old name.
        let previous = manifests.resources().filter_map(|it| {
            Some(Key::new(&it.metadata.namespace, it.metadata.previous_name.as_ref()?))
        });
        let kept = applied.iter().cloned().chain(previous).collect();
        Ok(Self { scope, applied, kept, doubt: files.doubt(manifests)? })
    }

    /// Where the input's resources are: a context's namespace alone is no reason to delete there.
    fn namespaces(&self) -> BTreeSet<&str> {
        if self.scope.all_namespaces {
            return [ALL_NAMESPACES].into();
        }
        self.kept.iter().map(|key| key.namespace.as_str()).collect()
    }

    /// Those whose objects would be destroyed. The scheduler checks the apply against them.
    pub async fn doomed(&self, client: &Client) -> Result<Vec<Metadata>> {
        Ok(doomed(&self.unlisted(client).await?))
    }

    /// A deletion that is under way is left to go on, and a child to its parent.
    async fn unlisted(&self, client: &Client) -> Result<Vec<Resource>> {
        let mut resources = Vec::new();
        for namespace in self.namespaces() {
            let request =
                ListResourcesRequest { namespace: namespace.into(), ..self.scope.request(client) };
            resources.extend(client.list(request).await?);
        }
        resources.retain(|it| !self.kept.contains(&Key::of(it)) && !it.is_deleting());
        resources.retain(|it| it.status.as_ref().is_none_or(|status| status.owner.is_empty()));
        Ok(resources)
    }

    /// Those to delete, dependants first.
    pub async fn surplus(&self, client: &Client) -> Result<Vec<Resource>> {
        let resources = self.unlisted(client).await?;
        if let Some(first) = resources.first()
            && let Some(doubt) = &self.doubt
        {
            let key = Key::of(first);
            return Err(Error::usage(format!("nothing is pruned: {key} would be, but {doubt}")));
        }
        Ok(deletions::dependants_first(resources))
    }

    pub async fn preview(&self, client: &Client) -> Result<Exit> {
        let mut exit = Exit::Done;
        for resource in self.surplus(client).await? {
            let key = Key::of(&resource);
            if resource.prevents_destroy() {
                let refusal =
                    Error::usage("it cannot be pruned: it has `lifecycle.preventDestroy`");
                exit = exit.max(refusal.report_for(&key));
                continue;
            }
            let headline =
                Line::from(format!("Resource {key} would be ")).with("pruned", Tone::Bad);
            let fate = inventory::fate(&resource, orphans(&resource));
            let lines = [headline].into_iter().chain(fate.map(|line| line.indent(2)));
            out::read_or_not(out::print(lines))?;
        }
        Ok(exit)
    }

    /// Deletes them, and then waits for that and for all that `wait` holds, if that is wanted. `applied` is
    /// the request that has stored the input.
    pub async fn execute(
        &self,
        client: &Client,
        applied: ApplyRequest,
        mut wait: Wait,
        waiting: &Waiting,
    ) -> Result<Exit> {
        let (surplus, began) = (self.surplus(client).await?, Instant::now());
        // Its objects may have moved to a resource of the input, which must hold them first.
        if let Some(key) = surplus.iter().find(|it| destroys_objects(it)).map(Key::of) {
            let input = match waiting.is_wanted() {
                true => mem::replace(&mut wait, Wait::new(client)),
                false => Wait::for_ready(client, &self.applied),
            };
            if input.finish(waiting.timeout).await? != Exit::Done {
                out::note(format!(
                    "Nothing is pruned: {key} would be destroyed, and a resource that may take \
                     over its objects is not Ready."
                ));
                return Ok(Exit::Failed);
            }
            // Only now is it known what the input has adopted.
            client
                .apply(ApplyRequest { pruned: doomed(&surplus), validate_only: true, ..applied })
                .await?;
        }
        let waiting = &waiting.after(began.elapsed());
        if waiting.is_wanted() {
            let keys: Vec<_> = surplus.iter().map(Key::of).collect();
            wait.note_history(&keys).await?;
        }
        let requests = surplus.iter().map(|resource| {
            let metadata = resource.metadata.clone().unwrap_or_default();
            DeleteRequest {
                name: metadata.name,
                namespace: metadata.namespace,
                // Its labels and its `onDelete` are what was read, or else it is refused.
                etag: metadata.etag,
                orphan: orphans(resource),
                ..Default::default()
            }
        });
        let mut batch = Batch::joining(wait, waiting);
        deletions::delete_all(client, requests.collect(), &mut batch).await?;
        batch.finish().await
    }
}

fn orphans(resource: &Resource) -> bool {
    resource.on_delete() != Disposal::Destroy
}

fn destroys_objects(resource: &Resource) -> bool {
    !orphans(resource) && resource.inventory().iter().any(|entry| entry.destroyable)
}

fn doomed(surplus: &[Resource]) -> Vec<Metadata> {
    let name = |Key { namespace, name }| Metadata { namespace, name, ..Default::default() };
    surplus.iter().filter(|it| !orphans(it)).map(|it| name(Key::of(it))).collect()
}
