//! Line protocol in, columns out, against a catalog in memory.

mod columns;
mod conversion;
mod drift;
mod files;
mod memory;
mod properties;
mod syntax;
