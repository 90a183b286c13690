//! TLS settings from PEM files, for the gateway and for the user's broker.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use super::Trust;
use crate::lang::{Diagnostic, Result};
use crate::scenario::Tls;

fn unusable(path: &Path, what: &str, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot use this as {what}: {why}")).in_file(path.display()).help("it must be a PEM file")
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|why| unusable(path, "a certificate", why))?;
    if found.is_empty() { Err(unusable(path, "a certificate", "it holds none")) } else { Ok(found) }
}

/// The reader's own error is left out, as it may quote the key.
fn key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let pem = std::fs::read(path).map_err(|why| unusable(path, "a key", why))?;
    PrivateKeyDer::from_pem_slice(&pem).map_err(|_| unusable(path, "a key", "it holds no unencrypted private key"))
}

fn roots(certificates: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    roots
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with no more than a C compiler")]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn unsupported(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::rig(format!("cannot set up TLS: {error}"))
}

pub(super) fn server(tls: &Tls) -> Result<Arc<ServerConfig>> {
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().map_err(unsupported)?;
    let builder = match &tls.client_ca {
        Some(authority) => {
            let verifier =
                WebPkiClientVerifier::builder_with_provider(Arc::new(roots(certificates(authority)?)), provider())
                    .build();
            builder.with_client_cert_verifier(verifier.map_err(|why| unusable(authority, "an authority", why))?)
        }
        None => builder.with_no_client_auth(),
    };
    let config = builder.with_single_cert(certificates(&tls.certificate)?, key(&tls.key)?);
    config.map(Arc::new).map_err(|why| unusable(&tls.certificate, "a certificate for that key", why))
}

pub(super) fn client(trust: &Trust) -> Result<Arc<ClientConfig>> {
    let authorities =
        trust.authority.as_deref().map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates)?;
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().map_err(unsupported)?;
    let builder = builder.with_root_certificates(roots(authorities));
    Ok(Arc::new(match &trust.identity {
        Some((certificate, secret)) => {
            let config = builder.with_client_auth_cert(certificates(certificate)?, key(secret)?);
            config.map_err(|why| unusable(certificate, "a certificate for that key", why))?
        }
        None => builder.with_no_client_auth(),
    }))
}
