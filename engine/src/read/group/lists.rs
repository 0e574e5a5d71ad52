//! All the values of each group.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use grainlog_types::ColumnType;

use super::groups::Ids;
use crate::Result;
use crate::column::{Column, ColumnLayout};
use crate::read::plan::unreadable;

#[derive(Default)]
pub(super) struct Lists {
    words: Vec<Vec<u64>>,
    /// In all of them.
    len: usize,
}

impl Lists {
    /// A list has room to grow, and is copied at the end.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + 3 * self.len * size_of::<u64>()
    }

    /// There are `groups` by now.
    pub(super) fn add(&mut self, ids: &Ids, values: &Column, groups: usize) {
        if values.has_nulls() {
            let present = values.present_rows();
            return self.add(&ids.take(&present), &values.take(&present), groups);
        }
        self.words.resize_with(groups, Vec::new);
        self.len += values.len();
        match ids {
            Ids::One(id) => self.words[*id as usize].extend(&values.words),
            Ids::Each(ids) => ids.iter().zip(&values.words).for_each(|(&id, &word)| self.words[id as usize].push(word)),
        }
    }

    /// `ids` says which of these `groups` each of the other's is.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32], groups: usize) {
        self.words.resize_with(groups, Vec::new);
        self.len += other.len;
        ids.iter().zip(other.words).for_each(|(&id, words)| self.words[id as usize].extend(words));
    }

    /// `None` if there are more values than a column of lists can hold.
    pub(super) fn finish(mut self, ty: &ColumnType, groups: usize) -> Result<Option<ArrayRef>> {
        if i32::try_from(self.len).is_err() {
            return Ok(None);
        }
        self.words.resize_with(groups, Vec::new);
        let offsets = OffsetBuffer::from_lengths(self.words.iter().map(Vec::len));
        let mut all = Column::new(ColumnLayout::of(ty).domain);
        all.words.reserve(self.len);
        self.words.into_iter().for_each(|words| all.words.extend(words));
        let item = Arc::new(Field::new_list_field(ty.arrow_type(), true));
        Ok(Some(Arc::new(ListArray::new(item, offsets, all.into_arrow(ty).map_err(unreadable)?, None))))
    }
}
