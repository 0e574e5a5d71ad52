//! The least type that holds the values of several types.

use grainlog_types::decimal::full_precision;
use grainlog_types::{ColumnType, Error, ErrorCode, Result, TypeFamily};

use crate::call::{Argument, ArgumentKind};
use crate::column::{Integers, integer_range};
use crate::width::{integer_type, width};

/// ClickHouse's least supertype. It fails where no type holds every value exactly, as for Int64 and Float64.
pub fn common_type(types: &[ColumnType]) -> Result<ColumnType> {
    supertype(&types.iter().collect::<Vec<_>>()).ok_or_else(|| {
        let mut names: Vec<_> = types.iter().map(ColumnType::to_string).collect();
        names.sort();
        names.dedup();
        let message = format!("There is no supertype for types {}: convert them to one type", names.join(", "));
        Error::new(ErrorCode::NoCommonType, message)
    })
}

/// As [`common_type`], but a UInt64 constant that an Int64 can hold may count as one.
pub(crate) fn common_argument_type<'a>(arguments: impl Iterator<Item = &'a Argument> + Clone) -> Result<ColumnType> {
    let types: Vec<_> = arguments.clone().map(|argument| argument.ty.clone()).collect();
    common_type(&types).or_else(|error| {
        let signed = arguments.map(|argument| match (&argument.ty, &argument.constant) {
            (ColumnType::UInt64, Some(value)) if Integers::of(value).is_ok_and(|value| value.bits[0] >= 0) => {
                &ColumnType::Int64
            }
            (ty, _) => ty,
        });
        supertype(&signed.collect::<Vec<_>>()).ok_or(error)
    })
}

pub(crate) fn without_low_cardinality(ty: &ColumnType) -> ColumnType {
    match ty {
        ColumnType::LowCardinality(inner) => (**inner).clone(),
        ty => ty.clone(),
    }
}

fn supertype(types: &[&ColumnType]) -> Option<ColumnType> {
    use ColumnType::{Array, Map, Nothing, Tuple};

    if let [first, rest @ ..] = types
        && rest.iter().all(|ty| ty == first)
    {
        return Some((*first).clone());
    }
    let bases: Vec<_> = types.iter().map(|ty| ty.base()).filter(|ty| **ty != Nothing).collect();
    let within = |part: &dyn Fn(&ColumnType) -> Option<&ColumnType>| {
        supertype(&bases.iter().map(|ty| part(ty)).collect::<Option<Vec<_>>>()?)
    };
    let base = match bases.first().copied() {
        None => Nothing,
        Some(first) if bases.iter().all(|ty| *ty == first) => first.clone(),
        Some(_) if bases.contains(&&ColumnType::Dynamic) => ColumnType::Dynamic,
        Some(Array(_)) => Array(Box::new(within(&|ty| if let Array(item) = ty { Some(item) } else { None })?)),
        Some(Map(..)) => Map(
            Box::new(within(&|ty| if let Map(key, _) = ty { Some(key) } else { None })?),
            Box::new(within(&|ty| if let Map(_, value) = ty { Some(value) } else { None })?),
        ),
        Some(Tuple(first)) => {
            let member = |at| {
                within(&|ty| match ty {
                    Tuple(members) if members.len() == first.len() => members.get(at),
                    _ => None,
                })
            };
            let members = (0..first.len().max(1)).map(member).collect::<Option<Vec<_>>>()?;
            let are_named_alike = bases.iter().all(|ty| matches!(ty, Tuple(own) if own.names() == first.names()));
            Tuple(if are_named_alike { first.with_types(members) } else { members.into() })
        }
        Some(_) if bases.iter().all(|ty| ty.family() == TypeFamily::Address) => ColumnType::Ipv6,
        Some(_) if bases.iter().all(|ty| is_text(ty)) && bases.iter().any(|ty| ty.family() != TypeFamily::Enum) => {
            ColumnType::String
        }
        Some(_) if bases.iter().any(|ty| ty.underlying_integer().is_some()) => {
            supertype(&bases.iter().map(|ty| ty.underlying_integer().unwrap_or(ty)).collect::<Vec<_>>())?
        }
        Some(_) if bases.iter().all(|ty| ty.is_temporal()) => finest_time(&bases)?,
        Some(_) if bases.iter().all(|ty| ArgumentKind::Number.includes(ty)) => widest_number(&bases)?,
        Some(_) if bases.iter().all(|ty| ty.is_decimal() || ArgumentKind::Integer.includes(ty)) => {
            widest_decimal(&bases)?
        }
        // ClickHouse gives a Variant. Here a float decides, as it does in arithmetic.
        Some(_) if bases.iter().all(|ty| ArgumentKind::NumberOrDecimal.includes(ty)) => ColumnType::Float64,
        Some(_) => return None,
    };
    if types.iter().any(|ty| ty.is_nullable()) {
        Some(base.nullable()).filter(ColumnType::is_nullable)
    } else {
        Some(base)
    }
}

