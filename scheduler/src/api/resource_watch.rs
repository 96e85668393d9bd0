//! `Resources.Watch`.

use std::{collections::HashSet, mem, ops::Bound};

use tonic::{Response, Status, codegen::BoxStream};
use windlass_core::{Name, Namespaces, Outline, Uid};
use windlass_proto::v1;
use windlass_spec::Selector;

use super::{
    Api,
    outlet::{self, PACE},
    request,
    resource_message::{self, Draft, Omit, PAGE_BYTES},
};
use crate::{access::Caller, engine::View, refusal::invalid};

/// The most resources that one round copies on the engine's thread.
const ROUND_RESOURCES: usize = 250;

pub(super) async fn watch(
    api: &Api,
    caller: &Caller,
    request: v1::WatchResourcesRequest,
) -> Result<Response<BoxStream<v1::WatchResourcesResponse>>, Status> {
    let resume = request::given(request.resume_token).map(|token| token.parse::<u64>());
    let resume =
        resume.transpose().map_err(|_| invalid("resume_token", "is not a token of this call"))?;
    let listed = (!request.names.is_empty()).then(|| HashSet::from_iter(request.names));
    let names = match request::given(request.name) {
        Some(name) if listed.as_ref().is_some_and(|it| !it.contains(&name)) => {
            return Err(invalid("name", "is not among `names`; give one of the two"));
        }
        Some(name) => Some(HashSet::from([name])),
        None => listed,
    };
    let mut watcher = Watcher {
        names,
        scope: caller.scope(&request.namespace)?,
        selector: request::selector(&request.selector)?,
        omit: Omit { spec: request.omit_spec, outputs: request.omit_outputs },
        changed_to: 0,
        removed_to: 0,
        shown: HashSet::new(),
    };
    let engine = api.engine.clone();
    let start = engine.read(move |view| {
        let removed = watcher.start(view, resume)?;
        let mut round = watcher.round(view)?;
        round.removed.extend(removed);
        Ok((view.history.subscribe(watcher.only()), watcher, round))
    });
    let (mut changes, mut watcher, mut round) = start.await?;

    Ok(outlet::stream(|outlet| async move {
        let mut token_is_due = true;
        loop {
            let (mut drafts, mut removed) = (round.drafts.into_iter(), round.removed);
            while token_is_due || drafts.len() > 0 || !removed.is_empty() {
                let resources = resource_message::page(&mut drafts)?;
                let token = round.reached.filter(|_| drafts.len() == 0);
                let response = v1::WatchResourcesResponse {
                    resources,
                    removed: mem::take(&mut removed),
                    resume_token: token.map(|it| it.to_string()).unwrap_or_default(),
                };
                outlet.send_promptly(response).await?;
                token_is_due = false;
            }
            if round.reached.is_some() {
                tokio::time::sleep(PACE).await;
                changes.changed().await.map_err(|_| engine.unavailable())?;
            } else {
                token_is_due = true;
            }
            (round, watcher) = engine.read(|view| Ok((watcher.round(view)?, watcher))).await?;
        }
    }))
}

struct Watcher {
    /// `None` for all.
    names: Option<HashSet<String>>,
    scope: Namespaces,
    selector: Selector,
    omit: Omit,
    /// The revisions up to which the reader has been given changes, and removals.
    changed_to: u64,
    removed_to: u64,
    /// The resources that the reader may hold.
    shown: HashSet<Uid>,
}

#[derive(Default)]
struct Round {
    drafts: Vec<Draft>,
    removed: Vec<v1::Metadata>,
    /// The fleet's revision, if this round brings the reader up to it.
    reached: Option<u64>,
}

