//! A table's columns, in a list whose copies share nearly all their memory.
//!
//! Each new key makes a new schema, and readers keep the old ones. So the list and its lookup tables are cut into
//! pieces, and a change copies only the pieces that it touches.

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Index;
use std::sync::Arc;

use foldhash::fast::RandomState;
use grainlog_index::ColumnId;
use grainlog_types::main_columns::has_usual_name;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::column::ColumnSchema;

/// How many of a table's columns `*` shows before it puts keys in `_extra`.
pub const SHOWN_COLUMNS: usize = 1000;
const PAGE_COLUMNS: usize = 256;
const SHARDS: usize = 64;

/// The columns of a table, in the order that users see.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<ColumnSchema>", into = "Vec<ColumnSchema>")]
pub struct Columns {
    pages: Vec<Arc<Vec<Arc<ColumnSchema>>>>,
    hasher: RandomState,
    by_id: Positions,
    /// Leaves out the hidden columns.
    by_name: Positions,
    /// By the name in lower case. It has only the first column of each.
    by_lower_name: Positions,
    declared: Arc<Vec<usize>>,
    /// The inferred columns that could be the table's time, message or level.
    main_candidates: Arc<Vec<usize>>,
    /// Whether those have a time with hours. Of the times with no usual name, only the first could be chosen.
    has_inferred_time: bool,
    /// How many columns count towards [`SHOWN_COLUMNS`].
    counted: usize,
    /// The position of the first key that is past them.
    first_later_key: Option<usize>,
}

/// A hash table of positions in the list, in shards. Each position is kept with its hash.
#[derive(Clone, Default)]
struct Positions(Vec<Arc<HashTable<(u32, u32)>>>);

impl Positions {
    /// The shard, the bits that are kept, and the hash that those stand for.
    fn split(hash: u64) -> (usize, u32, u64) {
        ((hash >> 32) as usize % SHARDS, hash as u32, Self::spread(hash as u32))
    }

    /// The table reads both the lowest and the highest bits of a hash.
    fn spread(kept: u32) -> u64 {
        u64::from(kept) << 32 | u64::from(kept)
    }

    fn find(&self, hash: u64, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let (shard, kept, hash) = Self::split(hash);
        let found = self.0.get(shard)?.find(hash, |&(other, position)| other == kept && is_wanted(position as usize));
        found.map(|&(_, position)| position as usize)
    }

    fn insert(&mut self, hash: u64, position: usize) {
        let (shard, kept, hash) = Self::split(hash);
        self.0.resize_with(SHARDS, Arc::default);
        Arc::make_mut(&mut self.0[shard]).insert_unique(hash, (kept, position as u32), |&(kept, _)| Self::spread(kept));
    }
}

impl Columns {
    /// Hidden ones included.
    pub fn len(&self) -> usize {
        self.pages.last().map_or(0, |last| (self.pages.len() - 1) * PAGE_COLUMNS + last.len())
    }

    /// True only of a schema that is being made.
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Goes over every key, so it is not for each query or write.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &ColumnSchema> + Clone {
        self.pages.iter().flat_map(|page| page.iter()).map(Arc::as_ref)
    }

    /// The column at a position, counted from 0.
    pub fn get(&self, position: usize) -> Option<&ColumnSchema> {
        self.pages.get(position / PAGE_COLUMNS)?.get(position % PAGE_COLUMNS).map(Arc::as_ref)
    }

    /// Where a column is in the table's order.
    #[inline]
    pub fn position(&self, id: ColumnId) -> Option<usize> {
        let has_id = |position| self.get(position).is_some_and(|column| column.id == id);
        // Ids count up from 1, so this is right until a column is dropped or moved.
        let guess = (id.0 as usize).wrapping_sub(1);
        if has_id(guess) { Some(guess) } else { self.by_id.find(self.hasher.hash_one(id), has_id) }
    }

    pub(super) fn named(&self, name: &str) -> Option<&ColumnSchema> {
        self.by_name.find(self.hasher.hash_one(name), |position| self[position].name == name).map(|at| &self[at])
    }

    pub(super) fn named_in_any_case(&self, name: &str) -> Option<&ColumnSchema> {
        let hash = self.hasher.hash_one(name.to_ascii_lowercase());
        self.by_lower_name.find(hash, |position| self[position].name.eq_ignore_ascii_case(name)).map(|at| &self[at])
    }

    pub(super) fn declared_positions(&self) -> &[usize] {
        &self.declared
    }

    pub(super) fn main_candidates(&self) -> &[usize] {
        &self.main_candidates
    }

    pub(super) fn first_later_key(&self) -> Option<usize> {
        self.first_later_key
    }

    pub(super) fn push(&mut self, column: ColumnSchema) {
        let position = self.len();
        self.by_id.insert(self.hasher.hash_one(column.id), position);
        if !column.is_hidden() {
            self.by_name.insert(self.hasher.hash_one(column.name.as_str()), position);
            if self.named_in_any_case(&column.name).is_none() {
                self.by_lower_name.insert(self.hasher.hash_one(column.name.to_ascii_lowercase()), position);
            }
        }
        let is_time = column.ty.is_temporal() && !column.ty.is_date();
        if !column.is_inferred() {
            Arc::make_mut(&mut self.declared).push(position);
        } else if has_usual_name(&column.name) || (is_time && !self.has_inferred_time) {
            Arc::make_mut(&mut self.main_candidates).push(position);
            self.has_inferred_time |= is_time;
        }
        if column.is_ordinary() && !column.could_be_extra() {
            self.counted += 1;
            if self.counted > SHOWN_COLUMNS && column.is_inferred() {
                self.first_later_key.get_or_insert(position);
            }
        }
        if position.is_multiple_of(PAGE_COLUMNS) {
            self.pages.push(Arc::default());
        }
        Arc::make_mut(&mut self.pages[position / PAGE_COLUMNS]).push(Arc::new(column));
    }

    /// Quick if the column only widens, or gets other indexes.
    pub(super) fn replace(&mut self, position: usize, column: ColumnSchema) {
        let old = &self[position];
        let is_number = |column: &ColumnSchema| column.ty.is_integer() || column.ty.is_float();
        let is_filed_alike = (old.id, &old.name, &old.role, old.is_inferred())
            == (column.id, &column.name, &column.role, column.is_inferred())
            && (old.ty == column.ty || (is_number(old) && is_number(&column)));
        Arc::make_mut(&mut self.pages[position / PAGE_COLUMNS])[position % PAGE_COLUMNS] = Arc::new(column);
        if !is_filed_alike {
            self.rearrange(|_| {});
        }
    }

    /// Any other change, for which the list is made anew.
    pub(super) fn rearrange(&mut self, change: impl FnOnce(&mut Vec<ColumnSchema>)) {
        let mut columns = Vec::from(std::mem::take(self));
        change(&mut columns);
        *self = columns.into();
    }
}

impl From<Vec<ColumnSchema>> for Columns {
    fn from(columns: Vec<ColumnSchema>) -> Self {
        let mut all = Self::default();
        columns.into_iter().for_each(|column| all.push(column));
        all
    }
}

impl From<Columns> for Vec<ColumnSchema> {
    fn from(columns: Columns) -> Self {
        columns.iter().cloned().collect()
    }
}

impl Index<usize> for Columns {
    type Output = ColumnSchema;

    fn index(&self, position: usize) -> &ColumnSchema {
        &self.pages[position / PAGE_COLUMNS][position % PAGE_COLUMNS]
    }
}

impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
