//! A monotonic expression, such as a time's bucket, on rows that are nearly in order.
//!
//! Most short stretches of them lie within one bucket. Where a stretch's least and greatest value agree, the others
//! need no evaluating.

use std::ops::RangeInclusive;

use super::values::{Codes, Values};
use crate::column::Column;
use crate::{Result, vector};

/// Longer ones more often cross from one bucket to the next, and shorter ones save less.
const STRETCH_ROWS: usize = 32;

/// `column` holds plain words, and the expression keeps the order of those that are `ordered`.
pub(super) fn evaluate_by_stretches(
    column: &Column,
    ordered: &RangeInclusive<u64>,
    evaluate: impl Fn(Column) -> Result<Column>,
) -> Result<Values<'static>> {
    let (mut ends, mut mixed) = (Column::new(column.domain), Column::new(column.domain));
    ends.words.resize(2 * column.len().div_ceil(STRETCH_ROWS), 0);
    vector::widely(
        #[inline(always)]
        || {
            for (words, ends) in column.words.chunks(STRETCH_ROWS).zip(ends.words.as_chunks_mut().0) {
                *ends =
                    words.iter().fold([u64::MAX, 0], |[least, greatest], &word| [least.min(word), greatest.max(word)]);
            }
        },
    );
    if !ends.words.iter().all(|word| ordered.contains(word)) {
        return Ok(Values::new(evaluate(column.clone())?, Codes::Rows));
    }
    let ends = evaluate(ends)?;
    let stretches = || {
        let numbered = column.words.chunks(STRETCH_ROWS).enumerate();
        numbered.map(|(at, words)| (words, Some(ends.get(2 * at)).filter(|least| *least == ends.get(2 * at + 1))))
    };
    stretches().filter(|(_, only)| only.is_none()).for_each(|(words, _)| mixed.words.extend(words));
    let mixed = if mixed.words.is_empty() { mixed } else { evaluate(mixed)? };

    let (mut values, mut codes) = (Column::new(ends.domain), Vec::with_capacity(column.len()));
    let mut code_of = |value| {
        if values.len() == 0 || values.get(values.len() - 1) != value {
            values.push(value);
        }
        values.len() as u32 - 1
    };
    let mut mixed_rows = 0..mixed.len();
    for (words, only) in stretches() {
        match only {
            Some(value) => codes.resize(codes.len() + words.len(), code_of(value)),
            None => codes.extend(mixed_rows.by_ref().take(words.len()).map(|row| code_of(mixed.get(row)))),
        }
    }
    Ok(Values::new(values, Codes::Listed(codes)))
}
