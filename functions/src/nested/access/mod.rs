//! Looking into arrays, maps and tuples.

mod paths;

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, StringColumn};

use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, Lists, flags, integer_column, list_column, members, offsets, pick};
use crate::common_type::without_low_cardinality;
use crate::compare::{Side, expect_comparable, partial_order};
use crate::definition::{Definition, define};
use crate::function::{Function, Operand};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("arrayElement", element).dropping_low_cardinality(),
    define("tupleElement", tuple_element).raw(),
    define("tupleNames", tuple_names).raw(),
    define("getSubcolumn", paths::subcolumn).raw(),
    define("JSONAllPaths", |call| paths::list(call, true, false)),
    define("JSONAllPathsWithTypes", |call| paths::list(call, true, true)),
    define("JSONDynamicPaths", |call| paths::list(call, false, false)),
    define("JSONDynamicPathsWithTypes", |call| paths::list(call, false, true)),
    define("dynamicType", paths::dynamic_type).raw(),
    define("dynamicElement", paths::dynamic_element).raw(),
    define("has", has).raw(),
    define("mapContainsKey", |call| entry_types(call, 2).and_then(|_| has(call))).or(&["mapContains"]).raw(),
    define("indexOf", index_of).raw(),
    define("hasAny", |call| has_several(call, false)),
    define("hasAll", |call| has_several(call, true)),
    define("mapKeys", |call| map_side(call, 0)),
    define("mapValues", |call| map_side(call, 1)),
];

/// The type of what is searched in a container: an Array's elements or a Map's keys.
pub(crate) fn item_type(container: &ColumnType) -> ColumnType {
    match container {
        ColumnType::Array(item) | ColumnType::Map(item, _) => (**item).clone(),
        _ => ColumnType::Nothing,
    }
}

fn entry_types(call: Call<'_>, arguments: usize) -> Result<[ColumnType; 2]> {
    call.expect_count(arguments..=arguments)?;
    match call.ty(0) {
        ColumnType::Map(key, value) => Ok([key, value].map(|ty| without_low_cardinality(ty))),
        _ => Err(call.wrong_type(0, "a Map")),
    }
}

/// Finds values among the elements of arrays or the keys of maps.
struct Search {
    is_map: bool,
    item: ColumnType,
    needle: ColumnType,
}

impl Search {
    fn new(call: Call<'_>, needle: ColumnType) -> Result<Self> {
        let is_map = matches!(call.ty(0), ColumnType::Map(..));
        if !is_map && !ArgumentKind::Array.includes(call.ty(0)) {
            return Err(call.wrong_type(0, "an Array or a Map"));
        }
        let item = item_type(call.ty(0));
        expect_comparable(&item, &needle)?;
        Ok(Self { is_map, item, needle })
    }

    /// Gives, for a row of `lists` and a row of `needles`, where the first equal item is. NULL equals NULL.
    fn finder<'a>(
        &self,
        lists: &'a Lists,
        needles: &ArrayRef,
    ) -> Result<impl Fn(usize, usize) -> Option<usize> + use<'a>> {
        let items = if self.is_map { &members(&lists.items)?[0] } else { &lists.items };
        let order = partial_order(Side(items, &self.item), Side(needles, &self.needle))?;
        let [item_nulls, needle_nulls] = [items, needles].map(|column| column.logical_nulls());
        Ok(move |row, needle| {
            let wants_null = needle_nulls.as_ref().is_some_and(|nulls| nulls.is_null(needle));
            lists.range(row).find(|&item| {
                let is_null = item_nulls.as_ref().is_some_and(|nulls| nulls.is_null(item));
                is_null == wants_null && (is_null || order(item, needle) == Some(Ordering::Equal))
            })
        })
    }

    /// For each row, where the second operand is among the items of the first.
    fn positions(&self, operands: &[Operand], rows: usize) -> Result<(Lists, Vec<Option<usize>>)> {
        let lists = Lists::of(operands[0].array())?;
        let positions = {
            let find = self.finder(&lists, operands[1].array())?;
            (0..rows).map(|row| find(row, operands[1].index(row))).collect()
        };
        Ok((lists, positions))
    }
}

/// The items at `positions`, with the type's default where there is none.
fn items_at(items: &ArrayRef, ty: &ColumnType, positions: impl Iterator<Item = Option<usize>>) -> Result<ArrayRef> {
    pick(&[items.clone(), ty.defaults(1)], &positions.map(|at| at.map_or((1, 0), |at| (0, at))).collect::<Vec<_>>())
}

