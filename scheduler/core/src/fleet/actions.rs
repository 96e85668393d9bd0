//! Carrying out what clients ask for.

use windlass_spec::PromoteFrom;

use super::{
    Catalog, apply, deletion,
    index::list,
    reconciler::{Reconciler, settle},
    registry::Registry,
    rollbacks, stages,
    tokens::{TokenChange, Tokens},
};
use crate::{
    dispatch::Dispatcher,
    model::{
        Action, AuditEvent, Freeze, Name, Namespaces, Promote, Promoted, Refusal, Reply, Requester,
        RevisionRef,
    },
    planner::{approvals, promotion},
    resource::{Resource, commands},
    run::by,
};

/// One command that its requester may give.
pub(super) struct Request<'a> {
    pub reconciler: &'a mut Reconciler,
    pub tokens: &'a mut Tokens,
    pub asker: &'a Requester,
    /// Empty if it has none.
    pub id: &'a str,
}

impl Request<'_> {
    pub fn act(&mut self, action: Action) -> Result<Reply, Refusal> {
        let (asker, requester, id) = (self.asker, self.asker.name.as_str(), self.id);
        match action {
            Action::Apply { documents, pruned, dry_run } => {
                apply::apply(self.reconciler, &documents, &pruned, dry_run, asker.into())
                    .map(Reply::Applied)
            }
            Action::Patch(name, patch) => {
                self.reconciler.on(&name, |it, _, _| commands::patch(it, &patch, requester, id))
            }
            Action::Delete { name, etag, orphan } => {
                deletion::begin(self.reconciler, &name, etag.as_deref(), orphan, requester)?;
                settle(self.reconciler);
                Ok(Reply::Deleted { gone: self.reconciler.registry().index.named(&name).is_none() })
            }
            Action::Observe(name) => self.reconciler.on(&name, |it, _, _| commands::scan(it, None)),
            Action::Sync(name) => {
                self.reconciler.on(&name, |it, _, _| commands::sync(it, requester))
            }
            Action::DeleteSecret(name) => {
                Catalog(self.reconciler.registry()).check_secret_unused(&name)?;
                self.reconciler.remove_secret(name);
                Ok(Reply::Deleted { gone: true })
            }
            Action::DeleteBlueprint(name, version) => {
                let id = Catalog(self.reconciler.registry()).unused_blueprint(name, version)?;
                self.reconciler.remove_blueprint(&id);
                Ok(Reply::Deleted { gone: true })
            }
            Action::Suspend(name) => {
                self.reconciler.on(&name, |it, _, _| Ok(commands::set_suspended(it, true)))
            }
            Action::Resume(name) => {
                self.reconciler.on(&name, |it, _, _| Ok(commands::set_suspended(it, false)))
            }
            Action::ResumeGroup(group) => self.resume_group(&group, &asker.namespaces),
            Action::ResumeAll => Ok(self.resume_all()),
            Action::Trigger { name, plan, reason } => self
                .reconciler
                .on(&name, |it, _, _| commands::trigger(it, plan, &reason, requester, id)),
            Action::Retry(name, retry) => self
                .reconciler
                .on(&name, |it, env, out| commands::retry(it, retry, requester, id, env, out)),
            Action::Cancel { name, run, reason, abandon, keep_finally } => {
                let (who, abandon) =
                    (by("cancelled", requester, &reason), abandon.then_some(requester));
                self.reconciler.on(&name, |it, env, out| {
                    commands::cancel(it, run, who, abandon, keep_finally, env, out)
                })
            }
            Action::Answer(name, answer) => {
                let view = self.reconciler.registry().index.require(&name)?.view();
                match promotion::as_promotion(view, &answer)
                    .filter(|_| !approvals::is_for_rule_change(view, &answer))
                {
                    Some(promote) => self.promote(&name, &promote),
                    None => self
                        .reconciler
                        .on(&name, |it, env, out| commands::answer(it, &answer, asker, env, out)),
                }
            }
            Action::Rollback { name, to, seen, reason } => {
                self.reconciler.registry().index.require(&name)?.check_still(seen)?;
                self.roll_back(&name, to, &reason)
            }
            Action::Promote(name, answer) => self.promote(&name, &answer),
            Action::Override(name, _) => {
                self.reconciler.on(&name, |it, env, _| Ok(commands::grant_override(it, env)))
            }
            Action::Freeze(freeze) => self.freeze(freeze),
            Action::Unfreeze { id, of_anyone } => self.unfreeze(id, of_anyone),
            Action::CreateToken(token) => self.on_tokens(|tokens, dispatcher, change| {
                let runners = dispatcher.runners();
                tokens.create(
                    token,
                    |name| runners.attempts_of_token(name).next().is_some(),
                    change,
                )
            }),
            Action::RevokeTokens { name, id, from_file } => self.on_tokens(|tokens, _, change| {
                tokens.revoke(&name, id.as_deref(), from_file, change)
            }),
        }
    }

    fn on_tokens<T>(
        &mut self,
        act: impl FnOnce(&mut Tokens, &Dispatcher, &mut TokenChange) -> T,
    ) -> T {
        let Reconciler { dispatcher, audit_log: audit, batch, .. } = self.reconciler;
        let (now, changes) = (dispatcher.calendar(), &mut batch.changes);
        act(
            self.tokens,
            dispatcher,
            &mut TokenChange { requester: self.asker, now, audit, changes },
        )
    }

    fn resume_all(&mut self) -> Reply {
        if !self.reconciler.dispatcher.is_restored() {
            return Reply::Done { run: None, message: "there is no hold from a restore".into() };
        }
        self.reconciler.dispatcher.resume_after_restore();
        self.reconciler.wake_all(Name::new("", ""), |_| true, |_| true);
        self.reconciler.save_globals();
        Reply::Done { run: None, message: "work is dispatched again".into() }
    }

    fn resume_group(&mut self, group: &str, within: &Namespaces) -> Result<Reply, Refusal> {
        let reached = |resource: &Resource| within.covers(&resource.metadata().namespace);
        let Registry { groups, index, .. } = self.reconciler.registry();
        let mut failed = groups.failed(group);
        failed.retain(|uid| index.get(*uid).is_some_and(reached));
        if failed.is_empty() && !index.links().namespaces_of(group).any(|it| within.covers(it)) {
            return Err(Refusal::NotFound(format!("no resource is in a group `{group}`")));
        }
        for uid in &failed {
            self.reconciler.with_woken(*uid, |it, _, out| commands::clear_failure(it, out));
        }
        let Registry { groups, index, .. } = self.reconciler.registry();
        let mut message = match list(failed.iter().filter_map(|uid| index.get(*uid))) {
            Some(names) => format!("group `{group}` no longer counts the failures of {names}"),
            None => format!("group `{group}` has no failure to pass over"),
        };
        if !groups.failed(group).is_empty() {
            message.push_str("; those in namespaces that this token does not reach still count");
        }
        Ok(Reply::Done { run: None, message })
    }

    fn roll_back(
        &mut self,
        name: &Name,
        wanted: RevisionRef,
        reason: &str,
    ) -> Result<Reply, Refusal> {
        let (earlier, staged) =
            rollbacks::asked_for(self.reconciler.registry(), name, wanted, self.asker, reason)?;
        let uid = self.reconciler.registry().index.require(name)?.uid();
        self.reconciler.commit(uid, staged);
        Ok(Reply::Done {
            run: None,
            message: format!("rolls back to generation {}", earlier.record.generation),
        })
    }

    fn promote(&mut self, name: &Name, answer: &Promote) -> Result<Reply, Refusal> {
        let resource = self.reconciler.registry().index.require(name)?;
        let external = self.reconciler.external_inputs(
            resource.uid(),
            resource.metadata(),
            resource.current(),
        );
        let requesters = |rule: &PromoteFrom, values: &Promoted| {
            stages::requesters_of(self.reconciler.registry(), resource, rule, values)
        };
        resource.view().declaration.check_not_deleting()?;
        let input = resource.input(&external, &self.reconciler.env());
        let candidate = promotion::answer(&input, answer, self.asker, requesters)?;
        self.reconciler.on(name, |it, _, _| Ok(commands::set_candidate(it, candidate)))
    }

    fn freeze(&mut self, freeze: Freeze) -> Result<Reply, Refusal> {
        let id = self.reconciler.counters.last_freeze + 1;
        let created = (self.asker.name.clone(), self.reconciler.dispatcher.calendar());
        let freeze = Freeze { id, created, ..freeze };
        let (freezes, changes) = self.reconciler.freezes_mut();
        freezes.begin(&freeze, changes)?;
        self.reconciler.counters.last_freeze = id;
        self.reconciler.save_globals();
        self.note_freeze("freeze", &freeze);
        Ok(Reply::Frozen(id))
    }

    fn unfreeze(&mut self, id: u64, of_anyone: bool) -> Result<Reply, Refusal> {
        let (freezes, changes) = self.reconciler.freezes_mut();
        let freeze = freezes.end((id, of_anyone), self.asker, changes)?;
        self.note_freeze("unfreeze", &freeze);
        Ok(Reply::Done { run: None, message: format!("freeze {} has ended", freeze.id) })
    }

    fn note_freeze(&mut self, action: &str, freeze: &Freeze) {
        let first = Name::new(freeze.namespace.as_deref().unwrap_or_default(), "");
        self.reconciler.wake_all(
            first,
            |it| freeze.namespace.as_ref().is_none_or(|own| *own == it.namespace),
            |it| freeze.holds(&it.namespace, &it.labels),
        );
        let detail = format!("{} {}", freeze.selector.0, freeze.describe()).trim().to_owned();
        let (namespaces, targets) = (freeze.namespaces(), vec![format!("Freeze/{}", freeze.id)]);
        self.reconciler.audit(
            &self.asker.name,
            AuditEvent { action: action.into(), namespaces, targets, detail },
        );
    }
}
