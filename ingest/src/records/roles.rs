//! Which of a row's keys is its time, and which its message.

use std::ops::Range;

use grainlog_types::calendar::NANOS_PER_SECOND;
pub(crate) use grainlog_types::main_columns::MESSAGE_NAME as MESSAGE;

use super::{Draft, Joining};
use crate::key_list::KeyList;
use crate::row::{Cell, Span, Value};
use crate::time::{Sender, Stamp, TimeReader, is_remote_epoch};

static MESSAGE_KEYS: KeyList = KeyList::new(&[MESSAGE, "msg", "_msg", "log"]);
static TIME_KEYS: KeyList = KeyList::new(&[
    "ts",
    "time",
    "timestamp",
    "@timestamp",
    "_time",
    // What widespread loggers and shippers write instead.
    "datetime",
    "date",
    "@t",
    "t.$date",
    "asctime",
    "eventtime",
    "event_time",
    "time_local",
    "time_iso8601",
    "__realtime_timestamp",
    "timereported",
]);
/// The keys that may hold the date of a `time` that is only a clock reading.
const DATE_KEYS: [&str; 4] = ["month", "date", "day", "date-local"];
/// The keys that may hold the zone of a time that states none.
static ZONE_KEYS: KeyList = KeyList::new(&["tz", "timezone", "time_zone", "utc_offset", "tz_offset"]);
static ANY_ROLE: KeyList = KeyList::filter_for(&[&MESSAGE_KEYS, &TIME_KEYS, &ZONE_KEYS]);

/// The positions of the few cells that may have a role, so that the others are looked at only once.
#[derive(Clone)]
struct Candidates {
    /// A bit for each of the first cells.
    first: u64,
    later: Range<usize>,
}

impl Iterator for Candidates {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.first == 0 {
            return self.later.next();
        }
        let at = self.first.trailing_zeros() as usize;
        self.first &= self.first - 1;
        Some(at)
    }
}

pub(crate) fn has_role(key: &str) -> bool {
    MESSAGE_KEYS.has(key.as_bytes()) || is_time_key(key.as_bytes())
}

pub(crate) fn is_time_key(key: &[u8]) -> bool {
    TIME_KEYS.has(key)
}

/// How sure it is that a value is its row's time, from most to least. Where a row has several times, the surest wins,
/// and only a tie goes by the order of [`TIME_KEYS`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    /// The protocol says that this key is the time.
    Certain,
    Usual,
    /// It counts only if the row has no other time.
    Doubtful,
}

impl Trust {
    #[inline]
    fn in_key(key: &str, sender: Sender) -> Self {
        if sender == Sender::ElasticShipper && key == "@timestamp" { Self::Certain } else { Self::Usual }
    }

    /// `None` if the value, although it reads as `stamp`, is no time.
    #[inline]
    fn in_value(key: &str, written: &str, stamp: Stamp, times: &TimeReader<'_>) -> Option<Self> {
        /// The present has ten digits as Unix seconds. So has a duration of one to ten seconds, counted in nanoseconds.
        const SECONDS_DIGITS: usize = 10;
        let usual = Self::in_key(key, times.sender);
        if usual == Self::Certain || times.field().is_some() {
            return Some(usual);
        }
        let is_remote = stamp.instant().is_some_and(|nanos| is_remote_epoch(written, nanos));
        let is_shipped = times.sender != Sender::Person;
        // Applications write how long something took under `time`.
        let may_be_duration = is_shipped && key.eq_ignore_ascii_case("time");
        if may_be_duration && is_remote {
            return None;
        }
        let is_doubtful = is_remote
            || (is_shipped && stamp.is_ambiguous())
            || (may_be_duration
                && written.len() == SECONDS_DIGITS
                && written.bytes().all(|byte| byte.is_ascii_digit()));
        Some(if is_doubtful { Self::Doubtful } else { usual })
    }
}

