//! `Resources.Apply`, and what other calls share with it.

use tonic::Status;
use windlass_core::{Action, Applied, Edit, FieldChange, Name, Reply, Submitted};
use windlass_proto::{
    json::to_value,
    v1::{self, apply_result},
};

use super::{Api, blocking, documents, request};
use crate::access::Caller;

pub(super) async fn apply(
    api: &Api,
    caller: &Caller,
    mut request: v1::ApplyRequest,
) -> Result<Vec<v1::ApplyResult>, Status> {
    // They are no part of what a request id stands for, as fewer may be left when the call is repeated.
    let pruned = pruned(caller, &std::mem::take(&mut request.pruned))?;
    let (dry_run, parser) = (request.validate_only, api.clone());
    let read = move || {
        let id = parser.request_id("Apply", &request.request_id, &request)?;
        Ok::<_, Status>((id.filter(|_| !dry_run), documents::read(&request)?))
    };
    let (id, documents) = blocking(&api.parsers, read).await??;

    if !dry_run {
        check_uploads(api, caller, &documents).await?;
    }
    match api.act(caller, id, Action::Apply { documents, pruned, dry_run }).await? {
        Reply::Applied(applied) => Ok(applied.into_iter().map(result).collect()),
        _ => Err(request::mismatched()),
    }
}

pub(super) fn pruned(caller: &Caller, named: &[v1::Metadata]) -> Result<Vec<Name>, Status> {
    named.iter().map(|it| caller.name(&it.namespace, &it.name)).collect()
}

/// Refuses a source that is not stored, or whose content the caller has not shown that it has.
pub(super) async fn check_uploads(
    api: &Api,
    caller: &Caller,
    documents: &[Submitted],
) -> Result<(), Status> {
    let uploads = documents.iter().filter_map(|it| Some(it.upload.as_ref()?.to_string()));
    let uploads: Vec<_> = uploads.collect();
    if !uploads.is_empty()
        && let Some(digest) = api.missing_blobs(caller, uploads).await?.first()
    {
        return Err(Status::failed_precondition(format!(
            "the source {digest} is not stored; upload it with Blobs.Upload, then apply again"
        )));
    }
    Ok(())
}

pub(super) fn field_change(change: FieldChange) -> v1::FieldChange {
    v1::FieldChange {
        path: change.path,
        before: change.before.as_ref().map(to_value),
        after: change.after.as_ref().map(to_value),
    }
}

pub(super) fn result(applied: Applied) -> v1::ApplyResult {
    let action = match applied.edit {
        Edit::Created => apply_result::Action::Created,
        Edit::Updated => apply_result::Action::Updated,
        Edit::Unchanged => apply_result::Action::Unchanged,
    };
    v1::ApplyResult {
        kind: applied.kind,
        namespace: applied.name.namespace,
        name: applied.name.name,
        action: action.into(),
        generation: applied.generation.unwrap_or_default().0,
        plans: applied.plans,
        reason: applied.reason,
        changes: applied.changes.into_iter().map(field_change).collect(),
        error: String::new(),
    }
}
