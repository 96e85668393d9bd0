//! Resources, as a series of consistent moments.

use std::collections::BTreeMap;

use tonic::{Code, Streaming};
use windlass_proto::v1::{Resource, WatchResourcesRequest, WatchResourcesResponse};

use crate::{
    Client, Key, Result,
    stream::{Next, REOPEN_PAUSE, next},
};

/// All that changed since the previous moment.
pub struct Moment {
    /// It lists every resource, so one that it leaves out is gone.
    pub complete: bool,
    /// `None` for one that was removed.
    pub changes: BTreeMap<Key, Option<Resource>>,
}

/// A watch that resumes where its stream broke.
pub struct ResourceWatch {
    client: Client,
    request: WatchResourcesRequest,
    stream: Option<Streaming<WatchResourcesResponse>>,
}

impl ResourceWatch {
    /// Once it has begun, it sits out any outage.
    pub fn new(client: &Client, request: WatchResourcesRequest) -> Self {
        Self { client: client.clone(), request, stream: None }
    }

    /// Loses changes if it is dropped before it is done.
    pub async fn next(&mut self) -> Result<Moment> {
        loop {
            match self.read_moment().await {
                Ok(Some(moment)) => return Ok(moment),
                Ok(None) => {}
                Err(error) if error.is(Code::OutOfRange) && self.is_resuming() => {
                    self.request.resume_token.clear();
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn is_resuming(&self) -> bool {
        !self.request.resume_token.is_empty()
    }

    /// `None` if the stream broke first: what it had sent of the moment will be sent again.
    async fn read_moment(&mut self) -> Result<Option<Moment>> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => self.client.watch(self.request.clone()).await?,
        };
        self.client = self.client.patient();
        let complete = !self.is_resuming();
        let mut changes = BTreeMap::new();
        loop {
            let response = match next(&mut stream).await? {
                Next::Message(response) => response,
                Next::Broken => return Ok(None),
                Next::End => {
                    tokio::time::sleep(REOPEN_PAUSE).await;
                    return Ok(None);
                }
            };
            changes.extend(response.removed.iter().map(|gone| (gone.into(), None)));
            let present = response.resources.into_iter();
            changes.extend(present.map(|resource| (Key::of(&resource), Some(resource))));
            if !response.resume_token.is_empty() {
                self.request.resume_token = response.resume_token;
                self.stream = Some(stream);
                return Ok(Some(Moment { complete, changes }));
            }
        }
    }
}
