//! Late materialisation: the requested columns, for the winners alone.

use grainlog_types::Block;

use super::rank::RowAddress;
use crate::Result;
use crate::column::{Column, Pick};
use crate::parallel::{self, Start};
use crate::read::filter::Granule;
use crate::read::plan::{Plan, empty_columns};

/// Few enough that a hundred scattered winners can be shared among threads.
const GRANULES_PER_TASK: usize = 4;
/// So many take longer to decode than a thread does to wake.
const MANY_PAGES: usize = 64;
const BLOCK_ROWS: usize = 16384;

/// About what a winner's row takes, with all of its table's columns.
pub(super) fn row_bytes(plan: &Plan, RowAddress { source, at, .. }: RowAddress) -> usize {
    let (run, granule) = (&plan.sources[source as usize].segment.runs()[at.run as usize], at.granule as usize);
    (run.granule_bytes[granule] / u64::from(run.granule_rows[granule])) as usize
}

/// The winners' rows, in the order given.
pub(super) fn blocks(plan: &Plan, winners: &[RowAddress]) -> Result<Vec<Block>> {
    let mut stored: Vec<(RowAddress, u32)> = winners.iter().copied().zip(0..).collect();
    stored.sort_by_key(|(address, _)| address.storage_order());
    let granules: Vec<_> = stored.chunk_by(|(a, _), (b, _)| (a.source, a.at) == (b.source, b.at)).collect();
    let tasks: Vec<_> = granules.chunks(GRANULES_PER_TASK).collect();

    let start = if granules.len() * plan.output.len() >= MANY_PAGES { Start::AtOnce } else { Start::Alone };
    let fetched = parallel::map(plan.threads, start, tasks.len(), |task| {
        let mut columns = empty_columns(&plan.output);
        for RowAddress { source, at, .. } in tasks[task].iter().map(|members| members[0].0) {
            plan.sources[source as usize].segment.prefetch(&plan.output, at);
        }
        for members in tasks[task] {
            let RowAddress { source, at, .. } = members[0].0;
            let rows: Vec<_> = members.iter().map(|(address, _)| address.row).collect();
            let mut granule = Granule::new(plan, &plan.sources[source as usize], at)?;
            granule.read(&plan.output, &rows, &mut columns)?;
            granule.finish_again();
        }
        Ok(columns)
    })?;

    let mut picks = vec![Pick::default(); winners.len()];
    for (task, source) in tasks.iter().zip(0..) {
        for ((_, position), row) in task.iter().copied().flatten().zip(0..) {
            picks[*position as usize] = Pick { source, row };
        }
    }
    let bytes: usize = fetched.iter().flatten().map(|column| column.bytes_in(0..column.len())).sum();
    let block_rows = (winners.len() / bytes.div_ceil(plan.block_bytes).max(1)).clamp(1, BLOCK_ROWS);
    let blocks: Vec<_> = picks.chunks(block_rows).collect();
    parallel::map(plan.threads, Start::Alone, blocks.len(), |block| {
        let columns = plan.output.iter().enumerate().map(|(position, &(_, layout))| {
            let sources: Vec<_> = fetched.iter().map(|columns| Some(&columns[position])).collect();
            Column::gather(layout, &sources, blocks[block])
        });
        plan.to_block(&plan.request.columns, columns.collect(), blocks[block].len())
    })
}
