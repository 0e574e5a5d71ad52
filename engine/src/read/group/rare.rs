//! Totals of rare keys, taken for a whole run at once. They then cost what the keys hold, and not what the run does.

use grainlog_index::ColumnId;

use super::fetch::{compute, ends};
use super::{Input, Measure};
use crate::Result;
use crate::codec::postings::Postings;
use crate::column::Column;
use crate::page::PageValues;
use crate::read::plan::Plan;
use crate::read::source::Source;
use crate::segment::ValueList;
use crate::vector;

/// The input of a measure to which the rows that lack one column add nothing.
pub(super) struct SparseInput {
    input: Input,
    column: ColumnId,
}

/// Where a run has the values of a column that is rare in it, or that it lacks.
#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each key of each run")]
pub(super) enum Held<'a> {
    Nowhere,
    At(Postings<'a>, PageValues<'a>),
}

impl SparseInput {
    pub(super) fn of(plan: &Plan, measure: &Measure) -> Option<Self> {
        let input = measure.input().filter(|_| plan.request.options.use_skip_indexes)?;
        let &[column] = input.columns() else { return None };
        plan.schema.column_type(column).ok().filter(|ty| !ty.is_nested())?;
        // An expression that fails on the default is left to fail on a row, if it meets one.
        let lacking = compute(plan, input, Column::of_defaults(plan.schema.layout(column).ok()?, 1)).ok()?;
        lacking.is_null(0).then(|| Self { input: input.clone(), column })
    }

    /// `None` if the run has pages of it.
    pub(super) fn held_in<'a>(&self, source: &'a Source, run: u32) -> Result<Option<Held<'a>>> {
        let held = || {
            if let Some(ValueList::Rare { rows, values, .. }) = source.value_list(self.column, run)? {
                return Ok(Some(Held::At(rows, values)));
            }
            let (summary, default) =
                (source.stored_summary(self.column, Some(run))?, source.layout(self.column)?.default);
            Ok((summary.and_then(ends) == Some([default; 2])).then_some(Held::Nowhere))
        };
        held().map_err(source.damaged())
    }

    /// The input for those of the rows that match. `is_match` is for each row of the run, or empty if all match.
    pub(super) fn read(
        &self,
        (plan, source): (&Plan, &Source),
        (rows, page): (Postings<'_>, PageValues<'_>),
        is_match: &[bool],
    ) -> Result<Column> {
        let mut positions = vector::numbers_below(rows.len());
        if !is_match.is_empty() {
            let (_, rows) = rows.within(0..is_match.len()).map_err(source.damaged())?;
            positions = (0..).zip(rows).filter(|&(_, row)| is_match[row as usize]).map(|(at, _)| at).collect();
        }
        let mut values = Column::new(plan.schema.layout(self.column)?.domain);
        if positions.is_empty() {
            return Ok(values);
        }
        page.read(&positions, &mut values).map_err(source.damaged())?;
        compute(plan, &self.input, values)
    }
}
