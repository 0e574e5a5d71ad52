//! The ENGINE of CREATE TABLE.

use std::fmt;

use grainlog_types::Result;
use grainlog_types::lexer::TokenKind;

use super::ast::TableEngine;
use super::parser::{Parser, quote_name};
use crate::error::not_implemented;

const UNSORTED: [&str; 4] = ["Log", "Memory", "StripeLog", "TinyLog"];

impl TableEngine {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [Self::MergeTree, Self::Summing(Vec::new()), Self::Null].into_iter().chain(UNSORTED.map(Self::Unsorted))
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::MergeTree => "MergeTree",
            Self::Summing(_) => "SummingMergeTree",
            Self::Null => "Null",
            Self::Unsorted(name) => name,
        }
    }

    /// Whether its tables have keys, indexes, a TTL and settings.
    pub(crate) fn is_merge_tree(&self) -> bool {
        matches!(self, Self::MergeTree | Self::Summing(_))
    }
}

impl fmt::Display for TableEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = if let Self::Summing(columns) = self { &columns[..] } else { &[] };
        match &Vec::from_iter(columns.iter().map(|name| quote_name(name)))[..] {
            [] => f.write_str(self.name()),
            [only] => write!(f, "{}({only})", self.name()),
            several => write!(f, "{}(({}))", self.name(), several.join(", ")),
        }
    }
}

impl Parser<'_> {
    pub(crate) fn table_engine(&mut self) -> Result<TableEngine> {
        let written = self.name()?;
        // Copies of the rows are the store's business, so a replicated engine is the plain one.
        let plain = ["Replicated", "Shared"].into_iter().find_map(|prefix| written.strip_prefix(prefix));
        let plain = plain.filter(|name| name.ends_with("MergeTree"));
        let Some(mut engine) = TableEngine::all().find(|engine| engine.name() == plain.unwrap_or(&written)) else {
            let known = Vec::from_iter(TableEngine::all().map(|engine| engine.name())).join(", ");
            return Err(not_implemented(format!("The table engine {written} (the engines are {known})")));
        };
        if !self.eat("(") {
            return Ok(engine);
        }
        while plain.is_some() && self.token.kind == TokenKind::String {
            self.advance();
            self.eat(",");
        }
        if let TableEngine::Summing(columns) = &mut engine
            && !self.at(")")
        {
            let is_list = self.eat("(") || self.eat("tuple (");
            *columns = if is_list { self.list_until(")", Self::column_name)? } else { vec![self.column_name()?] };
        }
        if self.eat(")") { Ok(engine) } else { Err(not_implemented(format!("{written} with such arguments"))) }
    }
}
