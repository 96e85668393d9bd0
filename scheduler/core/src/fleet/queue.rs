//! Tasks that wait for a slot. Namespaces take turns, and within one the oldest task goes first.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Bound,
};

use windlass_spec::{Kind, Labels};

use super::runners::{Runner, Runners};
use crate::{RunnerId, TaskId, Time};

/// What a task asks of a runner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Need {
    pub kind: Kind,
    pub selector: Labels,
    /// It is no task of a run, and waits behind those.
    pub background: bool,
}

impl Need {
    fn is_met_by(&self, runner: &Runner) -> bool {
        runner.profile.kinds.contains(self.kind.facts().name) && runner.has_labels(&self.selector)
    }

    fn matches(&self, runners: &Runners) -> Vec<RunnerId> {
        runners
            .iter()
            .filter(|(_, runner)| self.is_met_by(runner))
            .map(|(id, _)| id.clone())
            .collect()
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kind {}{}", self.kind, describe_selector(&self.selector))
    }
}

/// Such as ", with labels zone=eu"; empty for a selector that matches all.
pub(crate) fn describe_selector(selector: &Labels) -> String {
    let pairs: Vec<_> = selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
    if pairs.is_empty() { String::new() } else { format!(", with labels {}", pairs.join(",")) }
}

/// The tasks that have one need. Never empty.
struct Class {
    /// Those that match, whether they have a free slot or not.
    runners: Vec<RunnerId>,
    /// By namespace. None is empty.
    lanes: BTreeMap<String, BTreeSet<(Time, TaskId)>>,
    /// The namespace that was served last.
    cursor: String,
}

#[derive(Default)]
pub(crate) struct Queue {
    classes: BTreeMap<Need, Class>,
    /// When each namespace was served last, so that having many needs gains it nothing.
    served: BTreeMap<String, u64>,
    turns: u64,
}

impl Queue {
    /// Whether some runner has what is needed, be it busy or reconnecting.
    pub fn is_met(&self, need: &Need, runners: &Runners) -> bool {
        match self.classes.get(need) {
            Some(class) => !class.runners.is_empty(),
            None => runners.iter().any(|(_, runner)| need.is_met_by(runner)),
        }
    }

    pub fn add(&mut self, need: Need, lane: &str, since: Time, task: TaskId, runners: &Runners) {
        let class = self.classes.entry(need).or_insert_with_key(|need| Class {
            runners: need.matches(runners),
            lanes: BTreeMap::new(),
            cursor: String::new(),
        });
        class.lanes.entry(lane.to_owned()).or_default().insert((since, task));
    }

    pub fn remove(&mut self, need: &Need, lane: &str, since: Time, task: TaskId) {
        let Some(class) = self.classes.get_mut(need) else {
            return;
        };
        if class
            .lanes
            .get_mut(lane)
            .is_some_and(|tasks| tasks.remove(&(since, task)) && tasks.is_empty())
        {
            class.lanes.remove(lane);
        }
        if class.lanes.is_empty() {
            self.classes.remove(need);
        }
    }

    /// The task whose turn it is, and the least loaded runner that can take it. The task stays
    /// queued until its state changes.
    pub fn next(&mut self, runners: &Runners) -> Option<(TaskId, RunnerId)> {
        let served = &self.served;
        let offers = self.classes.iter_mut().filter_map(|(need, class)| {
            let loads = class.runners.iter().filter_map(|id| Some((runners.load(id)?, id)));
            let runner = loads.min()?.1.clone();
            let after = (Bound::Excluded(class.cursor.as_str()), Bound::Unbounded);
            let (lane, tasks) = class.lanes.range::<str, _>(after).chain(&class.lanes).next()?;
            let order = (need.background, served.get(lane).copied(), *tasks.first()?);
            Some((order, lane.clone(), runner, class))
        });
        let ((_, _, (_, task)), lane, runner, class) = offers.min_by_key(|offer| offer.0)?;
        class.cursor.clone_from(&lane);
        self.turns += 1;
        self.served.insert(lane, self.turns);
        Some((task, runner))
    }

    /// Takes in a change of the runners, and gives the tasks that have gained their first match or
    /// lost their last.
    pub fn rematch(&mut self, runners: &Runners) -> Vec<TaskId> {
        let mut flipped = Vec::new();
        for (need, class) in &mut self.classes {
            let was_met = !class.runners.is_empty();
            class.runners = need.matches(runners);
            if was_met == class.runners.is_empty() {
                flipped.extend(class.lanes.values().flatten().map(|(_, task)| *task));
            }
        }
        flipped
    }
}
