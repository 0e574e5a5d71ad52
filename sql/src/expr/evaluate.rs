//! Evaluates expressions on blocks.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::{ReadProgress, Reservation};
use grainlog_functions::{Function, Meter, Operand, metered, truth};
use grainlog_types::{Block, Error, ErrorCode, Result};

use super::deferred::not_known;
use super::{Call, Expr, ExprKind, Slot};
use crate::block_size::{BLOCK_BYTES, bytes_in, bytes_of};
use crate::columns::{self, true_rows};

/// What the values of one block may take before they count as the query's memory. Every query needs about that.
const UNCOUNTED_BYTES: usize = 2 * BLOCK_BYTES;
const SLOW_CALL_ROWS: usize = 64;

/// Expressions, and the columns that they read.
pub(crate) struct Projection {
    outputs: Vec<Expr>,
    /// Sorted by slot.
    inputs: Vec<Expr>,
    /// One block can take long and need much, so a query's limits are looked at after each call.
    progress: Option<Arc<ReadProgress>>,
}

/// A projection at work on one block.
struct Evaluation<'a> {
    projection: &'a Projection,
    block: &'a Block,
    usage: &'a Usage,
}

/// The memory that the values of one block take.
struct Usage {
    /// Of the results that are still in use.
    held_bytes: Cell<usize>,
    /// Past this, the evaluation is given up, to be tried again on fewer rows.
    most_bytes: usize,
    memory: RefCell<Reservation>,
    progress: Option<Arc<ReadProgress>>,
}

impl Meter for Usage {
    fn allow(&self, more: usize) -> Result<()> {
        self.progress.as_ref().map_or(Ok(()), |progress| progress.check_cancelled())?;
        let bytes = self.held_bytes.get().saturating_add(more);
        if bytes > self.most_bytes {
            return Err(Error::new(ErrorCode::TooLargeStringSize, "The values are too large for one block"));
        }
        self.memory.borrow_mut().resize(bytes.saturating_sub(UNCOUNTED_BYTES))
    }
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
        Self { outputs, inputs, progress: None }
    }

    /// Makes it stop when the query is cancelled, and count towards the query's memory.
    pub(crate) fn within(self, progress: &Arc<ReadProgress>) -> Self {
        Self { progress: Some(progress.clone()), ..self }
    }

    /// The columns that a block must hold, in order.
    pub(crate) fn inputs(&self) -> &[Expr] {
        &self.inputs
    }

    pub(crate) fn input_slots(&self) -> impl Iterator<Item = Slot> {
        self.inputs.iter().filter_map(Expr::as_slot)
    }

    /// The values for all of a block's rows.
    pub(crate) fn apply(&self, block: &Block) -> Result<Block> {
        let first = self.apply_to_first(block, block.rows)?;
        if first.rows == block.rows {
            return Ok(first);
        }
        let (mut memory, mut done, mut bytes) = (self.reservation(), first.rows, bytes_of(&first));
        let mut pieces = vec![first];
        while done < block.rows {
            let piece = self.apply_to_first(&block.slice(done, block.rows - done), pieces[0].rows)?;
            (done, bytes) = (done + piece.rows, bytes + bytes_of(&piece));
            // The pieces, and the whole that they are copied into.
            memory.resize((2 * bytes).saturating_sub(UNCOUNTED_BYTES))?;
            pieces.push(piece);
        }
        columns::concat_blocks(&pieces)
    }

    /// The values for as many of the block's first `rows` as fit in a block, which is at least one.
    pub(crate) fn apply_to_first(&self, block: &Block, rows: usize) -> Result<Block> {
        let mut rows = rows.min(block.rows);
        loop {
            match if rows == block.rows { self.try_apply(block) } else { self.try_apply(&block.slice(0, rows)) } {
                Err(error) if error.code == ErrorCode::TooLargeStringSize && rows > 1 && self.progress.is_some() => {
                    rows = rows.div_ceil(4);
                }
                result => return result,
            }
        }
    }

    /// The first output, for a function that is being called. Its memory counts as that function's.
    pub(super) fn apply_within_call(&self, block: &Block) -> Result<ArrayRef> {
        let usage = self.usage(usize::MAX);
        Evaluation { projection: self, block, usage: &usage }.evaluate(&self.outputs[0])?.into_column(block.rows)
    }

    fn usage(&self, most_bytes: usize) -> Usage {
        let (memory, progress) = (RefCell::new(self.reservation()), self.progress.clone());
        Usage { held_bytes: Cell::new(0), most_bytes, memory, progress }
    }

    fn reservation(&self) -> Reservation {
        self.progress.as_ref().map(|progress| progress.reservation()).unwrap_or_default()
    }

    fn try_apply(&self, block: &Block) -> Result<Block> {
        let can_shrink = block.rows > 1 && self.progress.is_some();
        let most_bytes = if can_shrink { UNCOUNTED_BYTES } else { usize::MAX };
        let usage = Rc::new(self.usage(most_bytes));
        let evaluation = Evaluation { projection: self, block, usage: &usage };
        let columns = self.outputs.iter().map(|output| match evaluation.evaluate(output)? {
            Operand::Column(column) => Ok(column),
            Operand::Constant(value) => {
                let bytes = bytes_in(&value, 0..1).saturating_mul(block.rows);
                usage.allow(bytes)?;
                let column = Operand::Constant(value).into_column(block.rows)?;
                evaluation.hold(bytes).map(|()| column)
            }
        });
        Ok(Block { columns: metered(usage.clone(), || columns.collect::<Result<_>>())?, rows: block.rows })
    }
}