impl Watcher {
    /// Takes up where an earlier watch ended, and returns what was removed since.
    fn start(&mut self, view: &View, resume: Option<u64>) -> Result<Vec<v1::Metadata>, Status> {
        self.removed_to = view.fleet.revision();
        let Some(token) = resume else {
            self.changed_to = self.before_the_named(view).unwrap_or(0);
            return Ok(Vec::new());
        };
        let removed = view.history.removed_after(token).filter(|_| token <= self.removed_to);
        let removed = removed.ok_or_else(|| {
            Status::out_of_range(
                "what happened since the resume token is no longer known; watch again without it",
            )
        })?;
        self.changed_to = token;
        // One that has changed since may have matched then.
        let held = view.fleet.outlines(Bound::Unbounded).filter(|it| {
            let metadata = it.metadata();
            self.covers(&metadata.namespace, &metadata.name)
                && (it.revision() > token || self.selector.matches(&metadata.labels))
        });
        self.shown = held.map(Outline::uid).collect();
        let removed = removed.filter(|it| self.covers(&it.name.namespace, &it.name.name));
        Ok(removed.map(|it| gone(it.uid, &it.name.namespace, &it.name.name)).collect())
    }

    fn round(&mut self, view: &View) -> Result<Round, Status> {
        let mut round = Round::default();
        for it in view.history.removed_after(self.removed_to).ok_or_else(outlet::fell_behind)? {
            if self.shown.remove(&it.uid) {
                round.removed.push(gone(it.uid, &it.name.namespace, &it.name.name));
            }
        }
        self.removed_to = view.fleet.revision();

        let since = self.changed_to;
        let changed: Box<dyn Iterator<Item = Outline>> = match self.only() {
            Some(name) => {
                Box::new(view.fleet.find(&name).filter(|it| it.revision() > since).into_iter())
            }
            None => Box::new(
                view.history.changed_after(since).filter_map(|uid| view.fleet.outline(uid)),
            ),
        };
        let mut bytes = 0;
        for resource in changed {
            if round.drafts.len() == ROUND_RESOURCES || bytes >= PAGE_BYTES {
                return Ok(round);
            }
            self.changed_to = resource.revision();
            let (uid, metadata) = (resource.uid(), resource.metadata());
            if self.covers(&metadata.namespace, &metadata.name)
                && self.selector.matches(&metadata.labels)
            {
                let draft = Draft::new(&view.fleet, resource.resource(), self.omit);
                bytes += draft.size();
                round.drafts.push(draft);
                self.shown.insert(uid);
            } else if self.shown.remove(&uid) {
                round.removed.push(gone(uid, &metadata.namespace, &metadata.name));
            }
        }
        round.reached = Some(view.fleet.revision());
        Ok(round)
    }

    /// A revision before the last change of each resource in `names`, so that the first round need not
    /// visit the whole fleet. `None` if they cannot be looked up.
    fn before_the_named(&self, view: &View) -> Option<u64> {
        let revisions = self.named()?.filter_map(|name| Some(view.fleet.find(&name)?.revision()));
        Some(revisions.min().map_or(view.fleet.revision(), |it| it.saturating_sub(1)))
    }

    /// The resources that are watched, if they are named and in one namespace.
    fn named(&self) -> Option<impl ExactSizeIterator<Item = Name>> {
        let mut namespaces = self.scope.listed();
        let only = namespaces.next().filter(|_| namespaces.next().is_none())?;
        Some(self.names.as_ref()?.iter().map(move |name| Name::new(only, name)))
    }

    /// The one resource that is watched, if it is only one.
    fn only(&self) -> Option<Name> {
        self.named().filter(|it| it.len() == 1)?.next()
    }

    fn covers(&self, namespace: &str, name: &str) -> bool {
        self.scope.covers(namespace) && self.names.as_ref().is_none_or(|it| it.contains(name))
    }
}

fn gone(uid: Uid, namespace: &str, name: &str) -> v1::Metadata {
    v1::Metadata {
        name: name.to_owned(),
        namespace: namespace.to_owned(),
        uid: uid.to_string(),
        ..v1::Metadata::default()
    }
}
