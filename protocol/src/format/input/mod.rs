//! Reading the rows of an INSERT, a block at a time.
//!
//! A block has the types that its format gives, which for a text format is text. The INSERT converts them to its
//! columns' types, so a value means the same in every format and in SQL.

mod arrow;
mod arrow_batch;
mod arrow_column;
mod json;
mod json_value;
mod parquet;
mod row_binary;
mod separated;
mod text;
mod text_column;
mod text_rows;

use std::fmt::Display;
use std::io::BufRead;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ::arrow::array::{ArrayRef, AsArray, BooleanArray};
use ::arrow::buffer::BooleanBuffer;
use foldhash::{HashMap, HashSet};
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, Result};

use super::{Format, FormatFamily, FormatOptions};
use crate::block::{Data, PackedData};
use crate::size::BLOCK_BYTES;
use crate::wire::network_error;

/// A block of text or RowBinary also ends at this many values. A value is one column of one row.
const BLOCK_VALUES: usize = 1 << 20;

/// No SQL can name a column so, which leaves it free for [`InputBlock::into_data`].
const OMITTED_PREFIX: &str = "\0omitted ";

/// Some rows of an INSERT. A column that none of them has may be missing.
pub struct InputBlock {
    /// The INSERT's columns that the block has, with the types that the format gives them.
    pub fields: Arc<[Field]>,
    /// The rows.
    pub block: Block,
    /// The position of each field that some rows leave out, and which rows those are. They hold NULL, or nothing.
    pub omitted: Vec<(usize, BooleanBuffer)>,
}

impl InputBlock {
    /// The native protocol cannot say that a row leaves a column out, so that goes in a further column of Bool.
    pub fn into_data(self) -> Data {
        let Self { fields, mut block, omitted } = self;
        let mut all = fields.to_vec();
        for (position, rows) in omitted {
            all.push(Field::new(format!("{OMITTED_PREFIX}{position}"), ColumnType::Bool));
            block.columns.push(Arc::new(BooleanArray::from(rows)));
        }
        Data { fields: all.into(), block }
    }
}

impl From<Data> for InputBlock {
    fn from(Data { fields, mut block }: Data) -> Self {
        let mask = |(field, column): (&Field, &ArrayRef)| {
            Some((field.name.strip_prefix(OMITTED_PREFIX)?.parse().ok()?, column.as_boolean_opt()?.values().clone()))
        };
        let omitted: Vec<_> = fields.iter().zip(&block.columns).rev().map_while(mask).collect();
        block.columns.truncate(fields.len() - omitted.len());
        Self { fields: fields[..block.columns.len()].into(), block, omitted }
    }
}

/// Reads all of `source`, and gives each block to `sink`. `columns` are those that the INSERT fills.
pub fn read_rows(
    format: Format,
    options: FormatOptions,
    columns: &[Field],
    source: &mut dyn BufRead,
    sink: &mut dyn FnMut(InputBlock) -> Result<()>,
) -> Result<()> {
    read_rows_with_keys(format, options, columns, &|_| None, source, sink)
}

/// As [`read_rows`]. Input that names its columns may also fill those that `find_key` knows.
pub fn read_rows_with_keys(
    format: Format,
    options: FormatOptions,
    columns: &[Field],
    find_key: &dyn Fn(&str) -> Option<Field>,
    source: &mut dyn BufRead,
    sink: &mut dyn FnMut(InputBlock) -> Result<()>,
) -> Result<()> {
    let positions = columns.iter().enumerate().map(|(position, column)| (column.name.clone(), position)).collect();
    let target = &mut Target { columns: columns.to_vec(), positions, find_key, options, sink };
    match format.family {
        FormatFamily::TabSeparated | FormatFamily::TabSeparatedRaw | FormatFamily::Csv => {
            separated::read(format, source, target)
        }
        FormatFamily::Json(_) | FormatFamily::JsonLines(_) => json::read(format, source, target),
        FormatFamily::Tskv => separated::read_pairs(source, target),
        FormatFamily::RowBinary | FormatFamily::RowBinaryWithDefaults => row_binary::read(format, source, target),
        FormatFamily::Native => read_native(source, target),
        FormatFamily::ArrowFile | FormatFamily::ArrowStream => arrow::read(source, target),
        FormatFamily::Parquet => parquet::read(source, target),
        FormatFamily::Values => {
            Err(Error::new(ErrorCode::SyntaxError, "Rows in Values must follow within the statement"))
        }
        FormatFamily::Null | FormatFamily::Table(_) | FormatFamily::Vertical => {
            Err(Error::new(ErrorCode::UnknownFormat, format!("The format {} is only for results", format.name)))
        }
    }
}

