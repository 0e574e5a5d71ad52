//! The rows of `INSERT … FORMAT`, as they arrive in a body.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use grainlog_protocol::{Format, FormatOptions, read_rows_with_keys};
use grainlog_sql::{ATOMIC_INPUT_BYTES, Insert, Written, bytes_of};
use grainlog_types::Result;

use crate::execution::write_block;

/// In a format with dictionaries, a small body can stand for huge rows. It is kept whole only while its rows take at
/// most this many times its size. No other format grows more: an empty string is one byte there, and eight in memory.
const MAX_ATOMIC_GROWTH: usize = 8;

pub(super) fn insert_rows(mut insert: Insert, rows: &mut dyn BufRead) -> Result<Written> {
    match write_rows(&mut insert, rows) {
        Ok(()) => insert.finish(),
        Err(error) => Err(insert.fail(error)),
    }
}

fn write_rows(insert: &mut Insert, rows: &mut dyn BufRead) -> Result<()> {
    // Rows in Values would have been part of the SQL.
    let Some(format) = insert.format().map(Format::named).transpose()? else { return Ok(()) };
    let options = FormatOptions::from_settings(|name| Some(insert.setting(name)));
    let (columns, taken) = (insert.fields().to_vec(), Cell::new(0));
    let mut expanded = 0;
    let mut source = BufReader::new(CountingReader { rows, taken: &taken });
    read_rows_with_keys(format, options, &columns, &insert.later_keys(), &mut source, &mut |block| {
        if format.has_dictionaries() {
            expanded += bytes_of(&block.block);
        }
        // Rows that leave most columns out take many times their size in memory, so the INSERT cannot tell by itself.
        insert.keep_whole(taken.get() <= ATOMIC_INPUT_BYTES && expanded <= taken.get() * MAX_ATOMIC_GROWTH);
        write_block(insert, block)
    })
}

struct CountingReader<'a> {
    rows: &'a mut dyn BufRead,
    taken: &'a Cell<usize>,
}

impl Read for CountingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.rows.read(buffer).inspect(|bytes| self.taken.update(|taken| taken + bytes))
    }
}
