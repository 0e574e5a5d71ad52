//! Making and changing maps, and looking up a value in constant arrays.

use arrow::array::Array;
use grainlog_index::Pattern;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::gather::{Sorted, gather, lists_of, of_first, order, shared_length};
use super::{concat_lists, item_type};
use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::{Conversions, convert_implicitly};
use crate::column::{Lists, flags, map_column, members, pick, strings};
use crate::common_type::{common_argument_type, without_low_cardinality};
use crate::compare::{Side, expect_comparable};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("mapFromArrays", from_arrays).or(&["map_from_arrays"]),
    define("mapConcat", |call| expect_maps(call).and_then(|()| concat_lists(call))),
    define("mapUpdate", update),
    define("mapContainsValue", contains_value).raw(),
    define("mapContainsKeyLike", |call| like(call, KEYS, false)),
    define("mapContainsValueLike", |call| like(call, VALUES, false)),
    define("mapExtractKeyLike", |call| like(call, KEYS, true)),
    define("mapExtractValueLike", |call| like(call, VALUES, true)),
    define("transform", transform).seeing_nulls(),
];

const KEYS: usize = 0;
const VALUES: usize = 1;

fn expect_maps(call: Call<'_>) -> Result<()> {
    call.expect_count(1..=usize::MAX)?;
    let other = call.types().iter().position(|ty| !matches!(ty, ColumnType::Map(..)));
    other.map_or(Ok(()), |at| Err(call.wrong_type(at, "a Map")))
}

fn from_arrays(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array; 2], &[])?;
    let (key, value) = (item_type(call.ty(0)), item_type(call.ty(1)));
    let key = if key.is_nullable() { key.base().clone() } else { key };
    let result = ColumnType::Map(Box::new(key.clone()), Box::new(value.clone()));
    let function = Function::new(result, move |operands, rows| {
        let columns = operands.iter().map(|operand| Lists::of(&operand.clone().into_column(rows)?));
        let lists = columns.collect::<Result<Vec<_>>>()?;
        (0..rows).try_for_each(|row| shared_length(&lists, row).map(drop))?;
        if lists[0].items.logical_null_count() > 0 && key != ColumnType::Nothing {
            return Err(Error::new(ErrorCode::BadArguments, "The key of a Map cannot be NULL"));
        }
        map_column(&key, &value, lists[0].offsets.clone(), lists.into_iter().map(|list| list.items).collect())
    });
    Ok(function.failing_if(true))
}

/// The first map's entries whose keys the second lacks, and then the second's.
fn update(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    expect_maps(call)?;
    let result = common_argument_type(call.arguments.iter())?;
    let conversions = Conversions::new(call.arguments.iter(), &result)?;
    let ColumnType::Map(key, value) = result.clone() else { return Err(call.wrong_type(0, "a Map")) };
    Ok(Function::new(result, move |operands, rows| {
        let maps = lists_of(&conversions.apply(operands.iter())?)?;
        let (old_keys, new_keys) = (&members(&maps[0].items)?[0], &members(&maps[1].items)?[0]);
        let mut new = Sorted::new(Side(new_keys, &key), Side(old_keys, &key))?;
        let (offsets, entries) = gather(&[maps[0].items.clone(), maps[1].items.clone()], rows, |row, places| {
            places.extend(of_first(maps[0].range(row).filter(|&at| new.find(maps[1].range(row), at).is_none())));
            places.extend(maps[1].range(row).map(|at| (1, at)));
            Ok(())
        })?;
        map_column(&key, &value, offsets, members(&entries)?.to_vec())
    }))
}

fn contains_value(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    let (ColumnType::Map(_, value), needle) = (call.ty(0).clone(), call.ty(1).clone()) else {
        return Err(call.wrong_type(0, "a Map"));
    };
    expect_comparable(&value, &needle)?;
    Ok(Function::new(ColumnType::UInt8, move |operands, rows| {
        let maps = Lists::of(operands[0].array())?;
        let order = order(Side(&members(&maps.items)?[1], &value), Side(operands[1].array(), &needle))?;
        Ok(flags(rows, |row| maps.range(row).any(|at| order(at, operands[1].index(row)).is_eq())))
    }))
}

/// The entries whose key or value is LIKE a constant pattern, or only whether there are any.
fn like(call: Call<'_>, side: usize, extracts: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Any, ArgumentKind::String], &[])?;
    let (key, value) = match call.ty(0).clone() {
        ColumnType::Map(key, value) if ArgumentKind::String.includes([&key, &value][side]) => (key, value),
        _ => return Err(call.wrong_type(0, "a Map with Strings to search")),
    };
    let pattern = Pattern::like(call.constant_bytes(1)?, false)
        .map_err(|error| Error::new(ErrorCode::CannotParseEscapeSequence, error.to_string()))?;
    Ok(Function::unary(if extracts { call.ty(0).clone() } else { ColumnType::UInt8 }, move |column| {
        let maps = Lists::of(column)?;
        let texts = strings(&members(&maps.items)?[side])?;
        let found = |row| maps.range(row).filter(|&at| texts.is_valid(at) && pattern.matches(texts.value(at)));
        if !extracts {
            return Ok(flags(column.len(), |row| found(row).next().is_some()));
        }
        let (offsets, entries) = gather(std::slice::from_ref(&maps.items), column.len(), |row, places| {
            places.extend(of_first(found(row)));
            Ok(())
        })?;
        map_column(&key, &value, offsets, members(&entries)?.to_vec())
    }))
}

/// `transform(x, from, to[, default])`. With no default, an `x` that `from` lacks stays as it is.
fn transform(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Any, ArgumentKind::Array, ArgumentKind::Array], &[ArgumentKind::Any])?;
    let (mut from, to) = (Lists::of(call.constant(1)?)?.items, Lists::of(call.constant(2)?)?.items);
    if from.len() != to.len() {
        return Err(Error::new(ErrorCode::BadArguments, "The two arrays of transform must have the same length"));
    }
    let (x, mut from_type) = (call.ty(0).clone(), item_type(call.ty(1)));
    // Such as times, which are written as text.
    if *from_type.base() == ColumnType::String && !matches!(x.base(), ColumnType::String | ColumnType::Nothing) {
        let parsed = x.base().clone().nullable();
        (from, from_type) = (convert_implicitly(&from, &from_type, &parsed)?, parsed);
    }
    expect_comparable(&from_type, &x)?;
    let default_at = if call.len() > 3 { 3 } else { 0 };
    let (found, default) = (Argument { ty: item_type(call.ty(2)), constant: None }, call.arguments[default_at].clone());
    let result = without_low_cardinality(&common_argument_type([&found, &default].into_iter())?);
    let to = convert_implicitly(&to, &found.ty, &result)?;
    Ok(Function::new(result.clone(), move |operands, rows| {
        let mut sorted = Sorted::new(Side(&from, &from_type), Side(operands[0].array(), &x))?;
        let place = |row| match sorted.find(0..from.len(), operands[0].index(row)) {
            Some(at) => (0, at),
            None => (1, operands[default_at].index(row)),
        };
        let defaults = convert_implicitly(operands[default_at].array(), &default.ty, &result)?;
        pick(&[to.clone(), defaults], &(0..rows).map(place).collect::<Vec<_>>())
    }))
}
