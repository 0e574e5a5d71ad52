//! Converts a value to its column's type, where nothing is lost. The rules are in [`grainlog_types::lossless`].

use std::sync::Arc;

use grainlog_types::calendar::{NANOS_PER_SECOND, SECONDS_PER_DAY, ticks_per_second};
use grainlog_types::lossless::{self, Spelling};
use grainlog_types::text::{parse_ipv4, parse_ipv6};
use grainlog_types::{ColumnType, EnumType, TypeFamily, Zone, uuid_to_column};
use uuid::Uuid;

use crate::row::{Cell, Span, Value};
use crate::{Row, level};

/// The values that a column can hold.
#[derive(Clone)]
pub(super) enum Domain {
    Text,
    /// Text, in which a level's number becomes its name.
    Level,
    Integer(Bounds),
    Float32,
    Float64,
    Bool,
    Time {
        nanos_per_tick: i64,
        ticks: Bounds,
        zone: Zone,
    },
    Decimal(u8, u8),
    Uuid,
    /// Text of at most so many bytes.
    Padded(usize),
    Enum(Arc<EnumType>),
    Ipv4,
    Ipv6,
    /// No value of a row: an array, a map, a tuple, or a column that keys may not write.
    Empty,
}

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    min: i64,
    max: u64,
}

/// A value in the form that its column keeps.
///
/// Every variant holds only whole 64-bit words. If one held a single byte, the enum would be copied in pieces of
/// different sizes, which stalls the processor on each value.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(super) enum Stored {
    /// Any value of up to 64 bits, in the low bits.
    Word(u64),
    /// The 16 bytes of a UUID or an IPv6 address, or of a Decimal's units, little-endian.
    Wide([u64; 2]),
    /// Text from the row.
    Span(Span),
    /// Text that stands for a boolean or a level.
    Name(&'static str),
    /// A number's decimal text.
    Digits(i64),
    /// The map of the keys that have no column.
    Extra,
}

impl Stored {
    fn wide(bytes: [u8; 16]) -> Self {
        let both = u128::from_le_bytes(bytes);
        Self::Wide([both as u64, (both >> 64) as u64])
    }

    #[inline]
    fn float(number: f64) -> Self {
        Self::Word(number.to_bits())
    }

    #[inline]
    fn narrow_float(number: f32) -> Self {
        Self::Word(number.to_bits().into())
    }

    #[inline]
    pub(super) fn text_of(cell: &Cell) -> Self {
        match cell.value {
            Value::Bool(truth) => Self::Name(if truth { "true" } else { "false" }),
            _ => Self::Span(cell.written),
        }
    }
}

impl Bounds {
    const ANY_INTEGER: Self = Self { min: i64::MIN, max: u64::MAX };

    #[inline]
    fn contain(self, number: i128) -> bool {
        (self.min.into()..=self.max.into()).contains(&number)
    }

    #[inline]
    fn fit(self, number: i128) -> Option<Stored> {
        self.contain(number).then_some(Stored::Word(number as u64))
    }
}

impl Domain {
    pub(super) fn of(ty: &ColumnType) -> Self {
        let (min, max) = ty.physical().integer_range().unwrap_or_default();
        let bounds = Bounds { min: min as i64, max: max as u64 };
        let time = |nanos_per_tick| Self::Time { nanos_per_tick, ticks: bounds, zone: ty.zone() };
        match ty.family() {
            TypeFamily::String => Self::Text,
            TypeFamily::Integer => Self::Integer(bounds),
            TypeFamily::Float if *ty.base() == ColumnType::Float32 => Self::Float32,
            TypeFamily::Float => Self::Float64,
            TypeFamily::Decimal => match *ty.base() {
                ColumnType::Decimal(precision, scale) => Self::Decimal(precision, scale),
                _ => Self::Empty,
            },
            TypeFamily::Bool => Self::Bool,
            TypeFamily::Date => time(SECONDS_PER_DAY * NANOS_PER_SECOND),
            TypeFamily::DateTime => time(NANOS_PER_SECOND / ticks_per_second(ty.precision())),
            TypeFamily::Uuid => Self::Uuid,
            TypeFamily::FixedString | TypeFamily::Enum | TypeFamily::Address => match ty.base() {
                ColumnType::FixedString(length) => Self::Padded(*length),
                ColumnType::Enum(members) => Self::Enum(members.clone()),
                ColumnType::Ipv4 => Self::Ipv4,
                _ => Self::Ipv6,
            },
            TypeFamily::Nothing | TypeFamily::Dynamic | TypeFamily::Nested => Self::Empty,
        }
    }

