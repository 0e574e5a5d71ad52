//! Requests to one receiver, and the pauses after those that fail.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use grainlog_sql::Database;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tracing::{info, warn};

use super::notice::Notice;
use super::receiver::{Receiver, Refusal};

/// The pause after a failure doubles from the one to the other.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A notice whose body is refused so often is given up, as it would hold back all later ones of its alert.
const MAX_REFUSALS: u32 = 5;
/// How long it sends before the courier stores how far it has come, and checks that this node is still the writer.
const TURN: Duration = Duration::from_secs(1);
/// For a request that is under way when the server stops. One that is cut off is sent again after the start.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Sender {
    pub receiver: Receiver,
    database: Arc<Database>,
    stopped: watch::Receiver<()>,
    runtime: Runtime,
    /// Since the last success.
    failures: u32,
    next_try: Instant,
    end_of_turn: Instant,
}

/// Why a notice has yet to be delivered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delay {
    Failed,
    TurnIsOver,
}

impl Sender {
    /// `stopped` closes when the server stops.
    pub(super) fn new(
        receiver: Receiver,
        database: Arc<Database>,
        stopped: watch::Receiver<()>,
    ) -> std::io::Result<Self> {
        let (runtime, now) = (Builder::new_current_thread().enable_all().build()?, Instant::now());
        Ok(Self { receiver, database, stopped, runtime, failures: 0, next_try: now, end_of_turn: now })
    }

    /// False during the pause after a failure.
    pub(super) fn start_turn(&mut self) -> bool {
        self.end_of_turn = Instant::now() + TURN;
        Instant::now() >= self.next_try
    }

    pub(super) fn pause(&mut self) {
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST_PAUSE);
        (self.failures, self.next_try) = (self.failures.saturating_add(1), Instant::now() + pause);
    }

    /// It succeeds if the notice is taken, or is given up.
    pub(super) fn send(&mut self, notice: &mut Notice) -> Result<(), Delay> {
        if Instant::now() >= self.end_of_turn || self.stopped.has_changed().is_err() {
            return Err(Delay::TurnIsOver);
        }
        let cut_off = async {
            _ = self.stopped.changed().await;
            tokio::time::sleep(GRACE).await;
        };
        let reply = self.runtime.block_on(async {
            tokio::select! {
                reply = self.receiver.send(notice) => Ok(reply),
                () = cut_off => Err(Delay::TurnIsOver),
            }
        })?;
        let (receiver, counters) = (self.receiver.label.as_str(), &self.database.alerts().deliveries);
        if let Err(Refusal { cause, blames_the_notice }) = reply {
            counters.failed_deliveries.fetch_add(1, Relaxed);
            notice.refusals += u32::from(blames_the_notice);
            if notice.refusals < MAX_REFUSALS {
                if self.failures == 0 {
                    warn!(receiver, "Cannot deliver alerts, and will keep trying: {cause}");
                }
                self.pause();
                return Err(Delay::Failed);
            }
            warn!(receiver, alert = notice.group_key(), "Gave up delivering an alert: {cause}");
            counters.lost_notices.fetch_add(1, Relaxed);
        } else if self.failures > 0 {
            info!(receiver, "Alerts are delivered again");
        }
        self.failures = 0;
        Ok(())
    }
}
