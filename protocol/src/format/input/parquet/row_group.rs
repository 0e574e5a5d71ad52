//! One row group, read by the library from pages that have been checked.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use grainlog_types::Result;
use parquet::arrow::FieldLevels;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::ColumnDescPtr;

use super::codec::Codec;
use super::pages::{Chunk, Pages, Shared, value_size};
use super::thrift::Struct;
use super::{FORMAT, damaged};
use crate::format::input::guarded;
use crate::size::BLOCK_BYTES;
use crate::wire::Limit;

// The fields of RowGroup, ColumnChunk and ColumnMetaData.
const CHUNKS: i64 = 1;
const ROW_COUNT: i64 = 3;
const OTHER_FILE: i64 = 1;
const CHUNK_METADATA: i64 = 3;
const CODEC: i64 = 4;
const VALUE_COUNT: i64 = 5;
const PLAIN_SIZE: i64 = 6;
const STORED_SIZE: i64 = 7;
const DATA_OFFSET: i64 = 9;
const DICTIONARY_OFFSET: i64 = 11;

const MAX_BATCH_ROWS: usize = 8192;
/// How many times smaller the batches are in each further reading of a row group. So there are at most six readings.
const SHRINKAGE: usize = 8;
/// What the library's decoders for one column take.
const READER_BYTES: usize = 16 << 10;

/// What all the row groups of a file have in common.
pub(super) struct ParquetFile {
    pub(super) file: Arc<File>,
    /// Where the pages end and the footer starts.
    pub(super) pages_end: usize,
    /// Only its schema is filled in.
    pub(super) metadata: ParquetMetaData,
    /// The columns to read, and how they nest.
    pub(super) levels: FieldLevels,
    /// For each leaf of the schema, whether it is among those.
    pub(super) is_wanted: Vec<bool>,
}

pub(super) struct RowGroup<'a> {
    file: &'a ParquetFile,
    /// For each leaf, unless it is not wanted.
    chunks: Vec<Option<Chunk>>,
    rows: usize,
    /// The size of the wanted columns once decoded, going by the footer.
    claimed_bytes: usize,
}

impl<'a> RowGroup<'a> {
    pub(super) fn new(file: &'a ParquetFile, description: Struct) -> Result<Self> {
        let rows = description.count(ROW_COUNT)?;
        let mut group = Self { file, chunks: Vec::new(), rows, claimed_bytes: 0 };
        let mut chunks = description.children(CHUNKS).into_iter().flatten();
        for (column, is_wanted) in file.metadata.file_metadata().schema_descr().columns().iter().zip(&file.is_wanted) {
            let chunk = chunks.next().ok_or_else(|| damaged("a row group lacks a column"))?;
            let chunk = is_wanted.then(|| group.locate(column, chunk)).transpose()?;
            group.chunks.push(chunk);
        }
        Ok(group)
    }

    fn locate(&mut self, column: &ColumnDescPtr, chunk: Struct) -> Result<Chunk> {
        let is_here = chunk.binary(OTHER_FILE).is_none_or(<[u8]>::is_empty);
        let details = chunk.child(CHUNK_METADATA).filter(|_| is_here);
        let details = details.ok_or_else(|| damaged("a column is encrypted, or is in another file"))?;
        // Some writers give a missing dictionary the offset 0.
        let dictionary = details.count(DICTIONARY_OFFSET).ok().filter(|offset| *offset > 0);
        let start = dictionary.map_or_else(|| details.count(DATA_OFFSET), Ok)?;
        let end = start.checked_add(details.count(STORED_SIZE)?).filter(|end| *end <= self.file.pages_end);
        let end = end.ok_or_else(|| damaged("a column lies outside the file"))?;
        let values = details.count(VALUE_COUNT)?;
        let decoded = values.saturating_mul(value_size(column)).saturating_add(details.count(PLAIN_SIZE)?);
        self.claimed_bytes = self.claimed_bytes.saturating_add(decoded);
        Ok(Chunk { column: column.clone(), codec: Codec(details.count(CODEC)?), bytes: start..end, values })
    }

    /// The footer gives only a row's average size, and says nothing of what runs and shared prefixes stand for. Where a
    /// page shows that a batch would be too large, the group is read again in smaller ones, as the library cannot
    /// change their size midway.
    pub(super) fn read(self, send: &mut dyn FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        // The library makes room for a whole batch at once, and this much for a row is certain, whatever is claimed.
        let least_row_bytes = self.chunks.iter().flatten().map(|chunk| value_size(&chunk.column)).sum();
        Limit::ROW.check(least_row_bytes)?;
        let row_bytes = (self.claimed_bytes / self.rows.max(1)).max(least_row_bytes).max(1);
        let (mut batch_rows, mut sent_rows) = ((BLOCK_BYTES / row_bytes).clamp(1, MAX_BATCH_ROWS), 0);
        loop {
            let shared = Arc::new(Shared {
                file: self.file.file.clone(),
                memory: Default::default(),
                batch_rows,
                needs_smaller_batches: Default::default(),
                failure: Default::default(),
            });
            match (Reading { group: &self, shared: &shared }).send_batches(&mut sent_rows, send) {
                Err(_) if shared.needs_smaller_batches.load(Relaxed) => batch_rows = batch_rows.div_ceil(SHRINKAGE),
                outcome => return outcome,
            }
        }
    }
}

/// One reading of a row group from its start, in batches of one size.
struct Reading<'a> {
    group: &'a RowGroup<'a>,
    shared: &'a Arc<Shared>,
}

impl Reading<'_> {
    /// Passes over the first `sent_rows`, which an earlier reading has sent, and adds its own to them.
    fn send_batches(&self, sent_rows: &mut usize, send: &mut dyn FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        let Self { group, shared } = self;
        shared.memory.hold(READER_BYTES * group.chunks.iter().flatten().count())?;
        let start =
            || ParquetRecordBatchReader::try_new_with_row_groups(&group.file.levels, self, shared.batch_rows, None);
        let (mut batches, mut rows) = (guarded(FORMAT, start)?, 0);
        let own_or = |error| shared.failure.get().cloned().unwrap_or(error);
        while let Some(batch) = guarded(FORMAT, || batches.next().transpose()).map_err(own_or)? {
            rows += batch.num_rows();
            if rows > group.rows {
                break;
            }
            if let unsent @ 1.. = rows.saturating_sub(*sent_rows) {
                send(&batch.slice(batch.num_rows() - unsent, unsent))?;
                *sent_rows = rows;
            }
            shared.memory.end_batch();
        }
        if rows == group.rows { Ok(()) } else { Err(damaged("a row group does not have as many rows as it claims")) }
    }
}

impl RowGroups for Reading<'_> {
    fn num_rows(&self) -> usize {
        self.group.rows
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = self.group.chunks.get(leaf).cloned().flatten();
        let chunk = chunk.ok_or_else(|| ParquetError::General(format!("column {leaf} is not to be read")))?;
        Ok(Box::new(OneChunk(Some(Pages::new(self.shared.clone(), chunk)))))
    }

    /// The library asks only in order to number rows, which an INSERT does not want.
    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.group.file.metadata
    }
}

struct OneChunk(Option<Pages>);

impl PageIterator for OneChunk {}

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}
