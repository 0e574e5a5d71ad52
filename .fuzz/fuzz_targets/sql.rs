//! Any statement gives rows of the types that it announced, or an error.
#![no_main]

use std::sync::{Arc, LazyLock};

use grainlog_sql::Database;
use tempfile::TempDir;

static SAMPLE: LazyLock<(TempDir, Arc<Database>)> = LazyLock::new(grainlog_fuzz::sample);

libfuzzer_sys::fuzz_target!(|sql: &str| {
    _ = grainlog_fuzz::read(&SAMPLE.1, sql);
});
