//! The keys that a batch has met, each with its column.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::main_columns::LEVEL_NAME;
use grainlog_types::{ColumnType, Result};

use super::convert::Domain;
use crate::row::{Cell, Span, Value};
use crate::{Column, ColumnOrigin, Row};

/// What a key takes beside its name.
const KEY_BYTES: usize = 256;

/// The types among which a number column that ingest made may change, in order of preference.
const NUMBER_TYPES: [ColumnType; 3] = [ColumnType::Int64, ColumnType::UInt64, ColumnType::Float64];

/// Keys are numbered from 0, as they are met.
pub(super) type KeyNumber = usize;

/// Asks the table for its column of a name.
pub(super) type LookUp<'a> = dyn FnMut(&str) -> Result<Option<Column>> + 'a;

#[derive(Default)]
pub(super) struct Keys {
    keys: Vec<Key>,
    numbers: HashMap<Arc<str>, KeyNumber>,
    /// The guess for the first key that is looked up in a row.
    first: KeyNumber,
    bytes: usize,
}

pub(super) struct Key {
    pub(super) name: Arc<str>,
    /// `None` if the table had none when it was last asked.
    pub(super) column: Option<Column>,
    /// The values that the key may put in its column.
    pub(super) domain: Domain,
    /// The key that was looked up after this one last time. Lines repeat their keys, so this spares most hashing.
    successor: KeyNumber,
    /// `<key>_str`, once a misfit has needed it.
    sibling: Option<KeyNumber>,
    /// The last turn in which a value claimed this key.
    claimed: u64,
    /// Which of [`NUMBER_TYPES`] have been tried. The table's answer would hardly change within one batch.
    tried_types: [bool; NUMBER_TYPES.len()],
}

impl Keys {
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.keys.len()
    }

    /// About how much memory they take.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The key of a cell, which is looked up after the key `previous` of the same row.
    #[inline]
    pub(super) fn find(
        &mut self,
        row: &Row<'_>,
        name: Span,
        previous: Option<KeyNumber>,
        look_up: &mut LookUp<'_>,
    ) -> Result<KeyNumber> {
        let guess = previous.map_or(self.first, |previous| self.keys[previous].successor);
        if self.keys.get(guess).is_some_and(|key| key.name.as_bytes() == row.bytes(name)) {
            return Ok(guess);
        }
        let found = self.named(row.text(name), look_up)?;
        *previous.map_or(&mut self.first, |previous| &mut self.keys[previous].successor) = found;
        Ok(found)
    }

    /// `None` if it has not been met.
    #[inline]
    pub(super) fn known(&self, name: &str) -> Option<KeyNumber> {
        self.numbers.get(name).copied()
    }

    #[inline]
    pub(super) fn named(&mut self, name: &str, look_up: &mut LookUp<'_>) -> Result<KeyNumber> {
        self.known(name).map_or_else(|| Ok(self.add(name.into(), look_up(name)?)), Ok)
    }

    pub(super) fn sibling_of(&mut self, key: KeyNumber, look_up: &mut LookUp<'_>) -> Result<KeyNumber> {
        let sibling = match self.keys[key].sibling {
            Some(sibling) => sibling,
            None => self.named(&format!("{}{SPILL_SUFFIX}", self.keys[key].name), look_up)?,
        };
        self.keys[key].sibling = Some(sibling);
        Ok(sibling)
    }

    #[cold]
    fn add(&mut self, name: Arc<str>, column: Option<Column>) -> KeyNumber {
        self.bytes += KEY_BYTES + name.len();
        self.numbers.insert(name.clone(), self.keys.len());
        let (domain, tried_types) = (Domain::Empty, Default::default());
        let mut key = Key { name, column: None, domain, successor: 0, sibling: None, claimed: 0, tried_types };
        key.set_column(column);
        self.keys.push(key);
        self.keys.len() - 1
    }
}

impl Index<KeyNumber> for Keys {
    type Output = Key;

    #[inline]
    fn index(&self, number: KeyNumber) -> &Key {
        &self.keys[number]
    }
}

impl IndexMut<KeyNumber> for Keys {
    #[inline]
    fn index_mut(&mut self, number: KeyNumber) -> &mut Key {
        &mut self.keys[number]
    }
}

impl Key {
    pub(super) fn set_column(&mut self, column: Option<Column>) {
        self.domain = match column.as_ref().map(|column| (column.origin, Domain::of(&column.ty))) {
            None | Some((ColumnOrigin::Computed, _)) => Domain::Empty,
            Some((ColumnOrigin::Inferred, Domain::Text)) if *self.name == *LEVEL_NAME => Domain::Level,
            Some((_, domain)) => domain,
        };
        self.column = column;
    }

    /// False if another value of this turn's row has the key already.
    #[inline]
    pub(super) fn claim(&mut self, turn: u64) -> bool {
        std::mem::replace(&mut self.claimed, turn) != turn
    }

    pub(super) fn is_inferred_number(&self) -> bool {
        matches!(self.domain, Domain::Integer(_) | Domain::Float64)
            && self.column.as_ref().is_some_and(|column| column.origin == ColumnOrigin::Inferred)
    }

    /// The next type to try for an inferred number column that cannot take the cell. None is given twice.
    pub(super) fn next_wider_type(&mut self, cell: &Cell, row: &Row<'_>) -> Option<ColumnType> {
        // Floats stay floats, even while they are all whole.
        if matches!(self.domain, Domain::Float64) {
            return None;
        }
        let cell = Cell { value: row.quoted_number(cell).unwrap_or(cell.value), ..*cell };
        // An id that happens to be exact as a float must not turn its column into one.
        let suits = |ty: &ColumnType| {
            (ty.is_integer() || matches!(cell.value, Value::Float(_))) && Domain::of(ty).convert(&cell, row).is_some()
        };
        let (ty, tried) =
            NUMBER_TYPES.into_iter().zip(&mut self.tried_types).find(|(ty, tried)| !**tried && suits(ty))?;
        *tried = true;
        Some(ty.nullable())
    }
}
