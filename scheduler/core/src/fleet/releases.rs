//! Rollbacks, promotions and freezes, as far as they reach beyond one resource.

use std::ops::Bound;

use serde_json::Value;
use windlass_spec::Metadata;

use super::Fleet;
use crate::{
    history::RevisionRecord,
    model::{
        AuditEvent, Freeze, Name, Promote, Refusal, Reply, Requester, RevisionRef, StageStatus,
        Time, Uid,
    },
    planner::{Revise, promotion, rollback},
    resource::{Earlier, Resource, Staged},
    revision::{RollbackTrigger, Spec},
};

/// Who is behind what no person has asked for.
const WINDLASS: &str = "windlass";

impl Fleet {
    /// The freezes that are in force at this time, oldest first.
    pub fn freezes(&self, calendar: Time) -> impl Iterator<Item = &Freeze> {
        self.freezes.in_force(calendar)
    }

    /// A resource as a stage, if it promotes from another or another from it.
    pub fn stage_of(&self, resource: &Resource) -> Option<StageStatus> {
        let rule = |it: &'_ Resource| it.current().resolved.release.promote_from.clone();
        let taker = || self.index.links().takers(resource).find_map(|uid| rule(self.by_uid(uid)?));
        let (rule, view) = (rule(resource).or_else(taker)?, resource.view());
        let deployed =
            promotion::deployed(view).and_then(|(it, _)| promotion::values(it, &rule).ok());
        Some(StageStatus {
            from: resource.current().promotes_from(),
            deployed: deployed.map(|it| it.describe()).unwrap_or_default(),
            candidate: promotion::open_candidate(view)
                .map(|it| (it.values.describe(), it.digest(), it.generation)),
        })
    }

    /// What its earlier stage offers a resource of this name and spec.
    pub(super) fn offer_to(&self, taker: &Metadata, spec: &Spec) -> Option<promotion::Offer> {
        let source = self.index.named(&spec.promotes_from()?).map(|it| (it.view(), it.status()));
        Some(promotion::offer(
            source,
            spec.resolved.release.promote_from.as_ref()?,
            &Name::new(&taker.namespace, &taker.name),
        ))
    }

    /// Makes the generation that the planner has asked for.
    pub(super) fn revise(&mut self, uid: Uid, revise: Revise) {
        let Some(resource) = self.index.get(uid) else { return };
        let (action, requester, detail, staged) = match revise {
            Revise::RollBack(wanted, why) => {
                return self.roll_back_unasked(uid, wanted, (RollbackTrigger::Failure, &why));
            }
            Revise::Lift(requester) => (
                "lift-rollback",
                requester.clone(),
                String::new(),
                Staged::lifted(resource, requester),
            ),
            Revise::Promote(values, requester) => {
                let staged = Staged::promoted(resource, values, requester.clone())
                    .expect("the planner has tried the values");
                (
                    "promoted",
                    WINDLASS.into(),
                    format!("generation {}; {requester}", staged.spec.generation),
                    staged,
                )
            }
        };
        let event = AuditEvent::new(action, "Resource", &resource.name(), detail);
        self.audit(self.dispatcher.calendar(), &requester, event);
        self.commit(uid, staged);
    }

    /// Commits an apply or a revision to a resource that is stored.
    pub(super) fn commit(&mut self, uid: Uid, staged: Staged) {
        let Some(resource) = self.index.get(uid) else { return };
        // One that is being deleted may be waiting for this one to let go of it.
        self.pending.extend(self.index.dependencies(resource.current()).chain([uid]));
        self.pending.extend(self.index.links().takers(resource));
        self.index.update(uid, staged);
        if let Some(resource) = self.index.get(uid) {
            self.handovers.update(resource, &mut self.pending);
            self.pending.extend(self.index.links().takers(resource));
        }
    }

    /// The revision that a person's rollback would go back to.
    pub(super) fn earlier(
        &self,
        name: &Name,
        wanted: RevisionRef,
        requester: &Requester,
        reason: &str,
    ) -> Result<(Earlier, Staged), Refusal> {
        let resource = self.resource(name)?;
        self.check_readable(name)?;
        let (earlier, staged) = self.stage_rollback(
            resource,
            wanted,
            (RollbackTrigger::Person, &requester.name, reason),
        )?;
        staged.spec.child_namespaces().try_for_each(|it| requester.check(it))?;
        Ok((earlier, staged))
    }

    pub(super) fn roll_back(
        &mut self,
        name: &Name,
        wanted: RevisionRef,
        requester: &Requester,
        reason: &str,
    ) -> Result<Reply, Refusal> {
        let (earlier, staged) = self.earlier(name, wanted, requester, reason)?;
        let uid = self.resource(name)?.uid();
        self.commit(uid, staged);
        Ok(Reply::Done {
            run: None,
            message: format!("rolls back to generation {}", earlier.record.generation),
        })
    }

    fn roll_back_unasked(
        &mut self,
        uid: Uid,
        wanted: RevisionRef,
        (trigger, why): (RollbackTrigger, &str),
    ) {
        let Some(resource) = self.index.get(uid) else { return };
        match self.stage_rollback(resource, wanted, (trigger, WINDLASS, why)) {
            Ok((earlier, staged)) => {
                let cause =
                    if trigger == RollbackTrigger::Halt { why } else { "a change has failed" };
                let detail = format!("to generation {}; {cause}", earlier.record.generation);
                let event = AuditEvent::new("rollback", "Resource", &resource.name(), detail);
                self.audit(self.dispatcher.calendar(), WINDLASS, event);
                self.commit(uid, staged);
            }
            Err(refusal) => {
                self.with_resource(uid, |it, _, _| {
                    it.set_notice(format!("{}: {refusal}", rollback::NOT_ROLLED_BACK))
                });
                self.pending.insert(uid);
            }
        }
    }

