//! `topK`: a count for each value, of which the rarer half are forgotten whenever there are too many.
//!
//! Which those are depends on the order of the rows. So past that point the rows must come as one stream, and where
//! a spill could cut that stream, nothing is forgotten.

use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryArray, LargeBinaryBuilder, ListBuilder};
use datafusion_common::{DataFusionError, Result};
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use grainlog_types::{Error, ErrorCode};

use super::{Parameters, Sketch, unexpected};
use crate::aggregate::top_k::most_frequent;

/// The table grows to at least this many slots, and forgets nothing until three in four are taken.
const MIN_SLOTS: usize = 1 << 17;
const SLOTS_PER_ITEM: usize = 4;
const MAX_SLOTS: usize = 1 << 30;

/// Takes values as bytes that keep their order.
pub(in crate::aggregate) struct Frequent {
    counts: FrequentItemsSketch<Vec<u8>>,
    /// The first K distinct values. They fill the answer if hardly any value recurs, and so none is remembered.
    spares: Vec<Vec<u8>>,
    /// About what the values in both take.
    value_bytes: usize,
}

fn k_of(parameters: &Parameters) -> usize {
    parameters.values[0] as usize
}

impl Frequent {
    #[inline]
    fn add_count(&mut self, value: &[u8], count: u64, parameters: &Parameters) -> Result<()> {
        let before = self.counts.num_retained();
        self.counts.update_with_weight_ref(value, count);
        let (after, has_forgotten) = (self.counts.num_retained(), self.counts.maximum_error() > 0);
        if has_forgotten && parameters.refuses_order {
            let error = Error::new(ErrorCode::MemoryLimitExceeded, "topK has too many values to count them all");
            return Err(DataFusionError::External(error.into()));
        }
        if after < before {
            self.value_bytes = self.value_bytes / before * after + self.spares.iter().map(Vec::len).sum::<usize>();
        } else if after > before {
            self.value_bytes += value.len();
            if !has_forgotten && self.spares.len() < k_of(parameters) {
                self.spares.push(value.to_vec());
                self.value_bytes += value.len();
            }
        }
        Ok(())
    }
}

impl Sketch for Frequent {
    type Values = LargeBinaryArray;
    type State = Vec<(Vec<u8>, u64)>;

    fn new(parameters: &Parameters) -> Result<Self> {
        let least = if parameters.may_spill { MAX_SLOTS } else { MIN_SLOTS };
        let slots = k_of(parameters).saturating_mul(SLOTS_PER_ITEM).clamp(least, MAX_SLOTS).next_power_of_two();
        Ok(Self { counts: FrequentItemsSketch::new(slots).map_err(unexpected)?, spares: Vec::new(), value_bytes: 0 })
    }

    #[inline]
    fn add(&mut self, values: &LargeBinaryArray, row: usize, parameters: &Parameters) -> Result<()> {
        self.add_count(values.value(row), 1, parameters)
    }

    /// Each value that is remembered, with how often it is sure to have come.
    fn into_state(self) -> Self::State {
        let Self { counts, spares, .. } = self;
        let forgotten = spares.into_iter().filter(|value| counts.lower_bound(value) == 0).map(|value| (value, 1));
        let kept = counts.frequent_items(ErrorType::NoFalseNegatives);
        kept.into_iter().map(|row| (row.item().clone(), row.lower_bound())).chain(forgotten).collect()
    }

    fn merge(&mut self, state: Self::State, parameters: &Parameters) -> Result<()> {
        state.into_iter().try_for_each(|(value, count)| self.add_count(&value, count, parameters))
    }

    fn bytes(&self) -> usize {
        self.counts.estimated_size() + self.spares.capacity() * size_of::<Vec<u8>>() + self.value_bytes
    }

    fn results(groups: Vec<Self>, parameters: &Parameters) -> Result<ArrayRef> {
        let mut lists = ListBuilder::new(LargeBinaryBuilder::new());
        for group in groups {
            lists.append_value(most_frequent(group.into_state().into_iter(), k_of(parameters)).map(Some));
        }
        Ok(Arc::new(lists.finish()))
    }
}
