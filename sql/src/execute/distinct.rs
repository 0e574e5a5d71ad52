//! DISTINCT and LIMIT BY, which keep the first rows of each set of keys, in the order in which the rows came.
//!
//! While the keys seen fit in memory, each such row goes on at once. After that the rest are sorted by their keys, with
//! those seen before, so that the first of each can be told. Then those firsts are sorted back into their order.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::SortOptions;
use arrow::datatypes::UInt64Type;
use grainlog_engine::{Need, Reservation, without_holding_the_pool};
use grainlog_types::{Block, ColumnType, Result};

use super::limit_by::{KeyCounts, can_skip_full_groups, comparable};
use super::node::{Node, Transform, transform_node, types_of};
use super::sort::Sorter;
use super::{Blocks, Executor, Resources, nothing};
use crate::block_size::{BLOCK_BYTES, bytes_of, slices};
use crate::columns::{self, row_numbers};
use crate::expr::Expr;
use crate::ordering::encode;
use crate::plan::{Paging, Plan};
use crate::syntax::ast::Direction;

const INTAKE_ROWS: usize = 8192;
/// Rows are numbered from here. A lesser number belongs to no row, and says how often its key came before the sort.
const FIRST_NUMBER: u64 = 1 << 63;

impl Executor<'_> {
    pub(super) fn distinct(
        &self,
        input: Plan,
        keys: Vec<Expr>,
        of_each: Option<Paging>,
        mut wanted: Vec<Expr>,
    ) -> Result<Node> {
        let (types, resources) = (types_of(&wanted), self.resources.clone());
        let columns: Vec<_> = wanted.iter().map(|column| column.ty().clone()).collect();
        let page = of_each.unwrap_or(Paging::first(1));
        let kept = page.offset..page.end().unwrap_or(u64::MAX);
        wanted.extend(keys.clone());
        let input = match input {
            Plan::Scan(scan) if of_each.is_some() && kept.end > 0 && can_skip_full_groups(&scan, &keys) => {
                self.first_rows_of_groups(*scan, wanted, keys.len(), kept.end)?
            }
            input => self.lower_in_order(input, wanted)?,
        };
        Ok(transform_node("Distinct", types, input, &self.resources, move || {
            Ok(Distinct {
                columns: columns.clone(),
                seen: KeyCounts::new(&keys)?,
                kept: kept.clone(),
                memory: resources.reservation(),
                by_key: None,
                next_number: FIRST_NUMBER,
                resources: resources.clone(),
            })
        }))
    }
}

/// Takes blocks of the wanted columns and then the keys.
struct Distinct {
    columns: Vec<ColumnType>,
    seen: KeyCounts,
    /// The places, among the rows of one key, of those to give.
    kept: Range<u64>,
    memory: Reservation,
    /// Once the memory is full. It sorts the wanted columns, the keys as bytes, and the row's number, by the last two.
    by_key: Option<Sorter>,
    next_number: u64,
    resources: Resources,
}

impl Distinct {
    fn first_rows(&mut self, block: &Block, keys: &Block) -> Result<Block> {
        let is_kept = self.seen.count(keys)?.into_iter().map(|place| self.kept.contains(&place));
        columns::filter(&block.columns[..self.columns.len()], &is_kept.collect())
    }

    fn start_sorting(&mut self) -> Result<()> {
        let mut sorter =
            Sorter::new(self.columns.len() + 2, vec![Direction::default(); 2], false, None, &self.resources);
        for mut keys in slices(self.seen.take()?, INTAKE_ROWS, BLOCK_BYTES) {
            let unused = self.columns.iter().map(|ty| ty.defaults(keys.rows)).collect();
            let counts = keys.columns.remove(keys.columns.len() - 1);
            sorter.add(numbered(unused, &keys, counts)?)?;
        }
        self.memory.shrink_to(0);
        self.by_key = Some(sorter);
        Ok(())
    }
}

fn numbered(mut columns: Vec<ArrayRef>, keys: &Block, numbers: ArrayRef) -> Result<Block> {
    let keys: Vec<_> = keys.columns.iter().map(|key| (key.clone(), SortOptions::default())).collect();
    columns.extend([encode(&keys)?, numbers]);
    Ok(Block::new(columns))
}

impl Transform for Distinct {
    fn push(&mut self, block: Block) -> Result<Blocks> {
        let (width, mut firsts) = (self.columns.len(), Vec::new());
        for block in slices(block, INTAKE_ROWS, BLOCK_BYTES) {
            let keys = comparable(&block, width)?;
            if self.by_key.is_none() && !self.memory.try_resize(self.seen.bytes() + bytes_of(&keys), Need::Spillable)? {
                without_holding_the_pool(|| self.start_sorting())?;
            }
            match &mut self.by_key {
                None => firsts.push(self.first_rows(&block, &keys)),
                Some(sorter) => {
                    let numbers = row_numbers(self.next_number, block.rows);
                    self.next_number += block.rows as u64;
                    sorter.add(numbered(block.columns[..width].to_vec(), &keys, numbers)?)?;
                }
            }
        }
        Ok(Box::new(firsts.into_iter()))
    }

    fn finish(self) -> Result<Blocks> {
        let Some(by_key) = self.by_key else { return Ok(nothing()) };
        let (width, mut last_key, mut place) = (self.columns.len(), None::<Vec<u8>>, 0);
        let mut by_number = Sorter::new(width, vec![Direction::default()], false, None, &self.resources);
        without_holding_the_pool(|| {
            for block in by_key.sorted()? {
                let block = block?;
                let (keys, numbers) =
                    (block.columns[width].as_binary::<i64>(), block.columns[width + 1].as_primitive::<UInt64Type>());
                let before = |row: usize| row.checked_sub(1).map(|row| keys.value(row)).or(last_key.as_deref());
                let is_new = (0..block.rows).map(|row| {
                    let (number, earlier) =
                        (numbers.value(row), if before(row) == Some(keys.value(row)) { place } else { 0 });
                    place = if number < FIRST_NUMBER { number } else { earlier + 1 };
                    number >= FIRST_NUMBER && self.kept.contains(&earlier)
                });
                let kept = [&block.columns[..width], &block.columns[width + 1..]].concat();
                by_number.add(columns::filter(&kept, &is_new.collect())?)?;
                last_key = Some(keys.value(keys.len() - 1).to_vec());
            }
            by_number.sorted()
        })
    }
}
