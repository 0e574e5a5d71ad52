//! `x IN (…)`: true where `x = member` for some member.

use arrow::array::{Array, ArrayRef};
use foldhash::HashSet;
use grainlog_index::Literal;
use grainlog_types::{ColumnType, PhysicalType, Result, TypeFamily};

use super::constant::test_bytes;
use super::floor::floors;
use super::incomparable;
use super::order::{Side, oddness};
use crate::by_type::by_type;
use crate::call::{Argument, Call};
use crate::cast::convert_implicitly;
use crate::column::{Floats, Integers, Lists, flags, integer_range, members};
use crate::common_type::is_text;
use crate::definition::{bind_through_nulls, keep_low_cardinality};
use crate::function::Function;

/// `needle [NOT] IN members`, where each of `members` is a column of any length. A NULL among them is ignored.
pub fn bind_in(needle: &ColumnType, members: &[(ColumnType, ArrayRef)], negated: bool) -> Result<Function> {
    let arguments = &[Argument { ty: needle.clone(), constant: None }];
    if *needle == ColumnType::Dynamic {
        let members = members.to_vec();
        return by_type(arguments, move |it| bind_in(&it[0].ty, &members_for(&it[0].ty, &members)?, negated));
    }
    let function = bind_through_nulls(Call { name: "in", arguments }, |call| {
        let set = Set::new(call.ty(0), members)?;
        Ok(Function::unary(ColumnType::UInt8, move |column| set.probe(column, negated)))
    })?;
    Ok(keep_low_cardinality(function, arguments))
}

/// The members for those of a Dynamic's values that are of type `ty`. One that is of another sort equals none of them.
fn members_for(ty: &ColumnType, members: &[(ColumnType, ArrayRef)]) -> Result<Vec<(ColumnType, ArrayRef)>> {
    let mut kept = Vec::new();
    for (source, values) in members {
        let member = match source.base() {
            ColumnType::String if !ty.is_nested() && *ty != ColumnType::String => {
                (ColumnType::Dynamic, convert_implicitly(values, source, &ColumnType::Dynamic)?)
            }
            _ => (source.clone(), values.clone()),
        };
        let none = [(member.0.clone(), values.slice(0, 0))];
        kept.extend(Set::new(ty, &none).is_ok().then_some(member));
    }
    Ok(kept)
}

/// The members that a value of the scalar type `ty` could equal, in that type's unit.
pub(crate) fn member_literals(ty: &ColumnType, members: &[(ColumnType, ArrayRef)]) -> Result<Vec<Literal>> {
    let mut all = Vec::new();
    for (source, column) in members {
        all.extend(literals(ty, Side(column, source))?.into_iter().flatten());
    }
    Ok(all)
}

fn literals(ty: &ColumnType, Side(column, source): Side<'_>) -> Result<Vec<Option<Literal>>> {
    // Unlike `=`, ClickHouse's IN writes a number as text to look for it among strings.
    if *ty.base() == ColumnType::String && !is_text(source) && !source.is_nested() {
        let text = ColumnType::String.nullable();
        return literals(ty, Side(&convert_implicitly(column, source, &text)?, &text));
    }
    let floors = floors(ty, Side(column, source))?.into_iter();
    Ok(floors.map(|floor| floor.filter(|floor| floor.is_exact).map(|floor| floor.value)).collect())
}

enum Set {
    Integers(HashSet<i64>),
    Floats(HashSet<u64>),
    Bytes(HashSet<Vec<u8>>),
    Nested(ColumnType, HashSet<Vec<u8>>),
}

impl Set {
    fn new(ty: &ColumnType, members: &[(ColumnType, ArrayRef)]) -> Result<Self> {
        if ty.is_nested() {
            let mut set = HashSet::default();
            for (source, column) in members {
                set.extend(keys(ty, Side(column, source), Depth::Whole)?.into_iter().flatten());
            }
            return Ok(Self::Nested(ty.clone(), set));
        }
        let (mut integers, mut floats, mut bytes) = (HashSet::default(), HashSet::default(), HashSet::default());
        let range = integer_range(ty);
        for literal in member_literals(ty, members)? {
            match literal {
                Literal::Int(value) => integers.extend(range.contains(&value).then_some(value as i64)),
                Literal::Float(value) => floats.extend([float_key(value)]),
                Literal::Bytes(value) => bytes.extend([value]),
            }
        }
        Ok(match ty.family() {
            TypeFamily::String | TypeFamily::FixedString | TypeFamily::Uuid => Self::Bytes(bytes),
            TypeFamily::Address if *ty == ColumnType::Ipv6 => Self::Bytes(bytes),
            TypeFamily::Address | TypeFamily::Enum => Self::Integers(integers),
            TypeFamily::Decimal if ty.physical() == PhysicalType::Int128 => Self::Bytes(bytes),
            TypeFamily::Float => Self::Floats(floats),
            TypeFamily::Integer | TypeFamily::Decimal | TypeFamily::Bool | TypeFamily::Date | TypeFamily::DateTime => {
                Self::Integers(integers)
            }
            TypeFamily::Nothing | TypeFamily::Dynamic | TypeFamily::Nested => Self::Integers(HashSet::default()),
        })
    }

