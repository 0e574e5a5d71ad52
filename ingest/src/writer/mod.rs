//! From rows of any format to batches of columns.

mod batch;
mod column;
mod convert;
mod finder;

use foldhash::HashMap;
use grainlog_types::{ErrorCode, Field, Result};

use self::batch::Batches;
use self::finder::{ColumnFinder, Placement};
use crate::{Catalog, Row};

/// Gathers one source's rows by table, and makes tables and columns as they are needed.
///
/// After an error, some of the rows that it was given are not stored.
pub struct RowWriter<C: Catalog> {
    catalog: C,
    tables: Vec<OpenTable<C::Table>>,
    positions: HashMap<String, usize>,
    /// The position of the last row's table, which is nearly always the next row's.
    latest: usize,
    placements: Vec<Placement>,
    arrival: Arrival,
    pending_bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Arrival {
    number: u64,
    time: i64,
}

struct OpenTable<T> {
    name: String,
    table: T,
    /// The number of the last arrival since which the catalog has confirmed `table`.
    confirmed: u64,
    finder: ColumnFinder,
    batches: Batches,
}

impl<C: Catalog> RowWriter<C> {
    /// With no rows yet.
    pub fn new(catalog: C) -> Self {
        Self {
            catalog,
            tables: Vec::new(),
            positions: HashMap::default(),
            latest: 0,
            placements: Vec::new(),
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
        let mut found = self.confirmed_position(row.table);
        let mut wanted = Vec::new();
        loop {
            if let Some(position) = found {
                let OpenTable { finder, batches, .. } = &mut self.tables[position];
                wanted = finder.place(row, row.time.unwrap_or(self.arrival.time), &mut self.placements);
                if wanted.is_empty() {
                    self.pending_bytes += batches.push(finder, row, &self.placements);
                    self.latest = position;
                    return Ok(());
                }
            }
            found = self.look_up(row, &wanted)?;
            if found.is_none() {
                return Ok(());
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
        self.placements = Vec::new();
        self.catalog.flush_rejected()?;
        self.tables.drain(..).try_for_each(|open| open.close(&mut self.catalog))
    }

    fn confirmed_position(&self, name: &str) -> Option<usize> {
        let is_latest = self.tables.get(self.latest).is_some_and(|open| open.name == name);
        let position = if is_latest { self.latest } else { *self.positions.get(name)? };
        (self.tables[position].confirmed == self.arrival.number).then_some(position)
    }

    /// The position of the row's table as the catalog now has it, or `None` if that has rejected the row.
    #[cold]
    fn look_up(&mut self, row: &Row<'_>, wanted: &[Field]) -> Result<Option<usize>> {
        let mut found = self.catalog.table(row.table, wanted);
        // Other writers may have taken the room since the finder was made, and a fresh finder would ask for less.
        if found.as_ref().is_err_and(|error| error.code == ErrorCode::LimitExceeded) && !wanted.is_empty() {
            let current = self.catalog.table(row.table, &[])?;
            if self.tables.iter().all(|open| open.table != current) {
                found = Ok(current);
            }
        }
        let table = match found {
            Err(error) if matches!(error.code, ErrorCode::BadArguments | ErrorCode::LimitExceeded) => {
                self.catalog.reject(&error.message, row.source);
                return Ok(None);
            }
            other => other?,
        };
        let confirmed = self.arrival.number;
        let position = *self.positions.entry(row.table.to_owned()).or_insert(self.tables.len());
        if let Some(open) = self.tables.get_mut(position).filter(|open| open.table == table) {
            open.confirmed = confirmed;
            return Ok(Some(position));
        }
        let finder = ColumnFinder::new(self.catalog.columns(&table));
        let fresh = OpenTable { name: row.table.to_owned(), table, confirmed, batches: Batches::new(&finder), finder };
        match self.tables.get_mut(position) {
            Some(open) => {
                self.pending_bytes -= open.batches.bytes();
                std::mem::replace(open, fresh).close(&mut self.catalog)?;
            }
            None => self.tables.push(fresh),
        }
        Ok(Some(position))
    }
}

impl<T> OpenTable<T> {
    fn close(self, catalog: &mut impl Catalog<Table = T>) -> Result<()> {
        let batches = self.batches.finish(&self.finder);
        if batches.is_empty() { Ok(()) } else { catalog.append(&self.table, batches) }
    }
}
