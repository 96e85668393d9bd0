//! What one stage offers the next, and when that takes it.

use windlass_spec::{PromoteFrom, PromotionApproval, format_time};

use super::{
    admit::{Blocker, Intent, admit},
    input::{Input, ResourceView},
    status::Finding,
    step::{Revise, Step},
};
use crate::{
    model::{Answer, Generation, Name, Promote, Promoted, Refusal, Status, Time, Truth, Verdict},
    requests::{Candidate, Decision},
    revision::{Difference, Revision},
    run::by,
};

/// How an earlier stage is doing, as a later one sees it.
pub(crate) enum Offer {
    /// It has been Ready with these values, without a break, since this time.
    Ready(Promoted, Generation, Time),
    /// It is on its way, or stopped.
    Unready,
    /// It has failed, or is rolled back.
    Failed,
    /// It has nothing for this resource. The text says why.
    Unavailable(String),
}

/// What `source`, if it exists, offers the resource `taker`.
pub(crate) fn offer(
    source: Option<(ResourceView, &Status)>,
    rule: &PromoteFrom,
    taker: &Name,
) -> Offer {
    let is_open = |(it, _): &(ResourceView, &Status)| {
        let is_meant = |entry: &String| *entry == taker.namespace || *entry == taker.to_string();
        **it.spec.namespace() == taker.namespace
            || it.spec.resolved.release.promote_to.iter().any(is_meant)
    };
    // Nothing tells whether a resource exists in a namespace that has not opened it.
    let Some((source, status)) = source.filter(is_open) else {
        return Offer::Unavailable(format!(
            "does not exist, or lacks `{taker}` in its `promoteTo`"
        ));
    };
    let Some(ready) = status.ready() else { return Offer::Unready };
    if ready.status == Truth::False || source.spec.rollback().is_some() {
        return Offer::Failed;
    }
    let deployed = deployed(source).filter(|_| ready.status == Truth::True && !source.is_stopped());
    let Some((revision, since)) = deployed else { return Offer::Unready };
    match values(revision, rule) {
        Ok(values) => Offer::Ready(values, revision.spec.generation, since.max(ready.since)),
        Err(lack) => Offer::Unavailable(format!("has no {lack}")),
    }
}

/// The revision that has been put out, and when. A commit that ran nothing has not been tried.
pub(crate) fn deployed(resource: ResourceView<'_>) -> Option<(Revision<'_>, Time)> {
    let history = resource.history;
    let (run, baseline) = (history.applied()?, history.revision(history.baseline()?));
    match Difference::between(run.revision(), baseline).in_inputs() {
        false => Some((run.revision(), run.header().ended.unwrap_or_default())),
        true => Some((baseline, history.latest()?.header().ended.unwrap_or(Time(u64::MAX)))),
    }
}

/// What `rule` takes of a revision, or what that lacks.
pub(crate) fn values(revision: Revision, rule: &PromoteFrom) -> Result<Promoted, String> {
    let params = rule.params.iter().map(|name| {
        let value = revision.spec.resolved.params.get(name).filter(|it| !it.is_null());
        Ok((name.clone(), value.ok_or_else(|| format!("parameter `{name}`"))?.clone()))
    });
    let commit = revision.inputs.source.as_ref().and_then(|it| it.commit.clone());
    let commit = rule.commit.then(|| commit.ok_or("commit")).transpose()?;
    Ok(Promoted { params: params.collect::<Result<_, String>>()?, commit })
}

fn rule<'a>(input: &Input<'a>) -> Option<(&'a PromoteFrom, &'a Offer)> {
    input.resource.spec.resolved.release.promote_from.as_ref().zip(input.external.offer.as_ref())
}

/// When what is on offer has been Ready for long enough.
pub(super) fn ripens(input: &Input) -> Option<Time> {
    let (rule, Offer::Ready(_, _, since)) = rule(input)? else { return None };
    Some(*since + rule.ready_for.map(|it| it.0).unwrap_or_default())
}

fn has_taken(input: &Input, values: &Promoted) -> bool {
    input.resource.spec.declared().stored.promoted.as_deref() == Some(values)
}

/// The candidate that it should have now.
fn candidate(input: &Input) -> Option<Candidate> {
    let held = input.resource.requests.candidate();
    match rule(input)?.1 {
        Offer::Ready(values, generation, _) if ripens(input) <= Some(input.calendar) => {
            let new = || Candidate {
                values: values.clone(),
                generation: *generation,
                decision: Decision::Open,
            };
            let held = held.filter(|it| it.values == *values).cloned();
            (!has_taken(input, values)).then(|| held.unwrap_or_else(new))
        }
        Offer::Ready(..) | Offer::Unready => held.cloned(),
        // What has been rejected is not asked about again.
        Offer::Failed | Offer::Unavailable(_) => {
            held.filter(|it| matches!(it.decision, Decision::Rejected(_))).cloned()
        }
    }
}

/// Who lets a candidate through, if anyone has.
fn consent(rule: &PromoteFrom, candidate: &Candidate) -> Option<String> {
    match (&candidate.decision, rule.approval) {
        (Decision::Approved(who), _) => Some(format!(", {who}")),
        (Decision::Open, PromotionApproval::Auto) => Some(String::new()),
        (Decision::Open, PromotionApproval::Manual) | (Decision::Rejected(_), _) => None,
    }
}

fn misfit(input: &Input, Promoted { params, commit }: &Promoted) -> Option<String> {
    input.resource.spec.declared().resolved.promoted(params, commit.as_deref()).err()
}

