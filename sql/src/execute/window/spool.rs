//! Rows that are written once and then read by several cursors. What does not fit in memory is on disk.

use std::ops::Range;
use std::sync::Arc;

use grainlog_engine::{Need, Reservation};
use grainlog_types::{Block, Result};

use crate::block_size::bytes_of;
use crate::execute::Resources;
use crate::spill::{SpillWriter, SpilledBlock};

pub(super) struct Spool {
    /// Each with the number of the row after its last.
    blocks: Vec<(usize, Stored)>,
    file: SpillWriter,
    resources: Resources,
}

enum Stored {
    InMemory(Block),
    OnDisk(SpilledBlock),
}

impl Spool {
    pub(super) fn new(resources: &Resources) -> Self {
        Self { blocks: Vec::new(), file: resources.spill.writer(), resources: resources.clone() }
    }

    pub(super) fn rows(&self) -> usize {
        self.blocks.last().map_or(0, |(end, _)| *end)
    }

    /// The block is not empty. `memory` must last as long as the spool does.
    pub(super) fn add(&mut self, block: Block, memory: &mut Reservation) -> Result<()> {
        let end = self.rows() + block.rows;
        let stored = if memory.try_grow(bytes_of(&block), Need::Spillable)? {
            Stored::InMemory(block)
        } else {
            Stored::OnDisk(self.file.append(&block)?)
        };
        self.blocks.push((end, stored));
        Ok(())
    }

    pub(super) fn cursor(self: &Arc<Self>) -> Cursor {
        Cursor { spool: self.clone(), block: Block::default(), rows: 0..0 }
    }
}

/// Keeps the block that it read last, so it is quick while it moves one way.
pub(super) struct Cursor {
    spool: Arc<Spool>,
    block: Block,
    /// Those of `block`, within the spool.
    rows: Range<usize>,
}

impl Cursor {
    /// The block that holds one of the spool's rows, and the row's position in it.
    #[inline]
    pub(super) fn seek(&mut self, row: usize) -> Result<(&Block, usize)> {
        if !self.rows.contains(&row) {
            self.load(row)?;
        }
        Ok((&self.block, row - self.rows.start))
    }

    fn load(&mut self, row: usize) -> Result<()> {
        self.spool.resources.check_cancelled()?;
        let (end, stored) = &self.spool.blocks[self.spool.blocks.partition_point(|(end, _)| *end <= row)];
        self.block = match stored {
            Stored::InMemory(block) => block.clone(),
            Stored::OnDisk(block) => block.read()?,
        };
        self.rows = end - self.block.rows..*end;
        Ok(())
    }

    /// The first of these rows, as far as one block holds them.
    pub(super) fn rows_from(&mut self, rows: Range<usize>) -> Result<Block> {
        let (block, first) = self.seek(rows.start)?;
        Ok(block.slice(first, rows.len().min(block.rows - first)))
    }
}
