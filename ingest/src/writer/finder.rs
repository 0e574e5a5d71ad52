//! Which column each value of a row goes to.

use std::sync::Arc;

use foldhash::HashMap;
use grainlog_types::keys::{EXTRA_NAME, extra_type};
use grainlog_types::main_columns::TIME_NAME;
use grainlog_types::{ColumnType, Field, Result};

use super::convert::{Domain, Stored};
use super::keys::{KeyNumber, Keys, LookUp};
use crate::row::{Cell, TIME_TYPE};
use crate::{Column, ColumnOrigin, Row, TableState};

/// Places one row at a time. It knows only the keys that it has met, however many the table has.
#[derive(Default)]
pub(super) struct ColumnFinder {
    keys: Keys,
    /// The time column, with the times that it takes. `None` if the table has no place for a time.
    time: Option<(KeyNumber, Domain)>,
    /// Whether the table has had no room for a column.
    is_full: bool,
    /// Counts the calls of `place`, so that no claim ever needs clearing.
    turn: u64,
    placements: Vec<Placement>,
    /// The row's values that go to their keys' siblings, as text.
    misfits: Vec<Placement>,
    /// The row's values for which the table has no column left, each with its key and as text.
    extra: Vec<(Arc<str>, Stored)>,
    pub(super) needs: Needs,
}

/// A value that is ready for the column of a key.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub(super) key: KeyNumber,
    pub(super) value: Stored,
}

/// What the table must gain before a row can be placed.
#[derive(Default)]
pub(super) struct Needs {
    /// A column without which the row must be rejected. The table adds it even if it has no room for keys.
    pub(super) essential: Option<Field>,
    /// Whether one of the row's own keys has no column, be it only for want of a type.
    pub(super) has_new_key: bool,
    pub(super) columns: Vec<Field>,
    pub(super) widenings: Vec<(KeyNumber, ColumnType)>,
}

impl Needs {
    #[inline]
    pub(super) fn are_met(&self) -> bool {
        self.essential.is_none() && self.columns.is_empty() && self.widenings.is_empty()
    }
}

impl ColumnFinder {
    #[inline]
    pub(super) fn keys(&self) -> &Keys {
        &self.keys
    }

    /// At most one value for each column, from the row that was last placed.
    #[inline]
    pub(super) fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// What [`Stored::Extra`] stands for in that row.
    #[inline]
    pub(super) fn extra(&self) -> &[(Arc<str>, Stored)] {
        &self.extra
    }

    /// Takes the table's own time column, or else a `ts` of any type. A key of that name then goes to the sibling.
    pub(super) fn find_time(&mut self, table: &impl TableState, look_up: &mut LookUp<'_>) -> Result<()> {
        if self.time.is_none() {
            let key = self.keys.named(table.time_column().as_deref().unwrap_or(TIME_NAME), look_up)?;
            let has_column = self.keys[key].column.is_some();
            self.time = has_column.then(|| (key, std::mem::replace(&mut self.keys[key].domain, Domain::Empty)));
        }
        Ok(())
    }

    /// Learns what became of columns that the table was asked for. Returns whether it has them all.
    pub(super) fn note_added(&mut self, wanted: &[Field], look_up: &mut LookUp<'_>) -> Result<bool> {
        let mut has_all = true;
        for field in wanted {
            if let Some(key) = self.keys.known(&field.name).filter(|&key| self.keys[key].column.is_none()) {
                self.keys[key].set_column(look_up(&field.name)?);
                has_all &= self.keys[key].column.is_some();
            }
        }
        self.is_full |= !has_all;
        Ok(has_all)
    }

    pub(super) fn note_widened(&mut self, key: KeyNumber, ty: ColumnType) {
        let widened = self.keys[key].column.take().map(|column| Column { ty, ..column });
        self.keys[key].set_column(widened);
    }

