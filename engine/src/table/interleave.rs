//! The rows of several sorted parts, in one order, holding a run of the result at a time.

use std::sync::Arc;

use grainlog_index::{Domain, Order};

use super::copy::{self, Taken, read_coded, read_column};
use crate::column::{Coded, NULL, Pick, Strings};
use crate::part::{OpenPart, Part, PartWriter};
use crate::segment::{GranuleId, Run, Segment};
use crate::{Result, TableSchema};

/// A run is filled by the average size of each granule's rows. That misleads if sorting brings the few long rows of many
/// granules together, so rows are measured one by one wherever a granule of each input could hold more than this.
const MAX_UNMEASURED_BYTES: u64 = 32 << 20;

/// `may_go_on` is asked before each run.
pub(super) fn interleave(
    inputs: &[Arc<Part>],
    schema: &TableSchema,
    writer: &mut PartWriter<'_>,
    may_go_on: impl Fn() -> Result<()>,
) -> Result<()> {
    let measured_from = MAX_UNMEASURED_BYTES / inputs.len() as u64;
    let mut cursors =
        inputs.iter().map(|part| Cursor::new(part.open()?, schema, measured_from)).collect::<Result<Vec<_>>>()?;
    while !cursors.is_empty() {
        may_go_on()?;
        merge_run(&mut cursors, schema, writer)?;
        cursors.iter().for_each(|cursor| cursor.part.release_memory());
        cursors.retain(|cursor| cursor.head().is_some());
    }
    Ok(())
}

/// Decides the next run's rows from the keys alone, and then reads every column in that order.
fn merge_run<'a>(cursors: &mut [Cursor<'a>], schema: &TableSchema, writer: &mut PartWriter<'_>) -> Result<()> {
    let (mut run, mut picks) = (Run::default(), Vec::new());
    // What each run of an input gives. For each cursor, the latest of those and how many rows it has so far.
    let (mut taken, mut latest) = (Vec::<Taken<'a>>::new(), vec![None::<(usize, u32)>; cursors.len()]);
    // The cursors that have rows left, with the one whose next row comes first at the end.
    let mut waiting: Vec<_> = (0..cursors.len()).collect();
    waiting.sort_by(|&a, &b| cursors[b].head().cmp(&cursors[a].head()));
    while let Some(source) = waiting.pop() {
        let rival = waiting.last().and_then(|&rival| cursors[rival].head());
        let cursor = &cursors[source];
        let rows = cursor.add_to(&mut run, cursor.rows_before(rival), schema.granule_rows);
        if rows == 0 {
            break;
        }
        let same_run = latest[source].filter(|&(number, _)| taken[number].selections[0].0.run == cursor.at.run);
        let (number, so_far) = same_run.unwrap_or_else(|| {
            taken.push(Taken { part: cursor.part, selections: Vec::new() });
            (taken.len() - 1, 0)
        });
        latest[source] = Some((number, so_far + rows));
        picks.extend((so_far..so_far + rows).map(|row| Pick { source: number as u32, row }));
        match taken[number].selections.last_mut() {
            Some((at, own)) if *at == cursor.at => own.extend(cursor.row..cursor.row + rows),
            _ => taken[number].selections.push((cursor.at, Vec::from_iter(cursor.row..cursor.row + rows))),
        }
        cursors[source].advance(rows, schema)?;
        if let head @ Some(_) = cursors[source].head() {
            waiting.insert(waiting.partition_point(|&other| cursors[other].head() > head), source);
        }
    }
    copy::write_run(writer, run, (&taken, &picks), &|id| schema.layout(id).ok(), &[])
}

/// How far the merge has come in one input: a granule, and a row of it.
struct Cursor<'a> {
    part: &'a OpenPart,
    at: GranuleId,
    row: u32,
    /// The sort key of each of the granule's rows, encoded to compare as bytes. Empty past the end of the part.
    sort_keys: Strings,
    row_bytes: RowBytes,
    /// A granule whose strings take more than this has its rows measured.
    measured_from: u64,
}

