//! What a grouping does when its groups outgrow the memory.
//!
//! A partial one hands them on unfinished. A final one shares them out among buckets on disk by a hash of their keys,
//! so that all states of a group meet in one bucket, and at the end it groups each bucket by itself.

use std::sync::Arc;

use datafusion_common::hash_utils::{RandomState, create_hashes};
use grainlog_engine::{Need, Reservation, without_holding_the_pool};
use grainlog_types::{Block, Result};

use super::groups::{Grouping, Groups};
use crate::block_size::{BLOCK_BYTES, bytes_of, slices};
use crate::columns::take;
use crate::error::from_datafusion;
use crate::execute::node::Transform;
use crate::execute::{Blocks, Resources, flat_map, holding, nothing, once};
use crate::ordering::sort_key;
use crate::spill::{SpillWriter, SpilledBlock};
use crate::syntax::ast::Direction;

/// Rows are added this many at a time, so that the groups never run far ahead of their reservation.
const INTAKE_ROWS: usize = 8192;
const BUCKETS: usize = 64;
/// Groups are shared out this many bytes at a time, which makes each bucket's block about 256 KiB.
const SHARED_OUT_BYTES: usize = 16 << 20;
/// A bucket that is too large is shared out again. After so many rounds, what is left is a few groups that are large.
const MAX_ROUNDS: u64 = 4;

fn most_at_once(memory: &Reservation) -> (usize, usize) {
    (INTAKE_ROWS, BLOCK_BYTES.min(memory.working_room() / 8))
}

/// One thread's share of a grouping. It gives states.
pub(super) struct PartialGroups {
    grouping: Arc<Grouping>,
    groups: Groups,
    /// More would leave too little for the final grouping.
    most_bytes: usize,
    memory: Reservation,
    resources: Resources,
}

impl PartialGroups {
    pub(super) fn new(grouping: Arc<Grouping>, partitions: usize, resources: &Resources) -> Result<Self> {
        let (groups, memory) = (Groups::new(&grouping)?, resources.reservation());
        let most_bytes = memory.working_room() / partitions;
        Ok(Self { grouping, groups, most_bytes, memory, resources: resources.clone() })
    }

    fn hand_on(&mut self) -> Result<Blocks> {
        let groups = std::mem::replace(&mut self.groups, Groups::new(&self.grouping)?);
        let memory = std::mem::replace(&mut self.memory, self.resources.reservation());
        Ok(holding(once(groups.into_block(true)?), memory))
    }
}

impl Transform for PartialGroups {
    fn most_at_once(&self) -> (usize, usize) {
        most_at_once(&self.memory)
    }

    fn push(&mut self, block: Block) -> Result<Blocks> {
        // It never waits for memory. The final grouping does, and holds this one up by not taking its blocks.
        let bytes = self.groups.bytes() + bytes_of(&block);
        let has_room = bytes <= self.most_bytes && self.memory.try_resize(bytes, Need::Optional)?;
        self.groups.add(&self.grouping, &block)?;
        if has_room { Ok(nothing()) } else { self.hand_on() }
    }

    fn finish(mut self) -> Result<Blocks> {
        self.hand_on()
    }
}

/// Gives each group once.
pub(super) struct FinalGroups {
    grouping: Arc<Grouping>,
    groups: Groups,
    /// How often its rows have been shared out already.
    round: u64,
    /// There are none until it first spills.
    buckets: Vec<Vec<SpilledBlock>>,
    file: SpillWriter,
    memory: Reservation,
    resources: Resources,
}

impl FinalGroups {
    pub(super) fn new(grouping: Arc<Grouping>, resources: &Resources) -> Result<Self> {
        let (groups, file, memory) = (Groups::new(&grouping)?, resources.spill.writer(), resources.reservation());
        Ok(Self { grouping, groups, round: 0, buckets: Vec::new(), file, memory, resources: resources.clone() })
    }

    fn spill(&mut self) -> Result<()> {
        let states = std::mem::replace(&mut self.groups, Groups::new(&self.grouping)?).into_block(true)?;
        self.buckets.resize_with(BUCKETS, Vec::new);
        for block in slices(states, usize::MAX, SHARED_OUT_BYTES) {
            self.resources.check_cancelled()?;
            // Keys that one group takes as equal, such as 0 and -0, must hash alike.
            let keys = block.columns[..self.grouping.key_count()].iter().map(|key| sort_key(key, Direction::default()));
            let (mut hashes, hasher) = (vec![0; block.rows], RandomState::with_seed(!self.round));
            create_hashes(&keys.collect::<Result<Vec<_>>>()?, &hasher, &mut hashes).map_err(from_datafusion)?;
            let mut rows = vec![Vec::new(); BUCKETS];
            hashes.iter().zip(0..).for_each(|(hash, row)| rows[bucket_of(*hash)].push(row));
            for (bucket, rows) in self.buckets.iter_mut().zip(rows).filter(|(_, rows)| !rows.is_empty()) {
                bucket.push(self.file.append(&take(&block.columns, rows)?)?);
            }
        }
        self.memory.shrink_to(0);
        Ok(())
    }

    fn group_bucket(
        grouping: &Arc<Grouping>,
        bucket: Vec<SpilledBlock>,
        round: u64,
        resources: &Resources,
    ) -> Result<Blocks> {
        let mut groups = Self { round, ..Self::new(grouping.clone(), resources)? };
        for block in bucket {
            drop(groups.push(block.read()?)?);
        }
        groups.finish()
    }
}

/// Multiplying spreads all of a hash's bits to the top ones, however weakly the hashes of several keys were joined.
fn bucket_of(hash: u64) -> usize {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKETS.ilog2())) as usize
}

impl Transform for FinalGroups {
    fn push(&mut self, block: Block) -> Result<Blocks> {
        let (rows, bytes) = most_at_once(&self.memory);
        for block in slices(block, rows, bytes) {
            self.resources.check_cancelled()?;
            let need = if self.groups.len() > 1 && self.round < MAX_ROUNDS { Need::Spillable } else { Need::Required };
            if !self.memory.try_resize(self.groups.bytes() + bytes_of(&block), need)? {
                without_holding_the_pool(|| self.spill())?;
                self.memory.resize(bytes_of(&block))?;
            }
            self.groups.add(&self.grouping, &block)?;
        }
        Ok(nothing())
    }

    fn finish(mut self) -> Result<Blocks> {
        if self.buckets.is_empty() {
            self.memory.resize(self.groups.bytes())?;
            let block = self.groups.into_block(self.grouping.gives_states)?;
            self.memory.shrink_to(bytes_of(&block));
            return Ok(holding(once(block), self.memory));
        }
        without_holding_the_pool(|| self.spill())?;
        let Self { grouping, round, buckets, resources, .. } = self;
        let merging = Arc::new(grouping.merging()?);
        Ok(flat_map(buckets.into_iter().rev().map(Ok), move |bucket| {
            without_holding_the_pool(|| Self::group_bucket(&merging, bucket, round + 1, &resources))
        }))
    }
}
