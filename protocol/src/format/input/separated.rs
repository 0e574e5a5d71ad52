//! TabSeparated, TSKV and CSV.
//!
//! The `csv` crate cannot serve, as it does not tell whether a cell was in quotes: `\N` and an empty cell mean NULL and
//! the column's default only if they were not.

use std::borrow::Cow;
use std::io::BufRead;

use grainlog_types::text::{lossy, unescape};
use grainlog_types::{ColumnType, Result};
use memchr::{memchr, memchr3};

use super::text::TextWindow;
use super::text_column::{Nesting, TextColumn};
use super::text_rows::TextRows;
use super::{Target, cannot_parse, in_row, shorten};
use crate::format::{Format, FormatFamily, Header};

enum Cell<'a> {
    Omitted,
    Null,
    Plain(Cow<'a, [u8]>),
    /// It holds a backslash.
    Escaped(&'a [u8]),
}

impl Cell<'_> {
    fn text(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Omitted | Self::Null => Cow::default(),
            Self::Plain(text) => text.as_ref().into(),
            Self::Escaped(text) => unescape(text).into(),
        }
    }
}

/// The column that each cell of a row starts, if any.
struct CellMap {
    /// A position among the INSERT's columns, and the number of cells that it takes.
    columns: Vec<(Option<usize>, usize)>,
    cells: usize,
}

pub(super) fn read(format: Format, source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    let nesting = if format.family == FormatFamily::Csv { Nesting::Tuples } else { Nesting::Literals };
    let mut reader =
        Reader { family: format.family, delimiter: target.options.csv_delimiter, text: TextWindow::new(source) };
    let cell_map = reader.read_header(format.header, target)?;
    let mut rows = TextRows::new(target, nesting);
    // With one column, a blank line is a value.
    while reader.text.peek_past(if cell_map.cells > 1 { b"\r\n" } else { b"" })?.is_some() {
        let is_full = reader.next_row(|cells, bytes| {
            cell_map.fill(cells, &mut rows)?;
            Ok((bytes, rows.end_row(bytes)))
        });
        if is_full.map_err(|error| in_row(rows.row_number(), error))? {
            rows.send()?;
        }
    }
    rows.send()
}

/// TSKV, in which each cell is `name=value`.
pub(super) fn read_pairs(source: &mut dyn BufRead, target: &mut Target) -> Result<()> {
    let mut reader = Reader { family: FormatFamily::TabSeparated, delimiter: b'\t', text: TextWindow::new(source) };
    let mut rows = TextRows::new(target, Nesting::Literals);
    while reader.text.peek_past(b"\r\n")?.is_some() {
        let is_full = reader.next_row(|cells, bytes| {
            cells.iter().try_for_each(|cell| set_pair(cell, &mut rows))?;
            Ok((bytes, rows.end_row(bytes)))
        });
        if is_full.map_err(|error| in_row(rows.row_number(), error))? {
            rows.send()?;
        }
    }
    rows.send()
}

fn set_pair(cell: &Cell, rows: &mut TextRows) -> Result<()> {
    let pair: &[u8] = match cell {
        Cell::Plain(pair) => pair,
        Cell::Escaped(pair) => pair,
        Cell::Null | Cell::Omitted => br"\N",
    };
    let mut is_escaped = false;
    let is_sign = |byte: &u8| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && *byte == b'\\';
        !was_escaped && *byte == b'='
    };
    let Some(sign) = pair.iter().position(is_sign) else {
        // A line may be marked with the format's name.
        let is_mark = matches!(pair, b"tskv" | b"");
        return if is_mark { Ok(()) } else { Err(cannot_parse(format!("`{}` has no `=`", shorten(&lossy(pair))))) };
    };
    let Some(position) = rows.target.find(&lossy(&unescape(&pair[..sign])))? else { return Ok(()) };
    rows.set(position, |column, ty| {
        push(column, ty, &mut [tab_cell(&pair[sign + 1..], matches!(cell, Cell::Escaped(_)))].iter());
        Ok(())
    })
}

fn tab_cell(text: &[u8], is_escaped: bool) -> Cell<'_> {
    match text {
        br"\N" => Cell::Null,
        text if is_escaped => Cell::Escaped(text),
        text => Cell::Plain(text.into()),
    }
}

struct Reader<'a> {
    family: FormatFamily,
    delimiter: u8,
    text: TextWindow<'a>,
}

