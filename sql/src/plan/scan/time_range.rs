//! Functions that keep the order of times, and the range of times that a comparison of one stands for.
//!
//! `toDate(ts) = '2026-03-10'` holds for one stretch of `ts`. Its ends are found by searching with the comparison
//! itself, so they cannot disagree with it.

use std::ops::{Range, RangeInclusive};

use arrow::array::Int64Array;
use grainlog_functions::truth;
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate, word};
use grainlog_types::calendar::ticks_per_second;
use grainlog_types::{Block, ColumnType, Result, Zone};

use crate::columns::true_rows;
use crate::expr::{Expr, Projection};

/// The times that each round of the search tests. A call costs as much as about so many rows do.
const PROBES: i64 = 64;

/// The time that a function rounds down, for every time there is.
fn bucketed(expr: &Expr) -> Option<&Expr> {
    let call = expr.as_call()?;
    let (time, arguments_before_zone) = match call.name {
        "toStartOfInterval" => (0, 3),
        "dateTrunc" => (1, 2),
        "toMonday" | "toYYYYMM" | "toYYYYMMDD" | "toYear" => (0, 1),
        name if name.starts_with("toStartOf") => (0, 1),
        _ => return None,
    };
    call.arguments.get(time).filter(|_| call.arguments.len() == arguments_before_zone)
}

/// The time that a function converts. It keeps their order from 1970 to 2106, and may wrap around beyond.
fn converted(expr: &Expr) -> Option<&Expr> {
    let call = expr.as_call()?;
    match (call.name, &call.arguments[..]) {
        ("toDate" | "DATE" | "toDateTime", [time]) | ("toDateTime64", [time, _]) => Some(time),
        ("CAST", [time]) if expr.ty().is_temporal() && !expr.can_fail() => Some(time),
        (name, [time]) if name.starts_with("toUnixTimestamp") => Some(time),
        _ => None,
    }
}

/// The column under a chain of such functions. Only in UTC: where clocks go back, so does a time's bucket.
fn column_under<'a>(mut expr: &'a Expr, inner: impl Fn(&'a Expr) -> Option<&'a Expr>) -> Option<&'a Expr> {
    while expr.as_slot().is_none() {
        expr = inner(expr).filter(|time| time.ty().is_temporal() && time.ty().zone() == Zone::UTC)?;
    }
    Some(expr)
}

/// The times whose order a conversion keeps, in the units of their type.
fn convertible_times(ty: &ColumnType) -> Option<Range<i64>> {
    match *ty.base() {
        ColumnType::DateTime(_) => Some(0..1 << 32),
        ColumnType::DateTime64(digits, _) => Some(0..ticks_per_second(digits) << 32),
        _ => None,
    }
}

/// As [`grainlog_engine::Computed::monotonic_words`].
pub(super) fn monotonic_words(expr: &Expr) -> Option<RangeInclusive<u64>> {
    if expr.can_fail() {
        return None;
    }
    // Its bounds are constants, so it keeps the order of whatever it rounds.
    if let Some(call) = expr.as_call().filter(|call| call.name == "roundDown") {
        return monotonic_words(call.arguments.first()?);
    }
    if column_under(expr, bucketed).is_some() {
        return Some(0..=u64::MAX);
    }
    let ty = column_under(expr, |expr| bucketed(expr).or_else(|| converted(expr)))?.ty().base();
    let word = |time: i64| if let ColumnType::DateTime(_) = ty { time as u64 } else { word::from_i64(time) };
    convertible_times(ty).map(|times| word(times.start)..=word(times.end - 1))
}

/// What a comparison with a constant says of the time that it is on.
pub(super) struct TimeRange {
    /// The times for which `passing` is known to agree with the comparison.
    pub covered: Predicate,
    pub passing: Predicate,
}

impl TimeRange {
    /// For `comparison(value, constant)`.
    pub(super) fn of(comparison: &str, value: &Expr, constant: &Expr) -> Result<Option<Self>> {
        let column = column_under(value, |expr| bucketed(expr).or_else(|| converted(expr)));
        let Some((slot, ty)) = column.and_then(|column| Some((column.as_slot()?, column.ty()))) else {
            return Ok(None);
        };
        let is_plain = constant.as_constant().is_some() && !constant.ty().is_nullable();
        let Some(covered) = convertible_times(ty).filter(|_| is_plain) else { return Ok(None) };
        let first_where = |name, holds| {
            first_time(Expr::call(name, vec![value.clone(), constant.clone()])?, holds, ty, covered.clone())
        };
        let passing = match comparison {
            "less" | "lessOrEquals" => covered.start..first_where(comparison, false)?,
            "greater" | "greaterOrEquals" => first_where(comparison, true)?..covered.end,
            "equals" => first_where("greaterOrEquals", true)?..first_where("lessOrEquals", false)?,
            _ => return Ok(None),
        };
        let within = |times: Range<i64>| {
            let ends = [(Comparison::GreaterOrEqual, times.start), (Comparison::Less, times.end)];
            let tests = ends.map(|(comparison, end)| ColumnTest::Compare(comparison, Literal::Int(end.into())));
            Predicate::And(tests.map(|test| Predicate::Column(ColumnId(slot.column), test)).into())
        };
        Ok(Some(Self { covered: within(covered), passing: within(passing) }))
    }
}

/// The first of the times from which on the condition `holds` or fails, or else their end.
fn first_time(condition: Expr, holds: bool, ty: &ColumnType, mut times: Range<i64>) -> Result<i64> {
    let (condition_type, projection) = (condition.ty().clone(), Projection::new(vec![condition]));
    while !times.is_empty() {
        let step = (times.end - times.start - 1) / PROBES + 1;
        let probes = Int64Array::from_iter_values(times.clone().step_by(step as usize));
        let answers = projection.apply(&Block::new(vec![arrow::compute::cast(&probes, &ty.arrow_type())?]))?;
        let before =
            true_rows(&truth(&answers.columns[0], &condition_type)?).iter().take_while(|it| *it != holds).count();
        let start = before.checked_sub(1).map_or(times.start, |last| probes.value(last) + 1);
        times = start..probes.values().get(before).copied().unwrap_or(times.end);
    }
    Ok(times.end)
}
