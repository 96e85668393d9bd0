//! A scheduler's settings.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

/// What a scheduler is started with.
#[derive(Clone, Debug)]
pub struct Config {
    /// Holds the database, the tokens and the key. Created if it is missing.
    pub data_dir: PathBuf,
    /// Where to serve; port 0 picks a free one. `127.0.0.1:7420` by default.
    pub listen: SocketAddr,
    /// How long a runner may be silent before its attempts are given up. 30 s by default.
    pub lease: Duration,
    /// Serve over TLS. Off by default.
    pub tls: Option<Tls>,
    /// Permit an address other than loopback without TLS. Off by default.
    pub allow_plaintext: bool,
    /// Bytes of all logs together, beyond which the oldest are dropped. 4 GiB by default.
    pub log_budget: u64,
    /// Bytes of free disk below which logs are dropped and uploads refused. 64 MiB by default.
    pub min_free_disk: u64,
}

/// The PEM files of a server's identity.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The certificate, followed by its chain.
    pub cert: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

impl Config {
    /// The defaults, on `data_dir`.
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self {
            data_dir: data_dir.into(),
            listen: (Ipv4Addr::LOCALHOST, 7420).into(),
            lease: Duration::from_secs(30),
            tls: None,
            allow_plaintext: false,
            log_budget: 4 << 30,
            min_free_disk: 64 << 20,
        }
    }
}
