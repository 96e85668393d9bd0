//! `Runs.List` across resources.

use std::{cmp::Reverse, collections::BinaryHeap, slice};

use tonic::Status;
use windlass_core::{Name, Namespaces, Outline, RunNumber};
use windlass_proto::v1;
use windlass_spec::Selector;

use super::{Api, list::within, request, run_message, run_reads::decode};
use crate::{access::Caller, engine::View};

/// The latest N runs all belong to the N resources whose last runs are the latest. So only those are
/// looked up in the store, and only as far back as it takes.
pub(super) async fn list(
    api: &Api,
    caller: &Caller,
    it: v1::ListRunsRequest,
) -> Result<v1::ListRunsResponse, Status> {
    let (scope, selector) = (caller.scope(&it.namespace)?, request::selector(&it.selector)?);
    let size = request::page_size(it.page_size, 50, 1000)? as usize;
    if !it.page_token.is_empty() {
        return Err(request::bad_page_token());
    }
    let found = api.engine.read(move |view| {
        let described = latest(view, &scope, &selector, size).into_iter().filter_map(|it| {
            let name = Name::new(&it.metadata().namespace, &it.metadata().name);
            Some((it.uid(), it.last_start()?.1, name, it.status().active_run.clone()))
        });
        Ok(Vec::from_iter(described))
    });
    let resources = found.await?;
    let read = api.stored(move |reader| {
        // Each resource's newest run that has not been taken yet.
        let (mut order, mut heads) = (BinaryHeap::new(), vec![None; resources.len()]);
        let mut due = Vec::from_iter(
            resources.iter().enumerate().map(|(at, it)| (at, it.1.0.saturating_add(1))),
        );
        let mut runs = Vec::new();
        while runs.len() < size {
            for (at, below) in due.drain(..) {
                let (uid, _, name, active) = &resources[at];
                for record in reader.run_headers(*uid, RunNumber(below), 1)? {
                    if let Some(table) = decode(slice::from_ref(&record))? {
                        order.push((table.header.started, *uid, at));
                        heads[at] = Some(v1::Run {
                            name: name.name.clone(),
                            namespace: name.namespace.clone(),
                            ..run_message::outline(&table.header, active.as_ref())
                        });
                    }
                }
            }
            let Some((_, _, at)) = order.pop() else { break };
            due.extend(heads[at].as_ref().map(|run| (at, run.number)));
            runs.extend(heads[at].take());
        }
        Ok(runs)
    });
    Ok(v1::ListRunsResponse { runs: read.await?, next_page_token: String::new() })
}

/// The resources whose last runs are the latest. For some namespaces, it is less work to look at all of
/// theirs than to pass over those of the others.
fn latest<'a>(
    view: &'a View,
    scope: &Namespaces,
    selector: &Selector,
    size: usize,
) -> Vec<Outline<'a>> {
    let matches = |it: &Outline| selector.matches(&it.metadata().labels);
    let outline = |uid| view.fleet.outline(uid);
    if *scope == Namespaces::All {
        return view
            .history
            .latest_started()
            .filter_map(outline)
            .filter(matches)
            .take(size)
            .collect();
    }
    let (mut latest, first) = (BinaryHeap::new(), Name::new("", ""));
    for resource in within(&view.fleet, scope, &first).filter(matches) {
        latest.extend(resource.last_start().map(|(at, _)| Reverse((at, resource.uid()))));
        if latest.len() > size {
            latest.pop();
        }
    }
    latest.into_iter().filter_map(|Reverse((_, uid))| outline(uid)).collect()
}
