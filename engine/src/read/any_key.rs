//! A condition that some value among a row's later keys passes, as a search of every field has.
//!
//! To put each row's Map together would visit every key for each granule. Here a run's keys are read once, and each
//! distinct text is tested once.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use grainlog_index::{ColumnId, Damage, Domain, map_entries, put_bytes, put_varint};
use grainlog_types::text::{Style, ValueWriter};

use super::AnyValue;
use super::plan::Plan;
use super::source::Source;
use super::whole_rows::UNWRITABLE;
use crate::column::{Column, ColumnLayout, Interner, Sparse};
use crate::segment::GranuleId;
use crate::{Result, vector};

/// For each row of the run, whether one of its values passes. `test` takes a column of Maps.
pub(super) fn passing_rows(
    (plan, source, run): (&Plan, &Source, u32),
    sought: AnyValue,
    test: impl FnOnce(Column) -> Result<Vec<bool>>,
) -> Result<BooleanBuffer> {
    let mut cells = Cells::default();
    cells.read(plan, source, run, sought).map_err(source.damaged())?;
    let (mut maps, mut rows) = (Column::new(Domain::Bytes), BooleanBufferBuilder::new(0));
    for text in cells.texts.strings().iter() {
        put_varint(&mut maps.strings.data, 1);
        [&[], text].into_iter().for_each(|part| put_bytes(&mut maps.strings.data, part));
        maps.strings.end_string();
    }
    let passes = test(maps)?;
    rows.append_n(source.run(run).rows() as usize, false);
    cells.held.iter().filter(|(_, text)| passes[*text as usize]).for_each(|(row, _)| rows.set_bit(*row as usize, true));
    Ok(rows.finish())
}

/// The values of a run's later keys.
#[derive(Default)]
struct Cells {
    texts: Interner,
    /// A row, and the number of one of its texts.
    held: Vec<(u32, u32)>,
}

impl Cells {
    fn read(&mut self, plan: &Plan, source: &Source, run: u32, sought: AnyValue) -> Result<(), Damage> {
        let schema = &plan.schema;
        let wanted = |id: ColumnId| {
            let ty = &schema.column(id).filter(|column| schema.is_among_later_keys(column))?.ty;
            (sought == AnyValue::OfAnyType || !(ty.is_integer() || ty.is_float())).then(|| ColumnLayout::of(ty))
        };
        let rows = vector::numbers_below(source.run(run).rows() as usize);
        let rare = source.rare_columns(run, &rows, &wanted)?;
        rare.into_iter().try_for_each(|(id, column)| self.add(plan, id, 0, column))?;
        for (id, layout) in source.common_columns(run)?.into_iter().filter_map(|id| Some((id, wanted(id)?))) {
            for (span, granule) in source.run(run).granules().zip(0..) {
                let (at, mut values) = (GranuleId { run, granule }, Column::new(layout.domain));
                source.page(id, layout, at)?.values.read(&rows[..span.len()], &mut values)?;
                self.add(plan, id, span.start, Sparse::dense(values))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, plan: &Plan, id: ColumnId, first_row: usize, column: Sparse) -> Result<(), Damage> {
        let (key, present) = (plan.schema.column(id).ok_or(UNWRITABLE)?, column.values.present_rows());
        let rows =
            Vec::from_iter(present.iter().map(|&at| (at as usize, (first_row + column.row_of(at as usize)) as u32)));
        if plan.schema.is_extra(key) {
            for (at, row) in rows {
                let values = map_entries(column.values.strings.get(at)).map(|(_, value)| value);
                self.held.extend(values.map(|value| (row, self.texts.intern(value))));
            }
            return Ok(());
        }
        let (values, mut text) = (column.values.into_arrow(&key.ty)?, Vec::new());
        let writer = ValueWriter::new(&values, &key.ty, Style::Raw).map_err(|_| UNWRITABLE)?;
        for (at, row) in rows {
            text.clear();
            writer.write(at, &mut text);
            self.held.push((row, self.texts.intern(&text)));
        }
        Ok(())
    }
}
