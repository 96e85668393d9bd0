//! Clients that ask for random things, and ask again when they get no answer.

use fastrand::Rng;
use windlass_core::*;

use super::manifests::{Manifest, NAMES, PLANS, TASKS, one_in, pick, secret};
use crate::requests::{annotate, apply, cancel, name, retry_posthook, trigger};

pub struct Client {
    pub manifests: [Manifest; 3],
    asked: u32,
    /// A request that was answered UNAVAILABLE.
    pub unanswered: Option<Command>,
}

impl Client {
    pub fn new(rng: &mut Rng, limit: u32) -> Self {
        Self {
            manifests: NAMES.map(|name| Manifest::draw(rng, name, limit)),
            asked: 0,
            unanswered: None,
        }
    }

    pub fn command(&mut self, action: Action) -> Command {
        self.asked += 1;
        let request = RequestId { id: self.asked.to_string(), fingerprint: String::new() };
        Command { request: Some(request), requester: "someone".into(), action }
    }

    pub fn apply_all(&mut self) -> Command {
        let texts: Vec<_> = self.manifests.iter().map(Manifest::text).collect();
        self.command(apply(&texts.join("\n---\n"), false))
    }

    pub fn draw(&mut self, rng: &mut Rng) -> Command {
        let at = rng.usize(..NAMES.len());
        // Each request has a reason of its own, by which its run is known.
        let (target, unique) = (NAMES[at], format!("request{}", self.asked));
        let action = match rng.u32(..27) {
            0..7 => {
                self.manifests[at].edit(rng, &unique);
                apply(&self.manifests[at].text(), false)
            }
            7 => apply(&self.manifests[at].text(), rng.bool()),
            8 => apply(&secret(&format!("hunter{}", rng.u32(..3))), false),
            9 | 10 => cancel(target, rng.bool()),
            11..15 => Action::Retry(
                name(target),
                Retry {
                    run: None,
                    from: one_in(rng, 3)
                        .then(|| pick(rng, &["t0", "t1", "t2", "phases", "posthook"]).into()),
                    skip: Vec::from_iter(one_in(rng, 5).then(|| pick(rng, &TASKS).into())),
                    id: one_in(rng, 4).then(|| "once".into()),
                    abandon: rng.bool(),
                    reason: unique,
                },
            ),
            15 => trigger(target, pick(rng, &PLANS), &unique),
            16 => annotate(target, "windlass/retry", &unique),
            17 => retry_posthook(target, "deployPosthook", None),
            18..21 => Action::Answer(
                name(target),
                Answer {
                    granted: !one_in(rng, 5),
                    task: rng.bool().then(|| pick(rng, &TASKS).into()),
                    ..Answer::default()
                },
            ),
            21 if rng.bool() => Action::Suspend(name(target)),
            21 => Action::Resume(name(target)),
            22 => Action::ResumeGroup("g".into()),
            23 => Action::Sync(name(target)),
            24 => Action::Observe(name(target)),
            _ => Action::Delete { name: name(target), etag: None, orphan: one_in(rng, 4) },
        };
        self.command(action)
    }
}

/// What a person would do for a resource that waits for one.
pub fn help(resource: &Resource) -> Option<Action> {
    let target = &resource.metadata().name;
    let run = resource.last_run().filter(|run| run.header.ended.is_none());
    let waiting = run.iter().flat_map(|run| run.rows.values()).find_map(|row| match &row.state {
        TaskState::Approval { digest, .. } => {
            let answer =
                Answer { granted: true, digest: Some(digest.0.clone()), ..Answer::default() };
            Some(Action::Answer(name(target), answer))
        }
        TaskState::Lost { .. } => Some(cancel(target, true)),
        // It may be keeping its group's only slot.
        TaskState::Held if resource.status().activity == Activity::Blocked => {
            Some(cancel(target, false))
        }
        _ => None,
    });
    waiting.or_else(|| {
        resource.status().conditions.iter().find_map(|condition| match condition.reason.as_str() {
            "Suspended" if resource.deleting().is_none() => Some(Action::Resume(name(target))),
            "DeleteFailed" => Some(Action::Retry(name(target), Retry::default())),
            "GroupHalted" => Some(Action::ResumeGroup("g".into())),
            _ => None,
        })
    })
}
