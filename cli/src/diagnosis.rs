//! What stands between a resource and Ready, and which commands may move it.

use std::future::ready;

use windlass_proto::v1::{
    Condition, Failure, ListResourcesRequest, LogsRequest, LogsResponse, Resource, RuleChange, Run,
    RunState, Task, TaskState,
};

use crate::{
    client::Client,
    error::Result,
    follow::logs::LogReader,
    hints::Hints,
    key::{self, ALL_NAMESPACES, Key},
    status::{GROUP_HALTED, ResourceExt, TRIGGER, TaskExt},
};

const LOG_TAIL: u32 = 10;
/// Of the tasks that wait for something other than a person, only so many are told of.
const MAX_TASKS: usize = 3;
/// How far a chain of dependencies is followed.
const MAX_DEPTH: usize = 10;

pub struct Obstacle {
    pub title: String,
    pub failure: Failure,
    pub next: Vec<String>,
}

impl Obstacle {
    fn new(title: &str, cause: &str, next: Vec<String>) -> Self {
        Self {
            title: title.into(),
            failure: Failure { message: cause.into(), ..Failure::default() },
            next,
        }
    }
}

/// The obstacles of a resource whose last run has its tasks. Behind a dependency come that one's
/// own, so that the last is the one to mend.
pub async fn obstacles(client: &Client, resource: &Resource) -> Result<Vec<Obstacle>> {
    let mut found = Case::new(client, resource).obstacles().await?;
    let mut awaited = dependency(resource);
    for _ in 0..MAX_DEPTH {
        let Some(key) = awaited else { break };
        if client.find(&key).await?.is_none() {
            break;
        }
        let resource = client.resource_with_tasks(&key).await?;
        let own = Case::new(client, &resource).obstacles().await?.into_iter();
        let own: Vec<_> =
            own.map(|it| Obstacle { title: format!("{}: {key}", it.title), ..it }).collect();
        if let Some(blocked) = found.last_mut().filter(|_| !own.is_empty()) {
            blocked.next.clear();
        }
        found.extend(own);
        awaited = dependency(&resource);
    }
    Ok(found)
}

/// The commands to try after a run of `resource` that did not succeed.
pub fn after_run(hints: &Hints, resource: &Resource, run: &Run) -> Vec<String> {
    let (key, number) = (Key::of(resource), run.number.to_string());
    let mut next = Vec::new();
    if let Some(failure) = run.failure.as_ref().filter(|it| !it.log_tail.is_empty()) {
        let is_latest = resource.last_run().is_some_and(|last| last.number == run.number);
        let which: &[&str] = if is_latest { &[] } else { &["--run", &number] };
        next.push(hints.about(&key, "logs", &[&[failure.task.as_str()], which].concat()));
    }
    next.push(hints.about(&key, "retry", &[]));
    if resource.is_deleting() {
        next.push(hints.about(&key, "delete", &["--orphan"]));
    }
    next
}

/// The two ways in which a person settles a task that waits for an approval, or is Lost.
pub fn decisions(hints: &Hints, key: &Key, task: &Task, flags: &[&str]) -> Vec<String> {
    let (verbs, arguments) = match task.state() {
        TaskState::Lost => (["retry", "cancel"], vec!["--abandon"]),
        _ => (["approve", "reject"], [&["--task", &task.name], flags].concat()),
    };
    verbs.map(|verb| hints.about(key, verb, &arguments)).into()
}

/// The command that lists the failures among `failed`, if there are any.
pub fn list_failures<'a>(hints: &Hints, failed: impl Iterator<Item = &'a Key>) -> Option<String> {
    let mut namespaces = failed.map(|key| key.namespace.as_str());
    let first = namespaces.next()?;
    let place: &[&str] = match namespaces.all(|it| it == first) {
        true if first == hints.namespace => &[],
        true => &["-n", first],
        false => &["-A"],
    };
    Some(hints.command(&[&["get"], place, &["--condition", "Ready=False"]].concat()))
}

/// The dependency that it waits for.
fn dependency(resource: &Resource) -> Option<Key> {
    let name = &resource.status.as_ref()?.awaited_dependency;
    (!name.is_empty()).then(|| Key::new(&Key::of(resource).namespace, name))
}

