//! CREATE SEARCH and DROP SEARCH.

use grainlog_types::Result;

use super::ast::{SearchChange, SearchStatement, Statement};
use super::parser::Parser;

impl Parser<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn saved_search_statement(&mut self) -> Result<Option<Statement>> {
        let mut change = if let Some(if_taken) = self.create_of("SEARCH") {
            SearchChange::Save { if_taken, search: String::new(), parameters: String::new() }
        } else if self.eat("DROP SEARCH") {
            SearchChange::Drop { if_exists: self.eat("IF EXISTS") }
        } else {
            return Ok(None);
        };
        let name = self.name()?;
        self.expect("ON")?;
        let table = self.table_name()?;
        let row_filter = self.eat("FOR ROWS").then(|| self.string()).transpose()?;
        if let SearchChange::Save { search, parameters, .. } = &mut change {
            self.expect("AS")?;
            *search = self.string()?;
            if self.eat("WITH") {
                *parameters = self.string()?;
            }
        }
        Ok(Some(Statement::ChangeSearch(Box::new(SearchStatement { name, table, row_filter, change }))))
    }
}
