//! One preview: the resources that a change reaches, each taken after those that it depends on.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    sync::Arc,
};

use super::{
    Parent, Proposal, StagedCatalog, Stored, belongs_to,
    node::{Node, Predicted, Stage},
    parts::settle_parts,
    unknown::unknown_like,
};
use crate::{
    model::{
        Applied, Digest, DocumentPreview, Edit, Ending, JobRequest, JobWork, Name, Outlook,
        Outputs, Pruning, Requester, Secrets, Snapshot, Uid, Verb,
    },
    resource::{Earlier, Resource},
    revision::Spec,
};

/// How often a resource is begun again after its runner has gone.
const REPEATS: u32 = 3;

/// What is done to a resource itself.
pub(crate) enum Change {
    /// Nothing, but its inputs may change.
    None,
    Applied(Box<Proposal>),
    Pruned(Pruning),
    RolledBack(Box<Earlier>),
}

/// A git ref that would be merged.
pub(crate) struct Branch {
    pub name: String,
    /// What follows the ref that it would be merged into, and the commit that it is at.
    pub base: (Arc<Spec>, Option<String>),
}

pub(crate) struct Preview {
    requester: Requester,
    pub catalog: StagedCatalog,
    branch: Option<Branch>,
    pub plans_only: bool,
    nodes: BTreeMap<Name, Node>,
    /// Who waits for each node: its dependants as they would be, and its children.
    followers: BTreeMap<Name, BTreeSet<Name>>,
    /// The nodes that may be able to go on.
    woken: BTreeSet<Name>,
    unplaced: VecDeque<Work>,
    /// The nodes that are not done.
    unfinished: usize,
    /// Those of them that wait for a runner.
    busy: BTreeSet<Name>,
    /// The Secrets and Blueprints that would change; with `plans_only`, every document.
    others: Vec<DocumentPreview>,
    /// The resources that would be pruned, or that would be but for a parent that takes them.
    dropped: BTreeSet<Name>,
    /// Each child that would be taken from a parent, and then that parent and those above it.
    pub moved: Vec<Vec<Name>>,
}

/// Something for a runner.
pub(super) struct Work {
    pub node: Name,
    pub round: u32,
    pub request: JobRequest,
    /// For people.
    pub title: String,
    /// What the resource and the task are called until the change.
    pub resource: Name,
    pub task: String,
    pub archives: Vec<Digest>,
}

impl Preview {
    pub fn new(requester: Requester, branch: Option<Branch>, plans_only: bool) -> Self {
        Self {
            requester,
            catalog: StagedCatalog::default(),
            branch,
            plans_only,
            nodes: BTreeMap::new(),
            followers: BTreeMap::new(),
            woken: BTreeSet::new(),
            unplaced: VecDeque::new(),
            unfinished: 0,
            busy: BTreeSet::new(),
            others: Vec::new(),
            dropped: BTreeSet::new(),
            moved: Vec::new(),
        }
    }

    /// Adds a document that no runner is needed for.
    pub fn add_other(&mut self, applied: Applied, parent: Option<Name>) {
        let is_same = |it: &Applied| {
            (&it.kind, &it.name, &it.reason) == (&applied.kind, &applied.name, &applied.reason)
        };
        if self.plans_only || !self.others.iter().any(|it| is_same(&it.applied)) {
            self.others.push(DocumentPreview {
                applied,
                pruned: None,
                parent,
                tasks: Vec::new(),
                error: None,
            });
        }
    }

    /// Adds a resource, and all that are downstream of it. Those that were begun without it begin anew.
    pub fn add(
        &mut self,
        name: Name,
        (change, applied): (Change, Option<Applied>),
        parent: Option<Name>,
        stored: &impl Stored,
    ) {
        if let Change::Pruned(_) = change {
            self.dropped.insert(name.clone());
        }
        let is_covered = |known: &Node| match (&known.change, &change) {
            // One parent has dropped it, and another has taken it.
            (_, Change::None) | (Change::Applied(_), Change::Pruned(_)) => true,
            (Change::Applied(known), Change::Applied(new)) => known == new,
            (Change::Pruned(known), Change::Pruned(new)) => known == new,
            _ => false,
        };
        if self.nodes.get(&name).is_some_and(is_covered) {
            return;
        }
        let (mut pending, mut seen) = (vec![name.clone()], BTreeSet::from([name.clone()]));
        self.put(Node::new(&name, change, applied, parent), stored);
        while let Some(next) = pending.pop().filter(|_| !self.plans_only) {
            let proposed = self.followers.get(&next).into_iter().flatten().cloned();
            for follower in stored.dependants(&next).into_iter().chain(proposed).collect::<Vec<_>>()
            {
                // All that follow one that waits do so too.
                let is_waiting = |node: &Node| matches!(node.stage, Stage::Waiting);
                if self.nodes.get(&follower).is_some_and(is_waiting)
                    || !seen.insert(follower.clone())
                {
                    continue;
                }
                match self.nodes.contains_key(&follower) {
                    true => self.restart(&follower),
                    false => self.put(Node::new(&follower, Change::None, None, None), stored),
                }
                pending.push(follower);
            }
        }
    }

