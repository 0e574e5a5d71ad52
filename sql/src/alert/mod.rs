//! Alerts as they are stored: their queries, what fires, and their history. A server runs them, and tells receivers.
//!
//! Each change is an [`Event`], which is durable before anyone hears of it. The history is also the receivers' queue:
//! each has only the id of the last event that it got. So a restart or a new writer goes on where the last one stopped.

mod book;
mod definition;
mod history;
mod name;
mod row;
mod status;
mod viewer;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use grainlog_engine::Engine;
use grainlog_types::lexer::quote_name;
use grainlog_types::{Error, ErrorCode, Result};

pub use self::book::{Alert, Book, Event};
use self::book::{Cause, Record};
pub use self::definition::Definition;
pub use self::name::AlertName;
pub(crate) use self::row::fixed_labels;
pub use self::row::{Findings, Labels, NAME_LABEL};
pub(crate) use self::status::State;
pub use self::status::{Change, ERROR_ANNOTATION, ERROR_LABEL, Instance, Run};
use crate::User;
use crate::error::bad_arguments;
use crate::journal::Journal;
use crate::syntax::ast::IfTaken;

/// Of one owner, so that no team can use up another's.
const MAX_ALERTS: usize = 1000;

/// The alerts of one database. Only the writer can change them.
pub struct Alerts {
    journal: Journal<Book>,
    /// The keys of those for whom events are kept until they have had them.
    receivers: OnceLock<Vec<String>>,
    /// For whoever delivers them to count in.
    pub deliveries: DeliveryCounters,
}

/// Of all receivers together, since the start. [`AlertCounts`] says what each counts.
#[derive(Default)]
#[expect(missing_docs, reason = "they are the fields of AlertCounts")]
pub struct DeliveryCounters {
    pub failed_deliveries: AtomicU64,
    pub lost_notices: AtomicU64,
    pub queued_notices: AtomicU64,
}

