//! Results go to standard output, and remarks to standard error. Neither lets log text command a terminal.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anyhow::Result;
use clap::builder::styling::Style;
use grainlog_protocol::{printable, printable_json};
use serde::Serialize;

pub(super) fn results() -> BufWriter<StdoutLock<'static>> {
    BufWriter::new(io::stdout().lock())
}

pub(super) fn remark(text: &str) {
    // With standard error closed there is nobody to tell.
    _ = writeln!(io::stderr(), "{}", printable(text, &['\n']));
}

pub(super) fn write_json_lines(items: &[impl Serialize], out: &mut impl Write) -> Result<()> {
    items.iter().try_for_each(|item| Ok(writeln!(out, "{}", printable_json(&serde_json::to_string(item)?))?))
}

/// Plain, unless standard output is a terminal that wants colours.
#[derive(Clone, Copy, Default)]
pub(super) struct Styles {
    pub(super) dim: Style,
    pub(super) bold: Style,
}

impl Styles {
    pub(super) fn of_results() -> Self {
        match io::stdout().is_terminal() && console::colors_enabled() {
            true => Self { dim: Style::new().dimmed(), bold: Style::new().bold() },
            false => Self::default(),
        }
    }
}

/// Log text for a list that gives each entry a line or two.
pub(super) fn on_one_line(text: &str) -> String {
    const MAX_CHARACTERS: usize = 300;
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", printable(&text[..end], &[])),
        None => printable(text, &[]).into_owned(),
    }
}
