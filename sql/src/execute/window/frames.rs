//! Walks the sorted rows, and finds each one's partition, peers and frame.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, UInt8Type, UInt64Type};
use grainlog_types::Result;

use super::spool::{Cursor, Spool};
use crate::plan::WindowCall;
use crate::syntax::ast::{Direction, Frame, FrameBound};

/// How a row differs from the one before it. Any other row has 0.
pub(super) const NEW_PEERS: u8 = 1;
pub(super) const NEW_PARTITION: u8 = 2;

/// Where NULL lies among the keys of RANGE: further from any value than an offset reaches.
const BEYOND_ALL_VALUES: i128 = 1 << 100;

/// The key of RANGE with an offset, as an Int64 or a UInt64.
pub(super) fn widened(key: &ArrayRef) -> Result<ArrayRef> {
    Ok(cast(key, if key.data_type().is_signed_integer() { &DataType::Int64 } else { &DataType::UInt64 })?)
}

/// A row, by its number among all of the window's rows.
#[derive(Clone, Default)]
pub(super) struct RowPlace {
    pub row: usize,
    pub partition: Range<usize>,
    /// The rows that the order does not tell from it.
    pub peers: Range<usize>,
    /// The groups of peers before its own, within the partition.
    pub earlier_peer_groups: usize,
}

pub(super) struct Walk {
    rows: usize,
    next_row: usize,
    place: RowPlace,
    frame: Frame,
    direction: Direction,
    partition_ends: Cursor,
    peer_ends: Cursor,
    /// For RANGE with an offset: the current row's key, and the search for each bound with where it has got to.
    keys: Cursor,
    searches: [(Cursor, usize); 2],
}

impl Walk {
    /// The spool's first column marks the boundaries, and its second has the keys, if a frame needs them.
    pub(super) fn new(boundaries: &Arc<Spool>, call: &WindowCall) -> Self {
        Self {
            rows: boundaries.rows(),
            next_row: 0,
            place: RowPlace::default(),
            frame: call.frame,
            direction: call.order_by.first().map(|key| key.direction).unwrap_or_default(),
            partition_ends: boundaries.cursor(),
            peer_ends: boundaries.cursor(),
            keys: boundaries.cursor(),
            searches: [(); 2].map(|()| (boundaries.cursor(), 0)),
        }
    }

    #[inline]
    pub(super) fn next_place(&mut self) -> Result<Option<&RowPlace>> {
        let (row, place) = (self.next_row, &mut self.place);
        if row == self.rows {
            return Ok(None);
        }
        if row == place.peers.end {
            place.peers = row..next_boundary(&mut self.peer_ends, row + 1..self.rows, NEW_PEERS)?;
            place.earlier_peer_groups += 1;
        }
        if row == place.partition.end {
            place.partition = row..next_boundary(&mut self.partition_ends, row + 1..self.rows, NEW_PARTITION)?;
            place.earlier_peer_groups = 0;
        }
        (place.row, self.next_row) = (row, row + 1);
        Ok(Some(&self.place))
    }

    /// The next row's number and its frame, which may be empty. Neither end of a frame is before that of the last.
    #[inline]
    pub(super) fn next_frame(&mut self) -> Result<Option<(usize, Range<usize>)>> {
        if self.next_place()?.is_none() {
            return Ok(None);
        }
        let (start, end) = (self.bound(self.frame.start, false)?, self.bound(self.frame.end, true)?);
        Ok(Some((self.place.row, start..end.max(start))))
    }

    /// The frame's first row, or the one after its last.
    #[inline]
    fn bound(&mut self, bound: FrameBound, is_end: bool) -> Result<usize> {
        let RowPlace { row, partition, peers, .. } = self.place.clone();
        let offset = match bound {
            FrameBound::Preceding(None) => return Ok(partition.start),
            FrameBound::Following(None) => return Ok(partition.end),
            FrameBound::CurrentRow if !self.frame.by_rows => return Ok(if is_end { peers.end } else { peers.start }),
            FrameBound::CurrentRow => 0,
            FrameBound::Preceding(Some(offset)) => -i64::from(offset),
            FrameBound::Following(Some(offset)) => i64::from(offset),
        };
        if self.frame.by_rows {
            return Ok(
                (row as i64 + offset + i64::from(is_end)).clamp(partition.start as i64, partition.end as i64) as usize
            );
        }
        let own = position(&mut self.keys, row, self.direction)?;
        // No value is at any distance from NULL, so its frame reaches only to its peers.
        let first_beyond = own + i128::from(is_end) + if own.abs() == BEYOND_ALL_VALUES { 0 } else { offset.into() };
        let (keys, found) = &mut self.searches[usize::from(is_end)];
        *found = partition.start.max(*found);
        while *found < partition.end && position(keys, *found, self.direction)? < first_beyond {
            *found += 1;
        }
        Ok(*found)
    }
}

/// The first of these rows that has at least this mark, or else their end.
fn next_boundary(marks: &mut Cursor, mut rows: Range<usize>, least: u8) -> Result<usize> {
    while !rows.is_empty() {
        let (block, first) = marks.seek(rows.start)?;
        let marks = &block.columns[0].as_primitive::<UInt8Type>().values()[first..];
        match marks.iter().position(|mark| *mark >= least) {
            Some(distance) => return Ok(rows.start + distance),
            None => rows.start += marks.len(),
        }
    }
    Ok(rows.end)
}

/// A row's key as a number that rises in the window's order.
fn position(keys: &mut Cursor, row: usize, direction: Direction) -> Result<i128> {
    let (block, row) = keys.seek(row)?;
    let keys = &block.columns[1];
    let value = match keys.as_primitive_opt::<Int64Type>() {
        _ if keys.is_null(row) => {
            return Ok(if direction.nulls_first { -BEYOND_ALL_VALUES } else { BEYOND_ALL_VALUES });
        }
        Some(signed) => i128::from(signed.value(row)),
        None => i128::from(keys.as_primitive::<UInt64Type>().value(row)),
    };
    Ok(if direction.descending { -value } else { value })
}
