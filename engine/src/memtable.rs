//! Rows that are in the log and not yet in a part: a list of chunks, each in order of arrival.
//!
//! Logs arrive nearly in time order, so a chunk's granules prune well by time with no sorting. Summaries are made
//! when a query first asks, so a bulk load that nobody watches pays nothing for them.

use std::sync::{Arc, OnceLock};

use grainlog_index::{ColumnId, Damage, DistinctSketch, Domain, Summary, SummaryTable, SummaryTableBuilder};

use crate::column::{Coded, Column, ColumnLayout, Pick};
use crate::part::RunValues;
use crate::segment::{GranuleId, Page, PageValues, Run, Segment, summarize};
use crate::{Error, Result, TableSchema};

/// Small writes are joined up to this size, which bounds both the number of chunks and the copy that a commit makes.
const MAX_JOINED_ROWS: u32 = 2048;
const MAX_JOINED_BYTES: usize = 1 << 20;

/// The rows of one write, before they have numbers.
pub(crate) struct Rows {
    pub(crate) len: u32,
    pub(crate) columns: Vec<(ColumnId, Column)>,
}

impl Rows {
    pub(crate) fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|(given, _)| *given == id).map(|(_, column)| column)
    }
}

/// The rows of one write, or of several small ones, with their `_seq`. It never changes.
pub(crate) struct Chunk {
    /// Sorted by id.
    columns: Vec<ChunkColumn>,
    runs: Vec<Run>,
    rows: u32,
    bytes: usize,
}

struct ChunkColumn {
    id: ColumnId,
    values: Column,
    /// The table of runs, and each run's table of granules.
    summaries: OnceLock<(Vec<u8>, Vec<Vec<u8>>)>,
    sketch: OnceLock<Box<DistinctSketch>>,
}

impl Chunk {
    /// Numbers the rows of a write from `next_seq`, and moves that past them.
    pub(crate) fn of_write(write: Vec<Rows>, next_seq: &mut u64, granule_rows: u32) -> Vec<Arc<Self>> {
        let numbered = |mut rows: Rows| {
            let mut seq = Column::new(Domain::Unsigned);
            seq.words.extend(*next_seq..*next_seq + u64::from(rows.len));
            *next_seq += u64::from(rows.len);
            rows.columns.push((ColumnId::SEQ, seq));
            Arc::new(Self::new(rows, granule_rows))
        };
        write.into_iter().map(numbered).collect()
    }

    fn new(Rows { len, mut columns }: Rows, granule_rows: u32) -> Self {
        columns.sort_unstable_by_key(|(id, _)| *id);
        let bytes = columns.iter().map(|(_, column)| column.bytes_in(0..len as usize)).sum();
        let columns = columns.into_iter().map(|(id, values)| ChunkColumn {
            id,
            values,
            summaries: OnceLock::new(),
            sketch: OnceLock::new(),
        });
        let mut chunk = Self { columns: columns.collect(), runs: Vec::new(), rows: len, bytes };
        let (mut left, average_bytes) = (len, bytes as u64 / u64::from(len.max(1)));
        while left > 0 {
            let mut run = Run::default();
            left -= run.extend(left, average_bytes, granule_rows);
            chunk.runs.push(run);
        }
        chunk
    }

    /// The memory that each row takes.
    pub(crate) fn row_bytes(&self) -> Vec<u64> {
        let mut sizes = vec![(self.columns.len() * size_of::<u64>()) as u64; self.rows as usize];
        for strings in self.columns.iter().map(|column| &column.values.strings) {
            let lengths = strings.ends().scan(0, |start, end| Some(end - std::mem::replace(start, end)));
            sizes.iter_mut().zip(lengths).for_each(|(size, length)| *size += length);
        }
        sizes
    }

    pub(crate) fn column_ids(&self) -> impl Iterator<Item = ColumnId> {
        self.columns.iter().map(|column| column.id)
    }

    pub(crate) fn column(&self, id: ColumnId) -> Option<&Column> {
        self.find(id).map(|column| &column.values)
    }

    fn find(&self, id: ColumnId) -> Option<&ChunkColumn> {
        self.columns.binary_search_by_key(&id, |column| column.id).ok().map(|position| &self.columns[position])
    }

    fn summaries(&self, id: ColumnId) -> Option<&(Vec<u8>, Vec<Vec<u8>>)> {
        let column = self.find(id)?;
        Some(column.summaries.get_or_init(|| {
            let (mut runs, mut whole, mut granules) = (SummaryTableBuilder::default(), Summary::default(), Vec::new());
            for run in &self.runs {
                let start = whole.rows as usize;
                let summaries = run.granules().map(|rows| column.values.summary(start + rows.start..start + rows.end));
                let (table, summary) = summarize(summaries);
                granules.push(table);
                runs.push(&summary);
                whole = whole.merge(summary);
            }
            runs.push(&whole);
            (runs.finish(), granules)
        }))
    }
}