    fn probe(&self, column: &ArrayRef, negated: bool) -> Result<ArrayRef> {
        let rows = column.len();
        Ok(match self {
            Self::Integers(set) => {
                let values = Integers::of(column)?.bits;
                flags(rows, |row| set.contains(&values[row]) != negated)
            }
            Self::Floats(set) => {
                let Floats(values) = Floats::of(column)?;
                flags(rows, |row| set.contains(&float_key(values[row])) != negated)
            }
            Self::Bytes(set) => test_bytes(column, |value| set.contains(value) != negated),
            Self::Nested(ty, set) => {
                let keys = keys(ty, Side(column, ty), Depth::Whole)?;
                flags(rows, |row| keys[row].as_ref().is_some_and(|key| set.contains(key)) != negated)
            }
        })
    }
}

/// Adding zero turns -0 into 0, which it equals.
fn float_key(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

/// Where a value is within the left side of IN.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Whole,
    /// `(a, b) IN …` is `a = … AND b = …`, so NULL and NaN match nothing here.
    TupleMember,
    /// Within an array, a map or an inner tuple, NULL and NaN equal themselves, as they do for `=`.
    Inside,
}

/// The first byte of a scalar's key is its [`oddness`], which is this for all but NULL and NaN.
const ORDINARY: u8 = 0;

/// For each row, bytes that are equal when the values are equal as values of `ty`. `None` equals nothing.
fn keys(ty: &ColumnType, side: Side<'_>, depth: Depth) -> Result<Vec<Option<Vec<u8>>>> {
    fn join<'a>(length: usize, mut parts: impl Iterator<Item = &'a Option<Vec<u8>>>) -> Option<Vec<u8>> {
        parts.try_fold(length.to_le_bytes().to_vec(), |mut key, part| {
            key.extend_from_slice(part.as_ref()?);
            Some(key)
        })
    }
    let (Side(column, source), rows) = (side, 0..side.0.len());
    let list_keys = |item: &ColumnType, source: &ColumnType| {
        let lists = Lists::of(column)?;
        let items = keys(item, Side(&lists.items, source), Depth::Inside)?;
        Ok(rows.clone().map(|row| join(lists.range(row).len(), items[lists.range(row)].iter())).collect())
    };
    match (ty, source.base()) {
        (ColumnType::Tuple(types), ColumnType::Tuple(sources)) if types.len() == sources.len() => {
            let depth = if depth == Depth::Whole { Depth::TupleMember } else { Depth::Inside };
            let parts = types.iter().zip(members(column)?.iter().zip(sources));
            let parts = parts.map(|(ty, (column, source))| keys(ty, Side(column, source), depth));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            Ok(rows.map(|row| join(parts.len(), parts.iter().map(|part| &part[row]))).collect())
        }
        (ColumnType::Array(item), ColumnType::Array(source)) => list_keys(item, source),
        (ColumnType::Map(key, value), ColumnType::Map(source_key, source_value)) => {
            let entry =
                |key: &ColumnType, value: &ColumnType| ColumnType::Tuple(vec![key.clone(), value.clone()].into());
            list_keys(&entry(key, value), &entry(source_key, source_value))
        }
        (_, ColumnType::Nothing) if ty.is_nested() => Ok(vec![None; column.len()]),
        _ if ty.is_nested() => Err(incomparable(ty, source)),
        _ => scalar_keys(ty, side, depth),
    }
}

fn scalar_keys(ty: &ColumnType, side: Side<'_>, depth: Depth) -> Result<Vec<Option<Vec<u8>>>> {
    let oddness = oddness(side)?;
    let key = |(row, literal)| match literal {
        Some(Literal::Int(value)) => Some([&[ORDINARY][..], &value.to_le_bytes()].concat()),
        Some(Literal::Float(value)) => Some([&[ORDINARY][..], &float_key(value).to_le_bytes()].concat()),
        Some(Literal::Bytes(value)) => Some([&[ORDINARY][..], &value.len().to_le_bytes(), &value].concat()),
        None => Some(oddness(row)).filter(|odd| depth == Depth::Inside && *odd != ORDINARY).map(|odd| vec![odd]),
    };
    Ok(literals(ty, side)?.into_iter().enumerate().map(key).collect())
}
