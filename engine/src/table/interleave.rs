//! The rows of several sorted parts, in one order, holding a run of the result at a time.

use std::ops::Range;
use std::sync::Arc;

use grainlog_index::{ColumnId, Damage, Domain, Order};

use crate::column::{Coded, Column, ColumnLayout, NULL, Pick, Strings};
use crate::part::{Part, PartWriter, RunValues};
use crate::segment::{GranuleId, Page, Run, Segment};
use crate::{Error, Result, TableSchema, parallel};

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
    let mut cursors = inputs.iter().map(|part| Cursor::new(part, schema, measured_from)).collect::<Result<Vec<_>>>()?;
    while !cursors.is_empty() {
        may_go_on()?;
        merge_run(&mut cursors, schema, writer)?;
        cursors.iter().for_each(|cursor| cursor.part.release_memory());
        cursors.retain(|cursor| cursor.head().is_some());
    }
    Ok(())
}

/// Decides the next run's rows from the keys alone, and then reads every column in that order.
fn merge_run(cursors: &mut [Cursor<'_>], schema: &TableSchema, writer: &mut PartWriter<'_>) -> Result<()> {
    let (mut run, mut picks) = (Run::default(), Vec::new());
    let mut taken: Vec<Taken> = cursors.iter().map(|_| Taken::default()).collect();
    // The cursors that have rows left, with the one whose next row comes first at the end.
    let mut waiting: Vec<_> = (0..cursors.len()).collect();
    waiting.sort_by(|&a, &b| cursors[b].head().cmp(&cursors[a].head()));
    while let Some(source) = waiting.pop() {
        let rival = waiting.last().and_then(|&rival| cursors[rival].head());
        let (cursor, taken) = (&cursors[source], &mut taken[source]);
        let rows = cursor.add_to(&mut run, cursor.rows_before(rival), schema.granule_rows);
        if rows == 0 {
            break;
        }
        picks.extend((taken.rows..taken.rows + rows).map(|row| Pick { source: source as u32, row }));
        taken.add(cursor.at, cursor.row..cursor.row + rows);
        cursors[source].advance(rows, schema)?;
        if let head @ Some(_) = cursors[source].head() {
            waiting.insert(waiting.partition_point(|&other| cursors[other].head() > head), source);
        }
    }
    writer.write_run(run, parallel::threads(0), |id, layout| {
        let inputs = cursors.iter().zip(&taken).map(|(cursor, taken)| (cursor.part, &taken.granules[..]));
        if layout.domain == Domain::Bytes {
            let sources = inputs.map(|(part, granules)| read_coded(part, id, layout, granules));
            return Ok(RunValues::Bytes(Coded::gather(&sources.collect::<Result<Vec<_>>>()?, &picks)));
        }
        let sources =
            inputs.map(|(part, granules)| read_column(part, id, layout, granules)).collect::<Result<Vec<_>>>()?;
        Ok(RunValues::Words(Column::gather(layout, &sources.iter().map(Some).collect::<Vec<_>>(), &picks)))
    })
}

/// The consecutive rows that one input gives to one run.
#[derive(Default)]
struct Taken {
    granules: Vec<(GranuleId, Range<u32>)>,
    rows: u32,
}

impl Taken {
    fn add(&mut self, at: GranuleId, rows: Range<u32>) {
        self.rows += rows.len() as u32;
        match self.granules.last_mut() {
            Some((last, so_far)) if *last == at => so_far.end = rows.end,
            _ => self.granules.push((at, rows)),
        }
    }
}

fn read<T>(
    part: &Part,
    id: ColumnId,
    layout: ColumnLayout,
    granules: &[(GranuleId, Range<u32>)],
    mut out: T,
    decode: impl Fn(&Page<'_>, &[u32], &mut T) -> Result<(), Damage>,
) -> Result<T> {
    for (at, rows) in granules {
        let rows: Vec<_> = rows.clone().collect();
        part.page(id, layout, *at)
            .and_then(|page| decode(&page, &rows, &mut out))
            .map_err(Error::damaged(part.path()))?;
    }
    Ok(out)
}

fn read_column(
    part: &Part,
    id: ColumnId,
    layout: ColumnLayout,
    granules: &[(GranuleId, Range<u32>)],
) -> Result<Column> {
    read(part, id, layout, granules, Column::new(layout.domain), |page, rows, out| page.read(rows, out))
}

fn read_coded(part: &Part, id: ColumnId, layout: ColumnLayout, granules: &[(GranuleId, Range<u32>)]) -> Result<Coded> {
    read(part, id, layout, granules, Coded::default(), |page, rows, out| page.read_coded(rows, out))
}

/// How far the merge has come in one input: a granule, and a row of it.
struct Cursor<'a> {
    part: &'a Part,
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
    fn new(part: &'a Part, schema: &TableSchema, measured_from: u64) -> Result<Self> {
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
        self.row_bytes = match bytes.saturating_sub(self.part.fixed_bytes(rows)) > self.measured_from {
            true => RowBytes::Each(self.measure(rows, schema)?),
            false => RowBytes::Average(bytes / u64::from(rows)),
        };
        let keys =
            schema.sort_columns().map(|id| read_column(self.part, id, schema.layout(id)?, &[(self.at, 0..rows)]));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        for row in 0..rows as usize {
            keys.iter().for_each(|key| Order::ascending(key.domain).encode(key.get(row), &mut self.sort_keys.data));
            self.sort_keys.end_string();
        }
        Ok(())
    }

    /// The memory that each of the granule's `rows` takes.
    fn measure(&self, rows: u32, schema: &TableSchema) -> Result<Vec<u64>> {
        let mut sizes = vec![self.part.fixed_bytes(1); rows as usize];
        for id in self.part.column_ids() {
            let layout = schema.layout(id)?;
            if layout.domain == Domain::Bytes {
                let Coded { values, codes } = read_coded(self.part, id, layout, &[(self.at, 0..rows)])?;
                let present = sizes.iter_mut().zip(codes).filter(|(_, code)| *code != NULL);
                present.for_each(|(size, code)| *size += values.get(code as usize).len() as u64);
            }
        }
        Ok(sizes)
    }
}
