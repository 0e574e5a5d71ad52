//! Room on the disk for the parts that the logs will become.
//!
//! A log is deleted only once its rows are in parts, so one that had filled the disk could never be got rid of. Each
//! write therefore claims room for its flush before it is taken. A file holds that room, so that neither a merge nor
//! another program can use it up.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::Errno;

use crate::{Error, Platform, Result};

pub(crate) const FLUSH_RESERVE_FILE: &str = "flush-room";
/// The file grows by this much and a quarter more than it must, so that few writes have to grow it.
const STEP_BYTES: u64 = 1 << 20;

pub(crate) struct FlushReserve {
    platform: Platform,
    path: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The sum of all claims.
    claimed: u64,
    /// The size of the file.
    held: u64,
    /// How many flushes are using the room. Meanwhile the file must not take it back.
    borrowers: usize,
}

/// A share of the room, which is given back when this is dropped.
pub(crate) struct Claim {
    room: Arc<FlushReserve>,
    bytes: u64,
}

impl FlushReserve {
    pub(super) fn new(platform: Platform, data_folder: &Path) -> Arc<Self> {
        Arc::new(Self { platform, path: data_folder.join(FLUSH_RESERVE_FILE), state: Mutex::default() })
    }

    /// Fails if the disk lacks the room.
    pub(crate) fn claim(self: &Arc<Self>, bytes: u64) -> Result<Claim> {
        let state = &mut *self.state.lock();
        let needed = state.claimed + bytes;
        if needed > state.held && !self.resize(state, needed + needed / 4 + STEP_BYTES) && !self.resize(state, needed) {
            return Err(Error::io("keep room for a flush in", &self.path)(Errno::NOSPC.into()));
        }
        state.claimed = needed;
        Ok(Claim { room: self.clone(), bytes })
    }

    /// A claim that cannot fail, for rows that are stored already. The file grows to cover it once the disk has room.
    pub(crate) fn owe(self: &Arc<Self>, bytes: u64) -> Claim {
        self.state.lock().claimed += bytes;
        Claim { room: self.clone(), bytes }
    }

    /// Makes the file just as large as the claims, if it can.
    pub(crate) fn fit(&self) {
        let state = &mut *self.state.lock();
        self.resize(state, state.claimed);
    }

    /// As [`Self::fit`], but leaves the file alone if its size is about right.
    pub(crate) fn fit_roughly(&self) {
        let state = &mut *self.state.lock();
        let most = if state.claimed == 0 { 0 } else { 2 * (state.claimed + STEP_BYTES) };
        if !(state.claimed..=most).contains(&state.held) {
            self.resize(state, state.claimed);
        }
    }

    /// Runs `write`. If the disk is full, it gets all the room and a second try.
    pub(crate) fn lend_to<T>(&self, write: impl Fn() -> Result<T>) -> Result<T> {
        match write() {
            Err(error) if error.is_disk_full() => {
                let mut state = self.state.lock();
                self.resize(&mut state, 0);
                state.borrowers += 1;
                drop(state);
                let written = write();
                self.state.lock().borrowers -= 1;
                written
            }
            written => written,
        }
    }

    /// False if there is no room. Any other failure costs only the guarantee, and is no reason to refuse rows.
    fn resize(&self, state: &mut State, bytes: u64) -> bool {
        let files = &self.platform.files;
        // An attempt that cannot succeed would fill the disk for a moment, and fail other writers.
        let is_short = |more| {
            state.borrowers > 0
                || self.path.parent().and_then(|at| files.free_bytes(at)).is_some_and(|free| free < more)
        };
        if bytes > state.held && is_short(bytes - state.held) {
            return false;
        }
        if bytes == 0 {
            self.platform.discard(&self.path);
        } else if files
            .allocate(&self.path, bytes)
            .map_err(Error::io("resize", &self.path))
            .is_err_and(|error| error.is_disk_full())
        {
            return false;
        }
        state.held = bytes;
        true
    }
}

impl Claim {
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Takes over another claim.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    pub(crate) fn give_back(&mut self, bytes: u64) {
        self.bytes -= bytes;
        self.room.state.lock().claimed -= bytes;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.give_back(self.bytes);
    }
}
