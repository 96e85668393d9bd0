//! The API's streams, opened again where they broke off.

pub mod logs;
pub mod resources;
pub mod runs;

use std::time::Duration;

use tonic::{Code, Streaming};

use crate::{
    client::is_outage,
    error::{Error, Result},
};

/// Keeps a stream that breaks as soon as it opens from spinning.
const REOPEN_PAUSE: Duration = Duration::from_millis(100);

enum Next<T> {
    Message(T),
    End,
    /// The scheduler went away, or cut off a slow reader: open the stream again.
    Broken,
}

async fn next<T>(stream: &mut Streaming<T>) -> Result<Next<T>> {
    match stream.message().await {
        Ok(Some(message)) => Ok(Next::Message(message)),
        Ok(None) => Ok(Next::End),
        Err(status) if is_outage(&status) || status.code() == Code::ResourceExhausted => {
            tokio::time::sleep(REOPEN_PAUSE).await;
            Ok(Next::Broken)
        }
        Err(status) => Err(Error::Server(status)),
    }
}
