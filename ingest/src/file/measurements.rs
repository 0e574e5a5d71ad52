//! Line protocol that is at hand as text, where the line port has it as a stream.

use super::{Ending, Options, Precision};
use crate::line_protocol::{BadLine, Parser};
use crate::row::Value;
use crate::time::Stamp;
use crate::{Records, Row};

/// Holds the measurement when all rows go to one table.
const MEASUREMENT: &str = "measurement";

const OUT_OF_RANGE: &str = "The timestamp is outside the years 1678 to 2261. Is its precision right?";

#[derive(Debug)]
pub(super) struct Measurements {
    pub(super) names_tables: bool,
    precision: Precision,
}

impl Measurements {
    pub(super) fn new(options: &Options) -> Self {
        Self { names_tables: !options.has_one_table, precision: options.precision }
    }

    /// Returns the length of the lines up to the last that gave a row, or at the end of the input of them all.
    pub(super) fn read(&self, text: &str, ending: Ending, records: &mut Records) -> usize {
        let mut parser = Parser::default();
        let mut unread = text.as_bytes();
        let mut position = 0;
        let mut settled = (0, records.bookmark());
        // The parser has its own buffer, so each line is found again in the text. No more than comments lie before it.
        let mut locate = |line: &[u8]| {
            let rest = &text.as_bytes()[position..];
            let mut line_starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', rest).map(|newline| newline + 1));
            let is_here = |at: &usize| rest[*at..].trim_ascii_start().starts_with(line.trim_ascii_start());
            let start = position + line_starts.find(is_here).unwrap_or(0);
            let end = text.len().min(start + line.len());
            position = memchr::memchr(b'\n', &text.as_bytes()[end..]).map_or(text.len(), |newline| end + newline + 1);
            start..position
        };
        while !unread.is_empty() || ending == Ending::End {
            let count = parser.read_from(&mut unread, text.len()).unwrap_or(0);
            while let Some(line) = parser.next_line() {
                if self.names_tables {
                    records.switch_table(line.as_ref().map_or_else(BadLine::measurement, Row::table));
                }
                match line {
                    Err(bad) => {
                        records.reject(locate(bad.excerpt).start, bad.reason, &String::from_utf8_lossy(bad.excerpt))
                    }
                    Ok(row) => {
                        let range = locate(row.source);
                        let Some(stamp) = row
                            .time
                            .map_or(Some(Stamp::Unknown), |time| self.precision.nanos(time).map(Stamp::Instant))
                        else {
                            records.reject(range.start, OUT_OF_RANGE, text[range].trim_ascii_end());
                            continue;
                        };
                        let mut draft = records.draft(row.text, range.start);
                        if !self.names_tables {
                            draft.add(MEASUREMENT, row.table, Value::Tag);
                        }
                        row.cells
                            .iter()
                            .for_each(|cell| draft.add(row.text(cell.key), row.text(cell.written), cell.value));
                        draft.finish(stamp);
                        settled = (range.end, records.bookmark());
                    }
                }
            }
            if count == 0 {
                return text.len();
            }
        }
        records.rewind(settled.1);
        settled.0
    }
}
