//! One table's rows, cut into batches in order of arrival.

use grainlog_types::Block;

use super::column::ColumnBuilder;
use super::finder::{ColumnFinder, Placement};
use crate::{Batch, Fill, Row};

/// A number, or a string's offset.
const CELL_BYTES: usize = 8;
/// What a column of a batch takes however few its rows.
const COLUMN_BYTES: usize = 256;

/// A batch has a cell for each of its rows in each column that any of them uses. It ends when it has more cells than
/// this for each value, beyond a free allowance, so that a row of a wide, sparse table does not pay for every column.
const MAX_CELLS_PER_VALUE: usize = 32;
const FREE_CELLS: usize = 16 * 1024;

pub(super) struct Batches {
    closed: Vec<Batch>,
    open: OpenBatch,
    /// For each of the table's columns, its position among the open batch's builders.
    builder_of: Vec<Option<usize>>,
    has_expressions: bool,
    bytes: usize,
}

#[derive(Default)]
struct OpenBatch {
    columns: Vec<usize>,
    builders: Vec<ColumnBuilder>,
    rows: usize,
    values: usize,
    /// How many of the columns have a DEFAULT expression. Every row of the batch has a value for all of those.
    expression_columns: usize,
}

impl OpenBatch {
    fn cells(&self) -> usize {
        self.rows * self.columns.len()
    }
}

impl Batches {
    pub(super) fn new(finder: &ColumnFinder) -> Self {
        Self {
            closed: Vec::new(),
            open: OpenBatch::default(),
            builder_of: vec![None; finder.width()],
            has_expressions: (0..finder.width()).any(|column| finder.column(column).fill == Fill::Expression),
            bytes: 0,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds a row, and returns how much [`Self::bytes`] has grown.
    pub(super) fn push(&mut self, finder: &ColumnFinder, row: &Row<'_>, placements: &[Placement]) -> usize {
        let is_sparse = self.open.cells() > self.open.values * MAX_CELLS_PER_VALUE + FREE_CELLS;
        if is_sparse || (self.has_expressions && !self.leaves_the_same_defaults(finder, placements)) {
            self.close(finder);
        }
        let open = &mut self.open;
        let cells_before = open.cells();
        // Even a row with no values counts.
        let mut grown = 1;
        for &Placement { column, value } in placements {
            let builder = *self.builder_of[column].get_or_insert_with(|| {
                open.columns.push(column);
                open.builders.push(ColumnBuilder::new(&finder.column(column).field.ty));
                open.expression_columns += usize::from(finder.column(column).fill == Fill::Expression);
                grown += COLUMN_BYTES;
                open.builders.len() - 1
            });
            grown += open.builders[builder].set(open.rows, value, row, finder.extra());
        }
        open.rows += 1;
        open.values += placements.len();
        grown += (open.cells() - cells_before) * CELL_BYTES;
        self.bytes += grown;
        grown
    }

    /// Whether the row gives a value to just those DEFAULT columns that the open batch has.
    fn leaves_the_same_defaults(&self, finder: &ColumnFinder, placements: &[Placement]) -> bool {
        let given = placements.iter().filter(|placement| finder.column(placement.column).fill == Fill::Expression);
        given.clone().count() == self.open.expression_columns
            && given.into_iter().all(|placement| self.builder_of[placement.column].is_some())
    }

    fn close(&mut self, finder: &ColumnFinder) {
        let OpenBatch { columns, builders, rows, .. } = std::mem::take(&mut self.open);
        if rows == 0 {
            return;
        }
        let finish = |(builder, &column): (ColumnBuilder, &usize)| {
            self.builder_of[column] = None;
            builder.finish(rows, &finder.column(column).field.ty)
        };
        let block = Block { columns: builders.into_iter().zip(&columns).map(finish).collect(), rows };
        self.closed.push(Batch { columns, block });
    }

    pub(super) fn finish(mut self, finder: &ColumnFinder) -> Vec<Batch> {
        self.close(finder);
        self.closed
    }
}
