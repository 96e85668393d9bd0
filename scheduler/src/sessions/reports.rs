//! What runners say, checked and put into the core's words.

use std::{num::NonZeroU64, time::Duration};

use prost::Message;
use serde_json::Value;
use windlass_core::{
    CommitLog, Digest, Ending, Failure, MalformedId, ObjectIdentity, ObjectState, Observation,
    Profile, Report, RunnerId, Snapshot, Token,
};
use windlass_proto::v1::{self, attempt_result::Outcome, check_report::Verdict};
use windlass_spec::{GIT_CAPABILITY, JsonMap, limits};

use super::predictions::prediction;
use crate::{
    digest,
    engine::Hello,
    store::{Chunk, LogWrite},
};

/// Of a message for people. It ends up in conditions, and so in every list of resources.
const MESSAGE_BYTES: usize = 16 << 10;
/// Of a commit's author, and of its subject.
const LINE_CHARS: usize = 200;

/// A message that no runner should send.
#[derive(Debug, thiserror::Error)]
pub(super) enum Malformed {
    #[error(transparent)]
    Id(#[from] MalformedId),
    #[error(transparent)]
    Digest(#[from] digest::MalformedDigest),
    #[error("a stream starts with `hello`, and has only one")]
    Hello,
    #[error("`runner_id` must have 1 to {} characters, all printable ASCII", limits::NAME_CHARS)]
    RunnerId,
    #[error("{0} is missing or unknown to this scheduler, which may be older than the runner")]
    Missing(&'static str),
    #[error("it is over the limit of 64 MiB")]
    TooLarge,
    #[error("line number {0} is out of range")]
    Line(u64),
}

pub(super) fn hello(hello: v1::Hello, token: &Token) -> Result<(RunnerId, Hello), Malformed> {
    let id = hello.runner_id;
    if !(1..=limits::NAME_CHARS).contains(&id.len()) || !id.bytes().all(|it| it.is_ascii_graphic())
    {
        return Err(Malformed::RunnerId);
    }
    let capacity = hello.capacity.ok_or(Malformed::Missing("`capacity`"))?;
    let hello = Hello {
        // No scheduler has given out any other.
        attempts: hello.attempts.iter().filter_map(|id| id.parse().ok()).collect(),
        paused: given(capacity.pause_reason),
        profile: Profile {
            name: hello.name,
            labels: hello.labels,
            namespaces: token.grant.namespaces.clone(),
            kinds: hello.kinds.into_iter().collect(),
            slots: capacity.slots,
            git: hello.git && hello.capabilities.iter().any(|it| it == GIT_CAPABILITY),
            capabilities: hello.capabilities.into_iter().collect(),
            tools: hello.tools.unwrap_or_default().versions,
            version: hello.version,
            instance: NonZeroU64::new(hello.instance),
        },
    };
    Ok((RunnerId::new(&token.name, &id), hello))
}

pub(super) fn capacity(capacity: v1::Capacity) -> Report {
    Report::Capacity { slots: capacity.slots, paused: given(capacity.pause_reason) }
}

/// Fails only if it names no attempt. Whatever else is wrong with it fails the attempt.
pub(super) fn result(result: v1::AttemptResult) -> Result<Report, Malformed> {
    let (attempt, log_lines) = (result.attempt_id.parse()?, line(result.log_lines).unwrap_or(0));
    let ending = ending(result)
        .unwrap_or_else(|error| fatal(format!("the scheduler cannot take its result: {error}")));
    Ok(Report::Result { attempt, log_lines, ending })
}

fn ending(result: v1::AttemptResult) -> Result<Ending, Malformed> {
    if result.encoded_len() > limits::RESULT_BYTES {
        return Err(Malformed::TooLarge);
    }
    Ok(match result.outcome.ok_or(Malformed::Missing("its outcome"))? {
        Outcome::Done(it) => done(it).unwrap_or_else(fatal),
        Outcome::Unchanged(_) => Ending::Unchanged,
        Outcome::Failed(failed) => Ending::Failed {
            retry_after: pause(failed.retry_after),
            failure: Failure {
                message: clip(failed.message),
                fatal: failed.fatal,
                exit_code: failed.exit_code,
                log_tail: failed.log_tail,
            },
        },
        Outcome::Yielded(yielded) => {
            Ending::Yielded { after: pause(yielded.after), message: clip(yielded.message) }
        }
        Outcome::Proposed(proposed) => Ending::Proposed {
            plan: digest::parse(proposed.plan)?,
            message: clip(proposed.message),
            text: proposed.text,
        },
        Outcome::Previewed(it) => {
            prediction(it).map_or_else(fatal, |it| Ending::Previewed(it.into()))
        }
        Outcome::Cancelled(_) => Ending::Cancelled,
        Outcome::Interrupted(interrupted) if interrupted.unknown => {
            Ending::Unknown(clip(interrupted.message))
        }
        Outcome::Interrupted(interrupted) => Ending::Interrupted(clip(interrupted.message)),
        Outcome::Declined(_) => Ending::Declined,
    })
}

/// A failure that another attempt would only repeat.
pub(super) fn fatal(message: String) -> Ending {
    let failure = Failure { message: clip(message), fatal: true, ..Failure::default() };
    Ending::Failed { failure, retry_after: Duration::ZERO }
}

fn done(done: v1::attempt_result::Done) -> Result<Ending, String> {
    let artifacts = given(done.artifacts).map(digest::parse).transpose();
    Ok(Ending::Done {
        outputs: outputs(&done.outputs_json)?,
        inputs_digest: given(clip(done.inputs_digest)),
        tainted: done.tainted_outputs,
        observation: done.observation.map(observation),
        artifacts: artifacts.map_err(|error| format!("its artifacts cannot be found: {error}"))?,
    })
}

fn observation(observation: v1::Observation) -> Observation {
    Observation {
        state: match observation.state() {
            v1::ThingState::Unspecified => None,
            v1::ThingState::Absent => Some(ObjectState::Absent),
            v1::ThingState::Running => Some(ObjectState::Running),
            v1::ThingState::Stopped => Some(ObjectState::Stopped),
            v1::ThingState::Changing => Some(ObjectState::Changing),
            v1::ThingState::Error => Some(ObjectState::Error),
            v1::ThingState::Unknown => Some(ObjectState::Unknown),
        },
        detail: clip(observation.detail),
        differences: observation.differences,
        surplus: observation.surplus,
        deleted_parts: observation.deleted_parts,
        adopted: observation.adopted,
        identity: observation.identity.map(identity),
    }
}

fn identity(
    v1::ObjectIdentity { origins, parts, digest }: v1::ObjectIdentity,
) -> Box<ObjectIdentity> {
    Box::new(ObjectIdentity {
        origins: origins.into_iter().map(clip).collect(),
        digest: clip(digest),
        parts: parts.into_iter().collect(),
    })
}

/// The messages quote nothing, as outputs may be sensitive.
pub(super) fn outputs(json: &str) -> Result<JsonMap, String> {
    if json.is_empty() {
        return Ok(JsonMap::new());
    }
    if json.len() > limits::OUTPUTS_BYTES {
        return Err(format!("its outputs are {} bytes, over the limit of 1 MiB", json.len()));
    }
    let Ok(Value::Object(outputs)) = serde_json::from_str(json) else {
        return Err("its outputs are not one JSON object".into());
    };
    // Clients could not decode a deeper `Struct`.
    if outputs.values().any(|value| depth(value) >= limits::DOCUMENT_DEPTH) {
        let limit = limits::DOCUMENT_DEPTH;
        return Err(format!("its outputs are nested over the limit of {limit} levels"));
    }
    Ok(outputs)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(super) fn checkpoint(checkpoint: v1::Checkpoint) -> Result<Report, Malformed> {
    Ok(Report::Checkpoint {
        attempt: checkpoint.attempt_id.parse()?,
        sequence: checkpoint.sequence,
        data: checkpoint.data.into(),
        identity: checkpoint.identity.map(identity),
        // The checkpoint is worth keeping even if they are bad, which the result will say.
        outputs: given(checkpoint.outputs_json)
            .and_then(|json| Some((outputs(&json).ok()?, checkpoint.tainted_outputs))),
    })
}

pub(super) fn log(log: v1::LogChunk) -> Result<LogWrite, Malformed> {
    Ok(LogWrite {
        attempt: log.attempt_id.parse()?,
        chunk: Chunk {
            first_line: line(log.first_line)?,
            lines: log.lines,
            unix_micros: log.unix_micros,
        },
    })
}

pub(super) fn check(check: v1::CheckReport) -> Result<Report, Malformed> {
    Ok(Report::Check {
        job: check.check_id.parse()?,
        passing: match check.verdict() {
            Verdict::Unspecified => None,
            Verdict::Passing => Some(true),
            Verdict::Failing => Some(false),
        },
        message: clip(check.message),
    })
}

pub(super) fn source(source: v1::SourceReport) -> Result<Report, Malformed> {
    let line = |text: String| text.chars().take(LINE_CHARS).collect();
    let is_digits = |it: &String| it.len() == limits::ANCESTOR_DIGITS;
    let ancestors =
        source.ancestors.into_iter().filter(is_digits).take(limits::ANCESTORS).collect();
    let log = CommitLog { author: line(source.author), subject: line(source.subject), ancestors };
    let snapshot =
        |digest: Digest| Snapshot { digest, commit: given(source.commit), log: Some(log.into()) };
    Ok(Report::Source {
        job: source.resolution_id.parse()?,
        result: match given(source.error) {
            Some(error) => Err(clip(error)),
            None => digest::parse(source.digest).map(snapshot).map_err(|it| clip(it.to_string())),
        },
    })
}

/// Leaves room to add any count of lines, within a database's signed integers.
fn line(number: u64) -> Result<u64, Malformed> {
    (number < 1 << 62).then_some(number).ok_or(Malformed::Line(number))
}

/// No pause, or a negative one, is none.
fn pause(duration: Option<prost_types::Duration>) -> Duration {
    duration.and_then(|it| it.try_into().ok()).unwrap_or_default()
}

pub(super) fn clip(mut message: String) -> String {
    if message.len() > MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        message.push('…');
    }
    message
}

fn given(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_are_one_object_within_the_limits() {
        let nested = |levels| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
        assert!(outputs("").unwrap().is_empty());
        assert!(outputs(&nested(30)).is_ok());
        assert!(outputs(&nested(31)).unwrap_err().contains("30 levels"));
        let large = format!(r#"{{"a":"{}"}}"#, "x".repeat(1 << 20));
        assert!(outputs(&large).unwrap_err().contains("1 MiB"));
        assert_eq!(outputs(r#""secret""#).unwrap_err(), "its outputs are not one JSON object");
    }
}
