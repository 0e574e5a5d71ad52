//! The one Arrow type that holds each column type.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, Int8Array, Int16Array, StructArray, make_array, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use crate::{ColumnType, PhysicalType, decimal};

impl ColumnType {
    /// How a column of this type is held in memory. Dates and times are plain integers, as on the wire.
    pub fn arrow_type(&self) -> DataType {
        match self.physical() {
            PhysicalType::Int8 => DataType::Int8,
            PhysicalType::Int16 => DataType::Int16,
            PhysicalType::Int32 => DataType::Int32,
            PhysicalType::Int64 => DataType::Int64,
            PhysicalType::Int128 => decimal::INT128,
            PhysicalType::UInt8 => DataType::UInt8,
            PhysicalType::UInt16 => DataType::UInt16,
            PhysicalType::UInt32 => DataType::UInt32,
            PhysicalType::UInt64 => DataType::UInt64,
            PhysicalType::Float32 => DataType::Float32,
            PhysicalType::Float64 => DataType::Float64,
            PhysicalType::Bool => DataType::Boolean,
            PhysicalType::String => DataType::LargeBinary,
            PhysicalType::FixedBytes(width) => DataType::FixedSizeBinary(width as i32),
            PhysicalType::Nothing => DataType::Null,
            PhysicalType::Array(item) => DataType::List(Self::arrow_item(item)),
            PhysicalType::Map(key, value) => DataType::Map(Self::arrow_entries(key, value), false),
            PhysicalType::Tuple(members) => DataType::Struct(Self::arrow_members(members)),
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

    /// A column of this type's default: NULL where the type allows it, an Enum's least member, and otherwise zero or empty.
    pub fn defaults(&self, rows: usize) -> ArrayRef {
        if let Self::Tuple(members) = self
            && !members.is_empty()
        {
            let columns = members.iter().map(|member| member.defaults(rows)).collect();
            return Arc::new(StructArray::new(Self::arrow_members(members), columns, None));
        }
        if let Self::Enum(members) = self {
            return match members.default_number() {
                number if members.is_wide() => Arc::new(Int16Array::from_value(number, rows)),
                number => Arc::new(Int8Array::from_value(number as i8, rows)),
            };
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
        assert_eq!(defaults("String").as_binary::<i64>().iter().collect::<Vec<_>>(), [Some(&b""[..]); 2]);
        assert_eq!(defaults("LowCardinality(Nullable(String))").null_count(), 2);
        let maps = defaults("Map(String, Array(UInt8))");
        assert_eq!((maps.null_count(), maps.as_map().value_offsets()), (0, &[0, 0, 0][..]));
        assert_eq!(defaults("Tuple(UInt8, String)").as_struct().column(1).null_count(), 0);
    }
}