    /// `None` if the value does not fit.
    #[inline]
    pub(super) fn convert(&self, cell: &Cell, row: &Row<'_>) -> Option<Stored> {
        match (self, cell.value) {
            (Self::Text, _) => Some(Stored::text_of(cell)),
            (Self::Level, _) => {
                Some(level::of_number(row.text(cell.written)).map_or_else(|| Stored::text_of(cell), Stored::Name))
            }
            (Self::Padded(length), Value::Bool(truth)) => {
                Some(Stored::text_of(cell)).filter(|_| truth.to_string().len() <= *length)
            }
            (Self::Padded(length), _) => (cell.written.range().len() <= *length).then_some(Stored::Span(cell.written)),
            (_, Value::Signed(number) | Value::Unsigned(number)) => self.convert_integer(number),
            (Self::Float64, Value::Float(number)) if number.is_finite() => Some(Stored::float(number)),
            (_, Value::Float(number)) => self.convert_float(number, row.text(cell.written)),
            (_, Value::Tag | Value::Text) => self.convert_text(row.text(cell.written)),
            (_, Value::Time(nanos)) => self.convert_time(nanos.try_into().ok()?),
            (Self::Bool, Value::Bool(truth)) => Some(Stored::Word(truth.into())),
            (_, Value::Bool(_) | Value::Code) => None,
        }
    }

    /// For a number column that ingest made: a quoted decimal that would read back in another spelling.
    pub(super) fn convert_quoted(&self, cell: &Cell, row: &Row<'_>) -> Option<Stored> {
        self.convert(&Cell { value: row.quoted_number(cell)?, ..*cell }, row)
    }

    /// A row's own time, which may lose the digits that the column lacks. Another type takes it as nanoseconds.
    #[inline]
    pub(super) fn cut_time(&self, nanos: i64) -> Option<Stored> {
        match *self {
            Self::Time { nanos_per_tick, ticks, .. } => ticks.fit(nanos.div_euclid(nanos_per_tick).into()),
            Self::Text => Some(Stored::Digits(nanos)),
            _ => self.convert_integer(nanos.into()),
        }
    }

    fn convert_time(&self, nanos: i64) -> Option<Stored> {
        let is_whole = matches!(*self, Self::Time { nanos_per_tick, .. } if nanos % nanos_per_tick == 0);
        self.cut_time(nanos).filter(|_| is_whole)
    }

    #[inline]
    pub(super) fn convert_integer(&self, number: i128) -> Option<Stored> {
        match *self {
            Self::Integer(bounds) => bounds.fit(number),
            _ if !Bounds::ANY_INTEGER.contain(number) => None,
            Self::Decimal(..) => self.convert_text(itoa::Buffer::new().format(number)),
            Self::Float32 => lossless::narrow_float_from_integer(number).map(Stored::narrow_float),
            Self::Float64 => lossless::float_from_integer(number).map(Stored::float),
            Self::Enum(ref members) => members.name_of(number).map(|_| Stored::Word(number as u64)),
            Self::Padded(_) | Self::Ipv4 | Self::Ipv6 => None,
            Self::Text | Self::Level | Self::Bool | Self::Time { .. } | Self::Uuid | Self::Empty => None,
        }
    }

    fn convert_float(&self, number: f64, written: &str) -> Option<Stored> {
        match *self {
            Self::Float64 => lossless::float_as_written(number, written).map(Stored::float),
            Self::Float32 => {
                lossless::narrow_float(lossless::float_as_written(number, written)?).map(Stored::narrow_float)
            }
            Self::Integer(bounds) => bounds.fit(lossless::integer_from_decimal(written)?),
            Self::Decimal(..) => self.convert_text(written),
            Self::Padded(_) | Self::Enum(_) | Self::Ipv4 | Self::Ipv6 => None,
            Self::Text | Self::Level | Self::Bool | Self::Time { .. } | Self::Uuid | Self::Empty => None,
        }
    }

    fn convert_text(&self, text: &str) -> Option<Stored> {
        match *self {
            Self::Integer(bounds) => bounds.fit(lossless::integer_from_text(text)?),
            Self::Float32 | Self::Float64 => {
                self.convert_float(lossless::float_from_text(text, Spelling::Shortest)?, text)
            }
            Self::Decimal(precision, scale) => {
                lossless::decimal_from_text(text, &ColumnType::Decimal(precision, scale))
                    .map(|units| Stored::wide(units.to_le_bytes()))
            }
            Self::Bool => lossless::bool_from_text(text).map(|truth| Stored::Word(truth.into())),
            Self::Time { zone, .. } => self.convert_time(lossless::nanos_from_text(text, zone)?),
            Self::Uuid => Uuid::try_parse(text).ok().map(|uuid| Stored::wide(uuid_to_column(uuid))),
            Self::Enum(ref members) => members.number_of(text.as_bytes()).map(|number| Stored::Word(number as u64)),
            Self::Ipv4 => parse_ipv4(text).map(|address| Stored::Word(address.to_bits().into())),
            Self::Ipv6 => parse_ipv6(text).map(|address| Stored::wide(address.octets())),
            Self::Text | Self::Level | Self::Padded(_) | Self::Empty => None,
        }
    }
}
