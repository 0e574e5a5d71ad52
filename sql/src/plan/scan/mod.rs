//! The part of a plan that the engine runs: a filter, an order and a limit on one table.

mod computed;
mod entries;
mod open;
mod predicate;
mod time_range;

use std::fmt;
use std::sync::Arc;

use grainlog_engine::{MapEntry, ReadOptions, Snapshot, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::{Block, Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::open::{JoinFilter, OpenScan};
use super::{Paging, SortKey};
use crate::expr::{Expr, ExprKind, Slot, SourceId};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FullTableName {
    pub database: String,
    pub table: String,
}

impl fmt::Display for FullTableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// Where a plan finds the tables that it names.
pub(crate) trait Tables {
    /// The same one throughout a statement.
    fn snapshot(&self, name: &FullTableName) -> Result<Snapshot>;

    /// A table of the database `system`. It may leave out rows that are not `about` the table of that name.
    fn system_rows(&self, table: &str, about: Option<&str>) -> Result<Block>;
}

/// The expressions whose values a hidden or MATERIALIZED column is sure to hold.
pub(crate) type StoredExpressions = Arc<[(Expr, ColumnId)]>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scan {
    pub table: FullTableName,
    schema: Arc<TableSchema>,
    stored: StoredExpressions,
    pub source: SourceId,
    options: ReadOptions,
    pub(super) conditions: Vec<Expr>,
    /// Whether the first condition is its user's row filter. Nothing may then tell of the rows that fail it.
    has_row_filter: bool,
    order: Vec<grainlog_engine::SortKey>,
    pub page: Paging,
    /// The keys of its Maps that are read as columns.
    entries: Vec<MapEntry>,
}

impl Scan {
    pub(crate) fn new(
        table: FullTableName,
        schema: Arc<TableSchema>,
        stored: StoredExpressions,
        source: SourceId,
        options: ReadOptions,
    ) -> Self {
        let (conditions, order, page, entries) = Default::default();
        Self { table, schema, stored, source, options, conditions, has_row_filter: false, order, page, entries }
    }

    /// For a new scan.
    pub(crate) fn with_row_filter(self, condition: Option<Expr>) -> Self {
        Self { has_row_filter: condition.is_some(), conditions: Vec::from_iter(condition), ..self }
    }

    /// Whether its user may know what the indexes and the statistics say, which speak of all rows.
    pub(crate) fn shows_all_rows(&self) -> bool {
        !self.has_row_filter
    }

    /// The row filter, if there is one, and the query's own conditions.
    fn split_conditions(&self) -> (&[Expr], &[Expr]) {
        self.conditions.split_at(self.has_row_filter.into())
    }

    /// As it was when the query was bound.
    pub(crate) fn schema(&self) -> &Arc<TableSchema> {
        &self.schema
    }

    /// Whether the same rows pass its conditions each time.
    pub(crate) fn is_deterministic(&self) -> bool {
        self.conditions.iter().all(Expr::is_deterministic)
    }

    /// The table's rows as they are now. Its columns must be what they were, though it may have gained more.
    pub(crate) fn snapshot(&self, tables: &dyn Tables) -> Result<Snapshot> {
        let snapshot = tables.snapshot(&self.table)?;
        let (then, now) = (&self.schema, snapshot.schema());
        let is_kept = |old: &grainlog_engine::ColumnSchema| {
            now.column(old.id).is_some_and(|new| (&new.name, &new.ty, &new.role) == (&old.name, &old.ty, &old.role))
        };
        if Arc::ptr_eq(then, now) || (then.order_by == now.order_by && then.columns.iter().all(is_kept)) {
            return Ok(snapshot);
        }
        let message = format!("The columns of {} have changed since the query was planned", self.table);
        Err(Error::new(ErrorCode::NoSuchColumnInTable, message))
    }

    /// Forgets the keys that it does not sort by, and that are not among `used`.
    pub(super) fn forget_other_keys(&mut self, used: &[Slot]) {
        let used = used.iter().filter(|slot| slot.source == self.source).map(|slot| ColumnId(slot.column));
        self.schema = Arc::new(self.schema.with_keys(used.chain(self.order.iter().map(|key| key.column))));
    }

    /// The column that holds an expression's values: itself, or a hidden or MATERIALIZED one.
    pub(super) fn stored_column(&self, expr: &Expr) -> Option<ColumnId> {
        match expr.kind() {
            ExprKind::Column(slot, _) => Some(ColumnId(slot.column)),
            ExprKind::Constant(_) | ExprKind::Deferred(..) => None,
            // A zone changes how a time is shown, and not the number that is stored.
            ExprKind::Call(call) if call.name == "toTimezone" => self.stored_column(&call.arguments[0]),
            ExprKind::Call(_) => self.stored.iter().find(|(it, _)| it.equals_but_for_source(expr)).map(|(_, id)| *id),
        }
    }

    /// Takes on the order, if the engine can give it.
    pub(super) fn try_sort(&mut self, keys: &[SortKey]) -> bool {
        if self.page != Paging::default() {
            return false;
        }
        let order = keys.iter().map(|SortKey { expr, direction }| {
            let expr = self.with_indexed_columns(expr).ok()?;
            let column = self.stored_column(&expr).filter(|_| !expr.ty().is_nested())?;
            Some(grainlog_engine::SortKey {
                column,
                descending: direction.descending,
                nulls_first: direction.nulls_first,
            })
        });
        // Whoever sorts, a subquery's order no longer counts.
        self.order = order.collect::<Option<_>>().unwrap_or_default();
        !self.order.is_empty()
    }

    /// Empty for the order in which the rows are stored.
    pub(crate) fn order(&self) -> Vec<SortKey> {
        let keys = self.order.iter().map(|&grainlog_engine::SortKey { column, descending, nulls_first }| SortKey {
            expr: self.column(column),
            direction: crate::syntax::ast::Direction { descending, nulls_first },
        });
        keys.collect()
    }

    /// The same, for the rows that pass one more condition, as far as a page of them.
    pub(crate) fn narrowed(&self, condition: Option<Expr>, page: Paging) -> Self {
        let mut scan = Self { page, ..self.clone() };
        scan.conditions.extend(condition);
        scan
    }

    /// Whether it gives every matching row, in no order, so that several threads can share it.
    pub(crate) fn is_plain(&self) -> bool {
        self.order.is_empty() && self.can_group()
    }

    /// Whether [`OpenScan::group`] would see the same rows as [`OpenScan::read`].
    pub(crate) fn can_group(&self) -> bool {
        self.page == Paging::default()
    }

    pub(crate) fn row_identity(&self) -> Vec<Expr> {
        self.schema.order_by.iter().chain([&ColumnId::SEQ]).map(|&id| self.column(id)).collect()
    }
}
