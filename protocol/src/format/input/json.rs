//! The JSON formats: a stream of rows, or one document with the rows in its member `data`.

use std::io::BufRead;

use grainlog_types::text::{JsonMembers, Masked};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::json_value::{key_text, parse, push, push_string};
use super::text::TextWindow;
use super::text_column::{Nesting, TextColumn};
use super::text_rows::TextRows;
use super::{Target, cannot_parse, in_row};
use crate::format::{Format, FormatFamily, Header, JsonRow};

const SPACE: &[u8] = b" \t\r\n";
const BETWEEN_VALUES: &[u8] = b" \t\r\n,";

/// Adds one value to its column.
type Push = fn(&mut TextColumn, &ColumnType, Masked<'_>) -> Result<()>;

pub(super) fn read(format: Format, source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    let shape = if let FormatFamily::Json(shape) | FormatFamily::JsonLines(shape) = format.family {
        shape
    } else {
        JsonRow::Object
    };
    let takes_text = |ty: &ColumnType| matches!(ty.base(), ColumnType::String | ColumnType::Json(_));
    if shape == JsonRow::Text && !matches!(&target.columns[..], [column] if takes_text(&column.ty)) {
        let message = format!("{} fills one String or JSON column. Name it in the INSERT", format.name);
        return Err(Error::new(ErrorCode::BadArguments, message));
    }
    let positions = (0..target.columns.len()).map(Some).collect();
    let nesting = if shape.has_strings() { Nesting::Literals } else { Nesting::All };
    let mut reader = Reader { text: TextWindow::new(source), rows: TextRows::new(target, nesting), shape, positions };
    if reader.text.peek_past(SPACE)?.is_none() {
        return Ok(());
    }
    if matches!(format.family, FormatFamily::Json(_)) && (shape.is_array() || reader.is_at_document()?) {
        reader.read_document()?;
    } else if !shape.is_array() && reader.text.peek_past(SPACE)? == Some(b'[') {
        reader.read_list()?;
    } else {
        reader.read_header(format.header)?;
        reader.read_rows()?;
    }
    if reader.text.peek_past(b" \t\r\n;")?.is_some() {
        return Err(cannot_parse(format!("Other text follows row {}", reader.rows.row_number() - 1)));
    }
    reader.rows.send()
}

struct Reader<'a, 'b, 'c> {
    text: TextWindow<'c>,
    rows: TextRows<'a, 'b>,
    shape: JsonRow,
    /// The column of each item, in a row that is an array.
    positions: Vec<Option<usize>>,
}

#[derive(Deserialize)]
struct Described {
    name: String,
}

