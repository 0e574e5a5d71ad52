//! What the native and HTTP listeners share in running a statement.

use std::panic::{AssertUnwindSafe, catch_unwind};

use grainlog_engine::share_tasks;
use grainlog_protocol::{InputBlock, Sharing};
use grainlog_sql::{Insert, Rows};
use grainlog_types::{Error, ErrorCode, Result};

/// The stack of a thread that runs SQL, which recurses once for each level of a query's nesting.
pub const STACK_BYTES: usize = 16 << 20;

pub(crate) const TIME_ZONE: &str = "UTC";

/// Turns a panic into the error of the one query that met it. The panic's place is already on standard error.
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        let message = format!("The query met a bug in Grainlog: {}", cause.unwrap_or("a panic"));
        Err(Error::new(ErrorCode::LogicalError, message))
    })
}

pub(crate) fn write_block(insert: &mut Insert, InputBlock { fields, block, omitted }: InputBlock) -> Result<()> {
    insert.write_sparse(&fields, block, &omitted)
}

/// The threads that may help to write a result: as many as its query has.
pub fn sharing_for(rows: &Rows) -> Sharing {
    let threads = rows.max_threads();
    Sharing::new(move |count, task| share_tasks(threads, count, task))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_that_names_it() {
        let row = 7;
        let formatted = contain_panic::<()>(|| panic!("no row {row}")).unwrap_err();
        assert_eq!(formatted, Error::new(ErrorCode::LogicalError, "The query met a bug in Grainlog: no row 7"));
        assert!(contain_panic::<()>(|| panic!("fixed text")).unwrap_err().message.ends_with("fixed text"));
    }
}
