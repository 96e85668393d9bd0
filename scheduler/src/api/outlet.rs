//! The sending end of a streamed response.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::{Response, Status, codegen::BoxStream};

/// The pause between two rounds of a watch, in which changes merge. The first change after a quiet
/// time goes out at once, and a busy fleet costs each watcher little.
pub(super) const PACE: Duration = Duration::from_millis(5);

/// How long a watcher may leave a message untaken.
const PATIENCE: Duration = Duration::from_secs(30);
/// The same for a piece of a download, which may be crossing a slow link.
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(600);

/// Holds one message at most, so a slow reader slows its producer and costs no memory.
pub(super) struct Outlet<T>(mpsc::Sender<T>);

impl<T> Outlet<T> {
    /// Waits for as long as the reader takes.
    pub async fn send(&self, message: T) -> Result<(), Status> {
        let sent = self.0.send(message).await;
        sent.map_err(|_| Status::cancelled("the reader has left"))
    }

    /// Gives up on a download that has come to a standstill.
    pub async fn send_piece(&self, piece: T) -> Result<(), Status> {
        let sent = tokio::time::timeout(DOWNLOAD_PATIENCE, self.send(piece)).await;
        sent.map_err(|_| Status::deadline_exceeded("the download stalled"))?
    }

    /// Cuts off a reader that takes too long.
    pub async fn send_promptly(&self, message: T) -> Result<(), Status> {
        let sent = tokio::time::timeout(PATIENCE, self.send(message)).await;
        sent.map_err(|_| fell_behind())?
    }
}

pub(super) fn fell_behind() -> Status {
    Status::resource_exhausted("the reader fell too far behind; watch again")
}

/// A response that streams what `produce` sends, then its error if it has one. The producer is
/// dropped when the reader leaves.
pub(super) fn stream<T, F>(produce: impl FnOnce(Outlet<T>) -> F) -> Response<BoxStream<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<(), Status>> + Send + 'static,
{
    let (sender, messages) = mpsc::channel(1);
    let (end, ending) = oneshot::channel();
    let producer = produce(Outlet(sender.clone()));
    tokio::spawn(async move {
        tokio::select! {
            outcome = producer => drop(end.send(outcome)),
            () = sender.closed() => {}
        }
    });
    // A producer that vanished must not look like a stream that is complete.
    let ending = tokio_stream::once(ending).then(|ending| async {
        let vanished = |_| Err(Status::unavailable("the stream was cut short; call again"));
        ending.await.unwrap_or_else(vanished)
    });
    let error = ending.filter_map(|outcome| outcome.err().map(Err));
    Response::new(Box::pin(ReceiverStream::new(messages).map(Ok).chain(error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_reader_that_takes_nothing_is_cut_off_after_what_it_was_sent() {
        let (done, ended) = oneshot::channel::<()>();
        let mut messages = stream(|outlet| async move {
            let _done = done;
            outlet.send_promptly(1).await?;
            outlet.send_promptly(2).await
        })
        .into_inner();
        ended.await.unwrap_err();
        assert_eq!(messages.next().await.unwrap().unwrap(), 1);
        let status = messages.next().await.unwrap().unwrap_err();
        assert_eq!(status.code(), tonic::Code::ResourceExhausted);
    }
}
