//! Records, Terraform states and the parts of blobs, as the rows that both databases hold.

use windlass_core::{Generation, Key, Name, Record, RunNumber, RunnerId, TaskIndex, Uid};

use super::{Seal, StoreError, seal::KeyId};
use crate::states::StatesByTask;

const GLOBALS: i64 = 0;
const SECRET: i64 = 1;
const BLUEPRINT: i64 = 2;
const RUNNER: i64 = 3;
const RECEIPT: i64 = 4;
pub(super) const RESOURCE: i64 = 5;
pub(super) const SPEC: i64 = 6;
const TOKEN: i64 = 7;
const AUDIT: i64 = 8;
pub(super) const ITEM: i64 = 9;
pub(super) const REVISION: i64 = 10;
const FREEZE: i64 = 11;
/// The kinds below this one are what a fleet is loaded from.
pub(super) const RUN: i64 = 100;
pub(super) const TASK: i64 = 101;
pub(super) const STATES: i64 = 102;
pub(super) const RUN_SPEC: i64 = 103;

/// How many records, and how many parts of blobs, one step of a key's rotation encrypts again.
pub(super) const RESEALED_RECORDS: i64 = 128;
pub(super) const RESEALED_PARTS: i64 = 2;

/// The key of a row of `records`. The parts that a kind does not use are 0 or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub kind: i64,
    pub resource: i64,
    pub number: i64,
    pub task: i64,
    /// Bytes, because PostgreSQL's text cannot hold all that a user's can.
    pub scope: Vec<u8>,
    pub name: Vec<u8>,
}

impl Address {
    pub fn of(key: &Key) -> Self {
        let owned = |kind, uid: &Uid, number: u32, task: u32| Self {
            kind,
            resource: column(*uid),
            number: number.into(),
            task: task.into(),
            ..Self::default()
        };
        match key {
            Key::Globals => Self::named(GLOBALS, "", ""),
            Key::Secret(secret) => Self::named(SECRET, &secret.namespace, &secret.name),
            Key::Blueprint(name, version) => Self::named(BLUEPRINT, version, name),
            Key::Runner(runner) => Self::named(RUNNER, "", &runner.0),
            Key::Receipt(id) => Self::named(RECEIPT, "", id),
            Key::Token(digest) => Self::named(TOKEN, "", digest),
            Key::Audit(entry) => {
                Self { kind: AUDIT, number: entry.cast_signed(), ..Self::default() }
            }
            Key::Resource(uid) => owned(RESOURCE, uid, 0, 0),
            Key::Spec(uid, generation) => owned(SPEC, uid, generation.0, 0),
            Key::Item(uid, number) => owned(ITEM, uid, *number, 0),
            Key::Revision(uid, run) => owned(REVISION, uid, run.0, 0),
            Key::Freeze(id) => Self { kind: FREEZE, number: id.cast_signed(), ..Self::default() },
            Key::Run(uid, run) => owned(RUN, uid, run.0, 0),
            Key::Task(uid, run, task) => owned(TASK, uid, run.0, task.0),
            Key::RunSpec(uid, run, generation) => owned(RUN_SPEC, uid, run.0, generation.0),
        }
    }

    fn named(kind: i64, scope: &str, name: &str) -> Self {
        Self { kind, scope: scope.into(), name: name.into(), ..Self::default() }
    }

    fn names(&self) -> Option<(&str, &str)> {
        str::from_utf8(&self.scope).ok().zip(str::from_utf8(&self.name).ok())
    }

    fn key(&self) -> Option<Key> {
        let (uid, (scope, name)) = (Uid(self.resource.cast_unsigned()), self.names()?);
        let number = || u32::try_from(self.number).ok();
        let part = || u32::try_from(self.task).ok();
        Some(match self.kind {
            GLOBALS => Key::Globals,
            SECRET => Key::Secret(Name::new(scope, name)),
            BLUEPRINT => Key::Blueprint(name.to_owned(), scope.to_owned()),
            RUNNER => Key::Runner(RunnerId(name.into())),
            RECEIPT => Key::Receipt(name.to_owned()),
            TOKEN => Key::Token(name.to_owned()),
            AUDIT => Key::Audit(self.number.cast_unsigned()),
            RESOURCE => Key::Resource(uid),
            SPEC => Key::Spec(uid, Generation(number()?)),
            ITEM => Key::Item(uid, number()?),
            REVISION => Key::Revision(uid, RunNumber(number()?)),
            FREEZE => Key::Freeze(self.number.cast_unsigned()),
            RUN => Key::Run(uid, RunNumber(number()?)),
            TASK => Key::Task(uid, RunNumber(number()?), TaskIndex(part()?)),
            RUN_SPEC => Key::RunSpec(uid, RunNumber(number()?), Generation(part()?)),
            _ => return None,
        })
    }

