//! Turns records into batches for a catalog that holds them, so that they can be stored in one step later.

use std::cell::LazyCell;
use std::collections::HashMap;

use grainlog_types::{Field, Result};

use super::{Records, Rejection};
use crate::{Batch, Catalog, Column, RowWriter, TableState, Tables, Widening};

/// Rows are handed over in parts of this size, so that the catalog can count their memory as it grows. They may take
/// far more than their records, which keep what they share only once.
const PART_BYTES: usize = 8 << 20;

/// Where rows wait until their sender has them stored. Unlike a [`Catalog`], it leaves the
/// rows that it cannot take to its caller, who still has their lines.
pub trait HoldingCatalog: Tables {
    /// These rows are about to be handed over. A catalog for which each question is costly can ask for their keys at once.
    fn expect(&mut self, _records: &Records) {}

    /// Keeps rows. Returns those that the table cannot take, in order.
    fn hold(&mut self, table: &Self::Table, batch: Batch) -> Result<Vec<FailedRow>>;

    /// Records input that gave no row.
    fn reject(&mut self, rejection: &Rejection);
}

/// A row on which an expression of its table fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedRow {
    /// Its number among the rows that were handed over with it, from 0.
    pub number: usize,
    /// For the sender to read.
    pub reason: String,
}

impl Records {
    /// Has the catalog hold the rows, with the tables and columns that they need, and record all that gave no row.
    /// Returns those, in order. A row with no time takes `arrival`, in nanoseconds since 1970.
    pub fn hand_to(&self, catalog: &mut impl HoldingCatalog, arrival: i64) -> Result<Vec<Rejection>> {
        catalog.expect(self);
        let survey = LazyCell::new(|| self.survey());
        let (handed, failed) = Default::default();
        let mut writer = RowWriter::new(Handover { catalog, handed, failed, refusal: None });
        writer.note_arrival(arrival);
        let mut refused = Vec::new();
        for (number, row) in self.rows().enumerate() {
            row.warm();
            writer.write_among(&row, |takes_derived| survey.columns(row.table, takes_derived))?;
            refused.extend(writer.catalog().refusal.take().map(|reason| (number, reason)));
            if writer.pending_bytes() >= PART_BYTES {
                writer.flush()?;
            }
        }
        writer.flush()?;
        let failed = self.number_among_all(std::mem::take(&mut writer.catalog().failed), &refused);
        drop(writer);

        let unstored = refused.into_iter().chain(failed).map(|(number, reason)| self.rejection_of(number, reason));
        let mut rejections: Vec<_> = self.rejections.iter().cloned().chain(unstored).collect();
        rejections.sort_by_key(|rejection| rejection.position);
        rejections.iter().for_each(|rejection| catalog.reject(rejection));
        Ok(rejections)
    }

    /// Turns rows' numbers within their tables into their numbers among all. The `refused` reached no table.
    fn number_among_all(
        &self,
        mut failed: HashMap<(String, usize), String>,
        refused: &[(usize, String)],
    ) -> Vec<(usize, String)> {
        if failed.is_empty() {
            return Vec::new();
        }
        let mut counts = HashMap::new();
        let placed =
            self.rows().enumerate().filter(|(number, _)| refused.binary_search_by_key(number, |row| row.0).is_err());
        let numbered = placed.filter_map(|(number, row)| {
            let count = counts.entry(row.table).and_modify(|count| *count += 1).or_insert(0);
            Some((number, failed.remove(&(row.table.to_owned(), *count))?))
        });
        numbered.collect()
    }
}

/// Stands between the writer and the catalog, to note which rows fail.
struct Handover<'a, C> {
    catalog: &'a mut C,
    /// How many rows each table has been handed.
    handed: HashMap<String, usize>,
    /// Why rows failed, by their table and their number within it.
    failed: HashMap<(String, usize), String>,
    /// Why the row at hand was rejected.
    refusal: Option<String>,
}

#[derive(PartialEq)]
struct NamedTable<T>(String, T);

impl<T: TableState> TableState for NamedTable<T> {
    fn extends(&self, earlier: &Self) -> bool {
        self.1.extends(&earlier.1)
    }

    fn time_column(&self) -> Option<String> {
        self.1.time_column()
    }

    fn declares_message(&self) -> bool {
        self.1.declares_message()
    }
}

impl<C: HoldingCatalog> Tables for Handover<'_, C> {
    type Table = NamedTable<C::Table>;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<Self::Table> {
        Ok(NamedTable(name.to_owned(), self.catalog.table(name, wanted)?))
    }

    fn column(&mut self, NamedTable(_, table): &Self::Table, name: &str) -> Result<Option<Column>> {
        self.catalog.column(table, name)
    }

    fn widen(&mut self, NamedTable(name, table): &Self::Table, to: &Field) -> Result<Widening<Self::Table>> {
        Ok(self.catalog.widen(table, to)?.map(|table| NamedTable(name.clone(), table)))
    }
}

impl<C: HoldingCatalog> Catalog for Handover<'_, C> {
    fn append(&mut self, NamedTable(name, table): &Self::Table, batch: Batch) -> Result<()> {
        let handed = self.handed.entry(name.clone()).or_default();
        let first = std::mem::replace(handed, *handed + batch.rows);
        let failed = self.catalog.hold(table, batch)?;
        self.failed.extend(failed.into_iter().map(|row| ((name.clone(), first + row.number), row.reason)));
        Ok(())
    }

    fn reject(&mut self, reason: &str, _line: &[u8]) {
        self.refusal = Some(reason.to_owned());
    }
}
