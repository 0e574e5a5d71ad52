//! From rows of any format to batches of columns.

mod batch;
mod column;
mod convert;
mod finder;
mod keys;
mod table;

use foldhash::HashMap;
use grainlog_types::{Field, Result};

use self::table::{Attempt, OpenTable, refusal};
use crate::{Catalog, Row};

/// Gathers one source's rows by table, and makes tables and columns as they are needed.
///
/// After an error, some of the rows that it was given are not stored.
pub struct RowWriter<C: Catalog> {
    catalog: C,
    /// Each with the number of the last arrival since which the catalog has confirmed it.
    tables: Vec<(OpenTable<C::Table>, u64)>,
    positions: HashMap<String, usize>,
    /// The position of the last row's table, which is nearly always the next row's.
    latest: usize,
    arrival: Arrival,
    pending_bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Arrival {
    number: u64,
    time: i64,
}

impl<C: Catalog> RowWriter<C> {
    /// With no rows yet.
    pub fn new(catalog: C) -> Self {
        Self {
            catalog,
            tables: Vec::new(),
            positions: HashMap::default(),
            latest: 0,
            arrival: Arrival::default(),
            pending_bytes: 0,
        }
    }

    /// Where the rows go.
    pub fn catalog(&mut self) -> &mut C {
        &mut self.catalog
    }

    /// Says that more input has arrived, at `time` in nanoseconds since 1970. Its rows take that time if they have
    /// none, and their tables are looked up afresh, so that none goes to a table that was dropped before it came.
    pub fn note_arrival(&mut self, time: i64) {
        self.arrival = Arrival { number: self.arrival.number + 1, time };
    }

    /// Adds a row. One whose table or columns cannot be made is rejected, which is no error.
    pub fn write(&mut self, row: &Row<'_>) -> Result<()> {
        self.write_among(row, |_| Vec::new())
    }

    /// As [`Self::write`], for a row that is one of many. At its table's first new key, `columns_ahead` is asked for the
    /// columns of all those rows, which are then added in one step. It is told whether the table takes derived keys.
    #[inline]
    pub(crate) fn write_among(&mut self, row: &Row<'_>, columns_ahead: impl Fn(bool) -> Vec<Field>) -> Result<()> {
        let time = row.time.unwrap_or(self.arrival.time);
        let Some(position) = self.confirmed_position(row.table).map_or_else(|| self.look_up(row), |at| Ok(Some(at)))?
        else {
            return Ok(());
        };
        self.latest = position;
        loop {
            let (open, _) = &mut self.tables[position];
            let bytes_before = open.bytes();
            let attempt = open.try_add(row, time, &columns_ahead, &mut self.catalog)?;
            self.pending_bytes += open.bytes() - bytes_before;
            match attempt {
                Attempt::Added => return Ok(()),
                Attempt::TryAgain => {}
                Attempt::Replaced(table) => self.open(position, row.table, table)?,
                Attempt::Refused(reason) => {
                    self.catalog.reject(&reason, row.source);
                    return Ok(());
                }
            }
        }
    }

    /// About how much memory the rows since the last flush take. It is zero only if there are none.
    pub fn pending_bytes(&self) -> usize {
        self.pending_bytes
    }

    /// Hands every row to the catalog, and frees their memory.
    pub fn flush(&mut self) -> Result<()> {
        self.pending_bytes = 0;
        self.positions.clear();
        self.catalog.flush_rejected()?;
        self.tables.drain(..).try_for_each(|(open, _)| open.close(&mut self.catalog))
    }

    fn confirmed_position(&self, name: &str) -> Option<usize> {
        let is_latest = self.tables.get(self.latest).is_some_and(|(open, _)| open.name == name);
        let position = if is_latest { self.latest } else { *self.positions.get(name)? };
        (self.tables[position].1 == self.arrival.number).then_some(position)
    }

    /// The position of the row's table as the catalog now has it, or `None` if that has rejected the row.
    #[cold]
    fn look_up(&mut self, row: &Row<'_>) -> Result<Option<usize>> {
        let table = match self.catalog.table(row.table, &[]) {
            Ok(table) => table,
            Err(error) => {
                self.catalog.reject(&refusal(error)?, row.source);
                return Ok(None);
            }
        };
        let position = self.positions.get(row.table).copied().unwrap_or(self.tables.len());
        match self.tables.get_mut(position).filter(|(open, _)| open.is_made_for(&table)) {
            Some((_, confirmed)) => *confirmed = self.arrival.number,
            None => self.open(position, row.table, table)?,
        }
        Ok(Some(position))
    }

    /// Starts a batch at a position, and hands over any that was there.
    fn open(&mut self, position: usize, name: &str, table: C::Table) -> Result<()> {
        let fresh = (OpenTable::new(name, table, &mut self.catalog)?, self.arrival.number);
        self.pending_bytes += fresh.0.bytes();
        let Some(place) = self.tables.get_mut(position) else {
            self.positions.insert(name.to_owned(), position);
            self.tables.push(fresh);
            return Ok(());
        };
        let (earlier, _) = std::mem::replace(place, fresh);
        self.pending_bytes -= earlier.bytes();
        earlier.close(&mut self.catalog)
    }
}
