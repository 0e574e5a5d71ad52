//! Time zones as they are written after a time: by an offset, a short name or a place.

use super::Dialect;
use super::Dialect::{BestEffort, Iso, Log};
use super::cursor::Cursor;
use crate::Zone;

/// A name, its hours ahead of UTC, and who knows it. SQL knows the names that ClickHouse does. Names with several
/// common meanings, such as CST, IST and BST, are left out.
const NAMES: [(&str, i32, &[Dialect]); 20] = [
    ("UTC", 0, &[Iso, BestEffort, Log]),
    ("GMT", 0, &[Iso, BestEffort, Log]),
    ("Z", 0, &[Iso, BestEffort]),
    ("z", 0, &[Iso]),
    ("UT", 0, &[BestEffort]),
    ("CET", 1, &[Log]),
    ("CEST", 2, &[Log]),
    ("EET", 2, &[Log]),
    ("EEST", 3, &[Log]),
    ("MSK", 3, &[BestEffort, Log]),
    ("MSD", 4, &[BestEffort]),
    ("JST", 9, &[Log]),
    ("KST", 9, &[Log]),
    ("AEST", 10, &[Log]),
    ("EST", -5, &[Log]),
    ("EDT", -4, &[Log]),
    ("MST", -7, &[Log]),
    ("MDT", -6, &[Log]),
    ("PST", -8, &[Log]),
    ("PDT", -7, &[Log]),
];

impl Dialect {
    /// Seconds ahead of UTC. Only at best effort may the name be in any letter case: in a log, `est` is a word.
    pub(super) fn zone_named(self, word: &[u8]) -> Option<i32> {
        let is_word = |name: &[u8]| if self == BestEffort { name.eq_ignore_ascii_case(word) } else { name == word };
        let found = NAMES.iter().find(|(name, _, known_to)| is_word(name.as_bytes()) && known_to.contains(&self));
        found.map(|(_, hours, _)| hours * 3600)
    }
}

/// How far a zone is ahead of UTC.
pub(super) struct Offset {
    pub(super) seconds: i32,
    has_minutes: bool,
}

impl Cursor<'_> {
    /// `+02:00`, `-0530` or `+02`.
    #[inline]
    pub(super) fn offset(&mut self, dialect: Dialect) -> Option<Offset> {
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let (digits, most_hours) = match dialect {
            Iso => (2..=2, 23),
            BestEffort if self.digits_ahead() == 3 => (1..=1, 23),
            BestEffort => (1..=2, 23),
            Log => (1..=2, 14),
        };
        let hours = self.number(digits).filter(|hours| *hours <= most_hours)?;
        let minutes = match dialect {
            // A colon may as well end the time, and start the message.
            Log => self.attempt(|cursor| {
                cursor.one_of(b":");
                cursor.number(2..=2).filter(|minutes| *minutes < 60)
            }),
            _ if self.is_at_field() => Some(self.field(b":").filter(|minutes| *minutes < 60)?),
            _ => None,
        };
        let seconds = sign * (hours * 3600 + minutes.unwrap_or(0) * 60) as i32;
        Some(Offset { seconds, has_minutes: minutes.is_some() })
    }

    /// The offset or the short name that follows a clock reading in a log, as seconds ahead of UTC.
    #[inline]
    pub(super) fn log_zone(&mut self) -> Option<i32> {
        const QUARTER_HOUR: i32 = 15 * 60;
        if self.one_of(b"Zz").is_some() {
            return Some(0);
        }
        self.attempt(|cursor| {
            let is_apart = cursor.one_of(b" ").is_some();
            // After a space, a signed number is more often the start of a message, so it must look just like an offset.
            let is_plausible =
                |offset: &Offset| !is_apart || (offset.has_minutes && offset.seconds % QUARTER_HOUR == 0);
            let seconds = match cursor.word() {
                [] => cursor.offset(Log).filter(is_plausible)?.seconds,
                b"UTC" | b"GMT" => cursor.attempt(|cursor| cursor.offset(Log)).map_or(0, |offset| offset.seconds),
                name => Log.zone_named(name)?,
            };
            (!cursor.0.first().is_some_and(u8::is_ascii_alphanumeric)).then_some(seconds)
        })
    }

    /// As PHP writes a zone: ` Europe/Berlin`.
    pub(super) fn named_place(&mut self) -> Option<Zone> {
        self.one_of(b" ")?;
        let length = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic() || b"/_-".contains(byte)).count();
        let (name, rest) = self.0.split_at(length);
        self.0 = rest;
        str::from_utf8(name).ok().filter(|name| name.contains('/'))?.parse().ok()
    }
}
