//! An aligned table. To fit a terminal it wraps long text, and never cuts any.

use std::iter::repeat_n;

use grainlog_types::{ColumnType, Field};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::display::{Row, ShownValue, note, printable};
use crate::format::TableStyle;
use crate::size::BLOCK_BYTES;

/// Text wrapped narrower than this is harder to read than Vertical.
const NARROWEST_WRAP: usize = 20;
/// With no terminal to fit, one huge value must still not pad every other row to its size.
const WIDEST: usize = 1000;
/// Each line of a tall value is padded to the width of the whole table, which could make a gigabyte of a megabyte.
const MAX_PADDED_BYTES: usize = 16 * BLOCK_BYTES;
/// ClickHouse repeats the names below a table this long.
const FOOTER_ROWS: usize = 50;

struct Column {
    name: String,
    width: usize,
    /// Numbers and times are never broken across lines.
    narrowest: usize,
    right_aligned: bool,
}

/// `earlier` rows have been drawn before these. `None` if the table cannot fit `width`, or would be mostly padding.
pub(super) fn draw(
    style: TableStyle,
    fields: &[Field],
    rows: &[Row],
    earlier: usize,
    width: Option<usize>,
) -> Option<String> {
    let mut columns: Vec<Column> =
        fields.iter().enumerate().map(|(index, field)| measure(field, rows, index)).collect();
    let margin = if style == TableStyle::Bare { 0 } else { format!("{}. ", earlier + rows.len()).len() };
    if let Some(width) = width {
        shrink(&mut columns, width.checked_sub(margin + 3 * fields.len() + 1)?)?;
    }
    if padded_size(&columns, rows) > MAX_PADDED_BYTES {
        return None;
    }
    let mut pen = Pen { columns: &columns, margin, text: String::new() };
    match style {
        TableStyle::Bare => pen.names(['┌', '─', '┬', '┐'], '│', ['├', '─', '┼', '┤']),
        TableStyle::Ruled => pen.names(['┏', '━', '┳', '┓'], '┃', ['┡', '━', '╇', '┩']),
        TableStyle::Compact => pen.rule(['┌', '─', '┬', '┐'], true),
    }
    for (row, number) in rows.iter().zip(earlier + 1..) {
        if style == TableStyle::Bare {
            pen.row("", '│', row.iter().map(|cell| &**cell), "");
            continue;
        }
        if style == TableStyle::Ruled && number > earlier + 1 {
            pen.rule(['├', '─', '┼', '┤'], false);
        }
        let note = fields.last().zip(row.last()).map(|(field, cell)| note(field, cell)).unwrap_or_default();
        pen.row(&format!("{number}. "), '│', row.iter().map(|cell| &**cell), &note);
    }
    match (style, rows.len() >= FOOTER_ROWS) {
        (TableStyle::Ruled, true) => pen.names(['┢', '━', '╈', '┪'], '┃', ['┗', '━', '┻', '┛']),
        (style, is_long) => pen.rule(['└', '─', '┴', '┘'], is_long && style == TableStyle::Compact),
    }
    Some(pen.text)
}

fn measure(field: &Field, rows: &[Row], index: usize) -> Column {
    let name = printable(&field.name, &[]).into_owned();
    let widest_value = rows.iter().flat_map(|row| row[index].split('\n')).map(str::width).max().unwrap_or(0);
    let width = widest_value.max(name.width()).min(WIDEST);
    let wraps = field.ty.is_nested() || *field.ty.base() == ColumnType::String;
    let narrowest = width.min(NARROWEST_WRAP).max(if wraps { 0 } else { widest_value });
    Column { name, width, narrowest, right_aligned: field.ty.is_number() || field.ty.is_temporal() }
}

/// About how many characters the rows take in the table.
fn padded_size(columns: &[Column], rows: &[Row]) -> usize {
    let height =
        |(cell, column): (&ShownValue, &Column)| cell.matches('\n').count() + cell.len().div_ceil(column.width.max(1));
    let lines: usize = rows.iter().map(|row| row.iter().zip(columns).map(height).max().unwrap_or(0)).sum();
    lines.saturating_mul(columns.iter().map(|column| column.width + "│  ".len()).sum())
}

/// Takes from the widest columns first, until all fit in `room`.
fn shrink(columns: &mut [Column], room: usize) -> Option<()> {
    let capped = |column: &Column, cap: usize| column.width.min(cap).max(column.narrowest);
    let cap =
        (0..=room.min(WIDEST)).rfind(|cap| columns.iter().map(|column| capped(column, *cap)).sum::<usize>() <= room)?;
    columns.iter_mut().for_each(|column| column.width = capped(column, cap));
    Some(())
}

struct Pen<'a> {
    columns: &'a [Column],
    /// The width of the row numbers.
    margin: usize,
    text: String,
}

impl Pen<'_> {
    fn names(&mut self, above: [char; 4], side: char, below: [char; 4]) {
        self.rule(above, false);
        self.row("", side, self.columns.iter().map(|column| column.name.as_str()), "");
        self.rule(below, false);
    }

    fn rule(&mut self, [left, line, middle, right]: [char; 4], with_names: bool) {
        self.text.extend(repeat_n(' ', self.margin));
        for (index, column) in self.columns.iter().enumerate() {
            self.text.push(if index == 0 { left } else { middle });
            self.cell(column, if with_names { &column.name } else { "" }, line);
        }
        self.text.extend([right, '\n']);
    }

    /// The label and the note go on the row's first line.
    fn row<'a>(&mut self, mut label: &str, side: char, cells: impl IntoIterator<Item = &'a str>, mut note: &str) {
        let cells: Vec<Vec<&str>> =
            cells.into_iter().zip(self.columns).map(|(cell, column)| wrap(cell, column.width)).collect();
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            self.text.extend(repeat_n(' ', self.margin - label.len()).chain(std::mem::take(&mut label).chars()));
            for (lines, column) in cells.iter().zip(self.columns) {
                self.text.push(side);
                self.cell(column, lines.get(line).copied().unwrap_or_default(), ' ');
            }
            self.text.push(side);
            self.text.push_str(std::mem::take(&mut note));
            self.text.push('\n');
        }
    }

    fn cell(&mut self, column: &Column, piece: &str, filler: char) {
        let padding = column.width.saturating_sub(piece.width());
        let (before, after) = if column.right_aligned { (padding, 0) } else { (0, padding) };
        self.text.extend(repeat_n(filler, before + 1).chain(piece.chars()).chain(repeat_n(filler, after + 1)));
    }
}

fn wrap(cell: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    for mut rest in cell.split('\n') {
        while let Some(overflow) = first_overflow(rest, width) {
            let (line, more) = match rest[..overflow].rsplit_once(' ') {
                _ if rest[overflow..].starts_with(' ') => (&rest[..overflow], &rest[overflow + 1..]),
                Some((words, _)) if !words.trim_start().is_empty() => (words, &rest[words.len() + 1..]),
                _ => rest.split_at(overflow),
            };
            lines.push(line);
            rest = more;
        }
        lines.push(rest);
    }
    lines
}

/// Where the first character begins that does not fit. The very first always does, so that wrapping makes headway.
fn first_overflow(line: &str, width: usize) -> Option<usize> {
    // No character is wider than its UTF-8 is long.
    if line.len() <= width {
        return None;
    }
    let mut used = 0;
    line.grapheme_indices(true).find_map(|(start, character)| {
        used += character.width();
        (used > width && start > 0).then_some(start)
    })
}
