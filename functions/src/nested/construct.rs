//! Making arrays, maps and tuples.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::ArrayRef;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::item_type;
use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::Conversions;
use crate::column::{
    Integers, Lists, check_items, integer_column, list_column, map_column, members, offsets, pick, tuple_column,
};
use crate::common_type::common_argument_type;
use crate::compare::{Side, total_order};
use crate::definition::{Definition, bind_through_nulls, define};
use crate::function::{Function, Operand};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("array", array).raw(),
    define("map", map).raw(),
    define("tuple", tuple).raw(),
    define("range", range),
    define("arrayConcat", array_concat),
    define("arraySort", array_sort),
    define("arrayReverse", array_reverse),
    define("arrayDistinct", array_distinct),
    define("arraySlice", array_slice).seeing_nulls(),
];

/// Arguments that become the elements of each row's array.
struct Elements {
    ty: ColumnType,
    conversions: Conversions,
}

impl Elements {
    fn new<'a>(arguments: impl Iterator<Item = &'a Argument> + Clone) -> Result<Self> {
        let ty = common_argument_type(arguments.clone())?;
        Ok(Self { conversions: Conversions::new(arguments, &ty)?, ty })
    }

    /// The elements of the first row, then of the second, and so on.
    fn interleave<'a>(&self, operands: impl Iterator<Item = &'a Operand>, rows: usize) -> Result<ArrayRef> {
        let operands = self.conversions.apply(operands)?;
        let in_row = |row| operands.iter().enumerate().map(move |(at, operand)| (at, operand.index(row)));
        let columns = operands.iter().map(|operand| operand.array().clone()).chain([self.ty.defaults(0)]);
        pick(&columns.collect::<Vec<_>>(), &(0..rows).flat_map(in_row).collect::<Vec<_>>())
    }
}

fn array(call: Call<'_>) -> Result<Function> {
    let items = Elements::new(call.arguments.iter())?;
    let can_fail = items.conversions.can_fail();
    let function = Function::new(ColumnType::Array(Box::new(items.ty.clone())), move |operands, rows| {
        list_column(&items.ty, offsets(vec![operands.len(); rows])?, items.interleave(operands.iter(), rows)?)
    });
    Ok(function.failing_if(can_fail))
}

fn map(call: Call<'_>) -> Result<Function> {
    if !call.len().is_multiple_of(2) {
        return Err(call.wrong_count("even"));
    }
    let keys = Elements::new(call.arguments.iter().step_by(2))?;
    let values = Elements::new(call.arguments.iter().skip(1).step_by(2))?;
    if keys.ty.is_nullable() {
        return Err(Error::new(ErrorCode::BadArguments, format!("The key of a Map cannot be {}", keys.ty)));
    }
    let can_fail = keys.conversions.can_fail() || values.conversions.can_fail();
    let result = ColumnType::Map(Box::new(keys.ty.clone()), Box::new(values.ty.clone()));
    let function = Function::new(result, move |operands, rows| {
        let offsets = offsets(vec![operands.len() / 2; rows])?;
        let entries = vec![
            keys.interleave(operands.iter().step_by(2), rows)?,
            values.interleave(operands.iter().skip(1).step_by(2), rows)?,
        ];
        map_column(&keys.ty, &values.ty, offsets, entries)
    });
    Ok(function.failing_if(can_fail))
}

fn tuple(call: Call<'_>) -> Result<Function> {
    let types = call.types();
    Ok(Function::new(ColumnType::Tuple(types.clone().into()), move |operands, rows| {
        let columns = operands.iter().map(|operand| operand.clone().into_column(rows));
        tuple_column(&types, columns.collect::<Result<_>>()?, rows)
    }))
}

/// `range([start,] end[, step])`.
fn range(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer], &[ArgumentKind::Integer, ArgumentKind::Integer])?;
    let item = common_argument_type(call.arguments.iter())?;
    let function = Function::new(ColumnType::Array(Box::new(item.clone())), move |operands, rows| {
        let bounds = operands.iter().map(|operand| Integers::of(operand.array())).collect::<Result<Vec<_>>>()?;
        let span = |row| match &bounds[..] {
            [start, end, step @ ..] => {
                (start.exact(row), end.exact(row), step.first().map_or(1, |step| step.exact(row)))
            }
            _ => (0, bounds[0].exact(row), 1),
        };
        let length = |row| match span(row) {
            (_, _, 0) => Err(Error::new(ErrorCode::ArgumentOutOfBound, "The step of a range cannot be zero")),
            (start, end, step) => Ok(((end - start + step - step.signum()) / step).clamp(0, i64::MAX.into()) as usize),
        };
        let offsets = offsets((0..rows).map(length).collect::<Result<_>>()?)?;
        let items = offsets.lengths().enumerate().flat_map(|(row, length)| {
            let (start, _, step) = span(row);
            (0..length as i128).map(move |at| (start + at * step) as i64)
        });
        let items = integer_column(items.collect(), &item);
        list_column(&item, offsets, items)
    });
    Ok(function.failing_if(true))
}

fn array_concat(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=usize::MAX)?;
    (0..call.len()).try_for_each(|at| call.expect_kind(at, ArgumentKind::Array))?;
    concat_lists(call)
}

