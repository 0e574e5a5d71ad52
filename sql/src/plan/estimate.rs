//! Estimates of rows and of distinct values, by which joins are ordered.

use grainlog_types::Result;

use super::{OpenScan, Paging, Plan, Tables};
use crate::expr::Expr;

/// The share of rows taken to pass a condition that no table's statistics can judge.
const UNKNOWN_SELECTIVITY: f64 = 0.5;
const UNKNOWN_ARRAY_LENGTH: f64 = 4.0;

pub(super) struct JoinSide {
    pub rows: f64,
    /// For each key, before any filter.
    pub distinct: Vec<f64>,
}

/// |L|·|R| / max(distinct L, distinct R). A side has no more distinct keys than it has rows.
pub(super) fn joined_rows(sides: &[JoinSide; 2]) -> f64 {
    let [left, right] = sides.each_ref().map(|side| side.distinct.iter().product::<f64>().min(side.rows));
    (sides[0].rows * sides[1].rows / left.max(right).max(1.0)).min(f64::MAX)
}

impl Paging {
    fn rows_of(self, rows: f64) -> f64 {
        (rows - self.offset as f64).clamp(0.0, self.limit.map_or(f64::MAX, |limit| limit as f64))
    }
}

impl Plan {
    /// For a plan whose joins have been ordered.
    pub(super) fn estimated_rows(&self, tables: &dyn Tables) -> Result<f64> {
        Ok(match self {
            Self::Scan(scan) => scan.page.rows_of(OpenScan::new((**scan).clone(), tables)?.estimated_matches()? as f64),
            Self::Numbers { count, .. } => *count as f64,
            Self::System { table, about, .. } => tables.system_rows(table, about.as_deref())?.rows as f64,
            Self::Filter { input, .. } => input.estimated_rows(tables)? * UNKNOWN_SELECTIVITY,
            Self::Compute { input, .. } | Self::Window { input, .. } | Self::Sort { input, .. } => {
                input.estimated_rows(tables)?
            }
            Self::Unnest { input, .. } => input.estimated_rows(tables)? * UNKNOWN_ARRAY_LENGTH,
            Self::Aggregate(aggregation) => aggregation.input.estimated_groups(&aggregation.keys.items, tables)?,
            Self::Distinct { input, keys, .. } => input.estimated_groups(keys, tables)?,
            Self::AtMostGroups { input, .. } => input.estimated_rows(tables)?,
            Self::Fill(filling) => filling.input.estimated_rows(tables)?,
            Self::Limit { input, page } => page.rows_of(input.estimated_rows(tables)?),
            Self::Union { branches, .. } => {
                branches.iter().map(|(plan, _)| plan.estimated_rows(tables)).sum::<Result<_>>()?
            }
            Self::Join(join) => join.estimated_rows.unwrap_or(f64::MAX),
            Self::InnerJoins(_) => f64::MAX,
        })
    }

    fn estimated_groups(&self, keys: &[Expr], tables: &dyn Tables) -> Result<f64> {
        let combinations: f64 = keys.iter().map(|key| self.estimated_distinct(key, tables)).product::<Result<_>>()?;
        Ok(combinations.min(self.estimated_rows(tables)?))
    }

    /// The distinct values of an expression in the table that it comes from. `f64::MAX` if nothing is known.
    pub(super) fn estimated_distinct(&self, expr: &Expr, tables: &dyn Tables) -> Result<f64> {
        match self {
            _ if !self.gives(expr) => Ok(f64::MAX),
            Self::Scan(scan) => {
                match scan.stored_column(expr).filter(|_| scan.shows_all_rows() && !expr.ty().is_nested()) {
                    Some(column) => Ok(scan.snapshot(tables)?.estimate_distinct(column)? as f64),
                    None => Ok(f64::MAX),
                }
            }
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Window { input, .. }
            | Self::Distinct { input, .. }
            | Self::Sort { input, .. }
            | Self::Unnest { input, .. }
            | Self::AtMostGroups { input, .. }
            | Self::Limit { input, .. } => input.estimated_distinct(expr, tables),
            Self::Aggregate(aggregation) => aggregation
                .input
                .estimated_distinct(&expr.substitute(aggregation.keys.source, &aggregation.keys.items)?, tables),
            Self::Join(join) => Ok(join.inputs[0]
                .estimated_distinct(expr, tables)?
                .min(join.inputs[1].estimated_distinct(expr, tables)?)),
            Self::Numbers { .. } | Self::System { .. } | Self::Union { .. } | Self::InnerJoins(_) | Self::Fill(_) => {
                Ok(f64::MAX)
            }
        }
    }
}
