//! One record of any format, before it meets a table.

use std::ops::Range;

use chrono::Utc;
use grainlog_types::keys::extra_type;
use grainlog_types::main_columns::{LEVEL_NAME, MESSAGE_NAME};
use grainlog_types::{ColumnType, Zone};

/// The type of a time in a column that was made on the fly.
pub(crate) const TIME_TYPE: ColumnType = ColumnType::DateTime64(9, Some(Zone::UTC));

/// What many logs write where they have no value.
const PLACEHOLDER: &str = "-";

const CACHE_LINE_BYTES: usize = 64;

/// The present, in nanoseconds since 1970: the time of a row that arrives now and states none.
pub fn arrival_time() -> i64 {
    Utc::now().timestamp_nanos_opt().unwrap_or_default()
}

/// Whether a column that is made on the fly can have this type.
pub fn is_type_of_new_column(ty: &ColumnType) -> bool {
    use Value::*;

    let samples = [Tag, Text, Bool(false), Signed(0), Unsigned(0), Float(0.0), Time(0)];
    *ty == extra_type() || samples.into_iter().any(|value| value.column_type() == *ty)
}

/// The type of the column that a new key would make for a value of CSV or logfmt. `None` if it decides no type.
pub fn type_of_spelling(key: &str, written: &str) -> Option<ColumnType> {
    match key {
        LEVEL_NAME | MESSAGE_NAME => Some(Value::Text.column_type()),
        _ => (!["", PLACEHOLDER].contains(&written)).then(|| Value::of_untyped(written).column_type()),
    }
}

/// Keys and values for one table. It borrows from its parser, which reuses the memory for the next row.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) table: &'a str,
    /// What the cells' spans point into.
    pub(crate) text: &'a str,
    pub(crate) cells: &'a [Cell],
    /// Nanoseconds since 1970, if the record states its time.
    pub(crate) time: Option<i64>,
    /// The record as it arrived, in case it has to be rejected.
    pub(crate) source: &'a [u8],
    /// Whether a repeated key's earlier values count too. In line protocol the last one replaces them.
    pub(crate) keeps_repeats: bool,
    /// How many of the last cells are not the record's own keys, but were derived from its message or its other keys.
    pub(crate) derived_cells: usize,
}

impl<'a> Row<'a> {
    /// The name of its table.
    pub fn table(&self) -> &'a str {
        self.table
    }

    /// The row for a table whose message column is declared.
    #[inline]
    pub(crate) fn without_derived_cells(&self) -> Self {
        Self { cells: &self.cells[..self.cells.len() - self.derived_cells], derived_cells: 0, ..*self }
    }

    /// Loads the row into the cache. The writer reads each row backwards, which the processor cannot foresee when the
    /// rows come forwards out of a large buffer.
    #[inline]
    pub(crate) fn warm(&self) {
        let cells = self.cells.iter().fold(0, |mixed, cell| mixed ^ cell.key.start);
        std::hint::black_box(
            self.source.iter().step_by(CACHE_LINE_BYTES).fold(cells, |mixed, &byte| mixed ^ usize::from(byte)),
        );
    }

    /// In nanoseconds since 1970, if the record states its time.
    pub fn time(&self) -> Option<i64> {
        self.time
    }

    #[inline]
    pub(crate) fn text(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    /// As [`Self::text`], with no check that the span holds whole characters.
    #[inline]
    pub(crate) fn bytes(&self, span: Span) -> &'a [u8] {
        &self.text.as_bytes()[span.range()]
    }

    /// The value whose type a new column would take for this cell. `None` if the cell decides no type.
    #[inline]
    pub(crate) fn deciding_value(&self, cell: &Cell) -> Option<Value> {
        let has_key = |name: &str| self.bytes(cell.key) == name.as_bytes();
        match cell.value {
            Value::Tag => Some(Value::Tag),
            _ if has_key(LEVEL_NAME) => Some(Value::Text),
            _ if self.bytes(cell.written) == PLACEHOLDER.as_bytes() && !has_key(MESSAGE_NAME) => None,
            value => Some(value),
        }
    }

    /// The number in text that is a plain decimal, such as `-10.50`. With a plus, an exponent or a leading zero, text
    /// is more likely a name.
    pub(crate) fn quoted_number(&self, cell: &Cell) -> Option<Value> {
        let written = Some(self.bytes(cell.written)).filter(|_| matches!(cell.value, Value::Tag | Value::Text))?;
        let mut parts = written.strip_prefix(b"-").unwrap_or(written).splitn(2, |byte| *byte == b'.');
        let is_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
        let (whole, fraction) = (parts.next()?, parts.next());
        let is_plain = is_digits(whole) && (whole.len() == 1 || whole[0] != b'0') && fraction.is_none_or(is_digits);
        is_plain.then(|| Value::of_number(written, fraction.is_none()))?.filter(|value| value.is_number())
    }
}

/// A piece of a row's text. Unlike a `&str`, it can be kept in a list that outlives the row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    #[inline]
    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.end
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    pub(crate) key: Span,
    /// A string's content, or a number as written less its suffix.
    pub(crate) written: Span,
    pub(crate) value: Value,
}

/// Integers are wider than any column, so that one which is too large reaches the writer and is kept as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    /// Text that is expected to repeat.
    Tag,
    Text,
    Bool(bool),
    Signed(i128),
    Unsigned(i128),
    Float(f64),
    /// Nanoseconds since 1970.
    Time(i128),
    /// Digits with a leading zero and no quotes, such as a postcode. They are text, and make a new column text.
    Code,
}

impl Value {
    /// A number as JSON writes it. An integer takes the first type that keeps every digit.
    #[inline]
    pub(crate) fn of_number(written: &[u8], is_whole: bool) -> Option<Self> {
        if let [b'0', b'0'..=b'9', ..] = written {
            return Some(Self::Code);
        }
        if !is_whole {
            return lexical_core::parse(written).ok().map(Self::Float);
        }
        let signed = lexical_core::parse::<i64>(written).map(|number| Self::Signed(number.into()));
        let any = signed.or_else(|_| lexical_core::parse::<u64>(written).map(|number| Self::Unsigned(number.into())));
        Some(any.unwrap_or(Self::Text))
    }

    /// A value of CSV or logfmt, whose type only its spelling tells.
    pub(crate) fn of_untyped(written: &str) -> Self {
        let digits = written.strip_prefix('-').unwrap_or(written).as_bytes();
        let is_whole = digits.iter().all(u8::is_ascii_digit);
        match digits {
            // `12e345` is more often the start of a hash than a number.
            [b'0'..=b'9', ..] if is_whole || digits.iter().any(|byte| b".+-".contains(byte)) => {
                Self::of_number(written.as_bytes(), is_whole).unwrap_or(Self::Text)
            }
            _ if written.eq_ignore_ascii_case("true") => Self::Bool(true),
            _ if written.eq_ignore_ascii_case("false") => Self::Bool(false),
            _ => Self::Text,
        }
    }

    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_) | Self::Float(_))
    }

    /// The type of the column that a new key with this value adds.
    pub(crate) fn column_type(self) -> ColumnType {
        let base = match self {
            Self::Tag => ColumnType::LowCardinality(Box::new(ColumnType::String)),
            Self::Text | Self::Code => ColumnType::String,
            Self::Bool(_) => ColumnType::Bool,
            Self::Signed(_) => ColumnType::Int64,
            Self::Unsigned(_) => ColumnType::UInt64,
            Self::Float(_) => ColumnType::Float64,
            Self::Time(_) => TIME_TYPE,
        };
        base.nullable()
    }
}
