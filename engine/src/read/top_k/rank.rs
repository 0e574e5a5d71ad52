//! A row's whole place in the order, tie-breakers included, so that no two rows are equal.

use grainlog_index::{ColumnId, Order, Scalar};
use smallvec::SmallVec;

use crate::column::{Column, ColumnLayout, Strings};
use crate::read::plan::Plan;
use crate::segment::GranuleId;
use crate::{Error, Result};

/// Enough for a few numbers and a short name or two.
const INLINE_BYTES: usize = 48;

/// Lower is better. `coarse` comes from the first key, and settles most comparisons without a look at `bytes`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub(super) coarse: u64,
    /// Empty while only `coarse` is known, which is then the best that the rank could be.
    pub(super) bytes: SmallVec<[u8; INLINE_BYTES]>,
}

#[derive(Clone, Copy)]
pub(super) struct RowAddress {
    pub(super) source: u32,
    pub(super) at: GranuleId,
    pub(super) row: u32,
}

impl RowAddress {
    /// One number, which sorts faster than four.
    pub(super) fn storage_order(self) -> u128 {
        [self.source, self.at.run, self.at.granule, self.row]
            .into_iter()
            .fold(0, |order, part| order << 32 | u128::from(part))
    }
}

/// The request's keys, then the table's, then `_seq`, with no column twice.
pub(super) struct Keys {
    pub(super) columns: Vec<(ColumnId, ColumnLayout)>,
    pub(super) orders: Vec<Order>,
}

impl Keys {
    /// The request has at least one key.
    pub(super) fn new(plan: &Plan) -> Result<Self> {
        let asked = plan.request.order.iter().map(|key| (key.column, key.descending, key.nulls_first));
        let reversed = plan.request.order[0].descending;
        let mut keys = Self { columns: Vec::new(), orders: Vec::new() };
        for (id, descending, nulls_first) in asked.chain(plan.schema.sort_columns().map(|id| (id, reversed, reversed)))
        {
            let ty = plan.schema.column_type(id)?;
            if ty.is_nested() {
                return Err(Error::Invalid(format!("The engine cannot order rows by a column of type {ty}")));
            }
            if keys.columns.iter().all(|(other, _)| *other != id) {
                let layout = ColumnLayout::of(ty);
                keys.columns.push((id, layout));
                keys.orders.push(Order { domain: layout.domain, descending, nulls_first });
            }
        }
        Ok(keys)
    }

    pub(super) fn first(&self) -> (ColumnId, Order) {
        (self.columns[0].0, self.orders[0])
    }

    /// The rank of each row of `values`, which has a column for each key.
    pub(super) fn ranks(&self, values: &[Column]) -> impl DoubleEndedIterator<Item = Rank> + ExactSizeIterator {
        let (rows, mut encoded) = (values[0].len(), Strings::default());
        encoded.data.reserve((rows + 1) * INLINE_BYTES);
        for row in 0..rows {
            self.orders.iter().zip(values).for_each(|(order, key)| order.encode(key.get(row), &mut encoded.data));
            encoded.end_string();
        }
        // With room to read past the last, each is copied at a fixed size, which needs no call.
        encoded.data.extend([0; INLINE_BYTES]);
        (0..rows).map(move |row| {
            let (start, own) = (encoded.bytes_in(0..row), encoded.get(row));
            let bytes = match encoded.data[start..].first_chunk() {
                Some(padded) if own.len() <= INLINE_BYTES => SmallVec::from_buf_and_len(*padded, own.len()),
                _ => SmallVec::from_slice(own),
            };
            Rank { coarse: self.orders[0].coarse_rank(values[0].get(row)), bytes }
        })
    }

    /// `values` has one for each key. If each is a bound on its key, the result is a bound on the rank.
    #[inline]
    pub(super) fn rank<'a>(&self, values: impl Iterator<Item = Option<Scalar<'a>>>, scratch: &mut Vec<u8>) -> Rank {
        let mut coarse = None;
        scratch.clear();
        for (order, value) in self.orders.iter().zip(values) {
            coarse.get_or_insert_with(|| order.coarse_rank(value));
            order.encode(value, scratch);
        }
        Rank { coarse: coarse.unwrap_or(0), bytes: SmallVec::from_slice(scratch) }
    }
}