/// The memory that the rows of a granule take.
enum RowBytes {
    Average(u64),
    Each(Vec<u64>),
}

impl<'a> Cursor<'a> {
    fn new(part: &'a OpenPart, schema: &TableSchema, measured_from: u64) -> Result<Self> {
        let (at, sort_keys, row_bytes) = (GranuleId::default(), Strings::default(), RowBytes::Average(0));
        let mut cursor = Self { part, at, row: 0, sort_keys, row_bytes, measured_from };
        cursor.load(schema)?;
        Ok(cursor)
    }

    fn head(&self) -> Option<&[u8]> {
        ((self.row as usize) < self.sort_keys.len()).then(|| self.sort_keys.get(self.row as usize))
    }

    /// How many of the granule's remaining rows sort before `rival`, the best next key of the other inputs. The caller
    /// knows that the first one does.
    fn rows_before(&self, rival: Option<&[u8]>) -> u32 {
        let later = self.row as usize + 1..self.sort_keys.len();
        1 + rival.map_or(later.len(), |rival| later.take_while(|&row| self.sort_keys.get(row) < rival).count()) as u32
    }

    /// Makes room in the run for the next `rows` rows, and returns how many fit.
    fn add_to(&self, run: &mut Run, rows: u32, granule_rows: u32) -> u32 {
        match &self.row_bytes {
            RowBytes::Average(bytes) => run.extend(rows, *bytes, granule_rows),
            RowBytes::Each(sizes) => {
                let sizes = sizes[self.row as usize..].iter().take(rows as usize);
                sizes.take_while(|&&bytes| run.extend(1, bytes, granule_rows) == 1).count() as u32
            }
        }
    }

    fn advance(&mut self, rows: u32, schema: &TableSchema) -> Result<()> {
        self.row += rows;
        if self.head().is_some() {
            return Ok(());
        }
        self.at.granule += 1;
        if self.at.granule as usize == self.part.runs()[self.at.run as usize].granule_rows.len() {
            self.at = GranuleId { run: self.at.run + 1, granule: 0 };
        }
        self.load(schema)
    }

    fn load(&mut self, schema: &TableSchema) -> Result<()> {
        self.row = 0;
        self.sort_keys.clear();
        let Some(run) = self.part.runs().get(self.at.run as usize) else { return Ok(()) };
        let rows = run.granule_rows[self.at.granule as usize];
        let bytes = run.granule_bytes[self.at.granule as usize];
        self.row_bytes = match bytes.saturating_sub(self.part.fixed_bytes(self.at.run, rows)) > self.measured_from {
            true => RowBytes::Each(self.measure(rows, schema)?),
            false => RowBytes::Average(bytes / u64::from(rows)),
        };
        let all = [(self.at, Vec::from_iter(0..rows))];
        let keys = schema.sort_columns().map(|id| read_column(self.part, id, schema.layout(id)?, &all));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        for row in 0..rows as usize {
            keys.iter().for_each(|key| Order::ascending(key.domain).encode(key.get(row), &mut self.sort_keys.data));
            self.sort_keys.end_string();
        }
        Ok(())
    }

    /// The memory that each of the granule's `rows` takes.
    fn measure(&self, rows: u32, schema: &TableSchema) -> Result<Vec<u64>> {
        let mut sizes = vec![self.part.fixed_bytes(self.at.run, 1); rows as usize];
        let all = Taken { part: self.part, selections: vec![(self.at, Vec::from_iter(0..rows))] };
        let (common, rare) =
            all.columns(&|id| schema.layout(id).ok().filter(|layout| layout.domain == Domain::Bytes))?;
        for id in common {
            let Coded { values, codes } = read_coded(self.part, id, schema.layout(id)?, &all.selections)?;
            let present = sizes.iter_mut().zip(codes).filter(|(_, code)| *code != NULL);
            present.for_each(|(size, code)| *size += values.get(code as usize).len() as u64);
        }
        rare.iter().for_each(|(_, column)| column.add_sizes_to(&mut sizes));
        Ok(sizes)
    }
}
