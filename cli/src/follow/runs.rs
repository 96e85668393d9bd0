//! One run, until it has ended.

use tokio::sync::mpsc::Sender;
use windlass_client::stream::{Next, REOPEN_PAUSE, next};
use windlass_proto::v1::{Run, WatchRunRequest};

use crate::{client::Client, error::Result, key::Key, status::Progressing};

/// Sends the run with all its tasks, then with those that changed. After a break it sends all
/// of them again.
pub async fn follow<T>(
    client: &Client,
    key: &Key,
    number: u32,
    events: &Sender<T>,
    event: impl Fn(Run) -> T,
) -> Result<()> {
    let request =
        WatchRunRequest { name: key.name.clone(), namespace: key.namespace.clone(), run: number };
    loop {
        let mut stream = client.watch_run(request.clone()).await?;
        let mut ended = false;
        while let Next::Message(run) = next(&mut stream).await? {
            ended = run.has_ended();
            if events.send(event(run)).await.is_err() {
                return Ok(());
            }
        }
        if ended {
            return Ok(());
        }
        tokio::time::sleep(REOPEN_PAUSE).await;
    }
}
