//! Building arrays out of the elements of others.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::OffsetBuffer;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Lists, check_items, offsets, pick};
use crate::compare::{Side, total_order};
use crate::function::Operand;

/// A column, and a row of it.
pub(super) type Place = (usize, usize);

/// The lengths and the elements of an array for each row. `choose` appends the places of its elements among `sources`.
pub(super) fn gather(
    sources: &[ArrayRef],
    rows: usize,
    mut choose: impl FnMut(usize, &mut Vec<Place>) -> Result<()>,
) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let (mut places, mut lengths) = (Vec::new(), Vec::with_capacity(rows));
    for row in 0..rows {
        let before = places.len();
        choose(row, &mut places)?;
        check_items(places.len())?;
        lengths.push(places.len() - before);
    }
    Ok((offsets(lengths)?, pick(sources, &places)?))
}

pub(super) fn of_first(items: impl Iterator<Item = usize>) -> impl Iterator<Item = Place> {
    items.map(|item| (0, item))
}

pub(super) fn array_of(item: &ColumnType) -> ColumnType {
    ColumnType::Array(Box::new(item.clone()))
}

pub(super) fn expect_arrays(call: Call<'_>) -> Result<()> {
    call.expect_count(1..=usize::MAX)?;
    (0..call.len()).try_for_each(|at| call.expect_kind(at, ArgumentKind::Array))
}

pub(super) fn lists_of(operands: &[Operand]) -> Result<Vec<Lists>> {
    operands.iter().map(|operand| Lists::of(operand.array())).collect()
}

/// The one length of several arrays in a row.
pub(super) fn shared_length(lists: &[Lists], row: usize) -> Result<usize> {
    let length = lists[0].range(row).len();
    if lists.iter().any(|other| other.range(row).len() != length) {
        return Err(Error::new(ErrorCode::SizesOfArraysDontMatch, "The arrays must have the same length in each row"));
    }
    Ok(length)
}

/// An order of the rows of two columns in which NULL equals NULL, and NaN equals NaN.
pub(super) fn order(left: Side<'_>, right: Side<'_>) -> Result<impl Fn(usize, usize) -> Ordering + use<>> {
    total_order(left, right, Ordering::Greater)
}

/// Finds values among some of a column's rows, by halves.
pub(super) struct Sorted {
    own_order: Box<dyn Fn(usize, usize) -> Ordering>,
    against_needles: Box<dyn Fn(usize, usize) -> Ordering>,
    range: Range<usize>,
    rows: Vec<usize>,
}

impl Sorted {
    pub(super) fn new(items: Side<'_>, needles: Side<'_>) -> Result<Self> {
        let (own_order, against_needles) = (Box::new(order(items, items)?), Box::new(order(items, needles)?));
        Ok(Self { own_order, against_needles, range: 0..0, rows: Vec::new() })
    }

    /// The first of these items that equals the needle. They are sorted again only if they are others than last time.
    pub(super) fn find(&mut self, items: Range<usize>, needle: usize) -> Option<usize> {
        if self.range != items {
            self.rows.clear();
            self.rows.extend(items.clone());
            self.rows.sort_by(|a, b| (self.own_order)(*a, *b));
            self.range = items;
        }
        let at = self.rows.partition_point(|&row| (self.against_needles)(row, needle).is_lt());
        self.rows.get(at).copied().filter(|&row| (self.against_needles)(row, needle).is_eq())
    }
}
