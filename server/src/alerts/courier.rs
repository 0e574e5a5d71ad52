//! Takes the history's events to one receiver: each at least once, and those of one alert in order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use grainlog_sql::Database;
use grainlog_sql::alert::{Alert, AlertName, Book, Event};
use tracing::warn;

use super::notice::Notice;
use super::sender::{Delay, Sender};
use super::stall::{Stall, Trouble};

/// Alertmanager is reminded of what fires after this long, or after the alert's own period if that is less.
const REMINDER_PERIOD: Duration = Duration::from_secs(30);

pub(super) struct Courier {
    sender: Sender,
    database: Arc<Database>,
    stall: Arc<Stall>,
    /// The receiver has had all events up to this one. It is ahead of the stored id if that cannot be written.
    through: u64,
    /// For each later event that has been tried, the notices that have yet to be taken.
    begun: BTreeMap<u64, VecDeque<Notice>>,
    /// Alerts that have failed, and wait until the others have been tried. The receiver may fail on their text alone.
    passed_over: BTreeSet<AlertName>,
    /// Each alert as the receiver last heard of it, and when.
    reminded: BTreeMap<AlertName, (Arc<Alert>, Instant)>,
    told_stall: Option<(Trouble, Instant)>,
    /// Its share of the count of queued notices.
    queued: u64,
}

impl Courier {
    pub(super) fn new(sender: Sender, database: Arc<Database>, stall: Arc<Stall>) -> Self {
        let (through, begun, passed_over, reminded, told_stall, queued) = Default::default();
        Self { sender, database, stall, through, begun, passed_over, reminded, told_stall, queued }
    }

    pub(super) fn step(&mut self) {
        if !self.sender.start_turn() {
            return;
        }
        let told_stall = self.tell_stall();
        // The schedule reports whatever keeps the alerts from being read or stored.
        let Ok(Some(book)) = self.database.alerts_to_run() else { return self.count_queued(0) };
        let Some(stored) = book.delivered(&self.sender.receiver.key) else {
            if self.database.alerts().welcome(&self.sender.receiver.key).is_err() {
                self.sender.pause();
            }
            return;
        };
        self.through = self.through.max(stored);
        let before = self.through;
        // Whatever is delayed comes up again in a later turn.
        _ = told_stall.and_then(|()| self.tell_events(&book)).and_then(|()| self.remind(&book));
        self.move_past_delivered(&book);
        if self.through > before {
            _ = self.database.alerts().acknowledge(&self.sender.receiver.key, self.through);
        }
        self.count_queued(book.events_after(self.through).filter(|event| self.is_waiting(event)).count() as u64);
    }

    fn tell_stall(&mut self) -> Result<(), Delay> {
        let is_due = |told: Instant| self.sender.receiver.needs_reminders() && told.elapsed() >= REMINDER_PERIOD;
        match (self.told_stall.clone(), self.stall.firing()) {
            (Some((_, told)), Some(_)) if !is_due(told) => {}
            (told, Some(trouble)) => {
                let trouble = told.map_or(trouble, |(first, _)| first);
                self.sender.send(&mut Notice::of_stall(&trouble, None))?;
                self.told_stall = Some((trouble, Instant::now()));
            }
            (Some((trouble, _)), None) => {
                self.sender.send(&mut Notice::of_stall(&trouble, Some(SystemTime::now())))?;
                self.told_stall = None;
            }
            (None, None) => {}
        }
        Ok(())
    }

    fn is_waiting(&self, event: &Event) -> bool {
        event.is_news_to(&self.sender.receiver.key) && self.begun.get(&event.id).is_none_or(|rest| !rest.is_empty())
    }

    fn tell_events(&mut self, book: &Book) -> Result<(), Delay> {
        for event in book.events_after(self.through) {
            if !self.is_waiting(event) || self.passed_over.contains(&event.alert) {
                continue;
            }
            let notices = self.begun.entry(event.id).or_insert_with(|| notices_of(event));
            while let Some(notice) = notices.front_mut() {
                if let Err(delay) = self.sender.send(notice) {
                    self.passed_over.extend((delay == Delay::Failed).then(|| event.alert.clone()));
                    return Err(delay);
                }
                notices.pop_front();
            }
        }
        Ok(())
    }

    /// This also brings Alertmanager the latest annotations.
    fn remind(&mut self, book: &Book) -> Result<(), Delay> {
        // Their events are still waiting, and a reminder must not overtake those.
        let passed_over = std::mem::take(&mut self.passed_over);
        if !self.sender.receiver.needs_reminders() {
            return Ok(());
        }
        self.reminded.retain(|name, _| book.alert(name).is_some());
        let last_time = |alert: &Alert| self.reminded.get(&alert.definition.name);
        let is_due = |alert: &&Arc<Alert>| {
            let period = alert.definition.period().min(REMINDER_PERIOD);
            last_time(alert).is_none_or(|(told, time)| !Arc::ptr_eq(told, alert) || time.elapsed() >= period)
        };
        let mut due = Vec::from_iter(book.alerts().filter(is_due));
        due.retain(|alert| !passed_over.contains(&alert.definition.name));
        // The longest unheard of come first, as a turn may be too short for all.
        due.sort_by_key(|alert| last_time(alert).map(|(_, time)| *time));
        for alert in due {
            let name = &alert.definition.name;
            let sent =
                Notice::new(name, alert.instances.iter(), None).map_or(Ok(()), |mut it| self.sender.send(&mut it));
            // One that failed waits a period like the others, so that it cannot keep theirs from being sent.
            if sent != Err(Delay::TurnIsOver) {
                self.reminded.insert(name.clone(), (alert.clone(), Instant::now()));
            }
            sent?;
        }
        Ok(())
    }

    fn move_past_delivered(&mut self, book: &Book) {
        let mut forgotten = 0;
        for event in book.events_after(self.through) {
            forgotten +=
                (self.through + 1..event.id).filter(|id| !self.begun.get(id).is_some_and(VecDeque::is_empty)).count();
            self.through = event.id - 1;
            if self.is_waiting(event) {
                break;
            }
            self.through = event.id;
        }
        self.begun.retain(|id, _| *id > self.through);
        if forgotten > 0 {
            warn!(receiver = self.sender.receiver.label, events = forgotten, "Alerts left the history undelivered");
            self.database.alerts().deliveries.lost_notices.fetch_add(forgotten as u64, Relaxed);
        }
    }

    fn count_queued(&mut self, queued: u64) {
        let before = std::mem::replace(&mut self.queued, queued);
        self.database.alerts().deliveries.queued_notices.fetch_add(queued.wrapping_sub(before), Relaxed);
    }
}

/// What has begun to fire, and then what has resolved.
fn notices_of(event: &Event) -> VecDeque<Notice> {
    let notice = |has_ended: bool| {
        let instances = event.changes.iter().filter(|change| change.has_ended == has_ended).map(|it| &it.instance);
        Notice::new(&event.alert, instances, has_ended.then_some(event.time))
    };
    [false, true].into_iter().filter_map(notice).collect()
}
