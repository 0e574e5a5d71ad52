//! How `grainlog search` prints its lines.

use std::io::{self, Write};

use clap::builder::styling::Style;
use grainlog_protocol::{printable, printable_json};
use grainlog_server::lines::{Line, Member, Neighbour, json_object};
use grainlog_types::main_columns::MainColumns;

use super::output::Styles;

pub(super) struct LinePrinter<'a> {
    pub(super) main: &'a MainColumns,
    pub(super) json: bool,
    /// Otherwise the main columns come first.
    pub(super) keeps_order: bool,
    pub(super) styles: Styles,
}

impl LinePrinter<'_> {
    pub(super) fn write_lines(&self, lines: &[Line], out: &mut impl Write) -> io::Result<()> {
        for line in lines {
            writeln!(out, "{}", if self.json { as_json(line) } else { self.as_text(line) })?;
        }
        out.flush()
    }

    /// As with grep, `--` stands between two runs.
    pub(super) fn write_runs(&self, runs: &[Vec<Neighbour>], out: &mut impl Write) -> io::Result<()> {
        for (run, number) in runs.iter().zip(1..) {
            if number > 1 && !self.json {
                writeln!(out, "--")?;
            }
            for Neighbour { line, is_match } in run {
                // A key beside the line's own could be one that a sender has chosen too.
                if self.json {
                    writeln!(out, r#"{{"run":{number},"match":{is_match},"line":{}}}"#, as_json(line))?;
                } else {
                    // The indent keeps a message's later lines from passing for a match or a gap.
                    writeln!(
                        out,
                        "{} {}",
                        if *is_match { '>' } else { ' ' },
                        self.as_text(line).replace('\n', "\n    ")
                    )?;
                }
            }
        }
        out.flush()
    }

    /// The time, the level and the message stand by themselves, and the other fields are `name=value`.
    fn as_text(&self, line: &Line) -> String {
        let (Styles { dim, bold }, main) = (self.styles, self.main);
        let leading = [(&main.time, dim), (&main.level, bold), (&main.message, Style::new())];
        let piece =
            |Member { name, text, .. }: &Member| match leading.iter().position(|(role, _)| role.as_ref() == Some(name))
            {
                Some(place) => (place, leading[place].1, text.clone()),
                None if text.is_empty() || text.contains([' ', '"', '\n']) => {
                    (leading.len(), dim, format!("{name}={text:?}"))
                }
                None => (leading.len(), dim, format!("{name}={text}")),
            };
        let mut pieces: Vec<_> = line.shown.iter().map(piece).collect();
        if !self.keeps_order {
            pieces.sort_by_key(|(place, ..)| *place);
        }
        let styled =
            pieces.iter().map(|(_, style, text)| format!("{style}{}{style:#}", printable(text, &['\n', '\t'])));
        styled.collect::<Vec<_>>().join(" ")
    }
}

fn as_json(line: &Line) -> String {
    printable_json(&json_object(line.shown.iter().map(|member| (member.name.as_str(), &member.json)))).into_owned()
}