    fn put(&mut self, mut node: Node, stored: &impl Stored) {
        let name = node.result.applied.name.clone();
        let owner = || Some(stored.with_uid(node.stored(stored)?.parent()?)?.name());
        node.result.parent = node.result.parent.clone().or_else(owner);
        for awaited in awaited_by(&node, stored) {
            self.followers.entry(awaited).or_default().insert(name.clone());
        }
        self.restart(&name);
        match self.nodes.get(&name) {
            Some(old) => node.round = old.round,
            None => self.unfinished += 1,
        }
        self.woken.insert(name.clone());
        self.nodes.insert(name, node);
    }

    fn restart(&mut self, name: &Name) {
        let Some(node) = self.nodes.get_mut(name) else { return };
        if let Stage::Done(_) = mem::replace(&mut node.stage, Stage::Waiting) {
            self.unfinished += 1;
        }
        node.round += 1;
        (node.result.tasks, node.result.error) = (Vec::new(), None);
        self.busy.remove(name);
        self.woken.insert(name.clone());
    }

    pub(super) fn is_at(&self, name: &Name, round: u32) -> bool {
        self.nodes.get(name).is_some_and(|node| node.round == round)
    }

    /// The task in hand of a resource as a parent, and its verb.
    pub fn parent(&self, name: &Name, stored: &impl Stored) -> Option<(Parent, Verb)> {
        let node = self.nodes.get(name)?;
        let Stage::Walking(walk) = &node.stage else { return None };
        let (mut parent, verb) = walk.parent(node.stored(stored).map(Resource::view))?;
        let above = |name: &Name| match self.nodes.get(name) {
            Some(node) => node.result.parent.clone(),
            None => Some(stored.with_uid(stored.named(name)?.parent()?)?.name()),
        };
        parent.ancestors.extend(std::iter::successors(above(name), above));
        Some((parent, verb))
    }

