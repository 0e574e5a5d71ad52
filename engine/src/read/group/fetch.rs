//! An input's values for one granule, with as few of them spelled out as its summary and its page allow.

use grainlog_index::{ColumnId, Domain, Scalar, Summary};

use super::stretches::evaluate_by_stretches;
use super::values::{Codes, Values};
use super::{Computed, Input};
use crate::codec::recode;
use crate::column::{Coded, Column, NULL};
use crate::page::PageValues;
use crate::read::filter::Granule;
use crate::read::plan::{Plan, empty_columns};
use crate::read::source::Source;
use crate::{Error, Result};

/// For each granule of a run, the input's value if its summary proves that it has only one. It may be empty.
pub(super) fn constants(plan: &Plan, source: &Source, run: u32, input: &Input) -> Result<Vec<Option<Column>>> {
    let (id, computed) = match input {
        _ if !plan.request.options.use_skip_indexes || input.ty(plan)?.is_nested() => return Ok(Vec::new()),
        Input::Column(id) => (*id, None),
        Input::Computed(computed) => match *computed.columns() {
            [id] if computed.is_monotonic() && plan.schema.layout(id)?.domain != Domain::Bytes => (id, Some(computed)),
            _ => return Ok(Vec::new()),
        },
    };
    let table = source.granule_summaries(id, run).map_err(source.damaged())?;
    let summaries = source.granule_rows(run).iter().enumerate().map(|(granule, &rows)| table.get(granule, rows));
    let ends: Vec<_> =
        summaries.map(|summary| summary.map(ends)).collect::<Result<_, _>>().map_err(source.damaged())?;
    let mut all = Column::new(plan.schema.layout(id)?.domain);
    ends.iter().flatten().flatten().for_each(|&end| all.push(end));
    if let Some(computed) = computed {
        all = evaluate(plan, &**computed, &[id], vec![all], 2 * ends.iter().flatten().count())?;
    }
    let mut firsts = (0..).step_by(2);
    let constant = |ends: &Option<_>| {
        let first = ends.and_then(|_: [_; 2]| firsts.next())?;
        (all.get(first) == all.get(first + 1)).then(|| all.take(&[first as u32]))
    };
    Ok(ends.iter().map(constant).collect())
}

/// Two values between which every row lies, unless NULLs or NaNs are among other values.
fn ends(summary: Summary<'_>) -> Option<[Option<Scalar<'_>>; 2]> {
    match summary.range {
        Some((min, max)) if summary.rows_in_range() == summary.rows => Some([Some(min), Some(max)]),
        _ => (summary.nulls == summary.rows).then_some([None; 2]),
    }
}

pub(super) fn values(plan: &Plan, granule: &mut Granule<'_>, input: &Input, rows: &[u32]) -> Result<Values> {
    let computed = match input {
        Input::Column(id) => return column_values(plan, granule, *id, rows),
        Input::Computed(computed) => &**computed,
    };
    if let ids @ &[id] = computed.columns() {
        let Values { column, codes } = column_values(plan, granule, id, rows)?;
        let evaluate = |column: Column| {
            let len = column.len();
            evaluate(plan, computed, ids, vec![column], len)
        };
        if matches!(codes, Codes::Rows) && column.is_plain_words() && computed.is_monotonic() {
            return evaluate_by_stretches(&column, evaluate);
        }
        return Ok(Values { column: evaluate(column)?, codes });
    }
    let layouts = plan.schema.layouts(computed.columns())?;
    let mut columns = empty_columns(&layouts);
    granule.read(&layouts, rows, &mut columns)?;
    Ok(Values { column: evaluate(plan, computed, computed.columns(), columns, rows.len())?, codes: Codes::Rows })
}

fn evaluate(
    plan: &Plan,
    computed: &dyn Computed,
    ids: &[ColumnId],
    columns: Vec<Column>,
    rows: usize,
) -> Result<Column> {
    let result = computed.evaluate(&plan.to_block(ids, columns, rows)?).map_err(Error::Condition)?;
    if result.len() != rows {
        return Err(Error::Invalid("An expression gave the wrong number of rows".into()));
    }
    Column::from_arrow(&result, computed.result_type())
}

fn column_values(plan: &Plan, granule: &mut Granule<'_>, id: ColumnId, rows: &[u32]) -> Result<Values> {
    let layout = plan.schema.layout(id)?;
    let mut column = Column::new(layout.domain);
    let codes = granule.with_page(id, layout, |page| match page {
        _ if layout.domain == Domain::Bytes => {
            let mut coded = Coded::default();
            page.read_coded(rows, &mut coded)?;
            let null_code = coded.next_code();
            column.strings = coded.values;
            if coded.codes.contains(&NULL) {
                coded.codes.iter_mut().for_each(|code| *code = null_code.min(*code));
                column.push(None);
            }
            Ok(Codes::Listed(coded.codes))
        }
        PageValues::Words(nulls, words)
            if nulls.is_empty()
                && let Some((distinct, positions)) = words.dictionary(rows.len()) =>
        {
            let mut codes = Vec::new();
            let used = recode(&positions.to_vec(rows), distinct.len(), 0, &mut codes)?;
            column.words.extend(used.into_iter().map(|position| distinct[position as usize]));
            Ok(Codes::Listed(codes))
        }
        _ => page.read(rows, &mut column).map(|()| Codes::Rows),
    })?;
    Ok(Values { column, codes })
}