/// The memory that the chunks' values take.
pub(crate) fn bytes_of(chunks: &[Arc<Chunk>]) -> usize {
    chunks.iter().map(|chunk| chunk.bytes).sum()
}

/// Every row of the chunks, in order.
pub(crate) fn all_rows(chunks: &[Arc<Chunk>]) -> Vec<Pick> {
    chunks.iter().zip(0..).flat_map(|(chunk, source)| (0..chunk.rows).map(move |row| Pick { source, row })).collect()
}

pub(crate) fn gather(chunks: &[Arc<Chunk>], id: ColumnId, layout: ColumnLayout, picks: &[Pick]) -> Column {
    Column::gather(layout, &chunks.iter().map(|chunk| chunk.column(id)).collect::<Vec<_>>(), picks)
}

pub(crate) fn gather_for_part(chunks: &[Arc<Chunk>], id: ColumnId, layout: ColumnLayout, picks: &[Pick]) -> RunValues {
    if layout.domain != Domain::Bytes {
        return RunValues::Words(gather(chunks, id, layout, picks));
    }
    let sources: Vec<_> = chunks.iter().map(|chunk| chunk.column(id)).collect();
    let value =
        |pick: &Pick| sources[pick.source as usize].map_or(layout.default, |source| source.get(pick.row as usize));
    RunValues::Bytes(Coded::intern(picks.iter().map(value)))
}

/// Joins small chunks that follow each other into one.
pub(crate) fn join_small(chunks: Vec<Arc<Chunk>>, schema: &TableSchema) -> Result<Vec<Arc<Chunk>>> {
    let mut joined = Vec::new();
    let mut rest = &chunks[..];
    while !rest.is_empty() {
        let (mut rows, mut bytes) = (0u32, 0);
        let fitting = rest.iter().take_while(|chunk| {
            (rows, bytes) = (rows.saturating_add(chunk.rows), bytes + chunk.bytes);
            rows <= MAX_JOINED_ROWS && bytes <= MAX_JOINED_BYTES
        });
        let (stretch, after) = rest.split_at(fitting.count().max(1));
        joined.push(if let [alone] = stretch { alone.clone() } else { Arc::new(join(stretch, schema)?) });
        rest = after;
    }
    Ok(joined)
}

fn join(chunks: &[Arc<Chunk>], schema: &TableSchema) -> Result<Chunk> {
    let ids: std::collections::BTreeSet<_> = chunks.iter().flat_map(|chunk| chunk.column_ids()).collect();
    let picks = all_rows(chunks);
    let columns = ids.into_iter().map(|id| Ok((id, gather(chunks, id, schema.layout(id)?, &picks))));
    Ok(Chunk::new(Rows { len: picks.len() as u32, columns: columns.collect::<Result<_>>()? }, schema.granule_rows))
}

impl Segment for Chunk {
    fn damaged(&self, Damage(reason): Damage) -> Error {
        Error::DamagedInMemory(reason)
    }

    fn runs(&self) -> &[Run] {
        &self.runs
    }

    fn rows(&self) -> u32 {
        self.rows
    }

    fn granules(&self) -> u64 {
        self.runs.iter().map(|run| run.granule_rows.len() as u64).sum()
    }

    fn run_summaries(&self, column: ColumnId) -> Result<Option<SummaryTable<'_>>, Damage> {
        self.summaries(column).map(|(runs, _)| SummaryTable::open(runs)).transpose()
    }

    fn granule_summaries(&self, column: ColumnId, run: u32) -> Result<Option<SummaryTable<'_>>, Damage> {
        self.summaries(column).map(|(_, granules)| SummaryTable::open(&granules[run as usize])).transpose()
    }

    fn sketch(&self, column: ColumnId) -> Result<Option<DistinctSketch>, Damage> {
        let Some(column) = self.find(column) else { return Ok(None) };
        let sketch = column.sketch.get_or_init(|| {
            let mut sketch = Box::default();
            column.values.add_to(&mut sketch);
            sketch
        });
        Ok(Some(DistinctSketch::clone(sketch)))
    }

    fn page(&self, column: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage> {
        let Some(column) = self.column(column) else { return Ok(Page::absent(layout)) };
        // A chunk's rows are all taken to be of one size, so every run but the last is like the first.
        let run_start = at.run as usize * self.runs[0].rows() as usize;
        let rows = self.runs[at.run as usize].granules().nth(at.granule as usize).ok_or(Damage::OUT_OF_BOUNDS)?;
        let stored_bytes = column.bytes_in(run_start + rows.start..run_start + rows.end);
        Ok(Page { values: PageValues::Memory { column, first_row: run_start + rows.start }, stored_bytes })
    }
}
