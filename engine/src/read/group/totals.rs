//! One measure's running result for each group.

use arrow::array::ArrayRef;
use grainlog_index::{Damage, Domain, Scalar, Summary, word};
use grainlog_types::ColumnType;

use super::Measure;
use super::groups::Ids;
use crate::column::{Column, ColumnLayout};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Count,
    SumSigned,
    SumUnsigned,
    SumFloat,
    Min,
    Max,
    /// NaN's word is the greatest, so one is added to each word to make it the least.
    MaxFloat,
}

pub(super) struct Totals {
    operation: Operation,
    result_type: ColumnType,
    totals: Vec<u64>,
    /// Whether each group has had a value.
    seen: Vec<bool>,
}

/// Runs `$body` with `$lift`, from a value's word to a total, and `$combine` for two totals, as closures of their own
/// types, so that each operation gets a loop with no choice left in it.
macro_rules! with_operation {
    ($operation:expr, |$lift:ident, $combine:ident| $body:expr) => {{
        macro_rules! arm {
            ($lifted:expr, $combined:expr) => {{
                let ($lift, $combine) = ($lifted, $combined);
                $body
            }};
        }
        match $operation {
            Operation::Count => arm!(|_: u64| 1u64, u64::wrapping_add),
            Operation::SumSigned => arm!(|value: u64| word::to_i64(value) as u64, u64::wrapping_add),
            Operation::SumUnsigned => arm!(|value: u64| value, u64::wrapping_add),
            Operation::SumFloat => {
                arm!(|value: u64| word::to_f64(value).to_bits(), |a: u64, b: u64| (f64::from_bits(a)
                    + f64::from_bits(b))
                .to_bits())
            }
            Operation::Min => arm!(|value: u64| value, u64::min),
            Operation::Max => arm!(|value: u64| value, u64::max),
            Operation::MaxFloat => arm!(|value: u64| value.wrapping_add(1), u64::max),
        }
    }};
}

impl Totals {
    pub(super) const GROUP_BYTES: usize = size_of::<u64>() + size_of::<bool>();
    /// `None` if the measure cannot be taken of this type.
    pub(super) fn new(measure: &Measure, ty: &ColumnType) -> Option<Self> {
        let (operation, result_type) = match (measure, ColumnLayout::of(ty).domain) {
            (Measure::Rows | Measure::Count(_), _) => (Operation::Count, ColumnType::Int64),
            (_, Domain::Bytes) => return None,
            (Measure::Sum(_), Domain::Signed) => (Operation::SumSigned, ColumnType::Int64),
            (Measure::Sum(_), Domain::Unsigned) => (Operation::SumUnsigned, ColumnType::UInt64),
            (Measure::Sum(_), Domain::Float) => (Operation::SumFloat, ColumnType::Float64),
            (Measure::Min(_), _) => (Operation::Min, ty.clone()),
            (Measure::Max(_), Domain::Float) => (Operation::MaxFloat, ty.clone()),
            (Measure::Max(_), _) => (Operation::Max, ty.clone()),
        };
        Some(Self { operation, result_type, totals: Vec::new(), seen: Vec::new() })
    }

    pub(super) fn grow(&mut self, groups: usize) {
        self.totals.resize(groups, if self.operation == Operation::Min { u64::MAX } else { 0 });
        self.seen.resize(groups, false);
    }

    /// For a count.
    pub(super) fn add_rows(&mut self, ids: &Ids, rows: usize) {
        match ids {
            Ids::One(id) => self.totals[*id as usize] += rows as u64,
            Ids::Each(ids) => ids.iter().for_each(|&id| self.totals[id as usize] += 1),
        }
    }

    /// For a count, a minimum or a maximum of a whole granule that is all in one group.
    pub(super) fn add_summary(&mut self, ids: &Ids, summary: &Summary<'_>) {
        if self.operation == Operation::Count {
            return self.add_rows(ids, (summary.rows - summary.nulls) as usize);
        }
        let mut ends = Column::new(Domain::Unsigned);
        if let Some((Scalar::Word(min), Scalar::Word(max))) = summary.range {
            ends.words.extend([min, max]);
        }
        ends.words.extend((summary.nans > 0).then_some(word::NAN));
        self.add_values(ids, &ends);
    }

    pub(super) fn add_values(&mut self, ids: &Ids, values: &Column) {
        if !values.is_plain_words() {
            let present = || (0..values.len()).filter(|&row| !values.is_null(row));
            let words: Vec<_> = present().map(|row| values.words.get(row).copied().unwrap_or_default()).collect();
            match ids {
                Ids::One(_) => self.add_words(ids, &words),
                Ids::Each(ids) => self.add_words(&Ids::Each(present().map(|row| ids[row]).collect()), &words),
            }
        } else {
            self.add_words(ids, &values.words);
        }
    }

    fn add_words(&mut self, ids: &Ids, words: &[u64]) {
        let (totals, seen) = (&mut self.totals, &mut self.seen);
        with_operation!(self.operation, |lift, combine| match ids {
            &Ids::One(id) => {
                totals[id as usize] = words.iter().fold(totals[id as usize], |total, &word| combine(total, lift(word)));
                seen[id as usize] |= !words.is_empty();
            }
            Ids::Each(ids) => ids.iter().zip(words).for_each(|(&id, &word)| {
                totals[id as usize] = combine(totals[id as usize], lift(word));
                seen[id as usize] = true;
            }),
        });
    }

    /// `ids` says which of these `groups` each of the other's groups is.
    pub(super) fn merge(&mut self, other: Self, ids: &Ids, groups: usize) {
        self.grow(groups);
        for (position, (total, seen)) in other.totals.into_iter().zip(other.seen).enumerate() {
            let id = match ids {
                Ids::One(id) => *id,
                Ids::Each(ids) => ids[position],
            } as usize;
            self.totals[id] = with_operation!(self.operation, |_lift, combine| combine(self.totals[id], total));
            self.seen[id] |= seen;
        }
    }

    pub(super) fn finish(mut self, groups: usize) -> Result<ArrayRef, Damage> {
        self.grow(groups);
        let mut column = Column::new(ColumnLayout::of(&self.result_type).domain);
        for (total, seen) in self.totals.into_iter().zip(self.seen) {
            let word = match self.operation {
                Operation::Count | Operation::SumSigned => word::from_i64(total as i64),
                Operation::SumFloat => word::from_f64(f64::from_bits(total)),
                Operation::MaxFloat => total.wrapping_sub(1),
                Operation::SumUnsigned | Operation::Min | Operation::Max => total,
            };
            column.push((seen || self.operation == Operation::Count).then_some(Scalar::Word(word)));
        }
        column.into_arrow(&self.result_type)
    }
}
