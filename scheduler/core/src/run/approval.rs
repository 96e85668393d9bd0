//! Tasks that wait for a person.

use serde_json::json;

use super::{
    Run,
    scope::Scope,
    table::{Proposal, TaskState},
    transitions::TaskMut,
    wording::by,
};
use crate::{
    model::{Answer, Ballot, Digest, Failure, Refusal, Requester, Tally, TaskIndex, standing},
    revision::Spec,
};

/// Shows a task's message, and waits. The digest covers the message, the task and the run, and
/// through the run its spec and source, so that it can approve nothing else.
pub(super) fn ask(task: &mut TaskMut) {
    let shown = task.get().context(task.scope).and_then(|context| {
        let definition = task.get().definition();
        context.check(definition).map_err(|error| error.to_string())?;
        // A filter may not take the mask in place of a value. Then the template itself is
        // shown.
        let spec =
            definition.render(&context.redacted()).unwrap_or_else(|_| definition.spec.clone());
        Ok(spec["message"].as_str().unwrap_or_default().to_owned())
    });
    match shown {
        Ok(message) => {
            let digest = Digest::of(&json!([
                task.run.header().nonce,
                task.index.0,
                task.run.checksum().0,
                message
            ]));
            await_approval(task, digest, message);
        }
        Err(cause) => task.fail(Failure::fatal(cause)),
    }
}

/// Waits for the approval of what an attempt has planned. Its digest is that attempt's alone.
pub(super) fn propose(task: &mut TaskMut, message: String, proposal: Proposal) {
    if !task.get().may_start() {
        return task.set_state(TaskState::Cancelled);
    }
    let attempt = task.get().row().attempts.last().map(|last| last.nonce);
    let digest = Digest::of(&json!([attempt, proposal.plan.0, proposal.text]));
    task.edit().proposal = Some(Box::new(proposal));
    await_approval(task, digest, message);
}

fn await_approval(task: &mut TaskMut, digest: Digest, message: String) {
    let standing = standing(task.get().definition().approval_rule().as_slice(), &[]);
    task.set_state(TaskState::Approval { digest, message, votes: Vec::new(), standing });
}

/// Takes a person's answer, and says what came of it. The rule that the `declared` spec has for
/// the task holds too, as a rollback or a deletion may run an older definition.
pub(crate) fn answer(
    run: &mut Run,
    (answer, voter): (&Answer, &Requester),
    (declared, requesters): (&Spec, Vec<String>),
    scope: &mut Scope,
) -> Result<String, Refusal> {
    let index = addressed(run, answer)?;
    let task = &mut run.task_mut(index, scope);
    let name = &task.get().instance().name;
    let what = format!("task `{name}` of run {}", task.run.number());
    let rules = [
        task.get().definition().approval_rule(),
        declared.task(name).and_then(|it| it.approval_rule()),
    ];
    let ballot = Ballot { rules: rules.into_iter().flatten().collect(), requesters };
    if !answer.granted {
        ballot.check(voter, false)?;
        task.fail(Failure::fatal(by("rejected", &voter.name, &answer.reason)));
        return Ok(format!("rejected {what}"));
    }
    let mut state = task.get().row().state.clone();
    let TaskState::Approval { votes, standing, .. } = &mut state else {
        unreachable!("only such a task is addressed")
    };
    let note = match ballot.add(votes, voter, &answer.reason)? {
        Tally::Granted(who) => by("approved", &who, ""),
        Tally::Open(all, told) => {
            let message = format!("{what} {told}");
            (*votes, *standing) = (all, told);
            task.set_state(state);
            return Ok(message);
        }
    };
    match &mut task.edit().proposal {
        Some(proposal) => {
            proposal.granted = Some(note);
            task.enqueue();
        }
        None => task.set_state(TaskState::Approved(note)),
    }
    Ok(format!("approved {what}"))
}

fn addressed(run: &Run, answer: &Answer) -> Result<TaskIndex, Refusal> {
    let refuse = |message| Err(Refusal::Precondition(message));
    let waiting =
        run.execution.asking.iter().filter_map(|index| match &run.task(*index).row().state {
            TaskState::Approval { digest, .. } => Some((*index, digest)),
            _ => None,
        });
    let mut waiting: Vec<_> = waiting.collect();
    let names = waiting.iter().map(|(index, _)| format!("`{}`", run.task(*index).instance()));
    let names = names.collect::<Vec<_>>().join(", ");
    if waiting.is_empty() {
        return refuse(format!("no task of run {} waits for approval", run.number()));
    }
    if let Some(task) = &answer.task {
        waiting.retain(|(index, _)| run.task(*index).instance().is_called(task));
        if waiting.is_empty() {
            return refuse(format!("task `{task}` does not wait for approval; these do: {names}"));
        }
    }
    if let Some(given) = &answer.digest {
        waiting.retain(|(_, digest)| digest.0 == *given);
    }
    match waiting[..] {
        [(index, _)] => Ok(index),
        [] => refuse(format!(
            "the approval is stale: its digest is not that of what waits now ({names} of run \
                 {}). Look again with `windlass describe`",
            run.number()
        )),
        _ => refuse(format!("several tasks wait for approval; name one of {names}")),
    }
}
