//! From one granule to those of its rows that may be winners.
//!
//! A row's whole rank is dear to build. So while ties in the first key are few, a row has only its coarse rank, and no
//! other key is read.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_index::{Classification, Domain};

use super::contest::{Entrants, ReadGranule};
use super::cut::cut;
use super::rank::{Keys, Rank, Threshold};
use crate::column::Strings;
use crate::read::filter::Granule;
use crate::read::plan::Plan;
use crate::segment::GranuleId;
use crate::{Result, vector};

/// Ties are many once one row in this many has the first key of the row before it.
const ROWS_PER_TIE: usize = 4;

/// `has_many_ties` is shared by the whole search, and this may set it.
pub(super) fn of_granule(
    plan: &Plan,
    (keys, has_many_ties): (&Keys, &AtomicBool),
    (number, at): (u32, GranuleId),
    classification: &Classification,
    threshold: Option<&Threshold>,
) -> Result<Option<Entrants>> {
    let mut granule = Granule::new(plan, &plan.sources[number as usize], at)?;
    let mut rows = granule.all_rows();
    // The threshold goes before the filter if its key is the cheaper of the two to test.
    let cuts_first = keys.orders[0].domain != Domain::Bytes || !plan.opaque.is_empty();
    if let Some(threshold) = threshold.filter(|_| cuts_first) {
        cut(keys, threshold, &mut granule, &mut rows)?;
    }
    granule.filter(classification, &mut rows)?;
    if let Some(threshold) = threshold.filter(|_| !cuts_first) {
        cut(keys, threshold, &mut granule, &mut rows)?;
    }
    let (mut coarse, mut ranks) = (Vec::new(), Strings::default());
    let k = usize::try_from(plan.rows_needed()).unwrap_or(usize::MAX);
    let mut is_whole = has_many_ties.load(Relaxed);
    if !rows.is_empty() && !is_whole {
        coarse = keys.coarse_ranks(0, &mut granule, &rows)?;
        keep_best(k, threshold.map_or(u64::MAX, |threshold| threshold.rank.coarse), &mut rows, &mut coarse);
        is_whole = coarse.windows(2).filter(|pair| pair[0] == pair[1]).count() * ROWS_PER_TIE > rows.len();
        if is_whole {
            has_many_ties.store(true, Relaxed);
        }
    }
    if !rows.is_empty() && is_whole {
        if rows.len() > k {
            let mut ranks = keys.coarse_ranks(first_varying_key(keys, &granule)?, &mut granule, &rows)?;
            keep_best(k, u64::MAX, &mut rows, &mut ranks);
        }
        coarse = keys.read_ranks(&mut granule, &rows, &mut ranks)?;
        let passes = |&at: &u32| {
            let rank = Rank { coarse: coarse[at as usize], bytes: ranks.get(at as usize) };
            threshold.is_none_or(|threshold| rank <= threshold.rank.borrowed())
        };
        let kept: Vec<_> = (0..rows.len() as u32).filter(passes).collect();
        if kept.len() < rows.len() {
            ranks.keep(&kept);
            (rows, coarse) = kept.iter().map(|&at| (rows[at as usize], coarse[at as usize])).unzip();
        }
    }
    granule.finish();
    Ok((!rows.is_empty()).then(|| Entrants::new(ReadGranule::new(plan, number, at), &rows, &coarse, ranks)))
}

fn first_varying_key(keys: &Keys, granule: &Granule<'_>) -> Result<usize> {
    let last = keys.orders.len() - 1;
    for (key, order) in keys.orders[..last].iter().enumerate() {
        let summary = granule.summary(keys.columns[key].0)?;
        if order.best(&summary) != order.worst(&summary) {
            return Ok(key);
        }
    }
    Ok(last)
}

/// Keeps the rows, and their ranks, that are among the `k` lowest or tie with those, and are at most `limit`.
fn keep_best(k: usize, limit: u64, rows: &mut Vec<u32>, ranks: &mut Vec<u64>) {
    let limit = if ranks.len() > k { limit.min(kth_lowest(ranks, k)) } else { limit };
    if ranks.iter().fold(false, |is_any, &rank| is_any | (rank > limit)) {
        vector::retain(rows, ranks, |rank| rank <= limit);
        ranks.retain(|&rank| rank <= limit);
    }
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
