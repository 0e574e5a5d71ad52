//! `ORDER BY … LIMIT n BY key` on one table, as a few top-K searches.
//!
//! A busy service has its n rows at once, and a quiet one's may lie a billion rows further on. So each search leaves
//! out the keys that are full, which the indexes can use, and asks for more rows than the last. It skips the rows of
//! the other keys that have been given: they are just its first ones.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use datafusion_expr::EmitTo;
use datafusion_physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion_physical_plan::aggregates::order::GroupOrdering;
use grainlog_engine::without_holding_the_pool;
use grainlog_types::{Block, ColumnType, Result};

use super::node::{Node, iterate, node, types_in, types_of};
use super::scan::read_in_order;
use super::streaming::project;
use super::{Blocks, Executor, Resources, blocks_from, flat_map, nothing, or_error};
use crate::block_encoding::schema_of;
use crate::columns;
use crate::error::from_datafusion;
use crate::expr::{Expr, Members, Projection};
use crate::ordering::sort_key;
use crate::plan::{OpenScan, Paging, Scan};
use crate::syntax::ast::Direction;

const FIRST_SEARCH_ROWS: u64 = 256;
/// With more keys than this many rows can fill, leaving some out gains little. The last search then has no limit.
const MAX_SEARCH_ROWS: u64 = 1 << 16;

/// How often each set of keys has come.
pub(super) struct KeyCounts {
    keys: Box<dyn GroupValues>,
    counts: Vec<u64>,
}

/// The keys, which start at column `first`, in a form in which equal values have equal bytes.
pub(super) fn comparable(block: &Block, first: usize) -> Result<Block> {
    let keys = block.columns[first..].iter().map(|key| sort_key(key, Direction::default()));
    Ok(Block { columns: keys.collect::<Result<_>>()?, rows: block.rows })
}

impl KeyCounts {
    pub(super) fn new(keys: &[Expr]) -> Result<Self> {
        let no_keys = comparable(&Block::new(keys.iter().map(|key| key.ty().defaults(0)).collect()), 0)?;
        let keys = new_group_values(schema_of(types_in(&no_keys)), &GroupOrdering::None).map_err(from_datafusion)?;
        Ok(Self { keys, counts: Vec::new() })
    }

    /// Counts rows of [`comparable`] keys. Gives how often each row's had come before.
    pub(super) fn count(&mut self, keys: &Block) -> Result<Vec<u64>> {
        let mut groups = Vec::new();
        self.keys.intern(&keys.columns, &mut groups).map_err(from_datafusion)?;
        self.counts.resize(self.keys.len(), 0);
        Ok(Vec::from_iter(groups.into_iter().map(|group| {
            self.counts[group] += 1;
            self.counts[group] - 1
        })))
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys.size() + self.counts.capacity() * size_of::<u64>()
    }

    /// Empties it into a block of the keys and then their counts.
    pub(super) fn take(&mut self) -> Result<Block> {
        let mut columns = self.keys.emit(EmitTo::All).map_err(from_datafusion)?;
        self.keys.clear_shrink(0);
        columns.push(Arc::new(UInt64Array::from(std::mem::take(&mut self.counts))));
        Ok(Block::new(columns))
    }
}

/// Whether IN tells the keys apart just as the counts do, and each search sees the same rows in the same order.
pub(super) fn can_skip_full_groups(scan: &Scan, keys: &[Expr]) -> bool {
    let is_plain = |key: &Expr| {
        let ty = key.ty();
        key.is_movable() && !ty.is_float() && !ty.is_nested() && *ty.base() != ColumnType::Nothing
    };
    let has_sure_nulls = keys.len() == 1 || !keys.iter().any(|key| key.ty().is_nullable());
    scan.can_group() && !scan.is_plain() && scan.is_deterministic() && keys.iter().all(is_plain) && has_sure_nulls
}

