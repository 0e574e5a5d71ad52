//! The number of distinct values in each group.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use grainlog_index::Domain;

use super::groups::Ids;
use super::union;
use super::values::{Codes, Values};
use crate::Result;
use crate::column::{Column, Interner, Strings};

/// How many of a granule's latest pairs are remembered. Neighbouring rows often repeat a value, as a request's lines do.
const RECENT_PAIRS: usize = 256;

/// Each pair is a group's number and then a value, as one string.
#[derive(Default)]
pub(super) struct DistinctPairs {
    own: Interner,
    /// Those of other threads, with this one's numbers for their groups.
    merged: Vec<Strings>,
    fresh: Strings,
}

fn group_of(pair: &[u8]) -> usize {
    pair.first_chunk().map_or(0, |id| u32::from_le_bytes(*id) as usize)
}

impl DistinctPairs {
    pub(super) fn bytes(&self) -> usize {
        self.own.bytes()
    }

    pub(super) fn add(&mut self, ids: &Ids, values: &Values<'_>, rows: usize) {
        let (Self { own, fresh, .. }, column, ids) = (self, &*values.column, ids.each(rows));
        let mut recent = [(u32::MAX, 0); RECENT_PAIRS];
        fresh.clear();
        for row in values.present_rows().into_iter().map(|row| row as usize) {
            let at = if let Codes::Listed(codes) = &values.codes { codes[row] as usize } else { row };
            let pair @ (id, word) = (ids[row], column.words.get(at).copied().unwrap_or(at as u64));
            let slot =
                (word ^ u64::from(id) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_PAIRS.ilog2());
            if std::mem::replace(&mut recent[slot as usize], pair) != pair {
                fresh.data.extend_from_slice(&id.to_le_bytes());
                match column.domain {
                    Domain::Bytes => fresh.extend_from(&column.strings, at),
                    _ => fresh.data.extend_from_slice(&word.to_le_bytes()),
                }
                fresh.end_string();
            }
        }
        own.intern_all(fresh.len(), |position| Some(fresh.get(position)), &mut Vec::new());
    }

    /// `ids` says which of these groups each of the other's is.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32]) {
        let mut pairs = other.own.into_strings();
        for position in 0..pairs.len() {
            let pair = pairs.get_mut(position);
            let id = ids[group_of(pair)];
            pair[..size_of::<u32>()].copy_from_slice(&id.to_le_bytes());
        }
        self.merged.push(pairs);
    }

    pub(super) fn finish(self, groups: usize, threads: usize) -> Result<ArrayRef> {
        let column = |strings| [Column::of_strings(strings)];
        let lists: Vec<_> = self.merged.into_iter().chain([self.own.into_strings()]).map(column).collect();
        let mut counts = vec![0; groups];
        lists.iter().flat_map(|[list]| list.strings.iter()).for_each(|pair| counts[group_of(pair)] += 1);
        for (repeat, _) in
            union::repeats(&Vec::from_iter(lists.iter().map(|list| (&list[..], list[0].len()))), threads)?
        {
            counts[group_of(lists[repeat.source as usize][0].strings.get(repeat.row as usize))] -= 1;
        }
        Ok(Arc::new(Int64Array::from(counts)))
    }
}
