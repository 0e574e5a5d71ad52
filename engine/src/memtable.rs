//! Rows that are in the log and not yet in a part: a list of chunks, each in order of arrival.
//!
//! Logs arrive nearly in time order, so a chunk's granules prune well by time with no sorting. Summaries are made
//! when a query first asks, so a bulk load that nobody watches pays nothing for them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use grainlog_index::{ColumnId, Damage, DistinctSketch, Domain, Summary, SummaryTable, SummaryTableBuilder};

use crate::column::{Column, ColumnLayout, Drawing, Holders, Pick, Sparse, SparseColumns, for_each_common};
use crate::page::{Page, PageValues};
use crate::segment::{GranuleId, LayoutOf, ListedSegment, Run, Segment, summarize};
use crate::{Error, Result, TableSchema};

/// Small writes are joined up to this size, which bounds both the number of chunks and the copy that a commit makes.
const MAX_JOINED_ROWS: u32 = 2048;
const MAX_JOINED_BYTES: usize = 1 << 20;

/// The rows of one write, before they have numbers.
pub(crate) struct Rows {
    pub(crate) len: u32,
    pub(crate) columns: SparseColumns,
}

impl Rows {
    pub(crate) fn column(&self, id: ColumnId) -> Option<&Sparse> {
        self.columns.iter().find(|(given, _)| *given == id).map(|(_, column)| column)
    }

    /// Those of its rows that lie in a span, which may reach past its end.
    pub(crate) fn slice(&self, span: Range<u32>) -> Self {
        let (start, end) = (span.start.min(self.len), span.end.min(self.len));
        let columns = self.columns.iter().map(|(id, column)| {
            let positions = column.positions(start as usize..end as usize);
            let rows = column.rows.as_ref().map(|rows| rows[positions.clone()].iter().map(|row| row - start).collect());
            let values = column.values.take(&Vec::from_iter(positions.start as u32..positions.end as u32));
            (*id, Sparse { rows, values })
        });
        Self { len: end - start, columns: columns.collect() }
    }

    /// With a value for each row, whether or not the rows have the column.
    pub(crate) fn dense(&self, id: ColumnId, layout: ColumnLayout) -> Cow<'_, Column> {
        match self.column(id) {
            Some(column) => column.to_dense(self.len as usize, layout),
            None => Cow::Owned(Column::of_defaults(layout, self.len as usize)),
        }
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
    values: Sparse,
    summaries: OnceLock<Box<Summaries>>,
    sketch: OnceLock<Box<DistinctSketch>>,
}

/// In their stored form.
struct Summaries {
    /// One for each run, and then one for the whole chunk.
    runs: Vec<u8>,
    /// Each run's table.
    granules: Vec<Vec<u8>>,
}

impl Chunk {
    /// Numbers the rows of a write from `next_seq`, and moves that past them.
    pub(crate) fn of_write(write: Vec<Rows>, next_seq: &mut u64, granule_rows: u32) -> Vec<Arc<Self>> {
        let numbered = |mut rows: Rows| {
            let mut seq = Column::new(Domain::Unsigned);
            seq.words.extend(*next_seq..*next_seq + u64::from(rows.len));
            *next_seq += u64::from(rows.len);
            rows.columns.push((ColumnId::SEQ, Sparse::dense(seq)));
            Arc::new(Self::new(rows, granule_rows))
        };
        write.into_iter().map(numbered).collect()
    }

    fn new(Rows { len, mut columns }: Rows, granule_rows: u32) -> Self {
        columns.sort_unstable_by_key(|(id, _)| *id);
        let bytes = columns.iter().map(|(_, column)| column.bytes()).sum();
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
        let dense = self.columns().filter(|(_, column)| column.rows.is_none()).count();
        let mut sizes = vec![(dense * size_of::<u64>()) as u64; self.rows as usize];
        self.columns().for_each(|(_, column)| column.add_sizes_to(&mut sizes));
        sizes
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = (ColumnId, &Sparse)> {
        self.columns.iter().map(|column| (column.id, &column.values))
    }

    pub(crate) fn column(&self, id: ColumnId) -> Option<&Sparse> {
        self.find(id).map(|column| &column.values)
    }

    fn find(&self, id: ColumnId) -> Option<&ChunkColumn> {
        self.columns.binary_search_by_key(&id, |column| column.id).ok().map(|position| &self.columns[position])
    }

    /// A chunk's rows are all taken to be of one size, so every run but the last is like the first.
    fn first_row(&self, run: u32) -> usize {
        run as usize * self.runs[0].rows() as usize
    }

    /// The table that `pick` takes from the column's summaries.
    fn table<'a>(
        &'a self,
        id: ColumnId,
        layout: ColumnLayout,
        pick: impl FnOnce(&'a Summaries) -> &'a [u8],
    ) -> Result<SummaryTable<'a>, Damage> {
        let Some(ChunkColumn { values, summaries, .. }) = self.find(id) else {
            return Ok(SummaryTable::constant(layout.default));
        };
        let summaries = summaries.get_or_init(|| {
            let (mut runs, mut whole, mut granules) = (SummaryTableBuilder::default(), Summary::default(), Vec::new());
            for run in &self.runs {
                let start = whole.rows as usize;
                let spans = run.granules().map(|rows| start + rows.start..start + rows.end);
                let (table, summary) = summarize(spans.map(|rows| values.summary(rows, layout.default)));
                granules.push(table);
                runs.push(&summary);
                whole = whole.merge(summary);
            }
            runs.push(&whole);
            Box::new(Summaries { runs: runs.finish(), granules })
        });
        SummaryTable::open(pick(summaries), values.values.domain, layout.domain)
    }
}

