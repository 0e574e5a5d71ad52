//! A Parquet file from Arrow's batches, with its columns encoded side by side.

use std::cmp::Reverse;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::sharing::Sharing;

/// A whole group of rows is held back, compressed, until it reaches either of these.
const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;

pub(super) struct ParquetWriter {
    file: SerializedFileWriter<Vec<u8>>,
    groups: ArrowRowGroupWriterFactory,
    /// One for each leaf column of the open group, and how many rows that has.
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl ParquetWriter {
    pub(super) fn new(schema: SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
        let (file, groups) = ArrowWriter::try_new(Vec::new(), schema, Some(properties))?.into_serialized_writer()?;
        Ok(Self { file, groups, columns: Vec::new(), rows: 0 })
    }

    /// Gives the bytes that are ready, for the caller to take.
    pub(super) fn write(&mut self, batch: &RecordBatch, sharing: &Sharing) -> Result<&mut Vec<u8>> {
        if self.rows == 0 {
            self.columns = self.groups.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        self.rows += batch.num_rows();
        let leaves =
            batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, it)| compute_leaves(field, it));
        let leaves = leaves.collect::<Result<Vec<_>>>()?;
        let mut tasks: Vec<_> = self.columns.iter_mut().zip(leaves.into_iter().flatten()).collect();
        // The largest come first, so that threads finish together.
        tasks.sort_by_cached_key(|(column, _)| Reverse(column.memory_size()));
        sharing.map(tasks, |(column, leaf)| column.write(&leaf)).into_iter().collect::<Result<()>>()?;
        let bytes: usize = self.columns.iter().map(ArrowColumnWriter::memory_size).sum();
        if bytes >= ROW_GROUP_BYTES || self.rows >= ROW_GROUP_ROWS {
            self.close_group(sharing)?;
        }
        Ok(self.file.inner_mut())
    }

    fn close_group(&mut self, sharing: &Sharing) -> Result<()> {
        if std::mem::take(&mut self.rows) > 0 {
            let mut group = self.file.next_row_group()?;
            for chunk in sharing.map(std::mem::take(&mut self.columns), ArrowColumnWriter::close) {
                chunk?.append_to_row_group(&mut group)?;
            }
            group.close()?;
        }
        Ok(())
    }

    /// The rest of the bytes.
    pub(super) fn finish(mut self, sharing: &Sharing) -> Result<Vec<u8>> {
        self.close_group(sharing)?;
        self.file.into_inner()
    }
}
