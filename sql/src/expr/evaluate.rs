//! Evaluates expressions on blocks.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::ReadProgress;
use grainlog_functions::{Function, Operand, truth};
use grainlog_types::{Block, Error, ErrorCode, Result};

use super::{Call, Expr, Kind, Slot};
use crate::columns::{self, true_rows};

/// What the values of one block may take before they count as the query's memory. Every query needs about that.
const UNCOUNTED_BYTES: usize = 8 << 20;
const SLOW_CALL_ROWS: usize = 64;

/// Expressions, and the columns that they read.
pub(crate) struct Projection {
    outputs: Vec<Expr>,
    /// Sorted by slot.
    inputs: Vec<Expr>,
    limits: Option<Arc<Limits>>,
}

/// One block can take long and need much, so a query's limits are looked at after each call.
struct Limits {
    progress: Arc<ReadProgress>,
    /// The most that one block's values have taken, which is what has been reserved.
    peak_bytes: AtomicUsize,
}

/// A projection at work on one block.
struct Evaluation<'a> {
    projection: &'a Projection,
    block: &'a Block,
    /// Of the results that are still in use.
    held_bytes: &'a Cell<usize>,
}

impl Projection {
    pub(crate) fn new(outputs: Vec<Expr>) -> Self {
        let mut inputs = Vec::with_capacity(outputs.len());
        for output in &outputs {
            output.find(&mut |node| {
                inputs.extend(node.as_slot().map(|_| node.clone()));
                false
            });
        }
        inputs.sort_unstable_by_key(Expr::as_slot);
        inputs.dedup_by_key(|input| input.as_slot());
        Self { outputs, inputs, limits: None }
    }

    /// Makes it stop when the query is cancelled, and count towards the query's memory.
    pub(crate) fn within(self, progress: &Arc<ReadProgress>) -> Self {
        Self {
            limits: Some(Arc::new(Limits { progress: progress.clone(), peak_bytes: UNCOUNTED_BYTES.into() })),
            ..self
        }
    }

    /// The columns that a block must hold, in order.
    pub(crate) fn inputs(&self) -> &[Expr] {
        &self.inputs
    }

    pub(crate) fn input_slots(&self) -> impl Iterator<Item = Slot> {
        self.inputs.iter().filter_map(Expr::as_slot)
    }

    pub(crate) fn apply(&self, block: &Block) -> Result<Block> {
        let evaluation = Evaluation { projection: self, block, held_bytes: &Cell::new(0) };
        let columns = self.outputs.iter().map(|output| match evaluation.evaluate(output)? {
            Operand::Column(column) => Ok(column),
            constant => evaluation.hold(constant.into_column(block.rows)?),
        });
        Ok(Block { columns: columns.collect::<Result<_>>()?, rows: block.rows })
    }
}

impl Evaluation<'_> {
    fn hold(&self, column: ArrayRef) -> Result<ArrayRef> {
        if let Some(limits) = &self.projection.limits {
            limits.progress.check_cancelled()?;
            let held = self.held_bytes.get() + column.to_data().get_slice_memory_size()?;
            self.held_bytes.set(held);
            if held > limits.peak_bytes.load(Relaxed) {
                limits.progress.reserve(held.saturating_sub(limits.peak_bytes.fetch_max(held, Relaxed)))?;
            }
        }
        Ok(column)
    }

    fn input(&self, slot: Slot) -> Result<ArrayRef> {
        let position = self.projection.inputs.binary_search_by_key(&Some(slot), Expr::as_slot).ok();
        let column = position.and_then(|position| self.block.columns.get(position));
        column.cloned().ok_or_else(|| Error::new(ErrorCode::LogicalError, "A block lacks a column that was asked for"))
    }

    fn evaluate(&self, expr: &Expr) -> Result<Operand> {
        let call = match expr.kind() {
            Kind::Column(slot, _) => return self.input(*slot).map(Operand::Column),
            Kind::Constant(value) => return Ok(Operand::Constant(value.clone())),
            Kind::Call(call) => call,
        };
        let (mut operands, held_before) = (Vec::with_capacity(call.arguments.len()), self.held_bytes.get());
        if expr.can_fail() && matches!(call.name, "and" | "or" | "if" | "multiIf") {
            self.short_circuit(call, &mut operands)?;
        } else {
            for argument in &call.arguments {
                operands.push(self.evaluate(argument)?);
            }
        }
        let result = self.call(&call.function, &operands)?;
        self.held_bytes.set(held_before);
        self.hold(result).map(Operand::Column)
    }

    fn call(&self, function: &Function, operands: &[Operand]) -> Result<ArrayRef> {
        let rows = self.block.rows;
        let Some(limits) = self.projection.limits.as_ref().filter(|_| function.is_slow() && rows > SLOW_CALL_ROWS)
        else {
            return function.call(operands, rows);
        };
        let pieces = (0..rows).step_by(SLOW_CALL_ROWS).map(|first| {
            limits.progress.check_cancelled()?;
            let count = SLOW_CALL_ROWS.min(rows - first);
            let operands = operands.iter().map(|operand| match operand {
                Operand::Column(column) => Operand::Column(column.slice(first, count)),
                constant => constant.clone(),
            });
            function.call(&operands.collect::<Vec<_>>(), count)
        });
        columns::concat(&pieces.collect::<Result<Vec<_>>>()?)
    }

    /// Evaluates an argument that can fail only for the rows whose result it decides.
    fn short_circuit(&self, call: &Call, operands: &mut Vec<Operand>) -> Result<()> {
        let mut undecided = BooleanBuffer::new_set(self.block.rows);
        // The rows that the last condition of an `if` chose, while its branch is still to come.
        let mut chosen = None;
        for (position, argument) in call.arguments.iter().enumerate() {
            let operand = match argument.can_fail() {
                true => Operand::Column(self.evaluate_where(argument, chosen.as_ref().unwrap_or(&undecided))?),
                false => self.evaluate(argument)?,
            };
            if chosen.take().is_none() && position + 1 < call.arguments.len() {
                let condition = truth(&operand.clone().into_column(self.block.rows)?, argument.ty())?;
                let decided = true_rows(&if call.name == "and" { arrow::compute::not(&condition)? } else { condition });
                if matches!(call.name, "if" | "multiIf") {
                    chosen = Some(&undecided & &decided);
                }
                undecided = &undecided & &!&decided;
            }
            operands.push(operand);
        }
        Ok(())
    }

    /// The values of these rows alone. The others get the type's default.
    fn evaluate_where(&self, expr: &Expr, rows: &BooleanBuffer) -> Result<ArrayRef> {
        match rows.count_set_bits() {
            0 => Ok(expr.ty().defaults(rows.len())),
            count if count == rows.len() => self.evaluate(expr)?.into_column(count),
            count => {
                let projection =
                    Projection { limits: self.projection.limits.clone(), ..Projection::new(vec![expr.clone()]) };
                let inputs = projection.input_slots().map(|slot| self.input(slot)).collect::<Result<Vec<_>>>()?;
                let block = columns::filter(&inputs, rows)?;
                let values = Evaluation { projection: &projection, block: &block, ..*self }.evaluate(expr)?;
                columns::scatter(&values.into_column(count)?, rows, expr.ty())
            }
        }
    }
}
