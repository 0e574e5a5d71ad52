//! The pieces of which dates and times are made.

use std::ops::RangeInclusive;

use super::Dialect;
use super::stamp::ClockReading;
use crate::calendar::{MONTH_NAMES, SECONDS_PER_DAY, WEEKDAY_NAMES};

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

    /// Takes one space or more.
    pub(super) fn spaces(&mut self) -> Option<()> {
        self.one_of(b" ")?;
        while self.one_of(b" ").is_some() {}
        Some(())
    }

    /// The digits after a decimal point, as nanoseconds. Any past the ninth are dropped.
    #[inline]
    pub(super) fn nanos(&mut self) -> Option<u32> {
        let digits = self.digits_ahead();
        let rest = &self.0[digits..];
        let nanos = self.number(1..=9)? * 10u32.pow(9 - digits.min(9) as u32);
        self.0 = rest;
        Some(nanos)
    }

    /// The letters that come next, which may be none.
    #[inline]
    pub(super) fn word(&mut self) -> &'a [u8] {
        let (word, rest) = self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        self.0 = rest;
        word
    }

    /// One or two digits after a separator, or exactly two without one.
    #[inline]
    pub(super) fn field(&mut self, separators: &[u8]) -> Option<u32> {
        if self.one_of(separators).is_some() { self.number(1..=2) } else { self.number(2..=2) }
    }

    /// Whether minutes or seconds come next, with or without their colon.
    #[inline]
    pub(super) fn is_at_field(&self) -> bool {
        matches!(self.0, [b':' | b'0'..=b'9', ..])
    }

    /// `10:00:00.25`, `100000` or `10:00`. At best effort also `10` alone, and `24:00` for the end of a day.
    pub(super) fn sql_clock(&mut self, dialect: Dialect) -> Option<ClockReading> {
        let (hour, mut minute, mut second, mut nanos) = (self.number(1..=2)?, 0, 0, 0);
        if dialect == Dialect::Iso || self.is_at_field() {
            minute = self.field(b":")?;
        }
        if self.is_at_field() {
            second = self.field(b":")?;
            nanos = self.attempt(|cursor| cursor.one_of(b".,").and_then(|_| cursor.nanos())).unwrap_or(0);
        }
        let second_of_day = match (hour, minute, second) {
            (24, 0, 0) if dialect == Dialect::BestEffort => SECONDS_PER_DAY as u32,
            _ => second_of_day(hour, minute, second)?,
        };
        Some(ClockReading { second_of_day, nanos, offset: None })
    }

    /// A month by its name, from 1.
    pub(super) fn month(&mut self, dialect: Dialect) -> Option<u32> {
        self.name(&MONTH_NAMES, dialect).map(|index| index as u32 + 1)
    }

    pub(super) fn weekday(&mut self, dialect: Dialect) -> Option<usize> {
        self.name(&WEEKDAY_NAMES, dialect)
    }

    /// In full, or its first three letters. At best effort, also anything between the two, such as `Sept`.
    fn name(&mut self, names: &[&str], dialect: Dialect) -> Option<usize> {
        self.attempt(|cursor| {
            let word = cursor.word();
            let initial = word.first()?.to_ascii_uppercase();
            let may_be_cut = word.len() == 3 || (word.len() > 3 && dialect == Dialect::BestEffort);
            let is_named = |name: &&str| {
                let name = name.as_bytes();
                name[0].to_ascii_uppercase() == initial
                    && word.eq_ignore_ascii_case(name.get(..word.len()).filter(|_| may_be_cut).unwrap_or(name))
            };
            names.iter().position(is_named)
        })
    }
}

/// `None` if no clock shows this. A second of 60 is a leap second.
#[inline]
pub(super) fn second_of_day(hour: u32, minute: u32, second: u32) -> Option<u32> {
    (hour < 24 && minute < 60 && second <= 60).then_some(hour * 3600 + minute * 60 + second)
}
