//! An aggregate function over each row's frame. Rows enter its accumulators at the frame's end, and leave at its start.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use datafusion_common::ScalarValue;
use datafusion_expr::Accumulator;
use datafusion_functions_aggregate::sum::sum_udaf;
use datafusion_physical_expr::aggregate::AggregateFunctionExpr;
use grainlog_engine::Reservation;
use grainlog_types::{Block, Result};

use super::PIECE_ROWS;
use super::frames::Walk;
use super::spool::{Cursor, Spool};
use crate::aggregate::Aggregate;
use crate::block_size::{BLOCK_BYTES, RowBytes, bytes_of};
use crate::columns::take;
use crate::error::from_datafusion;
use crate::execute::{Blocks, Resources, blocks_from, nothing};
use crate::syntax::ast::{Frame, FrameBound};

/// `inputs` has the aggregate's prepared column.
pub(super) fn over_frames(
    aggregate: Aggregate,
    frame: Frame,
    mut walk: Walk,
    inputs: &Arc<Spool>,
    resources: &Resources,
) -> Result<Blocks> {
    let mut totals = FrameTotals {
        functions: aggregate.functions(&aggregate.prepared_type()?, aggregate.is_distinct())?,
        slides: frame.start != FrameBound::Preceding(None) && !aggregate.totals_once(),
        totals_once: aggregate.totals_once(),
        accumulators: Vec::new(),
        covered: 0..0,
        entering: inputs.cursor(),
        leaving: inputs.cursor(),
        memory: resources.reservation(),
        resources: resources.clone(),
    };
    let (mut next, mut repeated) = (walk.next_frame()?, nothing());
    Ok(blocks_from(move || {
        if let Some(block) = repeated.next() {
            return block.map(Some);
        }
        // Rows that follow each other with one frame, as peers do, share its result.
        let (mut results, mut repeats, mut bytes) = (vec![Vec::new(); totals.functions.len()], Vec::new(), 0);
        while repeats.len() < PIECE_ROWS
            && bytes < BLOCK_BYTES
            && let Some((first_row, frame)) = next.take()
        {
            totals.move_to(frame.clone())?;
            for (accumulator, results) in totals.accumulators.iter_mut().zip(&mut results) {
                let result = accumulator.result()?;
                bytes += result.size();
                results.push(result);
            }
            let mut last_row = first_row;
            next = loop {
                totals.resources.check_cancelled()?;
                match walk.next_frame()? {
                    Some((row, same)) if same == frame => last_row = row,
                    other => break other,
                }
            };
            repeats.push(last_row - first_row + 1);
        }
        if repeats.is_empty() {
            return Ok(None);
        }
        totals.reserve(0)?;
        let results = results.into_iter().map(ScalarValue::iter_to_array).collect::<Result<Vec<_>, _>>();
        repeated = repeat(aggregate.finish(&results.map_err(from_datafusion)?)?, repeats);
        repeated.next().transpose()
    }))
}

/// Each value so many times, which is at least once.
fn repeat(values: ArrayRef, mut repeats: Vec<usize>) -> Blocks {
    let (sizes, values, mut value) = (RowBytes::of([&values]), [values], 0);
    blocks_from(move || {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < PIECE_ROWS && bytes < BLOCK_BYTES && value < repeats.len() {
            rows.push(value as u32);
            bytes += sizes.at(value);
            repeats[value] -= 1;
            value += usize::from(repeats[value] == 0);
        }
        (!rows.is_empty()).then(|| take(&values, rows)).transpose()
    })
}

struct FrameTotals {
    functions: Vec<Arc<AggregateFunctionExpr>>,
    /// Whether rows ever leave.
    slides: bool,
    /// See [`Aggregate::totals_once`].
    totals_once: bool,
    accumulators: Vec<Total>,
    /// The rows that the accumulators hold.
    covered: Range<usize>,
    entering: Cursor,
    leaving: Cursor,
    memory: Reservation,
    resources: Resources,
}

