//! Approvals and rejections by annotation.

use kube::{ResourceExt, api::DynamicObject};
use tonic::Code;
use windlass_proto::v1::{ApproveRequest, RejectRequest};

use crate::{
    document::{APPROVE, REJECT},
    error::{Error, Result},
    scheduler::Scheduler,
    status::{Decision, Status},
};

/// Approves or rejects what waits with the digest of an annotation. The run is first written to
/// the status, so that an annotation that stays decides nothing in a later run.
pub async fn decide(
    scheduler: &Scheduler,
    object: &DynamicObject,
    status: &mut Status,
) -> Result<()> {
    let [approved, rejected] =
        [APPROVE, REJECT].map(|key| object.annotations().get(key).map(|it| it.trim()));
    let is_named = |digest: &str| [approved, rejected].contains(&Some(digest));
    let written = Status::written(object).decision.filter(|it| is_named(&it.digest));
    status.decision = written.clone();
    let waiting = status.approvals.iter().find(|it| is_named(&it.digest));
    let Some(approval) = waiting else { return Ok(()) };
    let run = status.last_run.as_ref().map_or(0, |it| it.number);
    let decision = Decision { digest: approval.digest.clone(), run };
    match written.filter(|it| it.digest == decision.digest) {
        None => status.decision = Some(decision),
        Some(written) if written != decision => {}
        Some(Decision { digest, .. }) => {
            let (name, namespace, client) =
                (object.name_any(), object.namespace().unwrap_or_default(), scheduler.client()?);
            let reason = "by an annotation in Kubernetes".into();
            let answer = if rejected == Some(&digest) {
                client
                    .reject(RejectRequest { name, namespace, digest, reason, ..Default::default() })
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
