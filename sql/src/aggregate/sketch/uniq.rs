//! `uniq`: a set of hashes, and then a HyperLogLog. Either depends only on which values there are.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, UInt64Array};
use datafusion_common::Result;
use datafusion_common::hash_utils::{RandomState, create_hashes};
use datasketches::hll::{HllSketch, HllType, HllUnion};
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::{Parameters, Sketch, unexpected};
use crate::error::from_datafusion;

/// As in ClickHouse.
const MAX_EXACT: usize = 1 << 16;
/// So many registers take 64 KiB, and give a standard error of 0.4%.
const REGISTER_BITS: u8 = 16;

pub(in crate::aggregate) enum Uniq {
    Exact(HashTable<u64>),
    Estimated(Box<HllUnion>),
}

#[derive(Serialize, Deserialize)]
pub(in crate::aggregate) enum State {
    Exact(Vec<u64>),
    Estimated(Vec<u8>),
}

impl Uniq {
    /// The prepared column, from one whose values are equal if their bits are.
    pub(in crate::aggregate) fn hashes(values: ArrayRef) -> grainlog_types::Result<ArrayRef> {
        let (mut hashes, nulls) = (vec![0; values.len()], values.logical_nulls());
        create_hashes(&[values], &RandomState::with_seed(0), &mut hashes).map_err(from_datafusion)?;
        Ok(Arc::new(UInt64Array::new(hashes.into(), nulls)))
    }

    #[inline]
    fn add_hash(&mut self, hash: u64) -> Result<()> {
        match self {
            Self::Estimated(sketch) => sketch.update_value(hash),
            Self::Exact(hashes) => {
                hashes.entry(hash, |&other| other == hash, |&other| other).or_insert(hash);
                if hashes.len() > MAX_EXACT {
                    self.go_on_with(HllUnion::new(REGISTER_BITS).map_err(unexpected)?);
                }
            }
        }
        Ok(())
    }

    /// Adds what it holds to another sketch, and becomes that.
    fn go_on_with(&mut self, mut sketch: HllUnion) {
        match self {
            Self::Exact(hashes) => hashes.iter().for_each(|&hash| sketch.update_value(hash)),
            Self::Estimated(own) => sketch.update(&own.to_sketch(HllType::Hll8)),
        }
        *self = Self::Estimated(Box::new(sketch));
    }
}

impl Sketch for Uniq {
    type Values = UInt64Array;
    type State = State;

    fn new(_: &Parameters) -> Result<Self> {
        Ok(Self::Exact(HashTable::new()))
    }

    #[inline]
    fn add(&mut self, hashes: &UInt64Array, row: usize, _: &Parameters) -> Result<()> {
        self.add_hash(hashes.value(row))
    }

    fn into_state(self) -> State {
        match self {
            Self::Exact(hashes) => State::Exact(hashes.into_iter().collect()),
            Self::Estimated(sketch) => State::Estimated(sketch.serialize(HllType::Hll8)),
        }
    }

    fn merge(&mut self, state: State, _: &Parameters) -> Result<()> {
        match state {
            State::Exact(hashes) => hashes.into_iter().try_for_each(|hash| self.add_hash(hash)),
            State::Estimated(bytes) => {
                let mut sketch = HllUnion::new(REGISTER_BITS).map_err(unexpected)?;
                sketch.update(&HllSketch::deserialize(&bytes).map_err(unexpected)?);
                self.go_on_with(sketch);
                Ok(())
            }
        }
    }

    fn bytes(&self) -> usize {
        if let Self::Exact(hashes) = self { hashes.allocation_size() } else { 1 << REGISTER_BITS }
    }

    fn results(groups: Vec<Self>, _: &Parameters) -> Result<ArrayRef> {
        let count = |group: Self| match group {
            Self::Exact(hashes) => hashes.len() as i64,
            // The library's usual estimate follows the order in which the values came.
            Self::Estimated(sketch) => (sketch.composite_estimate().round() as i64).max(MAX_EXACT as i64 + 1),
        };
        Ok(Arc::new(Int64Array::from_iter_values(groups.into_iter().map(count))))
    }
}
