//! Removing rows: all of them, a partition, or those that match a condition.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::Block;

use super::copy::{Selection, read_column};
use super::marks::Marks;
use super::migration::Migration;
use super::replace::Drafts;
use super::rewrite::all_rows;
use super::{Table, Version, partition};
use crate::column::Column;
use crate::part::{Part, PartitionTest};
use crate::segment::ListedSegment;
use crate::{Error, MapEntry, Mark, OpaqueCondition, ReadProgress, ReadRequest, Reader, Result, Snapshot, TableSchema};

/// The condition that picks the rows to remove, with what it takes to evaluate it.
pub(super) struct RowsToRemove {
    pub(super) schema: Arc<TableSchema>,
    pub(super) predicate: Predicate,
    pub(super) entries: Vec<MapEntry>,
    pub(super) conditions: Vec<Arc<dyn OpaqueCondition>>,
    pub(super) progress: Arc<ReadProgress>,
}

impl Table {
    /// Removes every row, mark and receipt, and returns how many rows there were. It works on a full disk.
    pub fn truncate(&self) -> Result<u64> {
        let removed = self.drop_partitions(&|_| true)?;
        self.forget_marks().map(|()| removed)
    }

    /// Forgets the receipts too, but not which parcels have arrived, or they would arrive again.
    fn forget_marks(&self) -> Result<()> {
        // A flush under way would store them again.
        let _flushing = self.flushing.lock();
        let mut log = self.log.lock();
        (log.marks, log.receipts) = Default::default();
        drop(log);
        if self.manifest.lock().marks.0.iter().all(Mark::is_of_outbox) {
            return Ok(());
        }
        self.change_parts(&[], Drafts::new(self), |manifest| {
            manifest.marks = Marks::default().with(manifest.marks.of_outbox());
            Ok(())
        })
    }

    /// Removes the rows whose `partition_by` columns have the values of the one row of `partition`, and returns how
    /// many they were.
    pub fn drop_partition(&self, partition: &Block) -> Result<u64> {
        let schema = self.schema();
        if partition.columns.len() != schema.partition_by.len() || partition.columns.iter().any(|one| one.len() != 1) {
            return Err(Error::Invalid(format!("A partition of this table has {} values", schema.partition_by.len())));
        }
        let values = schema.partition_by.iter().zip(&partition.columns);
        let values = values.map(|(&id, value)| Column::from_arrow(value, schema.column_type(id)?));
        let key = partition::key(&values.collect::<Result<Vec<_>>>()?, 0);
        self.drop_partitions(&|partition| partition == key)
    }

    fn drop_partitions(&self, is_dropped: &PartitionTest<'_>) -> Result<u64> {
        let _merging = self.interrupt_merges();
        let flush = || self.flush_without(Some(is_dropped), &self.flushing.lock());
        let removed = match flush() {
            // The other partitions' rows in memory need more than was kept for them. They may fit once these parts are gone.
            Err(error) if error.is_disk_full() => self.drop_parts(&self.version().parts_in(is_dropped))? + flush()?,
            flushed => flushed?,
        };
        self.erase_leftovers().map(|()| removed)
    }

    /// Removes the rows that match, all or none, and returns how many they were. Rows appended meanwhile may stay.
    /// The request could read a snapshot with the schema `bound_to`, and only its condition counts.
    pub fn delete(
        &self,
        bound_to: &TableSchema,
        ReadRequest { predicate, entries, .. }: ReadRequest,
        conditions: Vec<Arc<dyn OpaqueCondition>>,
        progress: &Arc<ReadProgress>,
    ) -> Result<u64> {
        let _merging = self.interrupt_merges();
        self.flush()?;
        let version = self.version();
        if version.schema.generation != bound_to.generation {
            return Err(Error::Invalid("The table was altered meanwhile. Run the statement again".into()));
        }
        let unwanted =
            RowsToRemove { schema: version.schema.clone(), predicate, entries, conditions, progress: progress.clone() };
        let removed = self.remove_rows(&version.parts, &unwanted, &|| progress.check_cancelled().is_err())?;
        self.erase_leftovers()?;
        Ok(removed)
    }