impl Reader<'_> {
    /// `work` is given the row's cells and its length, and returns how much of that it has used.
    fn next_row<T>(&mut self, mut work: impl FnMut(&[Cell], usize) -> Result<(usize, T)>) -> Result<T> {
        self.text.parse(|text, is_all| {
            let mut cells = Vec::with_capacity(16);
            let length = match self.family {
                FormatFamily::Csv => split_csv(text, is_all, self.delimiter, &mut cells)?,
                family => split_tabs(text, is_all, family == FormatFamily::TabSeparated, &mut cells),
            };
            length.map(|length| work(&cells, length)).transpose()
        })
    }

    /// As in ClickHouse, a first row of the columns' names is a header even if the format promises none, unless all the
    /// columns are strings.
    fn read_header(&mut self, header: Header, target: &mut Target) -> Result<CellMap> {
        let flattens = self.family == FormatFamily::Csv;
        let width = |position: usize| if flattens { leaves(&target.columns[position].ty) } else { 1 };
        let mut columns: Vec<_> = (0..target.columns.len()).map(|position| (Some(position), width(position))).collect();
        if self.text.peek_past(b"")?.is_some() {
            let names = self.next_row(|cells, bytes| {
                let names: Vec<_> = cells.iter().map(|cell| lossy(&cell.text()).into_owned()).collect();
                let is_column =
                    |name: &String| target.positions.contains_key(name) || (target.find_key)(name).is_some();
                let is_header = header != Header::None
                    || (names.iter().all(is_column)
                        && target.columns.iter().any(|column| *column.ty.base() != ColumnType::String));
                Ok(if is_header { (bytes, Some(names)) } else { (0, None) })
            })?;
            if let Some(names) = names.filter(|_| target.options.uses_header) {
                let (mut rest, mut joined) = (&names[..], Vec::new());
                while let Some(name) = rest.first() {
                    // A tuple `t` has the cells `t.1`, `t.2` and so on, or `t.a` if its members have names.
                    let starts_here = |tuple: &&str| {
                        let ty = target.positions.get(*tuple).map(|position| &target.columns[*position].ty);
                        flattens && ty.is_some_and(|ty| first_leaf(ty) == name[tuple.len()..])
                    };
                    let mut starts = name.match_indices('.').map(|(dot, _)| &name[..dot]).chain([name.as_str()]);
                    let is_whole = |tuple: &&str| tuple == name && target.positions.contains_key(name);
                    let tuple = starts.find(|tuple| starts_here(tuple) || is_whole(tuple));
                    let cells = tuple.map_or(1, |name| width(target.positions[name]));
                    joined.push((tuple.unwrap_or(name), cells));
                    rest = rest.get(cells..).unwrap_or_default();
                }
                let positions = target.find_all(joined.iter().map(|(name, _)| *name))?;
                columns = positions.into_iter().zip(joined.iter().map(|(_, cells)| *cells)).collect();
            }
        }
        if header == Header::NamesAndTypes && self.text.peek_past(b"")?.is_some() {
            self.next_row(|_, bytes| Ok((bytes, ())))?;
        }
        Ok(CellMap { cells: columns.iter().map(|(_, cells)| cells).sum(), columns })
    }
}

/// What follows a column's name in that of its first cell.
fn first_leaf(ty: &ColumnType) -> String {
    match ty {
        ColumnType::Tuple(members) if !members.is_empty() => {
            format!(".{}{}", members.label(0), first_leaf(&members[0]))
        }
        _ => String::new(),
    }
}

fn leaves(ty: &ColumnType) -> usize {
    if let ColumnType::Tuple(members) = ty { members.iter().map(leaves).sum() } else { 1 }
}

impl CellMap {
    fn fill(&self, mut cells: &[Cell], rows: &mut TextRows) -> Result<()> {
        if let [wanted @ .., Cell::Omitted] = cells
            && wanted.len() == self.cells
        {
            cells = wanted;
        }
        if cells.len() != self.cells {
            return Err(cannot_parse(format!("The number of values is {}, and not {}", cells.len(), self.cells)));
        }
        for &(position, width) in &self.columns {
            let (own, rest) = cells.split_at(width);
            cells = rest;
            if let Some(position) = position.filter(|_| !matches!(own, [Cell::Omitted])) {
                rows.set(position, |column, ty| {
                    push(column, ty, &mut own.iter());
                    Ok(())
                })?;
            }
        }
        Ok(())
    }
}

