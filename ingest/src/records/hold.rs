//! Rows that are held back until they can be stored in one step for each table.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use grainlog_engine::{self as engine, MarkChange, Once};
use grainlog_ingest::{Batch, Catalog, Column, Records, Rejection, RowWriter, Survey};
use grainlog_sql::{Database, TableCounts};
use grainlog_types::{Error, ErrorCode, Field, Result};

use super::catalog::{DatabaseCatalog, TableVersion, TableWrite, spilled};

/// Rows can take far more than their request, which states what they share only once.
const MAX_HELD_BYTES: usize = 512 << 20;

pub(crate) struct Write<'a> {
    catalog: DatabaseCatalog<'a>,
    /// By the table's name. There are several only if it was replaced or migrated in between.
    held: HashMap<String, Vec<(TableVersion, Vec<engine::Batch>)>>,
    held_bytes: usize,
    stored: TableCounts,
}

impl<'a> Write<'a> {
    pub(crate) fn new(database: &'a Database, database_name: &str, source: String) -> Self {
        let catalog = DatabaseCatalog::new(database, database_name, source);
        Self { catalog, held: HashMap::new(), held_bytes: 0, stored: TableCounts::default() }
    }

    /// Makes the tables and columns that the rows need. Returns all that gave no row, in order.
    pub(crate) fn add(&mut self, records: &Records) -> Result<Vec<Rejection>> {
        let (catalog, survey) = (&mut self.catalog, OnceCell::new());
        let mut writer = RowWriter::new(Holder { catalog, records, survey, batches: Vec::new(), refusal: None });
        writer.note_arrival(super::now());
        let mut refused = Vec::new();
        for (number, row) in records.rows().enumerate() {
            row.warm();
            writer.write(&row)?;
            refused.extend(writer.catalog().refusal.take().map(|reason| (number, reason)));
            if self.held_bytes + writer.pending_bytes() > MAX_HELD_BYTES {
                let message = format!("One write's rows may take at most {} MiB. Send fewer", MAX_HELD_BYTES >> 20);
                return Err(Error::new(ErrorCode::TooManyBytes, message));
            }
        }
        self.held_bytes += writer.pending_bytes();
        writer.flush()?;
        let batches = std::mem::take(&mut writer.catalog().batches);
        drop(writer);

        let failed = self.hold(batches)?;
        let failed = number_rows(failed, records, &refused);
        let unstored = refused.into_iter().chain(failed).map(|(number, reason)| records.rejection_of(number, reason));
        let mut rejections: Vec<_> = records.rejections().iter().cloned().chain(unstored).collect();
        rejections.sort_by_key(|rejection| rejection.position);
        rejections.iter().for_each(|bad| self.catalog.reject_for(&bad.table, &bad.reason, bad.excerpt.as_bytes()));
        Ok(rejections)
    }

    /// Returns why rows failed, by their table and their number within it.
    fn hold(&mut self, batches: Vec<(TableVersion, Vec<Batch>)>) -> Result<HashMap<(String, usize), String>> {
        let (mut failed, mut counts) = (HashMap::new(), HashMap::new());
        for (version, batches) in batches {
            let count: &mut usize = counts.entry(version.name.clone()).or_default();
            let mut derived = self.catalog.derive(&version, &batches, *count)?;
            *count += batches.iter().map(|batch| batch.block.rows).sum::<usize>();
            failed.extend(derived.failures.into_iter().map(|row| ((version.name.clone(), row.number), row.reason)));
            let held = self.held.entry(version.name.clone()).or_default();
            match held.last_mut() {
                Some((earlier, batches)) if version.extends(earlier) => {
                    *earlier = version;
                    batches.append(&mut derived.batches);
                }
                _ => held.push((version, derived.batches)),
            }
        }
        Ok(failed)
    }

    /// How many of the values that are held did not fit their column, by the column that has them as text.
    pub(crate) fn spilled(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for (name, count) in self.held.values().flatten().flat_map(|(version, batches)| spilled(version, batches)) {
            *counts.entry(name.to_owned()).or_default() += count;
        }
        counts
    }

    /// Appends the rows that are held, and with each table's its mark. A mark alone makes no table.
    pub(crate) fn store(&mut self, marks: &HashMap<String, MarkChange>) -> Result<()> {
        for name in marks.keys() {
            if !self.held.contains_key(name) {
                let unwritten = self.catalog.existing(name).map(|table| (table, Vec::new()));
                self.held.insert(name.clone(), unwritten.into_iter().collect());
            }
        }
        self.store_with(|table| marks.get(table).map(Once::ByMark))
    }

    /// As [`Self::store`], but a table that has taken a request with this digest in the last ten minutes takes nothing.
    pub(crate) fn store_once(&mut self, digest: u128) -> Result<()> {
        self.store_with(|_| Some(Once::ByDigest(digest)))
    }

    fn store_with<'m>(&mut self, once_for: impl Fn(&str) -> Option<Once<'m>>) -> Result<()> {
        self.held_bytes = 0;
        let (held, mut writes) = (std::mem::take(&mut self.held), Vec::new());
        for (name, versions) in &held {
            for ((version, batches), number) in versions.iter().zip(1..) {
                writes.push(TableWrite { version, batches, once: once_for(name).filter(|_| number == versions.len()) });
            }
        }
        self.stored += self.catalog.store(&writes)?;
        Ok(())
    }

    /// Returns once every row that was stored is durable and visible.
    pub(crate) fn commit(&mut self) -> Result<()> {
        self.catalog.commit()
    }

    pub(crate) fn stored_rows(&self) -> u64 {
        self.stored.written_rows
    }

    /// Those of the stored rows that were past their table's TTL when they came.
    pub(crate) fn expired_rows(&self) -> u64 {
        self.stored.expired_rows
    }
}

/// Turns rows' numbers within their tables into their numbers among all. The `refused` reached no table.
fn number_rows(
    mut failed: HashMap<(String, usize), String>,
    records: &Records,
    refused: &[(usize, String)],
) -> Vec<(usize, String)> {
    if failed.is_empty() {
        return Vec::new();
    }
    let mut counts = HashMap::new();
    let placed =
        records.rows().enumerate().filter(|(number, _)| refused.binary_search_by_key(number, |row| row.0).is_err());
    let numbered = placed.filter_map(|(number, row)| {
        let count = counts.entry(row.table()).and_modify(|count| *count += 1).or_insert(0);
        Some((number, failed.remove(&(row.table().to_owned(), *count))?))
    });
    numbered.collect()
}

/// Stands between the writer and the database, to keep the batches and to choose new columns' types from all rows.
struct Holder<'a, 'b> {
    catalog: &'a mut DatabaseCatalog<'b>,
    records: &'a Records,
    survey: OnceCell<Survey<'a>>,
    batches: Vec<(TableVersion, Vec<Batch>)>,
    /// Why the row at hand was rejected.
    refusal: Option<String>,
}

impl Catalog for Holder<'_, '_> {
    type Table = TableVersion;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<TableVersion> {
        let widen = |field| self.survey.get_or_init(|| self.records.survey()).widen(name, field);
        let wanted: Vec<_> = wanted.iter().map(widen).collect();
        self.catalog.table(name, &wanted)
    }

    fn columns(&self, version: &TableVersion) -> Vec<Column> {
        self.catalog.columns(version)
    }

    fn append(&mut self, version: &TableVersion, batches: Vec<Batch>) -> Result<()> {
        self.batches.push((version.clone(), batches));
        Ok(())
    }

    fn reject(&mut self, reason: &str, _line: &[u8]) {
        self.refusal = Some(reason.to_owned());
    }
}
