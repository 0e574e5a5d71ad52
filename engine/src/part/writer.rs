//! Writes a part a run at a time, for flushes and merges alike.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use grainlog_index::ColumnId;
use parking_lot::Mutex;

use super::column_writer::ColumnWriter;
use super::file::FileWriter;
use super::footer::Footer;
use super::{Part, PartId, RunValues};
use crate::column::ColumnLayout;
use crate::parallel::{self, Start};
use crate::segment::Run;
use crate::{Error, Platform, Result, TableSchema};

/// A run of fewer rows is encoded before other threads would have started.
const PARALLEL_ROWS: u32 = 4096;

pub(crate) struct PartSpec {
    pub(crate) id: PartId,
    pub(crate) path: PathBuf,
    pub(crate) partition: Vec<u8>,
    pub(crate) level: u32,
    pub(crate) columns: BTreeSet<ColumnId>,
}

pub(crate) struct PartWriter<'a> {
    platform: &'a Platform,
    schema: &'a TableSchema,
    spec: PartSpec,
    file: FileWriter,
    /// Each column's writer, with the size of its last run. The largest come first, so that threads finish together.
    columns: Vec<(Mutex<ColumnWriter>, u64)>,
    runs: Vec<Run>,
}

impl<'a> PartWriter<'a> {
    pub(crate) fn create(platform: &'a Platform, schema: &'a TableSchema, spec: PartSpec) -> Result<Self> {
        let columns = spec.columns.iter().rev().map(|&id| {
            let indexes = schema.column(id).map(|column| column.indexes.clone()).unwrap_or_default();
            Ok((Mutex::new(ColumnWriter::new(id, schema.column_type(id)?.clone(), indexes, spec.level > 0)), 0))
        });
        let columns = columns.collect::<Result<_>>()?;
        let file = FileWriter::new(platform.files.create(&spec.path).map_err(Error::io("create", &spec.path))?);
        Ok(Self { platform, schema, spec, file, columns, runs: Vec::new() })
    }

    /// `values` gives one column of the run. Columns are fetched and encoded on up to `threads` threads.
    pub(crate) fn write_run(
        &mut self,
        mut run: Run,
        threads: usize,
        values: impl Fn(ColumnId, ColumnLayout) -> Result<RunValues> + Sync,
    ) -> Result<()> {
        let threads = if run.rows() < PARALLEL_ROWS { 1 } else { threads };
        let encoded = parallel::map(threads, Start::Together, self.columns.len(), |position| {
            let mut writer = self.columns[position].0.lock();
            let column = values(writer.id(), self.schema.layout(writer.id())?)?;
            writer.encode(&column, &run).map_err(Error::io("encode", &self.spec.path))
        })?;
        run.granule_bytes.fill(0);
        for ((writer, size), encoded) in self.columns.iter_mut().zip(encoded) {
            writer.get_mut().write(&encoded, &mut self.file).map_err(Error::io("write", &self.spec.path))?;
            run.granule_bytes.iter_mut().zip(&encoded.granule_bytes).for_each(|(total, bytes)| *total += bytes);
            *size = encoded.granule_bytes.iter().sum();
        }
        self.columns.sort_by_key(|(_, size)| Reverse(*size));
        self.runs.push(run);
        Ok(())
    }

    /// Syncs the file, though not its folder, and opens it.
    pub(crate) fn finish(self) -> Result<Part> {
        let Self { platform, spec: PartSpec { id, path, partition, level, .. }, mut file, columns, runs, .. } = self;
        let write = || {
            let columns = columns.into_iter().map(|(writer, _)| writer.into_inner().finish(&runs, &mut file));
            let mut columns = columns.collect::<std::io::Result<Vec<_>>>()?;
            columns.sort_unstable_by_key(|column| column.id);
            let footer = Footer { data_len: file.len(), partition, level, runs, columns };
            file.finish(&footer)
        };
        write().map_err(Error::io("write", &path))?;
        Part::open(platform, id, &path)
    }
}
