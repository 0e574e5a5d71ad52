//! ClickHouse's column types, and the one Arrow type that holds each.

use std::sync::Arc;

use arrow::array::{Array, StructArray};
use arrow::array::{ArrayData, ArrayRef, make_array, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use serde::{Deserialize, Serialize};

/// A time zone. It changes how an instant is written and cut into days, never the stored number.
pub type Zone = chrono_tz::Tz;

/// The type of a column or an expression. `Display` and `FromStr` use ClickHouse's spelling, and so does storage.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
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
    Bool,
    String,
    /// Days since 1970-01-01.
    Date,
    /// As `Date`, for the years 0 to 9999.
    Date32,
    /// Seconds since 1970-01-01 00:00:00 UTC.
    DateTime(Option<Zone>),
    /// Ticks of 10^-precision seconds since 1970-01-01 00:00:00 UTC. The precision is at most 9.
    DateTime64(u8, Option<Zone>),
    Uuid,
    /// What a bare `NULL` or `[]` holds. No table has such a column.
    Nothing,
    Nullable(Box<ColumnType>),
    /// Changes the type's name and its form on the wire. In memory it is the inner type.
    LowCardinality(Box<ColumnType>),
    Array(Box<ColumnType>),
    Map(Box<ColumnType>, Box<ColumnType>),
    Tuple(Vec<ColumnType>),
}

impl ColumnType {
    /// The type within any `LowCardinality` and `Nullable`.
    pub fn base(&self) -> &Self {
        match self {
            Self::Nullable(inner) | Self::LowCardinality(inner) => inner.base(),
            base => base,
        }
    }

    pub fn is_nullable(&self) -> bool {
        match self {
            Self::Nullable(_) => true,
            Self::LowCardinality(inner) => inner.is_nullable(),
            _ => false,
        }
    }

    /// This type with room for NULL. Arrays, maps and tuples have none, and stay as they are.
    pub fn nullable(self) -> Self {
        match self {
            Self::LowCardinality(inner) => Self::LowCardinality(Box::new(inner.nullable())),
            Self::Nullable(_) | Self::Array(_) | Self::Map(..) | Self::Tuple(_) => self,
            base => Self::Nullable(Box::new(base)),
        }
    }

    pub fn is_signed_integer(&self) -> bool {
        matches!(self.base(), Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
    }

    pub fn is_unsigned_integer(&self) -> bool {
        matches!(self.base(), Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64)
    }

    pub fn is_integer(&self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }

    pub fn is_float(&self) -> bool {
        matches!(self.base(), Self::Float32 | Self::Float64)
    }

    /// Whether this is a Date or a Date32.
    pub fn is_date(&self) -> bool {
        matches!(self.base(), Self::Date | Self::Date32)
    }

    /// Whether this is a date or a time.
    pub fn is_temporal(&self) -> bool {
        matches!(self.base(), Self::Date | Self::Date32 | Self::DateTime(_) | Self::DateTime64(..))
    }

    /// Whether this is an Array, a Map or a Tuple.
    pub fn is_nested(&self) -> bool {
        matches!(self.base(), Self::Array(_) | Self::Map(..) | Self::Tuple(_))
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

    /// The zone in which values are read and written: the type's own, or else the server's.
    pub fn zone(&self) -> Zone {
        match self.base() {
            Self::DateTime(Some(zone)) | Self::DateTime64(_, Some(zone)) => *zone,
            _ => Zone::UTC,
        }
    }

    /// How a column of this type is held in memory. Dates and times are plain integers, as on the wire.
    pub fn arrow_type(&self) -> DataType {
        match self {
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 | Self::Date32 => DataType::Int32,
            Self::Int64 | Self::DateTime64(..) => DataType::Int64,
            Self::UInt8 => DataType::UInt8,
            Self::UInt16 | Self::Date => DataType::UInt16,
            Self::UInt32 | Self::DateTime(_) => DataType::UInt32,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Bool => DataType::Boolean,
            Self::String => DataType::LargeUtf8,
            Self::Uuid => DataType::FixedSizeBinary(16),
            Self::Nothing => DataType::Null,
            Self::Nullable(inner) | Self::LowCardinality(inner) => inner.arrow_type(),
            Self::Array(item) => DataType::List(Self::arrow_item(item)),
            Self::Map(key, value) => DataType::Map(Self::arrow_entries(key, value), false),
            Self::Tuple(members) => DataType::Struct(Self::arrow_members(members)),
        }
    }

    /// The field with which to build the `ListArray` of an `Array(item)`.
    pub fn arrow_item(item: &Self) -> FieldRef {
        Arc::new(Field::new_list_field(item.arrow_type(), true))
    }

    /// The field with which to build the `MapArray` of a `Map(key, value)`.
    pub fn arrow_entries(key: &Self, value: &Self) -> FieldRef {
        Arc::new(Field::new("entries", DataType::Struct(Self::arrow_entry_members(key, value)), false))
    }

    /// The fields of the `StructArray` within a `MapArray`.
    pub fn arrow_entry_members(key: &Self, value: &Self) -> Fields {
        Fields::from(vec![Field::new("keys", key.arrow_type(), false), Field::new("values", value.arrow_type(), true)])
    }

    /// The fields with which to build the `StructArray` of a `Tuple`.
    pub fn arrow_members(members: &[Self]) -> Fields {
        members.iter().zip(1..).map(|(member, n)| Field::new(format!("{n}"), member.arrow_type(), true)).collect()
    }

    /// A column of this type's default: NULL where the type allows it, and otherwise zero or empty.
    pub fn defaults(&self, rows: usize) -> ArrayRef {
        if let Self::Tuple(members) = self
            && !members.is_empty()
        {
            let columns = members.iter().map(|member| member.defaults(rows)).collect();
            return Arc::new(StructArray::new(Self::arrow_members(members), columns, None));
        }
        let nulls = new_null_array(&self.arrow_type(), rows);
        if self.is_nullable() {
            return nulls;
        }
        // Arrow zeroes the values under its NULLs, so dropping the mask leaves the defaults.
        let unmasked: Result<ArrayData, _> = nulls.to_data().into_builder().nulls(None).build();
        unmasked.map_or(nulls, make_array)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::datatypes::UInt16Type;

    use super::*;

    #[test]
    fn defaults_are_zero_empty_or_null() {
        let defaults = |name: &str| name.parse::<ColumnType>().unwrap().defaults(2);
        assert_eq!(defaults("Date").as_primitive::<UInt16Type>().iter().collect::<Vec<_>>(), [Some(0); 2]);
        assert_eq!(defaults("String").as_string::<i64>().iter().collect::<Vec<_>>(), [Some(""); 2]);
        assert_eq!(defaults("LowCardinality(Nullable(String))").null_count(), 2);
        let maps = defaults("Map(String, Array(UInt8))");
        assert_eq!((maps.null_count(), maps.as_map().value_offsets()), (0, &[0, 0, 0][..]));
        assert_eq!(defaults("Tuple(UInt8, String)").as_struct().column(1).null_count(), 0);
    }
}
