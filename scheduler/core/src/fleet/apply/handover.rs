//! Tying together the resources between which an apply may move objects.

use std::collections::BTreeMap;

use super::StagedResource;
use crate::{
    fleet::Fleet,
    model::{HandoverId, Name},
    resource::Resource,
};

impl Fleet {
    /// Puts the resources that get a new spec, and that own something or will, into one handover. If
    /// one of them is in a handover that is still open, as when its failure is fixed, all join that.
    pub(super) fn tie_together(&self, staged: &mut BTreeMap<Name, StagedResource>) {
        let (mut members, mut open, mut may_give) = (Vec::new(), None, false);
        for StagedResource { uid, staged, .. } in staged.values_mut() {
            let old = self.index.get(*uid);
            if old.map(Resource::generation) == Some(staged.spec.generation) {
                continue;
            }
            let owns = old.is_some_and(Resource::may_own);
            staged.set_handover(None);
            if owns || staged.spec.owned_tasks().next().is_some() {
                open = open.or_else(|| self.handovers.open(old?.uid()));
                may_give |= owns;
                members.push(staged);
            }
        }
        let new = (may_give && members.len() > 1).then_some(HandoverId(self.counters.revision));
        members.into_iter().for_each(|staged| staged.set_handover(open.or(new)));
    }
}