    /// Says whether it is over.
    pub(super) fn advance(&mut self, stored: &impl Stored) -> bool {
        loop {
            while let Some(name) = self.woken.pop_first() {
                if !self.busy.contains(&name)
                    && let Err(error) = self.step(&name, stored)
                {
                    self.fail(&name, error, stored);
                }
            }
            if self.unfinished == 0 {
                self.check_as_a_whole(stored);
                return true;
            } else if !self.busy.is_empty() {
                return false;
            }
            let waiting = self.nodes.iter().filter(|(_, it)| matches!(it.stage, Stage::Waiting));
            for name in waiting.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
                self.fail(&name, "it waits for a resource that waits for it".into(), stored);
            }
        }
    }

    /// Finds what would be refused, and can be told only once every parent has had its say.
    fn check_as_a_whole(&mut self, stored: &impl Stored) {
        let mut errors = Vec::new();
        for lineage in
            self.moved.iter().filter(|all| !all.iter().any(|it| self.dropped.contains(it)))
        {
            if let [child, owner, ..] = &lineage[..] {
                errors.push((child.clone(), belongs_to(child, owner)));
            }
        }
        let is_pruned =
            |name: &Name| self.nodes.get(name).is_some_and(|it| it.result.pruned.is_some());
        for (name, node) in &self.nodes {
            let pruned = dependencies(node, stored).filter(is_pruned);
            errors.extend(pruned.map(|it| {
                (it, format!("{name} would still depend on it, so it cannot be deleted"))
            }));
        }
        for (name, error) in errors {
            self.nodes.entry(name).and_modify(|node| node.result.error = Some(error));
        }
    }

    fn step(&mut self, name: &Name, stored: &impl Stored) -> Result<(), String> {
        let Some(node) = self.nodes.get(name) else { return Ok(()) };
        let is_done =
            |name: &Name| self.nodes.get(name).is_none_or(|it| matches!(it.stage, Stage::Done(_)));
        match (&node.stage, &node.result.error) {
            (Stage::Done(_), _) => return Ok(()),
            (_, Some(error)) => return Err(error.clone()),
            (Stage::Waiting, _) if !awaited_by(node, stored).iter().all(is_done) => return Ok(()),
            _ => {}
        }
        let Some((subject, staged)) = node.stage(stored, &self.requester) else {
            self.finish(name, None);
            return Ok(());
        };
        let (old, spec) = (subject.resource(), &staged.spec);
        let secrets = with_proposed(stored.env().secrets, &self.catalog.secrets, &name.namespace);
        let work = |node: &Node, title, selector, work| Work {
            node: name.clone(),
            round: node.round,
            request: JobRequest {
                resource: Uid::NONE,
                namespace: spec.namespace().clone(),
                selector,
                work,
            },
            title,
            resource: old.name(),
            task: String::new(),
            archives: Vec::new(),
        };
        let is_merged = |Branch { base: (base, commit), .. }: &&Branch| {
            base.follows_same((commit.as_deref(), old.commit()), spec.declared())
        };
        let merge = self.branch.as_ref().filter(is_merged).map(|it| it.name.clone());
        let fetches = node.source.is_none()
            && node.result.pruned.is_none()
            && !matches!(node.change, Change::RolledBack(_))
            && (merge.is_some() || staged.needs_fetch());
        let predicted = self.predicted(spec);
        let Some(node) = self.nodes.get_mut(name) else { return Ok(()) };
        if fetches && let Some(order) = spec.declared().fetch_order(&secrets) {
            let origin = |spec: &Spec| {
                spec.git().map(|it| (it.url.clone(), it.secret.clone(), it.registry.clone()))
            };
            // The Secret would go to whichever host they name.
            if self.requester.only_reads
                && (node.stored(stored).is_none()
                    || origin(old.declared()) != origin(spec.declared()))
            {
                return Err("to fetch a repository that the resource does not follow yet takes the role deployer".into());
            }
            let mut order = order?;
            (order.merge, node.stage) = (merge, Stage::Fetching);
            let (selector, fetch) =
                (spec.resolved.runner_selector.clone(), JobWork::Fetch { order, failures: 0 });
            self.unplaced.push_back(work(node, "fetching the git source".into(), selector, fetch));
            self.busy.insert(name.clone());
            return Ok(());
        }
        if !matches!(node.stage, Stage::Walking(_)) {
            if node.result.pruned.is_some() {
                old.view().check_may_destroy().map_err(|it| it.to_string())?;
            }
            let walk = node.plan((old, &staged), stored, &predicted, &secrets);
            if !node.result.applied.plans.is_empty() {
                // It may be downstream of the change, and reach further than whoever asks.
                spec.child_namespaces()
                    .try_for_each(|it| self.requester.check(it))
                    .map_err(|it| it.to_string())?;
            }
            node.stage = Stage::Walking(walk.into());
        }
        let Stage::Walking(walk) = &mut node.stage else { return Ok(()) };
        let question =
            (!self.plans_only).then(|| walk.advance(staged.view(old), &secrets)).flatten();
        let Some(question) = question else {
            let runs = !node.result.applied.plans.is_empty() && !self.plans_only;
            let predicted = runs.then(|| Predicted {
                outputs: walk.outputs.all().collect(),
                is_open: !walk.open.tasks.is_empty(),
            });
            node.result.tasks = mem::take(&mut walk.results);
            self.finish(name, predicted);
            return Ok(());
        };
        let (task, assignment) = (question.item, question.assignment);
        let archives = assignment.workspace.iter().flat_map(|it| it.archives.clone()).collect();
        let title = format!("previewing `{}`", assignment.task.name);
        let attempt = work(
            node,
            title,
            question.need.selector.clone(),
            JobWork::Preview(question.need, assignment),
        );
        self.unplaced.push_back(Work { task, archives, ..attempt });
        self.busy.insert(name.clone());
        Ok(())
    }

    /// The dependencies of `spec` that would run.
    fn predicted(&self, spec: &Spec) -> BTreeMap<String, Predicted> {
        let predicted =
            |name: &String| match &self.nodes.get(&Name::new(spec.namespace(), name))?.stage {
                Stage::Done(predicted) => Some((name.clone(), predicted.clone()?)),
                _ => None,
            };
        spec.resolved.depends_on.iter().filter_map(predicted).collect()
    }

    /// Nothing is known of its outputs then.
    fn fail(&mut self, name: &Name, error: String, stored: &impl Stored) {
        let Some(node) = self.nodes.get_mut(name) else { return };
        node.result.error = Some(error);
        let outputs: Outputs =
            node.stored(stored).into_iter().flat_map(|it| it.output_table().all()).collect();
        let predicted = Predicted { outputs: unknown_like(&outputs), is_open: true };
        self.finish(name, Some(predicted).filter(|_| !self.plans_only));
    }

    fn finish(&mut self, name: &Name, predicted: Option<Predicted>) {
        if let Some(node) = self.nodes.get_mut(name) {
            node.stage = Stage::Done(predicted);
            self.unfinished -= 1;
            self.woken.extend(self.followers.get(name).into_iter().flatten().cloned());
        }
    }

    pub(super) fn take_work(&mut self) -> Option<Work> {
        loop {
            let work = self.unplaced.pop_front()?;
            if self.is_at(&work.node, work.round) {
                return Some(work);
            }
        }
    }

    /// Takes back what no runner has room for yet.
    pub(super) fn return_work(&mut self, work: Work) {
        self.unplaced.push_front(work);
    }

    /// Ends a node's wait for a runner.
    fn wake(&mut self, name: &Name) -> Option<&mut Node> {
        self.busy.remove(name);
        self.woken.insert(name.clone());
        self.nodes.get_mut(name)
    }

    pub(super) fn fail_work(&mut self, name: &Name, cause: String) {
        match self.wake(name) {
            Some(Node { stage: Stage::Walking(walk), .. }) => {
                walk.conclude(Outlook::Failed(cause), None)
            }
            Some(node) => node.result.error = Some(cause),
            None => {}
        }
    }

    /// Has the work in hand given out again.
    pub(super) fn repeat(&mut self, name: &Name) {
        let Some(node) = self.wake(name) else { return };
        node.losses += 1;
        if node.losses > REPEATS {
            self.fail_work(name, "its runners keep going away".into());
        }
    }

    pub(super) fn take_source(&mut self, name: &Name, result: Result<Snapshot, String>) {
        match result {
            Ok(snapshot) => {
                self.wake(name).into_iter().for_each(|node| node.source = Some(snapshot.clone()))
            }
            Err(cause) => {
                self.fail_work(name, format!("the git source could not be fetched: {cause}"))
            }
        }
    }

    pub(super) fn take_result(&mut self, name: &Name, ending: Ending) {
        match ending {
            Ending::Previewed(prediction) => {
                if let Some(Node { stage: Stage::Walking(walk), .. }) = self.wake(name) {
                    walk.answer(*prediction);
                }
            }
            Ending::Failed { failure, .. } => {
                let lines = [failure.message].into_iter().chain(failure.log_tail);
                self.fail_work(name, lines.collect::<Vec<_>>().join("\n"));
            }
            Ending::Declined | Ending::Cancelled | Ending::Interrupted(_) | Ending::Unknown(_) => {
                self.repeat(name)
            }
            Ending::Yielded { message, .. } => {
                self.fail_work(name, format!("it would first wait: {message}"))
            }
            Ending::Done { .. } | Ending::Unchanged | Ending::Proposed { .. } => {
                self.fail_work(name, "its runner gave no preview".into())
            }
        }
    }

    /// All that would change or run, or of which that cannot be told.
    pub(super) fn into_results(mut self) -> Vec<DocumentPreview> {
        if self.plans_only {
            for other in self.others.iter_mut().filter(|it| it.applied.kind == "Resource") {
                if let Some(node) = self.nodes.remove(&other.applied.name) {
                    *other = node.result;
                }
            }
            return self.others;
        }
        let mut results: Vec<_> = self.nodes.into_values().map(|node| node.result).collect();
        results.retain(|it| {
            let is_changed = it.applied.edit != Edit::Unchanged || it.pruned.is_some();
            is_changed || it.error.is_some() || !it.applied.plans.is_empty() || !it.tasks.is_empty()
        });
        settle_parts(&mut results);
        self.others.into_iter().chain(results).collect()
    }
}

