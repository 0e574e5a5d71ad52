//! How each column type is held in memory, and what its values mean.
//!
//! A new [`ColumnType`] gets its [`PhysicalType`] and its [`TypeFamily`] here. Code that only moves values, such as the
//! engine and the wire, matches on the first. Code that interprets them matches on the second, or on the type itself.
//! Neither has a catch-all arm, so the compiler names each place that has something to decide.

use crate::ColumnType;

/// The form of a column's values in memory, whatever they mean. A Date is a `UInt16` here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the numbers are named as in ClickHouse")]
pub enum PhysicalType<'a> {
    Int8,
    Int16,
    Int32,
    Int64,
    /// The units of a Decimal of more than 18 digits.
    Int128,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    /// A bit in memory, and a byte on the wire.
    Bool,
    /// A [`StringColumn`](crate::StringColumn).
    String,
    /// This many bytes, which sort as the values do.
    FixedBytes(usize),
    /// No value at all.
    Nothing,
    /// A list of items of this type.
    Array(&'a ColumnType),
    /// A list of keys and values of these types.
    Map(&'a ColumnType, &'a ColumnType),
    /// One value of each of these types.
    Tuple(&'a [ColumnType]),
}

/// Types whose values mean the same sort of thing, and so are parsed, compared and written alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeFamily {
    /// Signed or unsigned, of any width.
    Integer,
    /// Float32 and Float64.
    Float,
    /// Decimal, of any precision.
    Decimal,
    /// Bool.
    Bool,
    /// String.
    String,
    /// FixedString, of any length.
    FixedString,
    /// Enum8 and Enum16.
    Enum,
    /// IPv4 and IPv6.
    Address,
    /// Date and Date32.
    Date,
    /// DateTime and DateTime64.
    DateTime,
    /// UUID.
    Uuid,
    /// The type of a bare `NULL`.
    Nothing,
    /// Dynamic.
    Dynamic,
    /// Array, Map, Tuple and JSON.
    Nested,
}

/// How the values of one path of JSON are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathForm {
    /// A path declared as a String: its bytes.
    Text,
    /// One whose type is held as integers, such as a time or an Enum: those integers, as Dynamic.
    Integers,
    /// Any other: its values as Dynamic.
    Dynamic,
}

impl PathForm {
    /// The form of a path of this type.
    pub fn of(ty: &ColumnType) -> Self {
        match ty.physical() {
            PhysicalType::String if *ty != ColumnType::Dynamic => Self::Text,
            PhysicalType::Bool | PhysicalType::Int128 => Self::Dynamic,
            physical if physical.integer_range().is_some() => Self::Integers,
            _ => Self::Dynamic,
        }
    }
}

impl ColumnType {
    /// How the values are held. `Nullable` and `LowCardinality` make no difference to it.
    #[inline]
    pub fn physical(&self) -> PhysicalType<'_> {
        match self {
            Self::Int8 => PhysicalType::Int8,
            Self::Int16 => PhysicalType::Int16,
            Self::Int32 | Self::Date32 | Self::Decimal(..=9, _) => PhysicalType::Int32,
            Self::Int64 | Self::DateTime64(..) | Self::Decimal(10..=18, _) => PhysicalType::Int64,
            Self::Decimal(19.., _) => PhysicalType::Int128,
            Self::UInt8 => PhysicalType::UInt8,
            Self::UInt16 | Self::Date => PhysicalType::UInt16,
            Self::UInt32 | Self::DateTime(_) | Self::Ipv4 => PhysicalType::UInt32,
            Self::UInt64 => PhysicalType::UInt64,
            Self::Float32 => PhysicalType::Float32,
            Self::Float64 => PhysicalType::Float64,
            Self::Bool => PhysicalType::Bool,
            Self::String | Self::Dynamic => PhysicalType::String,
            Self::Json(_) => PhysicalType::Map(&Self::String, &Self::String),
            Self::FixedString(length) => PhysicalType::FixedBytes(*length),
            Self::Enum(members) if members.is_wide() => PhysicalType::Int16,
            Self::Enum(_) => PhysicalType::Int8,
            Self::Uuid | Self::Ipv6 => PhysicalType::FixedBytes(16),
            Self::Nothing => PhysicalType::Nothing,
            Self::Nullable(inner) | Self::LowCardinality(inner) => inner.physical(),
            Self::Array(item) => PhysicalType::Array(item),
            Self::Map(key, value) => PhysicalType::Map(key, value),
            Self::Tuple(members) => PhysicalType::Tuple(members),
        }
    }

    /// What the values mean. `Nullable` and `LowCardinality` make no difference to it.
    pub fn family(&self) -> TypeFamily {
        match self {
            Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64 => TypeFamily::Integer,
            Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64 => TypeFamily::Integer,
            Self::Float32 | Self::Float64 => TypeFamily::Float,
            Self::Decimal(..) => TypeFamily::Decimal,
            Self::Bool => TypeFamily::Bool,
            Self::String => TypeFamily::String,
            Self::FixedString(_) => TypeFamily::FixedString,
            Self::Enum(_) => TypeFamily::Enum,
            Self::Ipv4 | Self::Ipv6 => TypeFamily::Address,
            Self::Date | Self::Date32 => TypeFamily::Date,
            Self::DateTime(_) | Self::DateTime64(..) => TypeFamily::DateTime,
            Self::Uuid => TypeFamily::Uuid,
            Self::Nothing => TypeFamily::Nothing,
            Self::Nullable(inner) | Self::LowCardinality(inner) => inner.family(),
            Self::Array(_) | Self::Map(..) | Self::Tuple(_) | Self::Json(_) => TypeFamily::Nested,
            Self::Dynamic => TypeFamily::Dynamic,
        }
    }

    /// Whether this is one of Int8 to Int64.
    pub fn is_signed_integer(&self) -> bool {
        self.is_integer() && self.physical().integer_range().is_some_and(|(least, _)| least < 0)
    }

    /// Whether this is one of UInt8 to UInt64.
    pub fn is_unsigned_integer(&self) -> bool {
        self.is_integer() && !self.is_signed_integer()
    }

    /// Whether this is an integer of any width and sign. A Bool, a date and a time are not.
    pub fn is_integer(&self) -> bool {
        self.family() == TypeFamily::Integer
    }

    /// Whether this is a Float32 or a Float64.
    pub fn is_float(&self) -> bool {
        self.family() == TypeFamily::Float
    }

    /// Whether this is a Decimal.
    pub fn is_decimal(&self) -> bool {
        self.family() == TypeFamily::Decimal
    }

    /// Whether this is an integer, a float or a Decimal.
    pub fn is_number(&self) -> bool {
        matches!(self.family(), TypeFamily::Integer | TypeFamily::Float | TypeFamily::Decimal)
    }

    /// Whether this is a Date or a Date32.
    pub fn is_date(&self) -> bool {
        self.family() == TypeFamily::Date
    }

    /// Whether this is a date or a time.
    pub fn is_temporal(&self) -> bool {
        matches!(self.family(), TypeFamily::Date | TypeFamily::DateTime)
    }

    /// Whether this is an Array, a Map, a Tuple or JSON.
    pub fn is_nested(&self) -> bool {
        self.family() == TypeFamily::Nested
    }
}

