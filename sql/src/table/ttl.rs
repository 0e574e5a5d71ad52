//! From a table's TTL clause to the time column and the age that the engine expires rows by.

use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::{TableSchema, Ttl};
use grainlog_index::ColumnId;
use grainlog_types::{Result, Zone};

use super::Definition;
use super::hidden::{bind_stored, column_holding};
use crate::error::bad_arguments;
use crate::expr::Expr;
use crate::syntax::ast::TtlRule;

/// The units whose length is fixed, from the longest, as ClickHouse's functions name them.
const UNITS: [(&str, u64); 5] = [("Week", 604_800), ("Day", 86_400), ("Hour", 3600), ("Minute", 60), ("Second", 1)];

pub(super) fn declare_ttl(schema: &mut Arc<TableSchema>, definition: &Definition) -> Result<()> {
    let (rules, mut ttl) = (definition.ttl_rules()?, None);
    for TtlRule { expiry: text, .. } in &rules {
        let expiry = bind_stored(schema, text)?;
        if !expiry.ty().is_temporal() {
            return Err(bad_arguments(format!("A TTL must give a date or a time, but `{text}` is a {}", expiry.ty())));
        }
    }
    if let Some(text) = &earliest_expiry(&rules) {
        let expiry = bind_stored(schema, text)?;
        // An age needs no column of its own, so changing it writes no part again.
        let (column, seconds) = match as_age(&expiry) {
            Some(age) => age,
            None => (column_holding(schema, &expiry, text)?, 0),
        };
        ttl = Some(Ttl { column, seconds, whole_parts_only: definition.expires_whole_parts_only() });
    }
    Arc::make_mut(schema).ttl = ttl;
    Ok(())
}

/// One expression for the time at which the first of the rules removes a row. `None` if there are none.
pub(super) fn earliest_expiry(rules: &[TtlRule]) -> Option<String> {
    if let [TtlRule { expiry, condition: None }] = rules {
        return Some(expiry.clone());
    }
    let time = |value: &str| format!("toDateTime64({value}, 0, 'UTC')");
    let (zero, never) = (time("0"), time("'2299-12-31 00:00:00'"));
    let expiries = rules.iter().map(|TtlRule { expiry, condition }| {
        let (expiry, condition) = (time(expiry), condition.as_deref().unwrap_or("1"));
        format!("if(ifNull(({condition}) AND {expiry} != {zero}, 0), assumeNotNull({expiry}), {never})")
    });
    expiries.reduce(|earlier, next| format!("least({earlier}, {next})"))
}

/// The column and the seconds of `column + INTERVAL …` or `toDateTime(column) + INTERVAL …`.
fn as_age(expiry: &Expr) -> Option<(ColumnId, u64)> {
    let call = expiry.as_call()?;
    let [time, count] = &call.arguments[..] else { return None };
    let unit = call.name.strip_prefix("add")?.strip_suffix('s')?;
    let (_, seconds) = UNITS.into_iter().find(|(name, _)| *name == unit)?;
    let time = match time.as_call() {
        Some(call) if call.name == "toDateTime" && call.arguments.len() == 1 => &call.arguments[0],
        _ => time,
    };
    // Where clocks change, not all days are equally long.
    let is_even = time.ty().is_temporal() && (time.ty().zone() == Zone::UTC || time.ty().is_date());
    Some((ColumnId(time.as_slot().filter(|_| is_even)?.column), count.as_u64()?.checked_mul(seconds)?))
}

/// An age as SQL, in the longest unit up to a day that holds it.
pub(super) fn interval(age: Duration) -> String {
    let seconds = age.as_secs().max(1);
    let (unit, length) = UNITS[1..].iter().find(|(_, length)| seconds.is_multiple_of(*length)).unwrap_or(&UNITS[4]);
    format!("toInterval{unit}({})", seconds / length)
}
