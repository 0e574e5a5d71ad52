//! A file in memory that may be cut short, or lose a sector, without ending the process.
//!
//! The kernel answers a read of such a page with SIGBUS. Reading each block with a system call first would not be
//! enough, as a page that was sound can fail later. So a handler puts zeros in place of the whole mapping, and the read
//! goes on. Whoever has read a mapping must then check that it still ends as it did, before trusting the result.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use memmap2::{Advice, Mmap};

use super::Mapping;

type Guarded = BTreeMap<usize, (usize, Arc<AtomicBool>)>;

/// Each mapping's length and whether it has failed, by its address. The handler may take this lock, since it is a bare futex and no thread reads
/// a mapping while holding it.
static MAPPED: Mutex<Guarded> = Mutex::new(BTreeMap::new());
static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

/// Whether any mapping of this process has ever been replaced with zeros. While none has, none needs checking.
pub(crate) fn any_mapping_has_failed() -> bool {
    HAS_FAILED.load(SeqCst)
}

/// Has the handler look after a range of addresses. It must be dropped before they are unmapped.
pub(super) struct Guard {
    start: usize,
    has_failed: Arc<AtomicBool>,
}

impl Guard {
    pub(super) fn over(start: usize, len: usize) -> Self {
        EARLIER_HANDLER.get_or_init(catch_bus_errors);
        let has_failed = Arc::<AtomicBool>::default();
        mapped().insert(start, (len, has_failed.clone()));
        Self { start, has_failed }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(SeqCst)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        mapped().remove(&self.start);
    }
}

pub(super) struct MappedFile {
    _guard: Guard,
    mapping: Mmap,
}

impl MappedFile {
    pub(super) fn new(file: &File) -> io::Result<Self> {
        // SAFETY: a mapping is sound while its file does not change. Only finished parts are mapped, the engine never
        // writes to one again, and the folder's lock keeps other engines out. If the disk or another program breaks
        // that, the bytes stay readable, decoders take any bytes, and the result is thrown away.
        let mapping = unsafe { Mmap::map(file) }?;
        // By default a fault reads megabytes around itself, where a lookup wants a few pages. Advice may fail harmlessly.
        _ = mapping.advise(Advice::Random);
        Ok(Self { _guard: Guard::over(mapping.as_ptr().addr(), mapping.len()), mapping })
    }
}

impl Mapping for MappedFile {
    fn bytes(&self) -> &[u8] {
        &self.mapping
    }

    fn read_ahead(&self, range: Range<usize>) {
        // Linux reads no more for one call than the device's read-ahead, which is at least this by default.
        const STEP: usize = 128 << 10;
        let end = range.end.min(self.mapping.len());
        for start in (range.start..end).step_by(STEP) {
            _ = self.mapping.advise_range(Advice::WillNeed, start, STEP.min(end - start));
        }
    }

    fn release(&self) {
        // SAFETY: the mapping is read-only, so a dropped page comes back with the same bytes, and no borrower can see
        // a change. It is only advice, so a failure does not matter.
        let _ = unsafe { self.mapping.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

fn mapped() -> MutexGuard<'static, Guarded> {
    MAPPED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the handler that there was before.
fn catch_bus_errors() -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, both outlive the call, and the handler has the form that SA_SIGINFO
    // asks for.
    unsafe {
        let [mut ours, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &raw const ours, &raw mut earlier);
        earlier
    }
}

/// When this returns, the instruction that failed runs again.
extern "C" fn on_bus_error(_signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel gives a valid `siginfo_t`, which for SIGBUS holds an address.
    let address = unsafe { (*info).si_addr() }.addr();
    let mapped = mapped();
    let ours = mapped.range(..=address).next_back().filter(|&(start, (len, _))| address - start < *len);
    let is_replaced = ours.is_some_and(|(&start, &(len, ref has_failed))| {
        has_failed.store(true, SeqCst);
        HAS_FAILED.store(true, SeqCst);
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the range is exactly one of our mappings, which cannot be unmapped while the lock is held.
        unsafe { libc::mmap(start as *mut c_void, len, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED }
    });
    if !is_replaced && let Some(earlier) = EARLIER_HANDLER.get() {
        // SAFETY: this is the action that the kernel gave back.
        unsafe { libc::sigaction(libc::SIGBUS, earlier, std::ptr::null_mut()) };
    }
}
