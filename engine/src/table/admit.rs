//! The first half of a write: all that could refuse it, done before any of it is stored.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_index::ColumnId;
use grainlog_types::Block;

use super::receipts::Receipt;
use super::{Table, expiry, partition};
use crate::column::{Column, Sparse};
use crate::disk::Claim;
use crate::limits::MAX_PARTS;
use crate::memtable::{self, Chunk, Rows};
use crate::version::Version;
use crate::wal::Record;
use crate::{Error, Mark, MarkChange, Result, RowPolicy, Snapshot, TableSchema};

/// Parts are nearly always far smaller than their log, but values that do not compress grow by their indexes.
pub(super) const PART_BYTES_PER_LOG_BYTE: u64 = 2;
/// What a flush takes however few its rows are: a manifest, and each column's share of a part.
const FLUSH_BYTES: u64 = 16 << 10;
const FLUSH_BYTES_PER_COLUMN: u64 = 1 << 10;

/// Rows to write: `block.columns[i]` holds column `columns[i]`. An absent column reads NULL or its type's default.
pub struct Batch {
    /// Distinct, in any order, and without `_seq`.
    pub columns: Vec<ColumnId>,
    /// Each array has the Arrow type of its column.
    pub block: Block,
    /// Further columns, which only some of the rows have.
    pub sparse: Vec<SparseColumn>,
}

/// The values of a column that only some rows of a batch have. The others read NULL or the type's default.
#[derive(Clone, Debug)]
pub struct SparseColumn {
    /// It is not among the batch's other columns.
    pub column: ColumnId,
    /// The rows that have a value, in rising order.
    pub rows: Vec<u32>,
    /// One for each of those rows, in the Arrow type of the column.
    pub values: ArrayRef,
}

/// What keeps a write from being stored twice. A crash keeps it together with the rows, or neither.
#[derive(Clone, Copy)]
pub enum Once<'a> {
    /// The write is refused if the mark has moved.
    ByMark(&'a MarkChange),
    /// The write succeeds and stores nothing if the table has taken one with this digest in the last ten minutes.
    ByDigest(u128),
}

/// A write that is within its table's limits, and has its room on the disk. Dropping it stores nothing.
pub struct Admitted<'a> {
    pub(super) table: &'a Table,
    pub(super) rows: Vec<Rows>,
    /// That of the schema which each of `rows` was made for.
    pub(super) generations: Vec<usize>,
    pub(super) once: Option<Once<'a>>,
    /// `once` in the form that the log stores.
    pub(super) mark: Option<Mark>,
    /// The encoded write, and its claim on the disk for itself and its flush. `None` if there is nothing to store.
    pub(super) record: Option<(Record, Claim)>,
    pub(super) expired_rows: u64,
    /// The writes to other tables that go into the same record.
    pub(super) parcels: Vec<Self>,
    /// So many of the first rows take the place of provisional ones.
    pub(super) replacements: u64,
}

impl Admitted<'_> {
    /// The positions of the rows that the table has not been given before. A repeat of an earlier write has none.
    pub fn new_rows(&self) -> Range<u64> {
        let count = if self.record.is_some() { memtable::count(&self.rows) } else { 0 };
        self.replacements.min(count)..count
    }

    /// A table with only the rows at these positions, which are numbered from 0 in place of their `_seq`.
    pub fn preview(&mut self, positions: Range<u64>) -> Result<Snapshot> {
        let history = self.table.admitting.lock();
        let has_changed = self.table.bring_up_to_date(&history, &self.generations, &mut self.rows)?;
        let schema = self.table.schema();
        drop(history);
        self.generations.fill(schema.generation);
        if let Some((record, _)) = self.record.as_mut().filter(|_| has_changed) {
            *record = self.table.record(&schema, stored_rows(&self.rows, &schema), self.mark.as_ref())?;
        }
        let mut first = positions.start;
        let chunks = Chunk::of_write(memtable::slice(&self.rows, positions), &mut first, schema.granule_rows);
        Ok(Snapshot::new(Arc::new(Version { chunks, ..Version::of_parts(schema, []) })))
    }

    pub(super) fn has_rows_to_store(&self) -> bool {
        !stored_rows(&self.rows, &self.table.schema()).is_empty()
    }
}

