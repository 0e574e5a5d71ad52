//! Finds the delimiter and the header of CSV and TSV, below any title.

use std::borrow::Cow;

use super::Ending;
use super::splitter::{Splitter, with_decimal_point};
use crate::records::has_role;
use crate::row::Value;
use crate::time::TimeReader;

pub(super) const DELIMITERS: &[u8] = b",\t;|";

/// The header is sought within this many rows, which leaves room for a title and its notes.
const ROWS_SEARCHED: usize = 20;
const MAX_NAME_BYTES: usize = 128;

#[derive(Debug)]
pub(super) struct Header {
    pub(super) delimiter: u8,
    pub(super) names: Vec<String>,
    /// As it is written. Files that were joined with `cat` repeat it.
    pub(super) source: String,
    /// Where the first row starts.
    pub(super) end: usize,
    /// Whether spaces follow the delimiters.
    pub(super) is_padded: bool,
    pub(super) has_decimal_commas: bool,
    line: usize,
    /// Whether each row of the sample has a field for each name. The last need not, as it may be cut short.
    fits_every_row: bool,
}

struct SampleRow<'a> {
    fields: Vec<Cow<'a, str>>,
    source: &'a str,
    position: usize,
    end: usize,
}

impl SampleRow<'_> {
    fn filled(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.trim()).filter(|field| !field.is_empty())
    }
}

impl Header {
    /// `is_expected` if the file's name or the user says that it is a table. Otherwise the header must be beyond doubt,
    /// as any text may have a comma in each line.
    pub(super) fn find(sample: &str, delimiters: &[u8], is_expected: bool, times: &TimeReader<'_>) -> Option<Self> {
        let under = |&delimiter: &u8| Self::under(sample, delimiter, is_expected, times);
        let candidates: Vec<_> = delimiters.iter().rev().filter_map(under).collect();
        // Below the header of a table in which every row fits, what looks like another header is part of a cell.
        let last_line = candidates.iter().filter(|header| header.fits_every_row).map(|header| header.line).min();
        let candidates = candidates.into_iter().filter(|header| last_line.is_none_or(|last| header.line <= last));
        candidates.max_by_key(|header| (header.names.iter().any(|name| has_role(name)), header.names.len()))
    }

    /// The first row, whatever it holds.
    pub(super) fn first_row(sample: &str, delimiters: &[u8]) -> Option<Self> {
        let header = |&delimiter: &u8| {
            split(sample, delimiter).split_first().map(|(first, rows)| Self::new(sample, delimiter, first, rows))
        };
        delimiters.iter().rev().filter_map(header).max_by_key(|header| header.names.len())
    }

    pub(super) fn describe(&self) -> String {
        let format = if self.delimiter == b'\t' { "TSV" } else { "CSV" };
        if self.line == 1 { format.to_owned() } else { format!("{format} with its header on line {}", self.line) }
    }

    fn under(sample: &str, delimiter: u8, is_expected: bool, times: &TimeReader<'_>) -> Option<Self> {
        let rows = split(sample, delimiter);
        let is_name = |field: &str| {
            field.len() <= MAX_NAME_BYTES
                && !field.contains(['\n', '=', '{'])
                && times.prefix(field.trim_start_matches('[')).is_none()
        };
        let is_word = |field: &str| Value::of_untyped(field) == Value::Text;
        let is_timed = |row: &SampleRow<'_>| times.prefix(row.source.trim_start_matches(['[', '"'])).is_some();
        let heads_table = |at: usize| {
            let (row, below) = (&rows[at], &rows[at + 1..]);
            let same_width = below.iter().filter(|other| other.fields.len() == row.fields.len()).count();
            let fitting = below.iter().filter(|other| other.filled().count() <= row.fields.len()).count();
            let has_roles = row.filled().any(|name| has_role(name) || times.field() == Some(name));
            // A spreadsheet pads its title to the table's width, and pandas leaves one name empty.
            let widest = below.iter().map(|other| other.filled().count()).max().unwrap_or(0);
            let is_full = row.filled().count() + usize::from(row.fields[0].is_empty()) >= widest.min(row.fields.len());
            let is_convincing = if has_roles && (is_full || row.filled().count() > 2) {
                fitting * 2 >= below.len()
            } else if is_expected {
                is_full && same_width * 2 >= below.len()
            } else {
                let has_plain_names = !row.source.contains([' ', '/', ':']);
                is_full && has_plain_names && same_width > 0 && same_width * 10 >= below.len() * 9
            };
            row.filled().count() >= 2
                && row.filled().all(is_name)
                && is_convincing
                && ((has_roles && is_expected) || row.filled().all(is_word))
        };
        // Only a title may be skipped: a row that starts with a time, or that fills the table's width, is data.
        let searched = rows.iter().take(ROWS_SEARCHED).take_while(|row| !is_timed(row)).count();
        let at = (0..searched).find(|&at| heads_table(at))?;
        let is_title = |row: &SampleRow<'_>| row.filled().count() < rows[at].filled().count().max(3);
        let has_roles = rows[at].filled().any(has_role);
        let may_skip = at == 0 || ((is_expected || has_roles) && rows[..at].iter().all(is_title));
        may_skip.then(|| Self::new(sample, delimiter, &rows[at], &rows[at + 1..]))
    }

    fn new(sample: &str, delimiter: u8, header: &SampleRow<'_>, rows: &[SampleRow<'_>]) -> Self {
        let mut names: Vec<String> = Vec::new();
        let mut taken = foldhash::HashSet::default();
        for (field, number) in header.fields.iter().zip(1..) {
            let name = if field.trim().is_empty() { format!("column_{number}") } else { field.trim().to_owned() };
            names.push(if taken.insert(name.clone()) { name } else { format!("{name}_{number}") });
        }
        // Three digits after the comma prove nothing, as `1,234` may be a thousand and more.
        let is_decimal =
            |field: &str| with_decimal_point(field).is_some() && field.rfind(',') != field.len().checked_sub(4);
        Self {
            delimiter,
            names,
            source: header.source.to_owned(),
            end: header.end,
            is_padded: header.fields.iter().any(|field| field.starts_with(' ')),
            has_decimal_commas: delimiter == b';' && rows.iter().flat_map(SampleRow::filled).any(is_decimal),
            line: sample[..header.position].matches('\n').count() + 1,
            fits_every_row: rows.len() > 1
                && rows.iter().rev().skip(1).all(|row| row.fields.len() == header.fields.len()),
        }
    }
}

/// The rows that are not empty.
fn split(sample: &str, delimiter: u8) -> Vec<SampleRow<'_>> {
    let mut splitter = Splitter::new(sample, delimiter, Ending::End);
    let rows = std::iter::from_fn(|| {
        let mut fields = Vec::new();
        let (source, position) = splitter.next_row(&mut fields)?;
        Some(SampleRow { fields, source, position, end: splitter.position })
    });
    rows.filter(|row| row.filled().next().is_some()).collect()
}
