//! Window functions.
//!
//! The rows are sorted for each window and kept in spools, which spill. A frame only ever moves forward, so each call
//! then reads them with a few cursors, and holds no more of a partition than its accumulator needs.

mod frames;
mod spool;
mod totals;
mod values;

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt8Array};
use arrow::compute::partition;
use arrow::datatypes::DataType;
use grainlog_engine::{Reservation, without_holding_the_pool};
use grainlog_types::{Block, Result};

use self::frames::{NEW_PARTITION, NEW_PEERS, Walk};
use self::spool::Spool;
use super::node::{Node, Transform, column_types, transform_node};
use super::sort::Sorter;
use super::{Blocks, Executor, Resources, blocks_from, holding, nothing};
use crate::columns::concat;
use crate::expr::Expr;
use crate::ordering::sort_key;
use crate::plan::{Columns, Plan, WindowCall, WindowFunction};
use crate::syntax::ast::Direction;

/// A call works out its values for at most this many rows at a time.
const PIECE_ROWS: usize = 8192;

/// A call, and where its columns are in a block.
#[derive(Clone)]
struct PlacedCall {
    call: WindowCall,
    /// Among the wanted columns.
    output: usize,
    result_type: DataType,
    /// The function's inputs start here. The partition's keys and the order's follow them.
    first_input: usize,
}

impl PlacedCall {
    fn first_key(&self) -> usize {
        self.first_input + self.call.inputs().len()
    }

    fn directions(&self) -> Vec<Direction> {
        let partition = self.call.partition_by.iter().map(|_| Direction::default());
        partition.chain(self.call.order_by.iter().map(|key| key.direction)).collect()
    }

    fn has_window_of(&self, other: &Self) -> bool {
        (&self.call.partition_by, &self.call.order_by) == (&other.call.partition_by, &other.call.order_by)
    }
}

impl Executor<'_> {
    pub(super) fn window(&self, input: Plan, calls: Columns<WindowCall>, wanted: Vec<Expr>) -> Result<Node> {
        // The inputs open with a place for each wanted column. A call's result takes its place when it is known.
        let (mut inputs, mut placed) = (wanted.clone(), Vec::new());
        for (output, slot) in wanted.iter().filter_map(Expr::as_slot).enumerate() {
            if slot.source == calls.source {
                let (mut call, first_input) = (calls.items[slot.column as usize].clone(), inputs.len());
                inputs[output] = Expr::zero();
                inputs.extend(call.expressions_mut().map(|expr| expr.clone()));
                placed.push(PlacedCall { call, output, result_type: wanted[output].ty().arrow_type(), first_input });
            }
        }
        let mut rows = self.lower_in_order(input, inputs)?;
        let windows: Vec<_> = placed.chunk_by(PlacedCall::has_window_of).map(<[_]>::to_vec).collect();
        for (windows_left, calls) in (0..windows.len()).rev().zip(windows) {
            let (mut types, resources) = (column_types(&rows), self.resources.clone());
            let width = types.len();
            calls.iter().for_each(|call| types[call.output] = call.result_type.clone());
            types.truncate(if windows_left == 0 { wanted.len() } else { width });
            let given = types.len();
            let new_window = move || Ok(Window::new(calls.clone(), width, given, &resources));
            rows = transform_node("Window", types, rows, &self.resources, new_window);
        }
        Ok(rows)
    }
}

/// The calls that share one partition and order.
struct Window {
    /// `None` if there are no keys.
    sorter: Option<Sorter>,
    sorted: SortedRows,
}

/// The rows in the window's order.
struct SortedRows {
    calls: Vec<PlacedCall>,
    /// How many of the columns are given on.
    width: usize,
    given: Spool,
    /// Whether each row opens a partition or a group of peers, and the order's first key.
    boundaries: Spool,
    /// For each call, what its function reads.
    inputs: Vec<Spool>,
    last_keys: Vec<ArrayRef>,
    /// For all of the spools, so that many calls have no more claim to memory than one.
    memory: Reservation,
    resources: Resources,
}

impl Window {
    fn new(calls: Vec<PlacedCall>, input_width: usize, width: usize, resources: &Resources) -> Self {
        let (directions, spool) = (calls[0].directions(), || Spool::new(resources));
        let sorter = (!directions.is_empty()).then(|| Sorter::new(input_width, directions, true, None, resources));
        let inputs = calls.iter().map(|_| spool()).collect();
        let (given, boundaries, resources) = (spool(), spool(), resources.clone());
        Self {
            sorter,
            sorted: SortedRows {
                calls,
                width,
                given,
                boundaries,
                inputs,
                last_keys: Vec::new(),
                memory: resources.reservation(),
                resources,
            },
        }
    }
}

