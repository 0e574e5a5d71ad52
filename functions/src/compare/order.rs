//! The order of a value in one column and a value in another.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray};
use grainlog_types::calendar::{NANOS_PER_SECOND, WallClock, ticks_per_second};
use grainlog_types::{ColumnType, Result, TypeFamily, Zone};

use super::incomparable;
use crate::call::ArgumentKind;
use crate::cast::{decimal_ticks, seconds, to_text};
use crate::column::{Floats, Integers, Lists, Units, addresses, members, strings, unpadded};
use crate::common_type::is_text;

/// One side of a comparison: a column with its type.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a>(pub(crate) &'a ArrayRef, pub(crate) &'a ColumnType);

/// Takes a row of the left column and a row of the right.
type Order<T> = Box<dyn Fn(usize, usize) -> T>;

/// The order that `=` and `<` see, in which NaN has no place. It pays no heed to NULLs, but within arrays, maps and
/// tuples NULL and NaN equal themselves and come last.
pub(crate) fn partial_order(left: Side<'_>, right: Side<'_>) -> Result<Order<Option<Ordering>>> {
    use ColumnType::{Array, Enum, Ipv4, Map, Nothing, String, Tuple, Uuid};

    let is_number = |ty: &ColumnType| ArgumentKind::Number.includes(ty);
    let is_instant = |ty: &ColumnType| is_number(ty) || ty.is_temporal() && !ty.is_date();
    Ok(match (left.1.base(), right.1.base()) {
        (Nothing, _) | (_, Nothing) => Box::new(|_, _| None),
        (String, String) | (ColumnType::Dynamic, ColumnType::Dynamic) => {
            let (left, right) = (strings(left.0)?.clone(), strings(right.0)?.clone());
            Box::new(move |l, r| Some(left.value(l).cmp(right.value(r))))
        }
        (Uuid, Uuid) => {
            let (left, right) = (left.0.as_fixed_size_binary().clone(), right.0.as_fixed_size_binary().clone());
            Box::new(move |l, r| Some(left.value(l).cmp(right.value(r))))
        }
        (Enum(_), Enum(_)) | (Ipv4, Ipv4) => {
            let (left, right) = (Integers::of(left.0)?, Integers::of(right.0)?);
            Box::new(move |l, r| Some(left.exact(l).cmp(&right.exact(r))))
        }
        (a, b) if is_text(a) && is_text(b) => {
            let is_padded = [a, b].iter().any(|ty| ty.family() == TypeFamily::FixedString);
            let (left, right) = (strings(&to_text(left.0, a)?)?.clone(), strings(&to_text(right.0, b)?)?.clone());
            Box::new(move |l, r| match (left.value(l), right.value(r)) {
                (left, right) if is_padded => Some(unpadded(left).cmp(unpadded(right))),
                (left, right) => Some(left.cmp(right)),
            })
        }
        (a, b) if [a, b].iter().all(|ty| ty.family() == TypeFamily::Address) => {
            let (left, right) = (addresses(left.0)?, addresses(right.0)?);
            Box::new(move |l, r| Some(left[l].cmp(&right[r])))
        }
        (ColumnType::Ipv6, ColumnType::FixedString(16)) | (ColumnType::FixedString(16), ColumnType::Ipv6) => {
            return partial_order(Side(left.0, &ColumnType::Ipv6), Side(right.0, &ColumnType::Ipv6));
        }
        (a, b)
            if is_number(b)
                && let Some(a) = a.underlying_integer() =>
        {
            partial_order(Side(left.0, a), right)?
        }
        (a, b)
            if is_number(a)
                && let Some(b) = b.underlying_integer() =>
        {
            partial_order(left, Side(right.0, b))?
        }
        (a, b) if a.is_decimal() && b.is_float() => {
            let (left, right) = (Units::of(left.0, a)?, Floats::of(right.0)?);
            Box::new(move |l, r| left.against_float(l, right.at(r)))
        }
        (a, b) if a.is_float() && b.is_decimal() => {
            let order = partial_order(right, left)?;
            Box::new(move |l, r| order(r, l).map(Ordering::reverse))
        }
        (a, b) if (a.is_decimal() || b.is_decimal()) && Units::can_hold(a) && Units::can_hold(b) => {
            let (left, right) = (Units::of(left.0, a)?, Units::of(right.0, b)?);
            Box::new(move |l, r| Some(left.against(l, &right, r)))
        }
        (a, b) if a.is_float() && b.is_float() => {
            let (left, right) = (Floats::of(left.0)?, Floats::of(right.0)?);
            Box::new(move |l, r| left.at(l).partial_cmp(&right.at(r)))
        }
        (a, b) if ArgumentKind::Integer.includes(a) && b.is_float() => {
            let (left, right) = (Integers::of(left.0)?, Floats::of(right.0)?);
            Box::new(move |l, r| integer_against_float(left.exact(l), right.at(r)))
        }
        (a, b) if a.is_float() && ArgumentKind::Integer.includes(b) => {
            let (left, right) = (Floats::of(left.0)?, Integers::of(right.0)?);
            Box::new(move |l, r| integer_against_float(right.exact(r), left.at(l)).map(Ordering::reverse))
        }
        (a, b) if is_number(a) && is_number(b) || a == b && a.is_temporal() || a.is_date() && b.is_date() => {
            let (left, right) = (Integers::of(left.0)?, Integers::of(right.0)?);
            Box::new(move |l, r| Some(left.exact(l).cmp(&right.exact(r))))
        }
        (a, b) if a.is_temporal() && b.is_temporal() || is_instant(a) && is_instant(b) => {
            let (left, right) = (nanos(left, b.zone())?, nanos(right, a.zone())?);
            Box::new(move |l, r| Some(left[l]?.cmp(&right[r]?)))
        }
        (a @ ColumnType::Json(_), b) if a == b => {
            let entry = Tuple(vec![String, String].into());
            list_order(left.0, &entry, right.0, &entry)?
        }
        (Array(a), Array(b)) => list_order(left.0, a, right.0, b)?,
        (Map(a_key, a_value), Map(b_key, b_value)) => {
            let entry = |key: &ColumnType, value: &ColumnType| Tuple(vec![key.clone(), value.clone()].into());
            list_order(left.0, &entry(a_key, a_value), right.0, &entry(b_key, b_value))?
        }
        (Tuple(a), Tuple(b)) if a.len() == b.len() => {
            let (left, right) = (members(left.0)?, members(right.0)?);
            let order = |at| total_order(Side(&left[at], &a[at]), Side(&right[at], &b[at]), Ordering::Greater);
            let orders = (0..a.len()).map(order).collect::<Result<Vec<_>>>()?;
            Box::new(move |l, r| Some(first_difference(orders.iter().map(|order| order(l, r)))))
        }
        (a, b) => return Err(incomparable(a, b)),
    })
}