/// `array[n]`, which counts from 1 or back from -1, and `map[key]`.
fn element(call: Call<'_>) -> Result<Function> {
    if let Ok([_, value]) = entry_types(call, 2) {
        let search = Search::new(call, call.ty(1).clone())?;
        return Ok(Function::new(value.clone(), move |operands, rows| {
            let (maps, positions) = search.positions(operands, rows)?;
            items_at(&members(&maps.items)?[1], &value, positions.into_iter())
        }));
    }
    call.expect(&[ArgumentKind::Array, ArgumentKind::Integer], &[])?;
    let item = match without_low_cardinality(&item_type(call.ty(0))) {
        ColumnType::Nothing => ColumnType::Nothing.nullable(),
        item => item,
    };
    Ok(Function::new(item.clone(), move |operands, rows| {
        let (lists, indices) = (Lists::of(operands[0].array())?, Integers::of(operands[1].array())?);
        let position = |row| match indices.saturated(row) {
            0 => None,
            index @ 1.. => lists.range(row).nth(index as usize - 1),
            index => lists.range(row).nth_back(index.unsigned_abs() as usize - 1),
        };
        items_at(&lists.items, &item, (0..rows).map(position))
    }))
}

/// `tupleElement(tuple, number or name[, default])`. Of an array of tuples, it gives an array.
fn tuple_element(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=3)?;
    let mut ty = call.ty(0);
    while let ColumnType::Array(item) = ty {
        ty = item;
    }
    let ColumnType::Tuple(types) = ty else { return Err(call.wrong_type(0, "a Tuple")) };
    let (found, wanted, code) = if ArgumentKind::String.includes(call.ty(1)) {
        let name = call.constant_text(1)?;
        ((0..types.len()).find(|&at| types.label(at) == name), format!("`{name}`"), ErrorCode::BadArguments)
    } else {
        let number = call.constant_integer(1)?;
        let found = (1..=types.len() as i64).contains(&number).then(|| number as usize - 1);
        (found, number.to_string(), ErrorCode::ArgumentOutOfBound)
    };
    match found {
        Some(at) => within_arrays(call.ty(0), &|_| {
            Ok(Function::unary(types[at].clone(), move |column| Ok(members(column)?[at].clone())))
        }),
        None if call.len() == 3 => {
            Ok(Function::new(call.ty(2).clone(), |operands, rows| operands[2].clone().into_column(rows)))
        }
        None => Err(Error::new(code, format!("{ty} has no element {wanted}"))),
    }
}

/// Applies a function of one argument to the values within any arrays, and keeps the arrays around its results.
pub(crate) fn within_arrays(ty: &ColumnType, bind: &dyn Fn(&ColumnType) -> Result<Function>) -> Result<Function> {
    let ColumnType::Array(item) = ty else { return bind(ty) };
    let of_item = within_arrays(item, bind)?;
    let result = ColumnType::Array(Box::new(of_item.result_type().clone()));
    Ok(of_item.wrap(result, |of_item, operands, rows| {
        let of_lists = |column: &ArrayRef| {
            let Lists { offsets, items } = Lists::of(column)?;
            list_column(of_item.result_type(), offsets, of_item.call(&[Operand::Column(items.clone())], items.len())?)
        };
        operands[0].map(of_lists)?.into_column(rows)
    }))
}

fn tuple_names(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    let ColumnType::Tuple(types) = call.ty(0) else { return Err(call.wrong_type(0, "a Tuple")) };
    let names = Arc::new(StringColumn::from_iter_values((0..types.len()).map(|at| types.label(at))));
    let list = list_column(&ColumnType::String, offsets(vec![types.len()])?, names)?;
    Ok(Function::constant(ColumnType::Array(Box::new(ColumnType::String)), list))
}

fn has(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    let search = Search::new(call, call.ty(1).clone())?;
    Ok(Function::new(ColumnType::UInt8, move |operands, rows| {
        let (_, positions) = search.positions(operands, rows)?;
        Ok(flags(rows, |row| positions[row].is_some()))
    }))
}

fn index_of(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array, ArgumentKind::Any], &[])?;
    let search = Search::new(call, call.ty(1).clone())?;
    Ok(Function::new(ColumnType::UInt64, move |operands, rows| {
        let (lists, positions) = search.positions(operands, rows)?;
        let index = |row: usize| positions[row].map_or(0, |at| at - lists.range(row).start + 1) as i64;
        Ok(integer_column((0..rows).map(index).collect(), &ColumnType::UInt64))
    }))
}

fn has_several(call: Call<'_>, needs_all: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Array, ArgumentKind::Array], &[])?;
    let search = Search::new(call, item_type(call.ty(1)))?;
    let function = Function::new(ColumnType::UInt8, move |operands, rows| {
        let (lists, needles) = (Lists::of(operands[0].array())?, Lists::of(operands[1].array())?);
        let find = search.finder(&lists, &needles.items)?;
        Ok(flags(rows, |row| {
            let is_found = |needle| find(row, needle).is_some();
            if needs_all { needles.range(row).all(is_found) } else { needles.range(row).any(is_found) }
        }))
    });
    Ok(function.slow())
}

/// `mapKeys` or `mapValues`.
fn map_side(call: Call<'_>, side: usize) -> Result<Function> {
    let item = entry_types(call, 1)?[side].clone();
    Ok(Function::unary(ColumnType::Array(Box::new(item.clone())), move |column| {
        let Lists { offsets, items } = Lists::of(column)?;
        list_column(&item, offsets, members(&items)?[side].clone())
    }))
}
