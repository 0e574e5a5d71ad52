//! Each group's values, in the order in which they are stored, whichever threads have read them.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::OffsetBuffer;
use grainlog_types::ColumnType;

use super::groups::Ids;
use crate::Result;
use crate::codec::look_up;
use crate::column::{Column, ColumnLayout, Pick};
use crate::read::plan::unreadable;

#[derive(Default)]
pub(super) struct Lists {
    pieces: Vec<Piece>,
    len: usize,
    value_bytes: usize,
}

/// Some consecutive values, and their groups.
struct Piece {
    /// From [`super::chosen::place_of`].
    place: u64,
    ids: Ids,
    values: Column,
}

impl Lists {
    /// With what it takes to put the values in order, and a copy of them.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.pieces[..]) + 2 * self.value_bytes + self.len * (size_of::<u32>() + size_of::<Pick>())
    }

    /// Whether an Arrow list can hold them all.
    pub(super) fn fits(&self) -> bool {
        i32::try_from(self.len).is_ok()
    }

    pub(super) fn add(&mut self, place: u64, ids: &Ids, values: &Column) {
        let present = values.present_rows();
        if !present.is_empty() {
            let values = values.take(&present);
            self.len += values.len();
            self.value_bytes += values.bytes_in(0..values.len());
            self.pieces.push(Piece { place, ids: ids.take(&present), values });
        }
    }

    /// `ids` says which of these groups each of the other's is.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32]) {
        (self.len, self.value_bytes) = (self.len + other.len, self.value_bytes + other.value_bytes);
        self.pieces.extend(other.pieces.into_iter().map(|piece| match piece.ids {
            Ids::One(id) => Piece { ids: Ids::One(ids[id as usize]), ..piece },
            Ids::Each(own) => Piece { ids: Ids::Each(look_up(ids, &own)), ..piece },
        }));
    }

    /// They must [fit](Self::fits).
    pub(super) fn finish(mut self, ty: &ColumnType, groups: usize) -> Result<ArrayRef> {
        self.pieces.sort_unstable_by_key(|piece| piece.place);
        let ids = || self.pieces.iter().map(|piece| piece.ids.each(piece.values.len()));
        let mut lengths = vec![0; groups];
        ids().for_each(|ids| ids.iter().for_each(|&id| lengths[id as usize] += 1));
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let (mut next, mut picks) = (offsets.to_vec(), vec![Pick { source: 0, row: 0 }; self.len]);
        for (ids, source) in ids().zip(0..) {
            for (&id, row) in ids.iter().zip(0..) {
                picks[next[id as usize] as usize] = Pick { source, row };
                next[id as usize] += 1;
            }
        }
        let sources = Vec::from_iter(self.pieces.iter().map(|piece| &piece.values));
        let items = Column::gather(ColumnLayout::of(ty).domain, &sources, &picks).into_arrow(ty).map_err(unreadable)?;
        Ok(Arc::new(ListArray::new(ColumnType::arrow_item(ty), offsets, items, None)))
    }
}