    /// A text that no other row has, which ties a sealed body to its row.
    fn place(&self) -> String {
        let Self { kind, resource, number, task, scope, name } = self;
        let (split, scope, name) = (scope.len(), scope.escape_ascii(), name.escape_ascii());
        format!("record/{kind}/{resource}/{number}/{task}/{split}/{scope}{name}")
    }

    fn altered(&self) -> StoreError {
        StoreError::Damaged(format!("{} is not as it was written", self.place()))
    }
}

/// A resource's id in a database, whose integers are signed.
pub(super) fn column(uid: Uid) -> i64 {
    uid.0.cast_signed()
}

/// A row of `records`.
pub(super) struct RecordRow {
    pub address: Address,
    pub key: KeyId,
    pub checksum: i64,
    pub body: Vec<u8>,
}

impl RecordRow {
    pub fn of_record(record: &Record, seal: &Seal) -> Result<Self, StoreError> {
        Self::new(Address::of(&record.key), &record.body, record.sensitive.then_some(seal))
    }

    pub fn of_states(
        (name, shelf): &(Name, StatesByTask),
        seal: &Seal,
    ) -> Result<Self, StoreError> {
        let body = serde_json::to_vec(shelf).map_err(std::io::Error::from)?;
        Self::new(Address::named(STATES, &name.namespace, &name.name), &body, Some(seal))
    }

    pub fn into_record(self, seal: &Seal) -> Result<Record, StoreError> {
        let sensitive = self.key != KeyId::NONE;
        let (address, body) = self.open(seal)?;
        Ok(Record { key: address.key().ok_or_else(|| address.altered())?, body, sensitive })
    }

    pub fn into_states(self, seal: &Seal) -> Result<(Name, StatesByTask), StoreError> {
        let (address, body) = self.open(seal)?;
        let name = address.names().map(|(namespace, name)| Name::new(namespace, name));
        name.zip(serde_json::from_slice(&body).ok()).ok_or_else(|| address.altered())
    }

    /// The same, under the key that encrypts now.
    pub fn resealed(self, seal: &Seal) -> Result<Self, StoreError> {
        let (address, body) = self.open(seal)?;
        Self::new(address, &body, Some(seal))
    }

    fn new(address: Address, body: &[u8], seal: Option<&Seal>) -> Result<Self, StoreError> {
        let (key, body) = match seal {
            Some(seal) => (seal.current(), seal.seal(&address.place(), body)?),
            None => (KeyId::NONE, body.to_vec()),
        };
        Ok(Self { checksum: checksum(&address, key, &body), address, key, body })
    }

    fn open(self, seal: &Seal) -> Result<(Address, Vec<u8>), StoreError> {
        let body = match self.key {
            _ if checksum(&self.address, self.key, &self.body) != self.checksum => None,
            KeyId::NONE => Some(self.body),
            key => seal.open(key, &self.address.place(), self.body),
        };
        let body = body.ok_or_else(|| self.address.altered())?;
        Ok((self.address, body))
    }
}

/// A database checks the structure of its pages, and not always what they hold.
fn checksum(address: &Address, key: KeyId, body: &[u8]) -> i64 {
    let Address { kind, resource, number, task, ref scope, ref name } = *address;
    let numbers = [kind, resource, number, task, scope.len() as i64, name.len() as i64, key.0];
    let mut hasher = crc32fast::Hasher::new();
    for part in [numbers.map(i64::to_le_bytes).as_flattened(), scope, name, body] {
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// A row of `blob_parts`.
pub(super) struct PartRow {
    pub blob: i64,
    pub part: i64,
    pub key: KeyId,
    pub body: Vec<u8>,
}

impl PartRow {
    pub fn new(blob: i64, part: i64, data: &[u8], seal: &Seal) -> Result<Self, StoreError> {
        let body = seal.seal(&part_place(blob, part), data)?;
        Ok(Self { blob, part, key: seal.current(), body })
    }

    pub fn open(self, seal: &Seal) -> Result<Vec<u8>, StoreError> {
        let place = part_place(self.blob, self.part);
        let altered = || StoreError::Damaged(format!("an archive was altered, at {place}"));
        seal.open(self.key, &place, self.body).ok_or_else(altered)
    }

    /// The same, under the key that encrypts now.
    pub fn resealed(self, seal: &Seal) -> Result<Self, StoreError> {
        Self::new(self.blob, self.part, &self.open(seal)?, seal)
    }
}

fn part_place(blob: i64, part: i64) -> String {
    format!("blob/{blob}/{part}")
}
