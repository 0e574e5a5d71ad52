//! Any file gives small blocks of the types that they announce, or an error. Rows that were read can be written as
//! Parquet, and come back the same.
#![no_main]

use std::sync::Once;

use grainlog_fuzz::formats::{fields, read, write};

const COLUMNS: [(&str, &str); 3] = [("a", "String"), ("b", "String"), ("c", "String")];
/// The limit on a row, and three bytes of U+FFFD for each of its own.
const MAX_BLOCK_BYTES: usize = 3 * (64 << 20);
/// Larger blocks would only make the run slow.
const MAX_REWRITTEN_BYTES: usize = 64 << 10;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // The reader catches the library's panics. Any other still reaches libFuzzer, and is a crash.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| drop(std::panic::take_hook()));

    let columns = fields(&COLUMNS);
    for rows in read("Parquet", &columns, file).unwrap_or_default() {
        let mut bytes = 0;
        for column in rows.block.columns.iter().map(|column| column.to_data()) {
            column.validate_full().unwrap();
            bytes += column.get_slice_memory_size().unwrap();
        }
        assert!(bytes <= MAX_BLOCK_BYTES);
        // Parquet cannot hold every value, such as a time in seconds that is too large for milliseconds.
        if bytes <= MAX_REWRITTEN_BYTES
            && let Ok(rewritten) = write("Parquet", &rows.fields, &rows.block)
        {
            let again = read("Parquet", &columns, &rewritten).unwrap();
            let first = &again[0].block;
            assert!(first.columns == rows.block.slice(0, first.rows).columns || again[0].fields != rows.fields);
        }
    }
});