/// How many rows a write has.
pub(crate) fn count(write: &[Rows]) -> u64 {
    write.iter().map(|rows| u64::from(rows.len)).sum()
}

/// A copy of those rows of a write that lie in a span.
pub(crate) fn slice(write: &[Rows], span: Range<u64>) -> Vec<Rows> {
    let mut first = 0;
    let slices = write.iter().map(|rows| {
        let within = |row: u64| row.saturating_sub(first).min(rows.len.into()) as u32;
        let own = within(span.start)..within(span.end);
        first += u64::from(rows.len);
        (rows, own)
    });
    slices.filter(|(_, own)| !own.is_empty()).map(|(rows, own)| rows.slice(own)).collect()
}

/// The memory that the chunks' values take.
pub(crate) fn bytes_of(chunks: &[Arc<Chunk>]) -> usize {
    chunks.iter().map(|chunk| chunk.bytes).sum()
}

/// Every row of the chunks, in order.
pub(crate) fn all_rows(chunks: &[Arc<Chunk>]) -> Vec<Pick> {
    chunks.iter().zip(0..).flat_map(|(chunk, source)| (0..chunk.rows).map(move |row| Pick { source, row })).collect()
}

/// One column of every row of the chunks, in order.
pub(crate) fn whole_column(chunks: &[Arc<Chunk>], id: ColumnId, layout: ColumnLayout) -> Column {
    let mut whole = Column::new(layout.domain);
    for chunk in chunks {
        match chunk.column(id) {
            Some(column) => whole.append(&column.to_dense(chunk.rows as usize, layout)),
            None => whole.push_repeated(layout.default, chunk.rows as usize),
        }
    }
    whole
}

/// Each column that some chunk of the drawing has.
pub(crate) fn holders<'a>(chunks: &'a [Arc<Chunk>], drawing: &Drawing) -> Vec<(ColumnId, Holders<&'a Sparse>)> {
    drawing.holders(|source| chunks[source].columns())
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
    let picks = all_rows(chunks);
    let drawing = Drawing::new(&picks);
    let columns = holders(chunks, &drawing).into_iter();
    let columns = columns.map(|(id, holders)| Ok((id, drawing.gather(schema.layout(id)?, &holders))));
    Ok(Chunk::new(Rows { len: picks.len() as u32, columns: columns.collect::<Result<_>>()? }, schema.granule_rows))
}

impl ListedSegment for Chunk {
    fn rows(&self) -> u32 {
        self.rows
    }

    fn granules(&self) -> u64 {
        self.runs.iter().map(|run| run.granule_rows.len() as u64).sum()
    }

    fn segment(&self) -> Result<&dyn Segment> {
        Ok(self)
    }
}

impl Segment for Chunk {
    fn damaged(&self, Damage(reason): Damage) -> Error {
        Error::DamagedInMemory(reason)
    }

    fn runs(&self) -> &[Run] {
        &self.runs
    }

    fn summary(&self, column: ColumnId, layout: ColumnLayout, run: Option<u32>) -> Result<Summary<'_>, Damage> {
        let (span, rows) =
            run.map_or((self.runs.len(), self.rows), |run| (run as usize, self.runs[run as usize].rows()));
        self.table(column, layout, |summaries| &summaries.runs)?.get(span, rows)
    }

    fn granule_summaries(
        &self,
        column: ColumnId,
        layout: ColumnLayout,
        run: u32,
    ) -> Result<Option<SummaryTable<'_>>, Damage> {
        self.table(column, layout, |summaries| &summaries.granules[run as usize]).map(Some)
    }

    fn sketch(&self, column: ColumnId) -> Result<Option<DistinctSketch>, Damage> {
        let Some(column) = self.find(column) else { return Ok(None) };
        let sketch = column.sketch.get_or_init(|| {
            let mut sketch = Box::default();
            column.values.values.add_to(&mut sketch);
            sketch
        });
        Ok(Some(DistinctSketch::clone(sketch)))
    }

    fn page(&self, column: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage> {
        let Some(column) = self.column(column) else { return Ok(Page::absent(layout)) };
        let rows = self.runs[at.run as usize].granule(at.granule);
        let first_row = self.first_row(at.run) + rows.start;
        let positions = column.positions(first_row..first_row + rows.len());
        let stored_bytes = column.values.bytes_in(positions.clone());
        let mut values = PageValues::Memory { column: &column.values, first_row: positions.start };
        if let Some(rows) = &column.rows {
            let held = rows[positions].iter().map(|row| row - first_row as u32).collect();
            values = PageValues::sparse((0, held), values, layout);
        }
        Ok(Page::new(values, stored_bytes))
    }

    fn common_columns(&self, _run: u32) -> Result<Vec<ColumnId>, Damage> {
        Ok(self.columns().filter(|(_, column)| column.rows.is_none()).map(|(id, _)| id).collect())
    }

    fn rare_columns(&self, run: u32, rows: &[u32], wanted: &LayoutOf<'_>) -> Result<SparseColumns, Damage> {
        let first_row = self.first_row(run) as u32;
        let rows: Vec<_> = rows.iter().map(|row| first_row + row).collect();
        let read = |(id, column): (ColumnId, &Sparse)| {
            let (mut places, mut positions) = (Vec::new(), Vec::new());
            for_each_common(&rows, column.rows.as_ref()?, |place, position| {
                places.push(place as u32);
                positions.push(position as u32);
            });
            let layout = Some(id).filter(|_| !places.is_empty()).and_then(wanted)?;
            let mut values = column.values.take(&positions);
            values.widen(layout.domain);
            Some((id, Sparse { rows: Some(places), values }))
        };
        Ok(self.columns().filter_map(read).collect())
    }
}
