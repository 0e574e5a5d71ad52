//! Runs `grainlog serve` on a temporary folder and on ports that the system picks.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use grainlog_client::Client;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_grainlog");

/// How long a test waits for something that should happen at once. It only turns a hang into a failure.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

const ANY_PORT: &str = "127.0.0.1:0";

/// By the name that the server prints.
type Addresses = HashMap<String, SocketAddr>;

/// Dropping this kills the process and removes its folder.
pub(crate) struct Server {
    pub(crate) native: SocketAddr,
    pub(crate) http: SocketAddr,
    pub(crate) line: SocketAddr,
    addresses: Addresses,
    flags: Vec<String>,
    process: Child,
    folder: TempDir,
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    pub(crate) fn start_with(flags: &[&str]) -> Self {
        let (folder, flags) = (TempDir::new().unwrap(), flags.iter().map(ToString::to_string).collect::<Vec<_>>());
        let (process, addresses) = spawn(folder.path(), ANY_PORT, &flags);
        let [native, http, line] = usual_ports(&addresses);
        Self { native, http, line, addresses, flags, process, folder }
    }

    pub(crate) fn address(&self, name: &str) -> SocketAddr {
        self.addresses[name]
    }

    /// Starts a new process on the same folder and on new ports, killing the old one if it still runs.
    pub(crate) fn restart(&mut self) {
        self.restart_on(ANY_PORT);
    }

    pub(crate) fn restart_with(&mut self, flags: &[&str]) {
        self.flags = flags.iter().map(ToString::to_string).collect();
        self.restart();
    }

    pub(crate) fn restart_on_its_native_port(&mut self) {
        self.restart_on(&self.native.to_string());
    }

    fn restart_on(&mut self, native: &str) {
        self.kill();
        (self.process, self.addresses) = spawn(self.data(), native, &self.flags);
        [self.native, self.http, self.line] = usual_ports(&self.addresses);
    }

    pub(crate) fn data(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn client(&self) -> Client {
        Client::connect(self.native).unwrap()
    }

    /// Runs a statement on a new connection, and returns its rows as TabSeparated.
    #[track_caller]
    pub(crate) fn sql(&self, sql: &str) -> String {
        self.client().query(sql).unwrap().to_tab_separated().unwrap()
    }

    /// SIGKILL.
    pub(crate) fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// SIGTERM.
    pub(crate) fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM")
    }

    pub(crate) fn send_signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends a signal, and waits for the process to exit.
    pub(crate) fn signal(&mut self, name: &str) -> ExitStatus {
        self.send_signal(name);
        wait_until("the server exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// `grainlog serve` with the given native address, and free ports for the rest.
pub(crate) fn serve_command(data: &Path, native: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(["serve", "--native", native, "--http", ANY_PORT, "--line", ANY_PORT, "--data"]).arg(data);
    command
}

fn spawn(data: &Path, native: &str, flags: &[String]) -> (Child, Addresses) {
    let mut process = serve_command(data, native).args(flags).stdout(Stdio::piped()).spawn().unwrap();
    let listeners = BufReader::new(process.stdout.take().unwrap()).lines().skip(1).map_while(|line| {
        let line = line.unwrap();
        let (name, address) = line.strip_prefix("  ")?.split_once(' ')?;
        Some((name.to_owned(), address.split_whitespace().next()?.parse().ok()?))
    });
    let addresses = listeners.collect();
    (process, addresses)
}

fn usual_ports(addresses: &Addresses) -> [SocketAddr; 3] {
    ["native", "http", "line"].map(|name| *addresses.get(name).expect("the server prints its addresses"))
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A query that reads for far longer than any test runs, and gives no row before its end.
pub(crate) const ENDLESS: &str = "SELECT sum(number % 7) FROM numbers(1000000000000000)";

/// Waits until `count` instances of [`ENDLESS`] are running.
#[track_caller]
pub(crate) fn wait_for_endless(server: &Server, count: usize) {
    let sql = format!("SELECT count() FROM system.processes WHERE query = '{ENDLESS}'");
    wait_until(&format!("{count} queries run"), || server.sql(&sql) == format!("{count}\n"));
}