impl Draft<'_> {
    /// Names the row's text `message`, and takes its time out of its cells. A time that cannot be read stays there.
    #[inline]
    pub(crate) fn assign_roles(&mut self, times: &TimeReader<'_>) -> Stamp {
        let candidates = self.candidates(times.field().is_some());
        let (stamp, cell) = self.time_among(&candidates, times);
        self.message_among(candidates.filter(|at| Some(*at) != cell));
        cell.filter(|_| !stamp.is_ambiguous()).into_iter().for_each(|at| self.remove(at));
        stamp
    }

    /// Only names the row's text `message`.
    pub(crate) fn find_message(&mut self) {
        self.message_among(self.candidates(false));
    }

    /// The row's time, wherever it is.
    pub(crate) fn find_time(&mut self, times: &TimeReader<'_>) -> Stamp {
        self.time_among(&self.candidates(times.field().is_some()), times).0
    }

    /// With `--time-field`, any key may have a role.
    #[inline]
    fn candidates(&self, are_all: bool) -> Candidates {
        let filtered = if are_all { &[] } else { &self.cells()[..self.cells().len().min(u64::BITS as usize)] };
        let bits =
            filtered.iter().zip(0..).map(|(cell, at)| u64::from(ANY_ROLE.may_have(self.read_bytes(cell.key))) << at);
        Candidates { first: bits.sum(), later: filtered.len()..self.cells().len() }
    }

    #[inline]
    fn message_among(&mut self, candidates: impl Iterator<Item = usize>) {
        let mut best = None;
        for at in candidates {
            let key = self.read_bytes(self.cells()[at].key);
            // `message` itself comes before `Message`, or renaming that would overwrite it.
            let Some(rank) = MESSAGE_KEYS.rank(key).map(|rank| rank + usize::from(key != MESSAGE.as_bytes())) else {
                continue;
            };
            best = best.filter(|(better, _)| *better < rank).or(Some((rank, at)));
        }
        let Some((_, at)) = best else { return };
        let cell = self.cells()[at];
        let has_stream = || self.cells().iter().any(|cell| self.read_bytes(cell.key) == b"stream");
        match self.read(cell.key) {
            "MESSAGE" => self.decode_bytes(at),
            // Fluent Bit's and Vector's records for the lines of a file or a container.
            key if key == "log" || has_stream() => self.set_joining(Joining::Line),
            _ => {}
        }
        if self.read(cell.key) != MESSAGE {
            self.cell_mut(at).key = self.span(MESSAGE);
        }
        // A first message of `404` must not make the column a number.
        self.cell_mut(at).value = Value::Text;
    }

    /// journald writes a text that has control characters as an array of its bytes.
    fn decode_bytes(&mut self, at: usize) {
        let written = Some(self.read(self.cells()[at].written)).filter(|text| text.starts_with('['));
        let bytes = written.and_then(|list| serde_json::from_str::<Vec<u8>>(list).ok());
        if let Some(bytes) = bytes.filter(|bytes| bytes.len() > 1) {
            self.cell_mut(at).written = self.span(&String::from_utf8_lossy(&bytes));
        }
    }

    /// The row's time, and the cell that holds all of it, if that has one of the known names.
    #[inline]
    fn time_among(&mut self, candidates: &Candidates, times: &TimeReader<'_>) -> (Stamp, Option<usize>) {
        let mut time: Option<((Trust, usize), usize, Stamp)> = None;
        let mut zone = None;
        for at in candidates.clone() {
            let cell = &self.cells()[at];
            zone = zone.or_else(|| ZONE_KEYS.has(self.read_bytes(cell.key)).then_some(cell.written));
            let rank = match times.field() {
                Some(field) => field.as_bytes().eq_ignore_ascii_case(self.read_bytes(cell.key)).then_some(0),
                None => TIME_KEYS.rank(self.read_bytes(cell.key)),
            };
            let Some(rank) = rank else { continue };
            let is_best = |trust| time.is_none_or(|(best, ..)| (trust, rank) <= best);
            let (key, written) = (self.read(cell.key), self.read(cell.written));
            if is_best(Trust::in_key(key, times.sender))
                && let Some(stamp) = times.whole(written)
                && let Some(trust) = Trust::in_value(key, written, stamp, times)
                && is_best(trust)
            {
                time = Some(((trust, rank), at, stamp));
            }
        }
        let is_date = |at: usize| {
            let Cell { key, written, .. } = self.cells()[at];
            self.read_bytes(key).eq_ignore_ascii_case(b"date") && !self.read_bytes(written).contains(&b':')
        };
        let may_be_split = time.is_none_or(|(_, at, _)| times.field().is_none() && is_date(at));
        if may_be_split && let Some(stamp) = self.split_time(zone, times) {
            return (stamp, None);
        }
        match time {
            Some((_, at, stamp)) => {
                (self.in_own_zone(self.cells()[at].written, zone, times).unwrap_or(stamp), Some(at))
            }
            None => (self.time_under_other_key(zone, times).unwrap_or(Stamp::Unknown), None),
        }
    }

    /// A date and a clock reading in keys of their own, as tables have them.
    fn split_time(&mut self, zone: Option<Span>, times: &TimeReader<'_>) -> Option<Stamp> {
        let named = |name: &str| {
            self.cells().iter().find(|cell| self.read_bytes(cell.key).eq_ignore_ascii_case(name.as_bytes()))
        };
        let clock = named(times.field().unwrap_or("time")).or_else(|| named("time-local"))?.written;
        let date = DATE_KEYS.map(|key| named(key).map(|cell| cell.written));
        date.iter().flatten().next()?;
        let joined = self.join_with_spaces(date.into_iter().flatten().chain([clock]));
        let stamp = self.in_own_zone(joined, zone, times).or_else(|| times.whole(self.read(joined)));
        stamp.filter(|stamp| *stamp != Stamp::UnclearYear)
    }

    /// Under the key that the file's first rows have shown to hold times. The next key may have its nanoseconds.
    fn time_under_other_key(&mut self, zone: Option<Span>, times: &TimeReader<'_>) -> Option<Stamp> {
        let at = self.find(times.other_key?)?;
        let written = self.cells()[at].written;
        let stamp = self.in_own_zone(written, zone, times).or_else(|| times.whole(self.read(written)))?;
        let next = self.cells().get(at + 1).filter(|next| self.read(next.key).to_ascii_lowercase().contains("nano"));
        Some(match (stamp, next.map(|next| next.value)) {
            (Stamp::Instant(time), Some(Value::Signed(nanos @ 0..1_000_000_000))) if time % NANOS_PER_SECOND == 0 => {
                Stamp::Instant(time.saturating_add(nanos as i64))
            }
            _ => stamp,
        })
    }

    /// A time in the zone that another key of its row states, if it states none itself.
    #[inline]
    fn in_own_zone(&mut self, time: Span, zone: Option<Span>, times: &TimeReader<'_>) -> Option<Stamp> {
        let zone = zone.filter(|_| !self.read_bytes(time).ends_with(b"Z"))?;
        let joined = self.join_with_spaces([time, zone].into_iter());
        times.whole(self.read(joined))
    }

    fn join_with_spaces(&mut self, parts: impl Iterator<Item = Span>) -> Span {
        self.compose(|text| {
            for (number, part) in parts.enumerate() {
                text.push_str(if number > 0 { " " } else { "" });
                text.extend_from_within(part.range());
            }
        })
    }
}