impl Reader<'_, '_, '_> {
    /// As in ClickHouse, FORMAT JSON also takes rows with no document around them.
    fn is_at_document(&mut self) -> Result<bool> {
        self.text.parse_masked(|Masked { text, .. }, is_all| {
            let first_key = text.trim_start_matches('{').trim_start().get(..r#""meta""#.len());
            let is_document = matches!(first_key, Some(r#""meta""# | r#""data""#));
            Ok((is_all || text.trim_start().len() > 1024).then_some((0, is_document)))
        })
    }

    fn read_document(&mut self) -> Result<()> {
        self.expect(b'{')?;
        while self.text.peek_past(BETWEEN_VALUES)? != Some(b'}') {
            let key: String = self.value()?;
            self.expect(b':')?;
            match key.as_str() {
                "data" => self.read_list()?,
                "meta" if self.shape.is_array() => {
                    let columns: Vec<Described> = self.value()?;
                    self.positions = self.rows.target.find_all(columns.iter().map(|column| column.name.as_str()))?;
                }
                _ => drop(self.value::<IgnoredAny>()?),
            }
        }
        self.expect(b'}')
    }

    fn read_list(&mut self) -> Result<()> {
        self.expect(b'[')?;
        self.read_rows()?;
        self.expect(b']')
    }

    fn read_header(&mut self, header: Header) -> Result<()> {
        for line in 0..header as usize {
            self.text.peek_past(BETWEEN_VALUES)?;
            let names: Vec<String> = self.value()?;
            if line == 0 && self.rows.target.options.uses_header {
                self.positions = self.rows.target.find_all(names.iter().map(String::as_str))?;
            }
        }
        Ok(())
    }

    fn read_rows(&mut self) -> Result<()> {
        while !matches!(self.text.peek_past(BETWEEN_VALUES)?, None | Some(b']' | b';')) {
            let (rows, positions) = (&mut self.rows, &self.positions);
            let push: Push = if self.shape.has_strings() { push_string } else { push };
            let is_full = self.text.parse_masked(|source, is_all| {
                let text = source.text;
                let bytes = match self.shape {
                    JsonRow::Object | JsonRow::ObjectOfStrings => first_value(text, is_all)?
                        .map(|(bytes, row)| set_members(rows, "", row, push, source).map(|()| bytes)),
                    JsonRow::Text => first_value(text, is_all)?
                        .map(|(bytes, row)| set_items(rows, positions, vec![row], push, source).map(|()| bytes)),
                    JsonRow::Array | JsonRow::ArrayOfStrings => first_value(text, is_all)?
                        .map(|(bytes, row)| set_items(rows, positions, row, push, source).map(|()| bytes)),
                };
                Ok(bytes.transpose()?.map(|bytes| (bytes, rows.end_row(bytes))))
            });
            if is_full.map_err(|error| in_row(rows.row_number(), error))? {
                rows.send()?;
            }
        }
        Ok(())
    }

    fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.text.parse_masked(|source, is_all| first_value(source.text, is_all))
    }

    fn expect(&mut self, symbol: u8) -> Result<()> {
        if self.text.peek_past(SPACE)? != Some(symbol) {
            let (symbol, row) = (char::from(symbol), self.rows.row_number());
            return Err(cannot_parse(format!("`{symbol}` is missing, near row {row}")));
        }
        self.text.parse(|_, _| Ok(Some((1, ()))))
    }
}

/// The value with which `text` starts, and its length. `None` if it may go on past `text`.
fn first_value<'a, T: Deserialize<'a>>(text: &'a str, is_all: bool) -> Result<Option<(usize, T)>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    match values.next() {
        Some(Ok(value)) => Ok(Some((values.byte_offset(), value)).filter(|(length, _)| is_all || *length < text.len())),
        // A number that is cut after one of these is not reported as unfinished.
        Some(Err(error)) if is_all || !(error.is_eof() || text.ends_with(['-', '+', '.', 'e', 'E'])) => {
            Err(cannot_parse(format!("Bad JSON: {error}")))
        }
        _ => Ok(None),
    }
}

/// `prefix` is the path to a nested object, with a dot after each key.
fn set_members(
    rows: &mut TextRows,
    prefix: &str,
    JsonMembers(members): JsonMembers,
    push: Push,
    source: Masked<'_>,
) -> Result<()> {
    let mut next = 0;
    for (key, value) in members {
        let key = key_text(source.part(key.get()))?;
        let name = if prefix.is_empty() { key } else { format!("{prefix}{key}").into() };
        // Keys often come in the columns' order, which saves hashing them.
        let guess = rows.target.columns.get(next).filter(|column| column.name == name).map(|_| next);
        if let Some(position) = guess.or_else(|| rows.target.position(&name)) {
            next = position + 1;
            rows.set(position, |column, ty| push(column, ty, source.part(value.get())))?;
            continue;
        }
        let is_within = |column: &str| column.strip_prefix(&*name).is_some_and(|rest| rest.starts_with('.'));
        if rows.target.options.imports_nested_json
            && value.get().starts_with('{')
            && rows.target.columns.iter().any(|column| is_within(&column.name))
        {
            set_members(rows, &format!("{name}."), parse(value.get())?, push, source)?;
        } else {
            rows.target.find(&name)?;
        }
    }
    Ok(())
}

fn set_items(
    rows: &mut TextRows,
    positions: &[Option<usize>],
    items: Vec<&RawValue>,
    push: Push,
    source: Masked<'_>,
) -> Result<()> {
    if items.len() != positions.len() {
        return Err(cannot_parse(format!("The number of values is {}, and not {}", items.len(), positions.len())));
    }
    let mut wanted = positions.iter().zip(items).filter_map(|(position, value)| Some(((*position)?, value)));
    wanted.try_for_each(|(position, value)| rows.set(position, |column, ty| push(column, ty, source.part(value.get()))))
}
