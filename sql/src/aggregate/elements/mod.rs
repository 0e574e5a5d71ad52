//! The suffixes Array and Map. The prepared column is a list for each row, of what the plain function would prepare from
//! that row's elements. An accumulator here opens the lists, and feeds the plain function's own.

mod accumulators;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{SortOptions, filter, is_not_null};
use arrow::datatypes::DataType;
use datafusion_physical_expr::aggregate::AggregateFunctionExpr;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use self::accumulators::{entries_of, list_of};
use super::Aggregate;
use super::name::{AggregateKind, Over};
use crate::columns::default_for_null;
use crate::error::from_datafusion;
use crate::ordering;

/// An Array or a Map column as offsets from 0, and the elements, or the keys and the values.
fn opened(column: &ArrayRef) -> (OffsetBuffer<i32>, Vec<ArrayRef>) {
    let (offsets, items) = match column.as_map_opt() {
        Some(maps) => (maps.offsets(), maps.entries().columns()),
        None => (column.as_list::<i32>().offsets(), std::slice::from_ref(column.as_list::<i32>().values())),
    };
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), items.iter().map(|items| items.slice(start, end - start)).collect())
}

impl Aggregate {
    pub(super) fn prepare_elements(&self, arguments: &[ArrayRef], first_row: u64) -> Result<ArrayRef> {
        let (offsets, columns): (Vec<_>, Vec<_>) = arguments.iter().map(opened).unzip();
        if offsets.iter().any(|other| *other != offsets[0]) {
            let message = "The arrays of an aggregate function must have the same length in each row";
            return Err(Error::new(ErrorCode::SizesOfArraysDontMatch, message));
        }
        let values: Vec<_> = columns.iter().filter_map(|columns| columns.last().cloned()).collect();
        // A block has fewer than 2^31 elements, so their numbers rise from one block to the next.
        let mut items = self.of_elements().prepare(&values, values[0].len(), first_row << 31)?;
        if let [keys, _] = &columns[0][..] {
            items = entries_of(ordering::encode(&[(keys.clone(), SortOptions::default())])?, vec![items])?;
        }
        Ok(list_of(offsets[0].clone(), items)?)
    }

    pub(super) fn functions_of_elements(&self, input: &DataType) -> Result<Vec<Arc<AggregateFunctionExpr>>> {
        let plain = self.of_elements();
        let over_lists = |function| {
            let function = match self.over {
                Over::Entries { .. } => accumulators::by_key(function),
                _ => accumulators::over_elements(function),
            };
            super::grouped::bind_function(function.map_err(from_datafusion)?, input, false)
        };
        plain.functions(&plain.prepared_type()?, false)?.into_iter().map(over_lists).collect()
    }

    pub(super) fn finish_elements(&self, results: &[ArrayRef]) -> Result<ArrayRef> {
        let (Over::Entries { are_two_arrays }, ColumnType::Map(key, value)) = (self.over, &self.ty) else {
            return self.of_elements().finish(results);
        };
        // Every accumulator has met the same keys.
        let (mut offsets, entries) = opened(&results[0]);
        let totals: Vec<_> = results.iter().map(|lists| opened(lists).1[0].as_struct().column(1).clone()).collect();
        let mut columns =
            ordering::decode(entries[0].as_struct().column(0), &[(key.defaults(0), SortOptions::default())])?;
        let (totals, is_sum) = (self.of_elements().finish(&totals)?, self.kind == AggregateKind::Sum);
        columns.push(if are_two_arrays && !is_sum { default_for_null(totals, value.base())? } else { totals });
        let mut entries = StructArray::try_new(ColumnType::arrow_entry_members(key, value), columns, None)?;
        if are_two_arrays && is_sum {
            let kept = match value.is_nullable() {
                true => is_not_null(entries.column(1))?,
                false => distinct(entries.column(1), &value.defaults(entries.len()))?,
            };
            let in_row = |ends: &[i32]| kept.slice(ends[0] as usize, (ends[1] - ends[0]) as usize).true_count();
            offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(in_row));
            entries = filter(&entries, &kept)?.as_struct().clone();
        }
        Ok(Arc::new(MapArray::try_new(ColumnType::arrow_entries(key, value), offsets, entries, None, false)?))
    }
}
