//! Trying the hosts of a URL in turn, each address for a time of its own.
//!
//! The client library bounds only the TCP connection, so a host that accepts and then says nothing
//! would hide all that follow it.

use std::{
    net::IpAddr,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{net::lookup_host, time::timeout};
use tokio_postgres::{Client, Config, config::Host};

use super::{DatabaseUrlError, Server};
use crate::store::StoreError;

/// The least time for an address to let a connection in.
const HANDSHAKE: Duration = Duration::from_secs(4);
/// Enough for a resolver to pass over a name server that is down.
const LOOKUP: Duration = Duration::from_secs(15);

pub(super) struct Hosts {
    targets: Vec<Target>,
    /// The target and the address that last took a connection. They are tried first, since a new
    /// leader must connect again well within its term.
    last_good: Mutex<(usize, Option<IpAddr>)>,
}

struct Target {
    host: Host,
    /// `hostaddr`.
    address: Option<IpAddr>,
    port: u16,
}

impl Hosts {
    pub fn of(config: &Config) -> Result<Self, DatabaseUrlError> {
        let (hosts, addresses) = (config.get_hosts(), config.get_hostaddrs());
        let (count, ports) = (hosts.len().max(addresses.len()), config.get_ports());
        let is_even = [hosts.len(), addresses.len()].iter().all(|it| [0, count].contains(it));
        if count == 0 || !is_even || ![0, 1, count].contains(&ports.len()) {
            let rule = "it needs a host, and any list of ports or hostaddr needs one for each host";
            return Err(DatabaseUrlError::Invalid(rule.into()));
        }
        let target = |index: usize| Target {
            host: (hosts.get(index).cloned())
                .unwrap_or_else(|| Host::Tcp(addresses[index].to_string())),
            address: addresses.get(index).copied(),
            port: ports.get(index).or(ports.first()).copied().unwrap_or(5432),
        };
        Ok(Self { targets: (0..count).map(target).collect(), last_good: Mutex::default() })
    }

    /// Such as `one:5432,two:5432`.
    pub fn names(&self) -> String {
        self.targets.iter().map(Target::name).collect::<Vec<_>>().join(",")
    }

    fn last_good(&self) -> MutexGuard<'_, (usize, Option<IpAddr>)> {
        self.last_good.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Connects to the first address that takes writes, and runs `setup` there.
pub(super) async fn connect(server: &Server, setup: &str) -> Result<Client, StoreError> {
    let Server { config, hosts, tls } = server;
    let limit = config.get_connect_timeout().map_or(HANDSHAKE, |it| HANDSHAKE.max(*it));
    let (first, preferred) = *hosts.last_good();
    let mut failures = Vec::new();
    for index in (first..hosts.targets.len()).chain(0..first) {
        let target = &hosts.targets[index];
        let mut fail = |cause: String| failures.push((target.name(), cause));
        let mut addresses = target.addresses().await.map_err(&mut fail).unwrap_or_default();
        addresses.sort_by_key(|address| *address != preferred);
        for address in addresses {
            let open = async {
                let (client, io) = target.config(config, address).connect(tls.clone()).await?;
                tokio::spawn(io);
                client.batch_execute(setup).await.map(|()| client)
            };
            match timeout(limit, open).await {
                Ok(Ok(client)) => {
                    *hosts.last_good() = (index, address);
                    return Ok(client);
                }
                Ok(Err(error)) => fail(super::connection::describe(&error)),
                Err(_) => fail(format!("it gave no answer in {limit:?}")),
            }
        }
    }
    failures.dedup();
    let told = failures.iter().map(|(name, cause)| format!("PostgreSQL at {name}: {cause}"));
    Err(StoreError::Database(told.collect::<Vec<_>>().join("; ").into()))
}

impl Target {
    fn name(&self) -> String {
        match &self.host {
            Host::Tcp(name) => format!("{name}:{}", self.port),
            Host::Unix(folder) => folder.display().to_string(),
        }
    }

    /// A socket's folder has the one address `None`.
    async fn addresses(&self) -> Result<Vec<Option<IpAddr>>, String> {
        let (Host::Tcp(name), None) = (&self.host, self.address) else {
            return Ok(vec![self.address]);
        };
        match timeout(LOOKUP, lookup_host((name.as_str(), self.port))).await {
            Ok(Ok(found)) => Ok(found.map(|it| Some(it.ip())).collect()),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err(format!("its name was not resolved in {LOOKUP:?}")),
        }
    }

    /// `all`, for this target alone. A `Config` has no way to take a host out.
    fn config(&self, all: &Config, address: Option<IpAddr>) -> Config {
        let mut one = Config::new();
        match &self.host {
            Host::Tcp(name) => one.host(name),
            Host::Unix(folder) => one.host_path(folder),
        };
        one.port(self.port)
            .ssl_mode(all.get_ssl_mode())
            .ssl_negotiation(all.get_ssl_negotiation())
            .channel_binding(all.get_channel_binding())
            .target_session_attrs(all.get_target_session_attrs())
            .keepalives(all.get_keepalives())
            .keepalives_idle(all.get_keepalives_idle());
        address.map(|it| one.hostaddr(it));
        all.get_user().map(|it| one.user(it));
        all.get_password().map(|it| one.password(it));
        all.get_dbname().map(|it| one.dbname(it));
        all.get_options().map(|it| one.options(it));
        all.get_application_name().map(|it| one.application_name(it));
        all.get_connect_timeout().map(|it| one.connect_timeout(*it));
        all.get_tcp_user_timeout().map(|it| one.tcp_user_timeout(*it));
        all.get_keepalives_interval().map(|it| one.keepalives_interval(it));
        all.get_keepalives_retries().map(|it| one.keepalives_retries(it));
        one
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_dialled_with_every_option_of_the_url() {
        let url = |hosts: &str| {
            format!(
                "postgres://me:word@{hosts}/db?options=-cx%3D1&application_name=a&sslmode=require\
                 &sslnegotiation=direct&channel_binding=require&connect_timeout=7\
                 &tcp_user_timeout=8&keepalives=0&keepalives_idle=2&keepalives_interval=3\
                 &keepalives_retries=4"
            )
        };
        let both = Server::parse(&url("one:1,two:2"), None).unwrap();
        let second = Server::parse(&url("two:2"), None).unwrap();
        assert_eq!(both.hosts.targets[1].config(&both.config, None), second.config);
    }
}
