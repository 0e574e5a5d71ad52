//! An input's values for some rows, with each spelled out only once where that is known.

use std::borrow::Cow;

use crate::column::Column;
use crate::vector;

/// Which value of the column each row has.
pub(super) enum Codes {
    Listed(Vec<u32>),
    Rows,
}

/// Unless the column is borrowed, each of its values is some row's.
pub(super) struct Values<'a> {
    pub(super) column: Cow<'a, Column>,
    pub(super) codes: Codes,
}

impl Values<'_> {
    pub(super) fn new(column: Column, codes: Codes) -> Self {
        Self { column: Cow::Owned(column), codes }
    }

    pub(super) fn into_rows(self) -> Column {
        let Codes::Listed(codes) = self.codes else { return self.column.into_owned() };
        self.column.take(&codes)
    }

    /// The rows that are not NULL.
    pub(super) fn present_rows(&self) -> Vec<u32> {
        let Codes::Listed(codes) = &self.codes else { return self.column.present_rows() };
        let mut rows = vector::numbers_below(codes.len());
        vector::retain(&mut rows, codes, |code| !self.column.is_null(code as usize));
        rows
    }
}
