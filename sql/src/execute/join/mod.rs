//! The hash join. One side is read into a table first, and its keys prune the other, which then streams past it.
//!
//! It is not DataFusion's, which fills with NULL, gives only one side's columns from a semi join, and repeats a large
//! value as often as a batch has rows.

mod probe;
mod table;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use grainlog_types::{Block, ColumnType, Result};
use tokio::sync::OnceCell;

use self::probe::{Built, Origin, Pairing, Prober};
use self::table::{JoinTable, Keys};
use super::node::{BlockStream, Node, node, partitions, read, transformed, types_of, with_preparation};
use super::{Executor, Resources};
use crate::block_size::{RowBytes, bytes_of};
use crate::columns::{concat_blocks, take};
use crate::expr::{Expr, Members, Projection};
use crate::plan::{Join, JoinFilter, Pairs, Plan, Side};

/// Reads the build side, once for all partitions.
struct Builder {
    pairing: Arc<Pairing>,
    /// Of the build side's columns.
    types: Vec<ColumnType>,
    /// For each key, where to leave its values, if some scan of the probe side can use them.
    filters: Vec<Option<JoinFilter>>,
    probe_partitions: usize,
    resources: Resources,
    built: OnceCell<Result<Arc<Built>>>,
}

impl Executor<'_> {
    pub(super) fn join(&self, join: Join, wanted: Vec<Expr>, count: usize) -> Result<Node> {
        let Join { kind, inputs: [left, right], keys, conditions, build: side, options, .. } = join;
        let (build, mut probe) = if side == Side::Left { (left, right) } else { (right, left) };
        let mut columns = [side, side.other()].map(|side| keys.iter().map(|key| key.sides[side].clone()).collect());
        let outputs = origins(&wanted, &build, &mut columns);
        let condition =
            (!conditions.is_empty()).then(|| Expr::combine("and", conditions)).transpose()?.map(|condition| {
                let (ty, projection) = (condition.ty().clone(), Projection::new(vec![condition]));
                let inputs = origins(projection.inputs(), &build, &mut columns);
                (projection.within(&self.resources.progress), ty, inputs)
            });
        let [build_columns, probe_columns] = columns;
        let types = build_columns.iter().map(|column| column.ty().clone()).collect();
        let build = self.lower_in_order(build, build_columns)?;
        let pruning = keys.iter().filter(|_| options.enable_join_runtime_filters && !kind.keeps[side.other()]);
        let filters =
            pruning.map(|key| self.filter_for(&mut probe, &key.sides[side.other()])).collect::<Result<_>>()?;
        // Which row comes first must not depend on a race between threads.
        let is_racy = kind.pairs == Pairs::FirstFor(side) && outputs.iter().any(|origin| !origin.is_built);
        let probe = self.lower(probe, probe_columns, if is_racy { 1 } else { count })?;
        let (pairing, probe_partitions) =
            (Arc::new(Pairing { kind, side, keys, outputs, condition }), partitions(&probe));
        let (resources, built) = (self.resources.clone(), OnceCell::new());
        let builder = Arc::new(Builder { pairing, types, filters, probe_partitions, resources, built });
        let shared = builder.clone();
        let join = node("Join", types_of(&wanted), probe_partitions, vec![build, probe], move |partition, inputs| {
            let (builder, build, probe) = (builder.clone(), inputs[0].clone(), read(&inputs[1], partition));
            let probed = stream::once(async move {
                builder.clone().built(build).await.map(|built| transformed(probe, Prober(built), &builder.resources))
            });
            probed.try_flatten().boxed()
        });
        Ok(with_preparation(join, move |inputs| shared.clone().built(inputs[0].clone()).map(drop).boxed()))
    }

    fn filter_for(&self, probe: &mut Plan, key: &Expr) -> Result<Option<JoinFilter>> {
        let (mut columns, filter) = (Vec::new(), JoinFilter::default());
        probe.find_prunable(key, &mut columns)?;
        self.join_filters.borrow_mut().extend(columns.iter().map(|&(source, column)| (source, column, filter.clone())));
        Ok((!columns.is_empty()).then_some(filter))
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

impl Builder {
    async fn built(self: Arc<Self>, input: Node) -> Result<Arc<Built>> {
        self.built.get_or_init(|| self.build(read(&input, 0))).await.clone()
    }

    async fn build(&self, mut input: BlockStream) -> Result<Arc<Built>> {
        let (Pairing { kind, side, keys, .. }, mut memory) = (&*self.pairing, self.resources.reservation());
        let (mut blocks, mut bytes, mut rows) =
            (vec![Block::new(self.types.iter().map(|ty| ty.defaults(0)).collect())], 0, 0);
        while let Some(block) = input.try_next().await? {
            (bytes, rows) = (bytes + bytes_of(&block), rows + block.rows);
            // The blocks are copied into one, and the table and the filters then copy their keys.
            memory.resize(2 * bytes + rows * JoinTable::BYTES_FOR_A_ROW)?;
            blocks.push(block);
        }
        let rows = concat_blocks(&std::mem::take(&mut blocks))?;
        let table = JoinTable::new(Keys::new(keys, *side, &rows.columns)?, rows.rows)?;
        for (position, filter) in self.filters.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?))) {
            let values = take(&rows.columns[position..=position], table.distinct_rows().collect())?.columns.remove(0);
            let columns = vec![(self.types[position].clone(), values)];
            filter.get_or_init(|| Members { columns, may_prune: true, subquery: None });
        }
        let marked_rows = if kind.keeps[*side] || kind.settled_side() == Some(*side) { rows.rows } else { 0 };
        Ok(Arc::new(Built {
            row_bytes: RowBytes::of(self.pairing.repeated_columns(&rows, true)),
            matched: std::iter::repeat_with(AtomicBool::default).take(marked_rows).collect(),
            open_partitions: AtomicUsize::new(self.probe_partitions),
            pairing: self.pairing.clone(),
            rows,
            table,
            _memory: memory,
        }))
    }
}
