//! The resources by uid. Beyond a number, those that are at rest are packed, and unpacked when they are
//! wanted. Nothing outside can tell.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, VecDeque},
};

use windlass_spec::{BlueprintRef, Metadata};

use crate::{
    model::{BlueprintId, Blueprints, Digest, Record, RunNumber, Status, Time, Truth, Uid, spells},
    resource::{
        Resource,
        packed::{self, Summary},
        storage,
    },
    stored::{Decisions, PackedRecords, Packer},
};

#[derive(Default)]
pub(super) struct Resources {
    entries: BTreeMap<Uid, Entry>,
    /// Those that are unpacked and have been at rest, the longest first.
    idle: RefCell<VecDeque<Uid>>,
    packer: Packer,
}

#[derive(Default)]
struct Entry {
    /// If this is empty, the next two are not.
    unpacked: OnceCell<Box<Resource>>,
    summary: Option<Box<Summary>>,
    /// They stay until the store gets others.
    records: Option<PackedRecords>,
    is_listed_as_idle: Cell<bool>,
}

impl Resources {
    pub fn get(&self, uid: Uid) -> Option<&Resource> {
        Some(self.outline(uid)?.resource())
    }

    pub fn get_mut(&mut self, uid: Uid) -> Option<&mut Resource> {
        self.get(uid)?;
        let entry = self.entries.get_mut(&uid)?;
        entry.summary = None;
        entry.unpacked.get_mut().map(Box::as_mut)
    }

    pub fn outline(&self, uid: Uid) -> Option<Outline<'_>> {
        Some(Outline { all: self, uid, entry: self.entries.get(&uid)? })
    }

    /// By uid.
    pub fn outlines(&self) -> impl Iterator<Item = Outline<'_>> {
        self.entries.iter().map(|(uid, entry)| Outline { all: self, uid: *uid, entry })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn insert(&mut self, resource: Box<Resource>) {
        self.entries
            .insert(resource.uid(), Entry { unpacked: resource.into(), ..Entry::default() });
    }

    pub fn remove(&mut self, uid: Uid) -> Option<Box<Resource>> {
        self.get(uid)?;
        self.entries.remove(&uid)?.unpacked.into_inner()
    }

    /// See [`storage::flush`].
    pub fn flush(&mut self, uid: Uid, revision: &mut u64, decisions: &mut Decisions) {
        let Some(entry) = self.entries.get_mut(&uid) else { return };
        let (Some(resource), before) = (entry.unpacked.get_mut(), decisions.changes.len()) else {
            return;
        };
        storage::flush(resource, revision, decisions);
        if decisions.changes.len() > before {
            (entry.summary, entry.records) = (None, None);
        }
        if packed::is_at_rest(resource) && !entry.is_listed_as_idle.replace(true) {
            self.idle.get_mut().push_back(uid);
        }
    }

    /// How many may be packed.
    pub fn idle(&self) -> usize {
        self.idle.borrow().len()
    }

    /// Packs all but `most` of those that are at rest. One that `is_busy` is listed again by its next flush.
    pub fn pack_idle(
        &mut self,
        most: usize,
        blueprints: &Blueprints,
        is_busy: impl Fn(Uid) -> bool,
    ) {
        let idle = self.idle.get_mut();
        for uid in idle.drain(..idle.len().saturating_sub(most)) {
            if let Some(entry) = self.entries.get_mut(&uid) {
                entry.is_listed_as_idle.set(false);
                if !is_busy(uid) {
                    entry.pack(blueprints, &mut self.packer);
                }
            }
        }
    }

    /// Packs one that has just been loaded from `records`.
    pub fn pack_loaded<'a>(
        &mut self,
        uid: Uid,
        records: impl Iterator<Item = &'a Record>,
        blueprints: &Blueprints,
    ) {
        if let Some(entry) = self.entries.get_mut(&uid) {
            entry.records = Some(self.packer.pack(records));
            entry.pack(blueprints, &mut self.packer);
        }
    }
}

