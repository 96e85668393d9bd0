//! What changed among the resources, by revision.
//!
//! Nothing is queued for a watcher. It is woken, and asks for what is newer than what it has.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use tokio::sync::watch;
use windlass_core::{Decisions, Fleet, Name, Outline, Time, Uid};

/// How many removals are remembered.
const REMOVALS: usize = 10_000;

/// A resource that is gone, or a name that it has left.
pub(crate) struct Tombstone {
    pub uid: Uid,
    pub name: Name,
    revision: u64,
}

pub(crate) struct History {
    /// Each resource, under its latest revision only.
    by_revision: BTreeMap<u64, Uid>,
    /// Each resource that has run, under the start of its latest run.
    by_start: BTreeSet<(Time, Uid)>,
    /// Where each is in those two.
    places: HashMap<Uid, (u64, Option<Time>)>,
    /// Oldest first.
    tombstones: VecDeque<Tombstone>,
    /// Every removal after this revision has a tombstone.
    floor: u64,
    any: watch::Sender<()>,
    named: HashMap<Name, watch::Sender<()>>,
}

impl History {
    pub(super) fn new(fleet: &Fleet) -> Self {
        let resources = fleet.outlines(std::ops::Bound::Unbounded);
        let places: HashMap<_, _> = resources.map(|it| (it.uid(), place(it))).collect();
        Self {
            by_revision: places.iter().map(|(uid, (at, _))| (*at, *uid)).collect(),
            by_start: places.iter().filter_map(|(uid, (_, at))| Some(((*at)?, *uid))).collect(),
            places,
            tombstones: VecDeque::new(),
            floor: fleet.revision(),
            any: watch::Sender::new(()),
            named: HashMap::new(),
        }
    }

    /// How many resources there are.
    pub(super) fn resources(&self) -> usize {
        self.places.len()
    }

    /// Is signalled after each change of one resource, or of any.
    pub fn subscribe(&mut self, name: Option<Name>) -> watch::Receiver<()> {
        let Some(name) = name else {
            return self.any.subscribe();
        };
        self.named.retain(|_, watchers| !watchers.is_closed());
        self.named.entry(name).or_default().subscribe()
    }

    /// The resources whose revision is above `revision`, in its order.
    pub fn changed_after(&self, revision: u64) -> impl Iterator<Item = Uid> {
        let newer = self.by_revision.range(revision.saturating_add(1)..);
        newer.map(|(_, uid)| *uid)
    }

    /// The resources that have run, those whose latest run started last first.
    pub fn latest_started(&self) -> impl Iterator<Item = Uid> {
        self.by_start.iter().rev().map(|(_, uid)| *uid)
    }

    /// The resources removed after `revision`; `None` if some of them may be forgotten.
    pub fn removed_after(&self, revision: u64) -> Option<impl Iterator<Item = &Tombstone>> {
        let first = self.tombstones.partition_point(|it| it.revision <= revision);
        (revision >= self.floor).then(|| self.tombstones.range(first..))
    }

    pub(super) fn publish(&mut self, fleet: &Fleet, decisions: &Decisions) {
        for resource in decisions.resources.iter().filter_map(|uid| fleet.outline(*uid)) {
            let (uid, (revision, start)) = (resource.uid(), place(resource));
            self.forget(uid);
            self.places.insert(uid, (revision, start));
            self.by_revision.insert(revision, uid);
            self.by_start.extend(start.map(|at| (at, uid)));
            let metadata = resource.metadata();
            if !self.named.is_empty()
                && let Some(watchers) =
                    self.named.get(&Name::new(&metadata.namespace, &metadata.name))
            {
                watchers.send_replace(());
            }
        }
        decisions.removed.iter().for_each(|removal| self.forget(removal.uid));
        let renamed = decisions.renamed.iter().map(|rename| &rename.from);
        let mut gone: Vec<_> = decisions.removed.iter().chain(renamed).collect();
        gone.sort_by_key(|removal| removal.revision);
        for removal in &gone {
            self.tombstones.push_back(Tombstone {
                uid: removal.uid,
                name: Name::new(&removal.metadata.namespace, &removal.metadata.name),
                revision: removal.revision,
            });
            if self.tombstones.len() > REMOVALS
                && let Some(oldest) = self.tombstones.pop_front()
            {
                self.floor = oldest.revision;
            }
        }
        if !gone.is_empty() {
            // All of them, so that the floor never overtakes a watcher that is only idle.
            for watchers in self.named.values() {
                watchers.send_replace(());
            }
        }
        if !decisions.resources.is_empty() || !decisions.removed.is_empty() {
            self.any.send_replace(());
        }
    }

    fn forget(&mut self, uid: Uid) {
        if let Some((revision, start)) = self.places.remove(&uid) {
            self.by_revision.remove(&revision);
            start.map(|at| self.by_start.remove(&(at, uid)));
        }
    }
}

fn place(resource: Outline) -> (u64, Option<Time>) {
    (resource.revision(), resource.last_start().map(|(at, _)| at))
}
