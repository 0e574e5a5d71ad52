//! The setting `session_timezone`: the zone of each time whose type names none.
//!
//! Functions take their zone from a type or an argument. So each such time is given the session's as it is bound.

use grainlog_types::{ColumnType, Result, Zone};

use crate::expr::Expr;

/// A call that reads text, a date or a number as a time, given the zone as its last argument where it has none.
pub(super) fn call_in(zone: Option<Zone>, name: &str, mut arguments: Vec<Expr>) -> Result<Expr> {
    let Some(zone) = zone else { return Expr::call(name, arguments) };
    let types: Vec<_> = arguments.iter().map(Expr::argument).collect();
    let function = grainlog_functions::bind(name, &types)?;
    let is_time = |ty: &ColumnType| ty.is_temporal() && !ty.is_date();
    let first = types.first().map_or(&ColumnType::Nothing, |first| &first.ty);
    let needs_zone = match (grainlog_functions::canonical_name(name), types.len()) {
        _ if types.iter().any(|argument| is_time(&argument.ty)) => false,
        (Some("toUnixTimestamp"), 1) => !first.is_number(),
        (Some("toDate" | "toDate32"), 1) => first.is_number(),
        (Some("fromUnixTimestamp" | "formatDateTime"), 2) => true,
        _ => with_zone(function.result_type(), zone) != *function.result_type() && is_time(function.result_type()),
    };
    if !needs_zone {
        return Expr::call(name, arguments);
    }
    let without = arguments.clone();
    if let (ColumnType::DateTime64(digits, _), [_], true) =
        (function.result_type().base(), &arguments[..], name.starts_with("parse"))
    {
        arguments.push(Expr::unsigned((*digits).into()));
    }
    arguments.push(Expr::string(zone.name()));
    let takes_zone = grainlog_functions::bind(name, &Vec::from_iter(arguments.iter().map(Expr::argument)))
        .is_ok_and(|zoned| zoned.result_type().physical() == function.result_type().physical());
    match (takes_zone, &without[..]) {
        (true, _) => Expr::call(name, arguments),
        // Such as `addHours` of a date, which starts from that day's midnight.
        (false, [date, rest @ ..]) if date.ty().is_date() => {
            let midnight = Expr::call("toDateTime", vec![date.clone(), Expr::string(zone.name())])?;
            Expr::call(name, [&[midnight], rest].concat())
        }
        (false, _) => Expr::call(name, without),
    }
}

/// The same instants, to be read and shown in this zone unless they have one.
pub(super) fn shown_in(zone: Zone, expr: Expr) -> Result<Expr> {
    match with_zone(expr.ty(), zone) {
        zoned if zoned == *expr.ty() => Ok(expr),
        zoned if zoned.is_nested() => expr.cast(&zoned),
        _ => Expr::call("toTimezone", vec![expr, Expr::string(zone.name())]),
    }
}

pub(crate) fn with_zone(ty: &ColumnType, zone: Zone) -> ColumnType {
    let inner = |ty: &ColumnType| Box::new(with_zone(ty, zone));
    match ty {
        ColumnType::DateTime(None) => ColumnType::DateTime(Some(zone)),
        ColumnType::DateTime64(digits, None) => ColumnType::DateTime64(*digits, Some(zone)),
        ColumnType::Nullable(ty) => ColumnType::Nullable(inner(ty)),
        ColumnType::LowCardinality(ty) => ColumnType::LowCardinality(inner(ty)),
        ColumnType::Array(item) => ColumnType::Array(inner(item)),
        ColumnType::Map(key, value) => ColumnType::Map(inner(key), inner(value)),
        ColumnType::Tuple(members) => {
            ColumnType::Tuple(members.with_types(members.iter().map(|it| with_zone(it, zone))))
        }
        other => other.clone(),
    }
}
