//! Saving `errored.tfstate`, which Terraform writes when its backend does not take a state.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use prost::Message;
use tokio::task::JoinSet;
use windlass_proto::v1::{StateKey, WriteStateRequest};

use super::{
    providers::read_if_there,
    tool::{Tool, unusable},
};
use crate::{
    attempt::{Context, DriverError},
    services::Services,
    states,
};

pub const ERRORED: &str = "errored.tfstate";
/// Beside the workspace of an apply: its [`Ticket`], and a link to the module that it runs in.
const TICKET: &str = "state-ticket";
const MODULE: &str = "state-module";

#[derive(Message)]
struct Ticket {
    #[prost(message, required, tag = "1")]
    request: WriteStateRequest,
    #[prost(uint64, tag = "2")]
    grace_seconds: u64,
}

impl Ticket {
    fn read(folder: &Path) -> io::Result<Self> {
        Ok(Self::decode(&*fs::read(folder.join(TICKET))?)?)
    }
}

/// How this attempt's states are sent to the scheduler.
pub fn request(context: &Context) -> WriteStateRequest {
    let assignment = &context.assignment;
    WriteStateRequest {
        attempt_id: context.id.to_string(),
        key: Some(StateKey {
            namespace: assignment.namespace.clone(),
            name: assignment.resource.clone(),
            task: assignment.task.clone(),
        }),
        ..WriteStateRequest::default()
    }
}

/// Leaves what the runner's next life needs, should Terraform outlive this one.
pub fn prepare(
    context: &Context,
    tool: &Tool,
    request: &WriteStateRequest,
) -> Result<(), DriverError> {
    let ticket =
        Ticket { request: request.clone(), grace_seconds: context.grace_period().as_secs() };
    let path = tool.workspace.aside(TICKET);
    fs::write(&path, ticket.encode_to_vec())
        .and_then(|()| std::os::unix::fs::symlink(&tool.dir, tool.workspace.aside(MODULE)))
        .map_err(unusable(&path))
}

/// Has the scheduler store the file, if Terraform left one, and gives its version.
pub async fn after_apply(
    context: &Context,
    tool: &Tool,
    request: WriteStateRequest,
) -> io::Result<Option<u32>> {
    let Some(state) = read_if_there(&tool.dir.join(ERRORED))? else {
        return Ok(None);
    };
    let storing = states::store(context.services.clone(), request, state.into());
    let given_up = context.stop.overdue(context.grace_period());
    tokio::select! {
        biased;
        stored = storing => stored.map(Some).map_err(io::Error::other),
        () = given_up => Err(io::Error::other("the scheduler has not taken it yet")),
    }
}

/// The folders of an earlier life, each once: a stable path is a link to one of them.
fn left_over(services: &Services) -> impl Iterator<Item = PathBuf> {
    services.scratch.left_over().filter(|folder| !folder.is_symlink())
}

/// Lets the applies that an earlier life left running write their state, as a cancel would.
pub async fn wind_down_applies(services: &Services) {
    let mut ending = JoinSet::new();
    for folder in left_over(services) {
        let Ok(ticket) = Ticket::read(&folder) else {
            continue;
        };
        let attempt = ticket.request.attempt_id.as_str();
        let unfinished = services.journal.unfinished().into_iter();
        let roots = unfinished.filter(|(id, _)| id.as_str() == attempt);
        for root in roots.flat_map(|(_, root)| root) {
            tracing::warn!(attempt, "waiting for an apply of the runner's last life to stop");
            ending.spawn(root.wind_down(Duration::from_secs(ticket.grace_seconds)));
        }
    }
    ending.join_all().await;
}

/// Journals the files that an earlier life's workspaces hold. Blocks.
pub fn rescue_states(services: &Services) {
    for folder in left_over(services) {
        if let Err(error) = journal(services, &folder) {
            tracing::error!(folder = %folder.display(), %error, "cannot rescue a state");
        }
    }
}

fn journal(services: &Services, folder: &Path) -> io::Result<Option<PathBuf>> {
    let Some(state) = read_if_there(&folder.join(MODULE).join(ERRORED))? else {
        return Ok(None);
    };
    let mut request = Ticket::read(folder)?.request;
    services.spool.put(&mut request, &state)?.map(Some)
}
