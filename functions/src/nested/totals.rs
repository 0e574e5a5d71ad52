//! The sums and extremes of an array's elements.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef};
use grainlog_types::decimal::{self, MAX_PRECISION};
use grainlog_types::{ColumnType, Result};

use super::gather::array_of;
use super::item_type;
use crate::call::{ArgumentKind, Call};
use crate::cast::convert_implicitly;
use crate::column::{Floats, Integers, Lists, Units, float_column, integer_column, list_column, pick};
use crate::common_type::without_low_cardinality;
use crate::compare::{Side, total_order};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("arraySum", |call| adding(call, Addition::Sum)),
    define("arrayCumSum", |call| adding(call, Addition::RunningSum)),
    define("arrayDifference", |call| adding(call, Addition::Difference)),
    define("arrayAvg", average),
    define("arrayProduct", |call| of_floats(call, |items| items.iter().product())),
    define("arrayMin", |call| extreme(call, Ordering::Less)),
    define("arrayMax", |call| extreme(call, Ordering::Greater)),
];

#[derive(Clone, Copy, PartialEq)]
enum Addition {
    Sum,
    RunningSum,
    /// Of each element from the one before it.
    Difference,
}

fn number_type(call: Call<'_>) -> Result<ColumnType> {
    call.expect(&[ArgumentKind::Array], &[])?;
    let item = item_type(call.ty(0));
    if item.is_nullable() || !ArgumentKind::NumberOrDecimal.includes(&item) {
        return Err(call.wrong_type(0, "an Array of numbers that cannot be NULL"));
    }
    Ok(item.base().clone())
}

impl Addition {
    fn item_type(self, item: &ColumnType) -> ColumnType {
        use ColumnType::{Bool, Decimal, Float64, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt64};

        match (self, item) {
            _ if item.is_float() => Float64,
            (Self::Difference, Decimal(..)) => item.clone(),
            (_, Decimal(_, scale)) => Decimal(MAX_PRECISION, *scale),
            (Self::Difference, Bool | UInt8 | Int8) => Int16,
            (Self::Difference, UInt16 | Int16) => Int32,
            _ if self == Self::Difference || item.is_signed_integer() => Int64,
            _ => UInt64,
        }
    }

    /// A number for each row if it is a sum, and otherwise one for each element.
    fn apply<T: Copy + Default>(self, lists: &Lists, items: &[T], plus: fn(T, T) -> T, minus: fn(T, T) -> T) -> Vec<T> {
        let mut numbers = Vec::new();
        for row in 0..lists.offsets.len() - 1 {
            let (items, mut sum) = (&items[lists.range(row)], T::default());
            match self {
                Self::Sum => numbers.push(items.iter().copied().fold(sum, plus)),
                Self::RunningSum => numbers.extend(items.iter().map(|item| {
                    sum = plus(sum, *item);
                    sum
                })),
                Self::Difference => {
                    numbers.extend(items.first().map(|_| T::default()));
                    numbers.extend(items.windows(2).map(|pair| minus(pair[1], pair[0])));
                }
            }
        }
        numbers
    }
}

fn adding(call: Call<'_>, addition: Addition) -> Result<Function> {
    let item = number_type(call)?;
    let total = addition.item_type(&item);
    let result = if addition == Addition::Sum { total.clone() } else { array_of(&total) };
    Ok(Function::unary(result, move |column| {
        let lists = Lists::of(column)?;
        let numbers: ArrayRef = if item.is_float() {
            float_column(addition.apply(&lists, &Floats::of(&lists.items)?.0, |a, b| a + b, |a, b| a - b), &total)
        } else if item.is_decimal() {
            let units = Units::of(&lists.items, &item)?.values;
            decimal::column(addition.apply(&lists, &units, i128::wrapping_add, i128::wrapping_sub), None, &total)
        } else {
            let bits = Integers::of(&lists.items)?.bits;
            integer_column(addition.apply(&lists, &bits, i64::wrapping_add, i64::wrapping_sub), &total)
        };
        if addition == Addition::Sum { Ok(numbers) } else { list_column(&total, lists.offsets, numbers) }
    }))
}

/// As in ClickHouse, that of Decimals has no more places than they have.
fn average(call: Call<'_>) -> Result<Function> {
    let item = number_type(call)?;
    if !item.is_decimal() {
        return of_floats(call, |items| items.iter().sum::<f64>() / items.len() as f64);
    }
    Ok(Function::unary(ColumnType::Float64, move |column| {
        let lists = Lists::of(column)?;
        let sums = Addition::Sum.apply(
            &lists,
            &Units::of(&lists.items, &item)?.values,
            i128::wrapping_add,
            i128::wrapping_sub,
        );
        let average = |(sum, count): (i128, usize)| decimal::to_float(sum / count.max(1) as i128, item.scale());
        Ok(float_column(sums.into_iter().zip(lists.offsets.lengths()).map(average).collect(), &ColumnType::Float64))
    }))
}

/// An empty array gives 0.
fn of_floats(call: Call<'_>, total: fn(&[f64]) -> f64) -> Result<Function> {
    let item = number_type(call)?;
    Ok(Function::unary(ColumnType::Float64, move |column| {
        let lists = Lists::of(column)?;
        let items = Floats::of(&convert_implicitly(&lists.items, &item, &ColumnType::Float64)?)?.0;
        let of_row = |row| if lists.range(row).is_empty() { 0.0 } else { total(&items[lists.range(row)]) };
        Ok(float_column((0..column.len()).map(of_row).collect(), &ColumnType::Float64))
    }))
}

/// NaN and NULL win only where there is nothing else. An empty array gives the type's default.
fn extreme(call: Call<'_>, wanted: Ordering) -> Result<Function> {
    call.expect(&[ArgumentKind::Array], &[])?;
    let item = without_low_cardinality(&item_type(call.ty(0)));
    if item == ColumnType::Nothing {
        return Err(call.wrong_type(0, "an Array of a known type"));
    }
    Ok(Function::unary(item.clone(), move |column| {
        let lists = Lists::of(column)?;
        let order = total_order(Side(&lists.items, &item), Side(&lists.items, &item), wanted.reverse())?;
        let best = |row| lists.range(row).reduce(|best, other| if order(other, best) == wanted { other } else { best });
        let places: Vec<_> = (0..column.len()).map(|row| best(row).map_or((1, 0), |at| (0, at))).collect();
        pick(&[lists.items.clone(), item.defaults(1)], &places)
    }))
}
