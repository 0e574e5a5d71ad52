//! One call's values for all of a window's rows, as blocks of one column.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, UInt64Array};
use arrow::compute::interleave;
use grainlog_types::{Block, Result};

use super::frames::{RowPlace, Walk};
use super::spool::Spool;
use super::{PIECE_ROWS, totals};
use crate::block_size::{BLOCK_BYTES, bytes_in};
use crate::execute::{Blocks, Resources, blocks_from};
use crate::plan::{Ranking, WindowCall, WindowFunction};

/// `inputs` has what the function reads.
pub(super) fn of_call(call: WindowCall, walk: Walk, inputs: &Arc<Spool>, resources: &Resources) -> Result<Blocks> {
    let rank = |place: &RowPlace| place.peers.start - place.partition.start;
    let whole =
        |values: Vec<usize>| Arc::new(UInt64Array::from_iter_values(values.into_iter().map(|it| it as u64 + 1))) as _;
    let share = |values: Vec<f64>| Arc::new(Float64Array::from(values)) as _;
    Ok(match call.function {
        WindowFunction::Aggregate(aggregate) => {
            return totals::over_frames(aggregate, call.frame, walk, inputs, resources);
        }
        WindowFunction::Pick { distance, from_start, .. } => picks(walk, inputs, distance, from_start),
        WindowFunction::Ranking(Ranking::RowNumber) => by_place(walk, |place| place.row - place.partition.start, whole),
        WindowFunction::Ranking(Ranking::Rank) => by_place(walk, rank, whole),
        WindowFunction::Ranking(Ranking::DenseRank) => by_place(walk, |place| place.earlier_peer_groups, whole),
        WindowFunction::Ranking(Ranking::Tile(tiles)) => by_place(walk, move |place| tile(place, tiles), whole),
        WindowFunction::Ranking(Ranking::PercentRank) => {
            by_place(walk, move |place| rank(place) as f64 / (place.partition.len() - 1).max(1) as f64, share)
        }
        WindowFunction::Ranking(Ranking::CumulativeDistribution) => by_place(
            walk,
            |place| (place.peers.end - place.partition.start) as f64 / place.partition.len() as f64,
            share,
        ),
    })
}

fn by_place<T: 'static>(
    mut walk: Walk,
    value: impl Fn(&RowPlace) -> T + Send + 'static,
    column: fn(Vec<T>) -> ArrayRef,
) -> Blocks {
    blocks_from(move || {
        let mut values = Vec::new();
        while values.len() < PIECE_ROWS
            && let Some(place) = walk.next_place()?
        {
            values.push(value(place));
        }
        Ok((!values.is_empty()).then(|| Block::new(vec![column(values)])))
    })
}

/// From zero. If the rows do not divide evenly, the first tiles have one more.
fn tile(place: &RowPlace, tiles: u64) -> usize {
    let (row, rows) = (place.row - place.partition.start, place.partition.len());
    let tiles = usize::try_from(tiles).map_or(rows, |tiles| tiles.clamp(1, rows));
    let (size, larger) = (rows / tiles, rows % tiles);
    if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size }
}

/// The first input at another row of the frame, or else the second input at the row itself.
fn picks(mut walk: Walk, inputs: &Arc<Spool>, distance: i64, from_start: bool) -> Blocks {
    let mut cursors = [inputs.cursor(), inputs.cursor()];
    blocks_from(move || {
        let (mut sources, mut picks, mut bytes) = (Vec::<ArrayRef>::new(), Vec::new(), 0);
        let mut latest_sources: [Option<usize>; 2] = [None; 2];
        while picks.len() < PIECE_ROWS
            && bytes < BLOCK_BYTES
            && let Some((row, frame)) = walk.next_frame()?
        {
            let origin = if from_start { frame.start } else { row };
            let picked = isize::try_from(distance).ok().and_then(|distance| origin.checked_add_signed(distance));
            let (input, row) = picked.filter(|picked| frame.contains(picked)).map_or((1, row), |picked| (0, picked));
            let (block, row) = cursors[input].seek(row)?;
            let column = &block.columns[input];
            let known = latest_sources[input].filter(|source| Arc::ptr_eq(&sources[*source], column));
            let source = *latest_sources[input].insert(known.unwrap_or_else(|| {
                // A block that was read from disk stays in memory until the values are gathered.
                bytes += bytes_in(column, 0..column.len()) / 4;
                sources.push(column.clone());
                sources.len() - 1
            }));
            bytes += bytes_in(column, row..row + 1);
            picks.push((source, row));
        }
        let sources: Vec<_> = sources.iter().map(AsRef::as_ref).collect();
        (!picks.is_empty()).then(|| Ok(Block::new(vec![interleave(&sources, &picks)?]))).transpose()
    })
}
