//! The `States` and `WorkStates` services.

use tonic::{Code, Request, Response, Status};
use windlass_core::{AuditEvent, Fleet, Name};
use windlass_proto::v1::{
    self, state_version, states_server::States, work_states_server::WorkStates,
};
use windlass_spec::check_name;

use super::{Api, request, run_message::timestamp};
use crate::{
    access::{self, Caller},
    digest,
    refusal::{self, invalid},
    states::{File, History, Role, StateError, Version, lock_holder},
};

#[tonic::async_trait]
impl States for Api {
    async fn list(
        &self,
        request: Request<v1::ListStatesRequest>,
    ) -> Result<Response<v1::ListStatesResponse>, Status> {
        let (caller, request) = access::open(request)?;
        let scope = caller.scope(&request.namespace)?;
        let wanted = move |name: &Name| {
            scope.covers(&name.namespace) && (request.name.is_empty() || request.name == name.name)
        };
        let listed = self.engine.read(move |view| {
            let found = view.states.all().filter(|(name, ..)| wanted(name));
            let found = found.map(|(name, task, history)| state(&view.fleet, name, task, history));
            Ok(found.collect())
        });
        let states = listed.await?;
        Ok(Response::new(v1::ListStatesResponse { states }))
    }

    async fn push(
        &self,
        request: Request<v1::PushStateRequest>,
    ) -> Result<Response<v1::State>, Status> {
        let (caller, request) = access::open(request)?;
        let (name, task) = key(&caller, request.key)?;
        // The resource need not exist yet, but it must be able to.
        check_name(&name.namespace).map_err(|rule| invalid("key.namespace", rule))?;
        check_name(&name.name).map_err(|rule| invalid("key.name", rule))?;
        let pushed = (
            request::identifier("request_id", &request.request_id)?.to_owned(),
            uploaded(self, &caller, request.file).await?,
        );
        let pushed = self.engine.change_states(move |states, fleet, now| {
            let before = states.roles(&name, &task);
            let history = states.push(fleet, (&name, &task), pushed, request.force, now)?;
            if let Some(event) = event("push", (&name, &task), &before, history) {
                fleet.audit(now, &caller.token.name, event);
            }
            Ok(state(fleet, &name, &task, history))
        });
        pushed.await.map(Response::new)
    }

    async fn choose(
        &self,
        request: Request<v1::ChooseStateRequest>,
    ) -> Result<Response<v1::State>, Status> {
        let (caller, request) = access::open(request)?;
        let (name, task) = key(&caller, request.key)?;
        let choice = (
            request::identifier("request_id", &request.request_id)?.to_owned(),
            (request.version != 0).then_some(request.version),
        );
        let chosen = self.engine.change_states(move |states, fleet, now| {
            let before = states.roles(&name, &task);
            let history = states.choose(fleet, (&name, &task), choice, now)?;
            if let Some(event) = event("choose", (&name, &task), &before, history) {
                fleet.audit(now, &caller.token.name, event);
            }
            Ok(state(fleet, &name, &task, history))
        });
        chosen.await.map(Response::new)
    }
}

#[tonic::async_trait]
impl WorkStates for Api {
    async fn open(
        &self,
        request: Request<v1::OpenStateRequest>,
    ) -> Result<Response<v1::OpenStateResponse>, Status> {
        let (caller, request) = access::open(request)?;
        let id = request::attempt(&request.attempt_id)?;
        let opened = self.engine.change_states(move |states, fleet, _| {
            caller.check_state_open(fleet, id)?;
            Ok(states.open(fleet, &caller.token.name, id)?)
        });
        let file = opened.await?.as_ref().map(file);
        Ok(Response::new(v1::OpenStateResponse { file }))
    }

    async fn write(
        &self,
        request: Request<v1::WriteStateRequest>,
    ) -> Result<Response<v1::WriteStateResponse>, Status> {
        let (caller, request) = access::open(request)?;
        let (name, task) = key(&caller, request.key)?;
        let written =
            (request::attempt(&request.attempt_id)?, uploaded(self, &caller, request.file).await?);
        let written = self.engine.change_states(move |states, fleet, now| {
            let name = fleet.attempts().current_name(written.0, name);
            caller.check_state_write(fleet, states, (&name, &task), written.0)?;
            Ok(states.write(fleet, (&name, &task), written, request.rescued, now))
        });
        let version = written.await?;
        Ok(Response::new(v1::WriteStateResponse { version }))
    }
}

/// Checks that a file is among the blobs, which keeps it there until it is referred to.
async fn uploaded(api: &Api, caller: &Caller, file: Option<v1::StateFile>) -> Result<File, Status> {
    let file = file.unwrap_or_default();
    let digest =
        digest::parse(file.digest).map_err(|error| invalid("file.digest", error.to_string()))?.0;
    if !(api.missing_blobs(caller, vec![digest.clone()]).await?).is_empty() {
        return Err(invalid("file.digest", "upload the file to `Blobs` first"));
    }
    Ok(File {
        digest,
        size: file.size,
        lineage: request::identifier("file.lineage", &file.lineage)?.to_owned(),
        serial: file.serial,
    })
}

impl From<StateError> for Status {
    fn from(error: StateError) -> Self {
        let code = match error {
            StateError::Unknown => Code::NotFound,
            StateError::Locked(_) => Code::AlreadyExists,
            _ => Code::FailedPrecondition,
        };
        refusal::status(code, error.to_string())
    }
}

/// What a person did to a state; `None` if it is as it was, as after a repeated request.
fn event(
    action: &str,
    (name, task): (&Name, &str),
    before: &[(u32, Role)],
    history: &History,
) -> Option<AuditEvent> {
    let main = history.main().map_or("none".into(), |main| main.number.to_string());
    let detail = format!("task {task}; the main version is {main}");
    (history.roles() != before).then(|| AuditEvent::new(action, "State", name, detail))
}

fn key(caller: &Caller, key: Option<v1::StateKey>) -> Result<(Name, String), Status> {
    let key = key.unwrap_or_default();
    if request::identifier("key.task", &key.task)?.is_empty() {
        return Err(invalid("key.task", "give the task's name"));
    }
    Ok((caller.name(&key.namespace, &key.name)?, key.task))
}

fn state(fleet: &Fleet, name: &Name, task: &str, history: &History) -> v1::State {
    v1::State {
        key: Some(v1::StateKey {
            namespace: name.namespace.clone(),
            name: name.name.clone(),
            task: task.to_owned(),
        }),
        versions: history.versions.iter().map(version).collect(),
        lock_holder: lock_holder(fleet, history).map_or_else(String::new, |id| id.to_string()),
    }
}

fn version(version: &Version) -> v1::StateVersion {
    let role = match version.role {
        Role::Main => state_version::Role::Main,
        Role::Earlier => state_version::Role::Earlier,
        Role::Side => state_version::Role::Side,
        Role::Dismissed => state_version::Role::Dismissed,
    };
    v1::StateVersion {
        number: version.number,
        role: role.into(),
        file: Some(file(&version.file)),
        create_time: Some(timestamp(version.time)),
        origin: version.origin.clone(),
    }
}

fn file(file: &File) -> v1::StateFile {
    v1::StateFile {
        digest: file.digest.clone(),
        size: file.size,
        lineage: file.lineage.clone(),
        serial: file.serial,
    }
}
