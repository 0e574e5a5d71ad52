//! The accumulator of `topK` and `groupUniqArray` over a window. It counts every distinct value, so that rows can leave
//! it again.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray};
use arrow::datatypes::DataType;
use datafusion_common::utils::SingleRowListArrayBuilder;
use datafusion_common::{Result, ScalarValue, internal_err};
use datafusion_expr::{Accumulator, AggregateUDF, Volatility, create_udaf};
use foldhash::fast::RandomState;
use hashbrown::HashMap;

/// The first `k` by their counts. Of equally frequent ones, the least wins.
pub(super) fn most_frequent<T: Ord>(counts: impl Iterator<Item = (T, u64)>, k: usize) -> impl Iterator<Item = T> {
    let mut ranked: Vec<_> = counts.map(|(value, count)| (Reverse(count), value)).collect();
    if ranked.len() > k {
        ranked.select_nth_unstable(k);
        ranked.truncate(k);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, value)| value)
}

/// Takes values as bytes that keep their order, and gives the `k` most frequent, or else the least.
pub(super) fn function(k: usize, by_count: bool) -> Arc<AggregateUDF> {
    Arc::new(create_udaf(
        "topK",
        vec![DataType::LargeBinary],
        Arc::new(DataType::new_list(DataType::LargeBinary, true)),
        Volatility::Immutable,
        Arc::new(move |_| Ok(Box::new(Counts { k, by_count, counts: HashMap::default(), value_bytes: 0 }))),
        Arc::default(),
    ))
}

#[derive(Debug)]
struct Counts {
    k: usize,
    by_count: bool,
    counts: HashMap<Vec<u8>, u64, RandomState>,
    /// Of the keys of `counts`.
    value_bytes: usize,
}

impl Accumulator for Counts {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_binary::<i64>().iter().flatten() {
            let known = self.counts.entry_ref(value).or_default();
            self.value_bytes += if *known == 0 { value.len() } else { 0 };
            *known += 1;
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_binary::<i64>().iter().flatten() {
            match self.counts.get_mut(value) {
                Some(count) if *count > 1 => *count -= 1,
                _ => self.value_bytes -= self.counts.remove(value).map_or(0, |_| value.len()),
            }
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("A window's totals are never merged")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        self.state().map(drop)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let counts = self.counts.iter().map(|(value, &count)| (value, if self.by_count { count } else { 1 }));
        let values = most_frequent(counts, self.k);
        Ok(SingleRowListArrayBuilder::new(Arc::new(LargeBinaryArray::from_iter_values(values))).build_list_scalar())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.counts.allocation_size() + self.value_bytes
    }
}
