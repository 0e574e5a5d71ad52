//! Gathers a text format's rows into blocks. A row costs nothing for the columns that it leaves out.

use arrow::array::BooleanBufferBuilder;
use grainlog_types::{Block, ColumnType, Error, Field, Result};

use super::text_column::{Nesting, TextColumn};
use super::{BLOCK_BYTES, BLOCK_VALUES, InputBlock, Target};

pub(super) struct TextRows<'a, 'b> {
    pub(super) target: &'a mut Target<'b>,
    /// Each column, with a flag for each row that says whether the row leaves it out. Both end at the last row that has it.
    columns: Vec<(TextColumn, BooleanBufferBuilder)>,
    nesting: Nesting,
    rows: usize,
    bytes: usize,
    sent_rows: usize,
}

impl<'a, 'b> TextRows<'a, 'b> {
    pub(super) fn new(target: &'a mut Target<'b>, nesting: Nesting) -> Self {
        Self { columns: Vec::new(), target, nesting, rows: 0, bytes: 0, sent_rows: 0 }
    }

    /// The number of the row that is being read, from 1.
    pub(super) fn row_number(&self) -> usize {
        self.sent_rows + self.rows + 1
    }

    fn start_new_columns(&mut self) {
        let start = |column: &Field| (TextColumn::new(&column.ty, self.nesting), BooleanBufferBuilder::new(0));
        self.columns.extend(self.target.columns[self.columns.len()..].iter().map(start));
    }

    /// `push` adds this row's value to the column at `position`. Of a column that a row gives twice, the first stays.
    pub(super) fn set(
        &mut self,
        position: usize,
        push: impl FnOnce(&mut TextColumn, &ColumnType) -> Result<()>,
    ) -> Result<()> {
        self.start_new_columns();
        let (column, omitted) = &mut self.columns[position];
        let Some(gap) = self.rows.checked_sub(omitted.len()) else { return Ok(()) };
        if gap > 0 {
            column.push_nulls(gap);
            omitted.append_n(gap, true);
        }
        omitted.append(false);
        let Field { name, ty } = &self.target.columns[position];
        push(column, ty).map_err(|error| Error::new(error.code, format!("Column `{name}`: {}", error.message)))
    }

    /// `bytes` is the row's size in the input. Returns whether the block is full, and should be sent.
    pub(super) fn end_row(&mut self, bytes: usize) -> bool {
        self.rows += 1;
        self.bytes += bytes;
        self.bytes >= BLOCK_BYTES || self.rows * self.columns.len() >= BLOCK_VALUES
    }

    pub(super) fn send(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        if rows == 0 {
            return Ok(());
        }
        self.start_new_columns();
        (self.sent_rows, self.bytes) = (self.sent_rows + rows, 0);
        let (mut fields, mut columns, mut all_omitted) = (Vec::new(), Vec::new(), Vec::new());
        for (field, (column, omitted)) in self.target.columns.iter().zip(&mut self.columns) {
            // A block needs some column to carry its rows.
            if omitted.is_empty() && !fields.is_empty() {
                continue;
            }
            let gap = rows - omitted.len();
            column.push_nulls(gap);
            omitted.append_n(gap, true);
            all_omitted.extend(Some((fields.len(), omitted.finish())).filter(|(_, rows)| rows.count_set_bits() > 0));
            let (ty, column) = column.finish()?;
            fields.push(Field::new(&field.name, ty));
            columns.push(column);
        }
        (self.target.sink)(InputBlock { fields: fields.into(), block: Block { columns, rows }, omitted: all_omitted })
    }
}
