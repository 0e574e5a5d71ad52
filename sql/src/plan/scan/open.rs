//! A scan with its table's rows at hand, ready to be put to the engine.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use grainlog_engine::{
    Explanation, GroupReader, Input, Measure, OpaqueCondition, ReadProgress, ReadRequest, Reader, Snapshot, Table,
};
use grainlog_index::{ColumnId, MAX_RUN_GRANULES};
use grainlog_types::{Error, ErrorCode, Result};

use super::computed::ComputedExpr;
use super::predicate::PredicateBuilder;
use super::{Scan, Tables};
use crate::aggregate::ScanInputs;
use crate::expr::{Expr, Members, Projection};
use crate::plan::Paging;

/// So few of a join's keys always cost next to nothing.
const FEW_KEYS: u64 = 4096;

/// The keys that a join will match a column against, so that no other row is needed. The join sets them once it has
/// read its other side.
pub(crate) type JoinFilter = Arc<OnceLock<Members>>;

#[derive(Clone)]
pub(crate) struct OpenScan {
    pub scan: Scan,
    snapshot: Snapshot,
    pub join_filters: Vec<(ColumnId, JoinFilter)>,
}

struct Inputs<'a> {
    scan: &'a mut Scan,
    progress: &'a Arc<ReadProgress>,
}

impl ScanInputs for Inputs<'_> {
    fn input(&mut self, expr: Expr) -> Input {
        let expr = self.scan.with_indexed_columns(&expr).unwrap_or(expr);
        let stored = self.scan.stored_column(&expr);
        stored.map_or_else(|| Input::Computed(Arc::new(ComputedExpr::new(expr, self.progress))), Input::Column)
    }

    fn projection(&mut self, exprs: &[Expr]) -> Projection {
        let exprs = exprs.iter().map(|expr| self.scan.with_entry_columns(expr).unwrap_or_else(|_| expr.clone()));
        Projection::new(exprs.collect()).within(self.progress)
    }
}

impl OpenScan {
    pub(crate) fn new(mut scan: Scan, tables: &dyn Tables) -> Result<Self> {
        let conditions = std::mem::take(&mut scan.conditions);
        scan.conditions = conditions.iter().map(|it| scan.with_indexed_columns(it)).collect::<Result<_>>()?;
        Ok(Self { snapshot: scan.snapshot(tables)?, scan, join_filters: Vec::new() })
    }

    /// How many full runs the table's rows would make.
    pub(crate) fn full_runs(&self) -> u64 {
        self.snapshot.rows() / (u64::from(self.scan.schema.granule_rows) * MAX_RUN_GRANULES as u64).max(1)
    }

    /// The same rows, all of them and in the order in which they are stored.
    pub(crate) fn unordered(mut self) -> Self {
        (self.scan.order, self.scan.page) = Default::default();
        self
    }

    /// Each of `wanted` is a plain column.
    pub(crate) fn read(&self, wanted: &[Expr], progress: &Arc<ReadProgress>) -> Result<Reader> {
        let columns = wanted.iter().filter_map(Expr::as_slot).map(|slot| ColumnId(slot.column)).collect();
        let (request, conditions) = self.request(columns, progress)?;
        Ok(self.snapshot.read(request, conditions, progress.clone())?)
    }

    /// Removes the rows that pass the conditions from the table that this reads, and counts them.
    pub(crate) fn delete(&self, table: &Table, progress: &Arc<ReadProgress>) -> Result<u64> {
        let (request, conditions) = self.request(Vec::new(), progress)?;
        Ok(table.delete(self.snapshot.schema(), request, conditions, progress)?)
    }

    /// For the keys and the measures of [`Self::group`].
    pub(crate) fn inputs<'a>(&'a mut self, progress: &'a Arc<ReadProgress>) -> impl ScanInputs + 'a {
        Inputs { scan: &mut self.scan, progress }
    }

    pub(crate) fn group(
        &self,
        keys: &[Input],
        measures: &[Measure],
        progress: &Arc<ReadProgress>,
    ) -> Result<GroupReader> {
        let (request, conditions) = self.request(Vec::new(), progress)?;
        Ok(self.snapshot.group(request, conditions, progress.clone(), keys, measures)?)
    }

