//! A connection between two nodes.
//!
//! ```text
//! both:     "GLNODE", the VERSION, and whether it uses TLS
//! then TLS, if both do
//! both:     32 random bytes
//! caller:   the topic, and an HMAC-SHA256 under the store's secret
//! callee:   its own HMAC
//! ```
//!
//! Each HMAC covers its role, all of the above, the address that was called, and a key from the TLS session. So neither
//! side ever sends the secret, a proof is good for one connection alone, and nobody can sit between two TLS sessions. That
//! is why the caller need not check the certificate's name, which is the one for clients and seldom the node's own.

mod tls;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use ring::hmac;
use ring::rand::SystemRandom;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

const MAGIC: &[u8; 6] = b"GLNODE";
/// Plans and messages are of one version, so any change to them needs a new one.
const VERSION: u8 = 1;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
const PROOF_BYTES: usize = 32;

/// Gives the server's present certificate, if it has one.
pub type TlsSource = Arc<dyn Fn() -> Option<Arc<ServerConfig>> + Send + Sync>;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// Its other end is a node of this store.
pub(crate) type Connection = Box<dyn Stream>;

/// What a connection is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    News,
    Rows,
    Statement,
    /// gRPC, for `datafusion-distributed`.
    Shares,
}

pub(crate) struct Wire {
    pub(crate) address: String,
    key: hmac::Key,
    tls: TlsSource,
}

/// Whether the other end is a node that is alive, and that this one cannot work with.
pub(crate) fn is_mismatch(error: &io::Error) -> bool {
    error.kind() == ErrorKind::Unsupported
}

impl Wire {
    pub(crate) fn new(address: String, secret: &[u8], tls: TlsSource) -> Self {
        Self { address, key: hmac::Key::new(hmac::HMAC_SHA256, secret), tls }
    }

    pub(crate) async fn call(&self, address: &str, topic: Topic) -> io::Result<Connection> {
        let call = async {
            let (mut socket, has_tls) = (TcpStream::connect(address).await?, (self.tls)().is_some());
            greet(&mut socket, has_tls).await?;
            let (mut stream, session) =
                if has_tls { tls::connect(socket).await? } else { (Box::new(socket) as _, [0; 32]) };
            let (ours, theirs) = exchange_challenges(&mut stream).await?;
            let covered = [&ours[..], &theirs, &session, &[topic as u8], address.as_bytes()].concat();
            stream.write_all(&[&[topic as u8], self.prove(b"caller", &covered).as_ref()].concat()).await?;
            stream.flush().await?;
            self.check(&mut stream, b"callee", &covered).await.map(|()| stream)
        };
        timeout(HANDSHAKE_TIMEOUT, call).await?
    }

    pub(crate) async fn accept(&self, mut socket: TcpStream) -> io::Result<(Connection, Topic)> {
        let accept = async {
            let config = (self.tls)();
            greet(&mut socket, config.is_some()).await?;
            let (mut stream, session) = match config {
                Some(config) => tls::accept(socket, config).await?,
                None => (Box::new(socket) as _, [0; 32]),
            };
            let ((ours, theirs), topic) = (exchange_challenges(&mut stream).await?, stream.read_u8().await?);
            let covered = [&theirs[..], &ours, &session, &[topic], self.address.as_bytes()].concat();
            self.check(&mut stream, b"caller", &covered).await?;
            stream.write_all(self.prove(b"callee", &covered).as_ref()).await?;
            stream.flush().await?;
            let topics = [Topic::News, Topic::Rows, Topic::Statement, Topic::Shares];
            Ok((stream, *topics.get(usize::from(topic)).ok_or(ErrorKind::InvalidData)?))
        };
        timeout(HANDSHAKE_TIMEOUT, accept).await?
    }

    fn prove(&self, role: &[u8], covered: &[u8]) -> hmac::Tag {
        hmac::sign(&self.key, &[role, covered].concat())
    }

    async fn check(&self, stream: &mut Connection, role: &[u8], covered: &[u8]) -> io::Result<()> {
        let mut proof = [0; PROOF_BYTES];
        stream.read_exact(&mut proof).await?;
        let wrong = |_| io::Error::new(ErrorKind::PermissionDenied, "it does not know this store's secret");
        hmac::verify(&self.key, &[role, covered].concat(), &proof).map_err(wrong)
    }
}

async fn greet(socket: &mut TcpStream, has_tls: bool) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.write_all(&[&MAGIC[..], &[VERSION, has_tls.into()]].concat()).await?;
    let mut greeting = [0; MAGIC.len() + 2];
    socket.read_exact(&mut greeting).await?;
    match greeting.strip_prefix(MAGIC) {
        Some(&[VERSION, tls]) if tls == u8::from(has_tls) => Ok(()),
        Some(&[VERSION, _]) => Err(io::Error::new(ErrorKind::Unsupported, "only one of the two nodes has --tls-cert")),
        Some(_) => Err(io::Error::new(ErrorKind::Unsupported, "it is of another release of Grainlog")),
        None => Err(io::Error::new(ErrorKind::InvalidData, "it is no node of a cluster")),
    }
}

/// Gives this side's random bytes, and the other's.
async fn exchange_challenges(stream: &mut Connection) -> io::Result<([u8; 32], [u8; 32])> {
    let random = ring::rand::generate::<[u8; 32]>(&SystemRandom::new());
    let (ours, mut theirs) = (random.map_err(|_| io::Error::other("there are no random numbers"))?.expose(), [0; 32]);
    stream.write_all(&ours).await?;
    stream.flush().await?;
    stream.read_exact(&mut theirs).await.map(|_| (ours, theirs))
}

/// A u32 length, and so many bytes.
pub(crate) async fn send(stream: &mut Connection, message: &[u8]) -> io::Result<()> {
    let length = u32::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_le_bytes(), message].concat()).await?;
    stream.flush().await
}

pub(crate) async fn receive(stream: &mut Connection) -> io::Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u32_le().await? as usize];
    stream.read_exact(&mut message).await.map(|_| message)
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    /// What the callee and the caller each make of a call.
    async fn meet(secrets: [&[u8]; 2], callee_thinks_it_is: Option<&str>) -> [Result<(), ErrorKind>; 2] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let own = callee_thinks_it_is.unwrap_or(&address);
        let [callee, caller] = secrets.map(|secret| Wire::new(own.to_owned(), secret, Arc::new(|| None)));
        let accept = async { callee.accept(listener.accept().await.unwrap().0).await.map(drop) };
        let (accepted, called) = tokio::join!(accept, caller.call(&address, Topic::Rows));
        [accepted, called.map(drop)].map(|outcome| outcome.map_err(|error| error.kind()))
    }

    #[tokio::test]
    async fn only_nodes_of_one_store_meet() {
        assert_eq!(meet([b"one", b"one"], None).await, [Ok(()), Ok(())]);
        let refused = [Err(ErrorKind::PermissionDenied), Err(ErrorKind::UnexpectedEof)];
        assert_eq!(meet([b"one", b"other"], None).await, refused);
        // A proof that was made for one node is of no use at another.
        assert_eq!(meet([b"one", b"one"], Some("127.0.0.1:1")).await, refused);
    }
}