impl<'a> PhysicalType<'a> {
    /// No type's [`Self::width`] is greater.
    pub const MAX_WIDTH: usize = 1024;

    /// The bytes that each value takes on the wire. `None` if values differ in size.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Int8 | Self::UInt8 | Self::Bool | Self::Nothing => Some(1),
            Self::Int16 | Self::UInt16 => Some(2),
            Self::Int32 | Self::UInt32 | Self::Float32 => Some(4),
            Self::Int64 | Self::UInt64 | Self::Float64 => Some(8),
            Self::Int128 => Some(16),
            Self::FixedBytes(width) => Some(width),
            Self::String | Self::Array(_) | Self::Map(..) | Self::Tuple(_) => None,
        }
    }

    /// The least and the greatest value, if the values are whole numbers. A Bool is 0 or 1.
    pub fn integer_range(self) -> Option<(i128, i128)> {
        let signed = |bits: u32| Some((-1 << (bits - 1), (1 << (bits - 1)) - 1));
        let unsigned = |bits: u32| Some((0, (1 << bits) - 1));
        match self {
            Self::Int8 => signed(8),
            Self::Int16 => signed(16),
            Self::Int32 => signed(32),
            Self::Int64 => signed(64),
            Self::Int128 => Some((i128::MIN, i128::MAX)),
            Self::Bool => unsigned(1),
            Self::UInt8 => unsigned(8),
            Self::UInt16 => unsigned(16),
            Self::UInt32 => unsigned(32),
            Self::UInt64 => unsigned(64),
            Self::Float32 | Self::Float64 | Self::String | Self::FixedBytes(_) | Self::Nothing => None,
            Self::Array(_) | Self::Map(..) | Self::Tuple(_) => None,
        }
    }

    /// The integer or float type that is held in this way.
    pub fn number_type(self) -> Option<ColumnType> {
        use ColumnType::*;
        [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64]
            .into_iter()
            .find(|ty| ty.physical() == self)
    }

    /// The types directly within an array, a map or a tuple. A scalar has none.
    pub fn members(self) -> Vec<&'a ColumnType> {
        match self {
            Self::Array(item) => vec![item],
            Self::Map(key, value) => vec![key, value],
            Self::Tuple(members) => members.iter().collect(),
            crate::any_scalar!() => Vec::new(),
        }
    }
}

/// The pattern for every [`PhysicalType`] that has no other type within it.
///
/// Code that walks through nested types ends its match with this. With `_`, it would take a new sort of nesting for a
/// scalar.
#[macro_export]
macro_rules! any_scalar {
    () => {
        $crate::any_number!()
            | $crate::PhysicalType::Bool
            | $crate::PhysicalType::String
            | $crate::PhysicalType::FixedBytes(_)
            | $crate::PhysicalType::Nothing
    };
}

/// The pattern for every [`PhysicalType`] that is a plain array of numbers, each of [`PhysicalType::width`] bytes.
#[macro_export]
macro_rules! any_number {
    () => {
        $crate::PhysicalType::Int8
            | $crate::PhysicalType::Int16
            | $crate::PhysicalType::Int32
            | $crate::PhysicalType::Int64
            | $crate::PhysicalType::Int128
            | $crate::PhysicalType::UInt8
            | $crate::PhysicalType::UInt16
            | $crate::PhysicalType::UInt32
            | $crate::PhysicalType::UInt64
            | $crate::PhysicalType::Float32
            | $crate::PhysicalType::Float64
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_and_ranges_agree_with_arrow() {
        let names = "Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64 Date Date32 DateTime Nullable(DateTime64(3))";
        for ty in names.split(' ').map(|name| name.parse::<ColumnType>().unwrap()) {
            let (stored, (least, most)) = (ty.arrow_type(), ty.physical().integer_range().unwrap());
            assert_eq!(ty.physical().width(), stored.primitive_width(), "{ty}");
            assert_eq!(most - least + 1, 1 << (8 * stored.primitive_width().unwrap()), "{ty}");
            assert_eq!(least, if stored.is_signed_integer() { -most - 1 } else { 0 }, "{ty}");
        }
    }
}
