//! The incident that the demo plants in its logs, and how `why` finds it.
//!
//! For ten minutes, some hosts of the payments service run a bad version. They write a message that has never been
//! seen, and the gateway's timeouts surge.

use std::io::Write;
use std::net::SocketAddr;
use std::ops::Range;

use anyhow::{Context, Result};
use chrono::{DateTime, DurationRound, SecondsFormat, TimeDelta, Utc};
use fastrand::Rng;
use grainlog_client::Client;
use grainlog_ingest::DEFAULT_TABLE;
use grainlog_oncall::{Period, Question, why};
use grainlog_sample::Event;
use grainlog_server::source::ClientSource;

use crate::oncall::write_changes;

const LENGTH: TimeDelta = TimeDelta::minutes(10);
const ENDED_AGO: TimeDelta = TimeDelta::minutes(20);
const USUAL_VERSION: &str = "2.40.3";
const BAD_VERSION: &str = "2.41.0";
const BAD_SERVICE: &str = "payments";
const BAD_HOSTS: u64 = 3;
/// It has one in so many of the day's lines: a small part even of its own ten minutes.
const SHARE: u64 = 1000;
/// Enough to tell from chance.
const MIN_LINES: u64 = 150;
/// A day of fewer lines has too few before the incident to compare it with.
const MIN_DAY_LINES: u64 = 2000;
const SHOWN_CHANGES: usize = 6;

pub(super) struct Incident {
    period: Range<DateTime<Utc>>,
    nanos: Range<i64>,
    lines: u64,
    written: u64,
    random: Rng,
}

impl Incident {
    /// In a day of `rows` lines, its own among them, that ends `now`.
    pub(super) fn plan(rows: u64, seed: u64, now: DateTime<Utc>) -> Result<Self> {
        let end = (now - ENDED_AGO).duration_trunc(TimeDelta::minutes(1))?;
        let period = end - LENGTH..end;
        let (first, last) =
            period.start.timestamp_nanos_opt().zip(end.timestamp_nanos_opt()).context("The clock is wrong")?;
        let lines = if rows < MIN_DAY_LINES { 0 } else { (rows / SHARE).max(MIN_LINES) };
        Ok(Self { period, nanos: first..last, lines, written: 0, random: Rng::with_seed(seed) })
    }

    /// Zero if the day is too small to have it.
    pub(super) fn lines(&self) -> u64 {
        self.lines
    }

    /// Appends an ordinary event as line protocol, with the version that its host ran.
    pub(super) fn write_line(&self, event: &Event, out: &mut Vec<u8>) {
        let is_bad = event.service == BAD_SERVICE && event.host <= BAD_HOSTS && self.nanos.contains(&event.time);
        let start = out.len();
        event.write_line(out);
        // The first space ends the tags.
        let after_tags = out[start..].iter().position(|byte| *byte == b' ').map_or(out.len(), |at| start + at);
        out.splice(
            after_tags..after_tags,
            ",version=".bytes().chain(if is_bad { BAD_VERSION } else { USUAL_VERSION }.bytes()),
        );
    }

    /// Appends those of its own lines that are due by this time, and gives their number.
    pub(super) fn write_lines_until(&mut self, time: i64, out: &mut Vec<u8>) -> u64 {
        let (before, step) = (self.written, (self.nanos.end - self.nanos.start) / self.lines.max(1) as i64);
        while self.written < self.lines
            && let due = self.nanos.start + self.written as i64 * step
            && due <= time
        {
            let time = due + self.random.i64(0..step.max(1));
            let event = self.symptom(time);
            self.write_line(&event, out);
            self.written += 1;
        }
        self.written - before
    }

    fn symptom(&mut self, time: i64) -> Event {
        let random = &mut self.random;
        let (waited, order) = (random.u64(2000..5000), random.u32(100_000..1_000_000));
        let (service, host, status, message) = if random.u8(..3) > 0 {
            let message = format!("ledger pool exhausted, order {order} gave up waiting after {waited} ms");
            (BAD_SERVICE, random.u64(1..=BAD_HOSTS), 503, message)
        } else {
            let address = format!("10.0.{}.{}", random.u8(..), random.u8(1..));
            let message = format!("upstream {address}:8080 timed out after {waited} ms while reading headers");
            ("gateway", random.u64(1..=12), 504, message)
        };
        let (bytes, customer, request_id) = (random.u64(500..3000), random.u64(1..500_000), random.u64(..));
        let latency_micros = waited * 1000;
        Event { time, service, host, level: "error", status, latency_micros, bytes, customer, request_id, message }
    }

    /// Its start and its end, as flags and links have them.
    pub(super) fn ends(&self) -> [String; 2] {
        [self.period.start, self.period.end].map(|end| end.to_rfc3339_opts(SecondsFormat::Secs, true))
    }

    /// Asks the server, which is told nothing but the time.
    pub(super) fn find(&self, server: SocketAddr, out: &mut impl Write) -> Result<()> {
        let period = Period { from: Some(self.period.start), to: Some(self.period.end) };
        let question = Question { table: DEFAULT_TABLE.to_owned(), period, ..Question::default() };
        let found = why(&mut ClientSource::new(Client::connect(server)?), &question, None, SHOWN_CHANGES)?;
        Ok(write_changes(&found, out)?)
    }
}
