//! Runs statements, and keeps what the client itself must know of the session.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use grainlog_protocol::{Format, FormatOptions};
use grainlog_types::text::{Masked, escape_invalid};

use super::printer::Printer;
use super::{Failure, ShellOptions};
use crate::Client;
use crate::answer::terminal_width;
use crate::connection::Summary;
use crate::script::{OutputClauses, Rows, Statement, begins_with};

pub(super) struct Runner {
    default_format: Format,
    /// That of the latest statement, which also decides how its failure is told.
    pub(super) output_format: Format,
    /// Setting this cancels the running statement.
    pub(super) interrupted: Arc<AtomicBool>,
    /// Whether standard input is still free to give an INSERT its rows.
    pub(super) has_input: bool,
    /// What SET has assigned. Formats are the client's work, so their settings are too.
    settings: Vec<(String, String)>,
}

impl Runner {
    pub(super) fn new(options: &ShellOptions) -> Self {
        let (default_format, interrupted) = (options.default_format(), Arc::default());
        // A failure to connect is that of the first statement.
        let first = options.query.first().and_then(|sql| OutputClauses::of(sql).format);
        Self {
            default_format,
            output_format: first.unwrap_or(default_format),
            interrupted,
            has_input: false,
            settings: Vec::new(),
        }
    }

    /// The statement is a piece of `script`.
    pub(super) fn run(
        &mut self,
        client: &mut Client,
        statement: &Statement,
        script: Masked<'_>,
    ) -> Result<Summary, Failure> {
        let mut options = FormatOptions::from_settings(|name| {
            let (_, value) = self.settings.iter().chain(&statement.settings).rfind(|(known, _)| known == name)?;
            Some(value.as_str()).filter(|value| !value.eq_ignore_ascii_case("DEFAULT"))
        });
        options.width = terminal_width();
        options.hides_nulls = statement.has_shorthand_format && io::stdout().is_terminal();
        self.output_format = statement.output_format().unwrap_or(self.default_format);
        let format = statement.format.unwrap_or(self.default_format);
        let mut printer = Printer::new(format, options, &self.interrupted);
        let mut sql = script.part(statement.sql).bytes.to_vec();
        match statement.rows {
            Rows::Following(rows) => printer.insert_from(script.part(rows).bytes),
            // Values may hold expressions, which only the server can work out.
            Rows::Wanted if self.has_input && format == Format::VALUES => {
                sql.push(b' ');
                io::stdin().read_to_end(&mut sql).map_err(Failure::of_input)?;
            }
            Rows::Wanted if self.has_input => printer.insert_from(io::stdin().lock()),
            Rows::Wanted | Rows::None => {}
        }
        self.has_input &= statement.rows != Rows::Wanted;
        let summary = printer.run(client, &escape_invalid(&sql))?;
        if begins_with(statement.sql, &["SET"]) {
            self.settings.extend_from_slice(&statement.settings);
        }
        Ok(summary)
    }
}