    /// Removes the provisional rows of a mark, which have these `_seq`. That mark stays until its change is stored, so
    /// after a crash in between its writer asks for the same again.
    pub(super) fn retract(&self, rows: Range<u64>) -> Result<()> {
        let bound = |comparison, seq: u64| {
            Predicate::Column(ColumnId::SEQ, ColumnTest::Compare(comparison, Literal::Int(seq.into())))
        };
        let within =
            Predicate::And(vec![bound(Comparison::GreaterOrEqual, rows.start), bound(Comparison::Less, rows.end)]);
        let _merging = self.interrupt_merges();
        self.flush()?;
        let version = self.version();
        self.remove_rows(&version.parts, &RowsToRemove::matching(&version.schema, within), &|| false).map(drop)
    }

    /// The caller holds `merging`. Only the parts that hold an unwanted row are written again.
    pub(super) fn remove_rows(
        &self,
        parts: &[Arc<Part>],
        unwanted: &RowsToRemove,
        gives_way: &dyn Fn() -> bool,
    ) -> Result<u64> {
        let (mut replaced, mut drafts, mut removed) = (Vec::new(), Drafts::new(self), 0);
        let unchanged = Migration::unchanged(&unwanted.schema);
        for part in parts {
            let rest = match unwanted.count(part, None)? {
                0 => continue,
                count if count == u64::from(part.rows()) => None,
                _ => self.rewrite_part(part, unwanted.survivors(part)?, &unchanged, gives_way)?,
            };
            removed += u64::from(part.rows() - rest.as_ref().map_or(0, |rest| rest.rows()));
            replaced.push(part.clone());
            drafts.extend(rest);
        }
        if !replaced.is_empty() {
            self.change_parts(&replaced, drafts, |_| Ok(()))?;
        }
        Ok(removed)
    }
}

impl RowsToRemove {
    pub(super) fn matching(schema: &Arc<TableSchema>, predicate: Predicate) -> Self {
        Self {
            schema: schema.clone(),
            predicate,
            entries: Vec::new(),
            conditions: Vec::new(),
            progress: Arc::default(),
        }
    }

    /// How many rows of the part are to go, up to `limit`.
    pub(super) fn count(&self, part: &Arc<Part>, limit: Option<u64>) -> Result<u64> {
        self.read(part, Vec::new(), limit)?.map(|block| Ok(block?.rows as u64)).sum()
    }

    /// The rows that stay. A scan gives the `_seq` of the others in the order of the part, so one pass finds them.
    fn survivors<'a>(&self, part: &'a Arc<Part>) -> Result<impl Iterator<Item = Result<Selection>> + use<'a>> {
        let layout = self.schema.layout(ColumnId::SEQ)?;
        let mut blocks = self.read(part, vec![ColumnId::SEQ], None)?;
        let mut upcoming = Vec::new().into_iter();
        let part = part.open()?;
        Ok(all_rows(part).map(move |granule| {
            let numbers = read_column(part, ColumnId::SEQ, layout, std::slice::from_ref(&granule))?.words;
            let mut kept = Vec::new();
            for (row, seq) in (0..).zip(numbers) {
                if upcoming.as_slice().is_empty()
                    && let Some(block) = blocks.next().transpose()?
                {
                    upcoming = Vec::from(&block.columns[0].as_primitive::<UInt64Type>().values()[..]).into_iter();
                }
                if upcoming.as_slice().first() == Some(&seq) {
                    upcoming.next();
                } else {
                    kept.push(row);
                }
            }
            Ok((granule.0, kept))
        }))
    }

    fn read(&self, part: &Arc<Part>, columns: Vec<ColumnId>, limit: Option<u64>) -> Result<Reader> {
        let request =
            ReadRequest { entries: self.entries.clone(), limit, ..ReadRequest::new(columns, self.predicate.clone()) };
        let version = Version::of_parts(self.schema.clone(), [part.clone()]);
        Snapshot::new(Arc::new(version)).read(request, self.conditions.clone(), self.progress.clone())
    }
}
