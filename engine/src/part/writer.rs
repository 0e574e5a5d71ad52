//! Writes a part a run at a time, for flushes and merges alike. Each run chooses from its own data how each column is
//! stored, so a key that is common for an hour and then rare is cheap in both.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use grainlog_index::{ColumnId, Domain};
use grainlog_types::PhysicalType;
use parking_lot::Mutex;

use super::column_writer::{ColumnWriter, PageSource};
use super::file::FileWriter;
use super::footer::{Extent, Footer, GroupExtents, RunEntry};
use super::groups::{self, Group};
use super::maps::MapSplitter;
use super::open::OpenPart;
use super::rare_values::{self, EncodedValues};
use super::run_values::RunValues;
use super::{pages, rare_keys};
use crate::codec::words;
use crate::column::{Coded, ColumnLayout, Sparse};
use crate::parallel::{self, Start};
use crate::segment::Run;
use crate::{Error, IndexKind, Platform, Result, TableSchema};

/// A run of fewer rows is encoded before other threads would have started.
const PARALLEL_ROWS: u32 = 4096;
/// Summaries and indexes are held back until they take this much, and then written column by column. So one range of
/// the file has what a search needs of a column for many runs.
const HELD_BACK_BYTES: usize = 16 << 20;

pub(crate) struct PartSpec {
    pub(crate) path: PathBuf,
    pub(crate) partition: Vec<u8>,
    pub(crate) level: u32,
}

pub(crate) struct PartWriter<'a> {
    platform: &'a Platform,
    schema: &'a TableSchema,
    spec: PartSpec,
    file: FileWriter,
    columns: BTreeMap<ColumnId, Mutex<ColumnWriter>>,
    maps: MapSplitter,
    runs: Vec<RunEntry>,
    /// The directories of rare keys of the latest runs.
    held_directories: Vec<Vec<u8>>,
    /// Where the pages of their groups start, in order.
    held_offsets: Vec<Vec<u8>>,
    held_bytes: usize,
}

/// One column of one run, once it is known whether it gets pages.
enum Chosen {
    Rare(EncodedValues),
    Common(Sparse<RunValues>),
}

/// A column that gets pages, or a place in a group.
struct CommonColumn {
    id: ColumnId,
    values: Sparse<RunValues>,
    /// For a Map whose keys have columns of their own.
    shapes: Option<Coded>,
}

impl<'a> PartWriter<'a> {
    pub(crate) fn create(platform: &'a Platform, schema: &'a TableSchema, spec: PartSpec) -> Result<Self> {
        let file = FileWriter::new(platform.create_large(&spec.path)?);
        let (columns, maps, runs, held_directories, held_offsets) = Default::default();
        Ok(Self { platform, schema, spec, file, columns, maps, runs, held_directories, held_offsets, held_bytes: 0 })
    }

    /// `values` gives one of the run's columns from what comes with its id. Columns are fetched and encoded on up to
    /// `threads` threads.
    pub(crate) fn write_run<T: Sync>(
        &mut self,
        run: Run,
        threads: usize,
        columns: &[(ColumnId, T)],
        values: impl Fn(ColumnId, ColumnLayout, &T) -> Result<Sparse<RunValues>> + Sync,
    ) -> Result<()> {
        let (threads, rows) = (if run.rows() < PARALLEL_ROWS { 1 } else { threads }, run.rows() as usize);
        let chosen = parallel::map(threads, Start::Together, columns.len(), |position| {
            let (id, source) = &columns[position];
            Ok((*id, self.choose(*id, values(*id, self.schema.layout(*id)?, source)?, rows)?))
        })?;
        let (mut rare, mut common, mut waiting) = (Vec::new(), Vec::new(), chosen);
        while let Some((id, chosen)) = waiting.pop() {
            match chosen {
                Chosen::Rare(values) => rare.extend((!values.rows.is_empty()).then_some((id, values))),
                Chosen::Common(mut values) => {
                    let (ty, mut shapes) = (self.schema.column_type(id)?, None);
                    if ty.has_entry_columns() {
                        values = Sparse::dense(RunValues::spread(values, rows, ColumnLayout::of(ty)));
                        if let RunValues::Bytes(maps) = &values.values {
                            let (own, entries) = self.maps.split(id, ty, maps);
                            shapes = Some(own);
                            for (id, values) in entries {
                                waiting.push((id, self.choose(id, values, rows)?));
                            }
                        }
                    }
                    common.push(CommonColumn { id, values, shapes });
                }
            }
        }
        let mut entry = RunEntry {
            granule_rows: run.granule_rows.clone(),
            granule_bytes: rare_bytes(&rare, &run),
            common_columns: common.iter().filter(|column| column.id.entry_number().is_none()).count() as u32,
            ..RunEntry::default()
        };
        self.write_common(common, &run, threads, &mut entry)?;
        let written = self.write_rare(rare, &run, &mut entry).and_then(|()| {
            self.runs.push(entry);
            if self.held_bytes >= HELD_BACK_BYTES { self.write_held_back() } else { Ok(()) }
        });
        written.map_err(Error::io("write", &self.spec.path))
    }