    fn stage_rollback(
        &self,
        resource: &Resource,
        wanted: RevisionRef,
        (trigger, requester, reason): (RollbackTrigger, &str, &str),
    ) -> Result<(Earlier, Staged), Refusal> {
        let record = rollback::target(resource.view(), wanted)?;
        let resolved =
            self.blueprints.resolve(&record.spec.read(), record.spec.promoted.as_deref());
        let resolved = resolved.map_err(Refusal::Precondition)?;
        let earlier = Earlier {
            record,
            resolved,
            trigger,
            requester: requester.into(),
            reason: reason.into(),
        };
        Staged::rolled_back(resource, &earlier).map(|staged| (earlier, staged))
    }

    /// `onHalt: rollback`, once a resource has come to count against its group.
    pub(super) fn roll_back_group(&mut self, uid: Uid) {
        let Some((failed, rule)) = self.index.get(uid).and_then(|it| Some((it, it.concurrency()?)))
        else {
            return;
        };
        let is_halted = rule
            .halt_after_failures
            .is_some_and(|most| self.groups.others(&rule.group, uid).failed + 1 >= most as usize);
        let is_taken_back =
            failed.current().rollback().is_some_and(|it| it.trigger == RollbackTrigger::Halt);
        if !rule.rolls_back() || !is_halted || is_taken_back {
            return;
        }
        let failures =
            self.groups.failed(&rule.group).into_iter().filter_map(|uid| self.index.get(uid));
        let bad: Vec<_> =
            failures.filter_map(latest_change).flat_map(|(_, change)| change).collect();
        let members = self.index.links().members(&rule.group).filter_map(|uid| self.index.get(uid));
        let members = members.filter(|it| {
            it.concurrency().is_some_and(|it| it.rolls_back())
                && rollback::may_begin_unasked(it.view())
        });
        let reached = members.filter_map(|member| {
            let (good, change) = latest_change(member)?;
            change.iter().any(|it| bad.contains(it)).then(|| (member.uid(), good))
        });
        let why = format!("group `{}` is halted", rule.group);
        for (member, good) in Vec::from_iter(reached) {
            self.roll_back_unasked(member, good, (RollbackTrigger::Halt, &why));
        }
    }

    pub(super) fn promote(
        &mut self,
        name: &Name,
        answer: &Promote,
        requester: &str,
    ) -> Result<Reply, Refusal> {
        let resource = self.resource(name)?;
        let external =
            self.external_inputs(resource.uid(), resource.metadata(), resource.current());
        self.on(name, |it, env, _| it.promote(answer, requester, &external, env))
    }

    pub(super) fn freeze(&mut self, freeze: Freeze, requester: &str) -> Result<Reply, Refusal> {
        let (id, created) =
            (self.counters.last_freeze + 1, (requester.to_owned(), self.dispatcher.calendar()));
        let freeze = Freeze { id, created, ..freeze };
        self.freezes.begin(&freeze, &mut self.batch.changes)?;
        self.counters.last_freeze = id;
        self.save_globals();
        self.note_freeze("freeze", &freeze, requester);
        Ok(Reply::Frozen(id))
    }

    pub(super) fn unfreeze(
        &mut self,
        which: (u64, bool),
        requester: &Requester,
    ) -> Result<Reply, Refusal> {
        let freeze = self.freezes.end(which, requester, &mut self.batch.changes)?;
        self.note_freeze("unfreeze", &freeze, &requester.name);
        Ok(Reply::Done { run: None, message: format!("freeze {} has ended", freeze.id) })
    }

    fn note_freeze(&mut self, action: &str, freeze: &Freeze, requester: &str) {
        let first = Name::new(freeze.namespace.as_deref().unwrap_or_default(), "");
        let within =
            self.index.starting(Bound::Included(&first)).map(|it| (it.uid(), it.metadata()));
        let within = within
            .take_while(|(_, it)| freeze.namespace.as_ref().is_none_or(|own| *own == it.namespace));
        self.pending.extend(
            within.filter(|(_, it)| freeze.holds(&it.namespace, &it.labels)).map(|(uid, _)| uid),
        );
        let detail = format!("{} {}", freeze.selector.0, freeze.describe()).trim().to_owned();
        let (namespaces, targets) = (freeze.namespaces(), vec![format!("Freeze/{}", freeze.id)]);
        self.audit(
            self.dispatcher.calendar(),
            requester,
            AuditEvent { action: action.into(), namespaces, targets, detail },
        );
    }
}

/// A field, with the value that a change has given it.
type NewValue = (String, Option<Value>);

/// The good revision before a resource's latest change, and what that change was.
fn latest_change(resource: &Resource) -> Option<(RevisionRef, Vec<NewValue>)> {
    let mut all = resource.revisions().into_iter().rev();
    let latest = all.find(|it| it.restores.is_none())?;
    let good = all.find(RevisionRecord::is_good)?;
    let change = latest.changes_since(&good).into_iter().map(|it| (it.path, it.after));
    Some((RevisionRef { generation: Some(good.generation), run: Some(good.run) }, change.collect()))
}