/// An order of all values, in which NaN and then NULL lie beyond the rest, at the end that `beyond` names.
pub(crate) fn total_order(left: Side<'_>, right: Side<'_>, beyond: Ordering) -> Result<Order<Ordering>> {
    let (order, left, right) = (partial_order(left, right)?, oddness(left)?, oddness(right)?);
    Ok(Box::new(move |l, r| match (left(l), right(r)) {
        (0, 0) => order(l, r).unwrap_or(Ordering::Equal),
        (left, right) if beyond == Ordering::Greater => left.cmp(&right),
        (left, right) => right.cmp(&left),
    }))
}

/// 0 for an ordinary value, 1 for NaN and 2 for NULL.
pub(super) fn oddness(Side(column, ty): Side<'_>) -> Result<impl Fn(usize) -> u8 + use<>> {
    let (nulls, floats) = (column.logical_nulls(), ty.is_float().then(|| Floats::of(column)).transpose()?);
    Ok(move |row| match &nulls {
        Some(nulls) if nulls.is_null(row) => 2,
        _ => u8::from(floats.as_ref().is_some_and(|floats| floats.at(row).is_nan())),
    })
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn list_order(
    left: &ArrayRef,
    left_item: &ColumnType,
    right: &ArrayRef,
    right_item: &ColumnType,
) -> Result<Order<Option<Ordering>>> {
    let (left, right) = (Lists::of(left)?, Lists::of(right)?);
    let order = total_order(Side(&left.items, left_item), Side(&right.items, right_item), Ordering::Greater)?;
    Ok(Box::new(move |l, r| {
        let (left, right) = (left.range(l), right.range(r));
        let lengths = left.len().cmp(&right.len());
        Some(first_difference(left.zip(right).map(|(l, r)| order(l, r))).then(lengths))
    }))
}

pub(super) fn integer_against_float(integer: i128, float: f64) -> Option<Ordering> {
    // Rounding keeps order, so only a tie needs a second look, and then the float is a whole number.
    Some((integer as f64).partial_cmp(&float)?.then_with(|| integer.cmp(&(float as i128))))
}

/// Times, or numbers of seconds, as nanoseconds since 1970. A Date is its first instant in `zone`, and NaN is `None`.
pub(super) fn nanos(Side(column, ty): Side<'_>, zone: Zone) -> Result<Vec<Option<i128>>> {
    let per_tick = i128::from(NANOS_PER_SECOND / ticks_per_second(ty.precision()));
    Ok(if ty.is_float() {
        Floats::of(column)?
            .0
            .iter()
            .map(|&seconds| (!seconds.is_nan()).then(|| decimal_ticks(seconds.clamp(-1e20, 1e20), 9)))
            .collect()
    } else if ty.is_date() {
        let starts = seconds(column, ty, &WallClock::new(zone))?;
        starts.into_iter().map(|start| Some(i128::from(start) * per_tick)).collect()
    } else {
        let ticks = Integers::of(column)?;
        (0..column.len()).map(|row| Some(ticks.exact(row) * per_tick)).collect()
    })
}
