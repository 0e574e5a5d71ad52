//! `groupUniqArray`: the distinct values, in order. With a size it keeps the least, as those are the same in whatever
//! order the rows come.

use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryArray, LargeBinaryBuilder, ListBuilder};
use datafusion_common::Result;
use foldhash::fast::RandomState;
use hashbrown::HashSet;

use super::{Parameters, Sketch};

#[derive(Default)]
pub(in crate::aggregate) struct Members {
    values: HashSet<Vec<u8>, RandomState>,
    value_bytes: usize,
    /// The least value that has been dropped. Enough lie below it.
    bound: Option<Vec<u8>>,
}

impl Members {
    #[inline]
    fn add_value(&mut self, value: &[u8], parameters: &Parameters) {
        if self.bound.as_deref().is_some_and(|bound| value >= bound) || self.values.contains(value) {
            return;
        }
        self.values.insert(value.to_vec());
        self.value_bytes += value.len();
        let most = parameters.most_items();
        if self.values.len() / 2 >= most {
            let mut values: Vec<_> = self.values.drain().collect();
            self.bound = Some(values.select_nth_unstable(most).1.clone());
            values.truncate(most);
            self.value_bytes = values.iter().map(Vec::len).sum();
            self.values.extend(values);
        }
    }
}

impl Sketch for Members {
    type Values = LargeBinaryArray;
    type State = Vec<Vec<u8>>;

    fn new(_: &Parameters) -> Result<Self> {
        Ok(Self::default())
    }

    #[inline]
    fn add(&mut self, values: &LargeBinaryArray, row: usize, parameters: &Parameters) -> Result<()> {
        self.add_value(values.value(row), parameters);
        Ok(())
    }

    fn into_state(self) -> Self::State {
        self.values.into_iter().collect()
    }

    fn merge(&mut self, values: Self::State, parameters: &Parameters) -> Result<()> {
        values.iter().for_each(|value| self.add_value(value, parameters));
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.values.allocation_size() + self.value_bytes
    }

    fn results(groups: Vec<Self>, parameters: &Parameters) -> Result<ArrayRef> {
        let mut lists = ListBuilder::new(LargeBinaryBuilder::new());
        for mut values in groups.into_iter().map(Self::into_state) {
            values.sort_unstable();
            lists.append_value(values.into_iter().take(parameters.most_items()).map(Some));
        }
        Ok(Arc::new(lists.finish()))
    }
}
