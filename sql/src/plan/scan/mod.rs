//! The part of a plan that the engine runs: a filter, an order and a limit on one table.

mod computed;

use std::sync::{Arc, OnceLock};

use grainlog_engine::{
    Explanation, Input, Measure, OpaqueCondition, ReadOptions, ReadProgress, ReadRequest, Reader, Snapshot, Table,
};
use grainlog_index::ColumnId;
use grainlog_types::{Block, Result};

use self::computed::ComputedExpr;
use super::predicate::{PredicateBuilder, opaque_condition};
use super::{Page, SortKey};
use crate::expr::{Expr, Kind, Members, SourceId};
use crate::table::{column_expr, stored_expressions};

#[derive(Clone)]
pub(crate) struct Scan {
    pub name: String,
    pub(super) snapshot: Snapshot,
    pub(super) source: SourceId,
    options: ReadOptions,
    pub(super) conditions: Vec<Expr>,
    /// Columns that a join will match against these keys, so that no other row is needed.
    pub(super) join_filters: Vec<(ColumnId, Arc<Members>)>,
    pub(super) order: Vec<grainlog_engine::SortKey>,
    pub(super) page: Page,
    /// Bound on first need, which a query on plain columns never has.
    stored: OnceLock<Result<Vec<(Expr, ColumnId)>>>,
}

impl Scan {
    pub(crate) fn new(name: String, snapshot: Snapshot, source: SourceId, options: ReadOptions) -> Self {
        let (conditions, join_filters, order, page, stored) = Default::default();
        Self { name, snapshot, source, options, conditions, join_filters, order, page, stored }
    }

    /// The column that holds an expression's values: itself, or a hidden or MATERIALIZED one.
    pub(super) fn stored_column(&self, expr: &Expr) -> Result<Option<ColumnId>> {
        match expr.kind() {
            Kind::Column(slot, _) => Ok(Some(ColumnId(slot.column))),
            Kind::Constant(_) => Ok(None),
            Kind::Call(_) => {
                let stored = self.stored.get_or_init(|| stored_expressions(self.snapshot.schema(), self.source));
                let stored = stored.as_ref().map_err(Clone::clone)?;
                Ok(stored.iter().find(|(stored, _)| stored == expr).map(|(_, column)| *column))
            }
        }
    }

    /// Takes on the order, if the engine can give it.
    pub(super) fn try_sort(&mut self, keys: &[SortKey]) -> Result<bool> {
        if self.page != Page::default() {
            return Ok(false);
        }
        // Whoever sorts, a subquery's order no longer counts.
        self.order.clear();
        let mut order = Vec::with_capacity(keys.len());
        for SortKey { expr, direction } in keys {
            let Some(column) = self.stored_column(expr)?.filter(|_| !expr.ty().is_nested()) else { return Ok(false) };
            order.push(grainlog_engine::SortKey {
                column,
                descending: direction.descending,
                nulls_first: direction.nulls_first,
            });
        }
        self.order = order;
        Ok(true)
    }

    pub(super) fn column(&self, id: ColumnId) -> Expr {
        column_expr(self.snapshot.schema(), self.source, id)
    }

    pub(super) fn row_identity(&self) -> Vec<Expr> {
        self.snapshot.schema().order_by.iter().chain([&ColumnId::SEQ]).map(|&id| self.column(id)).collect()
    }

    pub(crate) fn read(&self, columns: Vec<ColumnId>, progress: Arc<ReadProgress>) -> Result<Reader> {
        let (request, conditions) = self.request(columns, &progress)?;
        Ok(self.snapshot.read(request, conditions, progress)?)
    }

    /// Removes the rows that pass the conditions from the table that this reads, and counts them.
    pub(crate) fn delete(&self, table: &Table, progress: &Arc<ReadProgress>) -> Result<u64> {
        let (request, conditions) = self.request(Vec::new(), progress)?;
        Ok(table.delete(self.snapshot.schema(), request.predicate, conditions, progress)?)
    }

    /// Whether [`Self::group`] would see the same rows as [`Self::read`].
    pub(crate) fn can_group(&self) -> bool {
        self.page == Page::default()
    }

    pub(crate) fn input(&self, expr: Expr, progress: &Arc<ReadProgress>) -> Result<Input> {
        let stored = self.stored_column(&expr)?;
        Ok(stored.map_or_else(|| Input::Computed(Arc::new(ComputedExpr::new(expr, progress))), Input::Column))
    }

    pub(crate) fn group(&self, keys: &[Input], measures: &[Measure], progress: Arc<ReadProgress>) -> Result<Block> {
        let (request, conditions) = self.request(Vec::new(), &progress)?;
        Ok(self.snapshot.group(request, conditions, progress, keys, measures)?)
    }

    pub(super) fn explanation(&self) -> Result<Explanation> {
        let (request, conditions) = self.request(Vec::new(), &Arc::default())?;
        Ok(self.snapshot.explain(request, conditions)?)
    }

    /// The rows that match, before any limit.
    pub(super) fn estimated_matches(&self) -> Result<u64> {
        // A condition that fails on the sample may never meet that row in the query itself.
        if self.conditions.is_empty() || self.conditions.iter().any(Expr::can_fail) {
            return Ok(self.snapshot.rows());
        }
        let (request, conditions) = self.request(Vec::new(), &Arc::default())?;
        Ok(self.snapshot.estimate_rows(request, conditions)?)
    }

    fn request(
        &self,
        columns: Vec<ColumnId>,
        progress: &Arc<ReadProgress>,
    ) -> Result<(ReadRequest, Vec<Arc<dyn OpaqueCondition>>)> {
        let (predicate, opaque) = PredicateBuilder::build(self)?;
        let Page { offset, limit } = self.page;
        let request =
            ReadRequest { columns, predicate, order: self.order.clone(), offset, limit, options: self.options };
        Ok((request, opaque.into_iter().map(|condition| opaque_condition(condition, progress)).collect()))
    }
}
