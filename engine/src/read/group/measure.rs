//! What to group by, and what to total.

use std::ops::RangeInclusive;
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

    /// If it has one column and cannot fail, the words of that for which it keeps their order. It then gives to every
    /// word between two of them what it gives to both.
    fn monotonic_words(&self) -> Option<RangeInclusive<u64>>;

    /// Whether it reads one column of text, and has one value for all texts of one [shape](grainlog_index::shape).
    fn goes_by_shape(&self) -> bool {
        false
    }

    /// Its value for each row of a block of [`Self::columns`].
    fn evaluate(&self, block: &Block) -> grainlog_types::Result<ArrayRef>;
}

/// A total that only the caller can take. It must not depend on the order of the rows, or on how they are shared out.
pub trait Fold: Send + Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[ColumnId];

    /// One thread's share, with no rows yet.
    fn start(&self) -> grainlog_types::Result<Box<dyn Folding>>;
}

/// A [`Fold`] under way. Groups are numbered from zero, and `count` is how many there are by now.
pub trait Folding: Send {
    /// Takes a block of [`Fold::columns`], and the group of each of its rows.
    fn add(&mut self, block: &Block, groups: &[u32], count: usize) -> grainlog_types::Result<()>;

    /// About how much memory it takes.
    fn bytes(&self) -> usize;

    /// A row for each of its `count` groups, for [`Self::merge`].
    fn into_states(self: Box<Self>, count: usize) -> grainlog_types::Result<Vec<ArrayRef>>;

    /// Takes another share's states, and the group of each.
    fn merge(&mut self, states: &[ArrayRef], groups: &[u32], count: usize) -> grainlog_types::Result<()>;

    /// Each group's result.
    fn finish(self: Box<Self>, count: usize) -> grainlog_types::Result<ArrayRef>;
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
    /// The number of distinct values, which differ if their bits do.
    Distinct(Input),
    /// Of numbers or times other than NaN, in order, the one at each of these shares of the way. A group has a list of
    /// them, which are NULL if it has no value.
    Quantiles(Input, Vec<f64>),
    /// A list of the values, in the order in which they are stored.
    Listed(Input),
    /// The value in one row of the group. Only that row's is read, so one that is computed must never be NULL, or fail.
    Chosen(Input, Choice),
    /// Whatever the caller makes of the rows.
    Folded(Arc<dyn Fold>),
}

/// Which row of a group to choose. It passes over those in which its key, a number or a time, is NULL.
#[derive(Clone)]
pub struct Choice {
    /// With none, all rows tie.
    pub key: Option<Input>,
    /// Whether the greatest key wins, and not the least. NaN loses either way.
    pub is_greatest: bool,
    /// Whether the last in storage order wins a tie, and not the first.
    pub is_last: bool,
}

impl Input {
    pub(super) fn columns(&self) -> &[ColumnId] {
        match self {
            Self::Column(id) => std::slice::from_ref(id),
            Self::Computed(computed) => computed.columns(),
        }
    }

    pub(super) fn ty<'a>(&'a self, plan: &'a Plan) -> Result<&'a ColumnType> {
        match self {
            Self::Column(id) => plan.schema.column_type(*id),
            Self::Computed(computed) => Ok(computed.result_type()),
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Column(a), Self::Column(b)) => a == b,
            (Self::Computed(a), Self::Computed(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    pub(super) fn as_key(&self, scan: &Scan) -> Result<Key> {
        const MAX_DENSE_WORDS: u64 = 1 << 22;
        let (plan, mut whole) = (&scan.plan, Summary::default());
        let domain = ColumnLayout::of(self.ty(plan)?).domain;
        if let Self::Column(id) = *self
            && domain != Domain::Bytes
        {
            for source in scan.sources() {
                whole.range = whole.merge(source.summary(id, None).map_err(source.damaged())?).range;
            }
        }
        // Clearing the table must cost little beside the rows that it will serve.
        let widest = MAX_DENSE_WORDS.min(scan.runs() as u64 * 65_536);
        let widest = widest.min((plan.progress.reservation().working_room() / size_of::<u32>()) as u64);
        let dense = match whole.range {
            Some((Scalar::Word(min), Scalar::Word(max))) if max.wrapping_sub(min) < widest => Some(min..=max),
            _ => None,
        };
        Ok(Key { domain, dense })
    }
}

impl Measure {
    /// If it needs nothing but the values of one input, what that is.
    pub(super) fn input(&self) -> Option<&Input> {
        match self {
            Self::Count(input) | Self::Sum(input) | Self::Min(input) | Self::Max(input) => Some(input),
            Self::Distinct(input) | Self::Quantiles(input, _) | Self::Listed(input) => Some(input),
            Self::Rows | Self::Chosen(..) | Self::Folded(_) => None,
        }
    }

    /// The columns that it reads of every row.
    pub(super) fn scanned_columns(&self) -> &[ColumnId] {
        match self {
            Self::Chosen(_, choice) => choice.key.as_ref().map_or(&[], Input::columns),
            Self::Folded(fold) => fold.columns(),
            _ => self.input().map_or(&[], Input::columns),
        }
    }

    /// Whether its results over some rows, and over the others, are enough to give that over all.
    pub fn can_be_combined(&self) -> bool {
        match self {
            Self::Rows | Self::Count(_) | Self::Sum(_) | Self::Min(_) | Self::Max(_) => true,
            Self::Distinct(_) | Self::Quantiles(..) | Self::Listed(_) | Self::Chosen(..) | Self::Folded(_) => false,
        }
    }
}
