//! CREATE SEARCH and DROP SEARCH.

use grainlog_engine::TableName;
use grainlog_types::Result;

use crate::bind::bind_query;
use crate::context::Context;
use crate::saved_search::{SavedSearch, SearchName};
use crate::syntax::ast::{SearchChange, SearchStatement};
use crate::syntax::{Parser, quote_name, quote_string};

pub(super) fn run(statement: SearchStatement, context: &Context) -> Result<()> {
    let (user, searches) = (&context.user, &context.database.saved_searches);
    let TableName { database, table } = context.full_name(&statement.table);
    let row_filter = statement.row_filter.or_else(|| user.rows.clone()).filter(|filter| !filter.is_empty());
    let name = SearchName { database, table, row_filter, name: statement.name };
    name.require_team_of(user)?;
    match statement.change {
        SearchChange::Drop { if_exists } => searches.remove(name, if_exists, user),
        SearchChange::Save { if_taken, search, parameters } => {
            let search = SavedSearch { name, search, parameters, owner: user.name.clone(), time: context.started };
            search.check_limits()?;
            context.table(&statement.table)?;
            check_search(&search, context)?;
            searches.save(search, if_taken, user)
        }
    }
}

/// A mistake is then an error for the one who saves it, and not for a teammate in the middle of an incident.
fn check_search(SavedSearch { name, search, .. }: &SavedSearch, context: &Context) -> Result<()> {
    let (database, table) = (quote_name(&name.database), quote_name(&name.table));
    let sql = format!("SELECT 1 FROM {database}.{table} WHERE search({})", quote_string(search));
    bind_query(context, &Parser::new(&sql, &[]).query()?).map(drop)
}
