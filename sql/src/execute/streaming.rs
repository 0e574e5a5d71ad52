//! The steps that hold no more than a block of rows at a time.

use std::iter;

use arrow::array::BooleanBufferBuilder;
use datafusion_physical_plan::aggregates::group_values::new_group_values;
use datafusion_physical_plan::aggregates::order::GroupOrdering;
use grainlog_types::{Block, Result};

use super::datafusion::{from_datafusion, schema_of};
use super::{Blocks, Executor, map};
use crate::columns::{self, BLOCK_ROWS, row_numbers, true_rows};
use crate::expr::Expr;
use crate::plan::{Page, Plan};

/// Fewer numbers than this do not repay the start of a thread.
const NUMBERS_FOR_A_THREAD: u64 = 4 * BLOCK_ROWS as u64;

impl Executor {
    pub(super) fn numbers(&self, start: u64, rows: u64, is_wanted: bool, count: usize) -> Vec<Blocks> {
        let count = (rows / NUMBERS_FOR_A_THREAD).clamp(1, count as u64) as usize;
        let stream = |lane: usize| -> Blocks {
            let progress = self.progress.clone();
            let offsets = (0..rows).step_by(BLOCK_ROWS).skip(lane).step_by(count);
            Box::new(offsets.map(move |offset| {
                progress.check_cancelled()?;
                let rows = (rows - offset).min(BLOCK_ROWS as u64);
                progress.add_rows(rows, rows * size_of::<u64>() as u64);
                let numbers = is_wanted.then(|| row_numbers(start.wrapping_add(offset), rows as usize));
                Ok(Block { columns: numbers.into_iter().collect(), rows: rows as usize })
            }))
        };
        (0..count).map(stream).collect()
    }

    pub(super) fn filter(
        &self,
        input: Plan,
        conditions: Vec<Expr>,
        mut wanted: Vec<Expr>,
        count: usize,
    ) -> Result<Vec<Blocks>> {
        let (condition, width) = (Expr::combine("and", conditions)?, wanted.len());
        let ty = condition.ty().clone();
        wanted.push(condition);
        let filtered = self.streams(input, wanted, count)?.into_iter().map(|blocks| {
            let ty = ty.clone();
            map(blocks, move |block| {
                let passed = true_rows(&grainlog_functions::truth(&block.columns[width], &ty)?);
                columns::filter(&block.columns[..width], &passed)
            })
        });
        Ok(filtered.collect())
    }

    pub(super) fn distinct(&self, input: Plan, keys: Vec<Expr>, mut wanted: Vec<Expr>) -> Result<Blocks> {
        let schema = schema_of(keys.iter().map(|key| key.ty().arrow_type()));
        let mut groups = new_group_values(schema, &GroupOrdering::None).map_err(from_datafusion)?;
        let (mut seen, mut group_of_row) = (Vec::new(), Vec::new());
        let width = wanted.len();
        wanted.extend(keys);
        let (progress, mut reserved) = (self.progress.clone(), 0);
        Ok(map(self.stream(input, wanted)?, move |block| {
            groups.intern(&block.columns[width..], &mut group_of_row).map_err(from_datafusion)?;
            progress.reserve(groups.size().saturating_sub(reserved))?;
            reserved = reserved.max(groups.size());
            seen.resize(groups.len(), false);
            let mut is_first = BooleanBufferBuilder::new(block.rows);
            group_of_row.iter().for_each(|&group| is_first.append(!std::mem::replace(&mut seen[group], true)));
            columns::filter(&block.columns[..width], &is_first.finish())
        }))
    }

    pub(super) fn limit(&self, input: Plan, page: Page, wanted: Vec<Expr>) -> Result<Blocks> {
        let mut blocks = self.stream(input, wanted)?;
        let (mut to_skip, mut to_give) = (page.offset, page.limit.unwrap_or(u64::MAX));
        Ok(Box::new(iter::from_fn(move || {
            while to_give > 0 {
                let block = match blocks.next()? {
                    Ok(block) => block,
                    error => return Some(error),
                };
                let skipped = to_skip.min(block.rows as u64);
                let given = to_give.min(block.rows as u64 - skipped);
                (to_skip, to_give) = (to_skip - skipped, to_give - given);
                if given > 0 {
                    return Some(Ok(block.slice(skipped as usize, given as usize)));
                }
            }
            None
        })))
    }
}
