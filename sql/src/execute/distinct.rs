//! DISTINCT that keeps the first row of each set of keys, in the order in which the rows came.
//!
//! While the keys seen fit in memory, each new row goes on at once. After that the rest are sorted by their keys, with
//! those seen before, so that the first of each can be told. Then those firsts are sorted back into their order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, UInt64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::UInt64Type;
use datafusion_expr::EmitTo;
use datafusion_physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion_physical_plan::aggregates::order::GroupOrdering;
use grainlog_engine::{Need, Reservation, without_holding_the_pool};
use grainlog_types::{Block, ColumnType, Result};

use super::node::{Node, Transform, transform_node, types_in, types_of};
use super::sort::Sorter;
use super::{Blocks, Executor, Resources, nothing};
use crate::block_encoding::schema_of;
use crate::block_size::{BLOCK_BYTES, bytes_of, slices};
use crate::columns::{self, row_numbers};
use crate::error::from_datafusion;
use crate::expr::Expr;
use crate::ordering::{encode, sort_key};
use crate::plan::Plan;
use crate::syntax::ast::Direction;

const INTAKE_ROWS: usize = 8192;
/// The number of a row that has been given already. The others count from 1.
const GIVEN: u64 = 0;

impl Executor<'_> {
    pub(super) fn distinct(&self, input: Plan, keys: Vec<Expr>, mut wanted: Vec<Expr>) -> Result<Node> {
        let (types, resources) = (types_of(&wanted), self.resources.clone());
        let columns: Vec<_> = wanted.iter().map(|column| column.ty().clone()).collect();
        let no_keys = comparable(&Block::new(keys.iter().map(|key| key.ty().defaults(0)).collect()), 0)?;
        let keys_schema = schema_of(types_in(&no_keys));
        wanted.extend(keys);
        Ok(transform_node("Distinct", types, self.lower_in_order(input, wanted)?, &self.resources, move || {
            Ok(Distinct {
                columns: columns.clone(),
                seen: new_group_values(keys_schema.clone(), &GroupOrdering::None).map_err(from_datafusion)?,
                memory: resources.reservation(),
                by_key: None,
                next_number: GIVEN + 1,
                resources: resources.clone(),
            })
        }))
    }
}

/// Takes blocks of the wanted columns and then the keys.
struct Distinct {
    columns: Vec<ColumnType>,
    seen: Box<dyn GroupValues>,
    memory: Reservation,
    /// Once the memory is full. It sorts the wanted columns, the keys as bytes, and the row's number, by the last two.
    by_key: Option<Sorter>,
    next_number: u64,
    resources: Resources,
}

/// The keys, which start at column `first`, in a form in which equal values have equal bytes.
fn comparable(block: &Block, first: usize) -> Result<Block> {
    let keys = block.columns[first..].iter().map(|key| sort_key(key, Direction::default()));
    Ok(Block { columns: keys.collect::<Result<_>>()?, rows: block.rows })
}

impl Distinct {
    fn first_rows(&mut self, block: &Block, keys: &Block) -> Result<Block> {
        let (known, mut groups) = (self.seen.len(), Vec::new());
        self.seen.intern(&keys.columns, &mut groups).map_err(from_datafusion)?;
        let (mut is_first, mut is_met) = (BooleanBufferBuilder::new(block.rows), vec![false; self.seen.len() - known]);
        for group in groups {
            is_first.append(group >= known && !std::mem::replace(&mut is_met[group - known], true));
        }
        columns::filter(&block.columns[..self.columns.len()], &is_first.finish())
    }

    fn start_sorting(&mut self) -> Result<()> {
        let mut sorter =
            Sorter::new(self.columns.len() + 2, vec![Direction::default(); 2], false, None, &self.resources);
        let seen = Block::new(self.seen.emit(EmitTo::All).map_err(from_datafusion)?);
        self.seen.clear_shrink(0);
        for keys in slices(seen, INTAKE_ROWS, BLOCK_BYTES) {
            let unused = self.columns.iter().map(|ty| ty.defaults(keys.rows)).collect();
            sorter.add(numbered(unused, &keys, Arc::new(UInt64Array::from_value(GIVEN, keys.rows)))?)?;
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
            if self.by_key.is_none() && !self.memory.try_resize(self.seen.size() + bytes_of(&keys), Need::Spillable)? {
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
        let (width, mut last_key) = (self.columns.len(), None::<Vec<u8>>);
        let mut by_number = Sorter::new(width, vec![Direction::default()], false, None, &self.resources);
        without_holding_the_pool(|| {
            for block in by_key.sorted()? {
                let block = block?;
                let (keys, numbers) =
                    (block.columns[width].as_binary::<i64>(), block.columns[width + 1].as_primitive::<UInt64Type>());
                let before = |row: usize| row.checked_sub(1).map(|row| keys.value(row)).or(last_key.as_deref());
                let is_new =
                    (0..block.rows).map(|row| before(row) != Some(keys.value(row)) && numbers.value(row) != GIVEN);
                let kept = [&block.columns[..width], &block.columns[width + 1..]].concat();
                by_number.add(columns::filter(&kept, &is_new.collect())?)?;
                last_key = Some(keys.value(keys.len() - 1).to_vec());
            }
            by_number.sorted()
        })
    }
}
