//! Tasks that wait for a slot. Namespaces take turns, and within one the oldest task goes first.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Bound,
    sync::Arc,
};

use windlass_spec::{Kind, Labels};

use super::runners::{Runner, Runners};
use crate::{Namespaces, RunnerId, TaskId, Time};

const EMPTY_CLASSES: usize = 256;

/// What a task asks of a runner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Need {
    pub kind: Kind,
    pub capabilities: Arc<BTreeSet<String>>,
    pub selector: Labels,
    /// It is no task of a run, and waits behind those.
    pub background: bool,
}

impl Need {
    fn is_met_by(&self, runner: &Runner) -> bool {
        self.has_kind_and_labels(runner)
            && self.capabilities.is_subset(&runner.profile.capabilities)
    }

    fn has_kind_and_labels(&self, runner: &Runner) -> bool {
        runner.profile.kinds.contains(self.kind.facts().name) && runner.has_labels(&self.selector)
    }

    /// The runners that meet it, and the namespaces that they serve between them.
    fn matches(&self, runners: &Runners) -> (BTreeSet<RunnerId>, Namespaces) {
        let (mut ids, mut reach) = (BTreeSet::new(), Namespaces::Only(BTreeSet::new()));
        for (id, runner) in runners.iter().filter(|(_, runner)| self.is_met_by(runner)) {
            ids.insert(id.clone());
            reach.add(&runner.profile.namespaces);
        }
        (ids, reach)
    }

    /// What a task waits for when no runner meets it.
    pub fn describe(&self, namespace: &str, runners: &Runners) -> String {
        let text = format!("kind {}{}", self.kind, describe_selector(&self.selector));
        let near = runners.iter().map(|(_, runner)| runner).find(|runner| {
            self.has_kind_and_labels(runner) && runner.profile.namespaces.covers(namespace)
        });
        let Some(Runner { profile, .. }) = near else {
            return text;
        };
        let lacking: Vec<_> =
            self.capabilities.difference(&profile.capabilities).cloned().collect();
        format!("{text}; upgrade runner `{}`, which lacks {}", profile.name, lacking.join(", "))
    }
}

/// Such as `disk=ssd,zone=eu`.
pub fn selector_text(selector: &Labels) -> String {
    selector.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// Such as ", with labels zone=eu"; empty for a selector that matches all.
pub(crate) fn describe_selector(selector: &Labels) -> String {
    if selector.is_empty() {
        return String::new();
    }
    format!(", with labels {}", selector_text(selector))
}

/// The tasks that have one need.
struct Class {
    /// Those that match, whether they have a free slot or not.
    runners: BTreeSet<RunnerId>,
    /// The namespaces that one of those serves.
    reach: Namespaces,
    /// By namespace. None is empty.
    lanes: BTreeMap<String, BTreeSet<(Time, TaskId)>>,
    /// The namespace whose turn it was last.
    cursor: String,
}

impl Class {
    /// The namespace to serve next, its runner, and whether that is the namespace's turn. While
    /// only runners for certain namespaces are free, the turn stays where it is.
    fn offer(
        &self,
        runners: &Runners,
        served: &BTreeMap<String, u64>,
    ) -> Option<(String, RunnerId, bool)> {
        let free = || runners.free(&self.runners).map(|(id, it)| (id, &it.profile.namespaces));
        let in_turn = free().any(|(.., serves)| *serves == Namespaces::All);
        let lane = if in_turn {
            let after = (Bound::Excluded(self.cursor.as_str()), Bound::Unbounded);
            self.lanes.range::<str, _>(after).chain(&self.lanes).next()?.0
        } else {
            let lanes = free().flat_map(|(.., serves)| serves.listed());
            let waiting = lanes.filter(|lane| self.lanes.contains_key(*lane));
            waiting.min_by_key(|lane| served.get(*lane))?
        };
        let (runner, _) = free().find(|(_, serves)| serves.covers(lane))?;
        Some((lane.clone(), runner.clone(), in_turn))
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    /// None is empty.
    classes: BTreeMap<Need, Class>,
    /// Some that have become empty, so that the next task need not be matched with every runner.
    empty: BTreeMap<Need, Class>,
    /// When each namespace was served last, so that having many needs gains it nothing.
    served: BTreeMap<String, u64>,
    turns: u64,
}

impl Queue {
    /// Whether some runner has what is needed, be it busy or reconnecting.
    pub fn is_met(&self, need: &Need, lane: &str, runners: &Runners) -> bool {
        match self.classes.get(need).or_else(|| self.empty.get(need)) {
            Some(class) => class.reach.covers(lane),
            None => runners.iter().any(|(_, runner)| {
                need.is_met_by(runner) && runner.profile.namespaces.covers(lane)
            }),
        }
    }

    pub fn add(&mut self, need: Need, lane: &str, since: Time, task: TaskId, runners: &Runners) {
        let class = self.classes.entry(need).or_insert_with_key(|need| {
            self.empty.remove(need).unwrap_or_else(|| {
                let (runners, reach) = need.matches(runners);
                Class { runners, reach, lanes: BTreeMap::new(), cursor: String::new() }
            })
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
            if self.empty.len() == EMPTY_CLASSES {
                self.empty.clear();
            }
            class.cursor.clear();
            self.empty.extend(self.classes.remove_entry(need));
        }
    }

    /// How many tasks wait, for each need.
    pub fn depths(&self) -> impl Iterator<Item = (&Labels, usize)> {
        let depth = |class: &Class| class.lanes.values().map(BTreeSet::len).sum();
        self.classes.iter().map(move |(need, class)| (&need.selector, depth(class)))
    }

    /// The task whose turn it is, and the least loaded runner that can take it. The task stays
    /// queued until its state changes.
    pub fn next(&mut self, runners: &Runners) -> Option<(TaskId, RunnerId)> {
        let served = &self.served;
        let offers = self.classes.iter_mut().filter_map(|(need, class)| {
            let (lane, runner, in_turn) = class.offer(runners, served)?;
            let oldest = *class.lanes.get(&lane)?.first()?;
            let order = (need.background, served.get(&lane).copied(), oldest);
            Some((order, lane, runner, in_turn.then_some(class)))
        });
        let ((_, _, (_, task)), lane, runner, turned) = offers.min_by_key(|offer| offer.0)?;
        if let Some(class) = turned {
            class.cursor.clone_from(&lane);
        }
        self.turns += 1;
        self.served.insert(lane, self.turns);
        Some((task, runner))
    }

    /// Takes in a change of the runners, and gives the tasks that have gained their first match or
    /// lost their last.
    pub fn rematch(&mut self, runners: &Runners) -> Vec<TaskId> {
        self.empty.clear();
        let mut flipped = Vec::new();
        for (need, class) in &mut self.classes {
            let (matching, reach) = need.matches(runners);
            class.runners = matching;
            let before = mem::replace(&mut class.reach, reach);
            for (lane, tasks) in &class.lanes {
                if before.covers(lane) != class.reach.covers(lane) {
                    flipped.extend(tasks.iter().map(|(_, task)| *task));
                }
            }
        }
        flipped
    }
}
