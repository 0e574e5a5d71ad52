//! A socket, with or without TLS.

use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, Stream};

/// For connecting, each handshake and a ping. A query may take as long as it likes.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Transport {
    pub(crate) socket: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Transport {
    pub(crate) fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        let mut socket = Err(ErrorKind::AddrNotAvailable.into());
        for address in address.to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, TIMEOUT));
        }
        let socket = socket?;
        socket.set_nodelay(true)?;
        Ok(Self { socket, tls: None })
    }

    /// Trusts the certificates in the file `authorities`, or else the system's.
    pub(crate) fn start_tls(&mut self, host: &str, authorities: Option<&Path>) -> Result<(), Box<dyn Error>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match authorities {
            Some(file) => CertificateDer::pem_file_iter(file)
                .and_then(Iterator::collect)
                .map_err(|error| format!("cannot read {}: {error}", file.display()))?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tls = ClientConnection::new(config.into(), ServerName::try_from(host.to_owned())?)?;
        self.socket.set_read_timeout(Some(TIMEOUT))?;
        while tls.is_handshaking() {
            tls.complete_io(&mut self.socket)?;
        }
        self.tls = Some(tls.into());
        Ok(())
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => Stream::new(&mut **tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => Stream::new(&mut **tls, &mut self.socket).write(bytes),
            None => self.socket.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tls.as_mut().map_or(Ok(()), |tls| Stream::new(&mut **tls, &mut self.socket).flush())
    }
}
