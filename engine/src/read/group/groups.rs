//! Numbers each distinct set of keys, counting from zero.
//!
//! Each key's values are numbered alone. Then the first two numbers make a pair that is numbered in turn, that and
//! the third another, and so on. So no key is ever hashed for each row when its page has codes.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use grainlog_index::{Domain, Scalar};
use hashbrown::HashMap;

use super::values::{Codes, Values};
use crate::codec::look_up;
use crate::column::{Column, Interner};

const UNSET: u32 = u32::MAX;
/// Pairs within these bounds, as those of a time bucket and a level are, are found by their position in a table.
const TABLE_FIRSTS: u32 = 1 << 14;
const TABLE_SECONDS: u32 = 32;

/// A number for each row.
pub(super) enum Ids {
    One(u32),
    Each(Vec<u32>),
}

impl Ids {
    pub(super) fn new(ids: Vec<u32>) -> Self {
        match ids[..] {
            [only] => Self::One(only),
            [first, .., last] if first == last && ids.iter().fold(true, |all, &id| all & (id == first)) => {
                Self::One(first)
            }
            _ => Self::Each(ids),
        }
    }

    /// Those of the first `rows`.
    pub(super) fn each(&self, rows: usize) -> Cow<'_, [u32]> {
        match self {
            Self::One(id) => vec![*id; rows].into(),
            Self::Each(ids) => ids.into(),
        }
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        match self {
            Self::One(id) => Self::One(*id),
            Self::Each(ids) => Self::Each(look_up(ids, rows)),
        }
    }
}

pub(super) struct Key {
    pub(super) domain: Domain,
    /// A range of words narrow enough that they are found by their position in a table, with no hashing.
    pub(super) dense: Option<RangeInclusive<u64>>,
}

pub(super) struct Groups {
    keys: Vec<Dictionary>,
    /// One for each key after the first.
    pairs: Vec<Pairs>,
}

impl Groups {
    pub(super) fn new(keys: &[Key]) -> Self {
        Self {
            keys: keys.iter().map(Dictionary::new).collect(),
            pairs: keys.iter().skip(1).map(|_| Pairs::default()).collect(),
        }
    }

    /// About how much memory the groups take.
    pub(super) fn bytes(&self) -> usize {
        const HASHED_BYTES: usize = 24;
        let of_key = |key: &Dictionary| {
            // A list that grows is held twice for a moment.
            let values = 2 * size_of_val(&key.values.words[..]);
            values + size_of_val(&key.table[..]) + HASHED_BYTES * key.words.len() + key.strings.bytes()
        };
        let of_pairs = |pairs: &Pairs| size_of_val(&pairs.members[..]) + HASHED_BYTES * pairs.others.len();
        self.keys.iter().map(of_key).chain(self.pairs.iter().map(of_pairs)).sum()
    }

    pub(super) fn len(&self) -> usize {
        self.pairs.last().map(|pairs| pairs.members.len()).or(self.keys.first().map(Dictionary::len)).unwrap_or(1)
    }

    /// The numbers of one key's values.
    pub(super) fn key_ids(&mut self, key: usize, values: &Values<'_>) -> Ids {
        let ids = self.value_ids(key, &values.column);
        match &values.codes {
            Codes::Listed(codes) if ids.len() > 1 => Ids::new(look_up(&ids, codes)),
            Codes::Listed(_) | Codes::Rows => Ids::new(ids),
        }
    }

    /// A number for each of the values.
    pub(super) fn value_ids(&mut self, key: usize, values: &Column) -> Vec<u32> {
        self.keys[key].ids(values)
    }

    /// The groups of rows that have these numbers in each key.
    pub(super) fn ids(&mut self, by_key: Vec<Ids>) -> Ids {
        let mut by_key = by_key.into_iter();
        let first = by_key.next().unwrap_or(Ids::One(0));
        by_key.zip(&mut self.pairs).fold(first, |firsts, (seconds, pairs)| {
            Ids::Each(match (firsts, seconds) {
                (Ids::One(first), Ids::One(second)) => return Ids::One(pairs.id(first, second)),
                (Ids::One(first), Ids::Each(mut seconds)) => {
                    seconds.iter_mut().for_each(|id| *id = pairs.id(first, *id));
                    seconds
                }
                (Ids::Each(mut firsts), Ids::One(second)) => {
                    firsts.iter_mut().for_each(|id| *id = pairs.id(*id, second));
                    firsts
                }
                (Ids::Each(mut firsts), Ids::Each(seconds)) => {
                    firsts.iter_mut().zip(seconds).for_each(|(id, second)| *id = pairs.id(*id, second));
                    firsts
                }
            })
        })
    }

