//! Values as people see them in a terminal.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Deref;

use grainlog_types::text::{Cells, SHOWN_NULL, Style, TimeStyle};
use grainlog_types::{Block, Field, Result};

/// A row's cells. Each is printable, and may have several lines.
pub(super) type Row = Vec<ShownValue>;

/// A cell's text. NULL is kept apart from a String that looks like it.
pub(super) struct ShownValue(Option<String>);

impl ShownValue {
    pub(super) fn is_null(&self) -> bool {
        self.0.is_none()
    }
}

impl Deref for ShownValue {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_deref().unwrap_or(SHOWN_NULL)
    }
}

pub(super) fn rows<'a>(fields: &'a [Field], block: &'a Block, times: TimeStyle) -> Result<impl Iterator<Item = Row>> {
    let columns = Cells::of_block(fields, block, Style::Raw, times)?;
    let mut scratch = Vec::new();
    Ok((0..block.rows).map(move |row| {
        let cell = |cells: &Cells| {
            let text = || printable(&String::from_utf8_lossy(cells.text(row, &mut scratch)), &['\n']).into_owned();
            ShownValue((!cells.is_null(row)).then(text))
        };
        columns.iter().map(cell).collect()
    }))
}

/// What ClickHouse puts after a large number, such as ` -- 1.23 million`. It is empty for any other cell.
pub(super) fn note(field: &Field, cell: &str) -> String {
    const UNITS: &str = "thousand million billion trillion quadrillion quintillion sextillion septillion octillion \
        nonillion decillion undecillion duodecillion tredecillion quattuordecillion quindecillion sexdecillion \
        septendecillion octodecillion novemdecillion vigintillion";
    // Numbers of this size are hashes and ids, which get no note.
    const UNREAD: std::ops::RangeInclusive<f64> = 1e18..=u64::MAX as f64;
    let is_large = |number: &f64| {
        field.ty.is_number() && number.is_finite() && number.abs() > 1e6 && !UNREAD.contains(&number.abs())
    };
    let Some(mut number) = cell.parse().ok().filter(is_large) else { return String::new() };
    let mut unit = "";
    for larger in UNITS.split(' ') {
        if number.abs() >= 1000.0 {
            (number, unit) = (number / 1000.0, larger);
        }
    }
    format!(" -- {number:.2} {unit}")
}

/// Spells out, as `\t` or `\u{1b}`, each character that could command a terminal or reorder its text, except `keep`.
///
/// Whoever can write a log line chooses its bytes, so text from a server must pass here on its way to a terminal.
pub fn printable<'a>(text: &'a str, keep: &[char]) -> Cow<'a, str> {
    spell_out(text, keep, |c, safe| safe.extend(c.escape_default()))
}

/// As [`printable`], for JSON on one line, which keeps its meaning.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    spell_out(json, &[], |c, safe| _ = write!(safe, "\\u{:04x}", u32::from(c)))
}

fn spell_out<'a>(text: &'a str, keep: &[char], spell: impl Fn(char, &mut String)) -> Cow<'a, str> {
    let is_unsafe = |c: char| {
        (c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')) && !keep.contains(&c)
    };
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_unsafe(c) { spell(c, &mut safe) } else { safe.push(c) });
    Cow::Owned(safe)
}
