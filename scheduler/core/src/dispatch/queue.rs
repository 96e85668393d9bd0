//! Tasks that wait for a slot. Namespaces take turns, and within one the oldest task goes first.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Bound,
};

use windlass_spec::Labels;

use super::runners::Runners;
use crate::model::{Namespaces, Need, QueueEntry, RunnerId, TaskId, Time};

const EMPTY_CLASSES: usize = 256;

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
pub(super) struct Queue {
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

    pub fn add(&mut self, entry: QueueEntry, runners: &Runners) {
        let QueueEntry { need, namespace, since, task } = entry;
        let class = self.classes.entry(need).or_insert_with_key(|need| {
            self.empty.remove(need).unwrap_or_else(|| {
                let (runners, reach) = need.matches(runners);
                Class { runners, reach, lanes: BTreeMap::new(), cursor: String::new() }
            })
        });
        class.lanes.entry(namespace.to_string()).or_default().insert((since, task));
    }

    pub fn remove(&mut self, entry: &QueueEntry) {
        let (need, lane) = (&entry.need, &*entry.namespace);
        let Some(class) = self.classes.get_mut(need) else {
            return;
        };
        if class
            .lanes
            .get_mut(lane)
            .is_some_and(|tasks| tasks.remove(&(entry.since, entry.task)) && tasks.is_empty())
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
