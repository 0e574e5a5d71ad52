//! Dropping those of a granule's rows that lose to the threshold, on pages as they are encoded.
//!
//! A row that ties with the threshold in one key is decided by the next. So under `ORDER BY service, took`, only the rows
//! of the threshold's service that are quick enough are left to be ranked. A few rows that lose may be left too.

use std::cmp::Ordering;

use grainlog_index::{Damage, Domain, Order, RankedKey, Scalar};

use super::rank::{Keys, Threshold};
use crate::column::{Coded, Column};
use crate::page::PageValues;
use crate::read::filter::{Granule, remove};
use crate::{Result, vector};

/// Ranking this many rows is as quick as testing one more key.
const FEW_ROWS: usize = 16;
/// Each key takes a frame of the stack, and later ones seldom decide anything.
const MAX_KEYS: usize = 8;

pub(super) fn cut(keys: &Keys, threshold: &Threshold, granule: &mut Granule<'_>, rows: &mut Vec<u32>) -> Result<()> {
    Cut { keys, limits: &threshold.keys[..threshold.keys.len().min(MAX_KEYS)], granule }.by_keys_from(0, rows)
}

struct Cut<'a, 'g> {
    keys: &'a Keys,
    limits: &'a [RankedKey],
    granule: &'a mut Granule<'g>,
}

/// The rows to keep, by how they compare with the threshold in one key.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    /// All that are better or tie, and perhaps some others.
    NotWorse,
    /// None that is better.
    NotBetter,
}

impl Cut<'_, '_> {
    /// No row is better than the threshold in an earlier key.
    fn by_keys_from(&mut self, key: usize, rows: &mut Vec<u32>) -> Result<()> {
        let Some(limit) = self.limits.get(key).filter(|_| !rows.is_empty()) else { return Ok(()) };
        let (order, summary) = (self.keys.orders[key], self.granule.summary(self.keys.columns[key].0)?);
        match [order.best(&summary), order.worst(&summary)].map(|end| order.compare(end, limit)) {
            [Ordering::Greater, _] => rows.clear(),
            [_, Ordering::Less] => {}
            [Ordering::Equal, Ordering::Equal] => self.by_keys_from(key + 1, rows)?,
            // A row must then pass both tests, and one of words is the quicker.
            [Ordering::Equal, _] if self.is_text(key) && !self.is_text(key + 1) => {
                self.by_keys_from(key + 1, rows)?;
                self.retain(key, Keep::NotWorse, rows)?;
            }
            [Ordering::Equal, _] => {
                self.retain(key, Keep::NotWorse, rows)?;
                self.by_keys_from(key + 1, rows)?;
            }
            [Ordering::Less, worst] => {
                if worst.is_gt() {
                    self.retain(key, Keep::NotWorse, rows)?;
                }
                if rows.len() > FEW_ROWS && key + 1 < self.limits.len() {
                    self.cut_ties(key, rows)?;
                }
            }
        }
        Ok(())
    }

    fn is_text(&self, key: usize) -> bool {
        self.keys.orders.get(key).is_some_and(|order| order.domain == Domain::Bytes)
    }

    fn cut_ties(&mut self, key: usize, rows: &mut Vec<u32>) -> Result<()> {
        let mut tied = rows.clone();
        self.retain(key, Keep::NotBetter, &mut tied)?;
        if tied.len() > FEW_ROWS {
            let mut kept = tied.clone();
            self.by_keys_from(key + 1, &mut kept)?;
            remove(&mut tied, &kept);
            remove(rows, &tied);
        }
        Ok(())
    }

    fn retain(&mut self, key: usize, keep: Keep, rows: &mut Vec<u32>) -> Result<()> {
        let (order, limit, (id, layout)) = (self.keys.orders[key], &self.limits[key], self.keys.columns[key]);
        if rows.is_empty() {
            return Ok(());
        }
        self.granule.with_page(id, layout, |page| retain_in(page, order, limit, keep, rows))
    }
}

fn retain_in(
    page: &PageValues<'_>,
    order: Order,
    limit: &RankedKey,
    keep: Keep,
    rows: &mut Vec<u32>,
) -> Result<(), Damage> {
    let dropped = if keep == Keep::NotWorse { Ordering::Greater } else { Ordering::Less };
    let passes = |value: Option<Scalar<'_>>| order.compare(value, limit) != dropped;
    match (page, limit) {
        (PageValues::Words(nulls, words), &RankedKey::Coarse(limit)) if nulls.is_empty() => match keep {
            Keep::NotWorse => words.retain_range(order.words_up_to(limit), false, rows),
            Keep::NotBetter => words.retain_range(order.words_up_to(limit.saturating_sub(1)), true, rows),
        },
        (PageValues::Text(nulls, page), _) if nulls.is_empty() => {
            page.retain_where(|value| passes(Some(Scalar::Bytes(value))), rows)?;
        }
        _ if order.domain == Domain::Bytes => {
            let mut coded = Coded::default();
            page.read_coded(rows, &mut coded)?;
            let flags: Vec<_> = coded.values.iter().map(|value| passes(Some(Scalar::Bytes(value)))).collect();
            let null_passes = passes(None);
            vector::retain(rows, &coded.codes, |code| flags.get(code as usize).copied().unwrap_or(null_passes));
        }
        _ => {
            let mut values = Column::new(order.domain);
            page.read(rows, &mut values)?;
            let flags: Vec<_> = (0..values.len()).map(|position| passes(values.get(position)).into()).collect();
            vector::retain_flagged(rows, &flags);
        }
    }
    Ok(())
}
