//! Asks the caller before a function makes a large result.
//!
//! A few bytes of arguments can ask for a gigabyte, as in `repeat`. The caller is reached through the thread, since
//! every kernel and helper would otherwise have to pass it on.

use std::cell::RefCell;
use std::rc::Rc;

use grainlog_types::{Error, ErrorCode, Result};

/// The most that one function may make for one block, whatever the caller allows.
const MAX_RESULT_BYTES: usize = 1 << 30;
/// Smaller results are not worth the asking.
const UNMETERED_BYTES: usize = 1 << 20;

/// Decides whether a result may grow to a size.
pub trait Meter {
    /// An error here becomes the function's.
    fn allow(&self, bytes: usize) -> Result<()>;
}

thread_local! {
    static METER: RefCell<Option<Rc<dyn Meter>>> = const { RefCell::new(None) };
}

/// Runs work whose calls of functions, on this thread, ask `meter`.
pub fn metered<T>(meter: Rc<dyn Meter>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Rc<dyn Meter>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            METER.set(self.0.take());
        }
    }

    let _outer = Restore(METER.replace(Some(meter)));
    work()
}

/// To be called before a result grows to this many bytes, or as it does.
#[inline]
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_RESULT_BYTES {
        let message = "A function's result is too large: the limit is 1 GiB for a block of rows";
        return Err(Error::new(ErrorCode::TooLargeStringSize, message));
    }
    ask(bytes)
}

#[inline]
pub(crate) fn ask(bytes: usize) -> Result<()> {
    if bytes <= UNMETERED_BYTES {
        return Ok(());
    }
    METER.with_borrow(|meter| meter.as_ref().map_or(Ok(()), |meter| meter.allow(bytes)))
}