impl Evaluation<'_> {
    fn hold(&self, bytes: usize) -> Result<()> {
        self.usage.allow(bytes)?;
        self.usage.held_bytes.update(|held| held + bytes);
        Ok(())
    }

    fn input(&self, slot: Slot) -> Result<ArrayRef> {
        let position = self.projection.inputs.binary_search_by_key(&Some(slot), Expr::as_slot).ok();
        let column = position.and_then(|position| self.block.columns.get(position));
        column.cloned().ok_or_else(|| Error::new(ErrorCode::LogicalError, "A block lacks a column that was asked for"))
    }

    fn evaluate(&self, expr: &Expr) -> Result<Operand> {
        let call = match expr.kind() {
            ExprKind::Column(slot, _) => return self.input(*slot).map(Operand::Column),
            ExprKind::Constant(value) => return Ok(Operand::Constant(value.clone())),
            ExprKind::Deferred(..) => return Err(not_known(expr)),
            ExprKind::Call(call) => call,
        };
        let (mut operands, held_before) = (Vec::with_capacity(call.arguments.len()), self.usage.held_bytes.get());
        if expr.can_fail() && matches!(call.name, "and" | "or" | "if" | "multiIf") {
            self.short_circuit(call, &mut operands)?;
        } else {
            for argument in &call.arguments {
                operands.push(self.evaluate(argument)?);
            }
        }
        let result = self.call(&call.function, &operands)?;
        self.usage.held_bytes.set(held_before);
        self.hold(bytes_in(&result, 0..result.len())).map(|()| Operand::Column(result))
    }

    fn call(&self, function: &Function, operands: &[Operand]) -> Result<ArrayRef> {
        let rows = self.block.rows;
        let Some(progress) = self.projection.progress.as_ref().filter(|_| function.is_slow() && rows > SLOW_CALL_ROWS)
        else {
            return function.call(operands, rows);
        };
        let pieces = (0..rows).step_by(SLOW_CALL_ROWS).map(|first| {
            progress.check_cancelled()?;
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
                    Projection { progress: self.projection.progress.clone(), ..Projection::new(vec![expr.clone()]) };
                let inputs = projection.input_slots().map(|slot| self.input(slot)).collect::<Result<Vec<_>>>()?;
                let block = columns::filter(&inputs, rows)?;
                let values = Evaluation { projection: &projection, block: &block, ..*self }.evaluate(expr)?;
                columns::scatter(&values.into_column(count)?, rows, expr.ty())
            }
        }
    }
}