/// Whether its values compare with Strings as the text that they are written as.
pub(crate) fn is_text(ty: &ColumnType) -> bool {
    matches!(ty.family(), TypeFamily::String | TypeFamily::FixedString | TypeFamily::Enum)
}

fn finest_time(types: &[&ColumnType]) -> Option<ColumnType> {
    let fineness = |ty: &&ColumnType| match ty {
        ColumnType::DateTime64(precision, _) => 3 + precision,
        ColumnType::DateTime(_) => 2,
        ColumnType::Date32 => 1,
        _ => 0,
    };
    Some(match types.iter().copied().rev().max_by_key(fineness)? {
        // A DateTime cannot hold a Date32's days before 1970.
        ColumnType::DateTime(zone) if types.contains(&&ColumnType::Date32) => ColumnType::DateTime64(0, *zone),
        finest => finest.clone(),
    })
}

/// As in ClickHouse, it has room for every integer, but not always for the whole digits of a Decimal of a lesser scale.
fn widest_decimal(types: &[&ColumnType]) -> Option<ColumnType> {
    let scale = types.iter().map(|ty| ty.scale()).max()?;
    let digits = |ty: &&ColumnType| match ty {
        ColumnType::Decimal(precision, _) => *precision,
        ColumnType::Int32 if scale == 0 => 9,
        ColumnType::Int64 if scale == 0 => 18,
        ColumnType::Bool => scale + 3,
        integer => scale + integer_range(integer).end().ilog10() as u8 + 1,
    };
    let precision = types.iter().map(digits).max()?;
    let are_alike = types.iter().all(|ty| ty.is_decimal() && ty.scale() == scale && width(ty) == width(types[0]));
    Some(ColumnType::Decimal(if are_alike { precision } else { full_precision(precision) }, scale))
}

fn widest_number(types: &[&ColumnType]) -> Option<ColumnType> {
    let widest = |is_of: fn(&ColumnType) -> bool| types.iter().filter(|ty| is_of(ty)).map(|ty| width(ty)).max();
    let unsigned = widest(|ty| ty.is_unsigned_integer() || *ty == ColumnType::Bool).unwrap_or(0);
    match (widest(ColumnType::is_float), widest(ColumnType::is_signed_integer)) {
        (Some(float), signed) => match float.max(2 * unsigned.max(signed.unwrap_or(0))) {
            4 => Some(ColumnType::Float32),
            8 => Some(ColumnType::Float64),
            _ => None,
        },
        (None, Some(signed)) => (unsigned < 8).then(|| integer_type(true, signed.max(2 * unsigned))),
        // Of Bool and UInt8, ClickHouse takes whichever comes first.
        (None, None) if unsigned == 1 => Some(types[0].clone()),
        (None, None) => Some(integer_type(false, unsigned)),
    }
}