/// Its dependencies as they would be, and its parent, which may yet bring a document for it.
fn awaited_by(node: &Node, stored: &impl Stored) -> Vec<Name> {
    dependencies(node, stored).chain(node.result.parent.clone()).collect()
}

fn dependencies<'a>(node: &'a Node, stored: &'a impl Stored) -> impl Iterator<Item = Name> {
    let names = match &node.change {
        Change::Applied(proposal) => Some(&proposal.resolved.depends_on),
        Change::None | Change::RolledBack(_) => {
            node.stored(stored).map(|it| &it.current().resolved.depends_on)
        }
        Change::Pruned(_) => None,
    };
    let namespace = &node.result.applied.name.namespace;
    names.into_iter().flatten().map(move |it| Name::new(namespace, it))
}

/// The Secrets of a namespace, as the change would leave them.
fn with_proposed<'a>(stored: &'a Secrets, proposed: &Secrets, namespace: &str) -> Cow<'a, Secrets> {
    let own = |all: &Secrets| -> Secrets {
        let own =
            all.range(Name::new(namespace, "")..).take_while(|(it, _)| it.namespace == namespace);
        own.map(|(name, secret)| (name.clone(), secret.clone())).collect()
    };
    match own(proposed) {
        proposed if proposed.is_empty() => Cow::Borrowed(stored),
        proposed => Cow::Owned(own(stored).into_iter().chain(proposed).collect()),
    }
}
