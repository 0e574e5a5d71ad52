//! The accumulator of `topK`. It counts every distinct value, so its answer is exact in whatever order rows come.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray, UInt64Array};
use arrow::datatypes::{DataType, UInt64Type};
use datafusion_common::utils::SingleRowListArrayBuilder;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{Accumulator, AggregateUDF, Volatility, create_udaf};
use foldhash::fast::RandomState;
use hashbrown::HashMap;

/// Takes values as bytes that keep their order, and gives the `k` most frequent. Of equally frequent ones, the least wins.
pub(super) fn function(k: usize) -> Arc<AggregateUDF> {
    let [values, counts] = [DataType::LargeBinary, DataType::UInt64].map(|item| DataType::new_list(item, true));
    Arc::new(create_udaf(
        "topK",
        vec![DataType::LargeBinary],
        Arc::new(values.clone()),
        Volatility::Immutable,
        Arc::new(move |_| Ok(Box::new(Counts { k, counts: HashMap::default(), value_bytes: 0 }))),
        Arc::new(vec![values, counts]),
    ))
}

#[derive(Debug)]
struct Counts {
    k: usize,
    counts: HashMap<Vec<u8>, u64, RandomState>,
    /// Of the keys of `counts`.
    value_bytes: usize,
}

impl Counts {
    fn add(&mut self, value: &[u8], count: u64) {
        let known = self.counts.entry_ref(value).or_default();
        self.value_bytes += if *known == 0 { value.len() } else { 0 };
        *known += count;
    }
}

fn list(items: ArrayRef) -> ScalarValue {
    SingleRowListArrayBuilder::new(items).build_list_scalar()
}

impl Accumulator for Counts {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        values[0].as_binary::<i64>().iter().flatten().for_each(|value| self.add(value, 1));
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
        let values = LargeBinaryArray::from_iter_values(self.counts.keys());
        Ok(vec![list(Arc::new(values)), list(Arc::new(UInt64Array::from_iter_values(self.counts.values().copied())))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let [values, counts] = [0, 1].map(|state| states[state].as_list::<i32>().iter().flatten());
        for (values, counts) in values.zip(counts) {
            let counted = values.as_binary::<i64>().iter().flatten().zip(counts.as_primitive::<UInt64Type>().values());
            counted.for_each(|(value, count)| self.add(value, *count));
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut ranked: Vec<_> = self.counts.iter().map(|(value, count)| (Reverse(*count), value)).collect();
        if ranked.len() > self.k {
            ranked.select_nth_unstable(self.k);
            ranked.truncate(self.k);
        }
        ranked.sort_unstable();
        Ok(list(Arc::new(LargeBinaryArray::from_iter_values(ranked.into_iter().map(|(_, value)| value)))))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.counts.allocation_size() + self.value_bytes
    }
}