impl Transform for Window {
    fn push(&mut self, mut block: Block) -> Result<Blocks> {
        let Some(sorter) = &mut self.sorter else { return self.sorted.add(&block).map(|()| nothing()) };
        let call = &self.sorted.calls[0];
        block.columns.extend_from_within(call.first_key()..call.first_key() + call.directions().len());
        sorter.add(block).map(|()| nothing())
    }

    fn finish(mut self) -> Result<Blocks> {
        if let Some(sorter) = self.sorter {
            without_holding_the_pool(|| sorter.sorted()?.try_for_each(|block| self.sorted.add(&block?)))?;
        }
        self.sorted.evaluate()
    }
}

impl SortedRows {
    fn add(&mut self, block: &Block) -> Result<()> {
        self.resources.check_cancelled()?;
        let first_row = self.given.rows() as u64;
        for (placed, spool) in self.calls.iter().zip(&mut self.inputs) {
            let mut inputs = block.columns[placed.first_input..placed.first_key()].to_vec();
            if let WindowFunction::Aggregate(aggregate) = &placed.call.function {
                inputs = vec![aggregate.prepare(&inputs, block.rows, first_row)?];
            }
            spool.add(Block { columns: inputs, rows: block.rows }, &mut self.memory)?;
        }
        let boundaries = self.boundaries_in(block)?;
        self.boundaries.add(boundaries, &mut self.memory)?;
        self.given.add(Block { columns: block.columns[..self.width].to_vec(), rows: block.rows }, &mut self.memory)
    }

    fn boundaries_in(&mut self, block: &Block) -> Result<Block> {
        let (placed, is_first) = (&self.calls[0], self.given.rows() == 0);
        let keys = block.columns[placed.first_key()..].iter().zip(placed.directions());
        let keys = keys.map(|(key, direction)| sort_key(key, direction)).collect::<Result<Vec<_>>>()?;
        // Each row is compared with the one before it, which for the first is in the last block.
        let before = if is_first { keys.iter().map(|key| key.slice(0, 1)).collect() } else { self.last_keys.clone() };
        let joined = before.into_iter().zip(&keys).map(|(before, key)| concat(&[before, key.clone()]));
        let joined = joined.collect::<Result<Vec<_>>>()?;
        let mut marks = vec![0; block.rows];
        for (mark, keys) in [(NEW_PEERS, &joined[..]), (NEW_PARTITION, &joined[..placed.call.partition_by.len()])] {
            if !keys.is_empty() {
                partition(keys)?.ranges().iter().skip(1).for_each(|rows| marks[rows.start - 1] = mark);
            }
        }
        self.last_keys = keys.iter().map(|key| key.slice(block.rows - 1, 1)).collect();
        let mut columns: Vec<ArrayRef> = vec![Arc::new(UInt8Array::from(marks))];
        if self.calls.iter().any(|placed| placed.call.frame.has_range_offset()) {
            columns.push(frames::widened(&keys[placed.call.partition_by.len()])?);
        }
        Ok(Block::new(columns))
    }

    fn evaluate(self) -> Result<Blocks> {
        let (boundaries, mut next_row, rows) = (Arc::new(self.boundaries), 0, self.given.rows());
        let mut results = Vec::new();
        for (PlacedCall { call, output, .. }, inputs) in self.calls.into_iter().zip(self.inputs) {
            let walk = Walk::new(&boundaries, &call);
            results.push((output, values::of_call(call, walk, &Arc::new(inputs), &self.resources)?, Block::default()));
        }
        let mut rows_given = Arc::new(self.given).cursor();
        let blocks = blocks_from(move || {
            if next_row == rows {
                return Ok(None);
            }
            let mut block = rows_given.rows_from(next_row..rows)?;
            for (_, values, ready) in results.iter_mut().filter(|(.., ready)| ready.rows == 0) {
                *ready = values.next().transpose()?.unwrap_or_default();
            }
            block = block.slice(0, results.iter().map(|(.., ready)| ready.rows).fold(block.rows, usize::min));
            for (output, _, ready) in &mut results {
                block.columns[*output] = ready.columns[0].slice(0, block.rows);
                *ready = ready.slice(block.rows, ready.rows - block.rows);
            }
            next_row += block.rows;
            Ok(Some(block))
        });
        Ok(holding(blocks, self.memory))
    }
}
