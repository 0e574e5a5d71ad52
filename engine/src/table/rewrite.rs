//! From a part to a copy that has fewer rows or other columns. Rows keep their order and their `_seq`.

use std::sync::Arc;

use super::Table;
use super::copy::{self, Selection, Taken, read_column};
use super::migration::Migration;
use crate::column::{Pick, SparseColumns};
use crate::part::{OpenPart, Part, PartWriter};
use crate::segment::{GranuleId, Run, Segment};
use crate::{Error, Result, TableSchema};

/// Gives the columns that are not copied, for a run of so many rows, which are these.
type Compute<'a> = &'a dyn Fn(u32, &[Selection]) -> Result<SparseColumns>;

/// Every row of a part, a granule at a time.
pub(super) fn all_rows(part: &OpenPart) -> impl Iterator<Item = Selection> + Clone {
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
        let compute = |rows, selections: &[Selection]| {
            migration.compute(rows, |id, layout| read_column(part.open()?, id, layout, selections))
        };
        self.copy_part(part, kept, (&migration.after, &compute), gives_way)
    }

    /// As [`Self::rewrite_part`], with the columns of `schema`.
    pub(super) fn copy_part(
        &self,
        part: &Part,
        kept: impl Iterator<Item = Result<Selection>>,
        (schema, compute): (&TableSchema, Compute<'_>),
        gives_way: &dyn Fn() -> bool,
    ) -> Result<Option<Arc<Part>>> {
        let mut kept = kept.filter(|selection| !matches!(selection, Ok((_, rows)) if rows.is_empty()));
        let Some(first) = kept.next().transpose()? else { return Ok(None) };
        let (partition, level, part) = (part.partition().to_vec(), part.level(), part.open()?);
        let written = self.write_part(schema, partition, level, |writer| {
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
                write_run(writer, run, part, &taken, (schema, compute))?;
                part.release_memory();
            }
            Ok(())
        });
        written.map(Some)
    }
}

/// The most that `kept` rows of a granule take on average. They may be just those that hold its long strings.
fn row_bytes(part: &OpenPart, at: GranuleId, kept: u32) -> u64 {
    let run = &part.runs()[at.run as usize];
    let others = run.granule_rows[at.granule as usize] - kept;
    run.granule_bytes[at.granule as usize].saturating_sub(part.fixed_bytes(at.run, others)) / u64::from(kept)
}

fn write_run(
    writer: &mut PartWriter<'_>,
    run: Run,
    part: &OpenPart,
    selections: &[Selection],
    (schema, compute): (&TableSchema, Compute<'_>),
) -> Result<()> {
    let computed = compute(run.rows(), selections)?;
    let by_run = selections.chunk_by(|(a, _), (b, _)| a.run == b.run);
    let taken: Vec<_> = by_run.map(|selections| Taken { part, selections: selections.to_vec() }).collect();
    let picks =
        taken.iter().zip(0..).flat_map(|(taken, source)| (0..taken.rows() as u32).map(move |row| Pick { source, row }));
    let kept = |id| schema.layout(id).ok().filter(|_| computed.iter().all(|(other, _)| *other != id));
    copy::write_run(writer, run, (&taken, &picks.collect::<Vec<_>>()), &kept, &computed)
}
