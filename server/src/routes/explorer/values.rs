//! What only a table's rows can tell: the keys of its maps, and the commonest values of a field.

use std::sync::Arc;

use grainlog_oncall::TextRow;
use grainlog_search::{keys_sql, values_sql};
use grainlog_sql::{Query, TableFields};
use grainlog_types::Result;
use serde::Deserialize;

use super::caller::Caller;
use super::query::text_rows;

/// Some rows of a table. The page writes the SQL, which is run with its user's rights, as all of its queries are.
#[derive(Deserialize)]
pub(super) struct Scope {
    pub(super) database: String,
    pub(super) table: String,
    /// FROM, and perhaps WHERE.
    pub(super) rows: String,
}

impl Scope {
    pub(super) fn read(&self, caller: &Caller, sql: Option<String>) -> Result<Vec<TextRow>> {
        let Some(sql) = sql else { return Ok(Vec::new()) };
        let rows = caller.read(Query { sql, database: self.database.clone(), ..Query::default() }, &Arc::default())?;
        Ok(text_rows(rows, usize::MAX)?.0)
    }
}

#[derive(Deserialize)]
pub(super) struct KeysQuestion {
    #[serde(flatten)]
    scope: Scope,
    /// The ORDER BY that puts the newest rows first.
    order: String,
    piece: String,
}

/// Each row has a key's name, and a count.
pub(super) fn keys(caller: &Caller, KeysQuestion { scope, order, piece }: KeysQuestion) -> Result<Vec<TextRow>> {
    let schema = caller.schema(&scope.database, &scope.table)?;
    scope.read(caller, keys_sql(&TableFields(&schema), &scope.rows, &order, &piece))
}

#[derive(Deserialize)]
pub(super) struct ValuesQuestion {
    #[serde(flatten)]
    scope: Scope,
    field: String,
    limit: usize,
}

/// Each row has a value, and a count.
pub(super) fn count(caller: &Caller, ValuesQuestion { scope, field, limit }: ValuesQuestion) -> Result<Vec<TextRow>> {
    let schema = caller.schema(&scope.database, &scope.table)?;
    scope.read(caller, values_sql(&TableFields(&schema), &field, &scope.rows, limit))
}
