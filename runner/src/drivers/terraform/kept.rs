//! The state that the scheduler keeps for a task, and the one that it starts from.

use std::{fs, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use flate2::read::GzDecoder;
use tonic::Code;
use windlass_proto::v1::{StateFile, Verb};
use windlass_spec::TerraformSpec;

use super::{module::push_command, rescue, tool::unusable};
use crate::{
    archive::{self, ArchiveError},
    attempt::{Context, DriverError, Workspace},
    scratch::blocking,
    states::{self, Header},
};

pub enum Kept {
    /// The main version.
    Stored(StateFile),
    /// The task's `initialState`, which the scheduler had none before.
    Initial(Bytes),
}

impl Kept {
    /// Takes the task's lock, unless the attempt only looks.
    pub async fn open(
        context: &Context,
        spec: &TerraformSpec,
    ) -> Result<Option<Self>, DriverError> {
        let opening = states::open(&context.services.link, &context.id);
        let stored = (context.stop.unless_requested(opening).await?).map_err(unopened)?;
        let Some(text) = spec.initial_state.clone().filter(|_| context.intent() == Verb::Apply)
        else {
            return Ok(stored.map(Self::Stored));
        };
        let (header, initial) = blocking(move || decode(&text)).await.ok_or_else(|| {
            DriverError::fatal(
                "`initialState` is no state: expected JSON, or the base64 of that gzipped",
            )
        })?;
        match stored {
            Some(stored) if stored.lineage == header.lineage && stored.serial < header.serial => {
                Err(DriverError::fatal(format!(
                    "`initialState` is newer than the state that the scheduler keeps, so something \
                     else still applies this module. Stop that, and bring the state in with {}",
                    push_command(context)
                )))
            }
            Some(stored) if stored.lineage != header.lineage => Err(DriverError::fatal(format!(
                "`initialState` is of another lineage than the state that the scheduler keeps. \
                 Remove it, or replace that state: add `--force` to {}",
                push_command(context)
            ))),
            Some(stored) => Ok(Some(Self::Stored(stored))),
            None if context.only_looks() => Ok(Some(Self::Initial(initial))),
            None => {
                let storing = states::store(
                    context.services.clone(),
                    rescue::request(context),
                    initial.clone(),
                );
                (context.stop.unless_requested(storing).await?).map_err(|error| {
                    DriverError::transient(format!("cannot store `initialState`: {error}"))
                })?;
                Ok(Some(Self::Initial(initial)))
            }
        }
    }

    pub async fn fetch(
        &self,
        context: &Context,
        workspace: &Workspace,
    ) -> Result<Bytes, DriverError> {
        let digest = match self {
            Self::Stored(file) => &file.digest,
            Self::Initial(state) => return Ok(state.clone()),
        };
        let (path, link) = (workspace.aside("state"), &context.services.link);
        let download = link.transfer(|it| archive::download(it, digest, &path));
        (context.stop.unless_requested(download).await?).map_err(unopened)?;
        let workspace = workspace.clone();
        blocking(move || {
            let text = workspace
                .reach()
                .read(&path)
                .and_then(|text| fs::remove_file(&path).map(|()| text));
            text.map(Bytes::from).map_err(unusable(&path))
        })
        .await
    }
}

/// The `kubernetes` backend gzips a state.
fn decode(text: &str) -> Option<(Header, Bytes)> {
    let mut state = text.trim().as_bytes().to_vec();
    if !state.starts_with(b"{") {
        let packed = BASE64_STANDARD.decode(std::mem::take(&mut state)).ok()?;
        GzDecoder::new(&packed[..]).take(archive::MAX_BYTES).read_to_end(&mut state).ok()?;
    }
    Some((serde_json::from_slice(&state).ok()?, state.into()))
}

fn unopened(error: ArchiveError) -> DriverError {
    match error {
        ArchiveError::Transfer(status) if status.code() == Code::FailedPrecondition => {
            DriverError::fatal(status.message())
        }
        ArchiveError::Transfer(status) => DriverError::transient(status.message()),
        error => DriverError::transient(format!("cannot fetch the state: {error}")),
    }
}
