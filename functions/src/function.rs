//! A function bound to its argument types, and what it runs on.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;
use grainlog_types::{ColumnType, Result};

use crate::meter::check_size;

/// The values of one argument for a block of rows.
#[derive(Clone, Debug)]
pub enum Operand {
    /// A value for each row.
    Column(ArrayRef),
    /// One row, which stands for every row.
    Constant(ArrayRef),
}

impl Operand {
    /// A column of `rows` values. A constant is repeated, unless that would be too large.
    pub fn into_column(self, rows: usize) -> Result<ArrayRef> {
        match self {
            Self::Column(column) => Ok(column),
            Self::Constant(value) if rows <= 1 => Ok(value.slice(0, rows)),
            Self::Constant(value) => {
                // A copy drops whatever else shares the value's buffers, so that its size is its own.
                let value = take(&value, &UInt32Array::from(vec![0]), None)?;
                if !value.data_type().is_primitive() {
                    check_size(value.to_data().get_slice_memory_size()?.saturating_mul(rows))?;
                }
                Ok(take(&value, &UInt32Array::from(vec![0; rows]), None)?)
            }
        }
    }

    pub(crate) fn array(&self) -> &ArrayRef {
        let (Self::Column(array) | Self::Constant(array)) = self;
        array
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    /// Where `row` is in [`Self::array`].
    #[inline]
    pub(crate) fn index(&self, row: usize) -> usize {
        if self.is_constant() { 0 } else { row }
    }

    /// Tells whether a row is NULL.
    pub(crate) fn null_test(&self) -> impl Fn(usize) -> bool {
        let nulls = self.array().logical_nulls();
        move |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(self.index(row)))
    }

    pub(crate) fn map(&self, change: impl FnOnce(&ArrayRef) -> Result<ArrayRef>) -> Result<Self> {
        Ok(match self {
            Self::Column(column) => Self::Column(change(column)?),
            Self::Constant(value) => Self::Constant(change(value)?),
        })
    }
}

type Kernel = dyn Fn(&[Operand], usize) -> Result<ArrayRef> + Send + Sync;

/// A scalar function bound to the types of its arguments.
#[derive(Clone)]
pub struct Function {
    result: ColumnType,
    kernel: Arc<Kernel>,
    is_deterministic: bool,
    can_fail: bool,
    is_slow: bool,
}

impl Function {
    /// The type of the columns that [`Self::call`] gives.
    pub fn result_type(&self) -> &ColumnType {
        &self.result
    }

    /// Gives a column of `rows` values. The operands are those of the arguments that it was bound to, in order.
    pub fn call(&self, operands: &[Operand], rows: usize) -> Result<ArrayRef> {
        if rows == 0 {
            Ok(self.result.defaults(0))
        } else if self.is_deterministic && operands.iter().all(Operand::is_constant) {
            Operand::Constant((self.kernel)(operands, 1)?).into_column(rows)
        } else {
            (self.kernel)(operands, rows)
        }
    }

    /// False for `rand`, `sleep`, `materialize` and their kin, whose calls must never be folded or shared.
    pub fn is_deterministic(&self) -> bool {
        self.is_deterministic
    }

    /// Whether a value can make a call fail, so that `if`, `and` and `or` must keep the rows they rule out from it.
    pub fn can_fail(&self) -> bool {
        self.can_fail
    }

    /// Whether one row can take milliseconds, so that a caller who wants to stop promptly gives it few at a time.
    pub fn is_slow(&self) -> bool {
        self.is_slow
    }

    pub(crate) fn new(
        result: ColumnType,
        kernel: impl Fn(&[Operand], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self { result, kernel: Arc::new(kernel), is_deterministic: true, can_fail: false, is_slow: false }
    }

    /// A function of its first argument, where any others are constants that were read when it was bound.
    pub(crate) fn unary(
        result: ColumnType,
        kernel: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self::new(result, move |operands, rows| operands[0].map(&kernel)?.into_column(rows))
    }

    pub(crate) fn constant(result: ColumnType, value: ArrayRef) -> Self {
        Self::new(result, move |_, rows| Operand::Constant(value.clone()).into_column(rows))
    }

    /// Gives its first argument as it is, under another type.
    pub(crate) fn identity(result: ColumnType) -> Self {
        Self::unary(result, |column| Ok(column.clone()))
    }

    /// A function whose `kernel` calls this one. It takes over whether this one can fail, is slow and is deterministic.
    pub(crate) fn wrap(
        self,
        result: ColumnType,
        kernel: impl Fn(&Self, &[Operand], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let Self { is_deterministic, can_fail, is_slow, .. } = self;
        Self {
            is_deterministic,
            can_fail,
            is_slow,
            ..Self::new(result, move |operands, rows| kernel(&self, operands, rows))
        }
    }

    /// Renames the result to a type that is held in the same way.
    pub(crate) fn typed(self, result: ColumnType) -> Self {
        Self { result, ..self }
    }

    pub(crate) fn failing_if(self, can_fail: bool) -> Self {
        Self { can_fail: self.can_fail || can_fail, ..self }
    }

    pub(crate) fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }

    pub(crate) fn nondeterministic(self) -> Self {
        Self { is_deterministic: false, ..self }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function -> {}", self.result)
    }
}