fn read_native(source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    while has_more(source)? {
        PackedData::read_native(source)?
            .unpack_in_pieces(&mut |Data { fields, block }| target.send_named(&fields, block))?;
    }
    Ok(())
}

fn has_more(source: &mut dyn BufRead) -> Result<bool> {
    Ok(!source.fill_buf().map_err(network_error)?.is_empty())
}

/// The INSERT that the rows are for.
struct Target<'a> {
    /// Those that it fills by position, and then the keys that the input has named so far.
    columns: Vec<Field>,
    positions: HashMap<String, usize>,
    find_key: &'a dyn Fn(&str) -> Option<Field>,
    options: FormatOptions,
    sink: &'a mut dyn FnMut(InputBlock) -> Result<()>,
}

impl Target<'_> {
    fn position(&mut self, name: &str) -> Option<usize> {
        self.positions.get(name).copied().or_else(|| {
            self.columns.push((self.find_key)(name)?);
            self.positions.insert(name.to_owned(), self.columns.len() - 1);
            Some(self.columns.len() - 1)
        })
    }

    /// The position of the column that the input calls `name`, or `None` if its values are to be skipped.
    fn find(&mut self, name: &str) -> Result<Option<usize>> {
        match self.position(name) {
            None if !self.options.skips_unknown_fields => {
                Err(Error::new(ErrorCode::IncorrectData, format!("The INSERT has no column `{}`", shorten(name))))
            }
            found => Ok(found),
        }
    }

    /// Finds each of a header's names. If none is known, the header is missing or cut in the wrong places, and skipping
    /// would store rows that hold nothing.
    fn find_all<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> Result<Vec<Option<usize>>> {
        let (mut found, mut first, mut taken) = (Vec::new(), None, HashSet::default());
        for name in names {
            let position = self.find(name)?;
            if position.is_some_and(|position| !taken.insert(position)) {
                return Err(Error::new(ErrorCode::DuplicateColumn, format!("Column `{name}` is given twice")));
            }
            first.get_or_insert(name);
            found.push(position);
        }
        if taken.is_empty() {
            let first = shorten(first.unwrap_or_default());
            let message = format!("None of the input's columns is in the INSERT. Its first is `{first}`");
            return Err(Error::new(ErrorCode::IncorrectData, message));
        }
        Ok(found)
    }

    /// Sends the columns of a block that the INSERT has.
    fn send_named(&mut self, fields: &[Field], block: Block) -> Result<()> {
        if block.rows == 0 {
            return Ok(());
        }
        let found = self.find_all(fields.iter().map(|field| field.name.as_str()))?;
        let kept = fields.iter().cloned().zip(block.columns).zip(found).filter(|(_, position)| position.is_some());
        let (fields, columns): (Vec<_>, _) = kept.map(|(column, _)| column).unzip();
        (self.sink)(InputBlock { fields: fields.into(), block: Block::new(columns), omitted: Vec::new() })
    }
}

/// The start of some text from the input, to quote in a message.
fn shorten(text: &str) -> &str {
    &text[..text.floor_char_boundary(100)]
}

fn in_row(row: usize, error: Error) -> Error {
    Error::new(error.code, format!("Row {row}: {}", error.message))
}

/// Arrow's and Parquet's libraries panic on some damaged input.
fn guarded<T, E: Display>(format: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).map_err(|_| unreadable(format, "it is damaged"))?;
    result.map_err(|cause| unreadable(format, cause))
}

fn unreadable(format: &str, cause: impl Display) -> Error {
    Error::new(ErrorCode::IncorrectData, format!("Cannot read the data as {format}: {cause}"))
}

fn cannot_parse(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::CannotParseInputAssertionFailed, message)
}
