//! Functions that take a lambda. Each finds the lambda's value for every element, and then does its own with those.

use std::cmp::Ordering;
use std::iter;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::{concat, take};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::ArgumentKind;
use crate::column::{Lists, default_for_null, integer_column, list_column, map_column, members, offsets};
use crate::compare::{Side, total_order};
use crate::function::{Function, Operand};
use crate::logic::truth;
use crate::meter::check_size;

/// A lambda's expression.
pub trait Body: Send + Sync + 'static {
    /// The type of its values.
    fn result_type(&self) -> &ColumnType;

    /// As [`Function::can_fail`].
    fn can_fail(&self) -> bool;

    /// As [`Function::is_deterministic`].
    fn is_deterministic(&self) -> bool;

    /// Its values for some of the first elements, and at least one. `owners` has each element's row in `of_rows`.
    fn evaluate_first(&self, elements: &[ArrayRef], of_rows: &[ArrayRef], owners: &[u32]) -> Result<ArrayRef>;
}

/// What a function does with the lambda's values.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Give,
    Filter,
    Sort { descending: bool },
    Exists,
    All,
    Count,
    Find { from_end: bool, or_null: bool },
    Position { from_end: bool },
}

const USES: &[(&str, Use)] = &[
    ("arrayMap", Use::Give),
    ("arrayFilter", Use::Filter),
    ("arraySort", Use::Sort { descending: false }),
    ("arrayReverseSort", Use::Sort { descending: true }),
    ("arrayExists", Use::Exists),
    ("arrayAll", Use::All),
    ("arrayCount", Use::Count),
    ("arrayFirst", Use::Find { from_end: false, or_null: false }),
    ("arrayFirstOrNull", Use::Find { from_end: false, or_null: true }),
    ("arrayLast", Use::Find { from_end: true, or_null: false }),
    ("arrayLastOrNull", Use::Find { from_end: true, or_null: true }),
    ("arrayFirstIndex", Use::Position { from_end: false }),
    ("arrayLastIndex", Use::Position { from_end: true }),
    ("mapApply", Use::Give),
    ("mapFilter", Use::Filter),
    ("mapSort", Use::Sort { descending: false }),
    ("mapReverseSort", Use::Sort { descending: true }),
    ("mapExists", Use::Exists),
    ("mapAll", Use::All),
];

/// The functions that [`bind`] knows.
pub fn names() -> impl Iterator<Item = &'static str> {
    USES.iter().map(|(name, _)| *name)
}

fn illegal(message: String) -> Error {
    Error::new(ErrorCode::IllegalTypeOfArgument, message)
}

/// What a lambda is given: an element of each array, or a map's key and value.
pub fn parameter_types(name: &str, lists: &[ColumnType]) -> Result<Vec<ColumnType>> {
    let item = |ty: &ColumnType| match ty {
        ColumnType::Array(item) => Ok((**item).clone()),
        other => Err(illegal(format!("{name} takes Arrays after its lambda, not {other}"))),
    };
    match lists {
        [ColumnType::Map(key, value)] if name.starts_with("map") => Ok(vec![(**key).clone(), (**value).clone()]),
        _ if name.starts_with("map") => Err(illegal(format!("{name} takes one Map after its lambda"))),
        [] => Err(Error::new(ErrorCode::NumberOfArgumentsDoesntMatch, format!("{name} needs an Array"))),
        arrays => arrays.iter().map(item).collect(),
    }
}

/// The function and its name. Its operands are the lists, and then the values of the row that the body reads.
pub fn bind(name: &str, lists: &[ColumnType], body: impl Body) -> Result<(&'static str, Function)> {
    let unknown = || Error::new(ErrorCode::UnknownFunction, format!("No function {name} takes a lambda"));
    let &(name, usage) = USES.iter().find(|(known, _)| *known == name).ok_or_else(unknown)?;
    let first_parameter = parameter_types(name, lists)?.remove(0);
    let result = usage.result_type(name, (&lists[0], first_parameter), body.result_type())?;
    let (count, ty) = (lists.len(), result.clone());
    let (can_fail, is_deterministic) = (body.can_fail() || count > 1, body.is_deterministic());
    let function = Function::new(result, move |operands, rows| {
        let columns = operands[..count].iter().map(|list| Lists::of(&list.clone().into_column(rows)?));
        let lists = columns.collect::<Result<Vec<_>>>()?;
        if lists.iter().any(|other| other.offsets != lists[0].offsets) {
            let message = format!("The arrays of {name} must be of equal length");
            return Err(Error::new(ErrorCode::SizesOfArraysDontMatch, message));
        }
        let elements = match name.starts_with("map") {
            true => members(&lists[0].items)?.to_vec(),
            false => lists.iter().map(|list| list.items.clone()).collect(),
        };
        let values = evaluate(&body, &lists[0], &elements, &operands[count..])?;
        usage.finish(&lists[0], Side(&values, body.result_type()), &ty)
    });
    let function = function.failing_if(can_fail).slow();
    Ok((name, if is_deterministic { function } else { function.nondeterministic() }))
}

