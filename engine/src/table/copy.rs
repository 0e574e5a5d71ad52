//! Copying rows from parts into a run of a new one, as merges and rewrites do.

use grainlog_index::{ColumnId, Damage, Domain};

use crate::column::{Coded, Column, ColumnLayout, Drawing, Pick, Sparse, SparseColumns};
use crate::page::{Page, PageValues};
use crate::part::{OpenPart, PartWriter, RunValues};
use crate::platform::Step;
use crate::segment::{GranuleId, LayoutOf, Run, Segment};
use crate::{Result, parallel};

/// Some rows of one granule, in rising order.
pub(super) type Selection = (GranuleId, Vec<u32>);

/// Where a source of rows has one of its columns.
enum Holder<'a> {
    Pages(&'a Taken<'a>),
    Decoded(&'a Sparse),
}

/// Some rows of one run of a part, in the part's order.
pub(super) struct Taken<'a> {
    pub(super) part: &'a OpenPart,
    pub(super) selections: Vec<Selection>,
}

impl Taken<'_> {
    pub(super) fn rows(&self) -> usize {
        self.selections.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// The ids of its common columns, and the values of its rare ones.
    pub(super) fn columns(&self, wanted: &LayoutOf<'_>) -> Result<(Vec<ColumnId>, SparseColumns)> {
        let Some(&(GranuleId { run, .. }, _)) = self.selections.first() else { return Ok(Default::default()) };
        let _step = Step::begin();
        self.part.ask_for_runs_from(run);
        let within_run = self.selections.iter().flat_map(|(at, rows)| {
            let first = self.part.runs()[run as usize].granule(at.granule).start as u32;
            rows.iter().map(move |row| first + row)
        });
        let read = || {
            let mut common = self.part.common_columns(run)?;
            common.retain(|&id| wanted(id).is_some());
            Ok((common, self.part.rare_columns(run, &within_run.collect::<Vec<_>>(), wanted)?))
        };
        read().map_err(|damage| self.part.damaged(damage))
    }
}

/// Writes the `picks` of the `taken` rows. `wanted` says which stored columns to copy, and `computed` has further ones,
/// with a value for each row of the run.
pub(super) fn write_run(
    writer: &mut PartWriter<'_>,
    run: Run,
    (taken, picks): (&[Taken<'_>], &[Pick]),
    wanted: &LayoutOf<'_>,
    computed: &[(ColumnId, Sparse)],
) -> Result<()> {
    let drawing = Drawing::new(picks);
    let stored = taken.iter().map(|taken| taken.columns(wanted)).collect::<Result<Vec<_>>>()?;
    let mut columns = drawing.holders(|source| {
        let (common, rare) = &stored[source];
        let common = common.iter().map(move |&id| (id, Holder::Pages(&taken[source])));
        common.chain(rare.iter().map(|(id, values)| (*id, Holder::Decoded(values))))
    });
    columns.extend(computed.iter().map(|(id, _)| (*id, Vec::new())));
    writer.write_run(run, parallel::threads(0), &columns, |id, layout, holders| {
        if let Some((_, column)) = computed.iter().find(|(output, _)| *output == id) {
            return Ok(RunValues::of_column(column));
        }
        if layout.domain != Domain::Bytes {
            let read = |taken: &Taken<'_>| read_column(taken.part, id, layout, &taken.selections);
            let sources = read_holders(holders, read, Column::clone)?;
            return Ok(RunValues::gather(&drawing, layout, &borrowed(&sources)));
        }
        let read = |taken: &Taken<'_>| read_coded(taken.part, id, layout, &taken.selections);
        let sources = read_holders(holders, read, Coded::of_column)?;
        let coded: Vec<_> = sources.iter().map(|(_, source)| &source.values).collect();
        Ok(drawing.places(&borrowed(&sources)).map(|picks| RunValues::Bytes(Coded::gather(&coded, &picks))))
    })
}

fn read_holders<V>(
    holders: &[(u32, Holder<'_>)],
    read_pages: impl Fn(&Taken<'_>) -> Result<V>,
    convert: impl Fn(&Column) -> V,
) -> Result<Vec<(u32, Sparse<V>)>> {
    let read = |(number, holder): &(u32, Holder<'_>)| match holder {
        Holder::Pages(taken) => Ok((*number, Sparse::dense(read_pages(taken)?))),
        Holder::Decoded(Sparse { rows, values }) => {
            Ok((*number, Sparse { rows: rows.clone(), values: convert(values) }))
        }
    };
    holders.iter().map(read).collect()
}

fn borrowed<V>(sources: &[(u32, Sparse<V>)]) -> Vec<(u32, &Sparse<V>)> {
    sources.iter().map(|(number, source)| (*number, source)).collect()
}

pub(super) fn read_column(
    part: &OpenPart,
    id: ColumnId,
    layout: ColumnLayout,
    selections: &[Selection],
) -> Result<Column> {
    read(part, (id, layout), selections, Column::new(layout.domain), |page, rows, out| page.read(rows, out))
}

pub(super) fn read_coded(
    part: &OpenPart,
    id: ColumnId,
    layout: ColumnLayout,
    selections: &[Selection],
) -> Result<Coded> {
    read(part, (id, layout), selections, Coded::default(), |page, rows, out| page.read_coded(rows, out))
}

fn read<T>(
    part: &OpenPart,
    (id, layout): (ColumnId, ColumnLayout),
    selections: &[Selection],
    mut out: T,
    decode: impl Fn(&PageValues<'_>, &[u32], &mut T) -> Result<(), Damage>,
) -> Result<T> {
    let _step = Step::begin();
    let read = selections.iter().try_for_each(|(at, rows)| {
        decode(&part.page(id, layout, *at).inspect(Page::prefetch_next)?.values, rows, &mut out)
    });
    read.map(|()| out).map_err(|damage| part.damaged(damage))
}
