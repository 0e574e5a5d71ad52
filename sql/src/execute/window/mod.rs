//! Window functions. They hold all of their input in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::compute::{SortColumn, cast, interleave, lexsort_to_indices, partition, take_arrays};
use arrow::datatypes::{DataType, Float64Type, UInt64Type};
use datafusion_common::ScalarValue;
use datafusion_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition};
use datafusion_functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion_functions_aggregate::sum::sum_udaf;
use datafusion_functions_window::{cume_dist, ntile, rank, row_number};
use datafusion_physical_expr::expressions::lit;
use datafusion_physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion_physical_plan::windows::create_window_expr;
use grainlog_engine::ReadProgress;
use grainlog_types::{Block, Result};

use super::datafusion::{column, from_datafusion, schema_like, to_batch};
use super::{Blocks, Executor, deferred, once, types_of, whole};
use crate::columns::{concat, row_numbers};
use crate::expr::Expr;
use crate::ordering::sort_key;
use crate::plan::{Columns, Plan, Ranking, WindowCall, WindowFunction};
use crate::syntax::ast::{Direction, FrameBound};

impl Executor {
    pub(super) fn window(&self, input: Plan, calls: Columns<WindowCall>, wanted: Vec<Expr>) -> Result<Blocks> {
        // The inputs open with a place for each wanted column. A call's result takes its place when it is known.
        let mut inputs = wanted.clone();
        let mut pending = Vec::new();
        for (place, slot) in wanted.iter().filter_map(Expr::as_slot).enumerate() {
            if slot.source == calls.source {
                let mut call = calls.items[slot.column as usize].clone();
                let first_input = inputs.len();
                inputs[place] = Expr::zero();
                inputs.extend(call.expressions_mut().map(|expr| expr.clone()));
                pending.push((call, place, first_input..inputs.len()));
            }
        }
        let (types, progress, memory) = (types_of(&inputs), self.progress.clone(), self.memory.clone());
        let blocks = self.stream(input, inputs)?;
        if pending.is_empty() {
            return Ok(blocks);
        }
        Ok(deferred(move || {
            let Block { mut columns, rows } = whole(blocks, &types, &memory)?;
            if rows == 0 {
                return Ok(once(Block::default()));
            }
            for (call, place, own) in pending {
                let sorted = SortedRows::new(&call, &mut columns, own, &progress)?;
                columns[place] = sorted.evaluate()?;
            }
            columns.truncate(wanted.len());
            Ok(once(Block::new(columns)))
        }))
    }
}

/// The rows in the order of one call's window.
struct SortedRows<'a> {
    call: &'a WindowCall,
    rows: usize,
    inputs: Vec<ArrayRef>,
    order_keys: Vec<ArrayRef>,
    partitions: Vec<Range<usize>>,
    progress: &'a ReadProgress,
}

impl<'a> SortedRows<'a> {
    /// Sorts all `columns`, of which `own` holds the call's expressions.
    fn new(
        call: &'a WindowCall,
        columns: &mut Vec<ArrayRef>,
        own: Range<usize>,
        progress: &'a ReadProgress,
    ) -> Result<Self> {
        let rows = columns[0].len();
        let directions = call.partition_by.iter().map(|_| Direction::default());
        let directions: Vec<_> = directions.chain(call.order_by.iter().map(|key| key.direction)).collect();
        let keys = own.end - directions.len()..own.end;
        let mut sort_columns = Vec::new();
        for (column, direction) in columns[keys.clone()].iter_mut().zip(directions) {
            *column = sort_key(column, direction)?;
            sort_columns.push(SortColumn { values: column.clone(), options: Some(direction.options()) });
        }
        // The sort is not stable without this.
        sort_columns.push(SortColumn { values: row_numbers(0, rows), options: None });
        *columns = take_arrays(columns, &lexsort_to_indices(&sort_columns, None)?, None)?;
        let (partition_keys, order_keys) = columns[keys.clone()].split_at(call.partition_by.len());
        let partitions = match partition_keys {
            [] => std::iter::once(0..rows).collect(),
            keys => partition(keys)?.ranges(),
        };
        let mut order_keys = order_keys.to_vec();
        if call.frame.has_range_offset() {
            let is_signed = order_keys[0].data_type().is_signed_integer();
            order_keys[0] = cast(&order_keys[0], if is_signed { &DataType::Int64 } else { &DataType::UInt64 })?;
        }
        Ok(Self { call, rows, inputs: columns[own.start..keys.start].to_vec(), order_keys, partitions, progress })
    }

