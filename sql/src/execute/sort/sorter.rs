//! Sorts any number of rows in bounded memory.
//!
//! Rows are sorted a few megabytes at a time, into runs. When the memory is full, the runs in it are merged into one
//! on disk. At the end all runs are merged, in several passes if they are too many to read at once.

use arrow::array::{Array, ArrayRef, Scalar};
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp::{gt, lt};
use grainlog_engine::{Need, Reservation, without_holding_the_pool};
use grainlog_types::{Block, Result};

use super::merge::{KeyedBlock, gather, merge};
use crate::block_size::{BLOCK_BYTES, bytes_of, slices};
use crate::columns::{self, row_numbers, true_rows};
use crate::execute::node::Transform;
use crate::execute::{Blocks, Resources, holding, nothing};
use crate::ordering::{encode, sort_key};
use crate::spill::{SpillWriter, SpilledBlock};
use crate::syntax::ast::Direction;

/// Small enough to sort within the processor's cache, and between two looks at the time limit.
const RUN_BYTES: usize = 8 << 20;
/// A merge holds one block of each run, so these are smaller than other blocks.
const RUN_BLOCK_BYTES: usize = 512 << 10;
/// Rows are taken in this many at a time, so that a search for the first few soon has a threshold.
const INTAKE_ROWS: usize = 4096;
/// A row's place in the list that is sorted.
const ENTRY_BYTES: usize = 24;

pub(in crate::execute) struct Sorter {
    /// The columns to give. The keys are the last of the columns that it is given.
    width: usize,
    directions: Vec<Direction>,
    /// The number of the next row, if rows with equal keys keep their order by it.
    next_number: Option<u64>,
    top: usize,
    /// The first key of the worst row that can be among the top.
    threshold: Option<ArrayRef>,
    /// Each block from here on has the columns to give, and then all keys as bytes that compare in their order.
    unsorted: Vec<Block>,
    unsorted_rows: usize,
    unsorted_bytes: usize,
    runs: Vec<Vec<Block>>,
    spilled: Vec<Vec<SpilledBlock>>,
    file: SpillWriter,
    memory: Reservation,
    resources: Resources,
}

impl Sorter {
    /// With `top`, rows after that many may be left out.
    pub(in crate::execute) fn new(
        width: usize,
        directions: Vec<Direction>,
        is_stable: bool,
        top: Option<u64>,
        resources: &Resources,
    ) -> Self {
        Self {
            width,
            next_number: (is_stable || directions.is_empty()).then_some(0),
            directions,
            top: top.and_then(|top| usize::try_from(top).ok()).unwrap_or(usize::MAX).max(1),
            threshold: None,
            unsorted: Vec::new(),
            unsorted_rows: 0,
            unsorted_bytes: 0,
            runs: Vec::new(),
            spilled: Vec::new(),
            file: resources.spill.writer(),
            memory: resources.reservation(),
            resources: resources.clone(),
        }
    }

    pub(in crate::execute) fn add(&mut self, block: Block) -> Result<()> {
        let run_bytes = RUN_BYTES.min(self.memory.working_room() / 2);
        for block in slices(block, INTAKE_ROWS, run_bytes / 2) {
            let Some(block) = self.with_encoded_keys(block)? else { continue };
            // Sorting makes a copy.
            let bytes = 2 * bytes_of(&block) + ENTRY_BYTES * block.rows;
            if !self.memory.try_grow(bytes, Need::Spillable)? {
                without_holding_the_pool(|| self.spill())?;
                self.memory.resize(bytes)?;
            }
            (self.unsorted_rows, self.unsorted_bytes) = (self.unsorted_rows + block.rows, self.unsorted_bytes + bytes);
            self.unsorted.push(block);
            if self.unsorted_rows >= self.top || self.unsorted_bytes >= 2 * run_bytes {
                self.make_run()?;
            }
        }
        Ok(())
    }

    /// The rows that may be among the top, if any may.
    fn with_encoded_keys(&mut self, mut block: Block) -> Result<Option<Block>> {
        let first_key = block.columns.len() - self.directions.len();
        if let Some(next) = &mut self.next_number {
            block.columns.push(row_numbers(*next, block.rows));
            *next += block.rows as u64;
        }
        if let Some((threshold, direction)) = self.threshold.as_ref().zip(self.directions.first()) {
            let (key, threshold) = (sort_key(&block.columns[first_key], *direction)?, Scalar::new(threshold));
            let is_worse = if direction.descending { lt(&key, &threshold)? } else { gt(&key, &threshold)? };
            block = columns::filter(&block.columns, &!&true_rows(&is_worse))?;
        }
        if block.rows == 0 {
            return Ok(None);
        }
        let directions = self.directions.iter().copied().chain([Direction::default()]);
        let keys = block.columns[first_key..].iter().zip(directions);
        let keys = keys.map(|(column, direction)| Ok((sort_key(column, direction)?, direction.options())));
        let keys: Vec<(ArrayRef, SortOptions)> = keys.collect::<Result<_>>()?;
        block.columns.truncate(self.width);
        if self.top < usize::MAX {
            block.columns.push(keys[0].0.clone());
        }
        block.columns.push(encode(&keys)?);
        Ok(Some(block))
    }

    fn run_block_bytes(&self) -> usize {
        RUN_BLOCK_BYTES.min(self.memory.working_room() / 16)
    }

