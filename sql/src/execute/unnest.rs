//! `arrayJoin`.

use arrow::array::AsArray;
use grainlog_types::{Block, Result};

use super::node::{Node, types_of};
use super::{Blocks, Executor, blocks_from};
use crate::block_size::{BLOCK_BYTES, BLOCK_ROWS, RowBytes};
use crate::columns::take;
use crate::expr::Expr;
use crate::plan::{Plan, Unnest};

impl Executor<'_> {
    pub(super) fn unnest(&self, input: Plan, unnest: Unnest, mut wanted: Vec<Expr>, count: usize) -> Result<Node> {
        let (types, element) = (types_of(&wanted), wanted.iter().position(|column| column.reads(unnest.source)));
        element.map(|position| wanted.remove(position));
        wanted.push(unnest.array);
        Ok(self.each_block("Unnest", types, self.lower(input, wanted, count)?, move |block| Ok(pieces(block, element))))
    }
}

/// The arrays are the block's last column. `element` is where their elements go, if they are wanted.
fn pieces(mut block: Block, element: Option<usize>) -> Blocks {
    let arrays = block.columns.remove(block.columns.len() - 1);
    let (offsets, items) = (arrays.as_list::<i32>().offsets().clone(), arrays.as_list::<i32>().values().clone());
    let (sizes, end) = (RowBytes::of(&block.columns), offsets[block.rows] as usize);
    let (mut first, mut row) = (offsets[0] as usize, 0);
    blocks_from(move || {
        let (mut owners, mut bytes) = (Vec::new(), 0);
        while first + owners.len() < end && owners.len() < BLOCK_ROWS && bytes < BLOCK_BYTES {
            while offsets[row + 1] as usize <= first + owners.len() {
                row += 1;
            }
            bytes += sizes.at(row);
            owners.push(row as u32);
        }
        let mut piece = take(&block.columns, owners)?;
        if let Some(position) = element {
            piece.columns.insert(position, items.slice(first, piece.rows));
        }
        first += piece.rows;
        Ok((piece.rows > 0).then_some(piece))
    })
}
