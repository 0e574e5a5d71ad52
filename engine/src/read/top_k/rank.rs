//! A row's whole place in the order, tie-breakers included, so that no two rows are equal.

use grainlog_index::{ColumnId, Damage, Domain, Order, RankedKey, Scalar};
use smallvec::SmallVec;

use crate::column::{Coded, Column, ColumnLayout, Strings};
use crate::page::PageValues;
use crate::read::filter::Granule;
use crate::read::plan::Plan;
use crate::{Error, Result};

/// Enough for a few numbers and a short name or two.
const INLINE_BYTES: usize = 48;
/// What [`Order::encode`] writes for a word.
const WORD_RANK_BYTES: usize = 9;

/// Lower is better. `coarse` comes from the first key, and settles most comparisons without a look at `bytes`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank<B = SmallVec<[u8; INLINE_BYTES]>> {
    pub(super) coarse: u64,
    /// Empty while only `coarse` is known, which is then the best that the rank could be.
    pub(super) bytes: B,
}

impl Rank {
    /// No whole rank starts with this.
    const AFTER_ALL: &[u8] = &[u8::MAX];

    /// Just after every row with this coarse rank.
    pub(super) fn after(coarse: u64) -> Self {
        Self::new(coarse, Self::AFTER_ALL)
    }

    pub(super) fn new(coarse: u64, bytes: &[u8]) -> Self {
        Self { coarse, bytes: SmallVec::from_slice(bytes) }
    }

    pub(super) fn borrowed(&self) -> Rank<&[u8]> {
        Rank { coarse: self.coarse, bytes: &self.bytes }
    }
}

/// No winner ranks worse than this.
pub(super) struct Threshold {
    pub(super) rank: Rank,
    /// Its first keys, as far as a row that ties in all before is sure to be decided by the next.
    pub(super) keys: SmallVec<[RankedKey; 4]>,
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

    pub(super) fn threshold(&self, rank: Rank) -> Threshold {
        let (mut keys, mut rest) = (SmallVec::new(), &rank.bytes[..]);
        if rest == Rank::AFTER_ALL {
            keys.push(RankedKey::Coarse(rank.coarse));
            return Threshold { rank, keys };
        }
        for order in &self.orders {
            let key = order.take_key(&mut rest);
            let is_exact = order.is_exact(&key);
            keys.push(key);
            if !is_exact {
                break;
            }
        }
        Threshold { rank, keys }
    }

    /// Appends the rank of some values, of which `value` gives one for each key. If each is a bound on its key, the
    /// result is a bound on the rank.
    #[inline]
    pub(super) fn encode<'a>(
        &self,
        mut value: impl FnMut(usize, Order) -> Result<Option<Scalar<'a>>, Damage>,
        out: &mut Vec<u8>,
    ) -> Result<(), Damage> {
        self.orders.iter().enumerate().try_for_each(|(key, &order)| value(key, order).map(|it| order.encode(it, out)))
    }

    /// The coarse rank of each of `rows` in one key.
    pub(super) fn coarse_ranks(&self, key: usize, granule: &mut Granule<'_>, rows: &[u32]) -> Result<Vec<u64>> {
        let (id, layout) = self.columns[key];
        granule.with_page(id, layout, |page| Ok(KeyValues::read(page, layout.domain, rows)?.coarse(self.orders[key])))
    }

    /// Appends the whole rank of each of `rows`, and returns their coarse ones.
    pub(super) fn read_ranks(&self, granule: &mut Granule<'_>, rows: &[u32], out: &mut Strings) -> Result<Vec<u64>> {
        let read = |&(id, layout): &(ColumnId, ColumnLayout)| {
            granule.with_page(id, layout, |page| KeyValues::read(page, layout.domain, rows))
        };
        let mut values = self.columns.iter().map(read).collect::<Result<Vec<_>>>()?;
        let coarse = values[0].coarse(self.orders[0]);
        let row_bytes: usize = values.iter_mut().zip(&self.orders).map(|(it, &order)| it.encode_strings(order)).sum();
        out.reserve(rows.len(), rows.len() * row_bytes);
        for row in 0..rows.len() {
            for (values, order) in values.iter().zip(&self.orders) {
                match values {
                    KeyValues::Words(column) => order.encode(column.get(row), &mut out.data),
                    KeyValues::Strings(Coded { values, codes }) => {
                        out.extend_from(values, (codes[row] as usize).min(values.len() - 1));
                    }
                }
            }
            out.end_string();
        }
        Ok(coarse)
    }
}

/// One key of some rows.
enum KeyValues {
    Words(Column),
    Strings(Coded),
}

impl KeyValues {
    fn read(page: &PageValues<'_>, domain: Domain, rows: &[u32]) -> Result<Self, Damage> {
        if domain == Domain::Bytes {
            let mut coded = Coded::default();
            return page.read_coded(rows, &mut coded).map(|()| Self::Strings(coded));
        }
        let mut column = Column::new(domain);
        page.read(rows, &mut column).map(|()| Self::Words(column))
    }

    fn coarse(&self, order: Order) -> Vec<u64> {
        match self {
            Self::Words(column) if column.is_plain_words() => {
                column.words.iter().map(|&word| order.coarse_word(word)).collect()
            }
            Self::Words(column) => (0..column.len()).map(|row| order.coarse_rank(column.get(row))).collect(),
            Self::Strings(Coded { values, codes }) => {
                let ranks: Vec<_> = values.iter().map(|value| order.coarse_rank(Some(Scalar::Bytes(value)))).collect();
                let null = order.coarse_rank(None);
                codes.iter().map(|&code| ranks.get(code as usize).copied().unwrap_or(null)).collect()
            }
        }
    }

    /// Puts each string's rank in its place, and NULL's after them all. Returns about how long a row's rank is.
    fn encode_strings(&mut self, order: Order) -> usize {
        let Self::Strings(Coded { values, .. }) = self else { return WORD_RANK_BYTES };
        let mut ranks = Strings::default();
        ranks.reserve(values.len() + 1, values.data.len() + 4 * values.len());
        for value in values.iter().map(|value| Some(Scalar::Bytes(value))).chain([None]) {
            order.encode(value, &mut ranks.data);
            ranks.end_string();
        }
        let usual_bytes = ranks.data.len().div_ceil(values.len().max(1)).min(INLINE_BYTES);
        ranks.pad();
        *values = ranks;
        usual_bytes
    }
}