    /// Each key's column, with a row for each group.
    pub(super) fn into_keys(mut self) -> Vec<Column> {
        let mut ids: Option<Vec<u32>> = None;
        let mut columns = Vec::new();
        while let Some(values) = self.keys.pop().map(Dictionary::into_values) {
            columns.push(match (self.pairs.pop(), ids.take()) {
                (Some(Pairs { members, .. }), wanted) => {
                    let (firsts, seconds): (Vec<_>, Vec<_>) = match wanted {
                        Some(wanted) => wanted.iter().map(|&id| members[id as usize]).unzip(),
                        None => members.into_iter().unzip(),
                    };
                    ids = Some(firsts);
                    values.take(&seconds)
                }
                (None, Some(wanted)) => values.take(&wanted),
                (None, None) => values,
            });
        }
        columns.reverse();
        columns
    }
}

/// One key's distinct values.
struct Dictionary {
    /// Its words. Strings stay in the interner until the end, so that they are held once.
    values: Column,
    /// For each word from `first` on, its number plus one.
    table: Vec<u32>,
    first: u64,
    words: HashMap<u64, u32>,
    strings: Interner,
    null: Option<u32>,
}

impl Dictionary {
    fn new(Key { domain, dense }: &Key) -> Self {
        Self {
            values: Column::new(*domain),
            table: vec![0; dense.as_ref().map_or(0, |dense| (dense.end() - dense.start()) as usize + 1)],
            first: dense.as_ref().map_or(0, |dense| *dense.start()),
            words: HashMap::new(),
            strings: Interner::default(),
            null: None,
        }
    }

    fn len(&self) -> usize {
        self.values.len() + self.strings.len()
    }

    fn into_values(mut self) -> Column {
        if self.values.domain == Domain::Bytes {
            self.values.strings = self.strings.into_strings();
            self.null.into_iter().for_each(|null| self.values.mark_null(null as usize));
        }
        self.values
    }

    #[inline]
    fn id(&mut self, value: Option<Scalar<'_>>) -> u32 {
        let next = self.values.len() as u32;
        let id = match value {
            None if self.values.domain == Domain::Bytes => {
                return *self.null.get_or_insert_with(|| self.strings.skip_id());
            }
            None => *self.null.get_or_insert(next),
            Some(Scalar::Word(word)) => match self.table.get_mut(word.wrapping_sub(self.first) as usize) {
                Some(slot @ 0) => {
                    *slot = next + 1;
                    next
                }
                Some(slot) => *slot - 1,
                None => *self.words.entry(word).or_insert(next),
            },
            Some(Scalar::Bytes(bytes)) => return self.strings.intern(bytes),
        };
        if id == next {
            self.values.push(value);
        }
        id
    }

    fn word_ids(&mut self, words: &[u64]) -> Vec<u32> {
        // A first pass with no branch on what it finds lets the cache misses overlap.
        let known = |word: &u64| self.table.get(word.wrapping_sub(self.first) as usize).map_or(0, |&slot| slot);
        let mut ids: Vec<_> = words.iter().map(|word| known(word).wrapping_sub(1)).collect();
        if !ids.contains(&UNSET) {
            return ids;
        }
        let mut previous = None;
        for (id, &word) in ids.iter_mut().zip(words).filter(|(id, _)| **id == UNSET) {
            *id = match previous {
                // Time buckets and sorted keys come in stretches.
                Some((same, id)) if same == word => id,
                _ => previous.insert((word, self.id(Some(Scalar::Word(word))))).1,
            };
        }
        ids
    }

    fn ids(&mut self, column: &Column) -> Vec<u32> {
        let mut ids = Vec::new();
        match column.domain {
            Domain::Bytes => self.strings.intern_all(column.len(), |position| column.bytes(position), &mut ids),
            _ if column.has_nulls() => ids.extend((0..column.len()).map(|position| self.id(column.get(position)))),
            _ => ids = self.word_ids(&column.words),
        }
        if column.domain == Domain::Bytes && column.has_nulls() {
            let null = self.id(None);
            ids.iter_mut().filter(|id| **id == UNSET).for_each(|id| *id = null);
        }
        ids
    }
}

#[derive(Default)]
struct Pairs {
    members: Vec<(u32, u32)>,
    table: Vec<u32>,
    others: HashMap<(u32, u32), u32>,
}

impl Pairs {
    #[inline(always)]
    fn id(&mut self, first: u32, second: u32) -> u32 {
        match self.table.get(first as usize * TABLE_SECONDS as usize + second as usize) {
            Some(&id) if id != UNSET && second < TABLE_SECONDS => id,
            _ => self.find_or_add(first, second),
        }
    }

    fn find_or_add(&mut self, first: u32, second: u32) -> u32 {
        let slot = if first < TABLE_FIRSTS && second < TABLE_SECONDS {
            let position = (first * TABLE_SECONDS + second) as usize;
            if position >= self.table.len() {
                self.table.resize(position + 1, UNSET);
            }
            &mut self.table[position]
        } else {
            self.others.entry((first, second)).or_insert(UNSET)
        };
        if *slot == UNSET {
            *slot = self.members.len() as u32;
            self.members.push((first, second));
        }
        *slot
    }
}
