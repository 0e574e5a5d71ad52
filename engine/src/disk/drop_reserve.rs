//! Room on the disk for dropping data. To drop is to write a new manifest first, which a full disk would refuse.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::error::WriteFailure;
use crate::{Error, Platform, Result};

pub(crate) const DROP_RESERVE_FILE: &str = "reserve";
/// Enough for the manifest of a table with about 20,000 parts.
const RESERVE_BYTES: usize = 1 << 20;

pub(crate) struct DropReserve {
    platform: Platform,
    path: PathBuf,
    is_held: Mutex<bool>,
}

impl DropReserve {
    pub(super) fn new(platform: Platform, data_folder: &Path) -> Self {
        Self { platform, path: data_folder.join(DROP_RESERVE_FILE), is_held: Mutex::new(false) }
    }

    /// Takes the room, unless it is held already.
    pub(crate) fn refill(&self) -> Result<()> {
        let mut is_held = self.is_held.lock();
        // A store does not fill up.
        if !*is_held && !self.platform.is_remote() {
            // Not zeros, which a file system that compresses would store in no room at all.
            let mut noise = vec![0; RESERVE_BYTES];
            fastrand::Rng::with_seed(0).fill(&mut noise);
            let written = self.platform.files.create(&self.path).and_then(|file| file.append(&noise));
            written.map_err(Error::io("write", &self.path))?;
            *is_held = true;
        }
        Ok(())
    }

    /// For a write that will free more room than it takes. If the disk is full, it gets the reserve and a second try.
    pub(crate) fn spend_on<T>(&self, write: impl Fn() -> Result<T, WriteFailure>) -> Result<T, WriteFailure> {
        match write() {
            Err(WriteFailure::Undone(error)) if error.is_disk_full() => {
                let mut is_held = self.is_held.lock();
                *is_held = false;
                self.platform.discard(&self.path);
                write()
            }
            outcome => outcome,
        }
    }
}
