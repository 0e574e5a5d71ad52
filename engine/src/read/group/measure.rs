//! What to group by, and what to total.

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_index::{ColumnId, Domain, Scalar, Summary};
use grainlog_types::{Block, ColumnType};

use super::groups::Key;
use crate::Result;
use crate::column::ColumnLayout;
use crate::read::plan::Plan;
use crate::read::scan::Scan;

/// An expression that only the caller can evaluate. Equal inputs must give it equal results.
pub trait Computed: Send + Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[ColumnId];

    /// The type of what [`Self::evaluate`] gives.
    fn result_type(&self) -> &ColumnType;

    /// Whether it has one column, cannot fail, and gives to every value between two others what it gives to both.
    fn is_monotonic(&self) -> bool;

    /// Its value for each row of a block of [`Self::columns`].
    fn evaluate(&self, block: &Block) -> grainlog_types::Result<ArrayRef>;
}

/// A key to group by, or the values to total.
#[derive(Clone)]
pub enum Input {
    /// A stored column.
    Column(ColumnId),
    /// An expression of stored columns.
    Computed(Arc<dyn Computed>),
}

/// All but `Rows` pass over NULLs. A count is an Int64, and the others are NULL for a group with no values.
#[derive(Clone)]
pub enum Measure {
    /// The number of rows.
    Rows,
    /// The number of values.
    Count(Input),
    /// Of a number, as an Int64, a UInt64 or a Float64. Integers wrap.
    Sum(Input),
    /// Of a number or a time. It is NaN only if every value is.
    Min(Input),
    /// As `Min`.
    Max(Input),
}

impl Input {
    pub(super) fn ty<'a>(&'a self, plan: &'a Plan) -> Result<&'a ColumnType> {
        match self {
            Self::Column(id) => plan.schema.column_type(*id),
            Self::Computed(computed) => Ok(computed.result_type()),
        }
    }

    pub(super) fn as_key(&self, scan: &Scan) -> Result<Key> {
        const MAX_DENSE_WORDS: u64 = 1 << 22;
        let (plan, mut whole) = (&scan.plan, Summary::default());
        let domain = ColumnLayout::of(self.ty(plan)?).domain;
        if let Self::Column(id) = *self
            && domain != Domain::Bytes
        {
            for source in &plan.sources {
                whole.range = whole.merge(source.summary(id, None).map_err(source.damaged())?).range;
            }
        }
        // Clearing the table must cost little beside the rows that it will serve.
        let widest = MAX_DENSE_WORDS.min(scan.runs() as u64 * 16_384);
        let widest = widest.min((plan.progress.reservation().working_room() / size_of::<u32>()) as u64);
        let dense = match whole.range {
            Some((Scalar::Word(min), Scalar::Word(max))) if max.wrapping_sub(min) < widest => Some(min..=max),
            _ => None,
        };
        Ok(Key { domain, dense })
    }
}

impl Measure {
    pub(super) fn input(&self) -> Option<&Input> {
        match self {
            Self::Rows => None,
            Self::Count(input) | Self::Sum(input) | Self::Min(input) | Self::Max(input) => Some(input),
        }
    }
}