/// For the metrics. A notice is what one run or statement gives one receiver to hear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AlertCounts {
    /// The number of alerts in each state.
    pub by_state: [(&'static str, u64); 4],
    /// Requests that a receiver did not take.
    pub failed_deliveries: u64,
    /// Notices that were given up.
    pub lost_notices: u64,
    /// Notices that wait now.
    pub queued_notices: u64,
}

impl Alerts {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self { journal: Journal::new(engine), receivers: OnceLock::new(), deliveries: DeliveryCounters::default() }
    }

    /// As this node has them now.
    pub fn book(&self) -> Result<Arc<Book>> {
        self.journal.book()
    }

    /// The states are those of the alerts that `viewer` may see.
    pub fn counts(&self, viewer: &User) -> Result<AlertCounts> {
        let states = Vec::from_iter(self.book()?.alerts_shown_to(viewer).iter().map(|alert| alert.state()));
        Ok(AlertCounts {
            by_state: State::ALL.map(|state| (state.name(), states.iter().filter(|it| **it == state).count() as u64)),
            failed_deliveries: self.deliveries.failed_deliveries.load(Relaxed),
            lost_notices: self.deliveries.lost_notices.load(Relaxed),
            queued_notices: self.deliveries.queued_notices.load(Relaxed),
        })
    }

    pub(crate) fn create(&self, definition: Definition, if_taken: IfTaken) -> Result<()> {
        definition.check()?;
        self.write(|book| {
            let (id, created, AlertName { owner, name }) = (book.last_event() + 1, SystemTime::now(), &definition.name);
            let event = match (book.alert(&definition.name), if_taken) {
                (None, _) if book.alerts().filter(|it| it.definition.name.owner == *owner).count() >= MAX_ALERTS => {
                    let message = format!("A user may have at most {MAX_ALERTS} alerts");
                    return Err(Error::new(ErrorCode::LimitExceeded, message));
                }
                (None, _) => event(id, &definition, created, Cause::Created, Vec::new()),
                (Some(_), IfTaken::Fail) => return Err(bad_arguments(format!("Alert `{name}` already exists"))),
                (Some(_), IfTaken::Skip) => return Ok(Vec::new()),
                // A script that sets all alerts up can then be run again, and resolves none.
                (Some(old), IfTaken::Replace) if old.definition == definition => return Ok(Vec::new()),
                (Some(old), IfTaken::Replace) => end(id, old, Cause::Replaced),
            };
            Ok(vec![event, Record::Alert(Arc::new(Alert { definition, instances: Vec::new(), created }))])
        })
    }

    /// With no `owner`, it is the user's own alert, or else the only one of that name which they oversee.
    pub(crate) fn remove(&self, owner: Option<&str>, name: &str, if_exists: bool, user: &User) -> Result<()> {
        self.write(|book| {
            let is_namesake = |it: &AlertName| it.name == name && it.is_overseen_by(user);
            let namesakes = Vec::from_iter(book.alerts().filter(|alert| is_namesake(&alert.definition.name)));
            let exact = namesakes.iter().find(|alert| alert.definition.name.owner == owner.unwrap_or(&user.name));
            let alert = match (exact, owner, &namesakes[..]) {
                (Some(alert), ..) => alert,
                // A script that clears the way for an alert of its own must not take a team's with it.
                _ if if_exists => return Ok(Vec::new()),
                (None, None, [only]) => only,
                (None, None, [first, ..]) => {
                    let example = [&first.definition.name.owner, name].map(quote_name).join(".");
                    let message =
                        format!("Several users have an alert `{name}`. Say whose, as in DROP ALERT {example}");
                    return Err(bad_arguments(message));
                }
                _ => return Err(bad_arguments(format!("Unknown alert `{name}`"))),
            };
            Ok(vec![end(book.last_event() + 1, alert, Cause::Dropped), Record::Dropped(alert.definition.name.clone())])
        })
    }

    /// Stores what a run of `ran` has changed, unless that alert has been dropped or replaced meanwhile.
    pub fn record(&self, ran: &Alert, run: Run) -> Result<()> {
        self.write(|book| {
            let is_same = |alert: &&Arc<Alert>| alert.is_same_as(ran);
            let Some(alert) = book.alert(&ran.definition.name).filter(is_same) else { return Ok(Vec::new()) };
            let (Alert { definition, created, .. }, time) = (&**alert, run.time());
            let (instances, changes) = run.follow(&alert.instances, definition);
            if instances == alert.instances {
                return Ok(Vec::new());
            }
            let event =
                (!changes.is_empty()).then(|| event(book.last_event() + 1, definition, time, Cause::Run, changes));
            let alert = Alert { definition: definition.clone(), instances, created: *created };
            Ok(event.into_iter().chain([Record::Alert(Arc::new(alert))]).collect())
        })
    }

    /// Keeps the events that these receivers have yet to get, in preference to the rest. Only the first call counts.
    pub fn keep_events_for(&self, receivers: Vec<String>) {
        self.receivers.get_or_init(|| receivers);
    }

    /// Starts the queue of a new receiver with what fires now, and none of the past. `receiver` is any lasting key.
    pub fn welcome(&self, receiver: &str) -> Result<()> {
        self.write(|book| {
            let through = book.last_event();
            let mut records = vec![Record::Delivered { receiver: receiver.to_owned(), through }];
            for alert in book.alerts() {
                let sent = Vec::from_iter(alert.instances.iter().filter(|it| it.is_sent()).map(Change::begun));
                if !sent.is_empty() {
                    let (id, cause) = (through + records.len() as u64, Cause::NewReceiver(receiver.to_owned()));
                    records.push(event(id, &alert.definition, SystemTime::now(), cause, sent));
                }
            }
            Ok(records)
        })
    }

    /// Notes that a receiver has had the events up to this one.
    pub fn acknowledge(&self, receiver: &str, through: u64) -> Result<()> {
        self.write(|_| Ok(vec![Record::Delivered { receiver: receiver.to_owned(), through }]))
    }

    fn write(&self, change: impl FnOnce(&Book) -> Result<Vec<Record>>) -> Result<()> {
        self.journal.write(|book| book.records_to_keep(self.receivers.get().map_or(&[], Vec::as_slice)), change)
    }
}

fn event(id: u64, alert: &Definition, time: SystemTime, cause: Cause, changes: Vec<Change>) -> Record {
    Record::Event(Arc::new(Event { id, alert: alert.name.clone(), time, changes, cause }))
}

/// The event that ends all instances of an alert.
fn end(id: u64, alert: &Alert, cause: Cause) -> Record {
    event(id, &alert.definition, SystemTime::now(), cause, alert.instances.iter().map(Change::ended).collect())
}