    fn choose(&self, id: ColumnId, values: Sparse<RunValues>, rows: usize) -> Result<Chosen> {
        // An index that a user has asked for is always built.
        let may_be_rare = id.entry_number().is_some()
            || self.schema.column(id).is_some_and(|column| {
                column.ty.is_nullable() && column.indexes.iter().all(|kind| *kind == IndexKind::Automatic)
            });
        let rare = if may_be_rare { rare_values::encode(&values, rows) } else { Ok(None) };
        Ok(rare.map_err(Error::io("encode", &self.spec.path))?.map_or(Chosen::Common(values), Chosen::Rare))
    }

    fn write_common(
        &mut self,
        mut columns: Vec<CommonColumn>,
        run: &Run,
        threads: usize,
        entry: &mut RunEntry,
    ) -> Result<()> {
        // The largest come first, so that threads finish together.
        columns.sort_by_key(|column| (Reverse(column.values.values.distinct_bytes()), column.id));
        let mut candidates = Vec::new();
        for CommonColumn { id, values, shapes } in &columns {
            let ty = self.schema.column_type(self.maps.typed_id(*id))?;
            let can_be_grouped = ty.physical() == PhysicalType::String || values.values.domain() != Domain::Bytes;
            candidates.push(Some(values).filter(|_| can_be_grouped));
            self.columns.entry(*id).or_insert_with(|| {
                let indexes = match self.schema.column(*id) {
                    Some(column) => column.indexes.clone(),
                    None => Vec::from_iter(id.entry_number().map(|_| IndexKind::Automatic)),
                };
                Mutex::new(ColumnWriter::new(*id, ty.clone(), indexes, shapes.is_some()))
            });
        }
        let groups = groups::find(&candidates, run);
        let ids: Vec<_> = columns.iter().map(|column| column.id).collect();
        let columns: Vec<_> = columns.into_iter().map(Some).map(Mutex::new).collect();
        let encoded = parallel::map(threads, Start::Together, columns.len(), |position| {
            let Some(CommonColumn { id, values, shapes }) = columns[position].lock().take() else { return Ok(None) };
            let values = RunValues::spread(values, run.rows() as usize, self.schema.layout(self.maps.typed_id(id))?);
            let group = groups.iter().zip(0..).find(|(group, _)| group.members.contains(&position));
            let source = match (group, shapes) {
                (Some((group, number)), _) => PageSource::Group { number, samples: &group.samples },
                (None, Some(shapes)) => PageSource::Shapes(RunValues::Bytes(shapes)),
                (None, None) => PageSource::Values,
            };
            let encoded = self.columns[&id].lock().encode(&values, source, self.runs.len(), run);
            encoded.map(Some).map_err(Error::io("encode", &self.spec.path))
        })?;
        let write = || {
            for (id, encoded) in ids.into_iter().zip(encoded.into_iter().flatten()) {
                // A Map's entries are counted with the Map.
                let sizes = encoded.granule_bytes.iter().filter(|_| id.entry_number().is_none());
                entry.granule_bytes.iter_mut().zip(sizes).for_each(|(total, bytes)| *total += bytes);
                self.held_bytes += self.columns[&id].lock().write(encoded, &mut self.file)?;
            }
            groups
                .iter()
                .map(|group| write_group(group, run, &mut self.file, &mut self.held_offsets))
                .collect::<io::Result<_>>()
        };
        entry.groups = write().map_err(Error::io("write", &self.spec.path))?;
        Ok(())
    }

