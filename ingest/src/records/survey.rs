//! The columns that some rows need, each with a type from all of its key's values, as the first may be a poor guide.

use foldhash::{HashMap, HashSet};
use grainlog_types::lossless::holds_integer;
use grainlog_types::{ColumnType, Field};

use super::Records;
use crate::Row;
use crate::row::{Cell, Value};

/// How much a format says of its values' types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Typing {
    #[default]
    Stated,
    /// JSON writes a float that is whole as it writes an integer.
    AllButNumbers,
    /// In CSV and logfmt, text may look like a number too.
    BySpelling,
}

/// The kinds of value that each table's keys have.
pub(super) struct Survey<'a> {
    typing: Typing,
    tables: HashMap<&'a str, HashMap<&'a str, ValueTally>>,
}

#[derive(Default)]
struct ValueTally {
    /// The last row that had the key, counted from 1.
    last_row: usize,
    /// The numbers of the row and the cell in which the key first came.
    place: (usize, usize),
    /// Whether some record has it as its own key, and not as a derived one.
    is_own: bool,
    first: Option<Value>,
    /// The first that is no number in quotes.
    first_unquoted: Option<Value>,
    has_floats: bool,
    /// Of the integers and zero.
    min: i128,
    max: i128,
    has_codes: bool,
    values: usize,
    texts: usize,
    numbers: usize,
}

impl Records {
    pub(super) fn survey(&self) -> Survey<'_> {
        let mut tables: HashMap<_, HashMap<_, ValueTally>> = HashMap::default();
        for (row, number) in self.rows().zip(1..) {
            let keys = tables.entry(row.table).or_default();
            // Backwards, as of a repeated key only the last value counts.
            for (at, cell) in row.cells.iter().enumerate().rev() {
                let new = || ValueTally { place: (number, at), ..ValueTally::default() };
                let tally = keys.entry(row.text(cell.key)).or_insert_with(new);
                tally.is_own |= at < row.cells.len() - row.derived_cells;
                if std::mem::replace(&mut tally.last_row, number) != number {
                    tally.add(cell, &row);
                }
            }
        }
        Survey { typing: self.typing, tables }
    }

    /// Each table's keys.
    pub fn keys(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
        let mut tables: HashMap<_, HashSet<_>> = HashMap::default();
        let mut previous: Option<Row<'_>> = None;
        for row in self.rows() {
            // Most keys are where the last row had them, and need no hashing.
            let known =
                previous.replace(row).filter(|previous| previous.table == row.table).map_or(&[][..], |row| row.cells);
            let is_known =
                |at: usize, cell: &Cell| known.get(at).is_some_and(|known| row.bytes(known.key) == row.bytes(cell.key));
            let others = row.cells.iter().enumerate().filter(|(at, cell)| !is_known(*at, cell));
            tables.entry(row.table).or_default().extend(others.map(|(_, cell)| row.text(cell.key)));
        }
        tables.into_iter().map(|(table, keys)| (table, keys.into_iter()))
    }
}

impl Survey<'_> {
    /// In the order in which their keys came. A key whose values decide no type is left out.
    pub(super) fn columns(&self, table: &str, takes_derived: bool) -> Vec<Field> {
        let keys = self.tables.get(table).into_iter().flatten();
        let mut keys: Vec<_> = keys.filter(|(_, tally)| takes_derived || tally.is_own).collect();
        keys.sort_unstable_by_key(|(_, tally)| tally.place);
        keys.into_iter().filter_map(|(key, tally)| Some(Field::new(*key, tally.column_type(self.typing)?))).collect()
    }
}

impl ValueTally {
    fn add(&mut self, cell: &Cell, row: &Row<'_>) {
        let Some(value) = row.deciding_value(cell) else { return };
        self.first.get_or_insert(value);
        if self.first_unquoted.is_none() && row.quoted_number(cell).is_none() {
            self.first_unquoted = Some(value);
        }
        self.values += usize::from(!cell.written.is_empty());
        self.numbers += usize::from(value.is_number());
        match value {
            Value::Float(_) => self.has_floats = true,
            Value::Signed(number) | Value::Unsigned(number) => {
                (self.min, self.max) = (self.min.min(number), self.max.max(number));
            }
            Value::Code => self.has_codes = true,
            Value::Text => self.texts += usize::from(!cell.written.is_empty()),
            _ => {}
        }
    }

    fn column_type(&self, typing: Typing) -> Option<ColumnType> {
        let first = self.first_unquoted.filter(|value| value.is_number()).or(self.first)?;
        let is_most = |count| typing == Typing::BySpelling && count * 2 > self.values;
        let number = match first {
            _ if self.has_codes || is_most(self.texts) => return Some(Value::Text.column_type()),
            Value::Signed(_) | Value::Unsigned(_) => first,
            Value::Text if is_most(self.numbers) => Value::Signed(0),
            _ => return Some(first.column_type()),
        };
        let holds_all = |ty: &ColumnType| holds_integer(ty, self.min) && holds_integer(ty, self.max);
        let float = (self.has_floats && typing != Typing::Stated).then_some(Value::Float(0.0));
        let choices = float.into_iter().chain([number, Value::Signed(0), Value::Unsigned(0)]);
        Some(choices.map(Value::column_type).find(holds_all).unwrap_or_else(|| number.column_type()))
    }
}
