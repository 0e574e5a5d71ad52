//! Runs the stored alerts on the writer, and tells the receivers what changes.
//!
//! The two sides meet only in the stored history: `schedule` adds events to it, and a `courier` for each receiver
//! reads them. So a receiver that is down delays no run, and no other receiver.

mod courier;
mod notice;
mod receiver;
mod run;
mod schedule;
mod sender;
mod stall;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use grainlog_engine::Periodic;
use grainlog_sql::Database;
use tokio::sync::watch;

use self::courier::Courier;
pub(crate) use self::receiver::{Receiver, ReceiverOptions};
use self::schedule::Schedule;
use self::sender::Sender;
use self::stall::Stall;
use crate::access::Gate;
use crate::storage::StoreNode;

/// How often each thread looks for work.
const ROUND: Duration = Duration::from_millis(100);

/// Dropping this cancels the runs, and waits a moment for requests that are under way.
pub(crate) struct Alerting {
    /// Never sent on. It is dropped first, which tells the couriers to stop.
    _running: watch::Sender<()>,
    _threads: Periodic,
}

impl Alerting {
    pub(crate) fn start(
        receivers: Vec<Receiver>,
        database: &Arc<Database>,
        gate: &Arc<Gate>,
        node: Option<Arc<StoreNode>>,
    ) -> Result<Self> {
        let (mut threads, stall) = (Periodic::default(), Arc::new(Stall::default()));
        let (running, stopped) = watch::channel(());
        database.alerts().keep_events_for(receivers.iter().map(|receiver| receiver.key.clone()).collect());
        let mut schedule = Schedule::new(database.clone(), gate.clone(), node, stall.clone());
        threads.repeat("alerts", ROUND, move || schedule.step())?;
        for receiver in receivers {
            let sender = Sender::new(receiver, database.clone(), stopped.clone())?;
            let mut courier = Courier::new(sender, database.clone(), stall.clone());
            threads.repeat("courier", ROUND, move || courier.step())?;
        }
        Ok(Self { _running: running, _threads: threads })
    }
}
