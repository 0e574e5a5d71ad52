//! Merges sorted runs. The last column of each block holds its rows' keys, as bytes that compare in their order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use arrow::array::{Array, AsArray, LargeBinaryArray};
use arrow::compute::interleave;
use grainlog_types::{Block, Result};

use crate::block_size::{BLOCK_ROWS, RowBytes};
use crate::execute::{Blocks, Resources, blocks_from};

pub(super) struct KeyedBlock {
    pub block: Block,
    keys: LargeBinaryArray,
    sizes: RowBytes,
}

impl KeyedBlock {
    pub(super) fn new(block: Block) -> Self {
        let keys = block.columns[block.columns.len() - 1].as_binary::<i64>().clone();
        Self { keys, sizes: RowBytes::of(&block.columns), block }
    }

    #[inline]
    pub(super) fn key(&self, row: usize) -> &[u8] {
        self.keys.value(row)
    }

    #[inline]
    pub(super) fn row_bytes(&self, row: usize) -> usize {
        self.sizes.at(row)
    }
}

/// One block of these (block, row). There is at least one.
pub(super) fn gather(blocks: &[&Block], picks: &[(usize, usize)]) -> Result<Block> {
    let column = |at: usize| {
        interleave(&blocks.iter().map(|block| block.columns[at].as_ref()).collect::<Vec<&dyn Array>>(), picks)
    };
    Ok(Block { columns: (0..blocks[0].columns.len()).map(column).collect::<Result<_, _>>()?, rows: picks.len() })
}

/// The next row of one run.
struct Head {
    rest: Blocks,
    current: KeyedBlock,
    row: usize,
    /// Where `current` is among the blocks that the next output is gathered from, once a row of it has been picked.
    source: Option<usize>,
}

/// The least key is the greatest head, as the heap gives its greatest first.
impl Ord for Head {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.current.key(other.row).cmp(self.current.key(self.row))
    }
}

impl PartialOrd for Head {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}

/// The first `rows` rows of all runs, in blocks of about `block_bytes`. No block of a run is empty.
pub(super) fn merge(mut runs: Vec<Blocks>, mut rows: usize, block_bytes: usize, resources: &Resources) -> Blocks {
    if runs.len() == 1 {
        return runs.remove(0);
    }
    let (mut heads, resources) = (Vec::new(), resources.clone());
    blocks_from(move || {
        resources.check_cancelled()?;
        for mut rest in runs.drain(..) {
            let first = rest.next().transpose()?.map(KeyedBlock::new);
            heads.extend(first.map(|current| Box::new(Head { rest, current, row: 0, source: None })));
        }
        let mut heap = BinaryHeap::from(std::mem::take(&mut heads));
        let (mut sources, mut picks, mut bytes) = (Vec::new(), Vec::new(), 0);
        while picks.len() < rows.min(BLOCK_ROWS) && bytes <= block_bytes {
            let Some(mut least) = heap.peek_mut() else { break };
            let head = &mut **least;
            let source = *head.source.get_or_insert_with(|| {
                sources.push(head.current.block.clone());
                sources.len() - 1
            });
            picks.push((source, head.row));
            bytes += head.current.row_bytes(head.row);
            head.row += 1;
            if head.row == head.current.block.rows {
                match head.rest.next() {
                    Some(Ok(block)) => (head.current, head.row, head.source) = (KeyedBlock::new(block), 0, None),
                    ending => {
                        // It goes even after an error, as the heap must not look at a head that has no row.
                        PeekMut::pop(least);
                        ending.transpose()?;
                    }
                }
            }
        }
        heads = heap.into_vec();
        heads.iter_mut().for_each(|head| head.source = None);
        rows -= picks.len();
        (!picks.is_empty()).then(|| gather(&sources.iter().collect::<Vec<_>>(), &picks)).transpose()
    })
}
