//! WITH FILL. It works a row at a time, as each value follows from the last, and its rows are a chart's.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use futures::{StreamExt, TryStreamExt, stream};
use grainlog_functions::truth;
use grainlog_types::{Block, ColumnType, Result};

use super::node::{self, BlockStream, Node, node, types_of};
use super::{Executor, Resources};
use crate::block_size::{BLOCK_BYTES, bytes_of};
use crate::columns::concat_blocks;
use crate::expr::{Expr, Projection};
use crate::ordering::{encode, sort_key};
use crate::plan::Filling;
use crate::syntax::ast::Direction;

/// Each is a block of its own until they are put together.
const ROWS_AT_ONCE: usize = 1024;

impl Executor<'_> {
    pub(super) fn fill(&self, filling: Filling, wanted: &[Expr]) -> Result<Node> {
        let Filling { input, columns, kept, direction, start, next, is_before_end, interpolated } = filling;
        let is_finite = match columns.items[0].ty().is_float() {
            true => Some(Formula::new(Expr::call("isFinite", vec![columns.column(0)])?)),
            false => None,
        };
        let rules = Arc::new(Rules {
            defaults: Block::new(columns.items.iter().map(|column| column.ty().defaults(1)).collect()),
            wanted: wanted.iter().filter_map(Expr::as_slot).map(|slot| slot.column as usize).collect(),
            start: start.map(|start| Formula::new(start).on(&[])).transpose()?,
            next: Formula::new(next),
            is_before_end: is_before_end.map(Formula::new),
            interpolated: interpolated.into_iter().map(|(position, value)| (position, Formula::new(value))).collect(),
            resources: self.resources.clone(),
            is_finite,
            kept,
            direction,
        });
        Ok(node("Fill", types_of(wanted), 1, vec![self.lower_in_order(input, columns.items)?], move |_, inputs| {
            let filler = Filler {
                input: Some(node::read(&inputs[0], 0)),
                rest: Block::default(),
                cursor: rules.start.clone().filter(|_| rules.kept == 1),
                last: rules.defaults.clone(),
                awaits_start: false,
                group: None,
                rules: rules.clone(),
            };
            stream::try_unfold(filler, |mut filler| async { Ok(filler.next_block().await?.map(|it| (it, filler))) })
                .boxed()
        }))
    }
}

/// An expression over one row.
struct Formula(Projection, ColumnType);

impl Formula {
    fn new(expr: Expr) -> Self {
        Self(Projection::new(vec![expr.clone()]), expr.ty().clone())
    }

    fn on(&self, row: &[ArrayRef]) -> Result<ArrayRef> {
        let columns = self.0.input_slots().map(|slot| row[slot.column as usize].clone()).collect();
        Ok(self.0.apply(&Block { columns, rows: 1 })?.columns.remove(0))
    }

    fn holds_for(&self, key: &ArrayRef) -> Result<bool> {
        Ok(truth(&self.on(std::slice::from_ref(key))?, &self.1)?.true_count() == 1)
    }
}

/// A [`Filling`], ready to run.
struct Rules {
    defaults: Block,
    wanted: Vec<usize>,
    kept: usize,
    direction: Direction,
    start: Option<ArrayRef>,
    next: Formula,
    is_before_end: Option<Formula>,
    is_finite: Option<Formula>,
    interpolated: Vec<(usize, Formula)>,
    resources: Resources,
}

struct Filler {
    rules: Arc<Rules>,
    /// `None` once it has ended.
    input: Option<BlockStream>,
    /// The rows of its last block that are still to be given.
    rest: Block,
    /// The next key to make sure of. `None` if there is no more to fill in this group.
    cursor: Option<ArrayRef>,
    /// Whether the cursor is to start at the group's first key, as there is no FROM.
    awaits_start: bool,
    last: Block,
    /// The values of the sort keys before the filled one, as bytes. `None` until a row has come.
    group: Option<Vec<u8>>,
}

fn bytes_of_row(columns: &[ArrayRef], direction: Direction) -> Result<Vec<u8>> {
    let options = direction.options();
    let keys = columns.iter().map(|key| Ok((sort_key(key, direction)?, options))).collect::<Result<Vec<_>>>()?;
    Ok(if keys.is_empty() { Vec::new() } else { encode(&keys)?.as_binary::<i64>().value(0).to_vec() })
}

