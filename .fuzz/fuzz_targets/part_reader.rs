//! A part with changed bytes gives rows or an error. Its checksums are made to match, or no decoder would see them.
#![no_main]

#[path = "../../engine/tests/engine/checksums.rs"]
mod checksums;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use grainlog_engine::Engine;
use grainlog_sql::Database;
use tempfile::TempDir;

use crate::checksums::{TRAILER_BYTES, mend_checksums};

const QUERIES: [&str; 6] = [
    "SELECT * FROM t",
    "SELECT * FROM t ORDER BY took DESC LIMIT 3",
    "SELECT ts FROM t WHERE hasToken(message, 'refused') OR hasToken(message, '15')",
    "SELECT message FROM t WHERE message LIKE '%serv%5%' ORDER BY ts DESC LIMIT 3",
    "SELECT ts FROM t WHERE status = 404 OR id = 'r7' OR level = 'warn' ORDER BY id LIMIT 3",
    "SELECT level, status, count(), max(took) FROM t GROUP BY level, status",
];

/// The folder, and its one part's path and bytes.
static SAMPLE: LazyLock<(TempDir, PathBuf, Vec<u8>)> = LazyLock::new(|| {
    // The engine catches its term dictionary's panics. Any other still reaches libFuzzer, and is a crash.
    drop(std::panic::take_hook());
    let (folder, _) = grainlog_fuzz::sample();
    let path = folder.path().join("tables/1/1.part");
    let part = fs::read(&path).unwrap();
    (folder, path, part)
});

// The first byte picks a query. Each three after it are an offset and the byte to put there.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, edits)) = input.split_first() else { return };
    let (folder, path, whole) = &*SAMPLE;
    let mut part = whole.clone();
    for &[low, high, byte] in edits.as_chunks().0 {
        part[usize::from(u16::from_le_bytes([low, high])) % (whole.len() - TRAILER_BYTES)] = byte;
    }
    mend_checksums(&mut part);
    fs::write(path, part).unwrap();
    let database = Database::new(Engine::open(folder.path()).unwrap()).unwrap();
    _ = grainlog_fuzz::read(&database, QUERIES[usize::from(choice) % QUERIES.len()]);
});
