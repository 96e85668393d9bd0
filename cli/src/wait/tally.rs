//! A wait for many resources, shown as counts and the few that matter now.

use std::collections::BTreeSet;

use windlass_proto::v1::{Activity, Resource, RunState};

use super::{FEW, Goal, Target, Targets, progress::holdup};
use crate::{
    hints::Hints,
    key::Key,
    status::{GROUP_HALTED, ResourceExt},
    view::{Line, Tone},
};

/// How far a resource has come. In the order in which they are counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Done,
    Failed,
    UnderWay,
    /// Its turn comes by itself.
    Queued,
    /// Its work has not started, and will not until something is mended or resumed.
    HeldBack,
}

const STAGES: [(Stage, &str, Tone); 5] = [
    (Stage::Done, "done", Tone::Good),
    (Stage::Failed, "failed", Tone::Bad),
    (Stage::UnderWay, "under way", Tone::Busy),
    (Stage::Queued, "queued", Tone::Plain),
    (Stage::HeldBack, "held back", Tone::Wary),
];

impl Stage {
    pub fn of(target: &Target) -> Self {
        let resource = target.resource.as_ref();
        if !target.over {
            return match resource.map(Resource::ready_reason) {
                Some(GROUP_HALTED) => Self::HeldBack,
                None | Some("WaitingForGroup" | "DependencyNotReady") => Self::Queued,
                Some(_) => Self::UnderWay,
            };
        }
        let is_met = match target.goal {
            Goal::Gone => !resource.is_some_and(Resource::is_deleting),
            Goal::Ready | Goal::InSync | Goal::Retried(_) => {
                resource.is_some_and(Resource::is_ready)
            }
            _ => true,
        };
        if is_met { Self::Done } else { Self::short_of_goal(resource) }
    }

    pub fn short_of_goal(resource: Option<&Resource>) -> Self {
        match resource.map(Resource::activity) {
            Some(Activity::Blocked) => Self::HeldBack,
            _ => Self::Failed,
        }
    }
}

/// Such as `30 resources: 6 done, 4 failed, 20 held back`.
pub fn counts(stages: impl IntoIterator<Item = Stage>) -> Line {
    let stages = Vec::from_iter(stages);
    let mut line = Line::from(format!("{} resources:", stages.len()));
    for (stage, word, tone) in STAGES {
        let count = stages.iter().filter(|it| **it == stage).count();
        let text = format!("{count} {word}");
        line = match (stage, count) {
            (Stage::Done, _) => line.text(" ").with(text, tone),
            (Stage::Failed, 0) => line.text(", ").text(text),
            (_, 0) => line,
            _ => line.text(", ").with(text, tone),
        };
    }
    line
}

/// The counts, and some of the resources that are under way: first those whose run waits.
pub fn overview(targets: &Targets) -> Vec<Line> {
    let (waiting, running): (Vec<_>, Vec<_>) =
        at(targets, Stage::UnderWay).partition(|(_, resource)| is_waiting(resource));
    let shown = waiting.into_iter().chain(running).take(FEW);
    let rows = shown.map(|(key, resource)| about(key, resource).indent(2));
    [counts(targets.values().map(Stage::of))].into_iter().chain(rows).collect()
}

/// The counts, and what one run waits for if any does.
pub fn one_line(targets: &Targets) -> Line {
    let line = counts(targets.values().map(Stage::of));
    match at(targets, Stage::UnderWay).find(|(_, resource)| is_waiting(resource)) {
        Some((key, resource)) => line.text("; ").then(about(key, resource)),
        None => line,
    }
}

fn at(targets: &Targets, stage: Stage) -> impl Iterator<Item = (&Key, &Resource)> {
    let found = targets.iter().filter(move |(_, target)| Stage::of(target) == stage);
    found.filter_map(|(key, target)| Some((key, target.resource.as_ref()?)))
}

fn is_waiting(resource: &Resource) -> bool {
    resource.active_run().is_some_and(|run| run.state() == RunState::Waiting)
}