fn push(column: &mut TextColumn, ty: &ColumnType, cells: &mut std::slice::Iter<Cell>) {
    if let (TextColumn::Tuple(members), ColumnType::Tuple(types)) = (&mut *column, ty) {
        return members.iter_mut().zip(types).for_each(|(member, ty)| push(member, ty, cells));
    }
    match (column, cells.next()) {
        (TextColumn::Scalar(texts), Some(Cell::Plain(text))) if text.is_empty() && ty.is_number() => {
            texts.append_value("0");
        }
        // The cell of an array, a map or a tuple is a literal, whose escapes are undone when that is parsed.
        (TextColumn::Scalar(texts), Some(Cell::Escaped(text)))
            if ty.is_nested() && !matches!(ty, ColumnType::Json(_)) =>
        {
            texts.append_value(text)
        }
        (TextColumn::Scalar(texts), Some(cell @ (Cell::Plain(_) | Cell::Escaped(_)))) => {
            texts.append_value(cell.text())
        }
        (column, _) => column.push_nulls(1),
    }
}

/// Returns the row's length, or `None` if it goes on past `text`.
fn split_tabs<'a>(bytes: &'a [u8], is_all: bool, has_escapes: bool, cells: &mut Vec<Cell<'a>>) -> Option<usize> {
    let (mut start, mut at, mut is_escaped) = (0, 0, false);
    loop {
        let found = bytes.get(at..).and_then(|rest| memchr3(b'\t', b'\n', b'\\', rest));
        let end = found.map(|offset| at + offset).or(is_all.then_some(bytes.len()))?;
        if bytes.get(end) == Some(&b'\\') {
            (at, is_escaped) = (end + 1 + usize::from(has_escapes), has_escapes);
            continue;
        }
        let (cell, ends_row) = (&bytes[start..end], bytes.get(end) != Some(&b'\t'));
        cells.push(tab_cell(cell.strip_suffix(b"\r").filter(|_| ends_row).unwrap_or(cell), is_escaped));
        if ends_row {
            return Some(bytes.len().min(end + 1));
        }
        (start, at, is_escaped) = (end + 1, end + 1, false);
    }
}

/// As [`split_tabs`]. Spaces around a cell are not part of it.
fn split_csv<'a>(text: &'a [u8], is_all: bool, delimiter: u8, cells: &mut Vec<Cell<'a>>) -> Result<Option<usize>> {
    let is_content = |byte: &u8| !matches!(byte, b' ' | b'\t') || *byte == delimiter;
    let trim_start = |text: &'a [u8]| &text[text.iter().position(is_content).unwrap_or(text.len())..];
    let trim_end = |text: &'a [u8]| &text[..text.iter().rposition(is_content).map_or(0, |last| last + 1)];
    let mut rest = text;
    loop {
        rest = trim_start(rest);
        if let Some(quoted) = rest.strip_prefix(b"\"") {
            let Some(length) = quoted_length(quoted) else {
                return if is_all { Err(cannot_parse("A quote is never closed")) } else { Ok(None) };
            };
            cells.push(Cell::Plain(undouble_quotes(&quoted[..length])));
            rest = trim_start(&quoted[length + 1..]);
        } else {
            let (cell, after) = rest.split_at(memchr3(delimiter, b'\n', b'\r', rest).unwrap_or(rest.len()));
            cells.push(match trim_end(cell) {
                b"" => Cell::Omitted,
                br"\N" => Cell::Null,
                cell => Cell::Plain(cell.into()),
            });
            rest = after;
        }
        let ending = match rest {
            [] | [b'\r'] if !is_all => return Ok(None),
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            [byte, ..] if *byte == delimiter => {
                rest = &rest[1..];
                continue;
            }
            _ => {
                let delimiter = char::from(delimiter).escape_default();
                let message = format!(
                    "A closing quote is followed by neither `{delimiter}` (format_csv_delimiter) nor a line's end"
                );
                return Err(cannot_parse(message));
            }
        };
        return Ok(Some(text.len() - rest.len() + ending));
    }
}

/// Every quote in `cell` is one of a pair.
fn undouble_quotes(cell: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'"', cell).is_none() {
        return cell.into();
    }
    let mut is_second = true;
    let is_kept = |byte: &u8| {
        is_second ^= *byte == b'"';
        is_second
    };
    cell.iter().copied().filter(is_kept).collect()
}

/// The bytes before the first quote that is not doubled.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut length = 0;
    loop {
        length += memchr(b'"', &text[length..])?;
        if text.get(length + 1) != Some(&b'"') {
            return Some(length);
        }
        length += 2;
    }
}
