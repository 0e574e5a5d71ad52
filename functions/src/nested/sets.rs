//! Functions that look for equal elements in arrays. To them, NULL equals NULL.

use std::cmp::Ordering;

use grainlog_types::{ColumnType, Result};

use super::gather::{Sorted, array_of, expect_arrays, gather, lists_of, of_first, order, shared_length};
use super::item_type;
use crate::call::{ArgumentKind, Call};
use crate::cast::convert_implicitly;
use crate::column::{Lists, flags, integer_column, integer_range, list_column, offsets};
use crate::common_type::{common_type, without_low_cardinality};
use crate::compare::{Side, expect_comparable};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("arrayUniq", |call| numbering(call, Numbering::CountOfValues)),
    define("arrayEnumerateUniq", |call| numbering(call, Numbering::Occurrences)),
    define("arrayEnumerateDense", |call| numbering(call, Numbering::Values)),
    define("arrayCompact", compact),
    define("arrayIntersect", intersect),
    define("arrayExcept", except),
    define("countEqual", count_equal).raw(),
    define("hasSubstr", has_run),
];

#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    CountOfValues,
    /// For each element, how often its value has come so far.
    Occurrences,
    /// For each element, the number of its value, in the order in which the values first come.
    Values,
}

/// For each of so many elements, the position of the first that equals it.
fn firsts(length: usize, order: impl Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let (mut sorted, mut firsts) = (Vec::from_iter(0..length), vec![0; length]);
    sorted.sort_by(|a, b| order(*a, *b));
    for equal in sorted.chunk_by(|a, b| order(*a, *b).is_eq()) {
        equal.iter().for_each(|&at| firsts[at] = equal[0]);
    }
    firsts
}

/// Several arrays count as one of tuples.
fn numbering(call: Call<'_>, numbering: Numbering) -> Result<Function> {
    expect_arrays(call)?;
    let (types, number): (Vec<_>, _) = (call.types().iter().map(item_type).collect(), ColumnType::UInt32);
    let result = if numbering == Numbering::CountOfValues { number.clone() } else { array_of(&number) };
    let function = Function::new(result, move |operands, rows| {
        let lists = lists_of(operands)?;
        let orders = lists.iter().zip(&types).map(|(list, ty)| order(Side(&list.items, ty), Side(&list.items, ty)));
        let (orders, mut numbers, mut lengths) = (orders.collect::<Result<Vec<_>>>()?, Vec::new(), Vec::new());
        for row in 0..rows {
            let firsts = firsts(shared_length(&lists, row)?, |a, b| {
                let starts = lists.iter().map(|list| list.range(row).start);
                let mut each = orders.iter().zip(starts).map(|(order, start)| order(start + a, start + b));
                each.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            });
            let (mut values, mut of_value) = (0, vec![0; firsts.len()]);
            for (at, &first) in firsts.iter().enumerate() {
                values += i64::from(first == at);
                match numbering {
                    Numbering::CountOfValues => continue,
                    Numbering::Occurrences => of_value[first] += 1,
                    Numbering::Values if first == at => of_value[first] = values,
                    Numbering::Values => {}
                }
                numbers.push(of_value[first]);
            }
            numbers.extend((numbering == Numbering::CountOfValues).then_some(values));
            lengths.push(firsts.len());
        }
        let numbers = integer_column(numbers, &number);
        if numbering == Numbering::CountOfValues {
            Ok(numbers)
        } else {
            list_column(&number, offsets(lengths)?, numbers)
        }
    });
    Ok(function.failing_if(call.len() > 1))
}

/// Drops each element that equals the one before it.
fn compact(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    let item = without_low_cardinality(&item_type(call.ty(0)));
    Ok(Function::new(array_of(&item), move |operands, rows| {
        let lists = Lists::of(operands[0].array())?;
        let order = order(Side(&lists.items, &item), Side(&lists.items, &item))?;
        let (offsets, items) = gather(std::slice::from_ref(&lists.items), rows, |row, places| {
            let start = lists.range(row).start;
            places.extend(of_first(lists.range(row).filter(|&at| at == start || order(at - 1, at).is_ne())));
            Ok(())
        })?;
        list_column(&item, offsets, items)
    }))
}

