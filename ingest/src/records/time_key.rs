//! Which key is the time of rows that have none under a known name: the one whose values are times.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{MESSAGE, Records};
use crate::time::{Sender, Stamp, TimeReader, recent_epoch_at};

/// A key that has one of these in its name, in any letter case, says when something else happens, or how long it took.
const OTHER_TIMES: [&str; 16] = [
    "expir", "until", "valid", "due", "deadline", "birth", "born", "next", "last", "prev", "since", "elapsed",
    "duration", "uptime", "after", "before",
];
/// One that has one of these is named for a time.
const TIME_WORDS: [&str; 4] = ["time", "stamp", "epoch", "logged"];
/// So is one whose last word is one of these.
const TIME_ABBREVIATIONS: [&str; 5] = ["t", "ts", "dt", "when", "at"];
/// One with one of these may hold the time of the row, or that of a thing which the row speaks of.
const EVENT_WORDS: [&str; 10] = ["date", "start", "begin", "creat", "occur", "receiv", "sent", "seen", "_at", "edat"];

/// What a key's name says of its being the time, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hint {
    Against,
    None,
    Event,
    Time,
}

impl Hint {
    fn in_name(key: &str) -> Self {
        let key = key.to_ascii_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|word| key.contains(word));
        if has_any(&OTHER_TIMES) && !key.contains("epoch") {
            Self::Against
        } else if has_any(&TIME_WORDS) || key.rsplit('.').next().is_some_and(|last| TIME_ABBREVIATIONS.contains(&last))
        {
            Self::Time
        } else if has_any(&EVENT_WORDS) || key.ends_with("_ts") {
            Self::Event
        } else {
            Self::None
        }
    }

    /// Whether a value under a key with this hint counts as a time. Ten digits may as well be an id or a duration, and
    /// a shipper's row is better off with the time of its arrival than with a doubtful one.
    fn accepts(self, key: &str, value: &str, times: &TimeReader<'_>) -> bool {
        let is_shipped = times.sender != Sender::Person;
        if self == Self::Against || (is_shipped && self != Self::Time) || times.whole(value).is_none() {
            return false;
        }
        let is_named_as_count = || ["epoch", "stamp"].iter().any(|word| key.to_ascii_lowercase().contains(word));
        match recent_epoch_at(value).filter(|(_, length)| *length == value.len()) {
            Some(_) if is_shipped => value.len() > 10 || is_named_as_count(),
            Some(_) => self > Self::None || value.contains('.'),
            None => value.starts_with("/Date(") || times.prefix(value).is_some(),
        }
    }
}

struct Tally {
    hint: Hint,
    /// How many keys came before it.
    position: usize,
    values: usize,
    times: usize,
}

impl Records {
    /// `None` unless a fair share of the rows lack a time, and most of those have one under the same key.
    pub(crate) fn likeliest_time_key(&self, times: &TimeReader<'_>) -> Option<String> {
        let untimed = self.rows().zip(&self.entries).filter(|(_, entry)| entry.stamp == Stamp::Unknown);
        let (mut tallies, mut rows) = (HashMap::<&str, Tally>::default(), 0);
        for (row, _) in untimed {
            let cells = row.cells.iter().skip(self.labels.len());
            let pairs = cells.map(|cell| (row.text(cell.key), row.text(cell.written).trim_ascii()));
            let mut pairs = pairs.filter(|(key, value)| *key != MESSAGE && !["", "-"].contains(value)).peekable();
            rows += usize::from(pairs.peek().is_some());
            for (key, value) in pairs {
                let position = tallies.len();
                let new = || Tally { hint: Hint::in_name(key), position, values: 0, times: 0 };
                let tally = tallies.entry(key).or_insert_with(new);
                tally.values += 1;
                tally.times += usize::from(tally.hint.accepts(key, value, times));
            }
        }
        let suits = |tally: &Tally| tally.times * 2 >= rows && tally.times * 10 >= tally.values * 9;
        let candidates = tallies.into_iter().filter(|(_, tally)| suits(tally) && rows * 5 >= self.row_count());
        // Of a start and an end, the start is when it happened.
        let is_end = |key: &str| key.contains("End") || key.starts_with("end") || key.contains("_end");
        let best =
            candidates.max_by_key(|(key, tally)| (!is_end(key), tally.hint, tally.times, Reverse(tally.position)));
        best.map(|(key, _)| key.to_owned())
    }
}
