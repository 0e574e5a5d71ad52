//! Which column each value of a row goes to.

use foldhash::{HashMap, HashSet};
use grainlog_types::main_columns::TIME_NAME;
use grainlog_types::{ColumnType, Field};

use super::convert::{Domain, Stored};
use crate::row::{TIME_TYPE, extra_type};
use crate::{Column, Fill, Row, SPILL_SUFFIX};

const EXTRA_NAME: &str = "_extra";
/// From this many columns on, a new key goes to the `_extra` map. A sender that puts ids in its keys would otherwise
/// make every flush slower, and then be refused.
const MAX_COLUMNS: usize = 1000;

/// A table's columns, arranged for finding them by key.
pub(super) struct ColumnFinder {
    slots: Vec<Slot>,
    positions: HashMap<String, usize>,
    time: Option<usize>,
    /// The guess for the first key that is looked up in a row.
    first: usize,
    /// Counts the calls of `place`, so that no claim ever needs clearing.
    turn: u64,
    /// The row's values that their own columns cannot take, as text.
    misfits: Vec<Placement>,
    /// The row's values for which the table has no column left, each with its key and as text.
    extra: Vec<(String, Stored)>,
}

struct Slot {
    column: Column,
    domain: Domain,
    /// False for a computed column and for the time column: a key of such a name goes to the sibling.
    takes_keys: bool,
    /// The slot that was looked up after this one last time. Lines repeat their keys, so this spares most hashing.
    successor: usize,
    /// The position of `<key>_str`, once a misfit has found it.
    sibling: Option<usize>,
    /// The last turn in which a value claimed this column.
    claimed: u64,
}

/// A value that is ready for the column at a position.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub(super) column: usize,
    pub(super) value: Stored,
}

impl ColumnFinder {
    pub(super) fn new(columns: Vec<Column>) -> Self {
        let time = time_column(&columns);
        let positions = columns.iter().enumerate().rev().map(|(at, column)| (column.field.name.clone(), at)).collect();
        let slot = |(at, column): (usize, Column)| Slot {
            domain: Domain::of(&column.field.ty),
            takes_keys: column.fill != Fill::AlwaysComputed && time != Some(at),
            successor: 0,
            sibling: None,
            claimed: 0,
            column,
        };
        let slots = columns.into_iter().enumerate().map(slot).collect();
        Self { slots, positions, time, first: 0, turn: 0, misfits: Vec::new(), extra: Vec::new() }
    }