impl Executor<'_> {
    /// The scan's rows in order, without some of those that come after `of_each` with their keys. The keys are the
    /// last `key_count` of the outputs.
    pub(super) fn first_rows_of_groups(
        &self,
        mut scan: Scan,
        outputs: Vec<Expr>,
        key_count: usize,
        of_each: u64,
    ) -> Result<Node> {
        let mut outputs = outputs.iter().map(|output| scan.with_entry_columns(output)).collect::<Result<Vec<_>>>()?;
        let (types, keys) = (types_of(&outputs), outputs[outputs.len() - key_count..].to_vec());
        outputs.push(Expr::combine("tuple", keys.clone())?);
        let (scan, resources) = (self.open(scan)?, self.resources.clone());
        Ok(node("LimitBy", types, 1, Vec::new(), move |_, _| {
            let searches = KeyCounts::new(&keys).map(|seen| Searches {
                scan: scan.clone(),
                projection: Arc::new(Projection::new(outputs.clone()).within(&resources.progress)),
                key: outputs[outputs.len() - 1].clone(),
                first_key: outputs.len() - 1 - key_count,
                of_each,
                seen,
                full: Vec::new(),
                rows_of_open_keys: 0,
                search_rows: 0,
                rows_to_come: Some(0),
                current: nothing(),
                resources: resources.clone(),
            });
            let blocks = searches.map(|mut searches| blocks_from(move || without_holding_the_pool(|| searches.next())));
            iterate(or_error(blocks), &resources)
        }))
    }
}

struct Searches {
    scan: OpenScan,
    /// It gives the outputs, and then `key`.
    projection: Arc<Projection>,
    /// All of the keys as one value.
    key: Expr,
    first_key: usize,
    of_each: u64,
    seen: KeyCounts,
    full: Vec<(ColumnType, ArrayRef)>,
    /// The rows so far whose keys are not in `full`.
    rows_of_open_keys: u64,
    search_rows: u64,
    /// Of the current search's limit. `None` if it has none.
    rows_to_come: Option<u64>,
    current: Blocks,
    resources: Resources,
}

impl Searches {
    fn next(&mut self) -> Result<Option<Block>> {
        loop {
            if let Some(mut block) = self.current.next().transpose()? {
                let key = block.columns.remove(block.columns.len() - 1);
                if let Some(rows_to_come) = &mut self.rows_to_come {
                    *rows_to_come -= block.rows as u64;
                    self.note(&block, key)?;
                }
                return Ok(Some(block));
            }
            if self.rows_to_come != Some(0) {
                return Ok(None);
            }
            self.search()?;
        }
    }

    fn note(&mut self, block: &Block, key: ArrayRef) -> Result<()> {
        let mut filled = Vec::new();
        for (row, earlier) in self.seen.count(&comparable(block, self.first_key)?)?.into_iter().enumerate() {
            // IN cannot leave NULL out, so that key stays open.
            if earlier + 1 < self.of_each || key.is_null(row) {
                self.rows_of_open_keys += 1;
            } else if earlier + 1 == self.of_each {
                self.rows_of_open_keys -= earlier;
                filled.push(row as u32);
            }
        }
        self.full.push((self.key.ty().clone(), columns::take(&[key], filled)?.columns.remove(0)));
        Ok(())
    }

    fn search(&mut self) -> Result<()> {
        self.search_rows = (self.search_rows * 4).max(FIRST_SEARCH_ROWS);
        self.rows_to_come = Some(self.search_rows).filter(|rows| *rows <= MAX_SEARCH_ROWS);
        let members = Members { columns: self.full.clone(), may_prune: true, subquery: None };
        let is_open = (members.count() > 0).then(|| {
            let is_null = self.key.ty().is_nullable().then(|| Expr::call("isNull", vec![self.key.clone()]));
            Expr::combine(
                "or",
                is_null.into_iter().chain([self.key.clone().in_set(members, true)]).collect::<Result<_>>()?,
            )
        });
        let mut scan = self.scan.clone();
        scan.scan = scan
            .scan
            .narrowed(is_open.transpose()?, Paging { offset: self.rows_of_open_keys, limit: self.rows_to_come });
        let (rows, projection) =
            (read_in_order(scan, self.projection.inputs().to_vec(), self.resources.clone())?, self.projection.clone());
        self.current = flat_map(rows, move |block| Ok(project(projection.clone(), block)));
        Ok(())
    }
}
