//! Saving `errored.tfstate`, which Terraform writes when its backend does not take a state.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use prost::Message;
use windlass_proto::v1::{StateKey, WriteStateRequest};

use super::{
    providers::read_if_there,
    tool::{Tool, unusable},
};
use crate::{
    attempt::{Context, Halt},
    services::Services,
    states,
};

pub const ERRORED: &str = "errored.tfstate";
/// Beside a workspace: whose state an apply writes, and a link to the module that it runs in.
const TICKET: &str = "state-ticket";
const MODULE: &str = "state-module";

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
pub fn prepare(tool: &Tool, request: &WriteStateRequest) -> Result<(), Halt> {
    let ticket = tool.workspace.aside(TICKET);
    fs::write(&ticket, request.encode_to_vec())
        .and_then(|()| std::os::unix::fs::symlink(&tool.dir, tool.workspace.aside(MODULE)))
        .map_err(unusable(&ticket))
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
    let given_up = async {
        context.stop.requested().await;
        context.stop.grace(context.grace_period()).await;
    };
    tokio::select! {
        biased;
        stored = storing => stored.map(Some).map_err(io::Error::other),
        () = given_up => Err(io::Error::other("the scheduler has not taken it yet")),
    }
}

/// Journals the files that an earlier life's workspaces hold. Blocks.
pub fn after_crash(services: &Services) {
    for folder in services.scratch.left_over() {
        if let Err(error) = journal(services, &folder) {
            tracing::error!(folder = %folder.display(), %error, "cannot rescue a state");
        }
    }
}

fn journal(services: &Services, folder: &Path) -> io::Result<Option<PathBuf>> {
    let Some(state) = read_if_there(&folder.join(MODULE).join(ERRORED))? else {
        return Ok(None);
    };
    let mut request = WriteStateRequest::decode(&*fs::read(folder.join(TICKET))?)?;
    services.spool.put(&mut request, &state)?.map(Some)
}
