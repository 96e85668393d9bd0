//! Terraform states: one sealed row for each resource. The content of their versions is in blobs.

use rusqlite::{Connection, params};
use windlass_core::Name;

use crate::{
    states::Shelf,
    store::{Seal, StoreError},
};

pub(super) fn all(db: &Connection, seal: &Seal) -> Result<Vec<(Name, Shelf)>, StoreError> {
    let mut select = db.prepare("SELECT namespace, resource, body FROM states")?;
    let rows = select.query_map([], |row| row.try_into())?;
    rows.map(|row| {
        let (namespace, resource, sealed): (String, String, Vec<u8>) = row?;
        let name = Name::new(&namespace, &resource);
        let body = seal.open(&place(&name), sealed);
        let shelf = body.and_then(|body| serde_json::from_slice(&body).ok());
        let altered = || StoreError::Damaged(format!("the states of {name} were altered"));
        Ok((name.clone(), shelf.ok_or_else(altered)?))
    })
    .collect()
}

pub(super) fn put(
    db: &Connection,
    seal: &Seal,
    (name, shelf): &(Name, Shelf),
) -> Result<(), StoreError> {
    let body = serde_json::to_vec(shelf).map_err(std::io::Error::from)?;
    let sealed = seal.seal(&place(name), &body)?;
    db.prepare_cached(
        "INSERT OR REPLACE INTO states (namespace, resource, body) VALUES (?, ?, ?)",
    )?
    .execute(params![name.namespace, name.name, sealed])?;
    Ok(())
}

fn place(name: &Name) -> String {
    format!("states/{}/{}", name.namespace, name.name)
}
