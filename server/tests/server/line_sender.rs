//! The sender's side of the line port.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use crate::harness::PATIENCE;

pub(crate) struct Sender(TcpStream);

impl Sender {
    pub(crate) fn connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        Ok(Self(stream))
    }

    pub(crate) fn write(&mut self, lines: &str) -> io::Result<()> {
        self.0.write_all(lines.as_bytes())
    }

    /// Ends the stream, and succeeds if the server acknowledges it.
    pub(crate) fn finish(self) -> io::Result<()> {
        self.0.shutdown(Shutdown::Write)?;
        self.wait_for_close()
    }

    pub(crate) fn wait_for_close(mut self) -> io::Result<()> {
        self.0.read(&mut [0]).map(|count| assert_eq!(count, 0, "the server never writes"))
    }
}

/// Succeeds if the lines are acknowledged.
pub(crate) fn send(address: SocketAddr, lines: &str) -> io::Result<()> {
    let mut sender = Sender::connect(address)?;
    sender.write(lines)?;
    sender.finish()
}
