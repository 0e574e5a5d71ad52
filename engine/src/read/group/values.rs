//! An input's values for some rows, with each spelled out only once where that is known.

use crate::column::Column;

/// Which value of the column each row has. Each value is some row's.
pub(super) enum Codes {
    One,
    Listed(Vec<u32>),
    Rows,
}

pub(super) struct Values {
    pub(super) column: Column,
    pub(super) codes: Codes,
}

impl Values {
    /// For values that were read, which are never `One`.
    pub(super) fn into_rows(self) -> Column {
        let Codes::Listed(codes) = self.codes else { return self.column };
        self.column.take(&codes)
    }
}
