//! Adding NULLs to a column, taking them away, and gathering rows from several columns.

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array, new_empty_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{interleave, nullif, take};
use arrow::datatypes::DataType;
use grainlog_types::{ColumnType, Result};

pub(crate) fn is_null_constant(value: &ArrayRef) -> bool {
    value.logical_null_count() > 0
}

/// `column`, with these NULLs besides its own.
pub(crate) fn with_nulls(column: ArrayRef, nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
    match nulls {
        Some(nulls) if nulls.null_count() > 0 && *column.data_type() != DataType::Null => {
            Ok(nullif(&column, &BooleanArray::new(!nulls.inner(), None))?)
        }
        _ => Ok(column),
    }
}

/// `column`, with the default of `ty` in place of each NULL.
pub(crate) fn default_for_null(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(column.clone()) };
    let places: Vec<_> = nulls.iter().enumerate().map(|(row, valid)| if valid { (0, row) } else { (1, 0) }).collect();
    pick(&[column.clone(), ty.defaults(1)], &places)
}

/// Spreads `values`, in order, over the rows that are not among `nulls`.
pub(crate) fn scatter(values: &ArrayRef, nulls: &NullBuffer) -> Result<ArrayRef> {
    let mut next = 0..;
    let indices: UInt32Array = nulls.iter().map(|valid| if valid { next.next() } else { None }).collect();
    Ok(take(values, &indices, None)?)
}

/// The values at these (column, row) places. There is at least one column, and all are of one type.
pub(crate) fn pick(columns: &[ArrayRef], places: &[(usize, usize)]) -> Result<ArrayRef> {
    match columns {
        [first, ..] if places.is_empty() => Ok(new_empty_array(first.data_type())),
        _ => Ok(interleave(&columns.iter().map(AsRef::as_ref).collect::<Vec<_>>(), places)?),
    }
}

/// The values, with a default for each `None`, and which of them are not NULL.
pub(crate) fn split_nulls<T: Default>(values: impl Iterator<Item = Option<T>>) -> (Vec<T>, NullBuffer) {
    let (valid, values): (Vec<_>, _) = values.map(|value| (value.is_some(), value.unwrap_or_default())).unzip();
    (values, valid.into())
}
