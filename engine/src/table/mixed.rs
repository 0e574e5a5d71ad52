//! Mixed parts, which hold the rows of many partitions, so that a wrong clock makes no flood of files.
//!
//! A sender with such a clock dates each row on another day, and each day would be a part that never merges. So a
//! table has an allowance of partitions far from the present, and further ones share parts. No answer changes, as
//! queries prune by each part's bounds and never by its partition.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::copy::read_column;
use super::era::{Era, SUBSTANTIAL_ROWS};
use super::migration::Migration;
use super::replace::{Drafts, rows_in};
use super::rewrite::all_rows;
use super::{Table, Version, merge_policy, partition};
use crate::Result;
use crate::column::Pick;
use crate::limits::MAX_PARTS;
use crate::part::{MIXED_FUTURE, MIXED_PAST, Part, PartitionTest};
use crate::segment::ListedSegment;
use crate::time::TimeColumn;

/// A table with this many parts gathers the small ones that are far from the present.
const CROWDED_PARTS: usize = MAX_PARTS / 2;

/// The rows of a flush that will make one part.
pub(super) struct PartRows {
    pub(super) partition: Vec<u8>,
    /// Where they are in the flush's order of rows.
    pub(super) rows: Range<usize>,
}

/// Joins a flush's new partitions that are past the table's allowance. `order` numbers the rows in `arrived`, and each
/// part's stretch of it stays in order of arrival.
pub(super) fn mix(parts: &mut Vec<PartRows>, order: &mut Vec<u32>, arrived: &[Pick], version: &Version, now: Duration) {
    let Some(time) = TimeColumn::of_partitions(&version.schema) else { return };
    let era_if_new = |part: &PartRows| {
        let Pick { source, row } = arrived[order[part.rows.start] as usize];
        let seconds = time.seconds_at(version.chunks[source as usize].column(time.id), row as usize)?;
        let is_new = version.parts.binary_search_by(|stored| stored.partition().cmp(&part.partition)).is_err();
        Era::of_doubtful(seconds, part.rows.len(), now).filter(|_| is_new)
    };
    let eras: Vec<_> = parts.iter().map(era_if_new).collect();
    if eras.iter().all(Option::is_none) {
        return;
    }
    let mut counts = [0; 4];
    let stored = doubtful_partitions(version, time, now).map(|(era, _)| era);
    stored.chain(eras.iter().flatten().copied()).for_each(|era| counts[era as usize] += 1);
    for (part, era) in parts.iter_mut().zip(eras) {
        if let Some(era) = era.filter(|&era| counts[era as usize] > era.allowance()) {
            part.partition = era.mixed_key().to_vec();
        }
    }

    parts.sort_by(|a, b| a.partition.cmp(&b.partition));
    let unmixed = std::mem::take(order);
    let joined = parts.chunk_by(|a, b| a.partition == b.partition).map(|alike| {
        let start = order.len();
        alike.iter().for_each(|part| order.extend(&unmixed[part.rows.clone()]));
        order[start..].sort_unstable();
        PartRows { partition: alike[0].partition.clone(), rows: start..order.len() }
    });
    *parts = joined.collect();
}

fn doubtful_partitions(
    version: &Version,
    time: TimeColumn,
    now: Duration,
) -> impl Iterator<Item = (Era, &[Arc<Part>])> {
    version.partitions().filter(|parts| !parts[0].is_mixed()).filter_map(move |parts| {
        Some((Era::of_doubtful(time.span(&parts[0]).ok()??.last, rows_in(parts) as usize, now)?, parts))
    })
}

impl Table {
    /// If the table is near its limit of parts: some small ones far from the present, and the key of the mixed
    /// partition to merge them into.
    pub(super) fn due_gathering(&self) -> Option<(Vec<Arc<Part>>, &'static [u8])> {
        let version = Some(self.version()).filter(|version| version.parts.len() >= CROWDED_PARTS)?;
        let (time, now) = (TimeColumn::of_partitions(&version.schema)?, self.platform.clock.since_epoch());
        [MIXED_FUTURE, MIXED_PAST].into_iter().find_map(|key| {
            let parts = doubtful_partitions(&version, time, now).filter(|(era, _)| era.mixed_key() == key);
            let small = parts
                .flat_map(|(_, parts)| parts)
                .filter(|part| (part.rows() as usize) < SUBSTANTIAL_ROWS && !part.is_damaged());
            let inputs: Vec<_> = small.take(merge_policy::MAX_INPUTS).cloned().collect();
            (inputs.len() > 1).then_some((inputs, key))
        })
    }

    /// Writes again each mixed part that has rows of the dropped partitions, without those. Returns the parts that
    /// `drafts` now replace.
    pub(super) fn sift_mixed_parts(
        &self,
        version: &Version,
        is_dropped: &PartitionTest<'_>,
        drafts: &mut Drafts<'_>,
    ) -> Result<Vec<Arc<Part>>> {
        let (key, mut replaced) = (version.schema.layouts(&version.schema.partition_by)?, Vec::new());
        for part in version.parts.iter().filter(|part| part.is_mixed() && !is_dropped(part.partition())) {
            let opened = part.open()?;
            let kept = || {
                all_rows(opened).map(|mut granule| {
                    let read = |&(id, layout)| read_column(opened, id, layout, std::slice::from_ref(&granule));
                    let columns = key.iter().map(read).collect::<Result<Vec<_>>>()?;
                    granule.1.retain(|&row| !is_dropped(&partition::key(&columns, row as usize)));
                    Ok(granule)
                })
            };
            if kept().map(|granule| Ok(granule?.1.len())).sum::<Result<usize>>()? < part.rows() as usize {
                drafts.extend(self.rewrite_part(part, kept(), &Migration::unchanged(&version.schema), &|| false)?);
                replaced.push(part.clone());
            }
            part.check_intact()?;
        }
        Ok(replaced)
    }
}
