//! The large parts of a resolved spec, each shared with the specs that have an equal one.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::Hash,
    sync::Arc,
};

use super::{Check, Parameter, Plan, Source};
use crate::Interner;

pub(super) fn plans(plans: BTreeMap<String, Plan>) -> Arc<BTreeMap<String, Box<Plan>>> {
    static KNOWN: Interner<BTreeMap<String, Box<Plan>>> = Interner::new();
    let plans = plans.into_iter().map(|(name, plan)| (name, Box::new(plan))).collect();
    KNOWN.share(plans, |plans, hasher| {
        plans
            .values()
            .flat_map(|plan| plan.tasks())
            .for_each(|task| (&task.name, &task.spec).hash(hasher));
    })
}

pub(super) fn checks(checks: Vec<Arc<Check>>) -> Arc<Vec<Arc<Check>>> {
    static KNOWN: Interner<Vec<Arc<Check>>> = Interner::new();
    KNOWN.share(checks, |checks, hasher| checks.iter().for_each(|it| it.spec.hash(hasher)))
}

pub(super) fn parameters(parameters: Vec<Parameter>) -> Arc<Vec<Parameter>> {
    static KNOWN: Interner<Vec<Parameter>> = Interner::new();
    KNOWN.share(parameters, |parameters, hasher| {
        parameters.iter().for_each(|it| (&it.name, &it.default).hash(hasher));
    })
}

pub(super) fn source(source: Source) -> Arc<Source> {
    static KNOWN: Interner<Source> = Interner::new();
    KNOWN.share(source, |Source { path, git, files, .. }, hasher| {
        (path, git.as_ref().map(|git| (&git.url, &git.reference, &git.path)), files).hash(hasher);
    })
}

pub(super) fn capabilities(names: BTreeSet<String>) -> Arc<BTreeSet<String>> {
    static KNOWN: Interner<BTreeSet<String>> = Interner::new();
    KNOWN.share(names, Hash::hash)
}
