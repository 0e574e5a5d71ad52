//! What rows take once each value is written out, and cutting them into blocks by that.
//!
//! A column may name one long string many times over, or hold a million NULLs in no bytes at all. So it is measured
//! before it is copied, and only a block's worth is written out at a time.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait, downcast_run_array};
use arrow::datatypes::{ArrowNativeType, DataType};
use arrow::downcast_dictionary_array;
use grainlog_types::Result;

use crate::wire::Limit;

/// The size to which blocks are cut.
pub(crate) const BLOCK_BYTES: usize = 8 << 20;
/// About what a value takes in memory besides its text, however little it takes in the input.
pub(crate) const VALUE_BYTES: usize = 8;

/// Cuts `rows` into runs of about [`BLOCK_BYTES`], and gives each to `visit`. It fails at a row that is too large.
pub(crate) fn in_pieces(
    columns: &[ArrayRef],
    rows: Range<usize>,
    visit: &mut dyn FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let size = sum(columns.iter().map(|column| size_of_rows(column, rows.clone())));
    // Up to twice the size is let through, so that pieces that come out a little uneven are not cut again.
    if size > 2 * BLOCK_BYTES && rows.len() > 1 {
        let step = rows.len().div_ceil(size / BLOCK_BYTES);
        let mut pieces = rows.clone().step_by(step).map(|start| start..rows.end.min(start + step));
        return pieces.try_for_each(|piece| in_pieces(columns, piece, visit));
    }
    Limit::ROW.check(size)?;
    visit(rows)
}

/// No less than these rows take as one of our columns. A type that cannot become one counts for little.
fn size_of_rows(column: &dyn Array, rows: Range<usize>) -> usize {
    let within = match column.data_type() {
        DataType::Utf8 => span(column.as_string::<i32>().value_offsets(), &rows).len(),
        DataType::LargeUtf8 => span(column.as_string::<i64>().value_offsets(), &rows).len(),
        DataType::Binary => span(column.as_binary::<i32>().value_offsets(), &rows).len(),
        DataType::LargeBinary => span(column.as_binary::<i64>().value_offsets(), &rows).len(),
        DataType::Utf8View => size_of_views(&column.as_string_view().views()[rows.clone()]),
        DataType::BinaryView => size_of_views(&column.as_binary_view().views()[rows.clone()]),
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            size_of_rows(lists.values(), span(lists.value_offsets(), &rows))
        }
        DataType::LargeList(_) => {
            let lists = column.as_list::<i64>();
            size_of_rows(lists.values(), span(lists.value_offsets(), &rows))
        }
        DataType::FixedSizeList(_, length) => {
            let length = *length as usize;
            size_of_rows(column.as_fixed_size_list().values(), rows.start * length..rows.end * length)
        }
        DataType::Map(..) => size_of_rows(column.as_map().entries(), span(column.as_map().value_offsets(), &rows)),
        DataType::Struct(_) => {
            sum(column.as_struct().columns().iter().map(|member| size_of_rows(member, rows.clone())))
        }
        DataType::Dictionary(_, values) if !values.is_nested() => downcast_dictionary_array! {
            column => {
                // The key of a NULL may be anything, and its row still takes the room of a value.
                let size = |key: usize| match key < column.values().len() {
                    true => size_of_rows(column.values(), key..key + 1),
                    false => fixed_width(values),
                };
                sum(column.keys().values()[rows.clone()].iter().map(|key| size(key.as_usize())))
            }
            _ => 0,
        },
        DataType::RunEndEncoded(_, values) if !values.data_type().is_nested() => downcast_run_array! {
            column => {
                let size = |run: usize| match run < column.values().len() {
                    true => size_of_rows(column.values(), run..run + 1),
                    false => 0,
                };
                sum(rows.clone().map(|row| size(column.get_physical_index(row))))
            }
            _ => 0,
        },
        other => rows.len().saturating_mul(fixed_width(other).saturating_sub(VALUE_BYTES)),
    };
    within.saturating_add(rows.len().saturating_mul(VALUE_BYTES))
}

fn fixed_width(ty: &DataType) -> usize {
    if let DataType::FixedSizeBinary(width) = ty { *width as usize } else { ty.primitive_width().unwrap_or(0) }
}

/// The bytes or the elements that these rows hold.
fn span<Offset: OffsetSizeTrait>(offsets: &[Offset], rows: &Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

/// A view's low 32 bits are its length.
fn size_of_views(views: &[u128]) -> usize {
    views.iter().map(|view| *view as u32 as usize).sum()
}

fn sum(sizes: impl Iterator<Item = usize>) -> usize {
    sizes.fold(0, usize::saturating_add)
}
