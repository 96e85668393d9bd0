//! What keeps a resource from running, anywhere among those that it depends on.

use super::{admit::Blocker, input::Input};
use crate::model::{Activity, Readiness, Status};

/// A resource that is not Ready or has a run active, as those downstream of it see it.
#[derive(Clone, PartialEq)]
pub(crate) struct Obstacle {
    /// `None` for the resource that tells of it.
    name: Option<String>,
    /// `None` if it does not exist.
    readiness: Option<Readiness>,
    /// It, or something else upstream, waits in the queue of a concurrency group.
    pub(super) is_queued: bool,
}

impl Obstacle {
    pub const STUCK: Self =
        Self { name: None, readiness: Some(Readiness::Stuck), is_queued: false };

    /// Whether it will get out of the way, or fail, with no person's help.
    pub(super) fn is_progressing(&self) -> bool {
        self.readiness == Some(Readiness::Progressing)
    }

    pub(super) fn blocker(self) -> Blocker {
        Blocker::Dependency(self.name.unwrap_or_default(), self.readiness)
    }
}

/// What is in the way behind each of the resource's dependencies.
pub(super) fn obstacles(input: &Input) -> impl Iterator<Item = Obstacle> {
    input.resource.spec.resolved.depends_on.iter().filter_map(|name| {
        let mut obstacle = match input.external.deps.get(name) {
            Some(dependency) => dependency.obstacle.clone()?,
            None => Obstacle { name: None, readiness: None, is_queued: false },
        };
        obstacle.name.get_or_insert_with(|| name.clone());
        Some(obstacle)
    })
}

/// The one to tell of: one that needs a person, or else the first.
pub(super) fn worst_obstacle(input: &Input) -> Option<Obstacle> {
    obstacles(input).min_by_key(Obstacle::is_progressing)
}

/// What a resource of this `status` passes on to its dependants. Each hands on only one, so that
/// no decision has to walk the graph.
pub(crate) fn obstacle(input: &Input, status: &Status, is_queued: bool) -> Option<Obstacle> {
    let is_queued = is_queued || obstacles(input).any(|it| it.is_queued);
    let own = |readiness| Some(Obstacle { name: None, readiness: Some(readiness), is_queued });
    let is_active = input.resource.history.active().is_some();
    match status.readiness {
        _ if is_active && status.activity == Activity::Blocked && !input.restored => {
            own(Readiness::Stuck)
        }
        Readiness::Ready if is_active => own(Readiness::Progressing),
        Readiness::Ready => worst_obstacle(input).map(|worst| Obstacle { is_queued, ..worst }),
        readiness => own(readiness),
    }
}