    /// Fills [`Self::placements`], which are complete only if [`Self::needs`] are then met.
    #[inline]
    pub(super) fn place(&mut self, row: &Row<'_>, time: i64, look_up: &mut LookUp<'_>) -> Result<()> {
        self.turn += 1;
        self.placements.clear();
        self.misfits.clear();
        self.extra.clear();
        self.needs.has_new_key = false;
        let Some((time_key, times)) = self.time.clone() else {
            self.needs.essential = Some(Field::new(TIME_NAME, TIME_TYPE.nullable()));
            return Ok(());
        };
        let (mut previous, mut has_repeats) = (None, false);
        // Backwards, so that of a repeated key the last value claims the column.
        for cell in row.cells.iter().rev() {
            let number = self.keys.find(row, cell.key, previous, look_up)?;
            previous = Some(number);
            let key = &mut self.keys[number];
            if !key.claim(self.turn) {
                has_repeats = true;
                continue;
            }
            match key.domain.convert(cell, row) {
                Some(value) => self.placements.push(Placement { key: number, value }),
                None => self.place_unfit(number, cell, row),
            }
        }
        self.needs.columns.reverse();
        match times.cut_time(time) {
            Some(value) => self.placements.push(Placement { key: time_key, value }),
            None if row.time.is_some() => self.misfits.push(Placement { key: time_key, value: Stored::Digits(time) }),
            None => {}
        }
        while let Some(misfit) = self.misfits.pop() {
            self.place_in_sibling(misfit, look_up)?;
        }
        let keeps_earlier = has_repeats && row.keeps_repeats;
        if keeps_earlier || !self.extra.is_empty() { self.place_extra(row, keeps_earlier, look_up) } else { Ok(()) }
    }

    /// For a value whose key has no column, or one that does not take it as it is.
    #[cold]
    fn place_unfit(&mut self, number: KeyNumber, cell: &Cell, row: &Row<'_>) {
        let (key, text) = (&mut self.keys[number], Stored::text_of(cell));
        if key.column.is_none() {
            if self.is_full {
                return self.extra.push((key.name.clone(), text));
            }
            self.needs.has_new_key = true;
            if let Some(value) = row.deciding_value(cell) {
                return self.needs.columns.push(Field::new(&*key.name, value.column_type()));
            }
        } else if key.is_inferred_number() {
            if let Some(value) = key.domain.convert_quoted(cell, row) {
                self.placements.push(Placement { key: number, value });
            } else if let Some(ty) = key.next_wider_type(cell, row) {
                return self.needs.widenings.push((number, ty));
            }
        }
        self.misfits.push(Placement { key: number, value: text });
    }

    /// Puts a misfit in `<key>_str`. Where that is no String, or the row has its own value for it, the misfit moves on
    /// to `<key>_str_str` and so forth.
    fn place_in_sibling(&mut self, Placement { mut key, value }: Placement, look_up: &mut LookUp<'_>) -> Result<()> {
        loop {
            key = self.keys.sibling_of(key, look_up)?;
            let sibling = &mut self.keys[key];
            let is_missing = sibling.column.is_none();
            if !(is_missing || matches!(sibling.domain, Domain::Text)) || !sibling.claim(self.turn) {
                continue;
            }
            match is_missing {
                false => self.placements.push(Placement { key, value }),
                true if self.is_full => self.extra.push((sibling.name.clone(), value)),
                true => self.needs.columns.push(Field::new(&*sibling.name, ColumnType::String.nullable())),
            }
            return Ok(());
        }
    }

    /// Where `_extra` is something else than the map, that is `_extra_2` and so forth.
    #[cold]
    fn place_extra(&mut self, row: &Row<'_>, keeps_earlier: bool, look_up: &mut LookUp<'_>) -> Result<()> {
        self.extra.reverse();
        if keeps_earlier {
            self.extra.extend(earlier_values(row));
        }
        // The row's keys come first, as one of them may be named `_extra`.
        if self.extra.is_empty() || !self.needs.are_met() {
            return Ok(());
        }
        let (ty, mut name) = (extra_type(), EXTRA_NAME.to_owned());
        for number in 2.. {
            let key = self.keys.named(&name, look_up)?;
            let Some(column) = &self.keys[key].column else { break };
            if column.origin != ColumnOrigin::Computed && column.ty == ty {
                self.placements.push(Placement { key, value: Stored::Extra });
                return Ok(());
            }
            name = format!("{EXTRA_NAME}_{number}");
        }
        self.needs.essential = Some(Field::new(name, ty));
        Ok(())
    }
}

/// The values of repeated keys that differ from their key's last one.
fn earlier_values(row: &Row<'_>) -> impl Iterator<Item = (Arc<str>, Stored)> {
    let last: HashMap<_, _> = row.cells.iter().map(|cell| (row.text(cell.key), row.text(cell.written))).collect();
    let earlier = row.cells.iter().filter(move |cell| last.get(row.text(cell.key)) != Some(&row.text(cell.written)));
    earlier.map(|cell| (row.text(cell.key).into(), Stored::text_of(cell)))
}
