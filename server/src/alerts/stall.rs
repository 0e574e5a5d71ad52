//! The one alert that is not stored: that alerts cannot run or be stored, as on a full disk.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tracing::{error, info};

/// A change of the writer passes sooner.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Stall(Mutex<Option<Trouble>>);

#[derive(Clone)]
pub(super) struct Trouble {
    pub since: SystemTime,
    pub cause: String,
    has_lasted: bool,
}

impl Stall {
    /// `cause` is `None` if all is well now.
    pub(super) fn note(&self, cause: Option<String>) {
        let trouble = &mut *self.0.lock();
        let Some(cause) = cause else {
            if trouble.take().is_some_and(|trouble| trouble.has_lasted) {
                info!("Alerts work again");
            }
            return;
        };
        let trouble = trouble.get_or_insert(Trouble { since: SystemTime::now(), cause, has_lasted: false });
        if !trouble.has_lasted && trouble.since.elapsed().is_ok_and(|elapsed| elapsed >= PATIENCE) {
            error!("Alerts have stalled. {}", trouble.cause);
            trouble.has_lasted = true;
        }
    }

    pub(super) fn firing(&self) -> Option<Trouble> {
        self.0.lock().clone().filter(|trouble| trouble.has_lasted)
    }
}
