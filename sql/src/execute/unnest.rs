//! `arrayJoin`.

use std::iter;

use arrow::array::{AsArray, UInt32Array};
use arrow::compute::take;
use grainlog_types::{Block, Result};

use super::{Blocks, Executor};
use crate::columns::{BLOCK_ROWS, bytes_of};
use crate::expr::Expr;
use crate::plan::{Plan, Unnest};

/// About the most that a block may take once its other columns are repeated. They may hold the whole array.
const BLOCK_BYTES: usize = 16 << 20;

impl Executor {
    pub(super) fn unnest(
        &self,
        input: Plan,
        unnest: Unnest,
        mut wanted: Vec<Expr>,
        count: usize,
    ) -> Result<Vec<Blocks>> {
        let element = wanted.iter().position(|column| column.reads(unnest.source));
        element.map(|position| wanted.remove(position));
        wanted.push(unnest.array);
        let unnested = self.streams(input, wanted, count)?.into_iter().map(|blocks| -> Blocks {
            let progress = self.progress.clone();
            let pieces = blocks.flat_map(move |block| {
                block.and_then(|block| pieces(block, element)).unwrap_or_else(|error| Box::new(iter::once(Err(error))))
            });
            Box::new(pieces.map(move |piece| progress.check_cancelled().map(|()| piece)?))
        });
        Ok(unnested.collect())
    }
}

/// The arrays are the block's last column. `element` is where their elements go, if they are wanted.
fn pieces(mut block: Block, element: Option<usize>) -> Result<Blocks> {
    let arrays = block.columns.remove(block.columns.len() - 1);
    let (offsets, items) = (arrays.as_list::<i32>().offsets().clone(), arrays.as_list::<i32>().values().clone());
    let piece_rows = (BLOCK_BYTES / (bytes_of(&block)? / block.rows).max(1)).clamp(1, BLOCK_ROWS);
    let (end, mut row) = (offsets[block.rows] as usize, 0);
    Ok(Box::new((offsets[0] as usize..end).step_by(piece_rows).map(move |first| {
        let rows = piece_rows.min(end - first);
        let owners = UInt32Array::from_iter_values((first..first + rows).map(|item| {
            while offsets[row + 1] as usize <= item {
                row += 1;
            }
            row as u32
        }));
        let mut columns =
            block.columns.iter().map(|column| take(column, &owners, None)).collect::<Result<Vec<_>, _>>()?;
        if let Some(position) = element {
            columns.insert(position, items.slice(first, rows));
        }
        Ok(Block { columns, rows })
    })))
}
