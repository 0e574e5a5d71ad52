//! One table's rows, by column.

use grainlog_types::ColumnType;

use super::column::ColumnBuilder;
use super::finder::ColumnFinder;
use super::keys::KeyNumber;
use crate::{Batch, Row};

/// A number or a string's offset, and the number of its row.
const VALUE_BYTES: usize = 12;
/// What a column of a batch takes however few its rows.
const COLUMN_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct BatchBuilder {
    /// By the number of each column's key.
    builders: Vec<Option<ColumnBuilder>>,
    rows: u32,
}

impl BatchBuilder {
    /// Adds the row that the finder placed last, and returns about how much memory it took.
    #[inline]
    pub(super) fn push(&mut self, finder: &ColumnFinder, row: &Row<'_>) -> usize {
        if self.builders.len() < finder.keys().count() {
            self.builders.resize_with(finder.keys().count(), || None);
        }
        // Even a row with no values counts.
        let mut grown = (1 + finder.placements().len()) * VALUE_BYTES;
        for placement in finder.placements() {
            let builder = self.builders[placement.key].get_or_insert_with(|| {
                grown += COLUMN_BYTES;
                ColumnBuilder::new(finder.keys()[placement.key].column.clone().expect("only columns are given values"))
            });
            grown += builder.set(self.rows, placement.value, row, finder.extra());
        }
        self.rows += 1;
        grown
    }

    /// Whether each of a number column's values is exact in another type.
    pub(super) fn stays_exact(&self, key: KeyNumber, ty: &ColumnType) -> bool {
        self.builders.get(key).and_then(Option::as_ref).is_none_or(|builder| builder.stays_exact(ty))
    }

    /// Converts a number column's values to a type in which they [stay exact](Self::stays_exact).
    pub(super) fn widen(&mut self, key: KeyNumber, ty: &ColumnType) {
        if let Some(Some(builder)) = self.builders.get_mut(key) {
            builder.widen(ty);
        }
    }

    /// `None` if there are no rows.
    pub(super) fn finish(self) -> Option<Batch> {
        let columns = self.builders.into_iter().flatten().map(|builder| builder.finish(self.rows)).collect();
        (self.rows > 0).then_some(Batch { rows: self.rows as usize, columns })
    }
}
