//! A count, a sum, a minimum or a maximum for each group.

use arrow::array::ArrayRef;
use grainlog_index::{Damage, Domain, Scalar, Summary, word};
use grainlog_types::ColumnType;

use super::Measure;
use super::groups::Ids;
use crate::column::{Column, ColumnLayout};
use crate::vector;

/// A sum of floats cannot be reordered by the compiler, so this many are taken side by side.
const LANES: usize = 8;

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
    /// Whether each group has had a value. `None` while every row has had one, which spares a write for each.
    seen: Option<Vec<bool>>,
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
            _ => return None,
        };
        Some(Self { operation, result_type, totals: Vec::new(), seen: None })
    }

    pub(super) fn bytes(&self) -> usize {
        self.totals.len() * (size_of::<u64>() + size_of::<bool>())
    }

    fn counts(&self) -> bool {
        self.operation == Operation::Count
    }

    /// The total of no values, which changes none that it is combined with.
    fn nothing(&self) -> u64 {
        if self.operation == Operation::Min { u64::MAX } else { 0 }
    }

    fn grow(&mut self, groups: usize) {
        self.totals.resize(groups, self.nothing());
        self.seen.iter_mut().for_each(|seen| seen.resize(groups, false));
    }

    /// For when a group may get no value. All that there are so far have had one.
    fn note_a_gap(&mut self) {
        if !self.counts() {
            self.seen.get_or_insert_with(|| vec![true; self.totals.len()]);
        }
    }

    /// For a count. There are `groups` by now.
    pub(super) fn add_rows(&mut self, ids: &Ids, rows: usize, groups: usize) {
        self.grow(groups);
        match ids {
            Ids::One(id) => self.totals[*id as usize] += rows as u64,
            Ids::Each(ids) => ids.iter().for_each(|&id| self.totals[id as usize] += 1),
        }
    }

    /// For a count, where each id stands for so many rows.
    pub(super) fn add_tallies(&mut self, ids: &Ids, rows: &[u32], groups: usize) {
        self.grow(groups);
        ids.each(rows.len()).iter().zip(rows).for_each(|(&id, &rows)| self.totals[id as usize] += u64::from(rows));
    }

    /// For a count, a minimum or a maximum of a whole granule that is all in one group.
    pub(super) fn add_summary(&mut self, ids: &Ids, summary: &Summary<'_>, groups: usize) {
        if self.counts() {
            return self.add_rows(ids, (summary.rows - summary.nulls) as usize, groups);
        }
        let mut ends = Column::new(Domain::Unsigned);
        if let Some((Scalar::Word(min), Scalar::Word(max))) = summary.range {
            ends.words.extend([min, max]);
        }
        ends.words.extend((summary.nans > 0).then_some(word::NAN));
        self.add_values(ids, &ends, groups);
    }

    /// For all but a count.
    pub(super) fn add_values(&mut self, ids: &Ids, values: &Column, groups: usize) {
        if values.has_nulls() || values.len() == 0 {
            self.note_a_gap();
            let present = values.present_rows();
            return self.add_words(&ids.take(&present), &values.take(&present).words, groups);
        }
        self.add_words(ids, &values.words, groups);
    }

    fn add_words(&mut self, ids: &Ids, words: &[u64], groups: usize) {
        self.grow(groups);
        if words.is_empty() {
            return;
        }
        let (nothing, totals) = (self.nothing(), &mut self.totals[..]);
        with_operation!(self.operation, |lift, combine| match ids {
            &Ids::One(id) => {
                let (eights, rest) = words.as_chunks::<LANES>();
                let lanes = vector::widely(
                    #[inline(always)]
                    || {
                        let mut lanes = [nothing; LANES];
                        for eight in eights {
                            lanes.iter_mut().zip(eight).for_each(|(lane, &word)| *lane = combine(*lane, lift(word)));
                        }
                        lanes
                    },
                );
                totals[id as usize] =
                    lanes.into_iter().chain(rest.iter().map(|&word| lift(word))).fold(totals[id as usize], combine);
            }
            Ids::Each(ids) => {
                ids.iter()
                    .zip(words)
                    .for_each(|(&id, &word)| totals[id as usize] = combine(totals[id as usize], lift(word)));
            }
        });
        if let Some(seen) = &mut self.seen {
            ids.each(1).iter().for_each(|&id| seen[id as usize] = true);
        }
    }

    /// `ids` says which of these groups each of the other's is. Its new ones follow these.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32]) {
        if other.seen.is_some() || other.totals.len() < ids.len() {
            self.note_a_gap();
        }
        self.grow(ids.iter().max().map_or(0, |&last| last as usize + 1).max(self.totals.len()));
        let (totals, pairs) = (&mut self.totals[..], ids.iter().zip(&other.totals));
        with_operation!(self.operation, |_lift, combine| {
            pairs.for_each(|(&id, &total)| totals[id as usize] = combine(totals[id as usize], total));
        });
        if let Some(seen) = &mut self.seen {
            for (position, &id) in ids[..other.totals.len()].iter().enumerate() {
                seen[id as usize] |= other.seen.as_ref().is_none_or(|seen| seen[position]);
            }
        }
    }

    pub(super) fn finish(mut self, groups: usize) -> Result<ArrayRef, Damage> {
        if self.totals.len() < groups {
            self.note_a_gap();
        }
        self.grow(groups);
        let mut column = Column::new(ColumnLayout::of(&self.result_type).domain);
        column.words = self.totals;
        let words = column.words.iter_mut();
        match self.operation {
            Operation::Count | Operation::SumSigned => words.for_each(|total| *total = word::from_i64(*total as i64)),
            Operation::SumFloat => words.for_each(|total| *total = word::from_f64(f64::from_bits(*total))),
            Operation::MaxFloat => words.for_each(|total| *total = total.wrapping_sub(1)),
            Operation::SumUnsigned | Operation::Min | Operation::Max => {}
        }
        for (group, _) in self.seen.into_iter().flatten().enumerate().filter(|(_, seen)| !seen) {
            column.words[group] = 0;
            column.mark_null(group);
        }
        column.into_arrow(&self.result_type)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, UInt64Array};

    use super::super::Input;
    use super::*;

    #[test]
    fn a_group_with_no_value_is_null_whichever_thread_had_it() {
        let share = |value: Option<u64>| {
            let measure = Measure::Sum(Input::Column(grainlog_index::ColumnId(1)));
            let (mut totals, mut values) =
                (Totals::new(&measure, &ColumnType::UInt64).unwrap(), Column::new(Domain::Unsigned));
            values.push(value.map(Scalar::Word));
            totals.add_values(&Ids::One(0), &values, 1);
            totals
        };
        for empty in 0..3 {
            let values = [0, 1, 2].map(|group| (group != empty).then_some(group));
            let [mut all, second, third] = values.map(share);
            all.merge(second, &[1]);
            all.merge(third, &[2]);
            assert_eq!(all.finish(3).unwrap().as_primitive(), &UInt64Array::from_iter(values));
        }
    }
}