fn stored_rows<'a>(rows: &'a [Rows], schema: &TableSchema) -> &'a [Rows] {
    if schema.row_policy == RowPolicy::Discard { &[] } else { rows }
}

impl Table {
    /// Checks batches that were made for `schema`, which is this table's or an earlier one. While merges are behind,
    /// or unflushed rows fill the budget that all tables share, this first waits for them, or does one itself.
    ///
    /// The result holds no lock and none of the budget, so a request may admit to many tables before it appends.
    pub fn admit<'a>(
        &'a self,
        schema: &TableSchema,
        batches: &[Batch],
        once: Option<Once<'a>>,
    ) -> Result<Admitted<'a>> {
        self.admit_each(&Vec::from_iter(batches.iter().map(|batch| (schema, batch))), once)
    }

    /// As [`Self::admit`], for batches that were each made for a schema of their own. They are still one record.
    pub fn admit_each<'a>(
        &'a self,
        batches: &[(&TableSchema, &Batch)],
        once: Option<Once<'a>>,
    ) -> Result<Admitted<'a>> {
        self.check_writable()?;
        // It has the keys of all of them. If it has changed any of their columns, `append` makes the record again.
        let schema = &*self.schema();
        if schema.row_policy == RowPolicy::Refuse {
            return Err(Error::Invalid(format!("{} is a view, and takes no rows", self.name)));
        }
        let provisional = self.rows_to_retract(once)?;
        let replacements = provisional.end - provisional.start;
        let batches = batches.iter().filter(|(_, batch)| batch.block.rows > 0);
        let rows = batches.clone().map(|(schema, batch)| batch.to_rows(schema)).collect::<Result<Vec<_>>>()?;
        let generations = batches.clone().map(|(schema, _)| schema.generation).collect();
        let now = self.platform.clock.since_epoch();
        let mark = match once {
            Some(Once::ByMark(change)) if change.mark.looks_like_the_engines() => {
                return Err(Error::Invalid("No table can keep a mark with this key and value".into()));
            }
            Some(Once::ByMark(change)) => Some(change.mark.clone()),
            Some(Once::ByDigest(digest)) if !rows.is_empty() => Some(Receipt::new(digest, now).to_mark()),
            _ => None,
        };
        let (record, expired_rows, parcels) = Default::default();
        let mut admitted =
            Admitted { table: self, rows, generations, once, mark, record, expired_rows, parcels, replacements };
        if (admitted.rows.is_empty() && admitted.mark.is_none()) || self.log.lock().has_taken(once, now) {
            return Ok(admitted);
        }
        partition::check_spread(&admitted.rows, schema, now)?;
        let record = self.catch_up().and_then(|()| self.claimed_record(schema, &admitted.rows, admitted.mark.as_ref()));
        admitted.record = Some(record.inspect_err(|error| self.disk.note_failure(error))?);
        if !provisional.is_empty() && schema.row_policy == RowPolicy::Keep {
            self.retract(provisional)?;
        }
        let expired = |((schema, _), rows): (&(&TableSchema, _), _)| {
            expiry::count_expired(std::slice::from_ref(rows), schema, now)
        };
        admitted.expired_rows = batches.zip(&admitted.rows).map(expired).sum();
        Ok(admitted)
    }

    /// For rows that were checked, and waited for room in memory, before they became parcels.
    pub(super) fn admit_parcels(&self, schema: &TableSchema, rows: Vec<Rows>, received: Mark) -> Result<Admitted<'_>> {
        let record = self.claimed_record(schema, &rows, Some(&received));
        let record = Some(record.inspect_err(|error| self.disk.note_failure(error))?);
        let (generations, mark) = (vec![schema.generation; rows.len()], Some(received));
        let (once, expired_rows, parcels, replacements) = Default::default();
        Ok(Admitted { table: self, rows, generations, once, mark, record, expired_rows, parcels, replacements })
    }

    /// The `_seq` of the provisional rows that a write takes back.
    fn rows_to_retract(&self, once: Option<Once<'_>>) -> Result<Range<u64>> {
        let Some(Once::ByMark(change @ MarkChange { retracts: true, .. })) = once else { return Ok(0..0) };
        let marks = self.log.lock().marks.clone();
        marks.check(change)?;
        Ok(marks.provisional_rows(change.mark.key).filter(|rows| !rows.is_empty()).unwrap_or_default())
    }

    fn claimed_record(&self, schema: &TableSchema, rows: &[Rows], mark: Option<&Mark>) -> Result<(Record, Claim)> {
        let record = self.record(schema, stored_rows(rows, schema), mark)?;
        self.claim_room(record.len(), schema).map(|claim| (record, claim))
    }

    fn catch_up(&self) -> Result<()> {
        self.merge_if_behind()?;
        if self.version.read().parts.len() >= MAX_PARTS {
            return Err(Error::TooManyParts);
        }
        self.flush_if_behind()?;
        self.wait_for_budget()
    }

    pub(super) fn claim_room(&self, record_bytes: u64, schema: &TableSchema) -> Result<Claim> {
        let claim = || {
            let is_first = self.log.lock().fresh_bytes == 0;
            let fixed = if is_first {
                FLUSH_BYTES + FLUSH_BYTES_PER_COLUMN * schema.declared_columns().count() as u64
            } else {
                0
            };
            self.disk.flush_reserve.claim(fixed + record_bytes * (1 + PART_BYTES_PER_LOG_BYTE))
        };
        // A flush frees the log, and most of the room that was kept for it.
        claim().or_else(|_| self.flush().and_then(|()| claim()))
    }
}

