//! Carrying out what clients ask for.

use std::ops::Bound;

use super::{Fleet, World, audit_events, blueprints::named_by};
use crate::{
    Action, Cause, Change, Command, Key, Name, Namespaces, Refusal, Reply, Requester, Resource,
    RunHeader, Time, run::wording::by,
};

impl Fleet {
    /// Takes one command. Its reply may be sent once the next decisions have been committed.
    pub fn command(&mut self, now: Time, command: Command) -> Result<Reply, Refusal> {
        self.world.set_time(now);
        self.settle();
        let Command { request, requester, action } = command;
        self.authorize(&action, &requester)?;
        let dry_run = matches!(action, Action::Apply { dry_run: true, .. });
        let request = request.filter(|_| !dry_run);
        if let Some(request) = &request
            && let Some(reply) = self.receipts.recall(&requester.name, request)?
        {
            return Ok(reply);
        }
        let mut intended = audit_events::intended(&action);
        if let (Action::ResumeGroup(_), Some(event)) = (&action, &mut intended) {
            event.namespaces.clone_from(&requester.namespaces);
        }
        let asks_for_run = match &action {
            Action::Trigger { name, .. } | Action::Retry(name, _) | Action::Patch(name, _) => {
                Some((name.clone(), self.latest_run(name).map(|run| run.number)))
            }
            _ => None,
        };
        let mut reply =
            self.act(action, &requester, request.as_ref().map_or("", |request| &request.id))?;
        if let (Some((name, before)), Reply::Done { run, message }) = (asks_for_run, &mut reply) {
            // All else was settled before, so a run that someone asked for is this request's.
            self.settle();
            let asked = |run: &&RunHeader| {
                matches!(run.cause, Cause::Trigger | Cause::Retry | Cause::Mark | Cause::Operation)
            };
            *run = self
                .latest_run(&name)
                .filter(asked)
                .map(|run| run.number)
                .filter(|number| Some(*number) != before);
            if let Some(number) = run {
                message.push_str(&format!(", as run {number}"));
            }
        }
        if !dry_run {
            for event in audit_events::done(intended, &reply) {
                self.audit(self.world.now, &requester.name, event);
            }
        }
        if let Some(request) = request {
            self.receipts.remember(
                &requester.name,
                request,
                reply.clone(),
                &mut self.world,
                &mut self.batch.changes,
            );
        }
        Ok(reply)
    }

    fn latest_run(&self, name: &Name) -> Option<&RunHeader> {
        Some(&self.resource(name).ok()?.last_run()?.header)
    }

    fn act(&mut self, action: Action, asker: &Requester, id: &str) -> Result<Reply, Refusal> {
        let requester = asker.name.as_str();
        match action {
            Action::Apply { documents, dry_run } => self.apply(documents, dry_run, requester),
            Action::Patch(name, patch) => {
                self.on(&name, |resource, _| resource.patch(patch, requester, id))
            }
            Action::Delete { name, etag, orphan } => {
                self.delete(&name, etag.as_deref(), orphan, requester)
            }
            Action::Observe(name) => self.on(&name, |resource, _| resource.look(None)),
            Action::Sync(name) => self.on(&name, |resource, _| resource.look(Some(requester))),
            Action::DeleteSecret(name) => self.delete_secret(name),
            Action::DeleteBlueprint(name, version) => self.delete_blueprint(name, version),
            Action::Suspend(name) => self.on(&name, |resource, _| resource.hold(true)),
            Action::Resume(name) => self.on(&name, |resource, _| resource.hold(false)),
            Action::ResumeGroup(group) => self.resume_group(&group, &asker.namespaces),
            Action::ResumeAll => Ok(self.resume_all()),
            Action::Trigger { name, plan, reason } => {
                self.on(&name, |resource, _| resource.trigger(plan, &reason, requester, id))
            }
            Action::Retry(name, retry) => {
                self.on(&name, |resource, world| resource.retry(retry, requester, id, world))
            }
            Action::Cancel { name, run, reason, abandon } => self.on(&name, |resource, world| {
                resource.cancel(
                    run,
                    by("cancelled", requester, &reason),
                    abandon.then_some(requester),
                    world,
                )
            }),
            Action::Answer(name, answer) => {
                self.on(&name, |resource, world| resource.answer(&answer, requester, world))
            }
            Action::CreateToken(token) => self.create_token(token, asker),
            Action::RevokeTokens { name, id, from_file } => {
                self.revoke_tokens((&name, id.as_deref()), from_file, asker)
            }
        }
    }