    fn make_run(&mut self) -> Result<()> {
        self.resources.check_cancelled()?;
        let blocks: Vec<_> = self.unsorted.drain(..).map(KeyedBlock::new).collect();
        let order = first_rows(&blocks, self.top);
        let (mut rest, mut run) = (&order[..], Vec::new());
        while !rest.is_empty() {
            let (mut bytes, block_bytes) = (0, self.run_block_bytes());
            let fitting = rest.iter().take_while(|&&(block, row)| {
                let has_room = bytes == 0 || bytes < block_bytes;
                bytes += blocks[block].row_bytes(row);
                has_room
            });
            let picks;
            (picks, rest) = rest.split_at(fitting.count());
            run.push(gather(&blocks.iter().map(|keyed| &keyed.block).collect::<Vec<_>>(), picks)?);
        }
        self.runs.extend((!run.is_empty()).then_some(run));
        // Merging as often as the rows double costs each row only a few copies.
        let rows: usize = self.runs.iter().flatten().map(|block| block.rows).sum();
        if rows >= self.top && (self.threshold.is_none() || rows / 2 >= self.top) {
            self.keep_top()?;
        }
        (self.unsorted_rows, self.unsorted_bytes) = (0, 0);
        self.memory.shrink_to(self.runs.iter().flatten().map(bytes_of).sum());
        Ok(())
    }

    fn keep_top(&mut self) -> Result<()> {
        if self.runs.len() > 1 {
            let run = self.merge_runs(self.run_block_bytes()).collect::<Result<_>>()?;
            self.runs.push(run);
        }
        let last = self.runs.iter().flatten().last();
        let worst = last.map(|block| block.columns[self.width].slice(block.rows - 1, 1));
        self.threshold = worst.filter(|worst| worst.is_valid(0));
        Ok(())
    }

    /// Takes the runs that are in memory, and frees their blocks as it passes them.
    fn merge_runs(&mut self, block_bytes: usize) -> Blocks {
        let runs = self.runs.drain(..).map(|run| Box::new(run.into_iter().map(Ok)) as Blocks);
        merge(runs.collect(), self.top, block_bytes, &self.resources)
    }

    fn spill(&mut self) -> Result<()> {
        self.make_run()?;
        let blocks = self.merge_runs(self.run_block_bytes());
        self.write_run(blocks)?;
        self.memory.shrink_to(0);
        Ok(())
    }

    fn write_run(&mut self, blocks: Blocks) -> Result<()> {
        let run = blocks.map(|block| self.file.append(&block?)).collect::<Result<Vec<_>>>()?;
        self.spilled.extend((!run.is_empty()).then_some(run));
        Ok(())
    }

    /// Takes as many of the oldest spilled runs as there is memory to read at once, which is at least two.
    fn merge_spilled(&mut self, block_bytes: usize) -> Result<Blocks> {
        let (mut count, mut bytes) = (0, 0);
        for run in &self.spilled {
            // A block is still held while the rows taken from it are gathered, and the next has been read by then.
            bytes += 2 * run.iter().map(SpilledBlock::bytes).max().unwrap_or(0);
            let need = if count < 2 { Need::Required } else { Need::Spillable };
            if (count >= 2 && bytes / 4 > self.memory.working_room()) || !self.memory.try_resize(bytes, need)? {
                break;
            }
            count += 1;
        }
        let runs = self.spilled.drain(..count).map(|run| Box::new(run.into_iter().map(|block| block.read())) as Blocks);
        Ok(merge(runs.collect(), self.top, block_bytes, &self.resources))
    }

    /// The rows in order.
    pub(in crate::execute) fn sorted(mut self) -> Result<Blocks> {
        let merged = if self.spilled.is_empty() {
            self.make_run()?;
            self.merge_runs(BLOCK_BYTES.min(self.memory.working_room()))
        } else {
            without_holding_the_pool(|| self.merge_all_spilled())?
        };
        let width = self.width;
        let without_keys = move |mut block: Block| {
            block.columns.truncate(width);
            block
        };
        Ok(holding(merged.map(move |block| block.map(without_keys)), self.memory))
    }

    fn merge_all_spilled(&mut self) -> Result<Blocks> {
        self.spill()?;
        loop {
            // With a file for each pass, the disk that a run took is freed soon after the run has been merged.
            self.file = self.resources.spill.writer();
            let merged = self.merge_spilled(self.run_block_bytes())?;
            if self.spilled.is_empty() {
                return Ok(merged);
            }
            self.write_run(merged)?;
        }
    }
}

impl Transform for Sorter {
    fn push(&mut self, block: Block) -> Result<Blocks> {
        self.add(block).map(|()| nothing())
    }

    fn finish(self) -> Result<Blocks> {
        self.sorted()
    }
}

/// The block and the row of each of the first `top` rows, in order.
fn first_rows(blocks: &[KeyedBlock], top: usize) -> Vec<(usize, usize)> {
    let rows = || blocks.iter().enumerate().flat_map(|(at, keyed)| (0..keyed.block.rows).map(move |row| (at, row)));
    let key = |(block, row): (usize, usize)| blocks[block].key(row);
    // Most pairs are told apart by the eight bytes after those that all keys share, with no look at the keys.
    let first = rows().next().map_or(&[][..], key);
    let shared = rows()
        .fold(first.len(), |shared, row| first[..shared].iter().zip(key(row)).take_while(|(a, b)| a == b).count());
    let entry = |row| {
        let (mut word, rest) = ([0; 8], &key(row)[shared..]);
        word[..rest.len().min(8)].copy_from_slice(&rest[..rest.len().min(8)]);
        (u64::from_be_bytes(word), row)
    };
    let mut entries: Vec<_> = rows().map(entry).collect();
    let by_key = |a: &(u64, _), b: &(u64, _)| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1)));
    if top < entries.len() {
        entries.select_nth_unstable_by(top, by_key);
        entries.truncate(top);
    }
    entries.sort_unstable_by(by_key);
    entries.into_iter().map(|(_, row)| row).collect()
}
