//! The resources, by uid, by name and by what they refer to.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use windlass_spec::Metadata;

use super::{
    links::Links,
    refs::Refs,
    resources::{Outline, Resources},
};
use crate::{
    model::{Name, Refusal, Uid},
    planner,
    resource::{Resource, Staged},
    revision::Spec,
};

/// Keeps the names and the links in step with the resources' current specs.
#[derive(Default)]
pub(super) struct Index {
    pub resources: Resources,
    names: BTreeMap<Name, Uid>,
    /// Those that have been renamed, by the names that their objects still go by.
    first_names: BTreeMap<Name, Uid>,
    links: Links,
    refs: Refs,
}

impl Index {
    pub fn get(&self, uid: Uid) -> Option<&Resource> {
        self.resources.get(uid)
    }

    pub fn get_mut(&mut self, uid: Uid) -> Option<&mut Resource> {
        self.resources.get_mut(uid)
    }

    pub fn named(&self, name: &Name) -> Option<&Resource> {
        self.get(*self.names.get(name)?)
    }

    /// The same, or the refusal that says there is none.
    pub fn require(&self, name: &Name) -> Result<&Resource, Refusal> {
        self.named(name).ok_or_else(|| {
            Refusal::NotFound(format!(
                "there is no resource `{}` in namespace `{}`",
                name.name, name.namespace
            ))
        })
    }

    /// The stored resource that a document speaks of: by its name, or else by its previous one.
    pub fn stored_for(&self, metadata: &Metadata) -> Result<&Resource, Refusal> {
        self.require(&Name::new(&metadata.namespace, &metadata.name)).or_else(|missing| {
            self.previous_name(metadata).and_then(|name| self.named(&name)).ok_or(missing)
        })
    }

    /// The name that a document gives as its previous one, unless that is another origin's.
    pub fn previous_name(&self, metadata: &Metadata) -> Option<Name> {
        let name = Name::new(&metadata.namespace, metadata.previous_name.as_ref()?);
        let stored = self.named(&name);
        stored.is_none_or(|it| metadata.shares_origin(it.metadata())).then_some(name)
    }

    /// A resource, its parent, and so on upwards.
    pub fn lineage<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        std::iter::successors(Some(resource), |it| self.get(it.parent()?))
    }

    pub fn outline_named(&self, name: &Name) -> Option<Outline<'_>> {
        self.resources.outline(*self.names.get(name)?)
    }

    /// The resource that has been renamed, and whose objects still go by this name.
    pub fn first_named(&self, name: &Name) -> Option<&Resource> {
        self.get(*self.first_names.get(name)?)
    }

    /// From a name on, by namespace and name.
    pub fn starting(&self, from: Bound<&Name>) -> impl Iterator<Item = Outline<'_>> + use<'_> {
        self.names
            .range((from, Bound::Unbounded))
            .filter_map(|(_, uid)| self.resources.outline(*uid))
    }

    pub fn links(&self) -> &Links {
        &self.links
    }

    pub fn refs(&self) -> &Refs {
        &self.refs
    }

    pub fn refs_mut(&mut self) -> &mut Refs {
        &mut self.refs
    }

    /// Those of a spec's dependencies that exist, in its order.
    pub fn dependencies<'a>(&'a self, spec: &'a Spec) -> impl Iterator<Item = Uid> {
        let names = spec.resolved.depends_on.iter();
        names.filter_map(|name| self.names.get(&Name::new(spec.namespace(), name)).copied())
    }

    pub fn dependants(&self, name: &Name) -> impl Iterator<Item = &Resource> + use<'_> {
        self.links.dependants(name).filter_map(|uid| self.get(uid))
    }

    /// A resource downstream whose removal must go before any of this one's.
    pub fn removing_dependant(&self, resource: &Resource) -> Option<&Resource> {
        if !planner::has_dropped_objects(resource.view()) {
            return None;
        }
        let mut next = Vec::from_iter(self.dependants(&resource.name()));
        let mut seen = BTreeSet::from([resource.uid()]);
        while let Some(dependant) = next.pop() {
            if seen.insert(dependant.uid()) {
                if dependant.deleting().is_none() && planner::has_removals(dependant.view()) {
                    return Some(dependant);
                }
                next.extend(self.dependants(&dependant.name()));
            }
        }
        None
    }

    pub fn insert(&mut self, resource: Box<Resource>) {
        self.names.insert(resource.name(), resource.uid());
        self.first_names.extend(resource.first_name().map(|name| (name, resource.uid())));
        self.links.link(resource.uid(), resource.current());
        self.refs.link(resource.uid(), resource.declared());
        self.resources.insert(resource);
    }

    /// Commits an apply to a resource that is here.
    pub fn update(&mut self, uid: Uid, staged: Staged) {
        if let Some(mut resource) = self.remove(uid) {
            staged.commit(&mut resource);
            self.insert(resource);
        }
    }

    pub fn remove(&mut self, uid: Uid) -> Option<Box<Resource>> {
        let resource = self.resources.remove(uid)?;
        self.names.remove(&resource.name());
        if let Some(name) = resource.first_name() {
            self.first_names.remove(&name);
        }
        self.links.unlink(uid, resource.current());
        self.refs.unlink(uid, resource.declared());
        Some(resource)
    }
}

/// The names of the first few resources; `None` if there are none.
pub(super) fn list<'a>(resources: impl Iterator<Item = &'a Resource>) -> Option<String> {
    list_of(resources.map(|resource| resource.name().to_string()))
}

/// The first few of `all`; `None` if there are none.
pub(super) fn list_of(all: impl Iterator<Item = String>) -> Option<String> {
    let mut names: Vec<_> = all.take(6).collect();
    if let Some(sixth) = names.get_mut(5) {
        *sixth = "and more".into();
    }
    (!names.is_empty()).then(|| names.join(", "))
}
