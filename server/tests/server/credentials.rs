//! Users, an authority and certificates, made anew for each test.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use argon2::{Argon2, Params, PasswordHasher};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use crate::harness::{PATIENCE, Server};

/// Without it there are no certificates, and a test of TLS ends early. CI must have it.
pub(crate) fn has_openssl() -> bool {
    let is_there = Command::new("openssl").arg("version").output().is_ok();
    assert!(is_there || std::env::var_os("CI").is_none(), "openssl is not installed");
    if !is_there {
        // Unlike `eprintln!`, this shows although the test passes.
        std::io::stderr().write_all(b"Skipping what needs TLS: openssl is not installed\n").unwrap();
    }
    is_there
}

/// The users are `reader`, `writer` and `admin`, and a password is the name and then `-secret`.
pub(crate) struct Credentials(TempDir);

impl Credentials {
    pub(crate) fn new() -> Self {
        let credentials = Self(TempDir::new().unwrap());
        credentials.write_users(&[("reader", "read"), ("writer", "write"), ("admin", "admin")]);
        if has_openssl() {
            credentials.openssl("ca", &[]);
            credentials.issue("server", "IP:127.0.0.1");
        }
        credentials
    }

    /// Of `users`, `ca.pem`, `server.pem`, `server.key`, or what [`Self::issue`] made.
    pub(crate) fn path(&self, file: &str) -> String {
        self.0.path().join(file).to_str().unwrap().to_owned()
    }

    /// With the cheapest hash that Argon2 allows, as the real one takes a second in a debug build.
    pub(crate) fn write_users(&self, users: &[(&str, &str)]) {
        let hasher = Argon2::from(Params::new(8, 1, 1, None).unwrap());
        let line = |(name, rights): &(&str, &str)| {
            let hash = hasher.hash_password_with_salt(format!("{name}-secret").as_bytes(), b"some salt").unwrap();
            format!("{name}:{rights}:{hash}\n")
        };
        std::fs::write(self.path("users"), users.iter().map(line).collect::<String>()).unwrap();
    }

    /// Makes `FILE.pem` and `FILE.key`, signed by the authority.
    pub(crate) fn issue(&self, file: &str, alternative_name: &str) {
        let name = format!("subjectAltName={alternative_name}");
        let leaf = "basicConstraints=critical,CA:FALSE";
        self.openssl(file, &["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", &name, "-addext", leaf]);
    }

    fn openssl(&self, file: &str, more: &[&str]) {
        let common = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={file} -keyout {file}.key -out {file}.pem"
        );
        let mut command = Command::new("openssl");
        let output = command.args(common.split(' ')).args(more).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// A server with the users and no TLS.
    pub(crate) fn serve(&self, flags: &[&str]) -> Server {
        Server::start_with(&[&["--users", &self.path("users")], flags].concat())
    }

    /// A server with the users and TLS, which takes client certificates too.
    pub(crate) fn serve_tls(&self, flags: &[&str]) -> Server {
        let [chain, key, authority] = ["server.pem", "server.key", "ca.pem"].map(|file| self.path(file));
        self.serve(&[&["--tls-cert", &chain, "--tls-key", &key, "--tls-client-ca", &authority], flags].concat())
    }

    /// With a `user`, the client shows a certificate for that name.
    pub(crate) fn connect(&self, address: SocketAddr, user: Option<&str>) -> StreamOwned<ClientConnection, TcpStream> {
        let certificate = |file: &str| CertificateDer::from_pem_file(self.path(file)).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate("ca.pem")).unwrap();
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match user {
            Some(user) => {
                self.issue("client", &format!("DNS:{user}"));
                let key = PrivateKeyDer::from_pem_file(self.path("client.key")).unwrap();
                config.with_client_auth_cert(vec![certificate("client.pem")], key).unwrap()
            }
            None => config.with_no_client_auth(),
        };
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        StreamOwned::new(ClientConnection::new(config.into(), address.ip().into()).unwrap(), socket)
    }
}
