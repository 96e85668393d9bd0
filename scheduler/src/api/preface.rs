//! Hanging up on a client that connects and then does not speak.
//!
//! HTTP/2's pings find a silent client, but only once it has sent the protocol's preface.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};
use tonic::transport::server::Connected;

const PREFACE_BYTES: usize = 24;
const PREFACE_TIME: Duration = Duration::from_secs(10);

/// A connection whose reads fail if the preface does not come in time.
pub(super) struct PrefaceDeadline<Io> {
    io: Io,
    missing: usize,
    deadline: Pin<Box<Sleep>>,
}

impl<Io> PrefaceDeadline<Io> {
    pub fn new(io: Io) -> Self {
        Self { io, missing: PREFACE_BYTES, deadline: Box::pin(sleep(PREFACE_TIME)) }
    }
}

impl<Io: AsyncRead + Unpin> AsyncRead for PrefaceDeadline<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.io).poll_read(context, buffer);
        self.missing = self.missing.saturating_sub(buffer.filled().len() - before);
        if read.is_ready() || self.missing == 0 {
            return read;
        }
        ready!(self.deadline.as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl<Io: AsyncWrite + Unpin> AsyncWrite for PrefaceDeadline<Io> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(context, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}

impl<Io: Connected> Connected for PrefaceDeadline<Io> {
    type ConnectInfo = Io::ConnectInfo;

    fn connect_info(&self) -> Self::ConnectInfo {
        self.io.connect_info()
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, duplex},
        time::timeout,
    };

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_whole_preface_lifts_the_deadline() {
        for (sent, is_closed) in [(0, true), (PREFACE_BYTES - 1, true), (PREFACE_BYTES, false)] {
            let (mut client, server) = duplex(64);
            client.write_all(&vec![0; sent]).await.unwrap();
            let (mut server, mut all) = (PrefaceDeadline::new(server), Vec::new());
            let read = timeout(PREFACE_TIME * 2, server.read_to_end(&mut all)).await;
            assert_eq!(read.is_ok(), is_closed, "{sent}");
        }
    }
}
