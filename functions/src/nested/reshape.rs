//! Making arrays longer, shorter, flatter, or into one array of tuples.

use std::ops::Range;

use arrow::array::Array;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::gather::{Place, array_of, expect_arrays, gather, lists_of, of_first, shared_length};
use super::item_type;
use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::convert_implicitly;
use crate::column::{Integers, Lists, check_items, integer_column, list_column, offsets, tuple_column};
use crate::common_type::{common_argument_type, without_low_cardinality};
use crate::definition::{Definition, define};
use crate::function::{Function, Operand};
use crate::meter::check_size;

macro_rules! with_empty_arrays {
    ([$($other:expr,)*], $($name:ident $(($zone:expr))?),*) => {
        &[
            $($other,)*
            $(define(concat!("emptyArray", stringify!($name)), |call| empty(call, ColumnType::$name $(($zone))?)),)*
        ]
    };
}

pub(crate) const FUNCTIONS: &[Definition] = with_empty_arrays!(
    [
        define("arrayPushBack", |call| push(call, false)).raw(),
        define("arrayPushFront", |call| push(call, true)).raw(),
        define("arrayPopBack", |call| pop(call, false)),
        define("arrayPopFront", |call| pop(call, true)),
        define("arrayResize", resize).raw(),
        define("arrayWithConstant", with_constant).raw(),
        define("emptyArrayToSingle", empty_to_single),
        define("arrayEnumerate", enumerate),
        define("arrayFlatten", flatten).or(&["flatten"]),
        define("arrayZip", |call| zip(call, false)),
        define("arrayZipUnaligned", |call| zip(call, true)),
    ],
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Int8,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    Date,
    DateTime(None),
    String
);

fn empty(call: Call<'_>, item: ColumnType) -> Result<Function> {
    call.expect_count(0..=0)?;
    Ok(Function::constant(array_of(&item), array_of(&item).defaults(1)))
}

/// A function of an array and of a filler, which is the argument at `filler_at` or else the elements' default. `choose`
/// takes a row's elements, the place of its filler, and its integer if the second argument is no filler.
fn filling(
    call: Call<'_>,
    filler_at: usize,
    choose: impl Fn(Range<usize>, Place, i64, &mut Vec<Place>) -> Result<()> + Send + Sync + 'static,
) -> Result<Function> {
    let (own, filler) =
        (Argument { ty: item_type(call.ty(0)), constant: None }, call.arguments.get(filler_at).cloned());
    let item = without_low_cardinality(&common_argument_type([&own].into_iter().chain(&filler))?);
    Ok(Function::new(array_of(&item), move |operands, rows| {
        let lists = Lists::of(operands[0].array())?;
        let fillers = match &filler {
            Some(filler) => convert_implicitly(operands[filler_at].array(), &filler.ty, &item)?,
            None => item.defaults(1),
        };
        let integers = (filler_at > 1).then(|| Integers::of(operands[1].array())).transpose()?;
        let sources = [convert_implicitly(&lists.items, &own.ty, &item)?, fillers];
        let filler_bytes = if item.is_number() { 0 } else { sources[1].to_data().get_slice_memory_size()? };
        let mut filled = 0usize;
        let (offsets, items) = gather(&sources, rows, |row, places| {
            let (filler, before) = ((1, if sources[1].len() == 1 { 0 } else { row }), places.len());
            choose(lists.range(row), filler, integers.as_ref().map_or(0, |it| it.saturated(row)), places)?;
            filled += (places.len() - before).saturating_sub(lists.range(row).len());
            check_size(filled.saturating_mul(filler_bytes / sources[1].len()))
        })?;
        list_column(&item, offsets, items)
    }))
}

fn push(call: Call<'_>, is_at_front: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Array, ArgumentKind::Any], &[])?;
    filling(call, 1, move |items, pushed, _, places| {
        places.extend(is_at_front.then_some(pushed));
        places.extend(of_first(items));
        places.extend((!is_at_front).then_some(pushed));
        Ok(())
    })
}

fn pop(call: Call<'_>, is_at_front: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    filling(call, 1, move |mut items, _, _, places| {
        let _ = if is_at_front { items.next() } else { items.next_back() };
        places.extend(of_first(items));
        Ok(())
    })
}

fn empty_to_single(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    filling(call, 1, |items, default, _, places| {
        places.extend(items.is_empty().then_some(default));
        places.extend(of_first(items));
        Ok(())
    })
}

