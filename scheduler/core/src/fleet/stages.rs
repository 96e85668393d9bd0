//! Promotions, as far as they read other resources.

use std::collections::BTreeSet;

use windlass_spec::{Metadata, PromoteFrom};

use super::{index::Index, registry::Registry};
use crate::{
    model::{Name, Promoted, StageStatus},
    planner::promotion,
    resource::Resource,
    revision::Spec,
};

/// A resource as a stage, if it promotes from another or another from it.
pub(super) fn stage_of(index: &Index, resource: &Resource) -> Option<StageStatus> {
    let rule = |it: &'_ Resource| it.current().resolved.release.promote_from.clone();
    let is_listed = |it: &&Resource| promotion::is_open_to(resource.view(), &it.name());
    let later = index.links().takers(resource).filter_map(|uid| index.get(uid));
    let rule = rule(resource).or_else(|| later.filter(is_listed).find_map(rule))?;
    let view = resource.view();
    let deployed = promotion::deployed(view).and_then(|(it, _)| promotion::values(it, &rule).ok());
    Some(StageStatus {
        from: resource.current().promotes_from(),
        deployed: deployed.map(|it| it.describe()).unwrap_or_default(),
        candidate: promotion::open_candidate(view)
            .map(|it| (it.values.describe(), it.digest(), it.generation)),
    })
}

/// What its earlier stage offers a resource of this name and spec.
pub(super) fn offer_to(index: &Index, taker: &Metadata, spec: &Spec) -> Option<promotion::Offer> {
    let source = index.named(&spec.promotes_from()?).map(|it| (it.view(), it.status()));
    Some(promotion::offer(
        source,
        spec.resolved.release.promote_from.as_ref()?,
        &Name::new(&taker.namespace, &taker.name),
    ))
}

/// Who has brought `values` into any of the stages before `taker`.
pub(super) fn requesters_of(
    registry: &Registry,
    taker: &Resource,
    rule: &PromoteFrom,
    values: &Promoted,
) -> Vec<String> {
    let (mut names, mut seen, mut stage) = (Vec::new(), BTreeSet::from([taker.uid()]), taker);
    while let Some(earlier) = stage
        .current()
        .promotes_from()
        .and_then(|it| registry.index.named(&it))
        .filter(|it| seen.insert(it.uid()))
    {
        stage = earlier;
        let mut had = BTreeSet::new();
        for record in stage.revisions() {
            let resolved = registry.blueprints.resolve(
                &stage.metadata().namespace,
                &record.spec.read(),
                record.spec.promoted.as_deref(),
            );
            let is_same = |name: &&String| {
                resolved.as_ref().is_ok_and(|it| it.params.get(*name) == values.params.get(*name))
            };
            let commit = record.source.as_ref().and_then(|it| it.commit.as_ref());
            let has_commit = rule.commit && commit == values.commit.as_ref();
            // The commit is `None` among the names of parameters.
            let has = rule.params.iter().filter(is_same).map(Some);
            let has = BTreeSet::from_iter(has.chain(has_commit.then_some(None)));
            if !has.is_subset(&had) {
                names.push(record.requester);
                names.extend(
                    stage
                        .view()
                        .declaration
                        .authors()
                        .filter(|_| record.generation == stage.generation())
                        .cloned(),
                );
            }
            had = has;
        }
    }
    names
}
