//! One row of each group, chosen by its key alone. Its value is read at the end, for the winners only.

use arrow::array::ArrayRef;
use grainlog_index::{MAX_RUN_GRANULES, Order};

use super::fetch::{Memo, Reading};
use super::groups::Ids;
use super::{Choice, Input};
use crate::Result;
use crate::column::{Column, ColumnLayout, Pick};
use crate::parallel::{self, Start};
use crate::read::filter::Granule;
use crate::read::plan::unreadable;
use crate::read::scan::Scan;
use crate::segment::{GranuleId, Wanted};

/// A key's rank and then a row's place in the scan, so that the least wins.
type Entry = u128;
/// No row has this place, or its inverse.
const NO_ROW: Entry = Entry::MAX;

#[derive(Default)]
pub(super) struct Winners(Vec<Entry>);

/// A granule's place in the scan, counted from 1 and shifted to leave room for a row's number.
pub(super) fn place_of(run_position: usize, granule: u32) -> u64 {
    ((run_position * MAX_RUN_GRANULES) as u64 + u64::from(granule) + 1) << u32::BITS
}

fn flip(choice: &Choice) -> u64 {
    if choice.is_last { u64::MAX } else { 0 }
}

impl Winners {
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    /// `keys` has one for each of `rows`, which are of the granule at `place`. There are `groups` by now.
    pub(super) fn add(
        &mut self,
        choice: &Choice,
        ids: &Ids,
        keys: Option<&Column>,
        (place, rows): (u64, &[u32]),
        groups: usize,
    ) {
        self.0.resize(groups, NO_ROW);
        let (ids, flip) = (ids.each(rows.len()), flip(choice));
        let mut enter = |position: usize, rank: u64| {
            let (best, place) = (&mut self.0[ids[position] as usize], (place | u64::from(rows[position])) ^ flip);
            *best = (Entry::from(rank) << u64::BITS | Entry::from(place)).min(*best);
        };
        let Some(keys) = keys else { return (0..rows.len()).for_each(|position| enter(position, 0)) };
        let order = Order { domain: keys.domain, descending: choice.is_greatest, nulls_first: false };
        for position in keys.present_rows().into_iter().map(|position| position as usize) {
            enter(position, order.coarse_word(keys.words[position]));
        }
    }

    /// `ids` says which of these `groups` each of the other's is.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32], groups: usize) {
        self.0.resize(groups, NO_ROW);
        ids.iter().zip(other.0).for_each(|(&id, entry)| self.0[id as usize] = self.0[id as usize].min(entry));
    }

    /// Each group's value. `reserve` is told about how many bytes those will take.
    pub(super) fn finish(
        self,
        scan: &Scan,
        (input, choice): (&Input, &Choice),
        groups: usize,
        reserve: impl FnOnce(usize) -> Result<()>,
    ) -> Result<ArrayRef> {
        let won = self.0.into_iter().zip(0u32..).filter(|&(entry, _)| entry != NO_ROW);
        let mut places: Vec<_> = won.map(|(entry, group)| (entry as u64 ^ flip(choice), group)).collect();
        places.sort_unstable();
        let locate = |winners: &[(u64, u32)]| {
            let number = (winners[0].0 >> u32::BITS) as usize - 1;
            let (source, run) = scan.run_at(number / MAX_RUN_GRANULES)?;
            Some((source, GranuleId { run, granule: (number % MAX_RUN_GRANULES) as u32 }))
        };
        let by_granule = places.chunk_by(|a, b| a.0 >> u32::BITS == b.0 >> u32::BITS);
        let by_granule: Vec<_> = by_granule.filter_map(|winners| Some((locate(winners)?, winners))).collect();
        let bytes =
            by_granule.iter().map(|((source, at), winners)| winners.len() * source.run(at.run).row_bytes(at.granule));
        // Each value is held twice: as it was read, and in its group's place.
        reserve(2 * bytes.sum::<usize>())?;

        let (plan, ty) = (&scan.plan, input.ty(&scan.plan)?);
        if plan.is_cold() {
            let mut wants = plan.wants();
            for ((source, at), _) in &by_granule {
                wants.add(source, at.run, input.columns().iter().copied(), Wanted::Pages(1 << at.granule));
            }
            wants.ask();
        }
        let mut values = parallel::map(plan.threads, Start::Alone, by_granule.len(), |task| {
            let ((source, at), winners) = by_granule[task];
            let rows: Vec<_> = winners.iter().map(|&(place, _)| place as u32).collect();
            let mut granule = Granule::new(plan, source, at)?;
            let values =
                Reading { plan, granule: &mut granule, input }.values(&rows, &mut Memo::default())?.into_rows();
            granule.finish_again();
            Ok(values)
        })?;
        let (domain, mut picks) =
            (ColumnLayout::of(ty).domain, vec![Pick { source: values.len() as u32, row: 0 }; groups]);
        values.push(Column::of_defaults(ColumnLayout { domain, default: None }, 1));
        for ((_, winners), source) in by_granule.iter().zip(0..) {
            winners.iter().zip(0..).for_each(|(&(_, group), row)| picks[group as usize] = Pick { source, row });
        }
        Column::gather(domain, &Vec::from_iter(&values), &picks).into_arrow(ty).map_err(unreadable)
    }
}