fn evaluate(body: &impl Body, list: &Lists, elements: &[ArrayRef], of_rows: &[Operand]) -> Result<ArrayRef> {
    let of_rows = of_rows.iter().map(|value| value.clone().into_column(list.offsets.len() - 1));
    let of_rows = of_rows.collect::<Result<Vec<_>>>()?;
    let owners: Vec<_> =
        list.offsets.lengths().zip(0..).flat_map(|(length, row)| iter::repeat_n(row, length)).collect();
    let (mut pieces, mut done, mut bytes) = (Vec::new(), 0, 0);
    while done < owners.len() {
        let rest: Vec<_> = elements.iter().map(|column| column.slice(done, owners.len() - done)).collect();
        let piece = body.evaluate_first(&rest, &of_rows, &owners[done..])?;
        done += piece.len();
        bytes += piece.to_data().get_slice_memory_size()?;
        check_size(bytes)?;
        pieces.push(piece);
    }
    match &pieces[..] {
        [] => Ok(body.result_type().defaults(0)),
        [only] => Ok(only.clone()),
        several => Ok(concat(&several.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
    }
}

impl Use {
    fn result_type(self, name: &str, (list, item): (&ColumnType, ColumnType), body: &ColumnType) -> Result<ColumnType> {
        let is_condition = ArgumentKind::Number.includes(body) || *body.base() == ColumnType::Nothing;
        Ok(match (self, list, body) {
            (Self::Give, ColumnType::Map(..), ColumnType::Tuple(pair)) if pair.len() == 2 && !pair[0].is_nullable() => {
                ColumnType::Map(Box::new(pair[0].clone()), Box::new(pair[1].clone()))
            }
            (Self::Give, ColumnType::Map(..), _) => {
                return Err(illegal(format!("The lambda of {name} must give a key and a value, not {body}")));
            }
            (Self::Give, ..) => {
                let base = body.base().clone();
                ColumnType::Array(Box::new(if body.is_nullable() { base.nullable() } else { base }))
            }
            (Self::Sort { .. }, ..) => list.clone(),
            _ if !is_condition => {
                return Err(illegal(format!("The lambda of {name} must give a number or a Bool, not {body}")));
            }
            (Self::Filter, ..) => list.clone(),
            (Self::Exists | Self::All, ..) => ColumnType::UInt8,
            (Self::Count, ..) => ColumnType::UInt64,
            (Self::Position { .. }, ..) => ColumnType::UInt32,
            (Self::Find { or_null, .. }, ..) if or_null || item.is_nullable() => item.base().clone().nullable(),
            (Self::Find { .. }, ..) => item.base().clone(),
        })
    }

    fn finish(self, list: &Lists, values: Side<'_>, ty: &ColumnType) -> Result<ArrayRef> {
        let rows = || list.offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        let rebuilt = |offsets, items: ArrayRef| match ty {
            ColumnType::Map(key, value) => map_column(key, value, offsets, members(&items)?.to_vec()),
            _ => list_column(ty.physical().members()[0], offsets, items),
        };
        let picked = |places: UInt32Array| take(&list.items, &places, None);
        if let Self::Give = self {
            return rebuilt(list.offsets.clone(), values.0.clone());
        }
        if let Self::Sort { descending } = self {
            // NaN and NULL come last in either direction.
            let order = total_order(values, values, if descending { Ordering::Less } else { Ordering::Greater })?;
            let mut places: Vec<_> = (0..list.items.len()).collect();
            rows().for_each(|row| places[row].sort_by(|&a, &b| if descending { order(b, a) } else { order(a, b) }));
            return rebuilt(list.offsets.clone(), picked(places.into_iter().map(|place| place as u32).collect())?);
        }
        let truth = truth(values.0, values.1)?;
        let passing = |row: Range<usize>| row.filter(|&place| truth.is_valid(place) && truth.value(place));
        let found = |row, from_end| if from_end { passing(row).next_back() } else { passing(row).next() };
        let numbers = |of_row: &dyn Fn(Range<usize>) -> usize| {
            Ok(integer_column(rows().map(|row| of_row(row) as i64).collect(), ty))
        };
        match self {
            Self::Exists => numbers(&|row| passing(row).next().is_some().into()),
            Self::All => numbers(&|row| (row.len() == passing(row).count()).into()),
            Self::Count => numbers(&|row| passing(row).count()),
            Self::Position { from_end } => {
                numbers(&|row| found(row.clone(), from_end).map_or(0, |place| place - row.start + 1))
            }
            Self::Find { from_end, .. } => {
                let items = picked(rows().map(|row| found(row, from_end).map(|place| place as u32)).collect())?;
                if ty.is_nullable() { Ok(items) } else { default_for_null(&items, ty) }
            }
            _ => rebuilt(
                offsets(rows().map(|row| passing(row).count()).collect())?,
                picked(rows().flat_map(passing).map(|place| place as u32).collect())?,
            ),
        }
    }
}
