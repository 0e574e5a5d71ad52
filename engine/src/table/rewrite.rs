//! From a part to a copy that has fewer rows or other columns. Rows keep their order and their `_seq`.

use std::sync::Arc;

use grainlog_index::{ColumnId, Damage, Domain};

use super::Table;
use super::migration::Migration;
use crate::column::{Coded, Column, ColumnLayout, Pick};
use crate::part::{Part, PartWriter, RunValues};
use crate::segment::{GranuleId, Page, Run, Segment};
use crate::{Error, Result};

/// Some rows of one granule, in rising order.
pub(super) type Selection = (GranuleId, Vec<u32>);

/// Every row of a part, a granule at a time.
pub(super) fn all_rows(part: &Part) -> impl Iterator<Item = Selection> {
    part.runs().iter().zip(0..).flat_map(|(rows, run)| {
        rows.granule_rows.iter().zip(0..).map(move |(&rows, granule)| (GranuleId { run, granule }, (0..rows).collect()))
    })
}

impl Table {
    /// Writes the `kept` rows as the migration makes them, in a part that no manifest names yet. No rows give no part.
    pub(super) fn rewrite_part(
        &self,
        part: &Part,
        kept: impl Iterator<Item = Result<Selection>>,
        migration: &Migration,
        gives_way: &dyn Fn() -> bool,
    ) -> Result<Option<Arc<Part>>> {
        let mut kept = kept.filter(|selection| !matches!(selection, Ok((_, rows)) if rows.is_empty()));
        let Some(first) = kept.next().transpose()? else { return Ok(None) };
        let schema = &migration.after;
        let columns = part.column_ids().filter(|&id| migration.keeps(id)).chain(migration.outputs().iter().copied());
        let written = self.write_part(schema, (part.partition().to_vec(), part.level()), columns.collect(), |writer| {
            let mut next = Some(first);
            while next.is_some() {
                self.check_writable()?;
                if gives_way() {
                    return Err(Error::Cancelled);
                }
                let (mut run, mut taken) = (Run::default(), Vec::new());
                while let Some((at, mut rows)) = next.take() {
                    let row_bytes = row_bytes(part, at, rows.len() as u32);
                    let left = rows.split_off(run.extend(rows.len() as u32, row_bytes, schema.granule_rows) as usize);
                    taken.extend((!rows.is_empty()).then_some((at, rows)));
                    if !left.is_empty() {
                        next = Some((at, left));
                        break;
                    }
                    next = kept.next().transpose()?;
                }
                write_run(writer, run, part, &taken, migration)?;
                part.release_memory();
            }
            Ok(())
        });
        written.map(Some)
    }
}

/// The most that `kept` rows of a granule take on average. They may be just those that hold its long strings.
fn row_bytes(part: &Part, at: GranuleId, kept: u32) -> u64 {
    let run = &part.runs()[at.run as usize];
    let others = run.granule_rows[at.granule as usize] - kept;
    run.granule_bytes[at.granule as usize].saturating_sub(part.fixed_bytes(others)) / u64::from(kept)
}

fn write_run(
    writer: &mut PartWriter<'_>,
    run: Run,
    part: &Part,
    taken: &[Selection],
    migration: &Migration,
) -> Result<()> {
    let picks: Vec<_> = (0..run.rows()).map(|row| Pick { source: 0, row }).collect();
    let computed = migration.compute(run.rows(), |id, layout| read_column(part, id, layout, taken))?;
    writer.write_run(run, crate::parallel::threads(0), |id, layout| {
        let computed = computed.iter().find(|(output, _)| *output == id).map(|(_, column)| column);
        Ok(match (computed, layout.domain) {
            (Some(column), Domain::Bytes) => {
                RunValues::Bytes(Coded::intern((0..column.len()).map(|row| column.get(row))))
            }
            (Some(column), _) => RunValues::Words(column.clone()),
            (None, Domain::Bytes) => {
                let mut stored = Coded::default();
                read_pages(part, id, layout, taken, |page, rows| page.read_coded(rows, &mut stored))?;
                RunValues::Bytes(Coded::gather(&[stored], &picks))
            }
            (None, _) => RunValues::Words(read_column(part, id, layout, taken)?),
        })
    })
}

pub(super) fn read_column(part: &Part, id: ColumnId, layout: ColumnLayout, selections: &[Selection]) -> Result<Column> {
    let mut column = Column::new(layout.domain);
    read_pages(part, id, layout, selections, |page, rows| page.read(rows, &mut column))?;
    Ok(column)
}

fn read_pages(
    part: &Part,
    id: ColumnId,
    layout: ColumnLayout,
    selections: &[Selection],
    mut decode: impl FnMut(&Page<'_>, &[u32]) -> Result<(), Damage>,
) -> Result<()> {
    let read = selections.iter().try_for_each(|(at, rows)| decode(&part.page(id, layout, *at)?, rows));
    read.map_err(Error::damaged(part.path()))
}
