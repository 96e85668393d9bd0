//! TLS to PostgreSQL, with the meanings that libpq gives `sslmode` and `sslrootcert`.

use std::{
    env,
    error::Error,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use windlass_proto::trust::{Checks, Verifier};

use super::DatabaseUrlError;

/// As `sslrootcert`, names the system's certificates.
const SYSTEM: &str = "system";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Default)]
pub(super) struct TlsOptions {
    mode: Option<Mode>,
    root: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl TlsOptions {
    /// Takes an option of the URL, and says whether it is one of these.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool, DatabaseUrlError> {
        match (name, value) {
            ("sslmode", "disable") => self.mode = Some(Mode::Disable),
            ("sslmode", "allow" | "prefer") => self.mode = Some(Mode::Prefer),
            ("sslmode", "require") => self.mode = Some(Mode::Require),
            ("sslmode", "verify-ca") => self.mode = Some(Mode::VerifyCa),
            ("sslmode", "verify-full") => self.mode = Some(Mode::VerifyFull),
            ("sslmode", _) => {
                return Err(invalid(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
            ("sslrootcert", _) => self.root = Some(value.into()),
            ("sslcert", _) => self.cert = Some(value.into()),
            ("sslkey", _) => self.key = Some(value.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn connector(self) -> Result<(SslMode, MakeRustlsConnect), DatabaseUrlError> {
        let system = self.root.as_deref() == Some(Path::new(SYSTEM));
        let mode = self.mode.unwrap_or(if system { Mode::VerifyFull } else { Mode::Prefer });
        let at_home =
            || Some(env::home_dir()?.join(".postgresql/root.crt")).filter(|it| it.exists());
        let roots = match self.root.or_else(at_home) {
            Some(_) if system && mode != Mode::VerifyFull => {
                return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
            }
            Some(_) if system => Some(rustls_native_certs::load_native_certs().certs),
            Some(path) if mode > Mode::Disable => Some(certificates("sslrootcert", &path)?),
            None if mode >= Mode::VerifyCa => {
                return Err(invalid("this sslmode needs sslrootcert=FILE or sslrootcert=system"));
            }
            _ => None,
        };

        let provider = windlass_proto::tls::provider();
        let verifier = match roots {
            Some(roots) if mode == Mode::VerifyFull => Verifier::new(roots, Checks::IssuerAndName),
            Some(roots) => Verifier::new(roots, Checks::Issuer),
            None => Verifier::new(Vec::new(), Checks::Nothing),
        };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| invalid(&error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (self.cert, self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(cert), Some(key)) => {
                let private = PrivateKeyDer::from_pem_file(&key).map_err(at("sslkey", &key))?;
                let chain = certificates("sslcert", &cert)?;
                builder.with_client_auth_cert(chain, private).map_err(at("sslkey", &key))?
            }
            _ => return Err(invalid("sslcert and sslkey go together")),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        let mode = match mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        };
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

fn certificates(
    option: &'static str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, DatabaseUrlError> {
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.map_err(at(option, path))?;
    if found.is_empty() {
        return Err(at(option, path)("it holds no PEM certificate"));
    }
    Ok(found)
}

fn at<E: Into<Box<dyn Error + Send + Sync>>>(
    option: &'static str,
    path: &Path,
) -> impl FnOnce(E) -> DatabaseUrlError {
    move |cause| DatabaseUrlError::File {
        option,
        path: path.into(),
        source: io::Error::other(cause),
    }
}

fn invalid(why: &str) -> DatabaseUrlError {
    DatabaseUrlError::Invalid(why.into())
}
