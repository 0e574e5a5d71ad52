//! The hash join. One side is read into a table first, and its keys prune the other, which then streams past it.
//!
//! It is not DataFusion's, whose threads wait for a shared table through a runtime, and which fills with NULL and gives
//! only one side's columns from a semi join.

mod table;

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arrow::array::UInt32Array;
use arrow::compute::take;
use grainlog_engine::ReadProgress;
use grainlog_types::{Block, ColumnType, Result};

use self::table::{JoinTable, Keys};
use super::{Blocks, Executor, cut, types_of, whole};
use crate::columns::{BLOCK_ROWS, true_rows};
use crate::expr::{Expr, Members, Projection};
use crate::plan::{Join, JoinKey, JoinKind, Pairs, Plan, Side};

/// Where a column comes from: a side, and a position in its blocks. They open with the keys.
struct Origin {
    is_built: bool,
    position: usize,
    ty: ColumnType,
}

/// What the threads that probe share.
struct Built {
    kind: JoinKind,
    side: Side,
    keys: Vec<JoinKey>,
    rows: Block,
    table: JoinTable,
    outputs: Vec<Origin>,
    condition: Option<(Projection, ColumnType, Vec<Origin>)>,
    /// Empty where nothing depends on it.
    matched: Vec<AtomicBool>,
    /// The last stream to end gives the built rows that matched nothing.
    open_streams: AtomicUsize,
    progress: Arc<ReadProgress>,
}

impl Executor {
    pub(super) fn join(&self, join: Join, wanted: Vec<Expr>, count: usize) -> Result<Vec<Blocks>> {
        let Join { kind, inputs: [left, right], keys, conditions, build: side, options, .. } = join;
        let (build, mut probe) = if side == Side::Left { (left, right) } else { (right, left) };
        let mut columns = [side, side.other()].map(|side| keys.iter().map(|key| key.sides[side].clone()).collect());
        let outputs = origins(&wanted, &build, &mut columns);
        let condition =
            (!conditions.is_empty()).then(|| Expr::combine("and", conditions)).transpose()?.map(|condition| {
                let (ty, projection) = (condition.ty().clone(), Projection::new(vec![condition]));
                let inputs = origins(projection.inputs(), &build, &mut columns);
                (projection, ty, inputs)
            });
        let [build_columns, probe_columns] = columns;
        let types = types_of(&build_columns);
        let rows = whole(self.stream(build, build_columns)?, &types, &self.memory)?;
        self.progress.reserve(rows.rows * JoinTable::BYTES_FOR_A_ROW)?;
        let table = JoinTable::new(Keys::new(&keys, side, &rows.columns)?, rows.rows)?;
        if options.enable_join_runtime_filters && !kind.keeps[side.other()] {
            prune(&mut probe, &keys, side, &rows, &table)?;
        }
        // Which row comes first must not depend on a race between threads.
        let is_racy = kind.pairs == Pairs::FirstFor(side) && outputs.iter().any(|origin| !origin.is_built);
        let streams = self.streams(probe, probe_columns, if is_racy { 1 } else { count })?;
        let marked_rows = if kind.keeps[side] || kind.settled_side() == Some(side) { rows.rows } else { 0 };
        let matched = std::iter::repeat_with(AtomicBool::default).take(marked_rows).collect();
        let (open_streams, progress) = (AtomicUsize::new(streams.len()), self.progress.clone());
        let built =
            Arc::new(Built { kind, side, keys, rows, table, outputs, condition, matched, open_streams, progress });
        let probed = streams.into_iter().map(|blocks| {
            let mut prober = Prober { built: built.clone(), blocks: Some(blocks), current: None };
            cut(Box::new(std::iter::from_fn(move || prober.next_block().transpose())))
        });
        Ok(probed.collect())
    }
}

/// Adds each column to what is asked of the build side or of the probe side, unless it is there already.
fn origins(wanted: &[Expr], build: &Plan, [built, probed]: &mut [Vec<Expr>; 2]) -> Vec<Origin> {
    let origins = wanted.iter().map(|column| {
        let is_built = build.gives(column);
        let asked = if is_built { &mut *built } else { &mut *probed };
        let position = asked.iter().position(|known| known == column).unwrap_or_else(|| {
            asked.push(column.clone());
            asked.len() - 1
        });
        Origin { is_built, position, ty: column.ty().clone() }
    });
    origins.collect()
}