/// A type for the values that each of these types can hold.
fn shared_type(types: &[ColumnType]) -> Result<ColumnType> {
    use ColumnType::{Int8, Int16, Int32, Int64, Nothing, UInt8, UInt16, UInt32, UInt64};

    let bases: Vec<_> = types.iter().map(|ty| without_low_cardinality(ty.base())).collect();
    let greatest = bases.iter().filter(|ty| ty.is_integer()).map(|ty| *integer_range(ty).end()).min();
    let shared = match greatest {
        _ if bases.contains(&Nothing) => Nothing,
        Some(greatest) if bases.iter().all(|ty| ty.is_integer() || ty.is_float()) => {
            let are_signed = !bases.iter().any(ColumnType::is_unsigned_integer);
            let choices = if are_signed { [Int8, Int16, Int32, Int64] } else { [UInt8, UInt16, UInt32, UInt64] };
            choices.into_iter().find(|ty| *integer_range(ty).end() >= greatest).unwrap_or(UInt64)
        }
        _ => common_type(&bases)?,
    };
    Ok(if types.iter().all(ColumnType::is_nullable) { shared.nullable() } else { shared })
}

/// The first array's values that are in all of the others, each once.
fn intersect(call: Call<'_>) -> Result<Function> {
    expect_arrays(call)?;
    let types: Vec<_> = call.types().iter().map(item_type).collect();
    let item = shared_type(&types)?;
    Ok(Function::new(array_of(&item), move |operands, rows| {
        let lists = lists_of(operands)?;
        let first = Side(&lists[0].items, &types[0]);
        let sorted = lists.iter().zip(&types).map(|(list, ty)| Sorted::new(Side(&list.items, ty), first));
        let mut sorted = sorted.collect::<Result<Vec<_>>>()?;
        let (offsets, items) = gather(std::slice::from_ref(first.0), rows, |row, places| {
            let is_kept = |&at: &usize| {
                let mut found = sorted.iter_mut().zip(&lists).map(|(sorted, list)| sorted.find(list.range(row), at));
                found.next() == Some(Some(at)) && found.all(|found| found.is_some())
            };
            places.extend(of_first(lists[0].range(row).filter(is_kept)));
            Ok(())
        })?;
        let items = match item.base() {
            ColumnType::Nothing => item.defaults(items.len()),
            _ => convert_implicitly(&items, &types[0], &item)?,
        };
        list_column(&item, offsets, items)
    }))
}

/// The types of the elements of a call's two arrays.
fn comparable_items(call: Call<'_>) -> Result<[ColumnType; 2]> {
    call.expect(&[ArgumentKind::Array; 2], &[])?;
    let types = [0, 1].map(|at| without_low_cardinality(&item_type(call.ty(at))));
    expect_comparable(&types[0], &types[1]).map(|()| types)
}

/// The first array's elements that are not in the second.
fn except(call: Call<'_>) -> Result<Function> {
    let [item, other] = comparable_items(call)?;
    Ok(Function::new(array_of(&item), move |operands, rows| {
        let lists = lists_of(operands)?;
        let mut others = Sorted::new(Side(&lists[1].items, &other), Side(&lists[0].items, &item))?;
        let (offsets, items) = gather(std::slice::from_ref(&lists[0].items), rows, |row, places| {
            places.extend(of_first(lists[0].range(row).filter(|&at| others.find(lists[1].range(row), at).is_none())));
            Ok(())
        })?;
        list_column(&item, offsets, items)
    }))
}

fn count_equal(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Array, ArgumentKind::Any], &[])?;
    let (item, needle) = (item_type(call.ty(0)), call.ty(1).clone());
    expect_comparable(&item, &needle)?;
    Ok(Function::new(ColumnType::UInt64, move |operands, rows| {
        let lists = Lists::of(operands[0].array())?;
        let order = order(Side(&lists.items, &item), Side(operands[1].array(), &needle))?;
        let count = |row| lists.range(row).filter(|&at| order(at, operands[1].index(row)).is_eq()).count() as i64;
        Ok(integer_column((0..rows).map(count).collect(), &ColumnType::UInt64))
    }))
}

/// Whether the second array's elements follow each other in the first.
fn has_run(call: Call<'_>) -> Result<Function> {
    let [item, other] = comparable_items(call)?;
    let function = Function::new(ColumnType::UInt8, move |operands, rows| {
        let lists = lists_of(operands)?;
        let order = order(Side(&lists[0].items, &item), Side(&lists[1].items, &other))?;
        Ok(flags(rows, |row| {
            let (all, run) = (lists[0].range(row), lists[1].range(row));
            let mut starts = all.start..(all.end + 1).saturating_sub(run.len());
            starts.any(|start| (start..).zip(run.clone()).all(|(a, b)| order(a, b).is_eq()))
        }))
    });
    Ok(function.slow())
}
