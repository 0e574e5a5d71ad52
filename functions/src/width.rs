//! How wide a number is, and the integer type of a width.

use grainlog_types::ColumnType;

/// The bytes of a number, date or time.
pub(crate) fn width(ty: &ColumnType) -> usize {
    ty.physical().width().unwrap_or(1)
}

/// The integer type of that many bytes, or of 8 where there is none wider.
pub(crate) fn integer_type(is_signed: bool, width: usize) -> ColumnType {
    match (is_signed, width) {
        (true, 1) => ColumnType::Int8,
        (true, 2) => ColumnType::Int16,
        (true, 4) => ColumnType::Int32,
        (true, _) => ColumnType::Int64,
        (false, 1) => ColumnType::UInt8,
        (false, 2) => ColumnType::UInt16,
        (false, 4) => ColumnType::UInt32,
        (false, _) => ColumnType::UInt64,
    }
}
