//! Late materialisation: the requested columns, for the winners alone.

use arrow::array::ArrayRef;
use foldhash::HashMap;
use grainlog_index::ColumnId;
use grainlog_types::{Block, ColumnType};

use super::contest::{ReadGranule, RowAddress, by_granule};
use crate::Result;
use crate::column::{Column, ColumnLayout, Drawing, Pick, Sparse};
use crate::parallel::{self, Start};
use crate::read::filter::Granule;
use crate::read::plan::{Plan, empty_columns, unreadable};
use crate::segment::Wanted;

/// Few enough that a hundred scattered winners can be shared among threads.
const GRANULES_PER_TASK: usize = 4;
/// So many take longer to decode than a thread does to wake.
const MANY_PAGES: usize = 64;
const BLOCK_ROWS: usize = 16384;
/// With more columns than this, most are likely to be rare keys. It is then cheaper to ask the rows which they have.
const FEW_COLUMNS: usize = 48;

/// The winners in one granule.
struct Members<'a> {
    granule: &'a ReadGranule,
    /// Each one's row, in rising order, and its position in the answer.
    winners: &'a [(u32, u32)],
}

impl Members<'_> {
    fn rows(&self) -> Vec<u32> {
        self.winners.iter().map(|&(row, _)| row).collect()
    }
}

/// The winners' rows, in the order given.
pub(super) fn blocks(plan: &Plan, granules: &[ReadGranule], winners: &[RowAddress]) -> Result<Vec<Block>> {
    let (rows, spans) = by_granule(winners);
    let members =
        spans.into_iter().map(|(granule, span)| Members { granule: &granules[granule], winners: &rows[span] });
    let mut granules: Vec<_> = members.collect();
    granules.sort_unstable_by_key(|members| (members.granule.source, members.granule.at));
    if plan.is_cold() {
        let mut wants = plan.wants();
        // Whole rows are read by asking each which keys it has.
        let columns = if plan.output.len() > FEW_COLUMNS { &[ColumnId::ROW] } else { &plan.request.columns[..] };
        for run in
            granules.chunk_by(|a, b| (a.granule.source, a.granule.at.run) == (b.granule.source, b.granule.at.run))
        {
            let (first, mask) =
                (run[0].granule, run.iter().fold(0, |mask, members| mask | 1 << members.granule.at.granule));
            wants.add(&plan.sources[first.source as usize], first.at.run, columns.iter().copied(), Wanted::Pages(mask));
        }
        wants.ask();
    }
    let start = if granules.len() * plan.output.len() >= MANY_PAGES { Start::AtOnce } else { Start::Alone };
    if plan.output.len() > FEW_COLUMNS { by_rows(plan, &granules, start) } else { by_columns(plan, &granules, start) }
}

/// For each block, where each of its rows is among the tasks' results, which take `bytes` in all.
fn picks_by_block(plan: &Plan, tasks: &[&[Members<'_>]], bytes: usize) -> Vec<Vec<Pick>> {
    let mut picks = vec![Pick::default(); tasks.iter().copied().flatten().map(|members| members.winners.len()).sum()];
    for (task, source) in tasks.iter().zip(0..) {
        for ((_, position), row) in task.iter().flat_map(|members| members.winners).zip(0..) {
            picks[*position as usize] = Pick { source, row };
        }
    }
    let block_rows = (picks.len() / bytes.div_ceil(plan.block_bytes).max(1)).clamp(1, BLOCK_ROWS);
    picks.chunks(block_rows).map(<[_]>::to_vec).collect()
}

fn by_columns(plan: &Plan, granules: &[Members<'_>], start: Start) -> Result<Vec<Block>> {
    let tasks: Vec<_> = granules.chunks(GRANULES_PER_TASK).collect();
    let fetched = parallel::map(plan.threads, start, tasks.len(), |task| {
        let mut columns = empty_columns(&plan.output);
        for &ReadGranule { source, at, .. } in tasks[task].iter().map(|members| members.granule) {
            plan.sources[source as usize].prefetch(&plan.output, at);
        }
        for members in tasks[task] {
            let ReadGranule { source, at, .. } = *members.granule;
            let mut granule = Granule::new(plan, &plan.sources[source as usize], at)?;
            granule.read(&plan.output, &members.rows(), &mut columns)?;
            granule.finish_again();
        }
        Ok(columns)
    })?;
    let blocks =
        picks_by_block(plan, &tasks, fetched.iter().flatten().map(|column| column.bytes_in(0..column.len())).sum());
    parallel::map(plan.threads, Start::Alone, blocks.len(), |block| {
        let columns = plan.output.iter().enumerate().map(|(position, &(_, layout))| {
            let sources: Vec<_> = fetched.iter().map(|columns| &columns[position]).collect();
            Column::gather(layout.domain, &sources, &blocks[block])
        });
        plan.to_block(&plan.request.columns, columns.collect(), blocks[block].len())
    })
}

fn by_rows(plan: &Plan, granules: &[Members<'_>], start: Start) -> Result<Vec<Block>> {
    let layouts: HashMap<_, _> = plan.output.iter().copied().collect();
    // No row lists these among its keys.
    let computed: Vec<_> =
        layouts.iter().filter(|(id, _)| id.is_computed()).map(|(&id, &layout)| (id, layout)).collect();
    let fetched = parallel::map(plan.threads, start, granules.len(), |task| {
        let (&ReadGranule { source, at, .. }, rows) = (granules[task].granule, granules[task].rows());
        let (source, mut values) = (&plan.sources[source as usize], empty_columns(&computed));
        let mut granule = Granule::new(plan, source, at)?;
        granule.read(&computed, &rows, &mut values)?;
        let mut columns = granule.read_whole_rows(&rows, &|id| layouts.get(&id).copied())?;
        granule.finish_again();
        columns.extend(computed.iter().map(|(id, _)| *id).zip(values.into_iter().map(Sparse::dense)));
        Ok(columns)
    })?;
    let cells = granules.iter().map(|members| members.winners.len()).sum::<usize>() * plan.output.len();
    let text: usize = fetched.iter().flatten().map(|(_, column)| column.values.strings.data.len()).sum();
    let blocks = picks_by_block(plan, &granules.chunks(1).collect::<Vec<_>>(), cells * size_of::<u64>() + text);
    parallel::map(plan.threads, Start::Alone, blocks.len(), |block| {
        let (drawing, rows) = (Drawing::new(&blocks[block]), blocks[block].len());
        let held = drawing.holders(|source| fetched[source].iter().map(|(id, column)| (*id, column)));
        // The columns that no winner has share one array for each type.
        let mut absent = HashMap::<&ColumnType, ArrayRef>::default();
        let array = |&(id, layout): &(ColumnId, ColumnLayout)| {
            let ty = plan.schema.column_type(id)?;
            let Ok(position) = held.binary_search_by_key(&id, |(id, _)| *id) else {
                return Ok(absent.entry(ty).or_insert_with(|| ty.defaults(rows)).clone());
            };
            let column = drawing.gather(layout, &held[position].1);
            column.into_dense(rows, layout).into_arrow(ty).map_err(unreadable)
        };
        Ok(Block { columns: plan.output.iter().map(array).collect::<Result<_>>()?, rows })
    })
}