impl Rules {
    fn order(&self, a: &ArrayRef, b: &ArrayRef) -> Result<Ordering> {
        let bytes = |key| bytes_of_row(std::slice::from_ref(key), self.direction);
        Ok(bytes(a)?.cmp(&bytes(b)?))
    }

    /// Whether steps could ever reach it, as they cannot NULL, NaN or an infinity.
    fn is_reachable(&self, key: &ArrayRef) -> Result<bool> {
        Ok(key.is_valid(0) && self.is_finite.as_ref().map_or(Ok(true), |test| test.holds_for(key))?)
    }

    /// `None` where the type ends, or a step is too small to change a float.
    fn after(&self, key: &ArrayRef) -> Result<Option<ArrayRef>> {
        let next = self.next.on(std::slice::from_ref(key))?;
        Ok((next.is_valid(0) && self.order(key, &next)?.is_lt()).then_some(next))
    }
}

impl Filler {
    async fn next_block(&mut self) -> Result<Option<Block>> {
        self.rules.resources.check_cancelled()?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < ROWS_AT_ONCE && bytes < BLOCK_BYTES {
            if let Some(input) = self.input.as_mut().filter(|_| self.rest.rows == 0) {
                match input.try_next().await? {
                    Some(block) => self.rest = block,
                    None => self.input = None,
                }
                continue;
            }
            let Some(row) = self.next_row()? else { break };
            let columns = self.rules.wanted.iter().map(|position| row.columns[*position].clone()).collect();
            bytes += bytes_of(&row);
            rows.push(Block { columns, rows: 1 });
            self.last = row;
        }
        if rows.is_empty() { Ok(None) } else { concat_blocks(&rows).map(Some) }
    }

    fn next_row(&mut self) -> Result<Option<Block>> {
        let rules = self.rules.clone();
        if self.rest.rows == 0 {
            return self.missing_row(None);
        }
        let row = self.rest.slice(0, 1);
        let (key, group) = (&row.columns[0], bytes_of_row(&row.columns[1..rules.kept], Direction::default())?);
        if self.group.as_ref() != Some(&group) {
            if let Some(missing) = self.group.is_some().then(|| self.missing_row(None)).transpose()?.flatten() {
                return Ok(Some(missing));
            }
            (self.group, self.cursor, self.last) = (Some(group), rules.start.clone(), rules.defaults.clone());
            self.last.columns[1..rules.kept].clone_from_slice(&row.columns[1..rules.kept]);
            self.awaits_start = rules.start.is_none();
        }
        if self.awaits_start && rules.is_reachable(key)? {
            (self.cursor, self.awaits_start) = (Some(key.clone()), false);
        }
        if let Some(missing) = self.missing_row(Some(key))? {
            return Ok(Some(missing));
        }
        if let Some(cursor) = &self.cursor
            && rules.order(cursor, key)?.is_eq()
        {
            self.cursor = rules.after(cursor)?;
        }
        self.rest = self.rest.slice(1, self.rest.rows - 1);
        Ok(Some(row))
    }

    /// The row for the cursor, if that comes before this key, or else before the end of the group.
    fn missing_row(&mut self, next_key: Option<&ArrayRef>) -> Result<Option<Block>> {
        let (rules, Some(cursor)) = (&self.rules, self.cursor.clone()) else { return Ok(None) };
        let is_within_bound = match &rules.is_before_end {
            Some(test) => test.holds_for(&cursor)?,
            None => next_key.map_or(Ok(false), |key| rules.is_reachable(key))?,
        };
        if !is_within_bound || !next_key.map_or(Ok(true), |key| rules.order(&cursor, key).map(Ordering::is_lt))? {
            return Ok(None);
        }
        let mut row = rules.defaults.clone();
        row.columns[1..rules.kept].clone_from_slice(&self.last.columns[1..rules.kept]);
        for (position, value) in &rules.interpolated {
            row.columns[*position] = value.on(&self.last.columns)?;
        }
        self.cursor = rules.after(&cursor)?;
        row.columns[0] = cursor;
        Ok(Some(row))
    }
}
