//! Time zones as they are written after a time: by an offset, a short name or a place.

use super::Dialect;
use super::Dialect::{BestEffort, Iso, Log};
use super::cursor::Cursor;
use crate::Zone;

/// The names that SQL knows, which are ClickHouse's: each with its hours ahead of UTC, and who knows it.
const SQL_NAMES: [(&str, i32, &[Dialect]); 7] = [
    ("UTC", 0, &[Iso, BestEffort]),
    ("GMT", 0, &[Iso, BestEffort]),
    ("Z", 0, &[Iso, BestEffort]),
    ("z", 0, &[Iso]),
    ("UT", 0, &[BestEffort]),
    ("MSK", 3, &[BestEffort]),
    ("MSD", 4, &[BestEffort]),
];

/// Hours ahead of UTC, and the names that logs write for that and hardly ever for anything else.
const LOG_NAMES: [(f32, &[&str]); 27] = [
    (-10.0, &["HST"]),
    (-9.0, &["AKST", "HDT"]),
    (-8.0, &["PST", "AKDT"]),
    (-7.0, &["MST", "PDT"]),
    (-6.0, &["MDT"]),
    (-5.0, &["EST", "CDT", "COT"]),
    (-4.0, &["EDT"]),
    (-3.5, &["NST"]),
    (-3.0, &["ADT", "BRT"]),
    (-2.5, &["NDT"]),
    (0.0, &["UTC", "GMT", "WET"]),
    (1.0, &["CET", "MEZ", "WEST", "WAT"]),
    (2.0, &["CEST", "MESZ", "EET", "SAST", "CAT"]),
    (3.0, &["EEST", "MSK", "EAT", "IDT", "TRT"]),
    (5.0, &["PKT"]),
    (5.75, &["NPT"]),
    (7.0, &["WIB", "ICT"]),
    (8.0, &["AWST", "HKT", "SGT", "MYT", "PHT", "WITA"]),
    (9.0, &["JST", "KST", "WIT"]),
    (9.5, &["ACST"]),
    (10.0, &["AEST", "ChST"]),
    (10.5, &["ACDT"]),
    (11.0, &["AEDT"]),
    (12.0, &["NZST"]),
    (12.75, &["CHAST"]),
    (13.0, &["NZDT"]),
    (13.75, &["CHADT"]),
];

/// Each is in common use for several zones: CST for Chicago and for China, IST for India, Ireland and Israel.
const AMBIGUOUS_NAMES: [&str; 7] = ["CST", "IST", "BST", "AST", "GST", "SST", "AMT"];

/// The name with several meanings that `text`, which follows a time, starts with.
#[inline]
pub(super) fn ambiguous_zone_at(text: &str) -> Option<&'static str> {
    let [b' ', _, b'S' | b'M', b'T', rest @ ..] = text.as_bytes() else { return None };
    let name = AMBIGUOUS_NAMES.into_iter().find(|name| text[1..].starts_with(name));
    name.filter(|_| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
}

impl Dialect {
    /// Seconds ahead of UTC. Only at best effort may the name be in any letter case: in a log, `est` is a word.
    pub(super) fn zone_named(self, word: &[u8]) -> Option<i32> {
        if self == Log {
            // Most words after a time are levels or hosts, which this spares the search.
            let [b'A'..=b'Z', .., b'T' | b'C' | b'Z' | b'K' | b'B' | b'A'] = word else { return None };
            let found = LOG_NAMES.iter().find(|(_, names)| names.iter().any(|name| name.as_bytes() == word));
            return found.map(|(hours, _)| (hours * 3600.0) as i32);
        }
        let is_word = |name: &[u8]| if self == BestEffort { name.eq_ignore_ascii_case(word) } else { name == word };
        let found = SQL_NAMES.iter().find(|(name, _, known_to)| is_word(name.as_bytes()) && known_to.contains(&self));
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
            let is_whole_hours = match cursor.0 {
                [_, b'0', b'0'..=b'9', b' ' | b'\t' | b',' | b'|', ..] => true,
                [_, b'0'..=b'9', b'0'..=b'9', rest @ ..] => {
                    matches!(rest, [] | [b':' | b']' | b'"', ..] | [b' ', b'[', ..])
                }
                _ => false,
            };
            let is_plausible = |offset: &Offset| {
                !is_apart || if offset.has_minutes { offset.seconds % QUARTER_HOUR == 0 } else { is_whole_hours }
            };
            let seconds = match cursor.word() {
                [] => cursor.offset(Log).filter(is_plausible)?.seconds,
                b"UTC" | b"GMT" => cursor.attempt(|cursor| cursor.offset(Log)).map_or(0, |offset| offset.seconds),
                name => Log.zone_named(name)?,
            };
            (!cursor.0.first().is_some_and(u8::is_ascii_alphanumeric)).then_some(seconds)
        })
    }

    /// As Monit writes a zone: `CEST Aug  6`.
    #[inline]
    pub(super) fn zone_before_month(&mut self) -> Option<i32> {
        let [b'A'..=b'Z', b'A'..=b'Z', ..] = self.0 else { return None };
        self.attempt(|cursor| {
            let seconds = Log.zone_named(cursor.word())?;
            cursor.one_of(b" ").and_then(|_| Cursor(cursor.0).month(Log)).map(|_| seconds)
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