    fn write_rare(&mut self, keys: Vec<(ColumnId, EncodedValues)>, run: &Run, entry: &mut RunEntry) -> io::Result<()> {
        let encoded = rare_keys::encode(keys, run)?;
        (entry.rare_values, entry.row_keys) = (self.file.write(&encoded.values)?, self.file.write(&encoded.row_keys)?);
        self.held_bytes += encoded.directory.len();
        self.held_directories.push(encoded.directory);
        Ok(())
    }

    fn write_held_back(&mut self) -> io::Result<()> {
        let first_run = self.runs.len() - self.held_directories.len();
        self.columns.values_mut().try_for_each(|writer| writer.get_mut().write_offsets(&mut self.file))?;
        let groups = self.runs[first_run..].iter_mut().flat_map(|run| &mut run.groups);
        for (group, offsets) in groups.zip(self.held_offsets.drain(..)) {
            group.offsets = self.file.write(&offsets)?;
        }
        for (run, directory) in self.runs[first_run..].iter_mut().zip(self.held_directories.drain(..)) {
            run.rare_directory = self.file.write(&directory)?;
        }
        self.held_bytes = 0;
        self.columns.values_mut().try_for_each(|writer| writer.get_mut().write_held_back(&mut self.file))
    }

    /// Syncs the file, though not its folder, and opens it.
    pub(crate) fn finish(mut self) -> Result<OpenPart> {
        let written = self.write_held_back();
        let Self { platform, spec: PartSpec { path, partition, level }, mut file, columns, maps, runs, .. } = self;
        let write = |()| {
            let mut writers: Vec<_> = columns.into_values().map(Mutex::into_inner).collect();
            writers.iter_mut().try_for_each(|writer| writer.close_lexicons(&mut file))?;
            let columns =
                writers.into_iter().map(|writer| writer.finish(&runs, &mut file)).collect::<io::Result<_>>()?;
            let (entry_names, has_unnamed_entries) = (file.write(&maps.finish())?, maps.has_unnamed);
            let data_len = file.len();
            file.finish(&Footer { data_len, partition, level, runs, columns, entry_names, has_unnamed_entries })
        };
        written.and_then(write).map_err(Error::io("write", &path))?;
        OpenPart::open(platform, &path, &Default::default())
    }
}

/// The memory that each granule's rare values take once decoded.
fn rare_bytes(keys: &[(ColumnId, EncodedValues)], run: &Run) -> Vec<u64> {
    let mut by_row = vec![0; if keys.is_empty() { 0 } else { run.rows() as usize }];
    for (_, values) in keys.iter().filter(|(id, _)| id.entry_number().is_none()) {
        values.rows.iter().zip(&values.sizes).for_each(|(&row, &size)| by_row[row as usize] += u64::from(size));
    }
    run.granules().map(|rows| by_row.get(rows).unwrap_or_default().iter().sum()).collect()
}

fn write_group(
    group: &Group,
    run: &Run,
    file: &mut FileWriter,
    held_offsets: &mut Vec<Vec<u8>>,
) -> io::Result<GroupExtents> {
    let codes = pages::encode(run.granule_rows.len(), |granule, out| {
        let codes: Vec<_> = group.codes[run.granule(granule as u32)].iter().copied().map(u64::from).collect();
        words::encode_skewed_numbers(&codes, out);
        Ok(())
    })?;
    held_offsets.push(codes.offsets);
    let masks: Vec<_> = group.granules.iter().flat_map(|mask| mask.to_le_bytes()).collect();
    Ok(GroupExtents {
        combinations: group.samples.len() as u32,
        codes: file.write(&codes.pages)?,
        offsets: Extent::default(),
        granules: file.write(&masks)?,
    })
}
