//! The commands for whoever is on call: `search`, `patterns`, `why`, and `mcp` for their agent.

mod flags;
mod line_printer;
mod mcp;
mod output;
mod patterns;
mod search;
mod why;

use anyhow::Result;

pub(crate) use self::search::with_context_flags_apart;
pub(crate) use self::why::write_changes;
use crate::failure::PlainError;
use crate::running::on_query_thread;

#[derive(clap::Subcommand)]
pub(crate) enum OnCallCommand {
    /// Print the latest lines that match a search
    Search(Box<search::SearchOptions>),
    /// Group the matching messages into patterns, the commonest first
    Patterns(Box<patterns::PatternsOptions>),
    /// Say what is different about a time: its new, surged and vanished patterns, and its field values
    Why(Box<why::WhyOptions>),
    /// Serve an agent the Model Context Protocol, on standard input and output
    Mcp(Box<flags::SourceOptions>),
}

impl OnCallCommand {
    pub(crate) fn run(self) -> Result<()> {
        let result = on_query_thread(move || match self {
            Self::Search(options) => search::run(&options),
            Self::Patterns(options) => patterns::run(&options),
            Self::Why(options) => why::run(&options),
            Self::Mcp(options) => mcp::run(&options),
        });
        result.map_err(|error| error.downcast().map_or_else(|other| other, |error| PlainError(error).into()))
    }

    pub(crate) fn prints_json(&self) -> bool {
        match self {
            Self::Search(options) => options.question.json,
            Self::Patterns(options) => options.question.json,
            Self::Why(options) => options.question.json,
            Self::Mcp(_) => false,
        }
    }
}
