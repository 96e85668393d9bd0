//! What is said when a wait is over: each cause of failure once, and what to try.

use std::collections::{BTreeMap, BTreeSet};

use windlass_proto::v1::{Resource, Run, TaskState, Verb};

use super::{
    FEW, Goal, Target, Targets,
    goal::Shortfall,
    tally::{self, Stage},
};
use crate::{
    client::Client,
    diagnosis,
    error::{Exit, Result},
    key::{self, Key},
    status::{GROUP_HALTED, ResourceExt},
    view::{Line, Tone, failure, inventory, out},
};

/// Among many resources only so many causes come with a log, so that the end fits a screen.
const LOGS_AMONG_MANY: usize = 2;

/// Resources that missed their goal for the same cause. The first speaks for all.
struct Miss<'a> {
    key: &'a Key,
    resource: Option<&'a Resource>,
    shortfall: Shortfall,
    stage: Stage,
    others: Vec<&'a Key>,
}

/// Says how the targets of a wait have ended.
pub(super) struct Judge<'a> {
    pub client: &'a Client,
    pub is_embedded: bool,
}

impl Judge<'_> {
    pub async fn judge(&self, targets: &Targets) -> Result<Exit> {
        let is_few = targets.len() <= FEW;
        let (mut stages, mut misses) = (Vec::new(), BTreeMap::<String, Miss>::new());
        for (key, target) in targets {
            let resource = target.resource.as_ref();
            match target.goal.judge(self.client, key, resource).await? {
                Ok(line) => {
                    stages.push(Stage::Done);
                    if is_few {
                        out::report([line].into_iter().chain(leftovers(target)));
                        out::report(self.drift(key, target));
                    }
                }
                Err(shortfall) => {
                    let stage = Stage::short_of_goal(resource);
                    stages.push(stage);
                    misses
                        .entry(cause(&shortfall))
                        .and_modify(|miss| miss.others.push(key))
                        .or_insert(Miss { key, resource, shortfall, stage, others: Vec::new() });
                }
            }
        }
        let mut misses: Vec<_> = misses.into_values().collect();
        misses.sort_by_key(|miss| (miss.stage == Stage::HeldBack, miss.key));
        for (position, miss) in misses.iter().enumerate() {
            out::notes(miss.lines(is_few || position < LOGS_AMONG_MANY));
            if is_few {
                self.suggest(&self.after(miss));
            }
        }
        if !is_few {
            out::report([tally::counts(stages)]);
            self.suggest(&self.after_many(&misses));
        }
        Ok(if misses.is_empty() { Exit::Done } else { Exit::Failed })
    }

    fn suggest(&self, commands: &[String]) {
        // An embedded scheduler is gone before a command could reach it.
        if !self.is_embedded {
            out::notes(failure::next(commands));
        }
    }

    fn after(&self, miss: &Miss) -> Vec<String> {
        let hints = self.client.hints();
        match (miss.resource, miss.failed_run()) {
            (Some(resource), Some(run)) => diagnosis::after_run(hints, resource, run),
            (Some(_), None) => vec![hints.about(miss.key, "describe", &[])],
            (None, _) => Vec::new(),
        }
    }

    fn after_many(&self, misses: &[Miss]) -> Vec<String> {
        let hints = self.client.hints();
        let first = misses.iter().find(|miss| miss.resource.is_some());
        let mut next = Vec::from_iter(first.map(|miss| hints.about(miss.key, "describe", &[])));
        let failed = misses.iter().filter(|miss| miss.stage == Stage::Failed);
        let keys = failed.flat_map(|miss| miss.others.iter().chain([&miss.key]));
        next.extend(diagnosis::list_failures(hints, keys.copied()));
        let halted = misses.iter().filter_map(|miss| miss.resource);
        let halted = halted.filter(|resource| resource.ready_reason() == GROUP_HALTED);
        let groups: BTreeSet<_> = halted.map(Resource::group).collect();
        next.extend(groups.iter().map(|group| hints.command(&["resume", "--group", group])));
        next
    }

    /// Ready says nothing of drift, which an apply that changes nothing leaves as it is.
    fn drift(&self, key: &Key, target: &Target) -> Vec<Line> {
        let Some(resource) =
            target.resource.as_ref().filter(|_| matches!(target.goal, Goal::Ready))
        else {
            return Vec::new();
        };
        let drifted = resource.conditions().iter().find(|it| it.r#type == "Drifted");
        let Some(drifted) = drifted.filter(|it| it.status != "False") else {
            return Vec::new();
        };
        if drifted.status == "Unknown" {
            let text = format!("{key} could not be checked for drift: {}", drifted.message);
            return vec![Line::toned(text, Tone::Wary)];
        }
        let mut lines = vec![Line::toned(format!("{key} has drifted from its spec:"), Tone::Wary)];
        lines.extend(inventory::drift(resource));
        if !self.is_embedded {
            lines.extend(failure::next(&[self.client.hints().about(key, "sync", &[])]));
        }
        lines
    }
}

impl Miss<'_> {
    fn failed_run(&self) -> Option<&Run> {
        self.shortfall.run.as_deref().filter(|run| diagnosis::did_not_succeed(run))
    }

    fn lines(&self, with_log: bool) -> Vec<Line> {
        let headline = format!("{}: {}", self.key, self.shortfall.summary);
        let mut lines = vec![Line::toned("error: ", Tone::Bad).text(headline)];
        let likewise = key::some_of(self.others.iter().copied());
        lines.extend((!likewise.is_empty()).then(|| format!("Likewise:   {likewise}").into()));
        let failure = self.failed_run().and_then(|run| run.failure.as_ref()).filter(|_| with_log);
        lines.extend(failure.map(failure::details).unwrap_or_default());
        lines
    }
}

/// What two shortfalls share if they are alike. A summary also has the number of its run.
fn cause(shortfall: &Shortfall) -> String {
    match shortfall.run.as_ref().and_then(|run| run.failure.as_ref()) {
        Some(failure) => {
            format!("{:?}", (&failure.task, &failure.message, failure.log_tail.last()))
        }
        None => shortfall.summary.clone(),
    }
}

/// What the tasks of a deletion had to tell, such as that a Kubernetes namespace was spared. It
/// cannot be looked up later, since a resource's runs go with it.
fn leftovers(target: &Target) -> impl Iterator<Item = Line> {
    let run = target.run.iter().filter(|_| matches!(target.goal, Goal::Gone));
    let destroyed = run.flat_map(|run| &run.tasks).filter(|task| {
        (task.verb(), task.state()) == (Verb::Destroy, TaskState::Succeeded)
            && !task.message.is_empty()
    });
    destroyed.map(|task| Line::toned(format!("  {}: {}", task.name, task.message), Tone::Wary))
}
