//! The record of one item of an inventory.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{
    inventory::ItemRecord,
    model::{Damaged, Key, Record, Uid},
};

#[derive(Serialize, Deserialize)]
struct Body<'a> {
    task: Cow<'a, str>,
    item: Cow<'a, ItemRecord>,
}

pub(crate) fn item_record(uid: Uid, task: &str, item: &ItemRecord) -> Record {
    let body = Body { task: task.into(), item: Cow::Borrowed(item) };
    Record::encode(Key::Item(uid, item.order), &body, true)
}

/// An item, with the name that its task has now.
pub(crate) fn load_item(record: &Record) -> Result<(String, ItemRecord), Damaged> {
    let Body { task, item } = record.decode()?;
    Ok((task.into_owned(), item.into_owned()))
}