impl FrameTotals {
    fn move_to(&mut self, frame: Range<usize>) -> Result<()> {
        self.resources.check_cancelled()?;
        if self.totals_once || frame.start >= self.covered.end || frame.is_empty() {
            let fresh = self.functions.iter().map(|function| Total::new(function, self.slides));
            self.accumulators = fresh.collect::<Result<_>>()?;
            self.covered = frame.start..frame.start;
        }
        while self.covered.end < frame.end {
            let rows = self.entering.rows_from(self.covered.end..frame.end.min(self.covered.end + PIECE_ROWS))?;
            if rows.rows > 1 {
                self.reserve(bytes_of(&rows))?;
            }
            self.accumulators.iter_mut().try_for_each(|it| it.add(&rows))?;
            self.covered.end += rows.rows;
        }
        while self.covered.start < frame.start {
            let rows = self.leaving.rows_from(self.covered.start..frame.start)?;
            self.accumulators.iter_mut().try_for_each(|it| it.remove(&rows))?;
            self.covered.start += rows.rows;
        }
        Ok(())
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        self.memory.resize(self.accumulators.iter().map(Total::bytes).sum::<usize>() + more)
    }
}

enum Total {
    DataFusion(Box<dyn Accumulator>),
    FloatSum(SlidingSum),
}

impl Total {
    fn new(function: &AggregateFunctionExpr, slides: bool) -> Result<Self> {
        let sums_floats = *function.field().data_type() == DataType::Float64 && *function.fun() == *sum_udaf();
        let accumulator = match slides {
            true if sums_floats && !function.is_distinct() => return Ok(Self::FloatSum(SlidingSum::default())),
            true => function.create_sliding_accumulator(),
            false => function.create_accumulator(),
        };
        accumulator.map(Self::DataFusion).map_err(from_datafusion)
    }

    fn add(&mut self, rows: &Block) -> Result<()> {
        match self {
            Self::DataFusion(accumulator) => accumulator.update_batch(&rows.columns).map_err(from_datafusion)?,
            Self::FloatSum(sum) => rows.columns[0].as_primitive::<Float64Type>().iter().for_each(|it| sum.add(it)),
        }
        Ok(())
    }

    fn remove(&mut self, rows: &Block) -> Result<()> {
        match self {
            Self::DataFusion(accumulator) => accumulator.retract_batch(&rows.columns).map_err(from_datafusion)?,
            Self::FloatSum(sum) => (0..rows.rows).for_each(|_| sum.remove_oldest()),
        }
        Ok(())
    }

    fn result(&mut self) -> Result<ScalarValue> {
        match self {
            Self::DataFusion(accumulator) => accumulator.evaluate().map_err(from_datafusion),
            Self::FloatSum(sum) => Ok(ScalarValue::Float64(sum.total())),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::DataFusion(accumulator) => accumulator.size(),
            Self::FloatSum(sum) => (sum.newer.capacity() + sum.older_sums.capacity()) * size_of::<Option<f64>>(),
        }
    }
}

/// DataFusion subtracts the values that leave a frame, and no subtraction takes back a NaN, an infinity or the
/// rounding of a large value. This only ever adds.
#[derive(Default)]
struct SlidingSum {
    newer: Vec<Option<f64>>,
    newer_sum: Option<f64>,
    /// For each older value, the oldest last, its sum with all those before it here.
    older_sums: Vec<Option<f64>>,
}

fn plus(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(|a, b| a + b)
}

impl SlidingSum {
    fn add(&mut self, value: Option<f64>) {
        self.newer.push(value);
        self.newer_sum = plus(self.newer_sum, value);
    }

    fn remove_oldest(&mut self) {
        if self.older_sums.is_empty() {
            let sums = self.newer.drain(..).rev().scan(None, |sum, value| {
                *sum = plus(value, *sum);
                Some(*sum)
            });
            self.older_sums.extend(sums);
            self.newer_sum = None;
        }
        self.older_sums.pop();
    }

    fn total(&self) -> Option<f64> {
        plus(self.older_sums.last().copied().flatten(), self.newer_sum)
    }
}