pub(super) fn promotion_step(input: &Input) -> Option<Step> {
    let candidate = candidate(input);
    if candidate.as_ref() != input.resource.requests.candidate() {
        return Some(Step::SetCandidate(candidate));
    }
    let (candidate, from) = (candidate?, input.resource.spec.promotes_from()?);
    let consent = consent(rule(input)?.0, &candidate)?;
    admit(Intent::Promote, input).ok().filter(|()| misfit(input, &candidate.values).is_none())?;
    let author = format!("promotion from {from}{consent}");
    Some(Step::Revise(Revise::Promote(candidate.values, author)))
}

/// The candidate that waits for a person.
pub(crate) fn open_candidate(resource: ResourceView<'_>) -> Option<&Candidate> {
    let rule = resource.spec.resolved.release.promote_from.as_ref()?;
    resource
        .requests
        .candidate()
        .filter(|it| it.decision == Decision::Open && consent(rule, it).is_none())
}

/// An answer as one to the promotion, if it names that, or if nothing else waits for one.
pub(crate) fn meant_by(resource: ResourceView, answer: &Answer) -> Option<Promote> {
    let candidate = open_candidate(resource).filter(|_| answer.task.is_none())?;
    let is_asking = resource.history.active().is_some_and(|run| run.pending_approvals() > 0);
    let Answer { digest, reason, granted, .. } = answer.clone();
    let verdict = if granted { Verdict::Approve } else { Verdict::Reject };
    (digest.as_ref() == Some(&candidate.digest().0) || !is_asking).then_some(Promote {
        verdict,
        generation: None,
        digest,
        reason,
    })
}

/// What holds back a candidate that may go.
pub(super) fn blocker(input: &Input) -> Option<Blocker> {
    consent(rule(input)?.0, input.resource.requests.candidate()?)?;
    admit(Intent::Promote, input).err()
}

/// The candidate as a person's answer leaves it.
pub(crate) fn answer(
    input: &Input,
    answer: &Promote,
    requester: &str,
) -> Result<Candidate, Refusal> {
    let refuse = |message: String| Refusal::Precondition(message);
    let name = input.resource.declaration.name();
    let (_, offer) = rule(input).ok_or_else(|| refuse(format!("{name} has no `promoteFrom`")))?;
    let found = match (answer.verdict, offer) {
        (Verdict::Force, Offer::Ready(values, generation, _)) => {
            (!has_taken(input, values)).then(|| Candidate {
                values: values.clone(),
                generation: *generation,
                decision: Decision::Open,
            })
        }
        _ => input.resource.requests.candidate().cloned(),
    };
    let why = || finding(input).map(|it| it.message).unwrap_or_default();
    let candidate =
        found.ok_or_else(|| refuse(format!("nothing is up for promotion to {name}: {}", why())))?;
    if answer.generation.is_some_and(|it| it != candidate.generation)
        || answer.digest.as_ref().is_some_and(|it| *it != candidate.digest().0)
    {
        return Err(refuse(format!(
            "that is not the candidate; generation {} is, with {}",
            candidate.generation,
            candidate.values.describe()
        )));
    }
    let decision = match (answer.verdict, misfit(input, &candidate.values)) {
        (Verdict::Reject, _) => Decision::Rejected(by("rejected", requester, &answer.reason)),
        (_, Some(why)) => return Err(refuse(why)),
        (Verdict::Approve, None) => Decision::Approved(by("approved", requester, &answer.reason)),
        (Verdict::Force, None) => Decision::Approved(by("forced", requester, &answer.reason)),
    };
    Ok(Candidate { decision, ..candidate })
}

/// The Promoted condition.
pub(super) fn finding(input: &Input) -> Option<Finding> {
    let ((_, offer), resource) = (rule(input)?, input.resource);
    let from = resource.spec.promotes_from()?;
    let waits = |reason, message| Some(Finding::new(Truth::False, reason, message));
    let held = resource.requests.candidate();
    if let Some(candidate) = held.filter(|it| !matches!(it.decision, Decision::Rejected(_))) {
        let values = candidate.values.describe();
        return match (misfit(input, &candidate.values), blocker(input)) {
            (Some(why), _) => waits("PromotionFailed", format!("{values} cannot be taken: {why}")),
            (_, Some(blocker)) => {
                let Finding { reason, message, .. } = blocker.finding(resource).0;
                waits(reason, format!("{values} waits: {message}"))
            }
            _ => waits(
                "WaitingForApproval",
                format!("{values} from {from} waits for `windlass promote`"),
            ),
        };
    }
    match (offer, held) {
        (Offer::Ready(values, ..), _) if has_taken(input, values) => {
            Some(Finding::new(Truth::True, "UpToDate", format!("it has what {from} runs")))
        }
        (
            Offer::Ready(values, ..),
            Some(Candidate { values: own, decision: Decision::Rejected(who), .. }),
        ) if own == values => waits("Rejected", format!("{} was {who}", values.describe())),
        (Offer::Ready(values, ..), _) => {
            let until = format_time(ripens(input)?.0);
            waits(
                "Soaking",
                format!("{} has to stay Ready in {from} until {until}", values.describe()),
            )
        }
        (Offer::Unready, _) => waits("WaitingForStage", format!("{from} is not Ready yet")),
        (Offer::Failed, _) => {
            waits("WaitingForStage", format!("{from} has failed, or is rolled back"))
        }
        (Offer::Unavailable(why), _) => waits("PromotionFailed", format!("{from} {why}")),
    }
}
