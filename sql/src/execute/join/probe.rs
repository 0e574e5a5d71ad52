//! Streams one side of a join past the table of the other.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use grainlog_engine::Reservation;
use grainlog_types::{Block, ColumnType, Result};

use super::table::{JoinTable, Keys};
use crate::block_size::{BLOCK_BYTES, BLOCK_ROWS, RowBytes, slices};
use crate::columns::true_rows;
use crate::execute::node::Transform;
use crate::execute::{Blocks, blocks_from, nothing};
use crate::expr::Projection;
use crate::plan::{JoinKey, JoinKind, Pairs, Side};

/// Where a column comes from: a side, and a position in its blocks. They open with the keys.
pub(super) struct Origin {
    pub is_built: bool,
    pub position: usize,
    pub ty: ColumnType,
}

/// Which pairs of rows are given, and which of their columns.
pub(super) struct Pairing {
    pub kind: JoinKind,
    /// The one that is built.
    pub side: Side,
    pub keys: Vec<JoinKey>,
    pub outputs: Vec<Origin>,
    pub condition: Option<(Projection, ColumnType, Vec<Origin>)>,
}

impl Pairing {
    /// Those of one side's columns that are copied for each pair.
    pub(super) fn repeated_columns<'a>(&self, block: &'a Block, is_built: bool) -> impl Iterator<Item = &'a ArrayRef> {
        let origins = self.outputs.iter().chain(self.condition.iter().flat_map(|(.., inputs)| inputs));
        origins.filter(move |origin| origin.is_built == is_built).map(|origin| &block.columns[origin.position])
    }
}

/// What the partitions that probe share.
pub(super) struct Built {
    pub pairing: Arc<Pairing>,
    pub rows: Block,
    pub row_bytes: RowBytes,
    pub table: JoinTable,
    /// Empty where nothing depends on it.
    pub matched: Vec<AtomicBool>,
    /// The last partition to end gives the built rows that matched nothing.
    pub open_partitions: AtomicUsize,
    pub _memory: Reservation,
}

pub(super) struct Prober(pub Arc<Built>);

/// A block of the probe side. Its pairs are found a block at a time, as one row may match millions.
struct Probed {
    block: Block,
    keys: Keys,
    row_bytes: RowBytes,
    matched: Vec<bool>,
    row: usize,
    /// Where to go on in the chain of `row`.
    resume_at: Option<u32>,
}

impl Transform for Prober {
    fn push(&mut self, block: Block) -> Result<Blocks> {
        let (built, Pairing { kind, side, keys, .. }) = (self.0.clone(), &*self.0.pairing);
        let mut probed = Probed {
            keys: Keys::new(keys, side.other(), &block.columns)?,
            row_bytes: RowBytes::of(built.pairing.repeated_columns(&block, false)),
            matched: vec![false; block.rows],
            block,
            row: 0,
            resume_at: None,
        };
        let mut owes_unmatched = kind.keeps[side.other()];
        Ok(blocks_from(move || match probed.row < probed.block.rows {
            true => built.next_pairs(&mut probed).map(Some),
            false => {
                let unmatched = || built.unmatched(&probed.block, false, probed.matched.iter().copied());
                std::mem::take(&mut owes_unmatched).then(unmatched).transpose()
            }
        }))
    }

    fn finish(self) -> Result<Blocks> {
        let (built, mut first) = (self.0, 0);
        if built.open_partitions.fetch_sub(1, AcqRel) != 1 || !built.pairing.kind.keeps[built.pairing.side] {
            return Ok(nothing());
        }
        Ok(Box::new(slices(built.rows.clone(), BLOCK_ROWS, BLOCK_BYTES).map(move |rows| {
            first += rows.rows;
            built.unmatched(&rows, true, built.matched[first - rows.rows..first].iter().map(|it| it.load(Relaxed)))
        })))
    }
}

impl Built {
    fn next_pairs(&self, probed: &mut Probed) -> Result<Block> {
        let mut pairs = self.candidates(probed);
        if let Some((condition, ty, inputs)) = self.pairing.condition.as_ref().filter(|_| !pairs.is_empty()) {
            let values = condition.apply(&self.gather(inputs, &probed.block, &pairs)?)?;
            let passed = true_rows(&grainlog_functions::truth(&values.columns[0], ty)?);
            pairs = passed.set_indices().map(|position| pairs[position]).collect();
        }
        pairs.retain(|&(probe_row, built_row)| {
            let is_first_for_probed = !std::mem::replace(&mut probed.matched[probe_row as usize], true);
            let mark = self.matched.get(built_row as usize);
            let is_first_for_built = mark.is_some_and(|mark| !mark.load(Relaxed) && !mark.swap(true, Relaxed));
            match self.pairing.kind.pairs {
                Pairs::All => true,
                Pairs::FirstFor(side) if side == self.pairing.side => is_first_for_built,
                Pairs::FirstFor(_) => is_first_for_probed,
                Pairs::None => false,
            }
        });
        self.gather(&self.pairing.outputs, &probed.block, &pairs)
    }

    /// The next pairs with equal keys: a probed row, and a built one.
    fn candidates(&self, probed: &mut Probed) -> Vec<(u32, u32)> {
        // With nothing more to test, one match settles a probed row, or a whole chain of built ones.
        let settled = self.pairing.kind.settled_side().filter(|_| self.pairing.condition.is_none());
        let is_open = |first: &u32| settled != Some(self.pairing.side) || !self.matched[*first as usize].load(Relaxed);
        let (mut pairs, mut bytes) = (Vec::with_capacity(BLOCK_ROWS.min(probed.block.rows)), 0);
        while probed.row < probed.block.rows {
            let mut next =
                probed.resume_at.take().or_else(|| self.table.first(&probed.keys, probed.row).filter(is_open));
            while let Some(built_row) = next {
                if pairs.len() == BLOCK_ROWS || bytes >= BLOCK_BYTES {
                    probed.resume_at = next;
                    return pairs;
                }
                pairs.push((probed.row as u32, built_row));
                bytes += probed.row_bytes.at(probed.row) + self.row_bytes.at(built_row as usize);
                next = self.table.next(built_row).filter(|_| settled != Some(self.pairing.side.other()));
            }
            probed.row += 1;
        }
        pairs
    }

    fn gather(&self, origins: &[Origin], probed: &Block, pairs: &[(u32, u32)]) -> Result<Block> {
        let (probe_rows, built_rows): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let (probe_rows, built_rows) = (UInt32Array::from(probe_rows), UInt32Array::from(built_rows));
        let columns = origins.iter().map(|origin| match origin.is_built {
            true => take(&self.rows.columns[origin.position], &built_rows, None),
            false => take(&probed.columns[origin.position], &probe_rows, None),
        });
        Ok(Block { columns: columns.collect::<Result<_, _>>()?, rows: pairs.len() })
    }

    /// One side's rows that matched nothing, with defaults for the other's.
    fn unmatched(&self, block: &Block, is_built: bool, matched: impl Iterator<Item = bool>) -> Result<Block> {
        let rows = UInt32Array::from_iter_values(matched.zip(0..).filter(|(matched, _)| !matched).map(|(_, row)| row));
        let columns = self.pairing.outputs.iter().map(|origin| match origin.is_built == is_built {
            true => take(&block.columns[origin.position], &rows, None),
            false => Ok(origin.ty.defaults(rows.len())),
        });
        Ok(Block { columns: columns.collect::<Result<_, _>>()?, rows: rows.len() })
    }
}
