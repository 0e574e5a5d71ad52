//! The pieces of which dates and times are made.

use std::ops::RangeInclusive;

use grainlog_types::Zone;
use grainlog_types::calendar::{MONTH_NAMES, WEEKDAY_NAMES};

/// Hours ahead of UTC. Names with several common meanings, such as CST, IST and BST, are left out.
const ZONES: [(&str, i32); 16] = [
    ("UTC", 0),
    ("GMT", 0),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("MSK", 3),
    ("JST", 9),
    ("KST", 9),
    ("AEST", 10),
    ("EST", -5),
    ("EDT", -4),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

/// The text that is still to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    /// Runs `read`, and goes back if it finds nothing.
    #[inline]
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    #[inline]
    pub(super) fn digits_ahead(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    #[inline]
    pub(super) fn number(&mut self, digits: RangeInclusive<usize>) -> Option<u32> {
        let (mut number, mut count) = (0, 0);
        while count < *digits.end()
            && let Some(digit @ b'0'..=b'9') = self.0.get(count)
        {
            number = number * 10 + u32::from(digit - b'0');
            count += 1;
        }
        self.0 = &self.0[count..];
        digits.contains(&count).then_some(number)
    }

    #[inline]
    pub(super) fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first()?;
        bytes.iter().find(|&&byte| byte == first).inspect(|_| self.0 = rest).copied()
    }

    /// At least one.
    pub(super) fn spaces(&mut self) -> Option<()> {
        self.one_of(b" ")?;
        while self.one_of(b" ").is_some() {}
        Some(())
    }

    /// The digits after a decimal point.
    #[inline]
    pub(super) fn nanos(&mut self) -> Option<u32> {
        let digits = self.digits_ahead();
        let rest = &self.0[digits..];
        let nanos = self.number(1..=9)? * 10u32.pow(9 - digits.min(9) as u32);
        self.0 = rest;
        Some(nanos)
    }

    pub(super) fn word(&mut self) -> &'a [u8] {
        let (word, rest) = self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        self.0 = rest;
        word
    }

    pub(super) fn month(&mut self) -> Option<u32> {
        self.name(&MONTH_NAMES).map(|index| index as u32 + 1)
    }

    pub(super) fn weekday(&mut self) -> Option<usize> {
        self.name(&WEEKDAY_NAMES)
    }

    /// In full, or its first three letters.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        self.attempt(|cursor| {
            let word = cursor.word();
            let is_named = |name: &&str| {
                let name = name.as_bytes();
                word.eq_ignore_ascii_case(if word.len() == 3 { &name[..3] } else { name })
            };
            names.iter().position(is_named)
        })
    }

    /// Seconds ahead of UTC.
    #[inline]
    pub(super) fn zone(&mut self) -> Option<i32> {
        if self.one_of(b"Zz").is_some() {
            return Some(0);
        }
        self.attempt(|cursor| {
            let is_apart = cursor.one_of(b" ").is_some();
            let offset = match cursor.word() {
                [] => cursor.offset(is_apart)?,
                b"UTC" | b"GMT" => cursor.attempt(|cursor| cursor.offset(false)).unwrap_or(0),
                name => ZONES.iter().find(|(known, _)| known.as_bytes() == name)?.1 * 3600,
            };
            (!cursor.0.first().is_some_and(u8::is_ascii_alphanumeric)).then_some(offset)
        })
    }

    /// As PHP writes a zone: ` Europe/Berlin`.
    pub(super) fn place(&mut self) -> Option<Zone> {
        self.one_of(b" ")?;
        let length = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic() || b"/_-".contains(byte)).count();
        let (name, rest) = self.0.split_at(length);
        self.0 = rest;
        str::from_utf8(name).ok().filter(|name| name.contains('/'))?.parse().ok()
    }

    /// After a space, a signed number is more often the start of a message, so it must look just like an offset.
    fn offset(&mut self, is_apart: bool) -> Option<i32> {
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.number(1..=2).filter(|hours| *hours <= 14)?;
        let minutes = self.attempt(|cursor| {
            cursor.one_of(b":");
            cursor.number(2..=2).filter(|minutes| *minutes < 60)
        });
        let is_plausible = !is_apart || minutes.is_some_and(|minutes| minutes % 15 == 0);
        is_plausible.then(|| sign * (hours * 3600 + minutes.unwrap_or(0) * 60) as i32)
    }
}
