//! The freezes that have been begun and not ended.

use std::collections::BTreeMap;

use windlass_spec::Metadata;

use crate::{
    model::{Change, Freeze, Key, Record, Refusal, Requester, Time},
    stored::freeze_record,
};

/// For each namespace, and for all. Each decision on a resource looks at them all.
const MAX_FREEZES: usize = 100;

#[derive(Default)]
pub(super) struct Freezes(BTreeMap<u64, Freeze>);

impl Freezes {
    pub fn load(&mut self, freeze: Freeze) {
        self.0.insert(freeze.id, freeze);
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.0.values().map(freeze_record)
    }

    pub fn in_force(&self, calendar: Time) -> impl Iterator<Item = &Freeze> {
        self.0.values().filter(move |it| it.is_in_force(calendar))
    }

    /// Of those that hold a resource, the one that lasts longest.
    pub fn holding(&self, resource: &Metadata, calendar: Time) -> Option<&Freeze> {
        let holding =
            self.in_force(calendar).filter(|it| it.holds(&resource.namespace, &resource.labels));
        holding.max_by_key(|it| it.until.unwrap_or(Time(u64::MAX)))
    }

    pub fn begin(&mut self, freeze: &Freeze, changes: &mut Vec<Change>) -> Result<(), Refusal> {
        let calendar = freeze.created.1;
        if !freeze.is_in_force(calendar) {
            return Err(Refusal::Invalid("the freeze would end in the past".into()));
        }
        if self.in_force(calendar).filter(|it| it.namespace == freeze.namespace).count()
            >= MAX_FREEZES
        {
            return Err(Refusal::Precondition(format!(
                "{MAX_FREEZES} freezes are in force there already, which is the limit"
            )));
        }
        let over = self.0.extract_if(.., |_, it| !it.is_in_force(calendar));
        changes.extend(over.map(|(id, _)| Change::Delete(Key::Freeze(id))));
        changes.push(Change::Put(freeze_record(freeze)));
        self.load(freeze.clone());
        Ok(())
    }

    pub fn end(
        &mut self,
        (id, of_anyone): (u64, bool),
        requester: &Requester,
        changes: &mut Vec<Change>,
    ) -> Result<Freeze, Refusal> {
        let is_seen =
            |it: &&Freeze| it.namespace.as_ref().is_none_or(|it| requester.namespaces.covers(it));
        let freeze = self.0.get(&id).filter(is_seen).cloned();
        let freeze = freeze.ok_or_else(|| {
            Refusal::NotFound(format!("there is no freeze {id}; `windlass freezes` lists them"))
        })?;
        check_reach(&freeze, requester)?;
        if !of_anyone && freeze.created.0 != requester.name {
            return Err(Refusal::Denied(format!(
                "only {} or an admin may end freeze {id}",
                freeze.created.0
            )));
        }
        self.0.remove(&id);
        changes.push(Change::Delete(Key::Freeze(id)));
        Ok(freeze)
    }
}

pub(super) fn check_reach(freeze: &Freeze, requester: &Requester) -> Result<(), Refusal> {
    match &freeze.namespace {
        Some(namespace) => requester.check(namespace),
        None => requester.check_unlimited("a freeze of all namespaces"),
    }
}
