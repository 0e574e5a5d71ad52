//! ClickHouse's column types.

mod enums;
mod json;
mod tuple;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use enums::EnumType;
pub use json::JsonType;
pub use tuple::TupleMembers;

/// A time zone. It changes how an instant is written and cut into days, never the stored number.
pub type Zone = chrono_tz::Tz;

/// The type of a column or an expression. `Display` and `FromStr` use ClickHouse's spelling, and so does storage.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[expect(missing_docs, reason = "the numbers and String are named as in ClickHouse")]
pub enum ColumnType {
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    /// So many digits, of which so many follow the point. See [`decimal`](crate::decimal).
    Decimal(u8, u8),
    Bool,
    String,
    /// So many bytes, of which zeros fill what a shorter text leaves.
    FixedString(usize),
    /// Enum8 or Enum16.
    Enum(Arc<EnumType>),
    /// Held as the address's 32 bits.
    Ipv4,
    /// Held as the address's 16 bytes, the first one first.
    Ipv6,
    /// Days since 1970-01-01.
    Date,
    /// As `Date`, for the years 0 to 9999.
    Date32,
    /// Seconds since 1970-01-01 00:00:00 UTC.
    DateTime(Option<Zone>),
    /// Ticks of 10^-precision seconds since 1970-01-01 00:00:00 UTC. The precision is at most 9.
    DateTime64(u8, Option<Zone>),
    /// Held as [`uuid_to_column`](crate::uuid_to_column) gives it.
    Uuid,
    /// What a bare `NULL` or `[]` holds. No table has such a column.
    Nothing,
    /// A scalar type with NULL among its values.
    Nullable(Box<ColumnType>),
    /// Changes the type's name and its form on the wire. In memory it is the inner type.
    LowCardinality(Box<ColumnType>),
    /// Any number of items.
    Array(Box<ColumnType>),
    /// Any number of keys, each with a value. A key may repeat, and is never NULL.
    Map(Box<ColumnType>, Box<ColumnType>),
    /// One value of each type.
    Tuple(TupleMembers),
    /// An object, held as a Map of its paths.
    Json(Arc<JsonType>),
    /// NULL or any value that JSON has, held as [`dynamic`](crate::dynamic) says.
    Dynamic,
}

impl ColumnType {
    /// The type within any `LowCardinality` and `Nullable`.
    #[inline]
    pub fn base(&self) -> &Self {
        match self {
            Self::Nullable(inner) | Self::LowCardinality(inner) => inner.base(),
            base => base,
        }
    }

    /// Whether a value may be NULL.
    pub fn is_nullable(&self) -> bool {
        match self {
            Self::Nullable(_) | Self::Dynamic => true,
            Self::LowCardinality(inner) => inner.is_nullable(),
            _ => false,
        }
    }

    /// This type with room for NULL. Arrays, maps, tuples and JSON have none, and stay as they are.
    pub fn nullable(self) -> Self {
        match self {
            Self::LowCardinality(inner) => Self::LowCardinality(Box::new(inner.nullable())),
            Self::Nullable(_) | Self::Array(_) | Self::Map(..) | Self::Tuple(_) => self,
            Self::Json(_) | Self::Dynamic => self,
            base => Self::Nullable(Box::new(base)),
        }
    }

    /// Whether it is an Array or a Map of nothing but Strings that are never NULL. Indexes can see into these.
    pub fn holds_only_strings(&self) -> bool {
        let is_string = |ty: &Self| *ty.base() == Self::String && !ty.is_nullable();
        match self {
            Self::Array(item) => is_string(item),
            Self::Map(key, value) => is_string(key) && is_string(value),
            _ => false,
        }
    }

    /// Whether it is a Map from String to String, as labels and attributes are.
    pub fn is_map_of_strings(&self) -> bool {
        matches!(self, Self::Map(..)) && self.holds_only_strings()
    }

    /// Whether the engine stores each of its keys as a column: it is a Map of Strings, or JSON.
    pub fn has_entry_columns(&self) -> bool {
        self.is_map_of_strings() || matches!(self, Self::Json(_))
    }

    /// The integers that an Enum or an IPv4 counts as among numbers.
    pub fn underlying_integer(&self) -> Option<&'static Self> {
        match self.base() {
            Self::Enum(members) if members.is_wide() => Some(&Self::Int16),
            Self::Enum(_) => Some(&Self::Int8),
            Self::Ipv4 => Some(&Self::UInt32),
            _ => None,
        }
    }

    /// The digits of a second that a DateTime64 has. Any other type has none.
    pub fn precision(&self) -> u8 {
        if let Self::DateTime64(precision, _) = self.base() { *precision } else { 0 }
    }

    /// The zone in which values are read and written: the type's own, or else the server's.
    pub fn zone(&self) -> Zone {
        match self.base() {
            Self::DateTime(Some(zone)) | Self::DateTime64(_, Some(zone)) => *zone,
            _ => Zone::UTC,
        }
    }
}