impl Entry {
    fn pack(&mut self, blueprints: &Blueprints, packer: &mut Packer) -> Option<()> {
        let resource = self.unpacked.get()?;
        let summary =
            self.summary.take().or_else(|| Summary::of(resource, blueprints).map(Box::new))?;
        self.records = Some(self.records.take().or_else(|| packed::pack(resource, packer))?);
        self.summary = Some(summary);
        self.unpacked.take().map(drop)
    }
}

/// What may be read of very many resources in a row. Only [`Self::resource`] unpacks one.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    all: &'a Resources,
    uid: Uid,
    entry: &'a Entry,
}

impl<'a> Outline<'a> {
    /// All of it.
    pub fn resource(self) -> &'a Resource {
        let Entry { unpacked, summary, records, is_listed_as_idle } = self.entry;
        unpacked.get_or_init(|| {
            if !is_listed_as_idle.replace(true) {
                self.all.idle.borrow_mut().push_back(self.uid);
            }
            let (summary, records) = summary.as_ref().zip(records.as_ref()).expect("it is packed");
            Box::new(summary.unpack(self.uid, records))
        })
    }

    /// Its uid.
    pub fn uid(self) -> Uid {
        self.uid
    }

    /// See [`Resource::revision`].
    pub fn revision(self) -> u64 {
        self.read(|it| it.revision, Resource::revision)
    }

    /// Its name, labels and annotations.
    pub fn metadata(self) -> &'a Metadata {
        self.read(|it| &it.metadata, Resource::metadata)
    }

    /// Its conditions.
    pub fn status(self) -> &'a Status {
        self.read(|it| &it.status, Resource::status)
    }

    /// When its latest run started, and that run's number.
    pub fn last_start(self) -> Option<(Time, RunNumber)> {
        self.read(|it| it.last_run, Resource::last_start)
    }

    /// The verdicts of its health checks.
    pub fn checks(self) -> Vec<Truth> {
        self.read(|it| it.checks.to_vec(), |it| it.checks().map(|it| it.status).collect())
    }

    /// Whether it refers to an archive.
    pub fn uses_blob(self, digest: &Digest) -> bool {
        self.read(|it| it.blobs.contains(digest), |it| it.uses_blob(digest))
    }

    pub(super) fn blobs(self) -> Vec<&'a Digest> {
        self.read(|it| it.blobs.iter().collect(), |it| it.blobs().collect())
    }

    pub(super) fn blueprint(self) -> Option<&'a BlueprintRef> {
        self.read(|it| it.blueprint.as_deref(), Resource::blueprint)
    }

    /// Whether a spec that it may yet run means this version.
    pub(super) fn keeps_blueprint(self, id: &BlueprintId, all: &Blueprints) -> bool {
        let of_specs = |resource: &Resource| {
            let mut named = resource.kept_specs().filter_map(|spec| spec.blueprint.as_ref());
            named.any(|it| *it == id.reference)
                && all
                    .find(&resource.metadata().namespace, &id.reference)
                    .is_some_and(|it| it.id() == *id)
        };
        self.read(|it| it.blueprints.iter().any(|it| it.id() == *id), of_specs)
    }

    /// Whether an object of its inventory needs this Secret.
    pub(super) fn needs_secret(self, name: &str) -> bool {
        let among = |it: &Summary| it.secrets.iter().any(|spelled| spells(spelled, name));
        self.read(among, |it| it.view().inventory.secrets().any(|spelled| spells(spelled, name)))
    }

    pub(super) fn is_packed(self) -> bool {
        self.entry.unpacked.get().is_none()
    }

    fn read<T>(
        self,
        packed: impl FnOnce(&'a Summary) -> T,
        whole: impl FnOnce(&'a Resource) -> T,
    ) -> T {
        self.entry.summary.as_deref().map_or_else(|| whole(self.resource()), packed)
    }
}
