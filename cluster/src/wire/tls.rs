//! TLS between nodes. Each side also gives a key that only the two ends of this session know, for their proofs to cover.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Connection;

/// The label that RFC 9266 gives to this use.
const BINDING: &[u8] = b"EXPORTER-Channel-Binding";

pub(super) async fn accept(socket: TcpStream, config: Arc<ServerConfig>) -> io::Result<(Connection, [u8; 32])> {
    let stream = TlsAcceptor::from(config).accept(socket).await?;
    let key = stream.get_ref().1.export_keying_material([0; 32], BINDING, None).map_err(io::Error::other)?;
    Ok((Box::new(stream), key))
}

pub(super) async fn connect(socket: TcpStream) -> io::Result<(Connection, [u8; 32])> {
    #[expect(deprecated, reason = "it is the provider that the server's own ports use")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    // Only in TLS 1.3 is that key sure to differ between two sessions.
    let config =
        ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&[&rustls::version::TLS13]);
    let verifier = Arc::new(AnyCertificate(provider));
    let config = config.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(verifier);
    let name = ServerName::from(socket.peer_addr()?.ip());
    let stream = TlsConnector::from(Arc::new(config.with_no_client_auth())).connect(name, socket).await?;
    let key = stream.get_ref().1.export_keying_material([0; 32], BINDING, None).map_err(io::Error::other)?;
    Ok((Box::new(stream), key))
}

/// The proof that follows shows who the other end is.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
