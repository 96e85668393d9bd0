//! Taking a client's command: its rights, its request id and its audit entry.

use windlass_spec::BlueprintRef;

use super::{
    actions::Request,
    audit_events, reach,
    receipts::Receipts,
    reconciler::{Reconciler, settle},
    tokens::Tokens,
};
use crate::{
    model::{Action, Cause, Command, Name, Refusal, Reply},
    run::RunHeader,
};

/// Checks the requester's rights, acts once for each request id, and records what was done.
pub(super) fn take(
    reconciler: &mut Reconciler,
    receipts: &mut Receipts,
    tokens: &mut Tokens,
    command: Command,
) -> Result<Reply, Refusal> {
    let Command { request, requester, mut action } = command;
    if let Action::DeleteBlueprint(name, version) = &mut action
        && requester.check(&name.namespace).is_ok()
    {
        let named = BlueprintRef { name: name.name.clone(), version: version.clone() };
        if reconciler
            .registry()
            .blueprints
            .find(&name.namespace, &named)
            .is_some_and(|it| !it.document.is_namespaced)
        {
            name.namespace.clear();
        }
    }
    reach::authorize(reconciler.registry(), &action, &requester)?;
    let dry_run = matches!(action, Action::Apply { dry_run: true, .. });
    let request = request.filter(|_| !dry_run);
    if let Some(request) = &request
        && let Some(reply) = receipts.recall(&requester.name, request)?
    {
        return Ok(reply);
    }
    let mut intended = audit_events::intended(&action);
    if let (Action::ResumeGroup(_), Some(event)) = (&action, &mut intended) {
        event.namespaces.clone_from(&requester.namespaces);
    }
    let asks_for_run = match &action {
        Action::Trigger { name, .. }
        | Action::Retry(name, _)
        | Action::Patch(name, _)
        | Action::Rollback { name, .. } => {
            Some((name.clone(), latest_run(reconciler, name).map(|run| run.number)))
        }
        _ => None,
    };
    let id = request.as_ref().map_or("", |request| &request.id);
    let mut reply = Request { reconciler, tokens, asker: &requester, id }.act(action)?;
    if let (Some((name, before)), Reply::Done { run, message }) = (asks_for_run, &mut reply) {
        // All else was settled before, so a run that someone asked for is this request's.
        settle(reconciler);
        let asked = |run: &&RunHeader| {
            matches!(
                run.cause,
                Cause::Trigger | Cause::Retry | Cause::Mark | Cause::Operation | Cause::Rollback
            )
        };
        *run = latest_run(reconciler, &name)
            .filter(asked)
            .map(|run| run.number)
            .filter(|number| Some(*number) != before);
        if let Some(number) = run {
            message.push_str(&format!(", as run {number}"));
        }
    }
    if !dry_run {
        for event in audit_events::done(intended, &reply) {
            reconciler.audit(&requester.name, event);
        }
    }
    if let Some(request) = request {
        let now = reconciler.dispatcher.now();
        receipts.remember(
            &requester.name,
            request,
            reply.clone(),
            now,
            &mut reconciler.batch.changes,
        );
        expire_receipts(reconciler, receipts);
    }
    Ok(reply)
}

pub(super) fn expire_receipts(reconciler: &mut Reconciler, receipts: &mut Receipts) {
    let Reconciler { dispatcher, batch, .. } = reconciler;
    receipts.expire(dispatcher.now(), dispatcher.timers(), &mut batch.changes);
}

fn latest_run<'a>(reconciler: &'a Reconciler, name: &Name) -> Option<&'a RunHeader> {
    Some(&reconciler.registry().index.named(name)?.last_run()?.header)
}