pub fn did_not_succeed(run: &Run) -> bool {
    matches!(run.state(), RunState::Failed | RunState::Cancelled)
}

/// One resource under examination.
struct Case<'a> {
    client: &'a Client,
    resource: &'a Resource,
    key: Key,
    ready: Condition,
}

impl<'a> Case<'a> {
    fn new(client: &'a Client, resource: &'a Resource) -> Self {
        let ready = resource.ready().cloned().unwrap_or_default();
        Self { client, resource, key: Key::of(resource), ready }
    }

    fn command(&self, verb: &str, arguments: &[&str]) -> String {
        self.client.hints().about(&self.key, verb, arguments)
    }

    async fn obstacles(&self) -> Result<Vec<Obstacle>> {
        let mut found = Vec::new();
        let failed = self.resource.last_run().filter(|run| did_not_succeed(run));
        found.extend(failed.map(|run| self.ended(run)));
        if let Some(run) = self.resource.active_run() {
            found.extend(self.waiting_tasks(run).await?);
        } else if failed.is_none_or(|run| run.cause == TRIGGER) && self.is_stalled() {
            // Runs by hand have come after the one that is to blame.
            let runs = self.client.runs(&self.key).await?;
            let blamed = runs.iter().find(|run| did_not_succeed(run) && run.cause != TRIGGER);
            found.extend(blamed.map(|run| self.ended(run)));
        }
        if let Some(RuleChange { message, digest }) = self.resource.rule_change() {
            let answers =
                ["approve", "reject"].map(|verb| self.command(verb, &["--digest", digest]));
            let next = [self.command("history", &[])].into_iter().chain(answers).collect();
            found.push(Obstacle::new("Approval", message, next));
        }
        match self.ready.reason.as_str() {
            GROUP_HALTED => found.push(self.halt().await?),
            _ => found.extend(self.hold()),
        }
        if found.is_empty() {
            found.extend(self.unreadiness());
        }
        Ok(found)
    }

    fn is_stalled(&self) -> bool {
        self.resource.holding("Stalled").is_some()
    }

    fn ended(&self, run: &Run) -> Obstacle {
        let next = after_run(self.client.hints(), self.resource, run);
        match run.failure.clone() {
            Some(failure) => Obstacle { title: "Failure".into(), failure, next },
            None => Obstacle::new("Stopped", &run.message, next),
        }
    }

    /// Those that need a person come last.
    async fn waiting_tasks(&self, run: &Run) -> Result<Vec<Obstacle>> {
        let stuck = run.tasks.iter().filter_map(|task| self.stuck(run, task));
        let mut found: Vec<Obstacle> = stuck.take(MAX_TASKS).collect();
        for task in &run.tasks {
            let mut failure = Failure { task: task.name.clone(), ..Failure::default() };
            if task.awaits_approval() {
                let digest = format!("Digest: {}", task.approval_digest);
                let asked = [&task.message, &task.approval_text, &digest];
                failure.message = Vec::from_iter(asked.iter().flat_map(|it| it.lines())).join("\n");
            } else if task.state() == TaskState::Lost {
                failure.message.clone_from(&task.message);
                failure.log_tail = self.log_tail(run, task).await?;
            } else {
                continue;
            }
            let flags = ["--digest", &task.approval_digest];
            let next = decisions(self.client.hints(), &self.key, task, &flags);
            found.push(Obstacle { title: "Needs a person".into(), failure, next });
        }
        Ok(found)
    }

    /// A task that is to be tried again, has no runner, or stands at a gate.
    fn stuck(&self, run: &Run, task: &Task) -> Option<Obstacle> {
        let (logs, cancel) = (self.command("logs", &[&task.name]), self.command("cancel", &[]));
        let waiting = |look| {
            let mut obstacle = Obstacle::new("Waiting", &task.message, vec![look, cancel.clone()]);
            obstacle.failure.task.clone_from(&task.name);
            Some(obstacle)
        };
        match task.state() {
            TaskState::Retrying => Some(Obstacle {
                title: "Retrying".into(),
                failure: task.failure.clone()?,
                next: vec![logs, cancel],
            }),
            _ if run.state() != RunState::Waiting || task.message.is_empty() => None,
            TaskState::Pending => waiting(self.client.hints().command(&["runners"])),
            TaskState::Waiting if !task.awaits_approval() => waiting(logs),
            _ => None,
        }
    }

