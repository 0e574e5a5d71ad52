//! What an operator must know of a data folder: whether it takes writes, and what has been found damaged.

use crate::Engine;

/// The state of a data folder, for readiness checks and metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Whether it has next to no room, or has just refused a write.
    pub is_disk_full: bool,
    /// `None` if the file system does not say.
    pub free_bytes: Option<u64>,
    /// The writes that a full disk has refused since the start.
    pub refused_writes: u64,
    /// The tables that refuse writes until a restart, as an fsync has failed.
    pub failed_tables: usize,
    /// The tables that could not be opened.
    pub unopened_tables: usize,
    /// The parts in which a query or a merge has met damage.
    pub damaged_parts: usize,
}

impl Engine {
    /// Reads no file.
    pub fn health(&self) -> Health {
        let tables = self.open_tables();
        Health {
            is_disk_full: self.disk.is_full(),
            free_bytes: self.disk.free_bytes(),
            refused_writes: self.disk.refused_writes(),
            failed_tables: tables.iter().filter(|table| !self.is_remote() && !table.is_writable()).count(),
            unopened_tables: self.unopened_tables(),
            damaged_parts: tables.iter().map(|table| table.snapshot().damaged_parts()).sum(),
        }
    }
}