fn expect_length(call: Call<'_>, at: usize) -> Result<()> {
    if call.ty(at).is_nullable() { Err(call.wrong_type(at, "an integer that cannot be NULL")) } else { Ok(()) }
}

/// `arrayResize(array, length[, filler])`. With a negative length, it cuts or fills at the front.
fn resize(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array, ArgumentKind::Integer], &[ArgumentKind::Any])?;
    expect_length(call, 1)?;
    let function = filling(call, 2, |items, filler, length, places| {
        let wanted = length.unsigned_abs() as usize;
        check_items(places.len().saturating_add(wanted))?;
        let (fillers, count) = (std::iter::repeat_n(filler, wanted.saturating_sub(items.len())), items.len());
        if length < 0 {
            places.extend(fillers.chain(of_first(items.skip(count.saturating_sub(wanted)))));
        } else {
            places.extend(of_first(items.take(wanted)).chain(fillers));
        }
        Ok(())
    })?;
    Ok(function.failing_if(true))
}

/// `arrayWithConstant(length, value)`
fn with_constant(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer, ArgumentKind::Any], &[])?;
    expect_length(call, 0)?;
    let no_items = array_of(&without_low_cardinality(call.ty(1)));
    let empty = no_items.defaults(1);
    let arguments = [&[Argument { ty: no_items, constant: None }], call.arguments].concat();
    let resize = resize(Call { arguments: &arguments, ..call })?;
    let result = resize.result_type().clone();
    Ok(resize.wrap(result, move |resize, operands, rows| {
        let lengths = Integers::of(operands[0].array())?;
        if (0..rows).any(|row| lengths.exact(row) < 0) {
            return Err(Error::new(ErrorCode::ArgumentOutOfBound, "The length of an array cannot be negative"));
        }
        resize.call(&[&[Operand::Constant(empty.clone())], operands].concat(), rows)
    }))
}

fn enumerate(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    Ok(Function::unary(array_of(&ColumnType::UInt32), |column| {
        let offsets = Lists::of(column)?.offsets;
        let numbers = offsets.lengths().flat_map(|length| 1..=length as i64).collect();
        list_column(&ColumnType::UInt32, offsets, integer_column(numbers, &ColumnType::UInt32))
    }))
}

/// At any depth.
fn flatten(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    let (mut item, mut depth) = (without_low_cardinality(&item_type(call.ty(0))), 0);
    while let ColumnType::Array(inner) = item {
        (item, depth) = (without_low_cardinality(&inner), depth + 1);
    }
    Ok(Function::unary(array_of(&item), move |column| {
        let mut lists = Lists::of(column)?;
        for _ in 0..depth {
            let inner = Lists::of(&lists.items)?;
            let length = |ends: &[i32]| (inner.offsets[ends[1] as usize] - inner.offsets[ends[0] as usize]) as usize;
            lists = Lists { offsets: offsets(lists.offsets.windows(2).map(length).collect())?, items: inner.items };
        }
        list_column(&item, lists.offsets, lists.items)
    }))
}

/// With `is_padded`, the shorter arrays are filled with NULL.
fn zip(call: Call<'_>, is_padded: bool) -> Result<Function> {
    expect_arrays(call)?;
    let member = |array: &ColumnType| {
        let item = without_low_cardinality(&item_type(array));
        if is_padded { item.nullable() } else { item }
    };
    let types: Vec<_> = call.types().iter().map(member).collect();
    let item = ColumnType::Tuple(types.iter().cloned().collect());
    let function = Function::new(array_of(&item), move |operands, rows| {
        let lists = lists_of(operands)?;
        let longest = |row| lists.iter().map(|list| list.range(row).len()).max().unwrap_or(0);
        let lengths = (0..rows).map(|row| if is_padded { Ok(longest(row)) } else { shared_length(&lists, row) });
        let lengths = lengths.collect::<Result<Vec<_>>>()?;
        let column = |(list, ty): (&Lists, &ColumnType)| {
            let padded = gather(&[list.items.clone(), ty.defaults(1)], rows, |row, places| {
                places.extend(of_first(list.range(row)).chain(std::iter::repeat((1, 0))).take(lengths[row]));
                Ok(())
            });
            padded.map(|(_, items)| items)
        };
        let columns = lists.iter().zip(&types).map(column).collect::<Result<Vec<_>>>()?;
        let tuples = tuple_column(&types, columns, lengths.iter().sum())?;
        list_column(&item, offsets(lengths)?, tuples)
    });
    Ok(function.failing_if(!is_padded))
}