    fn evaluate(&self) -> Result<ArrayRef> {
        match &self.call.function {
            WindowFunction::Aggregate(aggregate) => {
                let values = aggregate.prepare(&self.inputs, self.rows, 0)?;
                let results = aggregate.accumulators().into_iter().map(|function| {
                    let slides = self.call.frame.start != FrameBound::Preceding(None) && !aggregate.is_distinct();
                    match values.as_primitive_opt::<Float64Type>() {
                        Some(floats) if slides && function == sum_udaf() => Ok(float_sums(floats, &self.frames()?)),
                        _ => self.over(function.into(), &[column(0)], &values, aggregate.is_distinct()),
                    }
                });
                aggregate.finish(&results.collect::<Result<Vec<_>>>()?)
            }
            WindowFunction::Ranking(ranking) => {
                let (function, arguments) = match *ranking {
                    Ranking::RowNumber => (row_number::row_number_udwf(), vec![]),
                    Ranking::Rank => (rank::rank_udwf(), vec![]),
                    Ranking::DenseRank => (rank::dense_rank_udwf(), vec![]),
                    Ranking::PercentRank => (rank::percent_rank_udwf(), vec![]),
                    Ranking::CumulativeDistribution => (cume_dist::cume_dist_udwf(), vec![]),
                    Ranking::Tile(tiles) => (ntile::ntile_udwf(), vec![lit(tiles.min(self.rows as u64))]),
                };
                self.over(function.into(), &arguments, &row_numbers(0, self.rows), false)
            }
            WindowFunction::Pick { distance, from_start, .. } => self.pick(*distance, *from_start),
        }
    }

    fn pick(&self, distance: i64, from_start: bool) -> Result<ArrayRef> {
        let places = self.frames()?.into_iter().enumerate().map(|(row, frame)| {
            let origin = if from_start { frame.start } else { row };
            let picked = isize::try_from(distance).ok().and_then(|distance| origin.checked_add_signed(distance));
            picked.filter(|picked| frame.contains(picked)).map_or((1, row), |picked| (0, picked))
        });
        Ok(interleave(&[&self.inputs[0], &self.inputs[1]], &places.collect::<Vec<_>>())?)
    }

    /// The rows of each row's frame.
    fn frames(&self) -> Result<Vec<Range<usize>>> {
        let numbers = row_numbers(0, self.rows);
        let firsts = self.over(min_udaf().into(), &[column(0)], &numbers, false)?;
        let lasts = self.over(max_udaf().into(), &[column(0)], &numbers, false)?;
        let bounds = firsts.as_primitive::<UInt64Type>().iter().zip(lasts.as_primitive::<UInt64Type>().values());
        Ok(bounds.map(|(first, last)| first.map_or(0..0, |first| first as usize..*last as usize + 1)).collect())
    }

    /// Runs one of DataFusion's functions over each partition. Its first column is `values`.
    fn over(
        &self,
        function: WindowFunctionDefinition,
        arguments: &[Arc<dyn PhysicalExpr>],
        values: &ArrayRef,
        distinct: bool,
    ) -> Result<ArrayRef> {
        let block = Block::new([values].into_iter().chain(&self.order_keys).cloned().collect());
        let batch = to_batch(schema_like(&block), block)?;
        let order = self.call.order_by.iter().zip(1..);
        let order: Vec<_> = order.map(|(key, at)| PhysicalSortExpr::new(column(at), key.direction.options())).collect();
        let (frame, skips_nulls) = (Arc::new(self.frame()), true);
        let window = create_window_expr(
            &function,
            String::new(),
            arguments,
            &[],
            &order,
            frame,
            batch.schema(),
            skips_nulls,
            distinct,
            None,
        )
        .map_err(from_datafusion)?;
        let results = self.partitions.iter().map(|rows| {
            self.progress.check_cancelled()?;
            window.evaluate(&batch.slice(rows.start, rows.len())).map_err(from_datafusion)
        });
        concat(&results.collect::<Result<Vec<_>>>()?)
    }

    fn frame(&self) -> WindowFrame {
        let frame = self.call.frame;
        let is_signed = frame.has_range_offset() && self.order_keys[0].data_type().is_signed_integer();
        let offset = |offset: Option<u32>| match is_signed {
            true => ScalarValue::Int64(offset.map(i64::from)),
            false => ScalarValue::UInt64(offset.map(u64::from)),
        };
        let bound = |bound| match bound {
            FrameBound::Preceding(rows) => WindowFrameBound::Preceding(offset(rows)),
            FrameBound::CurrentRow => WindowFrameBound::CurrentRow,
            FrameBound::Following(rows) => WindowFrameBound::Following(offset(rows)),
        };
        let units = if frame.by_rows { WindowFrameUnits::Rows } else { WindowFrameUnits::Range };
        WindowFrame::new_bounds(units, bound(frame.start), bound(frame.end))
    }
}

/// DataFusion subtracts the values that leave a frame, and no subtraction takes back a NaN, an infinity or the
/// rounding of a large value. So each frame is added up from a tree of partial sums.
fn float_sums(values: &Float64Array, frames: &[Range<usize>]) -> ArrayRef {
    let add = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
    let leaves = values.len();
    let mut tree: Vec<_> = std::iter::repeat_n(None, leaves).chain(values).collect();
    for node in (1..leaves).rev() {
        tree[node] = add(tree[2 * node], tree[2 * node + 1]);
    }
    let sums = frames.iter().map(|frame| {
        let (mut low, mut high, mut sum) = (frame.start + leaves, frame.end + leaves, None);
        while low < high {
            sum = if low % 2 == 1 { add(sum, tree[low]) } else { sum };
            sum = if high % 2 == 1 { add(sum, tree[high - 1]) } else { sum };
            (low, high) = (low.div_ceil(2), high / 2);
        }
        sum
    });
    Arc::new(sums.collect::<Float64Array>())
}
