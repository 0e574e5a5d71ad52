//! Vertical: a line for each value, for rows too wide for a table.

use std::fmt::Write;

use grainlog_types::Field;
use unicode_width::UnicodeWidthStr;

use super::display::{Row, ShownValue, note, printable};
use crate::size::BLOCK_BYTES;

/// `earlier` rows have been drawn before these.
pub(super) fn draw(fields: &[Field], rows: &[Row], earlier: usize, hides_nulls: bool) -> String {
    let is_shown = |cell: &ShownValue| !(hides_nulls && cell.is_null());
    let names: Vec<_> = fields.iter().map(|field| printable(&field.name, &[])).collect();
    let shown_names = names.iter().enumerate().filter(|(index, _)| rows.iter().any(|row| is_shown(&row[*index])));
    let margin = shown_names.map(|(_, name)| name.width()).max().unwrap_or(0) + ": ".len();
    // Any indent keeps a value's later lines from passing for a row, and a wide one on each of a million lines is huge.
    let lines: usize = rows.iter().flatten().map(|cell| cell.matches('\n').count()).sum();
    let indent = if lines.saturating_mul(margin) > BLOCK_BYTES { 1 } else { margin };
    let new_line = format!("\n{}", " ".repeat(indent));
    let mut text = String::new();
    for (row, number) in rows.iter().zip(earlier + 1..) {
        // ClickHouse measures the line by the next row's number.
        let line = "─".repeat(format!("Row {}:", number + 1).len());
        _ = writeln!(text, "{}Row {number}:\n{line}", if number > 1 { "\n" } else { "" });
        for ((name, field), cell) in names.iter().zip(fields).zip(row).filter(|(_, cell)| is_shown(cell)) {
            let gap = " ".repeat(margin - name.width() - 1);
            _ = writeln!(text, "{name}:{gap}{}{}", cell.replace('\n', &new_line), note(field, cell));
        }
        match row.iter().filter(|cell| !is_shown(cell)).count() {
            0 => {}
            1 => text += "(1 column has no value)\n",
            hidden => _ = writeln!(text, "({hidden} columns have no value)"),
        }
    }
    text
}
