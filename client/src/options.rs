//! The flags that say which server to reach, and as whom.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use console::Term;
use grainlog_protocol::network_error;
use grainlog_types::{Error, ErrorCode, Result};

use crate::Client;
use crate::connection::Login;
use crate::transport::Transport;

const PASSWORD_VARIABLE: &str = "GRAINLOG_PASSWORD";

/// Which server to reach, and as whom.
#[derive(Clone, clap::Args)]
pub struct ConnectOptions {
    /// The server's host
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The server's native port
    #[arg(long, default_value_t = 9000)]
    port: u16,
    /// The database in which to start
    #[arg(long, short, default_value = "default")]
    database: String,
    /// The user to log in as
    #[arg(long, short, default_value = "default")]
    user: String,
    /// The user's password [default: $GRAINLOG_PASSWORD, or else asked for if the server wants one]
    #[arg(long, allow_hyphen_values = true)]
    password: Option<String>,
    /// Connect over TLS
    #[arg(long)]
    secure: bool,
    /// Connect over TLS, and trust the PEM certificates in this file in place of the system's
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Kept, so that a further connection need not ask again.
    #[arg(skip)]
    typed_password: Arc<OnceLock<String>>,
}

impl ConnectOptions {
    /// Clap's names of the flags that mean nothing without a server.
    pub const SERVER_FLAGS: [&str; 6] = ["host", "port", "user", "password", "secure", "ca_cert"];

    /// The same server and user, for a session that starts in another database.
    pub fn in_database(&self, name: &str) -> Self {
        Self { database: name.to_owned(), ..self.clone() }
    }

    /// The database in which a session starts.
    pub fn database(&self) -> &str {
        &self.database
    }

    pub(crate) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// Logs in, and asks at the terminal for a password that the server wants. An error's message is written for
    /// whoever typed the flags.
    pub fn connect(&self) -> Result<Client> {
        let known = self.password.clone().or_else(|| std::env::var(PASSWORD_VARIABLE).ok());
        let known = known.or_else(|| self.typed_password.get().cloned());
        let can_ask = known.is_none() && io::stdin().is_terminal() && io::stderr().is_terminal();
        match self.connect_with(&known.unwrap_or_default()) {
            Err(error) if error.code == ErrorCode::AuthenticationFailed && can_ask => {
                let terminal = Term::stderr();
                let prompt = terminal.write_str(&format!("Password for {}: ", self.user));
                let password = prompt.and_then(|()| terminal.read_secure_line()).map_err(network_error)?;
                self.connect_with(self.typed_password.get_or_init(|| password))
            }
            result => result,
        }
    }

    fn connect_with(&self, password: &str) -> Result<Client> {
        let address = self.address();
        let advise = |message| Error::new(ErrorCode::NetworkError, message);
        let mut transport = Transport::connect((self.host.as_str(), self.port)).map_err(|error| {
            advise(format!(
                "Cannot connect to {address}: {error}.\n\
                 Start a server with `grainlog serve --data DIR`, or name a running one with --host and --port."
            ))
        })?;
        if self.secure || self.ca_cert.is_some() {
            transport.start_tls(&self.host, self.ca_cert.as_deref()).map_err(|error| {
                advise(format!(
                    "Cannot start TLS with {address}: {error}.\n\
                     The server needs --tls-cert, for this host's name, from an authority in --ca-cert or the system."
                ))
            })?;
        }
        let login = Login { database: &self.database, user: &self.user, password };
        Client::log_in(transport, login).map_err(|error| match error.code {
            ErrorCode::UnknownPacketFromServer | ErrorCode::UnexpectedPacketFromServer | ErrorCode::NetworkError => {
                advise(format!(
                    "{address} does not answer in the native protocol: {}.\n\
                     Does it need --secure, or is it the HTTP port? The native one is 9000 by default.",
                    error.message
                ))
            }
            _ => error,
        })
    }
}