/// The elements of several arrays, or the entries of several maps, one after another.
pub(crate) fn concat_lists(call: Call<'_>) -> Result<Function> {
    let Elements { ty, conversions } = Elements::new(call.arguments.iter())?;
    let function = Function::new(ty.clone(), move |operands, rows| {
        let operands = conversions.apply(operands.iter())?;
        let lists = operands.iter().map(|operand| Lists::of(operand.array())).collect::<Result<Vec<_>>>()?;
        let offsets = offsets((0..rows).map(|row| lists.iter().map(|list| list.range(row).len()).sum()).collect())?;
        let in_row =
            |row| lists.iter().enumerate().flat_map(move |(at, list)| list.range(row).map(move |item| (at, item)));
        let columns: Vec<_> = lists.iter().map(|list| list.items.clone()).collect();
        let items = pick(&columns, &(0..rows).flat_map(in_row).collect::<Vec<_>>())?;
        match &ty {
            ColumnType::Map(key, value) => map_column(key, value, offsets, members(&items)?.to_vec()),
            _ => list_column(&item_type(&ty), offsets, items),
        }
    });
    Ok(function.failing_if(true))
}

/// One tuple with the members of several.
pub(crate) fn concat_tuples(call: Call<'_>) -> Function {
    let member_types = |ty| if let ColumnType::Tuple(types) = ty { types.to_vec() } else { Vec::new() };
    let types: Vec<_> = call.types().into_iter().flat_map(member_types).collect();
    Function::new(ColumnType::Tuple(types.clone().into()), move |operands, rows| {
        let mut columns = Vec::with_capacity(types.len());
        for operand in operands {
            columns.extend_from_slice(members(&operand.clone().into_column(rows)?)?);
        }
        tuple_column(&types, columns, rows)
    })
}

/// A function that keeps some of each array's elements. `choose` appends their positions, in their new order.
fn rearranging<Choose: FnMut(usize, Range<usize>, &mut Vec<usize>)>(
    item: ColumnType,
    chooser: impl Fn(Side<'_>, &[Operand]) -> Result<Choose> + Send + Sync + 'static,
) -> Function {
    Function::new(ColumnType::Array(Box::new(item.clone())), move |operands, rows| {
        let lists = Lists::of(operands[0].array())?;
        let (mut choose, mut chosen) = (chooser(Side(&lists.items, &item), operands)?, Vec::new());
        let lengths = (0..rows).map(|row| {
            let before = chosen.len();
            choose(row, lists.range(row), &mut chosen);
            check_items(chosen.len()).map(|()| chosen.len() - before)
        });
        let offsets = offsets(lengths.collect::<Result<_>>()?)?;
        let places: Vec<_> = chosen.into_iter().map(|at| (0, at)).collect();
        list_column(&item, offsets, pick(&[lists.items], &places)?)
    })
}

fn array_sort(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    Ok(rearranging(item_type(call.ty(0)), |items, _| {
        let order = total_order(items, items, Ordering::Greater)?;
        Ok(move |_, range: Range<usize>, chosen: &mut Vec<usize>| {
            let start = chosen.len();
            chosen.extend(range);
            chosen[start..].sort_by(|a, b| order(*a, *b));
        })
    }))
}

pub(crate) fn array_reverse(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    Ok(rearranging(item_type(call.ty(0)), |_, _| {
        Ok(|_, range: Range<usize>, chosen: &mut Vec<usize>| chosen.extend(range.rev()))
    }))
}

/// The first of each value, without NULLs.
fn array_distinct(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    Ok(rearranging(item_type(call.ty(0)).base().clone(), |items, _| {
        let (order, nulls) = (total_order(items, items, Ordering::Greater)?, items.0.logical_nulls());
        Ok(move |_, range: Range<usize>, chosen: &mut Vec<usize>| {
            let mut own: Vec<_> = range.filter(|&at| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at))).collect();
            own.sort_by(|a, b| order(*a, *b));
            own.dedup_by(|a, b| order(*a, *b).is_eq());
            own.sort_unstable();
            chosen.extend(own);
        })
    }))
}

/// `arraySlice(array, from[, length])`, in which a negative number counts from the end, and NULL is no bound.
fn array_slice(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=3)?;
    if !ArgumentKind::Array.includes(call.ty(0)) {
        return bind_through_nulls(call, |call| Err(call.wrong_type(0, "an Array")));
    }
    let mut bounds = (1..call.len()).filter(|at| *call.ty(*at).base() != ColumnType::Nothing);
    bounds.try_for_each(|at| call.expect_kind(at, ArgumentKind::Integer))?;
    Ok(rearranging(item_type(call.ty(0)), |_, operands| {
        let (start_of, length_of) =
            (nullable_integers(&operands[1])?, operands.get(2).map(nullable_integers).transpose()?);
        Ok(move |row, range: Range<usize>, chosen: &mut Vec<usize>| {
            let count = range.len() as i128;
            let start = match start_of(row).unwrap_or(1) {
                0 => count,
                from @ 1.. => from - 1,
                from => count + from,
            };
            let end = match length_of.as_ref().and_then(|length_of| length_of(row)) {
                None => count,
                Some(length @ 0..) => start + length,
                Some(left_out) => count + left_out,
            };
            chosen.extend(range.take(end.clamp(0, count) as usize).skip(start.clamp(0, count) as usize));
        })
    }))
}

fn nullable_integers(operand: &Operand) -> Result<impl Fn(usize) -> Option<i128> + use<>> {
    let (values, nulls, operand) = (Integers::of(operand.array())?, operand.array().logical_nulls(), operand.clone());
    Ok(move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(operand.index(row))).then(|| values.exact(row)))
}