fn prune(probe: &mut Plan, keys: &[JoinKey], built: Side, rows: &Block, table: &JoinTable) -> Result<()> {
    let distinct = UInt32Array::from_iter_values(table.distinct_rows());
    for (key, column) in keys.iter().zip(&rows.columns) {
        let columns = vec![(key.sides[built].ty().clone(), take(column, &distinct, None)?)];
        probe.prune_by(&key.sides[built.other()], &Arc::new(Members { columns, may_prune: true }))?;
    }
    Ok(())
}

struct Prober {
    built: Arc<Built>,
    /// None once they have ended.
    blocks: Option<Blocks>,
    current: Option<Probed>,
}

/// A block of the probe side. Its pairs are found a block at a time, as one row may match millions.
struct Probed {
    block: Block,
    keys: Keys,
    matched: Vec<bool>,
    row: usize,
    /// Where to go on in the chain of `row`.
    resume_at: Option<u32>,
}

impl Prober {
    /// It may be empty.
    fn next_block(&mut self) -> Result<Option<Block>> {
        let built = &*self.built;
        built.progress.check_cancelled()?;
        if let Some(probed) = self.current.as_mut().filter(|probed| probed.row < probed.block.rows) {
            return built.next_pairs(probed).map(Some);
        }
        if let Some(probed) = self.current.take().filter(|_| built.kind.keeps[built.side.other()]) {
            return built.unmatched(&probed.block, false, probed.matched.iter().copied()).map(Some);
        }
        let Some(blocks) = &mut self.blocks else { return Ok(None) };
        if let Some(block) = blocks.next().transpose()? {
            let keys = Keys::new(&built.keys, built.side.other(), &block.columns)?;
            self.current = Some(Probed { matched: vec![false; block.rows], block, keys, row: 0, resume_at: None });
            return Ok(Some(Block::default()));
        }
        self.blocks = None;
        let gives_the_rest = built.open_streams.fetch_sub(1, AcqRel) == 1 && built.kind.keeps[built.side];
        let matched = built.matched.iter().map(|matched| matched.load(Relaxed));
        gives_the_rest.then(|| built.unmatched(&built.rows, true, matched)).transpose()
    }
}

impl Built {
    fn next_pairs(&self, probed: &mut Probed) -> Result<Block> {
        let mut pairs = self.candidates(probed);
        if let Some((condition, ty, inputs)) = self.condition.as_ref().filter(|_| !pairs.is_empty()) {
            let values = condition.apply(&self.gather(inputs, &probed.block, &pairs)?)?;
            let passed = true_rows(&grainlog_functions::truth(&values.columns[0], ty)?);
            pairs = passed.set_indices().map(|position| pairs[position]).collect();
        }
        pairs.retain(|&(probe_row, built_row)| {
            let is_first_for_probed = !std::mem::replace(&mut probed.matched[probe_row as usize], true);
            let mark = self.matched.get(built_row as usize);
            let is_first_for_built = mark.is_some_and(|mark| !mark.load(Relaxed) && !mark.swap(true, Relaxed));
            match self.kind.pairs {
                Pairs::All => true,
                Pairs::FirstFor(side) if side == self.side => is_first_for_built,
                Pairs::FirstFor(_) => is_first_for_probed,
                Pairs::None => false,
            }
        });
        self.gather(&self.outputs, &probed.block, &pairs)
    }

    /// The next pairs with equal keys: a probed row, and a built one.
    fn candidates(&self, probed: &mut Probed) -> Vec<(u32, u32)> {
        // With nothing more to test, one match settles a probed row, or a whole chain of built ones.
        let settled = self.kind.settled_side().filter(|_| self.condition.is_none());
        let is_open = |first: &u32| settled != Some(self.side) || !self.matched[*first as usize].load(Relaxed);
        let mut pairs = Vec::with_capacity(BLOCK_ROWS.min(probed.block.rows));
        while probed.row < probed.block.rows {
            let mut next =
                probed.resume_at.take().or_else(|| self.table.first(&probed.keys, probed.row).filter(is_open));
            while let Some(built_row) = next {
                if pairs.len() == BLOCK_ROWS {
                    probed.resume_at = next;
                    return pairs;
                }
                pairs.push((probed.row as u32, built_row));
                next = self.table.next(built_row).filter(|_| settled != Some(self.side.other()));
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
        let columns = self.outputs.iter().map(|origin| match origin.is_built == is_built {
            true => take(&block.columns[origin.position], &rows, None),
            false => Ok(origin.ty.defaults(rows.len())),
        });
        Ok(Block { columns: columns.collect::<Result<_, _>>()?, rows: rows.len() })
    }
}
