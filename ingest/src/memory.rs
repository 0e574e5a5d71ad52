//! A catalog that only remembers, for running the writer with no database: in tests, benchmarks and fuzzing.

use std::collections::{BTreeMap, HashMap};

use grainlog_types::keys::extra_type;
use grainlog_types::lossless::holds_integers;
use grainlog_types::main_columns::{TIME_NAME, TimeClues, message_column, rank_times};
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{ColumnType, Error, Field, Result};

use crate::row::TIME_TYPE;
use crate::{Batch, Catalog, Column, ColumnOrigin, FailedRow, HoldingCatalog, Rejection, TableState, Tables, Widening};

/// Tables in memory.
#[derive(Default)]
pub struct Memory {
    /// By name.
    pub tables: BTreeMap<String, Table>,
    /// The reason and the line.
    pub rejected: Vec<(String, Vec<u8>)>,
    /// The names that no table may have, each with its error.
    pub refused_names: HashMap<String, Error>,
    /// From this many columns on, a table has no room for keys.
    pub max_keys: Option<usize>,
    /// How often a table was asked to add columns.
    pub alterations: usize,
    /// How often one was asked for a column.
    pub look_ups: usize,
    created: usize,
}

/// One of them.
pub struct Table {
    state: State,
    /// Each with its name, at the position of its id.
    pub columns: Vec<(String, Column)>,
    ids: HashMap<String, usize>,
    /// As they were handed over.
    pub batches: Vec<Batch>,
}

/// A table at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    name: String,
    number: usize,
    changes: usize,
    time_column: Option<String>,
    declares_message: bool,
}

impl TableState for State {
    fn extends(&self, earlier: &Self) -> bool {
        self.number == earlier.number
    }

    fn time_column(&self) -> Option<String> {
        self.time_column.clone()
    }

    fn declares_message(&self) -> bool {
        self.declares_message
    }
}

impl Memory {
    /// Makes a table, in place of any of that name.
    pub fn declare(&mut self, name: &str, columns: Vec<(Field, ColumnOrigin)>) {
        self.created += 1;
        let written = columns.iter().filter(|(_, origin)| *origin != ColumnOrigin::Computed);
        let times: Vec<_> = written.map(|(field, _)| field.clone()).filter(|field| !field.ty.is_date()).collect();
        let time_column = rank_times(&times, |_| TimeClues::default()).first().map(|&best| times[best].name.clone());
        let declares_message = message_column(&times).is_some();
        let state = State { name: name.to_owned(), number: self.created, changes: 0, time_column, declares_message };
        let mut table = Table { state, columns: Vec::new(), ids: HashMap::new(), batches: Vec::new() };
        columns.into_iter().for_each(|(field, origin)| table.add(field, origin));
        self.tables.insert(name.to_owned(), table);
    }

    fn current(&mut self, state: &State) -> Option<&mut Table> {
        self.tables.get_mut(&state.name).filter(|table| table.state.extends(state))
    }
}

impl Table {
    fn add(&mut self, Field { name, ty }: Field, origin: ColumnOrigin) {
        self.state.changes += 1;
        self.ids.insert(name.clone(), self.columns.len());
        self.columns.push((name, Column { id: self.columns.len() as u32, ty, origin }));
    }

    /// For each row, the text of each value that it was given, by its column's name.
    pub fn rows(&self) -> Result<Vec<BTreeMap<String, String>>> {
        let mut rows = Vec::new();
        for batch in &self.batches {
            let first = rows.len();
            rows.resize(first + batch.rows, BTreeMap::new());
            for given in &batch.columns {
                let writer = ValueWriter::new(&given.values, &given.column.ty, Style::Raw)?;
                for at in 0..given.values.len() {
                    let mut text = Vec::new();
                    writer.write(at, &mut text);
                    let name = self.columns[given.column.id as usize].0.clone();
                    rows[first + given.row_of(at)].insert(name, String::from_utf8_lossy(&text).into_owned());
                }
            }
        }
        Ok(rows)
    }

    fn stays_exact(&self, id: usize, ty: &ColumnType) -> bool {
        let mut given = self.batches.iter().flat_map(|batch| &batch.columns);
        given.all(|given| given.column.id as usize != id || holds_integers(ty, &given.values))
    }
}

impl Tables for Memory {
    type Table = State;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<State> {
        if let Some(error) = self.refused_names.get(name) {
            return Err(error.clone());
        }
        if !self.tables.contains_key(name) {
            self.declare(name, vec![(Field::new(TIME_NAME, TIME_TYPE), ColumnOrigin::Declared)]);
        }
        self.alterations += usize::from(!wanted.is_empty());
        let table = self.tables.get_mut(name).expect("it was just made");
        for field in wanted {
            let has_room = self.max_keys.is_none_or(|most| table.columns.len() < most) || field.ty == extra_type();
            if has_room && !table.ids.contains_key(&field.name) {
                table.add(field.clone(), ColumnOrigin::Inferred);
            }
        }
        Ok(table.state.clone())
    }

    fn column(&mut self, state: &State, name: &str) -> Result<Option<Column>> {
        self.look_ups += 1;
        Ok(self.current(state).and_then(|table| Some(table.columns[*table.ids.get(name)?].1.clone())))
    }

    fn widen(&mut self, state: &State, to: &Field) -> Result<Widening<State>> {
        let Some(table) = self.current(state) else { return Ok(Widening::Refused) };
        let Some(&id) = table.ids.get(&to.name).filter(|&&id| table.stays_exact(id, &to.ty)) else {
            return Ok(Widening::Refused);
        };
        table.columns[id].1.ty = to.ty.clone();
        table.state.changes += 1;
        Ok(Widening::Done(table.state.clone()))
    }
}

impl Catalog for Memory {
    fn append(&mut self, state: &State, batch: Batch) -> Result<()> {
        if let Some(table) = self.current(state) {
            table.batches.push(batch);
        }
        Ok(())
    }

    fn reject(&mut self, reason: &str, line: &[u8]) {
        self.rejected.push((reason.to_owned(), line.to_vec()));
    }
}

impl HoldingCatalog for Memory {
    fn hold(&mut self, state: &State, batch: Batch) -> Result<Vec<FailedRow>> {
        self.append(state, batch).map(|()| Vec::new())
    }

    fn reject(&mut self, rejection: &Rejection) {
        Catalog::reject(self, &rejection.reason, rejection.excerpt.as_bytes());
    }
}
