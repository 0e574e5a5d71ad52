//! The steps that hold no more than a block of rows at a time.

use std::sync::Arc;

use arrow::datatypes::DataType;
use grainlog_types::{Block, Error, ErrorCode, Result};

use super::node::{Node, transform_node, types_of};
use super::{Blocks, Executor, blocks_from, once};
use crate::block_size::BLOCK_ROWS;
use crate::columns::{self, true_rows};
use crate::expr::{Expr, Projection};
use crate::plan::{Paging, Plan};

impl Executor<'_> {
    pub(super) fn project(&self, input: Node, projection: Projection, types: Vec<DataType>) -> Node {
        let projection = Arc::new(projection);
        self.each_block("Project", types, input, move |block| Ok(project(projection.clone(), block)))
    }

    pub(super) fn filter(
        &self,
        input: Plan,
        conditions: Vec<Expr>,
        mut wanted: Vec<Expr>,
        count: usize,
    ) -> Result<Node> {
        let (condition, types) = (Expr::combine("and", conditions)?, types_of(&wanted));
        let (ty, width) = (condition.ty().clone(), wanted.len());
        wanted.push(condition);
        Ok(self.each_block("Filter", types, self.lower(input, wanted, count)?, move |block| {
            let passed = true_rows(&grainlog_functions::truth(&block.columns[width], &ty)?);
            columns::filter(&block.columns[..width], &passed).map(once)
        }))
    }

    pub(super) fn at_most_groups(&self, input: Plan, most: u64, wanted: Vec<Expr>) -> Result<Node> {
        let (types, input) = (types_of(&wanted), self.lower_in_order(input, wanted)?);
        Ok(transform_node("AtMostGroups", types, input, &self.resources, move || {
            let mut groups = 0;
            Ok(move |block: Block| {
                groups += block.rows as u64;
                let message = || format!("There are more groups than max_rows_to_group_by, which is {most}");
                if groups > most { Err(Error::new(ErrorCode::TooManyRows, message())) } else { Ok(once(block)) }
            })
        }))
    }

    /// A step that keeps nothing from one block to the next.
    pub(super) fn each_block(
        &self,
        name: &'static str,
        types: Vec<DataType>,
        input: Node,
        change: impl Fn(Block) -> Result<Blocks> + Send + Sync + 'static,
    ) -> Node {
        let change = Arc::new(change);
        transform_node(name, types, input, &self.resources, move || {
            let change = change.clone();
            Ok(move |block| change(block))
        })
    }
}

/// A block's values, in several blocks if they are large.
pub(super) fn project(projection: Arc<Projection>, mut rest: Block) -> Blocks {
    let mut rows = BLOCK_ROWS;
    blocks_from(move || {
        if rest.rows == 0 {
            return Ok(None);
        }
        let values = projection.apply_to_first(&rest, rows)?;
        rest =
            if values.rows == rest.rows { Block::default() } else { rest.slice(values.rows, rest.rows - values.rows) };
        // The rows that made this piece small may have been the only large ones.
        rows = values.rows + values.rows.div_ceil(8);
        Ok(Some(values))
    })
}

pub(super) fn page_of(mut blocks: Blocks, page: Paging) -> Blocks {
    let (mut to_skip, mut to_give) = (page.offset, page.limit.unwrap_or(u64::MAX));
    blocks_from(move || {
        while to_give > 0 {
            let Some(block) = blocks.next().transpose()? else { break };
            let skipped = to_skip.min(block.rows as u64);
            let given = to_give.min(block.rows as u64 - skipped);
            (to_skip, to_give) = (to_skip - skipped, to_give - given);
            if given > 0 {
                return Ok(Some(block.slice(skipped as usize, given as usize)));
            }
        }
        Ok(None)
    })
}
