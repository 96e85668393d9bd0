//! Which PostgreSQL to dial, and how: the meaning of `--database-url`.

use std::{fmt, io, path::PathBuf, sync::Arc, time::Duration};

use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{connection::describe, hosts::Hosts, tls::TlsOptions};

/// What is wrong with `--database-url`. No variant holds the URL, which may have a password.
#[derive(Debug, thiserror::Error)]
pub enum DatabaseUrlError {
    /// It is not a URL of PostgreSQL.
    #[error(
        "--database-url must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any other `@` \
         written as %40"
    )]
    Form,
    /// One of its parts is wrong.
    #[error("--database-url is not valid: {0}")]
    Invalid(String),
    /// A file that it names cannot be used.
    #[error("cannot use the {option} {} of --database-url", .path.display())]
    File {
        /// The option that names the file.
        option: &'static str,
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
}

/// A database. It displays as its address, without the user or the password.
#[derive(Clone)]
pub(crate) struct Server {
    pub(super) config: Config,
    pub(super) hosts: Arc<Hosts>,
    pub(super) tls: MakeRustlsConnect,
}

impl Server {
    pub fn parse(url: &str, password: Option<&str>) -> Result<Self, DatabaseUrlError> {
        // A second `@` would make the end of a password the host, and so part of messages.
        let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
        if !is_url || url.matches('@').count() > 1 {
            return Err(DatabaseUrlError::Form);
        }
        let (user, place) = url.split_at(url.find('@').unwrap_or(0));
        let (place, query) = place.split_once('?').unwrap_or((place, ""));

        let (mut tls, mut others) = (TlsOptions::default(), Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').ok_or(DatabaseUrlError::Form)?;
            if !tls.set(name, &percent_decode_str(value).decode_utf8_lossy())? {
                others.push(option);
            }
        }
        let config = format!("{user}{place}?{}", others.join("&")).parse();
        let mut config = config.map_err(|error| DatabaseUrlError::Invalid(describe(&error)))?;
        set_defaults(&mut config);
        if let Some(password) = password {
            config.password(password);
        }
        let (mode, tls): (SslMode, _) = tls.connector()?;
        config.ssl_mode(mode);
        Ok(Self { hosts: Arc::new(Hosts::of(&config)?), config, tls })
    }
}

fn set_defaults(config: &mut Config) {
    if config.get_application_name().is_none() {
        config.application_name("windlass");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(2));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(30));
    }
    // One connection may die in silence while the one that renews the term lives on.
    config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_secs(5)));
    config.keepalives_interval(config.get_keepalives_interval().unwrap_or(Duration::from_secs(5)));
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.hosts.names();
        write!(f, "postgres://{hosts}/{}", self.config.get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_in_no_description_and_no_error() {
        let url = "postgres://me:a?hunter2@one,two:6/db?sslmode=require&application_name=x";
        let server = Server::parse(url, None).unwrap();
        assert_eq!(server.to_string(), "postgres://one:5432,two:6/db");
        assert_eq!(server.config.get_password(), Some(&b"a?hunter2"[..]));
        assert_eq!(server.config.get_ssl_mode(), SslMode::Require);
        for url in [
            "mysql://me:hunter2@host/db",
            "host=x password=hunter2",
            "postgres://me:a@hunter2@host/db",
            "postgres://me:hunter2/db",
            "postgres://me:hunter2@host/db?sslmode=sometimes",
            "postgres://host/db?password=hunter2&colour=red",
            "postgres://me:hunter2@host/db?sslmode=require&sslrootcert=system",
        ] {
            let error = Server::parse(url, None).err().unwrap();
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{url}");
        }
    }
}
