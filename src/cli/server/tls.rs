//! Encryption, as libpq's `sslmode` and its certificate files ask for it.

use std::path::Path;
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use super::address::Address;
use crate::cli::failure::Failure;

/// The modes to try in turn, and what shakes hands.
pub(super) fn read(address: &Address) -> Result<(&'static [SslMode], MakeRustlsConnect), Failure> {
    let is_system = address.get("sslrootcert") == Some("system");
    let mode = address.get("sslmode").unwrap_or(if is_system { "verify-full" } else { "prefer" });
    let is_local =
        address.get("host").is_some_and(|it| it.split(',').all(|it| it.starts_with('/')));
    let modes: &[SslMode] = match mode {
        _ if is_system && mode != "verify-full" => {
            return Err(Failure::new("sslrootcert=system needs sslmode=verify-full"));
        }
        "disable" => &[SslMode::Disable],
        "allow" => &[SslMode::Disable, SslMode::Require],
        "prefer" => &[SslMode::Prefer, SslMode::Disable],
        "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
        _ => {
            return Err(Failure::new("unknown sslmode")
                .with_help("it is disable, allow, prefer, require, verify-ca or verify-full"));
        }
    };
    let is_plain = mode == "disable" || (is_local && address.get("hostaddr").is_none());
    let file = |key, name| address.file(key, name).filter(|_| !is_plain);
    let roots = match file("sslrootcert", ".postgresql/root.crt") {
        Some(_) if is_system => Some(rustls_native_certs::load_native_certs().certs),
        Some(path) if path.exists() || mode.starts_with("verify") => Some(certificates(&path)?),
        None if mode.starts_with("verify") && !is_plain => {
            return Err(Failure::new(format!("sslmode={mode} needs a root certificate"))
                .with_help("set sslrootcert to its file, or to `system`"));
        }
        _ => None,
    };
    #[allow(deprecated, reason = "the provider with post-quantum keys takes minutes to build")]
    let provider = Arc::new(crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, checks_name: mode == "verify-full", algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Failure::new)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let key = file("sslkey", ".postgresql/postgresql.key");
    let mut config = match (file("sslcert", ".postgresql/postgresql.crt"), key) {
        (Some(own), Some(path)) => {
            let key = PrivateKeyDer::from_pem_file(&path).map_err(|it| unreadable(&path, &it))?;
            builder.with_client_auth_cert(certificates(&own)?, key).map_err(Failure::new)?
        }
        (Some(_), None) => return Err(Failure::new("sslcert needs sslkey")),
        (None, _) => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok((if is_plain { &[SslMode::Disable] } else { modes }, MakeRustlsConnect::new(config)))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    all.map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &pem::Error) -> Failure {
    Failure::new(format!("cannot read {}: {error}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    /// Without any, the connection is encrypted but the server may be anyone.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, all) = (ParsedCertificate::try_from(own)?, self.algorithms.all);
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        match verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, all) {
            // A self-signed certificate may be its own root. Its dates are checked before this.
            Err(error) if roots.contains(own) && format!("{error:?}").contains("CaUsedAsEnd") => {}
            outcome => outcome?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        // rustls cannot parse a certificate of version 1, which many servers have.
        let key = Certificate::from_der(own)
            .and_then(|it| it.tbs_certificate.subject_public_key_info.to_der())
            .map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