    pub(super) fn width(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub(super) fn column(&self, position: usize) -> &Column {
        &self.slots[position].column
    }

    /// What [`Stored::Extra`] stands for in the row that was last placed.
    pub(super) fn extra(&self) -> &[(String, Stored)] {
        &self.extra
    }

    /// Fills `placements` with at most one value for each column. If it returns any columns, the row cannot be placed
    /// until the table has them.
    pub(super) fn place(&mut self, row: &Row<'_>, time: i64, placements: &mut Vec<Placement>) -> Vec<Field> {
        self.turn += 1;
        self.misfits.clear();
        self.extra.clear();
        placements.clear();
        let mut new_keys = Vec::new();
        let (mut previous, mut has_repeats) = (None, false);
        // Backwards, so that of a repeated key the last value claims the column.
        for cell in row.cells.iter().rev() {
            let key = row.text(cell.key);
            let Some(column) = self.find(key, previous) else {
                if self.slots.len() < MAX_COLUMNS {
                    new_keys.push(Field::new(key, cell.value.column_type()));
                } else {
                    self.extra.push((key.to_owned(), Stored::text_of(cell)));
                }
                continue;
            };
            previous = Some(column);
            let slot = &mut self.slots[column];
            if !slot.claim(self.turn) {
                has_repeats = true;
                continue;
            }
            match slot.domain.convert(cell, row).filter(|_| slot.takes_keys) {
                Some(value) => placements.push(Placement { column, value }),
                None => self.misfits.push(Placement { column, value: Stored::text_of(cell) }),
            }
        }
        let has_time_column = self.place_time(time, row.time.is_some(), placements);
        let new_siblings = if self.misfits.is_empty() { Vec::new() } else { self.place_misfits(placements) };
        if has_time_column && new_keys.is_empty() && new_siblings.is_empty() {
            let is_placed = self.extra.is_empty() && !has_repeats;
            return if is_placed { Vec::new() } else { self.place_extra(row, has_repeats, placements) };
        }
        let new_time = (!has_time_column).then(|| Field::new(TIME_NAME, TIME_TYPE.nullable()));
        let mut names: HashSet<String> = new_time.iter().map(|field| field.name.clone()).collect();
        new_keys.retain(|field| names.insert(field.name.clone()));
        let new_siblings = new_siblings.into_iter().filter(|field| names.insert(field.name.clone()));
        let room = MAX_COLUMNS.saturating_sub(self.slots.len());
        new_time.into_iter().chain(new_keys.into_iter().rev().chain(new_siblings).take(room)).collect()
    }

    /// Returns the map's column if that is missing. Where `_extra` is something else, it is `_extra_2` and so forth.
    #[cold]
    fn place_extra(&mut self, row: &Row<'_>, has_repeats: bool, placements: &mut Vec<Placement>) -> Vec<Field> {
        // They were gathered backwards, so the first of a repeated key is its last value.
        let (mut seen, gathered) = (HashSet::default(), self.extra.len());
        self.extra.retain(|(key, _)| seen.insert(key.clone()));
        self.extra.reverse();
        if row.keeps_repeats && (has_repeats || self.extra.len() < gathered) {
            self.extra.extend(earlier_values(row));
        }
        if self.extra.is_empty() {
            return Vec::new();
        }
        let ty = extra_type();
        let mut name = EXTRA_NAME.to_owned();
        for number in 2.. {
            let Some(&column) = self.positions.get(&name) else { break };
            if self.slots[column].takes_keys && self.slots[column].column.field.ty == ty {
                placements.push(Placement { column, value: Stored::Extra });
                return Vec::new();
            }
            name = format!("{EXTRA_NAME}_{number}");
        }
        vec![Field::new(name, ty)]
    }

    /// False if the table has no place for a time, and needs one.
    #[inline]
    fn place_time(&mut self, time: i64, is_stated: bool, placements: &mut Vec<Placement>) -> bool {
        // A table whose only `ts` is computed has no time column, but it has the sibling.
        let Some(column) = self.time.or_else(|| self.positions.get(TIME_NAME).copied()) else { return false };
        match self.time.and_then(|_| self.slots[column].domain.cut_time(time)) {
            Some(value) => placements.push(Placement { column, value }),
            None if is_stated => self.misfits.push(Placement { column, value: Stored::Digits(time) }),
            None => {}
        }
        true
    }

    /// Puts each misfit in `<key>_str`. Where that is no String, or the row has its own value for it, the misfit moves
    /// on to `<key>_str_str` and so forth. Returns the siblings that are missing.
    fn place_misfits(&mut self, placements: &mut Vec<Placement>) -> Vec<Field> {
        let (mut missing, has_room) = (Vec::new(), self.slots.len() < MAX_COLUMNS);
        for &Placement { mut column, value } in self.misfits.iter().rev() {
            loop {
                let slot = &mut self.slots[column];
                let name = || format!("{}{SPILL_SUFFIX}", slot.column.field.name);
                let Some(sibling) = slot.sibling.or_else(|| self.positions.get(&name()).copied()) else {
                    if has_room {
                        missing.push(Field::new(name(), ColumnType::String.nullable()));
                    } else {
                        let mut key = name();
                        while self.extra.iter().any(|(taken, _)| *taken == key) {
                            key.push_str(SPILL_SUFFIX);
                        }
                        self.extra.push((key, value));
                    }
                    break;
                };
                slot.sibling = Some(sibling);
                column = sibling;
                let slot = &mut self.slots[column];
                if slot.takes_keys && matches!(slot.domain, Domain::Text) && slot.claim(self.turn) {
                    placements.push(Placement { column, value });
                    break;
                }
            }
        }
        missing
    }

    #[inline]
    fn find(&mut self, key: &str, previous: Option<usize>) -> Option<usize> {
        let guess = previous.map_or(self.first, |previous| self.slots[previous].successor);
        if self.slots.get(guess).is_some_and(|slot| slot.column.field.name == key) {
            return Some(guess);
        }
        let found = *self.positions.get(key)?;
        *previous.map_or(&mut self.first, |previous| &mut self.slots[previous].successor) = found;
        Some(found)
    }
}

impl Slot {
    /// False if another value of this turn's row has the column already.
    #[inline]
    fn claim(&mut self, turn: u64) -> bool {
        std::mem::replace(&mut self.claimed, turn) != turn
    }
}

/// The values of repeated keys that differ from their key's last one.
fn earlier_values(row: &Row<'_>) -> impl Iterator<Item = (String, Stored)> {
    let last: HashMap<_, _> = row.cells.iter().map(|cell| (row.text(cell.key), row.text(cell.written))).collect();
    let earlier = row.cells.iter().filter(move |cell| last.get(row.text(cell.key)) != Some(&row.text(cell.written)));
    earlier.map(|cell| (row.text(cell.key).to_owned(), Stored::text_of(cell)))
}

/// The best of the table's times that may be written and has hours. A column named `ts` will do with any type.
fn time_column(columns: &[Column]) -> Option<usize> {
    let suits = |Column { field, fill, time_rank }: &Column| {
        *fill != Fill::AlwaysComputed && (field.name == TIME_NAME || (time_rank.is_some() && !field.ty.is_date()))
    };
    let suitable = columns.iter().enumerate().filter(|(_, column)| suits(column));
    suitable.min_by_key(|(_, column)| column.time_rank.unwrap_or(usize::MAX)).map(|(position, _)| position)
}
