//! Which of a row's keys is its time, and which its message.

pub(crate) use grainlog_types::main_columns::MESSAGE_NAME as MESSAGE;

use super::Draft;
use crate::level::{self, LEVEL};
use crate::row::{Span, Value};
use crate::time::{Sender, Stamp, TimeReader, is_remote_epoch};

/// Both lists are in order of preference, and match in any letter case.
const MESSAGE_KEYS: [&str; 4] = [MESSAGE, "msg", "_msg", "log"];
const TIME_KEYS: [&str; 16] = [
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
];
/// The keys that may hold the date of a `time` that is only a clock reading.
const DATE_KEYS: [&str; 3] = ["month", "date", "day"];

/// Bit n of the entry for a byte is set if a key with a role starts with that byte and is n bytes long. Nearly all
/// other keys fail this one test.
const LENGTHS_BY_INITIAL: [u32; 256] = {
    let mut lengths = [0; 256];
    let mut at = 0;
    while at < MESSAGE_KEYS.len() + TIME_KEYS.len() {
        let key = if at < MESSAGE_KEYS.len() { MESSAGE_KEYS[at] } else { TIME_KEYS[at - MESSAGE_KEYS.len()] };
        lengths[key.as_bytes()[0] as usize] |= 1 << key.len();
        lengths[key.as_bytes()[0].to_ascii_uppercase() as usize] |= 1 << key.len();
        at += 1;
    }
    lengths
};

pub(crate) fn has_role(key: &str) -> bool {
    rank(&MESSAGE_KEYS, key).or(rank(&TIME_KEYS, key)).is_some()
}

#[inline]
fn may_have_role(key: &[u8]) -> bool {
    key.len() < 32 && key.first().is_some_and(|&initial| LENGTHS_BY_INITIAL[initial as usize] >> key.len() & 1 == 1)
}

fn rank(keys: &[&str], key: &str) -> Option<usize> {
    keys.iter().position(|known| known.eq_ignore_ascii_case(key))
}

/// `message` itself comes before `Message`, or renaming that would overwrite it.
fn message_rank(key: &str) -> Option<usize> {
    rank(&MESSAGE_KEYS, key).map(|rank| rank + usize::from(key != MESSAGE))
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
    pub(crate) fn assign_roles(&mut self, times: &TimeReader<'_>) -> Stamp {
        let mut message: Option<(usize, usize)> = None;
        let mut time: Option<((Trust, usize), usize, Stamp)> = None;
        for (at, cell) in self.cells().iter().enumerate() {
            if times.field().is_none() && !may_have_role(self.read_bytes(cell.key)) {
                continue;
            }
            let key = self.read(cell.key);
            let time_rank = match times.field() {
                Some(field) => field.eq_ignore_ascii_case(key).then_some(0),
                None if key == MESSAGE => None,
                None => rank(&TIME_KEYS, key),
            };
            if let Some(rank) = time_rank {
                let is_best = |trust| time.is_none_or(|(best, ..)| (trust, rank) <= best);
                let written = self.read(cell.written);
                if is_best(Trust::in_key(key, times.sender))
                    && let Some(stamp) = times.whole(written)
                    && let Some(trust) = Trust::in_value(key, written, stamp, times)
                    && is_best(trust)
                {
                    time = Some(((trust, rank), at, stamp));
                }
            } else if let Some(rank) = message_rank(key)
                && message.is_none_or(|(best, _)| rank <= best)
            {
                message = Some((rank, at));
            }
        }
        if let Some((_, at)) = message {
            self.name_message(at);
        }
        let may_be_split = time.is_none_or(|((_, rank), ..)| TIME_KEYS[rank] == "date");
        if may_be_split && let Some(stamp) = self.split_time(times) {
            return stamp;
        }
        let Some((_, at, stamp)) = time else { return Stamp::Unknown };
        if !stamp.is_ambiguous() {
            self.remove(at);
        }
        stamp
    }

    /// Only names the row's text `message`.
    pub(crate) fn find_message(&mut self) {
        let ranks =
            self.cells().iter().zip(0..).filter_map(|(cell, at)| Some((message_rank(self.read(cell.key))?, at)));
        if let Some((_, at)) = ranks.min() {
            self.name_message(at);
        }
    }

    /// Adds the level that the row's message states.
    pub(crate) fn add_level(&mut self) {
        if let Some(level) = self.value_of(MESSAGE).and_then(level::find) {
            self.add(LEVEL, level, Value::Tag);
        }
    }

    fn name_message(&mut self, at: usize) {
        if self.read(self.cells()[at].key) != MESSAGE {
            self.cell_mut(at).key = self.span(MESSAGE);
        }
        // A first message of `404` must not make the column a number.
        self.cell_mut(at).value = Value::Text;
    }

    /// A date and a clock reading in keys of their own, as tables have them. They stay in their columns.
    fn split_time(&mut self, times: &TimeReader<'_>) -> Option<Stamp> {
        let named = |name: &str| self.cells().iter().find(|cell| self.read(cell.key).eq_ignore_ascii_case(name));
        let clock = named(times.field().unwrap_or("time"))?.written;
        let date: [Option<Span>; 3] = DATE_KEYS.map(|key| named(key).map(|cell| cell.written));
        date.iter().flatten().next()?;
        let joined = self.compose(|text| {
            for part in date.into_iter().flatten() {
                text.extend_from_within(part.range());
                text.push(' ');
            }
            text.extend_from_within(clock.range());
        });
        times.whole(self.read(joined)).filter(|stamp| *stamp != Stamp::UnclearYear)
    }
}
