//! Beginning a resource's deletion.

use super::{index::list, reconciler::Reconciler};
use crate::{
    model::{Name, Refusal},
    resource::commands,
};

pub(super) fn begin(
    reconciler: &mut Reconciler,
    name: &Name,
    etag: Option<&str>,
    orphan: bool,
    requester: &str,
) -> Result<(), Refusal> {
    reconciler.registry().index.require(name)?.check_etag(etag)?;
    let dependants = reconciler.registry().index.dependants(name);
    if let Some(names) = list(dependants.filter(|resource| resource.deleting().is_none())) {
        return Err(Refusal::Precondition(format!(
            "others depend on {name}: {names}; delete or edit them first"
        )));
    }
    let uid = reconciler.registry().index.require(name)?.uid();
    if orphan && reconciler.registry().is_set_aside(uid) {
        reconciler.remove(uid);
    } else {
        reconciler.on(name, |resource, env, out| {
            commands::delete(resource, orphan, requester, env, out)
        })?;
    }
    Ok(())
}