    async fn log_tail(&self, run: &Run, task: &Task) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        let sink = |log: LogsResponse| {
            lines.extend(log.lines);
            ready(Ok(()))
        };
        let request = LogsRequest { task: task.path(), tail: LOG_TAIL, ..Default::default() };
        LogReader::new(self.client.clone(), self.key.clone(), sink).task(run, request).await?;
        Ok(lines)
    }

    /// The failures that have halted its group, and the two ways on.
    async fn halt(&self) -> Result<Obstacle> {
        let (hints, group) = (self.client.hints(), self.resource.group());
        let request = ListResourcesRequest {
            namespace: ALL_NAMESPACES.into(),
            condition: "Ready=False".into(),
            omit_spec: true,
            ..Default::default()
        };
        let counts = |it: &&Resource| {
            it.group() == group && it.status.as_ref().is_some_and(|it| it.counts_against_group)
        };
        let unready = self.client.list(request).await?;
        let failed: Vec<_> = unready.iter().filter(counts).map(Key::of).collect();
        let which = match key::some_of(&failed) {
            names if names.is_empty() => "failures that are being fixed, or out of sight".into(),
            names => format!("the failures of {names}"),
        };
        let cause = format!(
            "group `{group}` is halted by {which}\n\
             Retry them, or apply a fix or the earlier spec.\n\
             Or resume the group, and the rest take the change as it is."
        );
        let mut next = Vec::from_iter(failed.first().map(|it| hints.about(it, "describe", &[])));
        next.extend(list_failures(hints, failed.iter()));
        next.push(hints.command(&["resume", "--group", group]));
        Ok(Obstacle::new("Blocked", &cause, next))
    }

    /// What else keeps a run from starting.
    fn hold(&self) -> Option<Obstacle> {
        let hints = self.client.hints();
        let suspension = self.resource.holding("Suspended");
        let next = match self.ready.reason.as_str() {
            _ if self.resource.status.as_ref().is_some_and(|it| it.held_by_restore) => {
                vec![hints.command(&["resume", "--all"])]
            }
            "DependencyNotReady" => {
                vec![hints.command(&["get", "-n", &self.key.namespace])]
            }
            "Suspended" if suspension.is_some_and(|it| it.reason == "SuspendedBySpec") => {
                let cause = format!("{}: apply it without `spec.suspend`", self.ready.message);
                return Some(Obstacle::new("Blocked", &cause, Vec::new()));
            }
            "Suspended" => vec![self.command("resume", &[])],
            "SourceFailed" => vec![self.command("retry", &[])],
            "SecretMissing" => vec![hints.command(&["secrets", "-n", &self.key.namespace])],
            _ => return None,
        };
        Some(Obstacle::new("Blocked", &self.ready.message, next))
    }

    /// What is wrong though no run is to blame.
    fn unreadiness(&self) -> Option<Obstacle> {
        if self.ready.reason == "HealthCheckFailed" {
            let cause =
                format!("{}\nA check goes on trying, and recovers by itself.", self.ready.message);
            let mut checks = self.resource.checks().iter();
            let is_unplaced = checks.any(|it| it.status == "False" && it.runner.is_empty());
            let mut next =
                Vec::from_iter(is_unplaced.then(|| self.client.hints().command(&["runners"])));
            next.push(self.command("get", &["-w"]));
            next.push(self.command("retry", &["--from", "phases"]));
            return Some(Obstacle::new("Failure", &cause, next));
        }
        let sync = vec![self.command("sync", &[])];
        match self.resource.holding("Drifted") {
            _ if self.resource.is_deleting() => None,
            _ if self.resource.holding("RolledBack").is_some() => {
                let cause = format!(
                    "{}\nApply a fix. A retry deploys the declared revision again.",
                    self.ready.message
                );
                Some(Obstacle::new("Rolled back", &cause, vec![self.command("history", &[])]))
            }
            _ if self.ready.status == "False" => {
                Some(Obstacle::new("Failure", &self.ready.message, sync))
            }
            drifted => Some(Obstacle::new("Drift", &drifted?.message, sync)),
        }
    }
}