fn about(key: &Key, resource: &Resource) -> Line {
    format!("{key}: {}", holdup(resource)).into()
}

/// What must not be missed among the counts, each told once. The end of the wait tells the rest.
#[derive(Default)]
pub struct Notices {
    failures: BTreeSet<Key>,
    halts: BTreeSet<String>,
    requests: BTreeSet<Key>,
}

impl Notices {
    pub fn take(&mut self, targets: &Targets, hints: &Hints) -> Vec<Line> {
        let mut lines = Vec::new();
        for (key, resource) in at(targets, Stage::Failed) {
            if self.failures.len() < FEW && self.failures.insert(key.clone()) {
                lines.push(Line::from(format!("{key}: ")).with(holdup(resource), Tone::Bad));
            }
        }
        for (_, resource) in at(targets, Stage::HeldBack) {
            if resource.ready_reason() == GROUP_HALTED && self.halts.insert(resource.group().into())
            {
                lines.push(Line::toned(holdup(resource), Tone::Wary));
            }
        }
        let asking = at(targets, Stage::UnderWay);
        let asking = asking.filter_map(|(key, resource)| Some((key, request(resource)?)));
        let asking: Vec<_> = asking.take(FEW).collect();
        for (key, text) in asking.iter().filter(|(key, _)| !self.requests.contains(key)) {
            lines.push(Line::toned(format!("{key} {text}. See:"), Tone::Wary));
            lines.push(Line::from(hints.about(key, "describe", &[])).indent(2));
        }
        self.requests = asking.into_iter().map(|(key, _)| key.clone()).collect();
        lines
    }
}

fn request(resource: &Resource) -> Option<&'static str> {
    if resource.has_lost_tasks() {
        return Some("has a Lost task, which waits for its runner or for you");
    }
    resource.awaits_approval().then_some("waits for an approval")
}

#[cfg(test)]
mod tests {
    use windlass_proto::v1::{Condition, ResourceStatus};

    use super::*;

    fn fleet(members: &[(Activity, &str, &str, u32)]) -> Targets {
        let member =
            |(at, &(activity, status, reason, lost_tasks)): (usize, &(_, &str, &str, _))| {
                let ready = Condition {
                    r#type: "Ready".into(),
                    status: status.into(),
                    reason: reason.into(),
                    message: reason.into(),
                    ..Default::default()
                };
                let mut status =
                    ResourceStatus { conditions: vec![ready], lost_tasks, ..Default::default() };
                status.set_activity(activity);
                let resource = Some(Resource { status: Some(status), ..Default::default() });
                let over = Goal::Ready.is_over(resource.as_ref());
                let target = Target { goal: Goal::Ready, history: None, resource, over, run: None };
                (Key::new("default", &format!("r{at}")), target)
            };
        members.iter().enumerate().map(member).collect()
    }

    #[test]
    fn what_is_held_back_has_not_failed_and_each_piece_of_news_is_told_once() {
        let targets = fleet(&[
            (Activity::Settled, "True", "AppliedSucceed", 0),
            (Activity::Settled, "False", "TaskFailed", 0),
            (Activity::Working, "Unknown", "Progressing", 1),
            (Activity::Working, "Unknown", "WaitingForGroup", 0),
            (Activity::Working, "Unknown", GROUP_HALTED, 0),
            (Activity::Blocked, "Unknown", GROUP_HALTED, 0),
        ]);
        assert_eq!(
            one_line(&targets).render(false),
            "6 resources: 1 done, 1 failed, 1 under way, 1 queued, 2 held back"
        );
        let (mut news, hints) = (Notices::default(), Hints::default());
        let told: Vec<_> = news.take(&targets, &hints).iter().map(|it| it.render(false)).collect();
        assert_eq!(
            told,
            [
                "r1: TaskFailed",
                GROUP_HALTED,
                "r2 has a Lost task, which waits for its runner or for you. See:",
                "  windlass describe r2"
            ]
        );
        assert!(news.take(&targets, &hints).is_empty());
    }
}
