//! The settings that bound what a query reads and gives, and what happens past each bound.

use grainlog_types::{Error, ErrorCode, Result};

/// Zero means no limit. To break is to end with what there is, and not to fail.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub rows_to_read: u64,
    pub bytes_to_read: u64,
    pub breaks_on_read: bool,
    pub result_rows: u64,
    pub result_bytes: u64,
    pub breaks_on_result: bool,
    pub groups: u64,
    /// Groups spill to disk, so a query that need not fail has no cause to leave any out.
    pub allows_more_groups: bool,
    pub breaks_on_timeout: bool,
}

impl Limits {
    /// Past this, a GROUP BY fails.
    pub(crate) fn most_groups(&self) -> Option<u64> {
        Some(self.groups).filter(|groups| *groups > 0 && !self.allows_more_groups)
    }

    /// Whether a result of this size is to end here.
    pub(crate) fn check_result(&self, rows: u64, bytes: u64) -> Result<bool> {
        let mut sizes = [("rows", rows, self.result_rows), ("bytes", bytes, self.result_bytes)].into_iter();
        if self.breaks_on_result {
            return Ok(sizes.any(|(_, size, most)| most > 0 && size >= most));
        }
        sizes.find(|(_, size, most)| *most > 0 && size > most).map_or(Ok(false), |(unit, _, most)| {
            let message = format!("The result is larger than max_result_{unit}, which is {most}");
            Err(Error::new(ErrorCode::TooManyRowsOrBytes, message))
        })
    }

    /// Those of them that fail a query, and that a subquery cannot have for itself.
    pub(super) fn that_fail(&self) -> (Option<[u64; 2]>, Option<u64>) {
        let reads =
            Some([self.rows_to_read, self.bytes_to_read]).filter(|most| !self.breaks_on_read && *most != [0; 2]);
        (reads, self.most_groups())
    }
}
