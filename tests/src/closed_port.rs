//! An address that refuses connections.

use std::net::Ipv4Addr;

use tokio::net::TcpSocket;

/// A loopback port that refuses connections, and that nothing else can take while this lives.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    /// Takes a free port.
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free port");
        Self(socket)
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> String {
        self.0.local_addr().expect("it is bound").to_string()
    }
}
