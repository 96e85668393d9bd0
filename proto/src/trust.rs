//! Deciding whether to trust the certificate of a peer.
//!
//! `openssl req -x509` marks a self-signed certificate as an authority's, and rustls refuses such
//! a certificate from a peer. OpenSSL takes it if it is itself among the trusted ones, as we do.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, RootCertStore,
    SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::{
        ParsedCertificate, WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};
use x509_cert::{
    Certificate, TbsCertificate,
    der::{Decode, oid::db::rfc4519::COMMON_NAME},
    ext::pkix::SubjectAltName,
};

use crate::tls::provider;

/// Certificates that cannot be trusted.
#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    /// The text has no certificate.
    #[error("there is no PEM certificate in it")]
    Empty,
    /// One of its certificates cannot be read.
    #[error("a certificate is cut short or damaged")]
    Damaged,
    /// The machine has no certificates.
    #[error("this machine has no CA certificates; install them, or set SSL_CERT_FILE")]
    NoSystemCertificates,
    /// TLS cannot be set up with them.
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

/// How much of a server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    /// Any certificate will do.
    Nothing,
    /// Its issuer and its dates.
    Issuer,
    /// Also that it has the name that was dialled.
    IssuerAndName,
}

/// Trusts some certificates, and those that they have issued.
#[derive(Debug)]
pub struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    checks: Checks,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Certificates that cannot be parsed issue nothing.
    pub fn new(trusted: Vec<CertificateDer<'static>>, checks: Checks) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        Self { trusted, roots, checks, algorithms: provider().signature_verification_algorithms }
    }

    /// Trusts the certificates in `pem` alone.
    pub fn from_pem(pem: &[u8]) -> Result<Self, TrustError> {
        let trusted = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>();
        let verifier = Self::new(trusted.map_err(|_| TrustError::Damaged)?, Checks::IssuerAndName);
        match verifier.trusted.len() {
            0 => Err(TrustError::Empty),
            count if count > verifier.roots.len() => Err(TrustError::Damaged),
            _ => Ok(verifier),
        }
    }

    /// Trusts the system's certificates, which `SSL_CERT_FILE` can replace. Blocks.
    pub fn system() -> Result<Self, TrustError> {
        let trusted = rustls_native_certs::load_native_certs().certs;
        if trusted.is_empty() {
            return Err(TrustError::NoSystemCertificates);
        }
        Ok(Self::new(trusted, Checks::IssuerAndName))
    }

    /// The settings of a client that has no certificate of its own.
    pub fn client_config(self) -> Result<ClientConfig, TrustError> {
        let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(self));
        Ok(builder.with_no_client_auth())
    }

    /// The same trust, for a server that asks its clients for certificates.
    pub fn of_clients(self) -> Result<Arc<dyn ClientCertVerifier>, TrustError> {
        let builder =
            WebPkiClientVerifier::builder_with_provider(self.roots.into(), Arc::new(provider()));
        let issued = builder.build().map_err(|_| TrustError::Empty)?;
        Ok(Arc::new(ClientVerifier { trusted: self.trusted, issued }))
    }
}

/// What a certificate says, if it is valid at `now`.
fn current(der: &CertificateDer<'_>, now: UnixTime) -> Result<TbsCertificate, CertificateError> {
    let parsed = Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    let validity = parsed.tbs_certificate.validity;
    let [not_before, not_after] = [validity.not_before, validity.not_after]
        .map(|time| UnixTime::since_unix_epoch(time.to_unix_duration()));
    if now < not_before {
        return Err(CertificateError::NotValidYetContext { time: now, not_before });
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext { time: now, not_after });
    }
    Ok(parsed.tbs_certificate)
}

/// For curl and libpq, the common name stands in when a certificate lists no other names.
fn has_only_common_name(certificate: &TbsCertificate, name: &ServerName<'_>) -> bool {
    let name = name.to_str();
    let mut attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    matches!(certificate.get::<SubjectAltName>(), Ok(None))
        && attributes.any(|it| {
            it.oid == COMMON_NAME && it.value.value().eq_ignore_ascii_case(name.as_bytes())
        })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.checks == Checks::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(own)?;
        let is_named = if self.trusted.contains(own) {
            has_only_common_name(&current(own, now)?, name)
        } else {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                chain,
                now,
                algorithms,
            )?;
            false
        };
        if self.checks == Checks::IssuerAndName && !is_named {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, cert, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, cert, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[derive(Debug)]
struct ClientVerifier {
    trusted: Vec<CertificateDer<'static>>,
    /// Judges a certificate that is not itself among the trusted.
    issued: Arc<dyn ClientCertVerifier>,
}

impl ClientCertVerifier for ClientVerifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.issued.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if !self.trusted.contains(own) {
            return self.issued.verify_client_cert(own, chain, now);
        }
        current(own, now)?;
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.issued.verify_tls12_signature(message, cert, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.issued.verify_tls13_signature(message, cert, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.issued.supported_verify_schemes()
    }
}
