//! The engine through its public interface, on real files.

// Helpers fail a test by panicking, just as the tests themselves do.
#![allow(clippy::unwrap_used)]

mod checksums;
mod damage;
mod forged;
mod grouping;
mod keys;
mod lifecycle;
mod marks;
mod model;
mod plain_scan;
mod pruning;
mod recovery;
mod rewrites;
mod wide;
mod widening;
