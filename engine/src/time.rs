//! The dates and times that a table's rows hold.

use grainlog_index::{Domain, Scalar, word};
use grainlog_types::ColumnType;
use serde::{Deserialize, Serialize};

use crate::column::Layout;
use crate::part::Part;
use crate::segment::Segment;
use crate::{ColumnRole, ColumnSchema, Error, Result, TableSchema};

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The first and the last of some rows' times, in whole seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeSpan {
    pub first: i64,
    pub last: i64,
}

/// The length of one step of a date or time type. `None` for any other type.
pub(crate) fn nanos_per_tick(ty: &ColumnType) -> Option<i128> {
    match ty.base() {
        ColumnType::Date => Some(86_400 * NANOS_PER_SECOND),
        ColumnType::DateTime(_) => Some(NANOS_PER_SECOND),
        ColumnType::DateTime64(digits, _) => Some(NANOS_PER_SECOND / 10i128.pow((*digits).into())),
        _ => None,
    }
}

impl TimeSpan {
    /// `None` if the part's rows have no time.
    pub(crate) fn of(part: &Part, schema: &TableSchema) -> Result<Option<Self>> {
        let Some((column, tick)) = time_column(schema) else { return Ok(None) };
        let summary = part
            .run_summaries(column.id)
            .and_then(|summaries| summaries.map(|summaries| summaries.get(part.runs().len(), part.rows())).transpose());
        let range = summary.map_err(Error::damaged(part.path()))?.and_then(|summary| summary.range);
        let Some((Scalar::Word(min), Scalar::Word(max))) = range else { return Ok(None) };
        let seconds = |word: u64| {
            let is_signed = Layout::of(&column.ty).domain == Domain::Signed;
            let ticks: i128 = if is_signed { word::to_i64(word).into() } else { word.into() };
            (ticks * tick).div_euclid(NANOS_PER_SECOND) as i64
        };
        Ok(Some(Self { first: seconds(min), last: seconds(max) }))
    }
}

/// The table's first visible date or time column, and its tick. It is the rows' own time in nearly every table, and
/// a column that a writer adds never takes its place.
fn time_column(schema: &TableSchema) -> Option<(&ColumnSchema, i128)> {
    let mut visible = schema.columns.iter().filter(|column| !matches!(column.role, ColumnRole::Hidden(_)));
    visible.find_map(|column| Some((column, nanos_per_tick(&column.ty)?)))
}
