//! The distinct values of one integer key, with nothing to total.
//!
//! A table of groups must also number each row's group, which makes it half as fast as this set.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, UInt64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, UInt64Type};
use foldhash::fast::RandomState;
use grainlog_types::Result;
use hashbrown::HashSet;

pub(super) struct DistinctIntegers {
    ty: DataType,
    /// Each value's bits, once it is widened.
    seen: HashSet<u64, RandomState>,
    has_null: bool,
}

impl DistinctIntegers {
    pub(super) fn new(ty: DataType) -> Self {
        Self { ty, seen: HashSet::default(), has_null: false }
    }

    pub(super) fn len(&self) -> usize {
        self.seen.len() + usize::from(self.has_null)
    }

    pub(super) fn bytes(&self) -> usize {
        self.seen.allocation_size()
    }

    pub(super) fn add(&mut self, values: &ArrayRef) -> Result<()> {
        self.has_null |= values.null_count() > 0;
        if self.ty.is_signed_integer() {
            let values = cast(values, &DataType::Int64)?;
            values.as_primitive::<Int64Type>().iter().flatten().for_each(|value| _ = self.seen.insert(value as u64));
        } else {
            let values = cast(values, &DataType::UInt64)?;
            values.as_primitive::<UInt64Type>().iter().flatten().for_each(|value| _ = self.seen.insert(value));
        }
        Ok(())
    }

    pub(super) fn into_column(self) -> Result<ArrayRef> {
        let values = self.seen.into_iter().map(Some).chain(self.has_null.then_some(None));
        let wide: ArrayRef = match self.ty.is_signed_integer() {
            true => Arc::new(values.map(|value| value.map(|bits| bits as i64)).collect::<Int64Array>()),
            false => Arc::new(values.collect::<UInt64Array>()),
        };
        Ok(cast(&wide, &self.ty)?)
    }
}
