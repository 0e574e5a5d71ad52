//! Finds the time in a value or at the start of a line.

use std::cell::Cell;

use grainlog_types::Zone;
use grainlog_types::calendar::WallClock;
use grainlog_types::text::{DateOrder, LogTime, Stamp, TimePattern, parse_log_epoch};

use crate::level;

/// What the input does not say about its times.
#[derive(Clone, Debug, Default)]
pub struct TimeOptions {
    /// For times with no offset. The default is UTC.
    pub zone: Option<Zone>,
    /// The key that holds the time, in place of the usual ones.
    pub field: Option<String>,
    /// How times are spelled, in place of the known ways.
    pub pattern: Option<TimePattern>,
}

/// Who sends the records. That decides which key is trusted as the time, and whether doubt may lead to a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sender {
    /// Someone who imports a file, and can run the command again with other flags.
    Person,
    /// A program such as Fluent Bit. It adds a time of its own to an application's keys, and it drops a whole batch if
    /// that is refused.
    Shipper,
    /// A shipper whose own time is `@timestamp`.
    ElasticShipper,
}

/// Reads times as the options say.
pub(crate) struct TimeReader<'a> {
    options: &'a TimeOptions,
    order: Option<DateOrder>,
    clock: WallClock,
    pub(crate) sender: Sender,
    /// The key that holds the time of a row which has none under a known name.
    pub(crate) other_key: Option<&'a str>,
    /// A zone's name with several meanings that has been met, and taken for UTC.
    pub(crate) ambiguous_zone: Cell<Option<&'static str>>,
}

impl<'a> TimeReader<'a> {
    pub(crate) fn new(options: &'a TimeOptions, order: Option<DateOrder>) -> Self {
        let clock = WallClock::new(options.zone.unwrap_or(Zone::UTC));
        Self { options, order, clock, sender: Sender::Person, other_key: None, ambiguous_zone: Cell::new(None) }
    }

    pub(crate) fn for_sender(self, sender: Sender) -> Self {
        Self { sender, ..self }
    }

    #[inline]
    pub(crate) fn field(&self) -> Option<&str> {
        self.options.field.as_deref()
    }

    pub(super) fn has_pattern(&self) -> bool {
        self.options.pattern.is_some()
    }

    /// The date and time with which `text` starts, and their length.
    pub(crate) fn prefix(&self, text: &str) -> Option<(Stamp, usize)> {
        match &self.options.pattern {
            Some(pattern) => pattern.read(text, &self.clock),
            None => {
                let found = self.known_layout(text).filter(LogTime::has_clock)?;
                Some((found.stamp(&self.clock)?, found.length))
            }
        }
    }

    /// A value that is a time, a date or a count since 1970, and nothing else.
    pub(crate) fn whole(&self, text: &str) -> Option<Stamp> {
        let text = text.trim_ascii();
        if let Some(pattern) = &self.options.pattern {
            return pattern.read(text, &self.clock).filter(|(_, length)| *length == text.len()).map(|(stamp, _)| stamp);
        }
        let calendar = self.known_layout(text).filter(|found| {
            let rest = &text[found.length..];
            // Go and Java add the zone's name after its offset.
            let is_zone_name = || rest.trim_start().bytes().all(|byte| byte.is_ascii_uppercase());
            rest.is_empty()
                || (found.has_offset() && rest.starts_with([' ', '[']))
                || ((self.options.zone.is_some() || found.ambiguous_zone(text).is_some()) && is_zone_name())
        });
        calendar
            .and_then(|found| found.stamp(&self.clock))
            .or_else(|| parse_log_epoch(without_dotnet_date(text)).map(Stamp::Instant))
    }

    #[inline]
    fn known_layout(&self, text: &str) -> Option<LogTime> {
        let mut found = LogTime::read(text, self.order)?;
        let length = found.length;
        found.settle_short_date(|| continues_as_spark(&text[length..]));
        if self.options.zone.is_none() {
            found.ambiguous_zone(text).into_iter().for_each(|name| self.ambiguous_zone.set(Some(name)));
        }
        Some(found)
    }
}

/// PowerShell's JSON writes `/Date(1772359200000)/`. Any offset after the count does not change it.
#[inline]
fn without_dotnet_date(text: &str) -> &str {
    let within = text.strip_prefix("/Date(").and_then(|rest| rest.strip_suffix(")/"));
    within.and_then(|within| within.split(['+', '-']).next()).unwrap_or(text)
}

/// Spark writes `yy/MM/dd HH:mm:ss LEVEL Logger: …`. Only what follows such a date tells it from an American one.
fn continues_as_spark(rest: &str) -> bool {
    let mut words = rest.split_ascii_whitespace();
    words.next().is_some_and(level::is_upper_case_name) && words.next().is_some_and(|logger| logger.ends_with(':'))
}
