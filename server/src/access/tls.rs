//! The server's side of TLS.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};

use super::AccessOptions;

pub(super) fn server_config(options: &AccessOptions) -> Result<Option<Arc<ServerConfig>>> {
    let (Some(chain), Some(key)) = (&options.tls_cert, &options.tls_key) else { return Ok(None) };
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let clients = match &options.tls_client_ca {
        Some(authority) => {
            let mut roots = RootCertStore::empty();
            let added = certificates(authority)?.into_iter().try_for_each(|certificate| roots.add(certificate));
            added.with_context(|| format!("Cannot use the certificates in {}", authority.display()))?;
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .allow_unauthenticated()
                .build()?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let private_key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("Cannot read an unencrypted PEM private key from {}", key.display()))?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(certificates(chain)?, private_key)
        .with_context(|| format!("Cannot use the key {} with the certificate {}", key.display(), chain.display()))?;
    // A sender that never reads would close with the tickets unread, which resets its connection and loses its rows.
    config.send_tls13_tickets = 0;
    Ok(Some(config.into()))
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| format!("Cannot read PEM certificates from {}", file.display()))?;
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", file.display());
    Ok(certificates)
}

/// Whether `name` is among the certificate's subject alternative names.
pub(super) fn is_issued_to(certificate: &CertificateDer<'_>, name: &str) -> bool {
    let (Ok(certificate), Ok(name)) = (ParsedCertificate::try_from(certificate), ServerName::try_from(name)) else {
        return false;
    };
    verify_server_name(&certificate, &name).is_ok()
}