    pub(in crate::plan) fn explanation(&self) -> Result<Explanation> {
        let (request, conditions) = self.request(Vec::new(), &Arc::default())?;
        Ok(self.snapshot.explain(request, conditions)?)
    }

    /// The parts, rows and granules that the indexes leave to be read, at most.
    pub(crate) fn estimate(&self) -> Result<[u64; 3]> {
        if !self.scan.shows_all_rows() {
            let message = "EXPLAIN ESTIMATE counts rows that a row filter hides, so a user who has one may not run it";
            return Err(Error::new(ErrorCode::AccessDenied, message));
        }
        let Explanation { parts_left, rows_left, granules_qualified, granules_ambivalent, .. } = self.explanation()?;
        Ok([parts_left, rows_left, granules_qualified + granules_ambivalent])
    }

    /// The conditions that no index can serve.
    pub(in crate::plan) fn opaque_conditions(&self) -> Result<Vec<Expr>> {
        Ok(PredicateBuilder::build(&self.scan, self.useful_join_filters())?.opaque)
    }

    /// The rows that match, before any limit.
    pub(in crate::plan) fn estimated_matches(&self) -> Result<u64> {
        // A condition that fails on the sample may never meet that row in the query itself.
        let may_fail = self.scan.shows_all_rows() && self.scan.conditions.iter().any(Expr::can_fail);
        if self.scan.conditions.is_empty() || may_fail {
            return Ok(self.snapshot.rows());
        }
        let (request, conditions) = self.for_estimates().request(Vec::new(), &Arc::default())?;
        Ok(self.snapshot.estimate_rows(request, conditions)?)
    }

    /// Whether it would read about so many rows or more. See [`Snapshot::estimate_work`].
    pub(crate) fn has_rows_to_read(&self, rows: u64, with_sure: bool, progress: &Arc<ReadProgress>) -> Result<bool> {
        if self.snapshot.rows() < rows || self.scan.conditions.is_empty() {
            return Ok(with_sure && self.snapshot.rows() >= rows);
        }
        // The conditions that the estimate leaves out may have to test any row.
        let with_sure = with_sure || (!self.scan.shows_all_rows() && self.scan.conditions.len() > 1);
        let (request, conditions) = self.for_estimates().request(Vec::new(), progress)?;
        Ok(self.snapshot.estimate_work(request, conditions, progress.clone(), with_sure)? >= rows)
    }

    /// Estimates show in a plan. Under a row filter they go by that alone, or a user could ask the indexes what the
    /// hidden rows hold.
    fn for_estimates(&self) -> Cow<'_, Self> {
        if self.scan.shows_all_rows() {
            return Cow::Borrowed(self);
        }
        let mut bare = Self { join_filters: Vec::new(), ..self.clone() }.unordered();
        bare.scan.conditions.truncate(1);
        Cow::Owned(bare)
    }

    /// With very many keys, sorting them costs more than the rows that they could save.
    pub(in crate::plan) fn useful_join_filters(&self) -> impl Iterator<Item = (ColumnId, &Members)> {
        let known = self.join_filters.iter().filter_map(|(column, keys)| Some((*column, keys.get()?)));
        known.filter(|(_, keys)| keys.count() as u64 <= FEW_KEYS.max(self.snapshot.rows() / 2))
    }

    fn request(
        &self,
        columns: Vec<ColumnId>,
        progress: &Arc<ReadProgress>,
    ) -> Result<(ReadRequest, Vec<Arc<dyn OpaqueCondition>>)> {
        let built = PredicateBuilder::build(&self.scan, self.useful_join_filters())?;
        let (opaque, predicate) = (built.opaque_conditions(progress), built.predicate);
        let Scan { ref order, ref entries, options, page: Paging { offset, limit }, .. } = self.scan;
        let request =
            ReadRequest { columns, entries: entries.clone(), predicate, order: order.clone(), offset, limit, options };
        Ok((request, opaque))
    }
}