impl Batch {
    /// With a value in each of these columns for every row.
    pub fn dense(columns: Vec<ColumnId>, block: Block) -> Self {
        Self { columns, block, sparse: Vec::new() }
    }

    fn to_rows(&self, schema: &TableSchema) -> Result<Rows> {
        let Block { columns: arrays, rows } = &self.block;
        let mut ids: Vec<_> = self.columns.iter().copied().chain(self.sparse.iter().map(|own| own.column)).collect();
        ids.sort_unstable();
        let is_within = |own: &SparseColumn| {
            own.rows.len() == own.values.len()
                && own.rows.is_sorted_by(|a, b| a < b)
                && own.rows.last().is_none_or(|&last| (last as usize) < *rows)
        };
        let is_sound = ids.is_sorted_by(|a, b| a < b)
            && ids.iter().all(|&id| id != ColumnId::SEQ && !id.is_computed())
            && self.columns.len() == arrays.len()
            && arrays.iter().all(|array| array.len() == *rows)
            && self.sparse.iter().all(is_within);
        let len = u32::try_from(*rows).ok().filter(|_| is_sound);
        let len = len
            .ok_or_else(|| Error::Invalid("A batch must hold distinct columns of equal length, without _seq".into()))?;
        let convert = |id, array| Column::from_arrow(array, schema.column_type(id)?);
        let dense = self.columns.iter().zip(arrays).map(|(&id, array)| Ok((id, Sparse::compact(convert(id, array)?))));
        let sparse = self.sparse.iter().map(|SparseColumn { column, rows: held, values }| {
            Ok((
                *column,
                Sparse { rows: (held.len() < *rows).then(|| held.clone()), values: convert(*column, values)? },
            ))
        });
        Ok(Rows { len, columns: dense.chain(sparse).collect::<Result<_>>()? })
    }
}