    fn on<T>(
        &mut self,
        name: &Name,
        act: impl FnOnce(&mut Resource, &mut World) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let uid = self.resource(name)?.uid();
        self.world.pending.insert(uid);
        act(self.resources.get_mut(&uid).expect("it was just found"), &mut self.world)
    }

    fn delete(
        &mut self,
        name: &Name,
        etag: Option<&str>,
        orphan: bool,
        requester: &str,
    ) -> Result<Reply, Refusal> {
        self.resource(name)?.check_etag(etag)?;
        let dependants = self.links.dependants(name).filter_map(|uid| self.by_uid(uid));
        if let Some(names) = list(dependants.filter(|resource| resource.deleting().is_none())) {
            return Err(Refusal::Precondition(format!(
                "others depend on {name}: {names}; delete or edit them first"
            )));
        }
        if self.on(name, |resource, world| resource.delete(orphan, requester, world))? {
            self.remove(self.names[name]);
        }
        self.settle();
        Ok(Reply::Deleted { gone: !self.names.contains_key(name) })
    }

    fn delete_secret(&mut self, name: Name) -> Result<Reply, Refusal> {
        let first = Name::new(&name.namespace, "");
        let neighbours = self
            .resources(Bound::Included(&first))
            .take_while(|resource| resource.metadata().namespace == name.namespace);
        if let Some(names) = list(neighbours.filter(|resource| resource.owns_with(&name.name))) {
            return Err(Refusal::Precondition(format!(
                "Secret `{}` is needed to destroy what these own: {names}",
                name.name
            )));
        }
        if self.world.secrets.remove(&name).is_none() {
            return Err(Refusal::NotFound(format!(
                "there is no Secret `{}` in namespace `{}`",
                name.name, name.namespace
            )));
        }
        self.batch.changes.push(Change::Delete(Key::Secret(name)));
        Ok(Reply::Deleted { gone: true })
    }

    fn delete_blueprint(&mut self, name: String, version: String) -> Result<Reply, Refusal> {
        let id = (name, version);
        let title = format!("Blueprint `{}` of version `{}`", id.0, id.1);
        // A baseline or a run that may be retried needs it as much as a current spec does.
        let uses = |resource: &&Resource| {
            resource.specs().any(|spec| named_by(&spec.stored.blueprint).as_ref() == Some(&id))
        };
        if let Some(names) = list(self.resources.values().map(|resource| &**resource).filter(uses))
        {
            return Err(Refusal::Precondition(format!(
                "{title} is in use, or was last run, by {names}"
            )));
        }
        self.world
            .blueprints
            .0
            .remove(&id)
            .ok_or_else(|| Refusal::NotFound(format!("there is no {title}")))?;
        self.batch.changes.push(Change::Delete(Key::Blueprint(id.0, id.1)));
        Ok(Reply::Deleted { gone: true })
    }

    fn resume_group(&mut self, group: &str, within: &Namespaces) -> Result<Reply, Refusal> {
        let reached = |resource: &Resource| within.covers(&resource.metadata().namespace);
        let mut failed = self.world.groups.failed(group);
        failed.retain(|uid| self.by_uid(*uid).is_some_and(reached));
        if failed.is_empty() && !self.links.namespaces_of(group).any(|it| within.covers(it)) {
            return Err(Refusal::NotFound(format!("no resource is in a group `{group}`")));
        }
        for uid in &failed {
            if let Some(resource) = self.resources.get_mut(uid) {
                resource.forgive(&mut self.world);
                self.world.pending.insert(*uid);
            }
        }
        let mut message = match list(failed.iter().filter_map(|uid| self.by_uid(*uid))) {
            Some(names) => format!("group `{group}` no longer counts the failures of {names}"),
            None => format!("group `{group}` has no failure to pass over"),
        };
        if self.world.groups.counts(group).1 > 0 {
            message.push_str("; those in namespaces that this token does not reach still count");
        }
        Ok(Reply::Done { run: None, message })
    }

    fn resume_all(&mut self) -> Reply {
        if !self.world.restored {
            return Reply::Done { run: None, message: "there is no hold from a restore".into() };
        }
        self.world.restored = false;
        self.world.listening = self.world.now + self.world.lease;
        self.world.pending.extend(self.resources.keys());
        self.save_globals();
        Reply::Done { run: None, message: "work is dispatched again".into() }
    }
}

/// The names of the first few resources; `None` if there are none.
fn list<'a>(resources: impl Iterator<Item = &'a Resource>) -> Option<String> {
    let mut names: Vec<_> = resources.take(6).map(|resource| resource.name().to_string()).collect();
    if let Some(sixth) = names.get_mut(5) {
        *sixth = "and more".into();
    }
    (!names.is_empty()).then(|| names.join(", "))
}
