//! Turns records into batches for a catalog that holds them, so that they can be stored in one step later.

use std::cell::OnceCell;
use std::collections::HashMap;

use grainlog_types::{Field, Result};

use super::survey::Survey;
use super::{Records, Rejection};
use crate::{Batch, Catalog, Column, RowWriter};

/// Rows are handed over in parts of this size, so that the catalog can count their memory as it grows. They may take
/// far more than their records, which keep what they share only once.
const PART_BYTES: usize = 8 << 20;

/// Where tables are found, and where rows wait until their sender has them stored. Unlike a [`Catalog`], it leaves the
/// rows that it cannot take to its caller, who still has their lines.
pub trait HoldingCatalog {
    /// As [`Catalog::Table`].
    type Table: PartialEq;

    /// As [`Catalog::table`].
    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<Self::Table>;

    /// As [`Catalog::columns`].
    fn columns(&self, table: &Self::Table) -> Vec<Column>;

    /// Keeps rows, in order. Returns those that the table cannot take, also in order.
    fn hold(&mut self, table: &Self::Table, batches: &[Batch]) -> Result<Vec<FailedRow>>;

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
        let (survey, handed, failed) = Default::default();
        let mut writer = RowWriter::new(Handover { catalog, records: self, survey, handed, failed, refusal: None });
        writer.note_arrival(arrival);
        let mut refused = Vec::new();
        for (number, row) in self.rows().enumerate() {
            row.warm();
            writer.write(&row)?;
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

/// Stands between the writer and the catalog, to choose new columns' types from all rows and to note which rows fail.
struct Handover<'a, C> {
    catalog: &'a mut C,
    records: &'a Records,
    survey: OnceCell<Survey<'a>>,
    /// How many rows each table has been handed.
    handed: HashMap<String, usize>,
    /// Why rows failed, by their table and their number within it.
    failed: HashMap<(String, usize), String>,
    /// Why the row at hand was rejected.
    refusal: Option<String>,
}

impl<C: HoldingCatalog> Catalog for Handover<'_, C> {
    type Table = (String, C::Table);

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<Self::Table> {
        let widen = |field| self.survey.get_or_init(|| self.records.survey()).widen(name, field);
        let wanted: Vec<_> = wanted.iter().map(widen).collect();
        Ok((name.to_owned(), self.catalog.table(name, &wanted)?))
    }

    fn columns(&self, (_, table): &Self::Table) -> Vec<Column> {
        self.catalog.columns(table)
    }

    fn append(&mut self, (name, table): &Self::Table, batches: Vec<Batch>) -> Result<()> {
        let handed = self.handed.entry(name.clone()).or_default();
        let failed = self.catalog.hold(table, &batches)?;
        self.failed.extend(failed.into_iter().map(|row| ((name.clone(), *handed + row.number), row.reason)));
        *handed += batches.iter().map(|batch| batch.block.rows).sum::<usize>();
        Ok(())
    }

    fn reject(&mut self, reason: &str, _line: &[u8]) {
        self.refusal = Some(reason.to_owned());
    }
}
