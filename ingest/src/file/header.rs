//! Finds the delimiter and the header of CSV and TSV, below any title.

use std::borrow::Cow;

use grainlog_types::severity::Severity;

use super::Ending;
use super::splitter::{Splitter, with_decimal_point};
use crate::records::{MESSAGE, has_role, is_time_key};
use crate::row::Value;
use crate::time::TimeReader;

pub(super) const DELIMITERS: &[u8] = b",\t;|";

/// The header is sought within this many rows, which leaves room for a title and its notes.
const ROWS_SEARCHED: usize = 20;
const MAX_NAME_BYTES: usize = 128;
const MIN_SPACED_NAMES: usize = 5;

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

    /// As in AWS's flow logs. Any line has spaces, so there must be several names and no doubt.
    pub(super) fn between_spaces(sample: &str, times: &TimeReader<'_>) -> Option<Self> {
        let rows = split(sample, b' ');
        let (first, below) = rows.split_first()?;
        let is_name = |field: &Cow<'_, str>| {
            field.starts_with(char::is_alphabetic) && field.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it))
        };
        let is_certain = first.fields.len() >= MIN_SPACED_NAMES
            && first.fields.iter().all(is_name)
            && !below.is_empty()
            && below.iter().filter(|row| row.fields.len() == first.fields.len()).count() * 10 >= below.len() * 9
            && typed_columns(first, below, times) >= 2
            && !looks_like_data(first, below);
        is_certain.then(|| Self::new(sample, b' ', first, below))
    }

    /// The first row, whatever it holds.
    pub(super) fn first_row(sample: &str, delimiters: &[u8]) -> Option<Self> {
        let header = |&delimiter: &u8| {
            split(sample, delimiter).split_first().map(|(first, rows)| Self::new(sample, delimiter, first, rows))
        };
        delimiters.iter().rev().filter_map(header).max_by_key(|header| header.names.len())
    }

    pub(super) fn describe(&self) -> String {
        let format = match self.delimiter {
            b'\t' => "TSV",
            b' ' => "a table with spaces",
            _ => "CSV",
        };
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
            let width = row.fields.len() + usize::from(is_expected && lacks_last_name(row, below));
            let same_width = below.iter().filter(|other| other.fields.len() == width).count();
            let fitting = below.iter().filter(|other| other.filled().count() <= width).count();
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
                let is_even = same_width > 0 && same_width * 10 >= below.len() * 9;
                is_full && has_plain_names && is_even && typed_columns(row, below, times) > 0
            };
            row.filled().count() >= 2
                && row.filled().all(is_name)
                && is_convincing
                && !looks_like_data(row, below)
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
        if lacks_last_name(header, rows) {
            let has_message = names.iter().any(|name| has_role(name) && !is_time_key(name.as_bytes()));
            names.push(if has_message { format!("column_{}", names.len() + 1) } else { MESSAGE.to_owned() });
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

/// Windows' Event Viewer names every column but the last, which has the event's text.
fn lacks_last_name(header: &SampleRow<'_>, rows: &[SampleRow<'_>]) -> bool {
    let ends_in_text = |row: &&SampleRow<'_>| {
        row.fields.len() == header.fields.len() + 1 && row.fields.last().is_some_and(|last| last.trim().contains(' '))
    };
    let has_one_more = rows.iter().filter(|row| row.fields.len() == header.fields.len() + 1).count();
    header.fields.len() >= MIN_SPACED_NAMES
        && has_one_more * 10 >= rows.len() * 9
        && rows.iter().filter(ends_in_text).count() * 2 > rows.len()
}

/// The values below each field of a would-be header, without those of its repeats.
fn columns<'a>(header: &'a SampleRow<'_>, rows: &'a [SampleRow<'_>]) -> impl Iterator<Item = (&'a str, Vec<&'a str>)> {
    header.fields.iter().enumerate().map(move |(at, name)| {
        let values = rows.iter().filter(|row| row.source != header.source).filter_map(|row| row.fields.get(at));
        (name.trim(), values.map(|value| value.trim()).filter(|value| !["", "-"].contains(value)).collect())
    })
}

/// How many columns have a word at the top, and numbers or times below it. Only a header differs so from its rows.
fn typed_columns(header: &SampleRow<'_>, rows: &[SampleRow<'_>], times: &TimeReader<'_>) -> usize {
    let is_typed = |value: &&&str| {
        Value::of_untyped(value) != Value::Text || with_decimal_point(value).is_some() || times.whole(value).is_some()
    };
    let is_mostly_typed = |values: &[&str]| values.iter().filter(is_typed).count() * 10 > values.len() * 8;
    columns(header, rows).filter(|(_, values)| is_mostly_typed(values)).count()
}

/// Whether some field of a would-be header is one more of the values below it: the same as many, or a level among
/// levels. A name for the time settles that it is a header.
fn looks_like_data(header: &SampleRow<'_>, rows: &[SampleRow<'_>]) -> bool {
    let is_value = |(name, values): (&str, Vec<&str>)| {
        let is_alike = |value: &&&str| {
            **value == name || differ_in_digits(name, value) || (Severity::is_word(name) && Severity::is_word(value))
        };
        values.iter().filter(is_alike).count() * 4 > values.len()
    };
    !header.filled().any(|name| is_time_key(name.as_bytes())) && columns(header, rows).any(is_value)
}

/// As `web01` and `web02` do. A number that names a column, such as a year, is not like the numbers below it.
fn differ_in_digits(name: &str, value: &str) -> bool {
    let letters = |text| str::bytes(text).filter(|byte| !byte.is_ascii_digit());
    let is_numbered =
        |text: &str| text.contains(|it: char| it.is_ascii_digit()) && Value::of_untyped(text) == Value::Text;
    is_numbered(name) && is_numbered(value) && letters(name).eq(letters(value))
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
