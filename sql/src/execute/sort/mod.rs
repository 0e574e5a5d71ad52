//! ORDER BY that the engine cannot give.

mod merge;
mod sorter;

use grainlog_types::{Block, Result};

pub(super) use self::sorter::Sorter;
use super::gather::gathered;
use super::node::{Node, partitions, transform_node, types_of};
use super::{Blocks, Executor, Resources};
use crate::block_size::BLOCK_BYTES;
use crate::expr::Expr;
use crate::ordering::{encode, sort_key};
use crate::plan::{Plan, SortKey};
use crate::syntax::ast::Direction;

/// Keys that leave no two rows tied.
#[derive(Clone)]
pub(super) struct SortOrder {
    keys: Vec<SortKey>,
    /// Whether the last of them is the order in which rows arrive.
    numbers_rows: bool,
}

impl SortOrder {
    pub(super) fn new(mut keys: Vec<SortKey>, row_identity: Option<Vec<Expr>>) -> Self {
        let numbers_rows = row_identity.is_none();
        // Ties come in the reverse of their whole ascending order if the first key descends, as in the engine.
        let reversed = keys.first().is_some_and(|key| key.direction.descending);
        for expr in row_identity.into_iter().flatten() {
            if !keys.iter().any(|key| key.expr == expr) {
                keys.push(SortKey { expr, direction: Direction { descending: reversed, nulls_first: reversed } });
            }
        }
        Self { keys, numbers_rows }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Expr> {
        self.keys.iter().map(|key| key.expr.clone())
    }

    /// Keeps a block's first `width` columns, and makes one of its keys, as bytes that compare in their order.
    pub(super) fn with_encoded_keys(&self, mut block: Block, width: usize) -> Result<Block> {
        let keys = block.columns.split_off(width).into_iter().zip(&self.keys);
        let keys = keys.map(|(column, key)| Ok((sort_key(&column, key.direction)?, key.direction.options())));
        block.columns.push(encode(&keys.collect::<Result<Vec<_>>>()?)?);
        Ok(block)
    }

    /// For blocks that end with the keys. It gives their first `width` columns.
    pub(super) fn sorter(&self, width: usize, top: Option<u64>, resources: &Resources) -> Sorter {
        let directions = self.keys.iter().map(|key| key.direction).collect();
        Sorter::new(width, directions, self.numbers_rows, top, resources)
    }
}

/// Merges streams that are in the order of their last column, as [`SortOrder::with_encoded_keys`] makes it.
pub(super) fn merge_keyed(streams: Vec<Blocks>, top: usize, resources: &Resources) -> Blocks {
    merge::merge(streams, top, BLOCK_BYTES.min(resources.reservation().block_bytes()), resources)
}

impl Executor<'_> {
    /// With `top`, rows after that many may be left out.
    pub(super) fn sort(
        &self,
        input: Plan,
        keys: Vec<SortKey>,
        mut wanted: Vec<Expr>,
        top: Option<u64>,
    ) -> Result<Node> {
        let (order, width) = (SortOrder::new(keys, input.row_identity()), wanted.len());
        wanted.extend(order.keys());
        let types = types_of(&wanted);
        let sort = |input, width| {
            let (order, resources) = (order.clone(), self.resources.clone());
            let new_sorter = move || Ok(order.sorter(width, top, &resources));
            transform_node("Sort", types[..width].to_vec(), input, &self.resources, new_sorter)
        };
        let count = if order.numbers_rows || top.is_none() { 1 } else { self.threads };
        let mut rows = self.lower(input, wanted, count)?;
        if partitions(&rows) > 1 {
            // Each partition finds its own first rows, and keeps their keys for the last sort.
            rows = gathered(sort(rows, types.len()));
        }
        Ok(sort(rows, width))
    }
}
