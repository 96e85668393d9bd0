//! The PEM files of TLS, for both ends.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use rustls::{
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use crate::trust::Verifier;

/// The cryptography of all TLS.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is the one provider linked"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Makes [`provider`] the process's default, for libraries that look for one. Safe to repeat.
pub fn install_crypto() {
    let _ = provider().install_default();
}

/// A file that cannot be used for TLS.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// It cannot be read.
    #[error("cannot read {}: {cause}", .path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It holds something else than it should.
    #[error("{} does not hold {wanted}: {cause}", .path.display())]
    Content {
        /// The file.
        path: PathBuf,
        /// What it should hold.
        wanted: String,
        /// What is wrong.
        cause: String,
    },
}

/// What a PEM file held when it was read.
#[derive(Clone, PartialEq, Eq)]
pub struct Pem {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Pem {
    /// Reads a file. Blocks.
    pub fn read(path: &Path) -> Result<Self, TlsError> {
        match fs::read(path) {
            Ok(bytes) => Ok(Self { path: path.to_owned(), bytes }),
            Err(cause) => Err(TlsError::Read { path: path.to_owned(), cause }),
        }
    }

    /// Its certificates, as the ones to trust.
    pub fn verifier(&self) -> Result<Verifier, TlsError> {
        Verifier::from_pem(&self.bytes).map_err(|error| self.lacks("PEM certificates", error))
    }

    /// Its certificates as a chain, with the private key that belongs to the first.
    pub fn with_key(&self, key: &Self) -> Result<CertifiedKey, TlsError> {
        let chain = self.certificates()?;
        let wanted = format!("the PEM private key of {}", self.path.display());
        // The parser's own message may quote the key.
        let der = PrivateKeyDer::from_pem_slice(&key.bytes)
            .map_err(|_| key.lacks(&wanted, "there is no whole, unencrypted key in it"))?;
        CertifiedKey::from_der(chain, der, &provider()).map_err(|error| match error {
            rustls::Error::InvalidCertificate(_) => {
                self.lacks("an X.509 version 3 certificate", error)
            }
            _ => key.lacks(&wanted, error),
        })
    }

    /// The error for a file that should hold `wanted`.
    pub fn lacks(&self, wanted: &str, cause: impl ToString) -> TlsError {
        let (path, wanted) = (self.path.clone(), wanted.to_owned());
        TlsError::Content { path, wanted, cause: cause.to_string() }
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        match CertificateDer::pem_slice_iter(&self.bytes).collect::<Result<Vec<_>, _>>() {
            Ok(all) if all.is_empty() => Err(self.lacks("PEM certificates", "there is none in it")),
            Ok(all) => Ok(all),
            Err(_) => Err(self.lacks("PEM certificates", "one is cut short or damaged")),
        }
    }
}

impl AsRef<[u8]> for Pem {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
