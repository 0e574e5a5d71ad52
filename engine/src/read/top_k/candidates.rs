//! From one granule to those of its rows that may be winners.
//!
//! A row's whole rank is dear to build, so most rows are dropped by one word: the coarse rank of the first key that
//! varies within the granule.

use grainlog_index::{Classification, Damage, Domain, Order, Scalar, Verdict};

use super::rank::{Keys, Rank, RowAddress};
use crate::column::{Coded, Column};
use crate::page::PageValues;
use crate::read::filter::Granule;
use crate::read::plan::{Plan, empty_columns};
use crate::read::source::Source;
use crate::segment::GranuleId;
use crate::{Result, vector};

pub(super) fn of_granule(
    plan: &Plan,
    keys: &Keys,
    (number, at): (u32, GranuleId),
    classification: &Classification,
    threshold: Option<&Rank>,
) -> Result<Vec<(Rank, RowAddress)>> {
    let source = &plan.sources[number as usize];
    let mut granule = Granule::new(plan, source, at)?;
    source.prefetch(&keys.columns, at);
    let mut rows = granule.all_rows();
    let Pivot { key, limit, is_cutting } = Pivot::find(keys, source, at, threshold).map_err(source.damaged())?;

    // The threshold goes before the filter if it will drop rows, and if the key is the cheaper of the two to test.
    let needs_filter = classification.verdict(plan.condition.root(), at.granule as usize) != Verdict::Qualified;
    let key_is_cheap = keys.orders[key].domain != Domain::Bytes || !plan.opaque.is_empty();
    let cuts_first = needs_filter && is_cutting && key_is_cheap;
    if cuts_first {
        cut(keys, key, limit, &mut granule, &mut rows)?;
    }
    granule.filter(classification, &mut rows)?;
    if is_cutting && !cuts_first {
        cut(keys, key, limit, &mut granule, &mut rows)?;
    }
    if let Ok(k) = usize::try_from(plan.rows_needed())
        && rows.len() > k
    {
        let coarse = coarse_ranks(keys, key, &mut granule, &rows)?;
        let limit = kth_lowest(&coarse, k);
        vector::retain(&mut rows, &coarse, |rank| rank <= limit);
    }
    let mut values = empty_columns(&keys.columns);
    granule.read(&keys.columns, &rows, &mut values)?;
    granule.finish();

    let ranked = keys.ranks(&values).zip(rows).filter(|(rank, _)| threshold.is_none_or(|threshold| rank <= threshold));
    let ranked = ranked.map(|(rank, row)| (rank, RowAddress { source: number, at, row }));
    let mut candidates = Vec::with_capacity(values[0].len());
    // Along the table's key, the candidates of a large K then come nearly in order, and sort quickly.
    if keys.orders[0].descending {
        candidates.extend(ranked.rev())
    } else {
        candidates.extend(ranked)
    }
    Ok(candidates)
}

/// The first key that varies within a granule.
struct Pivot {
    key: usize,
    /// A row whose coarse rank in that key is above this loses to the threshold.
    limit: u64,
    /// Whether some row's may be.
    is_cutting: bool,
}

impl Pivot {
    fn find(keys: &Keys, source: &Source, at: GranuleId, threshold: Option<&Rank>) -> Result<Self, Damage> {
        let (mut key, mut shared) = (0, Vec::new());
        loop {
            let (order, summary) = (keys.orders[key], source.granule_summary(keys.columns[key].0, at)?);
            let worst = order.worst(&summary);
            if order.best(&summary) != worst || key + 1 == keys.orders.len() {
                // Unless the threshold shares the earlier keys' values, they alone have settled it.
                let rest = threshold.and_then(|threshold| threshold.bytes.strip_prefix(&shared[..]));
                let limit = rest.map_or(u64::MAX, |rest| order.coarse_of_encoded(rest));
                return Ok(Self { key, limit, is_cutting: order.coarse_rank(worst) > limit });
            }
            order.encode(worst, &mut shared);
            key += 1;
        }
    }
}

/// Drops rows whose coarse rank in this key is above `limit`.
fn cut(keys: &Keys, key: usize, limit: u64, granule: &mut Granule<'_>, rows: &mut Vec<u32>) -> Result<()> {
    let (order, (id, layout)) = (keys.orders[key], keys.columns[key]);
    if rows.is_empty() {
        return Ok(());
    }
    granule.with_page(id, layout, |page| {
        match page {
            PageValues::Words(nulls, words) if nulls.is_empty() => {
                words.retain_range(order.words_up_to(limit), false, rows);
            }
            _ => {
                let coarse = ranks_in(page, order, rows)?;
                vector::retain(rows, &coarse, |rank| rank <= limit);
            }
        }
        Ok(())
    })
}

fn coarse_ranks(keys: &Keys, key: usize, granule: &mut Granule<'_>, rows: &[u32]) -> Result<Vec<u64>> {
    let (id, layout) = keys.columns[key];
    granule.with_page(id, layout, |page| ranks_in(page, keys.orders[key], rows))
}

fn ranks_in(page: &PageValues<'_>, order: Order, rows: &[u32]) -> Result<Vec<u64>, Damage> {
    if order.domain == Domain::Bytes {
        let mut coded = Coded::default();
        page.read_coded(rows, &mut coded)?;
        let ranks: Vec<_> = coded.values.iter().map(|value| order.coarse_rank(Some(Scalar::Bytes(value)))).collect();
        let null = order.coarse_rank(None);
        return Ok(coded.codes.iter().map(|&code| ranks.get(code as usize).copied().unwrap_or(null)).collect());
    }
    let mut values = Column::new(order.domain);
    page.read(rows, &mut values)?;
    if !values.is_plain_words() {
        return Ok((0..rows.len()).map(|position| order.coarse_rank(values.get(position))).collect());
    }
    values.words.iter_mut().for_each(|word| *word = order.coarse_word(*word));
    Ok(values.words)
}

/// There are more than `k` ranks.
fn kth_lowest(ranks: &[u64], k: usize) -> u64 {
    // Along the table's key, a granule is in order already.
    if ranks.is_sorted() {
        ranks[k - 1]
    } else if ranks.iter().rev().is_sorted() {
        ranks[ranks.len() - k]
    } else {
        *ranks.to_vec().select_nth_unstable(k - 1).1
    }
}
