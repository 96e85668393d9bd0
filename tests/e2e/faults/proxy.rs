//! A loopback TCP proxy whose connections can be stalled and cut.

use std::io;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::{JoinHandle, JoinSet},
};
use windlass_tests::block_on;

/// What the proxy does with traffic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Open,
    /// Connections stay up, and nothing passes.
    Stalled,
    /// What is sent to the scheduler arrives, and its answers do not.
    OneWay,
    /// Connections are dropped with all that was held back, and so are new ones.
    Cut,
}

#[derive(Clone, Copy)]
struct State {
    flow: Flow,
    /// Lets a connection notice a cut that was over before it looked.
    cuts: u64,
}

pub struct Proxy {
    url: String,
    state: watch::Sender<State>,
    accepting: JoinHandle<()>,
}

impl Proxy {
    pub fn to(upstream: &str) -> Self {
        let (state, watched) = watch::channel(State { flow: Flow::Open, cuts: 0 });
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            Self {
                url: format!("http://{}", listener.local_addr().unwrap()),
                state,
                accepting: tokio::spawn(accept(listener, upstream.to_owned(), watched)),
            }
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn set(&self, flow: Flow) {
        self.state.send_modify(|state| {
            state.flow = flow;
            state.cuts += u64::from(flow == Flow::Cut);
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, upstream: String, state: watch::Receiver<State>) {
    let mut connections = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.unwrap();
        while connections.try_join_next().is_some() {}
        let State { flow, cuts } = *state.borrow();
        if flow != Flow::Cut {
            connections.spawn(relay(client, upstream.clone(), state.clone(), cuts));
        }
    }
}

async fn relay(
    mut client: TcpStream,
    upstream: String,
    state: watch::Receiver<State>,
    cuts: u64,
) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let mut watched = state.clone();
    tokio::select! {
        biased;
        _ = watched.wait_for(|state| state.cuts > cuts) => Ok(()),
        end = pump(from_client, to_server, state.clone(), &[Flow::Open, Flow::OneWay]) => end,
        end = pump(from_server, to_client, state, &[Flow::Open]) => end,
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut state: watch::Receiver<State>,
    passing: &[Flow],
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        let passes = state.wait_for(|state| passing.contains(&state.flow));
        passes.await.map(drop).map_err(io::Error::other)?;
        match read? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count]).await?,
        }
    }
}
